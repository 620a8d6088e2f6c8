//! The numbers and conditions of a program under construction. Arithmetic on them adds nodes.

use std::f32::consts::{FRAC_PI_2, PI};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Binary, Builder, Node, NodeId, Unary};
use crate::math::lane::Lane;

/// A number in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Value<'b>(&'b Builder, NodeId);

/// A bool in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Condition<'b>(&'b Builder, NodeId);

/// A [`Value`] or a [`Condition`].
pub(crate) trait Handle<'b>: Copy {
    fn new(builder: &'b Builder, id: NodeId) -> Self;
    fn builder(self) -> &'b Builder;
    fn id(self) -> NodeId;
}

macro_rules! handles {
    ($($type:ident),*) => {$(
        impl<'b> Handle<'b> for $type<'b> {
            fn new(builder: &'b Builder, id: NodeId) -> Self {
                Self(builder, id)
            }

            fn builder(self) -> &'b Builder {
                self.0
            }

            fn id(self) -> NodeId {
                self.1
            }
        }
    )*};
}

handles!(Value, Condition);

impl<'b> Value<'b> {
    pub fn apply(self, function: Unary) -> Self {
        self.0.add(Node::Unary(function, self.1))
    }

    fn binary<T: Handle<'b>>(self, operation: Binary, other: Self) -> T {
        self.0.add(Node::Binary(operation, self.1, other.1))
    }

    /// False where either side is NaN.
    pub fn equals(self, other: Self) -> Condition<'b> {
        self.le(other) & other.le(self)
    }

    /// cos(2π `self`).
    pub fn cos_turns(self) -> Self {
        (self + 0.25).apply(Unary::SinTurns)
    }

    /// −1, 0 or 1, and NaN for NaN.
    pub fn sign(self) -> Self {
        let zero = self.constant(0.0);
        Self::select(zero.lt(self), self.constant(1.0), Self::select(self.lt(zero), self.constant(-1.0), self))
    }

    /// The angle of the point (`x`, `self`), from −π to π.
    pub fn atan2(self, x: Self) -> Self {
        let zero = self.constant(0.0);
        let steep = x.abs().lt(self.abs());
        let shorter = Self::select(steep, x.abs(), self.abs());
        let longer = Self::select(steep, self.abs(), x.abs());
        let angle = (shorter / Self::select(longer.le(zero), self.constant(1.0), longer)).apply(Unary::Atan);
        let angle = Self::select(steep, self.constant(FRAC_PI_2) - angle, angle);
        let angle = Self::select(x.lt(zero), self.constant(PI) - angle, angle);
        Self::select(self.lt(zero), -angle, angle)
    }

    /// A whole power, by repeated squaring.
    pub fn powi(self, exponent: i32) -> Self {
        match exponent {
            ..0 => self.constant(1.0) / self.powi(-exponent),
            0 => self.constant(1.0),
            1 => self,
            _ if exponent % 2 == 1 => self.powi(exponent - 1) * self,
            _ => self.powi(exponent / 2) * self.powi(exponent / 2),
        }
    }

    /// Any power. A negative base needs a whole exponent, and otherwise gives NaN.
    pub fn powf(self, exponent: Self) -> Self {
        let zero = self.constant(0.0);
        let is_whole = |number: Self| number.apply(Unary::Floor).equals(number);
        let magnitude = (exponent * self.abs().apply(Unary::Ln)).apply(Unary::Exp);
        let signed = Self::select(is_whole(exponent * 0.5), magnitude, -magnitude);
        let of_negative = Self::select(is_whole(exponent), signed, self.constant(f32::NAN));
        Self::select(exponent.equals(zero), self.constant(1.0), Self::select(self.lt(zero), of_negative, magnitude))
    }
}

impl<'b> Lane for Value<'b> {
    type Mask = Condition<'b>;

    fn constant(self, value: f32) -> Self {
        self.0.literal(value)
    }

    fn sqrt(self) -> Self {
        self.apply(Unary::Sqrt)
    }

    fn abs(self) -> Self {
        self.apply(Unary::Abs)
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.0.add(Node::MulAdd(self.1, factor.1, term.1))
    }

    fn lt(self, other: Self) -> Condition<'b> {
        self.binary(Binary::Lt, other)
    }

    fn le(self, other: Self) -> Condition<'b> {
        self.binary(Binary::Le, other)
    }

    fn select(mask: Condition<'b>, yes: Self, no: Self) -> Self {
        match mask.0.node(mask.1) {
            _ if yes.1 == no.1 => yes,
            Node::Truth(true) => yes,
            Node::Truth(false) => no,
            Node::Unary(Unary::Not, opposite) => mask.0.add(Node::Select(opposite, no.1, yes.1)),
            _ => mask.0.add(Node::Select(mask.1, yes.1, no.1)),
        }
    }

    fn max(self, other: Self) -> Self {
        self.binary(Binary::Max, other)
    }

    fn min(self, other: Self) -> Self {
        self.binary(Binary::Min, other)
    }
}

impl<'b> Condition<'b> {
    /// 1 where it holds, and 0 elsewhere.
    pub fn to_number(self) -> Value<'b> {
        self.0.literal(1.0).masked(self)
    }

    /// `yes` where it holds, and `no` elsewhere.
    pub fn choose(self, yes: Self, no: Self) -> Self {
        (self & yes) | (!self & no)
    }

    /// A conjunction or disjunction. An operand that is known to be `deciding` is the result.
    fn combine(self, operation: Binary, other: Self, deciding: bool) -> Self {
        match (self.0.node(self.1), self.0.node(other.1)) {
            (Node::Truth(known), _) if known == deciding => self,
            (_, Node::Truth(known)) if known == deciding => other,
            (Node::Truth(_), _) => other,
            (_, Node::Truth(_)) => self,
            _ => self.0.add(Node::Binary(operation, self.1, other.1)),
        }
    }
}

impl BitAnd for Condition<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(Binary::And, other, false)
    }
}

impl BitOr for Condition<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(Binary::Or, other, true)
    }
}

impl Not for Condition<'_> {
    type Output = Self;

    fn not(self) -> Self {
        match self.0.node(self.1) {
            Node::Truth(holds) => self.0.truth(!holds),
            Node::Unary(Unary::Not, opposite) => Self(self.0, opposite),
            _ => self.0.add(Node::Unary(Unary::Not, self.1)),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident,)*) => {$(
        impl $trait for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$trait, other)
            }
        }

        impl $trait<f32> for Value<'_> {
            type Output = Self;

            fn $method(self, other: f32) -> Self {
                self.binary(Binary::$trait, self.constant(other))
            }
        }
    )*};
}

operators! {
    Add add,
    Sub sub,
    Mul mul,
    Div div,
}

impl Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}
