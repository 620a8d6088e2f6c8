//! The functions inside networks: a fast exponential, the sigmoid σ and SiLU, x σ(x), each with one division.
//!
//! Write e⁻ˣ = 2ⁿ 2ᶠ with n whole and |f| ≤ ½, and 2ᶠ ≈ (E + O)/(E − O), a rational function with an even part E
//! and an odd part O. Then σ(x) = (E − O)/((E − O) + 2ⁿ (E + O)): the sigmoid's own division serves for both.

use std::f32::consts::LOG2_E;

use super::lane::Bits;

/// σ is taken no further out. It is 1e-13 there: nothing to a sum, and far from the slow subnormal numbers.
const REACH: f32 = 30.0;
/// Adding it leaves n + 127, the exponent field of 2ⁿ, in the lowest bits.
const ROUND: f32 = 12_582_912.0 + 127.0;
/// E = f² + `EVEN` and O = `ODD` f, fitted for the least relative error of 2ᶠ on ±½.
const EVEN: f32 = 25.039_127;
const ODD: f32 = 8.677_846;

/// 2ⁿ, E + O and E − O for 2 to the power `x` · `to_base_2`.
#[inline(always)]
fn exp_parts<L: Bits>(x: L, to_base_2: f32) -> [L; 3] {
    let to_base_2 = x.constant(to_base_2);
    let rounded = x.mul_add(to_base_2, x.constant(ROUND));
    let f = x.mul_add(to_base_2, x.constant(ROUND) - rounded);
    let power = rounded.shift_left(23);
    let even = f.mul_add(f, x.constant(EVEN));
    [power, f.mul_add(x.constant(ODD), even), f.mul_add(x.constant(-ODD), even)]
}

/// eˣ to about a part in a million, for |x| up to 80.
#[inline(always)]
pub(crate) fn fast_exp<L: Bits>(x: L) -> L {
    let [power, numerator, denominator] = exp_parts(x, LOG2_E);
    power * (numerator / denominator)
}

/// σ(x). What it makes of a NaN depends on the instruction set. In SiLU, the factor x keeps it one.
#[inline(always)]
pub(crate) fn sigmoid<L: Bits>(x: L) -> L {
    let [power, numerator, denominator] = exp_parts(x.clamp(REACH), -LOG2_E);
    denominator / power.mul_add(numerator, denominator)
}

#[inline(always)]
pub(crate) fn silu<L: Bits>(x: L) -> L {
    x * sigmoid(x)
}

/// SiLU and its derivative, σ + x σ (1 − σ).
#[inline(always)]
pub(crate) fn silu_and_slope<L: Bits>(x: L) -> (L, L) {
    let sigmoid = sigmoid(x);
    let value = x * sigmoid;
    (value, value.mul_add(x.constant(1.0) - sigmoid, sigmoid))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::simd::F32s;

    fn at(x: f32) -> (f64, f64) {
        let (value, slope) = silu_and_slope(F32s::splat(pulp::Scalar128b, x));
        (value.lanes()[0].into(), slope.lanes()[0].into())
    }

    #[test]
    fn silu_and_its_slope_match_the_formulas() {
        for x in (-60_000..60_000).map(|i| i as f32 * 1e-3) {
            let (value, slope) = at(x);
            let x = f64::from(x);
            let sigmoid = 1.0 / (1.0 + (-x).exp());
            assert!((value - x * sigmoid).abs() <= 1.2e-6 * (x * sigmoid).abs() + 1e-11, "silu({x}) = {value}");
            assert!((slope - sigmoid * (1.0 + x * (1.0 - sigmoid))).abs() < 2e-6, "slope at {x} = {slope}");
        }
    }

    #[test]
    fn numbers_that_are_not_finite_stay_so() {
        for x in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            assert!(!at(x).0.is_finite());
        }
    }
}
