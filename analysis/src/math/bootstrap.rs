//! A bootstrap over seeds, widened so that it covers with few of them.
//!
//! Percentiles of the resamples cover only 83–90% with five seeds: resampling shrinks the variance by (n − 1)/n, and
//! takes that variance as known. So the resamples give only the standard error, which is corrected and used with t.

use super::describe::sd;
use super::interval::t_95;

const RESAMPLES: usize = 2000;

/// SplitMix64. Every interval starts it from the same state, so that a group's interval depends on that group alone.
fn next(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// A 95% interval about `estimate`. `statistic` gets the indices of one resample of `seeds` seeds; `effective` is the
/// number of seeds behind the least replicated part of the estimate.
pub fn interval(estimate: f64, seeds: usize, effective: usize, mut statistic: impl FnMut(&[usize]) -> f64) -> [f64; 2] {
    if effective < 2 || !estimate.is_finite() {
        return [f64::NAN; 2];
    }
    let (mut state, mut drawn) = (0, vec![0; seeds]);
    let resample = |_| {
        drawn.fill_with(|| ((u128::from(next(&mut state)) * seeds as u128) >> 64) as usize);
        statistic(&drawn)
    };
    let estimates: Vec<f64> = (0..RESAMPLES).map(resample).filter(|estimate| estimate.is_finite()).collect();
    let half = t_95(effective) * sd(&estimates) * (effective as f64 / (effective - 1) as f64).sqrt();
    [estimate - half, estimate + half]
}
