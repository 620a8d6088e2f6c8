//! Standard errors by resampling seeds, for intervals that cover with few of them.
//!
//! Percentiles of the resamples cover only 83–90% with five seeds: resampling shrinks the variance by (n − 1)/n, and
//! takes that variance as known. So the resamples give only the standard error, which is corrected and used with t.

use super::describe::sd;

const RESAMPLES: usize = 2000;

/// SplitMix64. Every estimate starts it from the same state, so that a group's interval depends on that group alone.
fn next(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

fn spread(estimates: impl Iterator<Item = f64>) -> f64 {
    sd(&estimates.filter(|estimate| estimate.is_finite()).collect::<Vec<_>>())
}

/// The bootstrap's standard error. `statistic` gets the indices of one resample of `seeds` seeds; `effective` is the
/// number of seeds behind the least replicated part of the estimate.
pub fn standard_error(seeds: usize, effective: usize, mut statistic: impl FnMut(&[usize]) -> f64) -> f64 {
    if effective < 2 {
        return f64::NAN;
    }
    let mut state = 0;
    let mut drawn = vec![0; seeds];
    let resample = |_| {
        drawn.fill_with(|| ((u128::from(next(&mut state)) * seeds as u128) >> 64) as usize);
        statistic(&drawn)
    };
    spread((0..RESAMPLES).map(resample)) * (effective as f64 / (effective - 1) as f64).sqrt()
}

/// The jackknife's standard error, which errs high where a skewed sample makes the bootstrap's err low. NaN with more
/// seeds than the bootstrap has resamples: there it would cost more, and say the same.
pub fn jackknife(seeds: usize, mut statistic: impl FnMut(&[usize]) -> f64) -> f64 {
    if seeds > RESAMPLES {
        return f64::NAN;
    }
    let without = |left_out| statistic(&(0..seeds).filter(|&seed| seed != left_out).collect::<Vec<_>>());
    spread((0..seeds).map(without)) * (seeds as f64 - 1.0) / (seeds as f64).sqrt()
}
