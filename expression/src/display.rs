//! The canonical text of an expression, which depends on its tree alone and parses back to that tree.
//!
//! Stored work may be named by this text, so a change to it changes those names.

use std::fmt::{self, Display, Formatter};

use crate::operator::Precedence;
use crate::token::{KEYWORDS, Token, scan};
use crate::{Expr, Kind, UnaryOp};

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write(f, self, Precedence::Or)
    }
}

fn precedence(expr: &Expr) -> Precedence {
    match expr.kind {
        Kind::Number(x) if x.is_sign_negative() => Precedence::Negation,
        Kind::Number(_) | Kind::Name(_) | Kind::Call(..) => Precedence::Atom,
        Kind::Unary(op, _) => op.precedence(),
        Kind::Binary(op, ..) => op.precedence(),
    }
}

/// Writes `expr`, in brackets if it binds less tightly than `loosest`.
fn write(f: &mut Formatter<'_>, expr: &Expr, loosest: Precedence) -> fmt::Result {
    let needs_brackets = precedence(expr) < loosest;
    if needs_brackets {
        f.write_str("(")?;
    }
    match &expr.kind {
        Kind::Number(x) => write_number(f, *x)?,
        Kind::Name(name) => write_name(f, name)?,
        Kind::Unary(op, operand) => {
            f.write_str(op.symbol())?;
            f.write_str(if *op == UnaryOp::Not { " " } else { "" })?;
            write(f, operand, op.precedence())?;
        }
        Kind::Binary(op, left, right) => {
            let space = if op.precedence() <= Precedence::Sum { " " } else { "" };
            write(f, left, op.left_precedence())?;
            write!(f, "{space}{}{space}", op.symbol())?;
            write(f, right, op.right_precedence())?;
        }
        Kind::Call(function, arguments) => {
            write!(f, "{}(", function.name())?;
            for (index, argument) in arguments.iter().enumerate() {
                f.write_str(if index == 0 { "" } else { ", " })?;
                write(f, argument, Precedence::Or)?;
            }
            f.write_str(")")?;
        }
    }
    f.write_str(if needs_brackets { ")" } else { "" })
}

/// The fewest digits that read back as `x`.
fn write_number(f: &mut Formatter<'_>, x: f64) -> fmt::Result {
    match x.abs() {
        _ if x == std::f64::consts::PI => f.write_str("pi"),
        _ if x.is_nan() => f.write_str("(0/0)"),
        f64::INFINITY => write!(f, "{}e999", x.signum()),
        0.0 | 1e-4..1e15 => write!(f, "{x}"),
        _ => write!(f, "{x:e}"),
    }
}

fn write_name(f: &mut Formatter<'_>, name: &str) -> fmt::Result {
    let is_word = scan(name, 0).is_ok_and(|(token, _)| token == Token::Word(name));
    if is_word && !KEYWORDS.contains(&name) { f.write_str(name) } else { write!(f, "`{name}`") }
}
