//! A SIMD vector with operators, and the elementary functions that the platform's libm may not supply:
//! its results differ between systems.

use std::f32::consts::{LN_2, SQRT_2};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use pulp::Simd;

use crate::lane::{Components, Lane};

/// The width of the widest vector.
pub(crate) const MAX_LANES: usize = 16;

/// 2²³. From here on every f32 is a whole number, so adding it rounds.
const WHOLE: f32 = 8_388_608.0;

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

    /// Component by component, from one row of values for each lane. Further lanes hold zeros.
    #[inline(always)]
    pub fn gather<'a, C: Components<Self>>(simd: S, rows: impl Iterator<Item = &'a [f32]>) -> C {
        let mut components = C::filled(Self::splat(simd, 0.0));
        for (lane, row) in rows.take(Self::LANES).enumerate() {
            for (component, &value) in components.as_mut().iter_mut().zip(row) {
                component.lanes_mut()[lane] = value;
            }
        }
        components
    }

    /// One lane of each component.
    #[inline(always)]
    pub fn lane_of(components: &[Self], lane: usize) -> impl Iterator<Item = f32> {
        components.iter().map(move |component| component.lanes()[lane])
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(&self.1))
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1))
    }

    #[inline(always)]
    pub fn from_bits(simd: S, bits: S::u32s) -> Self {
        Self(simd, simd.transmute_f32s_u32s(bits))
    }

    #[inline(always)]
    pub fn to_bits(self) -> S::u32s {
        self.0.transmute_u32s_f32s(self.1)
    }

    /// Whole numbers below 2²³, as integers.
    #[inline(always)]
    pub fn to_integers(self) -> S::u32s {
        self.0.xor_u32s((self + WHOLE).to_bits(), self.0.splat_u32s(WHOLE.to_bits()))
    }

    /// `self · factor + term`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_f32s(self.1, factor.1, term.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f32s(self.1))
    }

    /// Horner's rule, with the highest power first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }

    /// The natural logarithm of a positive normal number: with x = m 2ᵉ and s = (m − 1)/(m + 1),
    /// ln x = e ln 2 + 2 (s + s³/3 + s⁵/5 + …).
    #[inline(always)]
    pub fn ln(self) -> Self {
        let simd = self.0;
        let biased = simd.wrapping_dyn_shr_u32s(self.to_bits(), simd.splat_u32s(23));
        let exponent = Self::from_bits(simd, simd.or_u32s(biased, simd.splat_u32s(WHOLE.to_bits()))) + -(WHOLE + 127.0);
        let fraction = simd.and_u32s(self.to_bits(), simd.splat_u32s((1 << 23) - 1));
        let mantissa = Self::from_bits(simd, simd.or_u32s(fraction, simd.splat_u32s(1f32.to_bits())));
        let high = self.constant(SQRT_2).below(mantissa);
        let mantissa = Self::select(high, mantissa * 0.5, mantissa);
        let exponent = Self::select(high, exponent + 1.0, exponent);
        let s = (mantissa + -1.0) / (mantissa + 1.0);
        let series = (s * s).polynomial([2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
        s.mul_add(series, exponent * LN_2)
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
    fn whole(self) -> Self {
        let nearest = self + WHOLE + -WHOLE;
        let floor = Self::select(self.below(nearest), nearest + -1.0, nearest);
        Self::select(self.below(self.constant(WHOLE)), floor, self)
    }

    #[inline(always)]
    fn sin_turns(self) -> Self {
        // Take off the nearest half turn; an odd number of them flips the sign. Then Taylor's series, to ±π/2.
        let (simd, shift) = (self.0, 1.5 * WHOLE);
        let halves = self.mul_add(self.constant(2.0), self.constant(shift));
        let rest = (halves + -shift).mul_add(self.constant(-0.5), self);
        let angle = rest * std::f32::consts::TAU;
        let series = (angle * angle).polynomial([
            1.0 / 6_227_020_800.0,
            -1.0 / 39_916_800.0,
            1.0 / 362_880.0,
            -1.0 / 5040.0,
            1.0 / 120.0,
            -1.0 / 6.0,
            1.0,
        ]);
        let sign = simd.wrapping_dyn_shl_u32s(halves.to_bits(), simd.splat_u32s(31));
        Self::from_bits(simd, simd.xor_u32s((angle * series).to_bits(), sign))
    }

    #[inline(always)]
    fn below(self, other: Self) -> Mask<S> {
        Mask(self.0, self.0.less_than_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> Mask<S> {
        Mask(self.0, self.0.less_than_or_equal_f32s(self.1, other.1))
    }

    #[inline(always)]
    fn select(mask: Mask<S>, yes: Self, no: Self) -> Self {
        Self(mask.0, mask.0.select_f32s(mask.1, yes.1, no.1))
    }
}

impl<S: Simd> Mask<S> {
    /// 1 where set, 0 elsewhere.
    #[inline(always)]
    pub fn flags(self) -> F32s<S> {
        F32s::splat(self.0, 1.0).only(self)
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0.first_true_m32s(self.1) < S::F32_LANES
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

    fn one(value: f32) -> F32s<pulp::Scalar> {
        F32s::splat(pulp::Scalar, value)
    }

    #[test]
    fn sine_and_logarithm_are_within_rounding_of_f64() {
        for i in -40_000..40_000 {
            let turns = i as f32 * 1.37e-4;
            let exact = (f64::from(turns) * std::f64::consts::TAU).sin();
            assert!((f64::from(one(turns).sin_turns().1) - exact).abs() < 3e-7, "sin of {turns} turns");
        }
        for i in 1..100_000 {
            let x = (i as f32 / 100_000.0).powi(3);
            assert!((f64::from(one(x).ln().1) / f64::from(x).ln() - 1.0).abs() < 4e-7, "ln {x}");
        }
    }

    #[test]
    fn the_whole_part_is_the_floor() {
        for x in [0.0, 0.49, 0.5, 0.99, 1.0, 1.5, 2.5, 255.999, 8_388_607.5, 8_388_609.0, 2e9f32] {
            assert_eq!(one(x).whole().1, x.floor());
        }
    }
}
