//! Cuts the text of an expression into tokens.

use crate::{BinaryOp, Error, Span};

/// The words that are not names, unless they are in backticks.
pub(crate) const KEYWORDS: [&str; 4] = ["and", "or", "not", "pi"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Number(f64),
    /// A name, a function or a keyword.
    Word(&'a str),
    /// A name in backticks.
    Quoted(&'a str),
    Operator(BinaryOp),
    Open,
    Close,
    Comma,
    /// A character that the language has no use for.
    Stray,
    End,
}

/// A symbol comes before any that it starts with.
const SYMBOLS: [(&str, Token<'static>); 16] = [
    ("<=", Token::Operator(BinaryOp::Le)),
    (">=", Token::Operator(BinaryOp::Ge)),
    ("!=", Token::Operator(BinaryOp::Ne)),
    ("==", Token::Operator(BinaryOp::Eq)),
    ("=", Token::Operator(BinaryOp::Eq)),
    ("<", Token::Operator(BinaryOp::Lt)),
    (">", Token::Operator(BinaryOp::Gt)),
    ("+", Token::Operator(BinaryOp::Add)),
    ("-", Token::Operator(BinaryOp::Sub)),
    ("**", Token::Operator(BinaryOp::Pow)),
    ("^", Token::Operator(BinaryOp::Pow)),
    ("*", Token::Operator(BinaryOp::Mul)),
    ("/", Token::Operator(BinaryOp::Div)),
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
];

/// The first token of `text` from byte `from` on.
pub(crate) fn scan(text: &str, from: usize) -> Result<(Token<'_>, Span), Error> {
    let rest = text[from..].trim_start();
    let start = text.len() - rest.len();
    let span = |length: usize| Span { start, end: start + length };
    let Some(first) = rest.chars().next() else { return Ok((Token::End, span(0))) };
    if let Some(&(symbol, token)) = SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol)) {
        return Ok((token, span(symbol.len())));
    }
    if let Some(quoted) = rest.strip_prefix('`') {
        let unclosed = || Error::new(span(1), "a backtick is never closed");
        let (name, _) = quoted.split_once('`').ok_or_else(unclosed)?;
        return Ok((Token::Quoted(name), span(name.len() + 2)));
    }

    // A word that starts like a number and is none, such as `3d_loss`, is a name.
    let may_be_number = first.is_ascii_digit() || first == '.';
    let is_exponent_sign = |at: usize, c: char| may_be_number && "+-".contains(c) && rest[..at].ends_with(['e', 'E']);
    let ends_word = |&(at, c): &(usize, char)| !(c.is_alphanumeric() || "_.".contains(c) || is_exponent_sign(at, c));
    let word = &rest[..rest.char_indices().find(ends_word).map_or(rest.len(), |(at, _)| at)];
    Ok(match word.parse() {
        _ if word.is_empty() => (Token::Stray, span(first.len_utf8())),
        Ok(x) if may_be_number => (Token::Number(x), span(word.len())),
        _ => (Token::Word(word), span(word.len())),
    })
}
