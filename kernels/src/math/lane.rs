//! Arithmetic on many numbers at once, with masks in place of branches.
//!
//! A formula that is generic over [`Lane`] is written once and serves twice: on SIMD vectors it is compiled, and on a
//! program's values it adds itself to the program. Such formulas are `inline(always)`, because only inlined code is
//! compiled for the instruction set that was chosen at run time.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

/// One f32 in each of many lanes, with operations that IEEE 754 defines exactly.
pub(crate) trait Lane:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// One bool in each lane.
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    /// `value` in every lane. `self` only says where the lanes live.
    fn constant(self, value: f32) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    /// `self · factor + term`, rounded once.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// Less than. It is false where either side is NaN.
    fn lt(self, other: Self) -> Self::Mask;
    /// Less than or equal. It is false where either side is NaN.
    fn le(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// The larger of the two, and `other` if either is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.lt(self), self, other)
    }

    /// The smaller of the two, and `other` if either is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(self.lt(other), self, other)
    }

    /// `self` where the mask is set, and zero elsewhere.
    #[inline(always)]
    fn masked(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, self.constant(0.0))
    }

    /// Limits to ±`bound`. A NaN becomes −`bound`.
    #[inline(always)]
    fn clip(self, bound: f32) -> Self {
        self.max(self.constant(-bound)).min(self.constant(bound))
    }

    /// A polynomial by Horner's rule, with the coefficient of the highest power first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }
}

/// Lanes whose bit patterns can be read as 32-bit integers, which the elementary functions need.
pub(crate) trait Bits: Lane {
    fn and_bits(self, bits: u32) -> Self;
    fn or_bits(self, bits: u32) -> Self;
    fn xor(self, other: Self) -> Self;
    fn shift_left(self, places: u32) -> Self;
    fn shift_right(self, places: u32) -> Self;
    /// Limits to ±`bound` in the fastest way that there is. What becomes of a NaN depends on the device.
    fn clamp(self, bound: f32) -> Self;
}
