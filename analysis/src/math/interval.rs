//! 95% intervals that keep their promise with few seeds.

use std::sync::OnceLock;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::describe::{mean, median, sd};
use super::paired::binomial_tail;

/// The normal distribution's 97.5% point.
pub const Z_95: f64 = 1.959_963_984_540_054;

/// The 97.5% point of Student's t for a sample of `n`.
pub fn t_95(n: usize) -> f64 {
    static SMALL: [OnceLock<f64>; 300] = [const { OnceLock::new() }; 300];
    let freedom = n as f64 - 1.0;
    if let Some(slot) = SMALL.get(n) {
        return *slot.get_or_init(|| StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |t| t.inverse_cdf(0.975)));
    }
    // Fisher's expansion in 1/ν (Abramowitz and Stegun 26.7.5) is good to 1e-12 from here on.
    let z2 = Z_95 * Z_95;
    let terms = [
        (z2 + 1.0) / 4.0,
        ((5.0 * z2 + 16.0) * z2 + 3.0) / 96.0,
        (((3.0 * z2 + 19.0) * z2 + 17.0) * z2 - 15.0) / 384.0,
        ((((79.0 * z2 + 776.0) * z2 + 1482.0) * z2 - 1920.0) * z2 - 945.0) / 92160.0,
    ];
    Z_95 * (1.0 + terms.iter().rev().fold(0.0, |sum, term| (sum + term) / freedom))
}

/// Student's interval for the mean of `n` values.
pub fn student(mean: f64, sd: f64, n: usize) -> [f64; 2] {
    let half = t_95(n) * sd / (n as f64).sqrt();
    [mean - half, mean + half]
}

/// A scale on which a statistic is roughly normal: the map there, and the map back.
pub type Scale = [fn(f64) -> f64; 2];
pub const LINEAR: Scale = [|x| x, |x| x];
pub const LOG: Scale = [f64::ln, f64::exp];
pub const FISHER: Scale = [f64::atanh, f64::tanh];

/// The median, and an interval for it between two order statistics, which holds for any distribution.
///
/// Under six values even their whole range covers less than 95% (93.75% with five), so it is stretched to include
/// Student's interval on `scale`, or on the linear scale if a value lies outside that one.
pub fn median_with_interval(mut values: Vec<f64>, scale: Scale) -> (f64, [f64; 2]) {
    let n = values.len();
    let median = median(&mut values);
    if n < 2 {
        return (median, [f64::NAN; 2]);
    }
    values.sort_unstable_by(f64::total_cmp);
    // The interval that leaves out k values on each side misses with probability 2 P(Binomial(n, ½) ≤ k).
    let ranks: Vec<usize> = (0..n / 2).collect();
    if let Some(k) = ranks.partition_point(|&k| binomial_tail(k, n) <= 0.025).checked_sub(1) {
        return (median, [values[k], values[n - 1 - k]]);
    }
    let [there, back] = if values.iter().all(|&x| scale[0](x).is_finite()) { scale } else { LINEAR };
    let mapped: Vec<f64> = values.iter().map(|&x| there(x)).collect();
    let [low, high] = student(mean(&mapped), sd(&mapped), n).map(back);
    (median, [low.min(values[0]), high.max(values[n - 1])])
}
