//! The elementary functions, built from exact operations. Those of a system's library differ between systems.

use std::f32::consts::{FRAC_1_PI, FRAC_PI_4, LN_2, LOG2_E, SQRT_2, TAU};

use super::lane::Bits;

/// 2²³. From here on every f32 is a whole number, so adding it rounds.
pub(crate) const WHOLE: f32 = 8_388_608.0;
/// Adding it to a number of either sign leaves the nearest integer in the lowest bits.
const ROUND: f32 = 1.5 * WHOLE;
const SIGN_BIT: u32 = 1 << 31;

/// Taylor's series of sin(x)/x in x², which is accurate to ±π/2.
const SINE_SERIES: [f32; 7] =
    [1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];

/// sin(2π `turns`).
#[inline(always)]
pub(crate) fn sin_turns<L: Bits>(turns: L) -> L {
    // Take off the nearest half turn. An odd number of them flips the sign.
    let halves = turns.mul_add(turns.constant(2.0), turns.constant(ROUND));
    let angle = (halves + -ROUND).mul_add(turns.constant(-0.5), turns) * TAU;
    (angle * (angle * angle).polynomial(SINE_SERIES)).xor(halves.shift_left(31))
}

#[inline(always)]
pub(crate) fn sin<L: Bits>(x: L) -> L {
    let halves = x.mul_add(x.constant(FRAC_1_PI), x.constant(ROUND));
    sine_of_remainder(x, halves + -ROUND).xor(halves.shift_left(31))
}

#[inline(always)]
pub(crate) fn cos<L: Bits>(x: L) -> L {
    // cos x = (−1)ⁿ sin(x − (n − ½) π).
    let halves = x.mul_add(x.constant(FRAC_1_PI), x.constant(0.5)) + ROUND;
    sine_of_remainder(x, halves + -ROUND + -0.5).xor(halves.shift_left(31))
}

/// sin(`x` − π `halves`). π is taken in three parts, so that the remainder keeps its digits (Cody and Waite).
#[inline(always)]
fn sine_of_remainder<L: Bits>(x: L, halves: L) -> L {
    let mut rest = x;
    for part in [-std::f32::consts::PI, 8.742_278e-8, 3.430_249e-15] {
        rest = halves.mul_add(x.constant(part), rest);
    }
    // Past about 10⁷ an f32 no longer tells its angle. The result then stays within ±1, or NaN.
    let rest = L::select(x.constant(2.0).lt(rest.abs()), rest * 0.0, rest);
    let sine = rest * (rest * rest).polynomial(SINE_SERIES);
    x.constant(1.0).min(x.constant(-1.0).max(sine))
}

