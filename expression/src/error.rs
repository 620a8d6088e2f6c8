//! Mistakes in an expression, and where in its text they are.

use std::fmt;

/// A stretch of an expression's text, in bytes. Both ends lie between characters.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of a later one.
    pub fn to(self, later: Self) -> Self {
        Self { start: self.start, end: later.end }
    }
}

/// A mistake in an expression.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    /// The text at fault. It is empty where the expression ends too soon.
    pub span: Span,
    /// What is wrong, worded to follow a place and a colon.
    pub message: String,
}

impl Error {
    /// A mistake at `span`.
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
