//! One cell of a table, in a form that doesn't depend on who wrote the file.

use std::cmp::Ordering;
use std::fmt;

/// A canonical value: 4, 4.0 and an 8-bit 4 are all `Int(4)`, and NaN is `Null`.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Box<str>),
    Null,
}

impl Value {
    pub fn number(x: f64) -> Self {
        match x {
            _ if x.is_nan() => Self::Null,
            _ if x.fract() == 0.0 && x.abs() <= (1u64 << 53) as f64 => Self::Int(x as i64),
            _ => Self::Float(x),
        }
    }

    /// What a person means by `text`: a number or a truth value if it spells one.
    pub fn parse(text: &str) -> Self {
        if let Ok(whole) = text.parse() {
            Self::Int(whole)
        } else if let Ok(x) = text.parse() {
            Self::number(x)
        } else if let Ok(truth) = text.to_ascii_lowercase().parse() {
            Self::Bool(truth)
        } else {
            Self::Text(text.into())
        }
    }

    /// Like [`Self::parse`], in a column in which a word may stand for 0.
    pub fn parse_label(text: &str, zero_label: Option<&str>) -> Self {
        if zero_label.is_some_and(|word| word.eq_ignore_ascii_case(text)) { Self::Int(0) } else { Self::parse(text) }
    }

    /// How people write it, in a column in which a word may stand for 0.
    pub fn label(&self, zero_label: Option<&str>) -> String {
        zero_label.filter(|_| *self == Self::Int(0)).map_or_else(|| self.to_string(), str::to_owned)
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Bool(truth) => Some(truth.into()),
            Self::Int(whole) => Some(whole as f64),
            Self::Float(x) => Some(x),
            Self::Text(_) | Self::Null => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}

/// Numbers in order, then text (by its number, where it spells one), then null.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        let spelled = |text: &str| text.parse().unwrap_or(f64::INFINITY);
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => spelled(a).total_cmp(&spelled(b)).then_with(|| a.cmp(b)),
            _ => match (self.as_f64(), other.as_f64()) {
                (Some(a), Some(b)) => a.total_cmp(&b),
                (a, b) => (a.is_none(), self.is_null()).cmp(&(b.is_none(), other.is_null())),
            },
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(whole) => whole.fmt(f),
            Self::Float(x) => f.write_str(&crate::wording::rounded(*x, 10)),
            Self::Text(text) => text.fmt(f),
            Self::Null => f.write_str("null"),
        }
    }
}