/// The natural logarithm of a positive normal number: with x = m 2ᵉ and s = (m − 1)/(m + 1),
/// ln x = e ln 2 + 2 (s + s³/3 + s⁵/5 + …).
#[inline(always)]
pub(crate) fn ln_of_normal<L: Bits>(x: L) -> L {
    let exponent = x.shift_right(23).or_bits(WHOLE.to_bits()) + -(WHOLE + 127.0);
    let mantissa = x.and_bits((1 << 23) - 1).or_bits(1f32.to_bits());
    let high = x.constant(SQRT_2).lt(mantissa);
    let mantissa = L::select(high, mantissa * 0.5, mantissa);
    let exponent = L::select(high, exponent + 1.0, exponent);
    let s = (mantissa + -1.0) / (mantissa + 1.0);
    let series = (s * s).polynomial([2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    s.mul_add(series, exponent * LN_2)
}

/// The natural logarithm of any number.
#[inline(always)]
pub(crate) fn ln<L: Bits>(x: L) -> L {
    let zero = x.constant(0.0);
    let subnormal = x.lt(x.constant(f32::MIN_POSITIVE));
    let positive = ln_of_normal(L::select(subnormal, x * WHOLE, x)) - x.constant(23.0 * LN_2).masked(subnormal);
    let positive = L::select(x.lt(x.constant(f32::INFINITY)), positive, x);
    let otherwise = L::select(zero.le(x), x.constant(f32::NEG_INFINITY), x.constant(f32::NAN));
    L::select(zero.lt(x), positive, otherwise)
}

/// n and eʳ − 1, where `x` = n ln 2 + r.
#[inline(always)]
fn reduced_exp<L: Bits>(x: L) -> (L, L) {
    let n = x.mul_add(x.constant(LOG2_E), x.constant(ROUND)) + -ROUND;
    let r = n.mul_add(x.constant(1.904_654_2e-9), n.mul_add(x.constant(-LN_2), x));
    let series = r.polynomial([1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5]);
    (n, (r * r).mul_add(series, r))
}

/// 2ⁿ for a whole n from −126 to 127.
#[inline(always)]
fn power_of_two<L: Bits>(n: L) -> L {
    (n + (ROUND + 127.0)).shift_left(23)
}

#[inline(always)]
pub(crate) fn exp<L: Bits>(x: L) -> L {
    let (n, rest) = reduced_exp(x.constant(89.0).min(x.constant(-104.0).max(x)));
    // Two factors, so that the result can overflow and underflow although neither of them does.
    let half = n.mul_add(x.constant(0.5), x.constant(ROUND)) + -ROUND;
    (rest + 1.0) * power_of_two(half) * power_of_two(n - half)
}

/// tanh x = (e²ˣ − 1)/(e²ˣ + 1), with the numerator computed whole, so that a small x keeps its digits.
#[inline(always)]
pub(crate) fn tanh<L: Bits>(x: L) -> L {
    let (n, rest) = reduced_exp(x.constant(20.0).min(x.abs() * 2.0));
    let power = power_of_two(n);
    let numerator = power.mul_add(rest, power + -1.0);
    (numerator / (numerator + 2.0)).xor(x.and_bits(SIGN_BIT))
}

/// The arc tangent of a number from 0 to 1.
#[inline(always)]
pub(crate) fn atan_of_fraction<L: Bits>(x: L) -> L {
    let high = x.constant(SQRT_2 - 1.0).lt(x);
    let t = L::select(high, (x + -1.0) / (x + 1.0), x);
    let series = [17.0, -15.0, 13.0, -11.0, 9.0, -7.0, 5.0, -3.0, 1.0].map(f32::recip);
    t.mul_add((t * t).polynomial(series), x.constant(FRAC_PI_4).masked(high))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::simd::F32s;

    type One = F32s<pulp::Scalar128b>;

    fn at(function: fn(One) -> One, x: f32) -> f32 {
        function(F32s::splat(pulp::Scalar128b, x)).lanes()[0]
    }

    /// The greatest error in units of the last place, over bit patterns spread from `low` to `high` with both signs.
    fn worst_error(function: fn(One) -> One, exact: fn(f64) -> f64, low: f32, high: f32) -> f64 {
        let stride = (high.to_bits() - low.to_bits()) / 60_000;
        let magnitudes = (low.to_bits()..=high.to_bits()).step_by(stride as usize).map(f32::from_bits);
        let error = |x: f32| {
            let expected = exact(x.into());
            let unit = (expected as f32).abs().next_up() - (expected as f32).abs();
            assert_eq!(at(function, x).is_nan(), expected.is_nan(), "at {x}");
            (f64::from(at(function, x)) - expected).abs() / f64::from(unit)
        };
        magnitudes.flat_map(|x| [x, -x]).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn functions_are_within_four_units_in_the_last_place_of_f64() {
        let errors = [
            worst_error(sin, f64::sin, 1e-20, 1e5),
            worst_error(cos, f64::cos, 1e-20, 1e5),
            worst_error(exp, f64::exp, 1e-20, 88.0),
            worst_error(ln, f64::ln, 1e-44, f32::MAX),
            worst_error(tanh, f64::tanh, 1e-20, f32::MAX),
            worst_error(|x| atan_of_fraction(crate::math::lane::Lane::abs(x)), |x| x.abs().atan(), 1e-20, 1.0),
        ];
        assert!(errors.iter().all(|&error| error <= 4.0), "{errors:?}");
    }

    #[test]
    fn the_sine_of_turns_is_within_rounding_of_f64() {
        for turns in (-40_000..40_000).map(|i| i as f32 * 1.37e-4) {
            let exact = (f64::from(turns) * std::f64::consts::TAU).sin();
            assert!((f64::from(at(sin_turns, turns)) - exact).abs() < 3e-7, "sin of {turns} turns");
        }
    }

    #[test]
    fn the_ends_of_each_range_give_their_limits() {
        assert_eq!([f32::NEG_INFINITY, -200.0, 0.0, 89.0].map(|x| at(exp, x)), [0.0, 0.0, 1.0, f32::INFINITY]);
        assert_eq!([0.0, 1.0, f32::INFINITY].map(|x| at(ln, x)), [f32::NEG_INFINITY, 0.0, f32::INFINITY]);
        assert_eq!([f32::NEG_INFINITY, 0.0, 50.0].map(|x| at(tanh, x)), [-1.0, 0.0, 1.0]);
        assert!([1e7, 3e9, -1e30].iter().all(|&x| at(sin, x).abs() <= 1.0 && at(cos, x).abs() <= 1.0));
        let functions: [fn(One) -> One; 6] = [sin, cos, exp, ln, tanh, atan_of_fraction];
        assert!(functions.iter().all(|&function| at(function, f32::NAN).is_nan()));
    }
}
