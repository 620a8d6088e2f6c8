//! The functions: their names, how many arguments they take, and what they compute.

use crate::operator::truth;

/// A function of the language.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Function {
    /// `abs(x)`
    Abs,
    /// `sqrt(x)`
    Sqrt,
    /// `exp(x)`
    Exp,
    /// `ln(x)`
    Ln,
    /// `log10(x)`
    Log10,
    /// `log2(x)`
    Log2,
    /// `sin(x)`, of radians.
    Sin,
    /// `cos(x)`, of radians.
    Cos,
    /// `sin_turns(x)`, which is sin(2π x).
    SinTurns,
    /// `cos_turns(x)`, which is cos(2π x).
    CosTurns,
    /// `tan(x)`, of radians.
    Tan,
    /// `tanh(x)`
    Tanh,
    /// `floor(x)`
    Floor,
    /// `sign(x)`: -1, 0 or 1.
    Sign,
    /// `atan2(y, x)`
    Atan2,
    /// `min(a, b)`. The parser reads `min(a, b, c)` as `min(min(a, b), c)`.
    Min,
    /// `max(a, b)`. The parser reads `max(a, b, c)` as `max(max(a, b), c)`.
    Max,
    /// `clip(x, low, high)`, which is `min(max(x, low), high)`.
    Clip,
    /// `if(condition, a, b)`. The branch that is not taken has no effect on the value.
    If,
    /// `normal()`, a draw from the standard normal distribution.
    Normal,
    /// `uniform(a, b)`, a draw between two limits.
    Uniform,
}

impl Function {
    /// Every function.
    pub const ALL: [Self; 21] = [
        Self::Abs,
        Self::Sqrt,
        Self::Exp,
        Self::Ln,
        Self::Log10,
        Self::Log2,
        Self::Sin,
        Self::Cos,
        Self::SinTurns,
        Self::CosTurns,
        Self::Tan,
        Self::Tanh,
        Self::Floor,
        Self::Sign,
        Self::Atan2,
        Self::Min,
        Self::Max,
        Self::Clip,
        Self::If,
        Self::Normal,
        Self::Uniform,
    ];

    /// The most arguments that a call has in a parsed tree.
    pub const MAX_ARITY: usize = 3;

    /// The function that is written `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|function| function.name() == name)
    }

    /// The function as it is written.
    pub fn name(self) -> &'static str {
        match self {
            Self::Abs => "abs",
            Self::Sqrt => "sqrt",
            Self::Exp => "exp",
            Self::Ln => "ln",
            Self::Log10 => "log10",
            Self::Log2 => "log2",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::SinTurns => "sin_turns",
            Self::CosTurns => "cos_turns",
            Self::Tan => "tan",
            Self::Tanh => "tanh",
            Self::Floor => "floor",
            Self::Sign => "sign",
            Self::Atan2 => "atan2",
            Self::Min => "min",
            Self::Max => "max",
            Self::Clip => "clip",
            Self::If => "if",
            Self::Normal => "normal",
            Self::Uniform => "uniform",
        }
    }

    /// What the arguments stand for.
    pub(crate) fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Normal => &[],
            Self::Abs | Self::Sqrt | Self::Exp | Self::Ln | Self::Log10 | Self::Log2 => &["x"],
            Self::Sin | Self::Cos | Self::Tan | Self::Tanh | Self::Floor | Self::Sign => &["x"],
            Self::SinTurns | Self::CosTurns => &["x"],
            Self::Atan2 => &["y", "x"],
            Self::Min | Self::Max | Self::Uniform => &["a", "b"],
            Self::Clip => &["x", "low", "high"],
            Self::If => &["condition", "a", "b"],
        }
    }

    /// How many arguments a call has in a parsed tree.
    pub fn arity(self) -> usize {
        self.parameters().len()
    }

    /// Whether each call is a random draw of its own.
    pub fn is_draw(self) -> bool {
        matches!(self, Self::Normal | Self::Uniform)
    }

    /// The function's value, with the same bits on every machine. A draw gives its mean.
    ///
    /// # Panics
    ///
    /// If there are not [`Self::arity`] arguments.
    #[inline]
    pub fn apply(self, arguments: &[f64]) -> f64 {
        assert_eq!(arguments.len(), self.arity(), "the number of arguments of `{}`", self.name());
        let x = arguments.first().copied().unwrap_or_default();
        match self {
            Self::If => truth(x).map_or(f64::NAN, |holds| if holds { arguments[1] } else { arguments[2] }),
            _ if arguments.iter().any(|argument| argument.is_nan()) => f64::NAN,
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => libm::exp(x),
            Self::Ln => libm::log(x),
            Self::Log10 => libm::log10(x),
            Self::Log2 => libm::log2(x),
            Self::Sin => libm::sin(x),
            Self::Cos => libm::cos(x),
            Self::SinTurns => libm::sin(std::f64::consts::TAU * x),
            Self::CosTurns => libm::cos(std::f64::consts::TAU * x),
            Self::Tan => libm::tan(x),
            Self::Tanh => libm::tanh(x),
            Self::Floor => x.floor(),
            Self::Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
            Self::Atan2 => libm::atan2(x, arguments[1]),
            // `f64::min` and `f64::max` may return either of two zeros.
            Self::Min => std::cmp::min_by(x, arguments[1], f64::total_cmp),
            Self::Max => std::cmp::max_by(x, arguments[1], f64::total_cmp),
            Self::Clip => Self::Min.apply(&[Self::Max.apply(&arguments[..2]), arguments[2]]),
            Self::Normal => 0.0,
            Self::Uniform => 0.5 * (x + arguments[1]),
        }
    }
}
