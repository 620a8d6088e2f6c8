//! What a gate asks of each row: fixed limits, or limits around an expected value.

use std::str::FromStr;

use super::Limit;
use super::keys::Parsed;

/// An expected value, and the row that it is for if the rows differ.
#[derive(Clone, Debug)]
pub(super) struct Expected {
    /// The values of the row's parameters, between commas.
    pub row: Option<String>,
    pub value: f64,
}

impl FromStr for Expected {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (row, value) = text.rsplit_once('=').map_or((None, text), |(row, value)| (Some(row.to_owned()), value));
        let value = value.parse().ok().filter(|value: &f64| value.is_finite());
        Ok(Self { row, value: value.ok_or("use a number, or a table of rows and numbers")? })
    }
}

/// What `factor` multiplies.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Scale {
    /// The value itself.
    Plain,
    /// By how much a ratio, or its inverse, exceeds 1. The limits then keep its direction.
    Ratio,
    /// x/(1 − |x|), for a share or a correlation. The limits then stay within ±1.
    Odds,
}

impl Scale {
    /// The value whose size on this scale is `factor` times that of `x`.
    fn stretch(self, x: f64, factor: f64) -> f64 {
        match self {
            Self::Plain => x * factor,
            Self::Ratio if x < 1.0 => self.stretch(x.recip(), factor).recip(),
            Self::Ratio => 1.0 + (x - 1.0) * factor,
            Self::Odds => x * factor / (1.0 + x.abs() * (factor - 1.0)),
        }
    }

    /// What is wrong with `x`, if it has no size to multiply.
    fn obstacle(self, x: f64) -> Option<&'static str> {
        match self {
            _ if x == 0.0 => Some("other than 0"),
            Self::Ratio if x < 0.0 || x == 1.0 => Some("that is positive and not 1"),
            Self::Odds if x.abs() >= 1.0 => Some("between -1 and 1"),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Target {
    #[command(flatten)]
    limit: Limit,
    #[arg(long)]
    pub expected: Vec<Expected>,
    #[arg(long, requires = "expected", conflicts_with_all = ["at_least", "at_most", "tolerance"])]
    factor: Option<f64>,
    #[arg(long, value_enum, requires = "factor")]
    scale: Option<Scale>,
    #[arg(long, requires = "expected", conflicts_with_all = ["at_least", "at_most"])]
    tolerance: Option<f64>,
}

impl Target {
    /// Says what is wrong, if the keys make no sense together.
    pub fn check(&self) -> Parsed<()> {
        if self.expected.len() > 1 && self.expected.iter().any(|expected| expected.row.is_none()) {
            return Err("`expected` takes one number, or a table that names each row: { 4 = 0.1, 16 = 0.3 }".to_owned());
        }
        let (key, width, least) = match (self.factor, self.tolerance) {
            (Some(factor), _) => ("factor", factor, 1.0),
            (_, Some(tolerance)) => ("tolerance", tolerance, 0.0),
            _ => return self.limit.check(),
        };
        let scale = self.factor.map(|_| self.scale.unwrap_or(Scale::Plain));
        if !(least..f64::INFINITY).contains(&width) {
            Err(format!("`{key}` takes a number from {least} up"))
        } else if self.limit.near_miss.len() > 1 || self.limit.near_miss.iter().any(|near| !width.le(near)) {
            Err(format!("beside `{key}`, `near_miss` takes one wider {key}"))
        } else if let Some(what) = self.expected.iter().find_map(|expected| scale?.obstacle(expected.value)) {
            Err(format!("on this scale `factor` needs an expected value {what}; use `tolerance` instead"))
        } else {
            Ok(())
        }
    }

    /// The limits of a row in which `expected` is expected.
    pub fn limit(&self, expected: f64) -> Limit {
        let Some(width) = self.factor.or(self.tolerance) else { return self.limit.clone() };
        let ends = |width: f64| {
            let stretch = |factor| self.scale.unwrap_or(Scale::Plain).stretch(expected, factor);
            let [a, b] = match self.factor {
                Some(_) => [width.recip(), width].map(stretch),
                None => [expected - width, expected + width],
            };
            [a.min(b), a.max(b)]
        };
        let [at_least, at_most] = ends(width).map(Some);
        Limit { at_least, at_most, near_miss: self.limit.near_miss.iter().copied().flat_map(ends).collect() }
    }
}
