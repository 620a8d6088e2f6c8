//! The operators: their symbols, how tightly they bind, and what they compute.

/// How tightly an operator binds, loosest first. The order is Python's.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Negation,
    Power,
    Atom,
}

/// An operator before its operand.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum UnaryOp {
    /// `-x`
    Neg,
    /// `not x`
    Not,
}

/// An operator between its operands.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum BinaryOp {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a*b`
    Mul,
    /// `a/b`
    Div,
    /// `a^b` or `a**b`
    Pow,
    /// `a < b`
    Lt,
    /// `a <= b`
    Le,
    /// `a > b`
    Gt,
    /// `a >= b`
    Ge,
    /// `a == b` or `a = b`
    Eq,
    /// `a != b`
    Ne,
    /// `a and b`, which is 0 if either side is, even where the other is NaN.
    And,
    /// `a or b`, which is 1 if either side is true, even where the other is NaN.
    Or,
}

/// Whether `x` is true, if that is known.
pub(crate) fn truth(x: f64) -> Option<bool> {
    (!x.is_nan()).then_some(x != 0.0)
}

impl UnaryOp {
    /// The operator as it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Not => "not",
        }
    }

    /// The operator's value.
    #[inline]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Neg => -x,
            Self::Not => truth(x).map_or(f64::NAN, |holds| (!holds).into()),
        }
    }

    pub(crate) fn precedence(self) -> Precedence {
        match self {
            Self::Neg => Precedence::Negation,
            Self::Not => Precedence::Not,
        }
    }
}

impl BinaryOp {
    /// The operator as it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Pow => "^",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::And => "and",
            Self::Or => "or",
        }
    }

    /// Whether this is one of the six comparisons.
    pub fn is_comparison(self) -> bool {
        self.precedence() == Precedence::Comparison
    }

    /// The operator's value, with the same bits on every machine.
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::And if a == 0.0 || b == 0.0 => 0.0,
            Self::Or if truth(a) == Some(true) || truth(b) == Some(true) => 1.0,
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::And => 1.0,
            Self::Or => 0.0,
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => libm::pow(a, b),
            Self::Lt => (a < b).into(),
            Self::Le => (a <= b).into(),
            Self::Gt => (a > b).into(),
            Self::Ge => (a >= b).into(),
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
        }
    }

    pub(crate) fn precedence(self) -> Precedence {
        match self {
            Self::Or => Precedence::Or,
            Self::And => Precedence::And,
            Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne => Precedence::Comparison,
            Self::Add | Self::Sub => Precedence::Sum,
            Self::Mul | Self::Div => Precedence::Product,
            Self::Pow => Precedence::Power,
        }
    }

    /// The loosest left operand that needs no brackets.
    pub(crate) fn left_precedence(self) -> Precedence {
        match self.precedence() {
            Precedence::Power => Precedence::Atom,
            Precedence::Comparison => Precedence::Sum,
            left_associative => left_associative,
        }
    }

    /// The loosest right operand that needs no brackets.
    pub(crate) fn right_precedence(self) -> Precedence {
        match self.precedence() {
            Precedence::Or => Precedence::And,
            Precedence::And => Precedence::Not,
            Precedence::Comparison => Precedence::Sum,
            Precedence::Sum => Precedence::Product,
            _ => Precedence::Negation,
        }
    }
}
