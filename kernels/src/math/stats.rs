//! The statistics that are taken within a cell. Those over seeds belong to the analysis crate.

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The population standard deviation.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / values.len() as f64).sqrt()
}

pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// The coefficient of variation.
pub(crate) fn cv(values: &[f64]) -> Option<f64> {
    finite(deviation(values) / mean(values))
}

pub(crate) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The value at a fractional position, on the line between its neighbours; flat past the end.
pub(crate) fn interpolate(values: &[f64], position: f64) -> f64 {
    match values[(position as usize).min(values.len() - 1)..] {
        [below, above, ..] if position.fract() > 0.0 => below + (above - below) * position.fract(),
        ref rest => rest[0],
    }
}

/// Of values in rising order, interpolated linearly.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    interpolate(sorted, share * (sorted.len() - 1) as f64)
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let count = values.len();
    let middle = count.checked_sub(1)? / 2;
    let (_, &mut low, above) = values.select_nth_unstable_by(middle, f64::total_cmp);
    Some(if count % 2 == 1 { low } else { (low + above.iter().copied().fold(f64::INFINITY, f64::min)) / 2.0 })
}

/// The median, and the median absolute deviation scaled to a normal law's σ.
pub(crate) fn centre_and_spread(values: &[f64]) -> (f64, f64) {
    let centre = median(values.iter().copied()).unwrap_or(0.0);
    (centre, 1.4826 * median(values.iter().map(|value| (value - centre).abs())).unwrap_or(0.0))
}

/// Pearson's correlation from n, Σx, Σy, Σx², Σy² and Σxy. There is none if either side is constant up to the
/// rounding of f32.
pub(crate) fn correlation_of_sums([n, x, y, xx, yy, xy]: [f64; 6]) -> Option<f64> {
    let spread_x = xx - x * x / n;
    let spread_y = yy - y * y / n;
    (spread_x > 1e-11 * xx && spread_y > 1e-11 * yy).then(|| (xy - x * y / n) / (spread_x * spread_y).sqrt())
}

pub(crate) fn correlation(x: &[f64], y: &[f64]) -> Option<f64> {
    let mut sums = [0.0; 6];
    for (&x, &y) in x.iter().zip(y) {
        sums.iter_mut().zip([1.0, x, y, x * x, y * y, x * y]).for_each(|(sum, term)| *sum += term);
    }
    correlation_of_sums(sums)
}

/// The chance that a positive case scores above a negative one, with ties counted as half. Each class needs `least`.
pub(crate) fn auc(cases: impl Iterator<Item = (f64, bool)>, least: usize) -> Option<f64> {
    let mut cases: Vec<(f64, bool)> = cases.collect();
    cases.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut negatives = 0;
    let mut wins = 0.0;
    for tied in cases.chunk_by(|a, b| a.0 == b.0) {
        let positives = tied.iter().filter(|case| case.1).count();
        wins += positives as f64 * (negatives as f64 + (tied.len() - positives) as f64 / 2.0);
        negatives += tied.len() - positives;
    }
    let positives = cases.len() - negatives;
    (positives.min(negatives) >= least).then(|| wins / (positives as f64 * negatives as f64))
}

/// The non-decreasing sequence nearest to (value, weight) pairs, by pooling adjacent violators.
pub(crate) fn isotonic(points: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let mut pools: Vec<(f64, f64, usize)> = Vec::new();
    for (mut value, mut weight) in points {
        let mut count = 1;
        while let Some((earlier, its_weight, its_count)) = pools.pop_if(|pool| pool.0 > value) {
            value = (earlier * its_weight + value * weight) / (its_weight + weight);
            weight += its_weight;
            count += its_count;
        }
        pools.push((value, weight, count));
    }
    pools.into_iter().flat_map(|(value, _, count)| std::iter::repeat_n(value, count)).collect()
}
