//! Pairing two families of policies at equal budget, within one seed.
//!
//! Each family traces a curve of metric against budget. The two curves are read at the same nine budgets, log-spaced
//! over the range that both cover. Interpolation is log–log, which is exact for power laws; a linear one would give
//! two samplings of the same convex curve a ratio other than 1.

use crate::math::describe::{mean, median};

const BUDGETS: usize = 9;
const LEAST_POINTS: usize = 3;
/// The shared range must span at least this factor.
const LEAST_SPAN: f64 = 1.5;

/// The second family against the first, each figure the median over the shared budgets.
#[derive(Debug)]
pub(super) struct AtEqual {
    pub first: f64,
    pub second: f64,
    pub ratio: f64,
    pub difference: f64,
    /// At how many of the budgets the ratio is under 1.
    pub below_one: usize,
}

/// (ln budget, ln metric) in ascending order; points of equal budget are merged.
fn curve(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut logs: Vec<(f64, f64)> = points.iter().map(|(budget, metric)| (budget.ln(), metric.ln())).collect();
    logs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let merge = |same: &[(f64, f64)]| (same[0].0, mean(&same.iter().map(|point| point.1).collect::<Vec<_>>()));
    logs.chunk_by(|a, b| a.0 == b.0).map(merge).collect()
}

fn interpolate(curve: &[(f64, f64)], at: f64) -> f64 {
    let right = curve.partition_point(|point| point.0 < at).clamp(1, curve.len() - 1);
    let (x0, y0) = curve[right - 1];
    let (x1, y1) = curve[right];
    (y0 + (y1 - y0) * (at - x0) / (x1 - x0)).exp()
}

/// Compares two families of positive (budget, metric) points, or says why they cannot be compared.
pub(super) fn pair(families: [&[(f64, f64)]; 2]) -> Result<AtEqual, &'static str> {
    let [a, b] = families.map(curve);
    if a.len().min(b.len()) < LEAST_POINTS {
        return Err("a family has fewer than 3 usable points");
    }
    let low = a[0].0.max(b[0].0);
    let high = a[a.len() - 1].0.min(b[b.len() - 1].0);
    if high - low < LEAST_SPAN.ln() - 1e-12 {
        return Err("the budgets that both families cover span less than a factor of 1.5");
    }
    let budgets: [f64; BUDGETS] = std::array::from_fn(|i| low + (high - low) * i as f64 / (BUDGETS - 1) as f64);
    let pairs = budgets.map(|at| (interpolate(&a, at), interpolate(&b, at)));
    // Two samplings of one curve differ by rounding alone, which must not count as a win for either.
    let pairs = pairs.map(|(a, b)| if (b / a - 1.0).abs() < 1e-12 { (a, a) } else { (a, b) });
    Ok(AtEqual {
        first: median(&mut pairs.map(|pair| pair.0)),
        second: median(&mut pairs.map(|pair| pair.1)),
        ratio: median(&mut pairs.map(|(a, b)| b / a)),
        difference: median(&mut pairs.map(|(a, b)| b - a)),
        below_one: pairs.iter().filter(|(a, b)| b < a).count(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampled(budgets: &[f64], factor: f64) -> Vec<(f64, f64)> {
        budgets.iter().map(|&budget| (budget, factor * budget.powf(-1.7))).collect()
    }

    #[test]
    fn power_laws_give_their_factor_however_they_are_sampled() {
        let first = sampled(&[1.0, 0.5, 0.25, 0.125], 1.0);
        let same = pair([&first, &sampled(&[0.1, 0.33, 0.7], 1.0)]).unwrap();
        assert_eq!((same.ratio, same.difference, same.below_one), (1.0, 0.0, 0));
        let better = pair([&first, &sampled(&[0.1, 0.33, 0.7], 0.6)]).unwrap();
        assert!((better.ratio - 0.6).abs() < 1e-12 && better.below_one == 9);
    }

    #[test]
    fn too_few_points_or_too_little_overlap_is_not_evaluable() {
        let first = sampled(&[0.1, 0.2, 0.4], 1.0);
        assert!(pair([&first, &sampled(&[0.1, 0.4, 0.4], 1.0)]).unwrap_err().contains("fewer than 3"));
        assert!(pair([&first, &sampled(&[0.3, 0.6, 0.9], 1.0)]).unwrap_err().contains("1.5"));
    }
}
