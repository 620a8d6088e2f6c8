//! Canonical parameter values, and the types and ranges that admit them.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde_json::Value as Json;

use crate::identity::Id;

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
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// An integer from the first to the second, inclusive.
    Int(i64, i64),
    /// A finite number.
    Real {
        /// The range, in words.
        range: &'static str,
        /// The range, as a test.
        admits: fn(f64) -> bool,
        /// Words that stand for numbers.
        words: &'static [(&'static str, f64)],
    },
    /// `true` or `false`.
    Flag,
    /// One of these words.
    Word(&'static [&'static str]),
    /// The path of a safetensors file.
    File,
}

impl Kind {
    /// The canonical form of a number, if it is admitted.
    pub fn number(&self, number: f64) -> Option<Value> {
        match *self {
            Kind::Int(..) if number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS => self.integer(number as i64),
            // Adding zero turns -0 into 0.
            Kind::Real { admits, .. } if number.is_finite() && admits(number) => Some(Value::Real(number + 0.0)),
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
            (Json::String(text), Kind::Word(words)) => {
                words.iter().find(|word| word.eq_ignore_ascii_case(text)).map(|word| Value::Word(word))
            }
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
            Kind::Real { range, .. } => write!(f, "a number {range}"),
            Kind::Flag => write!(f, "true or false"),
            Kind::Word([word]) => write!(f, "\"{word}\""),
            Kind::Word(words) => write!(f, "one of \"{}\"", words.join("\", \"")),
            Kind::File => write!(f, "the path of a safetensors file"),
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
