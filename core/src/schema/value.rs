//! Canonical parameter values, and the types and ranges that admit them.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde_json::Value as Json;

use crate::id::Id;

/// Above this, not every integer is an `f64`.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// One parameter's value in canonical form: equal values are equal here, however they were written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Not used.
    Null,
    /// An integer.
    Int(i64),
    /// A finite number that is not negative zero.
    Real(f64),
    /// Yes or no.
    Flag(bool),
    /// One of the parameter's words.
    Word(&'static str),
    /// A file, known by its content.
    File(Id),
}

/// No value is NaN.
impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => {}
            Value::Int(value) => value.hash(state),
            Value::Real(value) => value.to_bits().hash(state),
            Value::Flag(flag) => flag.hash(state),
            Value::Word(word) => word.hash(state),
            Value::File(id) => id.hash(state),
        }
    }
}

impl Value {
    /// The integer, if it is one.
    pub fn as_int(self) -> Option<i64> {
        if let Value::Int(value) = self { Some(value) } else { None }
    }

    /// The real number, if it is one.
    pub fn as_real(self) -> Option<f64> {
        if let Value::Real(value) = self { Some(value) } else { None }
    }

    /// The truth value, if it is one.
    pub fn as_flag(self) -> Option<bool> {
        if let Value::Flag(value) = self { Some(value) } else { None }
    }

    /// The word, if it is one.
    pub fn as_word(self) -> Option<&'static str> {
        if let Value::Word(value) = self { Some(value) } else { None }
    }
}

/// A parameter's type and range.
#[derive(Clone, Debug)]
pub enum Kind {
    /// An integer from the first to the second, inclusive.
    Int(i64, i64),
    /// A finite number.
    Real {
        /// The range, in words.
        range: &'static str,
        /// The least.
        min: f64,
        /// The greatest.
        max: f64,
        /// Words that stand for numbers, which may lie outside the range.
        words: &'static [(&'static str, f64)],
    },
    /// `true` or `false`.
    Flag,
    /// One of these words.
    Word(Words),
    /// The path of a file of this sort, such as "a safetensors file".
    File(&'static str),
}

/// The words that a parameter admits.
#[derive(Clone, Debug)]
pub struct Words {
    /// The words, in any letter case.
    pub plain: &'static [&'static str],
    /// Further words, each with the plain one that it stands for.
    pub synonyms: &'static [(&'static str, &'static str)],
    /// The sort of file whose path may be given instead, if there is one.
    pub file: Option<&'static str>,
    /// The paths that the grid gives, as they are written.
    pub paths: Vec<&'static str>,
}

impl Words {
    /// These words and no others.
    pub const fn new(plain: &'static [&'static str]) -> Words {
        Words { plain, synonyms: &[], file: None, paths: Vec::new() }
    }

    /// The plain words, then their synonyms.
    pub fn all(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.plain.iter().copied().chain(self.synonyms.iter().map(|&(synonym, _)| synonym))
    }

    fn find(&self, text: &str) -> Option<&'static str> {
        let meanings = self.plain.iter().map(|&word| (word, word)).chain(self.synonyms.iter().copied());
        let word = meanings.into_iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, meant)| meant);
        word.or_else(|| self.paths.iter().copied().find(|&path| path == text))
    }
}

impl Kind {
    /// Whether a text that it is given may be a path.
    pub fn takes_paths(&self) -> bool {
        matches!(self, Kind::File(_) | Kind::Word(Words { file: Some(_), .. }))
    }

    /// The canonical form of a number, if it is admitted.
    pub fn number(&self, number: f64) -> Option<Value> {
        match *self {
            Kind::Int(..) if number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS => self.integer(number as i64),
            // Adding zero turns -0 into 0.
            Kind::Real { min, max, words, .. } => {
                let is_admitted = (min..=max).contains(&number) || words.iter().any(|&(_, named)| named == number);
                (number.is_finite() && is_admitted).then_some(Value::Real(number + 0.0))
            }
            _ => None,
        }
    }

    /// The canonical form of an integer, if it is admitted.
    pub fn integer(&self, integer: i64) -> Option<Value> {
        match *self {
            Kind::Int(min, max) => (min..=max).contains(&integer).then_some(Value::Int(integer)),
            _ => self.number(integer as f64),
        }
    }

    /// The canonical form of a number or a word in any letter case, if it is admitted.
    pub fn scalar(&self, json: &Json) -> Option<Value> {
        match (json, self) {
            (Json::Number(number), _) => match number.as_i64() {
                Some(integer) => self.integer(integer),
                None => self.number(number.as_f64()?),
            },
            (Json::Bool(flag), Kind::Flag) => Some(Value::Flag(*flag)),
            (Json::String(text), Kind::Flag) => text.to_lowercase().parse().ok().map(Value::Flag),
            (Json::String(text), Kind::Word(words)) => words.find(text).map(Value::Word),
            (Json::String(text), Kind::Real { words, .. }) => {
                words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, number)| Value::Real(number))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Int(min, i64::MAX) => write!(f, "an integer from {min} up"),
            Kind::Int(min, max) => write!(f, "an integer from {min} to {max}"),
            Kind::Real { range: "", .. } => write!(f, "a number"),
            Kind::Real { range, .. } => write!(f, "a number {range}"),
            Kind::Flag => write!(f, "true or false"),
            Kind::Word(words) => {
                write!(f, "one of \"{}\"", words.all().collect::<Vec<_>>().join("\", \""))?;
                words.file.map_or(Ok(()), |file| write!(f, ", or the path of {file}"))
            }
            Kind::File(file) => write!(f, "the path of {file}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => write!(f, "null"),
            Value::Int(value) => value.fmt(f),
            Value::Real(value) => value.fmt(f),
            Value::Flag(flag) => flag.fmt(f),
            Value::Word(word) => word.fmt(f),
            Value::File(id) => id.fmt(f),
        }
    }
}
