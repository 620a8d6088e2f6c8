//! The arithmetic that plants, controllers and links are written in.
//!
//! A [`Lane`] value holds one number for each of many episodes: a SIMD vector on the CPU, a tensor under torch.
//! Code that is generic over it has masks in place of branches. It is all `inline(always)`, because only inlined
//! code is compiled for the instruction set that was chosen at run time.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

/// One f32 for each of many episodes.
pub(crate) trait Lane:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// One bool for each episode.
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    /// `value` in every lane. `self` only says where the lanes live.
    fn constant(self, value: f32) -> Self;
    fn sqrt(self) -> Self;
    /// The whole part of a number that is not negative.
    fn whole(self) -> Self;
    /// sin(2π `self`).
    fn sin_turns(self) -> Self;
    /// False where either side is NaN, like [`Lane::at_most`].
    fn below(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// cos(2π `self`).
    #[inline(always)]
    fn cos_turns(self) -> Self {
        (self + 0.25).sin_turns()
    }

    /// Limits to ±`bound`.
    #[inline(always)]
    fn clip(self, bound: f32) -> Self {
        self.max(self.constant(-bound)).min(self.constant(bound))
    }

    /// The same answer in every lane.
    #[inline(always)]
    fn everywhere(self, answer: bool) -> Self::Mask {
        self.constant(0.0).below(self.constant(f32::from(u8::from(answer))))
    }

    /// `self` where the mask is set, and zero elsewhere.
    #[inline(always)]
    fn only(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, self.constant(0.0))
    }

    /// The larger of the two; `other` if `self` is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.below(self), self, other)
    }

    /// The smaller of the two; `other` if `self` is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(self.below(other), self, other)
    }
}

/// An observation or action: an array whose length the plant chooses.
pub(crate) trait Components<T>: Copy + AsRef<[T]> + AsMut<[T]> {
    const LEN: usize;
    fn filled(value: T) -> Self;
    /// The first of `values`.
    fn first_of(values: &[T]) -> Self;
}

impl<T: Copy, const N: usize> Components<T> for [T; N] {
    const LEN: usize = N;

    #[inline(always)]
    fn filled(value: T) -> Self {
        [value; N]
    }

    #[inline(always)]
    fn first_of(values: &[T]) -> Self {
        *values.first_chunk().expect("a value for each component")
    }
}

/// The mean squared difference per component.
#[inline(always)]
pub(crate) fn mean_square_error<L: Lane>(a: &[L], b: &[L]) -> L {
    let first = a[0] - b[0];
    let mut sum = first * first;
    for (&a, &b) in a.iter().zip(b).skip(1) {
        let difference = a - b;
        sum = sum + difference * difference;
    }
    sum * (1.0 / a.len() as f32)
}
