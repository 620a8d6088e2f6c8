//! The syntax tree, and walks over it.

use crate::{BinaryOp, Error, Function, Span, UnaryOp};

/// An expression, with its place in the text that it was parsed from. Equality ignores the places.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What the expression is.
    pub kind: Kind,
    /// Where it is written.
    pub span: Span,
}

/// The forms of an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A number or `pi`. The parser reads `-1` as the negation of 1.
    Number(f64),
    /// A name, without its backticks. A dotted name such as `next.v` is one name.
    Name(String),
    /// An operator and its operand.
    Unary(UnaryOp, Box<Expr>),
    /// An operator and its operands. The parser reads `a < b < c` as `a < b and b < c`.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// A function and its [`Function::arity`] arguments.
    Call(Function, Vec<Expr>),
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

/// An expression that was built and not parsed has an empty span.
impl From<Kind> for Expr {
    fn from(kind: Kind) -> Self {
        Self { kind, span: Span::default() }
    }
}

impl Expr {
    /// Calls `visit` on this expression and on all within it, each before its operands, from left to right.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match &self.kind {
            Kind::Number(_) | Kind::Name(_) => {}
            Kind::Unary(_, operand) => operand.visit(visit),
            Kind::Binary(_, left, right) => {
                left.visit(visit);
                right.visit(visit);
            }
            Kind::Call(_, arguments) => arguments.iter().for_each(|argument| argument.visit(visit)),
        }
    }

    /// Calls `visit` on each use of a name, from left to right.
    pub fn visit_names<'a>(&'a self, mut visit: impl FnMut(&'a str, Span)) {
        self.visit(&mut |expr| {
            if let Kind::Name(name) = &expr.kind {
                visit(name, expr.span);
            }
        });
    }

    /// The first random draw in the expression, and where it is.
    pub fn first_draw(&self) -> Option<(Function, Span)> {
        let mut first = None;
        self.visit(&mut |expr| match expr.kind {
            Kind::Call(function, _) if function.is_draw() && first.is_none() => first = Some((function, expr.span)),
            _ => {}
        });
        first
    }

    /// The expression's value, given the values of its names. A draw counts as its mean.
    ///
    /// # Errors
    ///
    /// If `lookup` has no value for a name, even in a branch that is not taken.
    pub fn evaluate(&self, lookup: &impl Fn(&str) -> Option<f64>) -> Result<f64, Error> {
        Ok(match &self.kind {
            Kind::Number(x) => *x,
            Kind::Name(name) => lookup(name).ok_or_else(|| Error::new(self.span, format!("`{name}` is not known")))?,
            Kind::Unary(op, operand) => op.apply(operand.evaluate(lookup)?),
            Kind::Binary(op, left, right) => op.apply(left.evaluate(lookup)?, right.evaluate(lookup)?),
            Kind::Call(function, arguments) => {
                let mut values = Vec::with_capacity(arguments.len());
                for argument in arguments {
                    values.push(argument.evaluate(lookup)?);
                }
                function.apply(&values)
            }
        })
    }
}
