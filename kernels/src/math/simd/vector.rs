//! A SIMD vector with operators.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use pulp::Simd;

use super::Isa;
use crate::math::elementary::WHOLE;
use crate::math::lane::{Bits, Lane};

/// The width of the widest vector.
pub(crate) const MAX_LANES: usize = 16;

/// A vector of f32.
#[derive(Clone, Copy)]
pub(crate) struct F32s<S: Simd>(pub S, pub S::f32s);

/// One bool for each lane of a vector.
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd>(S, S::m32s);

impl<S: Simd> F32s<S> {
    pub const LANES: usize = S::F32_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// The first lanes' worth of `values`.
    #[inline(always)]
    pub fn load(simd: S, values: &[f32]) -> Self {
        Self(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::LANES])))
    }

    /// The vector at `values`, which need not be aligned.
    ///
    /// # Safety
    /// A whole vector must be readable there.
    #[inline(always)]
    pub unsafe fn read(simd: S, values: *const f32) -> Self {
        // SAFETY: as the caller has promised.
        Self(simd, unsafe { values.cast::<S::f32s>().read_unaligned() })
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        values[..Self::LANES].copy_from_slice(self.lanes());
    }

    /// As many of `values` as there are, up to a vector's worth, and then zeros.
    #[inline(always)]
    pub fn load_some(simd: S, values: &[f32]) -> Self {
        Self(simd, simd.partial_load_f32s(&values[..values.len().min(Self::LANES)]))
    }

    #[inline(always)]
    pub fn store_some(self, values: &mut [f32]) {
        let length = values.len().min(Self::LANES);
        self.0.partial_store_f32s(&mut values[..length], self.1);
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(&self.1))
    }

    #[inline(always)]
    pub fn from_bits(simd: S, bits: S::u32s) -> Self {
        Self(simd, simd.transmute_f32s_u32s(bits))
    }

    #[inline(always)]
    pub fn to_bits(self) -> S::u32s {
        self.0.transmute_u32s_f32s(self.1)
    }

    /// Whole numbers from 0 to 2²⁴, as integers.
    #[inline(always)]
    pub fn to_integers(self) -> S::u32s {
        // From 2²³ to 2²⁴, bit patterns count in ones as the numbers do.
        let small = self.lt(self.constant(WHOLE));
        let bits = Self::select(small, self + WHOLE, self).to_bits();
        let first = Self::select(small, self.constant(WHOLE), self.constant(WHOLE / 2.0)).to_bits();
        self.0.sub_u32s(bits, first)
    }
}

impl<S: Simd> Lane for F32s<S> {
    type Mask = Mask<S>;

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Self::splat(self.0, value)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0, self.0.abs_f32s(self.1))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_f32s(self.1, factor.1, term.1))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Mask<S> {
        Mask(self.0, self.0.less_than_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn le(self, other: Self) -> Mask<S> {
        Mask(self.0, self.0.less_than_or_equal_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn select(mask: Mask<S>, yes: Self, no: Self) -> Self {
        Self(mask.0, mask.0.select_f32s(mask.1, yes.1, no.1))
    }
}

impl<S: Simd> F32s<S> {
    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self::from_bits(self.0, self.0.and_u32s(self.to_bits(), other.to_bits()))
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        Self::from_bits(self.0, self.0.or_u32s(self.to_bits(), other.to_bits()))
    }
}

impl<S: Isa> Bits for F32s<S> {
    #[inline(always)]
    fn and_bits(self, bits: u32) -> Self {
        self.and(self.constant(f32::from_bits(bits)))
    }

    #[inline(always)]
    fn or_bits(self, bits: u32) -> Self {
        self.or(self.constant(f32::from_bits(bits)))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Self::from_bits(self.0, self.0.xor_u32s(self.to_bits(), other.to_bits()))
    }

    #[inline(always)]
    fn shift_left(self, places: u32) -> Self {
        Self::from_bits(self.0, self.0.wrapping_dyn_shl_u32s(self.to_bits(), self.0.splat_u32s(places)))
    }

    #[inline(always)]
    fn shift_right(self, places: u32) -> Self {
        Self::from_bits(self.0, self.0.wrapping_dyn_shr_u32s(self.to_bits(), self.0.splat_u32s(places)))
    }

    #[inline(always)]
    fn clamp(self, bound: f32) -> Self {
        Self(self.0, self.0.clamp(self.1, bound))
    }
}

macro_rules! operators {
    ($($type:ident: $trait:ident $method:ident $pulp:ident,)*) => {$(
        impl<S: Simd> $trait for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$pulp(self.1, other.1))
            }
        }
    )*};
}

operators! {
    F32s: Add add add_f32s,
    F32s: Sub sub sub_f32s,
    F32s: Mul mul mul_f32s,
    F32s: Div div div_f32s,
    Mask: BitAnd bitand and_m32s,
    Mask: BitOr bitor or_m32s,
}

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0, self.0.not_m32s(self.1))
    }
}

impl<S: Simd> Add<f32> for F32s<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, term: f32) -> Self {
        self + self.constant(term)
    }
}

impl<S: Simd> Mul<f32> for F32s<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self * self.constant(factor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_become_the_same_integers() {
        for integer in [0, 1, 77, (1 << 23) - 1, 1 << 23, (1 << 23) + 1, 12_000_001, 1 << 24] {
            assert_eq!(F32s::splat(pulp::Scalar, integer as f32).to_integers(), integer);
        }
    }
}
