//! Location and spread of one sample.

/// A sum in eight lanes, which is faster than a serial one and loses fewer digits.
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (blocks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for block in blocks {
        lanes.iter_mut().zip(block).for_each(|(lane, &x)| *lane += term(x));
    }
    lanes.into_iter().chain(rest.iter().map(|&x| term(x))).sum()
}

/// Equal values give exactly that value, and so no spread.
pub fn mean(values: &[f64]) -> f64 {
    match values {
        [first, rest @ ..] if rest.iter().all(|x| x == first) => *first,
        _ => match sum(values, |x| x) {
            total if total.is_finite() || values.is_empty() => total / values.len() as f64,
            _ => sum(values, |x| x / values.len() as f64),
        },
    }
}

/// A power of two near the largest size among `values`. Dividing by it is exact, and keeps their squares in range.
pub fn scale_of(values: &[f64]) -> f64 {
    const EXPONENT_BITS: u64 = 0x7ff << 52;
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    f64::from_bits(largest.to_bits() & EXPONENT_BITS)
}

/// The sample standard deviation, with n − 1.
pub fn sd(values: &[f64]) -> f64 {
    sd_about(values, mean(values))
}

pub fn sd_about(values: &[f64], mean: f64) -> f64 {
    if values.len() < 2 {
        return f64::NAN;
    }
    let freedom = (values.len() - 1) as f64;
    let squares = sum(values, |x| (x - mean) * (x - mean));
    if (1e-280..1e280).contains(&squares) {
        return (squares / freedom).sqrt();
    }
    let scale = scale_of(values);
    (sum(values, |x| (x / scale - mean / scale).powi(2)) / freedom).sqrt() * scale
}

/// The quantile at `q` in [0, 1], linear between order statistics. Reorders `values`.
pub fn quantile(values: &mut [f64], q: f64) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let position = q * (values.len() - 1) as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    match position.fract() {
        0.0 => below,
        share => {
            let above = above.iter().copied().fold(f64::INFINITY, f64::min);
            if above == below { below } else { (1.0 - share) * below + share * above }
        }
    }
}

/// The middle value, or the mean of the middle two. Reorders `values`.
pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

/// The statistics that need the values in order.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub min: f64,
    pub median: f64,
    /// The mean without the lowest and highest ⌊n/4⌋ values.
    pub iqm: f64,
    pub max: f64,
}

/// Reorders `values`: a few are sorted, and many are only partitioned at their quartiles.
pub fn order(values: &mut [f64]) -> Order {
    let n = values.len();
    let cut = values.len() / 4;
    if n == 0 {
        return Order { min: f64::NAN, median: f64::NAN, iqm: f64::NAN, max: f64::NAN };
    } else if n <= 64 {
        values.sort_unstable_by(f64::total_cmp);
        let median = values[(n - 1) / 2].midpoint(values[n / 2]);
        return Order { min: values[0], median, iqm: mean(&values[cut..n - cut]), max: values[n - 1] };
    }
    let (low, &mut upper_median, high) = values.select_nth_unstable_by(n / 2, f64::total_cmp);
    low.select_nth_unstable_by(cut, f64::total_cmp);
    high.select_nth_unstable_by(high.len() - cut, f64::total_cmp);
    let largest = |values: &[f64]| values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    Order {
        min: low[..cut].iter().copied().fold(f64::INFINITY, f64::min),
        median: if n % 2 == 1 { upper_median } else { largest(&low[cut..]).midpoint(upper_median) },
        max: largest(&high[high.len() - cut..]),
        iqm: mean(&values[cut..n - cut]),
    }
}

/// The first time at which the Kaplan–Meier survival curve is at most ½, from (time, censored) pairs.
pub fn kaplan_meier_median(mut times: Vec<(f64, bool)>) -> f64 {
    // At equal times, events come first: a value censored there is still at risk.
    times.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut survival = 1.0;
    let halved = times.iter().zip((1..=times.len()).rev()).find(|&(&(_, censored), at_risk)| {
        survival *= if censored { 1.0 } else { 1.0 - 1.0 / at_risk as f64 };
        survival <= 0.5 + 1e-12
    });
    halved.map_or(f64::NAN, |(&(time, _), _)| time)
}

/// Ranks from 1, ties sharing their mean rank.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut below = 0;
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&index| ranks[index] = below as f64 + (tied.len() + 1) as f64 / 2.0);
        below += tied.len();
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
            #[test]
            fn partitioning_agrees_with_sorting(whole in proptest::collection::vec(-40..40, 1..300)) {
                let mut values: Vec<f64> = whole.into_iter().map(f64::from).collect();
                let found = order(&mut values);
                values.sort_by(f64::total_cmp);
    let n = values.len();
    let middle = &values[values.len() / 4..values.len() - values.len() / 4];
                let median = (values[(n - 1) / 2] + values[n / 2]) / 2.0;
                proptest::prop_assert_eq!((found.min, found.median, found.max), (values[0], median, values[n - 1]));
                proptest::prop_assert!((found.iqm - middle.iter().sum::<f64>() / middle.len() as f64).abs() < 1e-12);
            }
        }
}
