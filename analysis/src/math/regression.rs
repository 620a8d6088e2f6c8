//! Straight lines and correlations.

use statrs::function::beta::beta_reg;

use super::describe::{mean, ranks, scale_of};
use super::interval::Z_95;

/// The least-squares line y = intercept + slope · x, and Pearson's r.
#[derive(Clone, Copy, Debug)]
pub struct LinearFit {
    pub slope: f64,
    pub intercept: f64,
    pub r: f64,
}

pub fn line(x: &[f64], y: &[f64]) -> LinearFit {
    let [mean_x, mean_y] = [x, y].map(mean);
    let [scale_x, scale_y] = [x, y].map(scale_of);
    let [mut xx, mut xy, mut yy] = [0.0; 3];
    for (dx, dy) in x.iter().zip(y).map(|(x, y)| ((x - mean_x) / scale_x, (y - mean_y) / scale_y)) {
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    let slope = xy / xx * (scale_y / scale_x);
    LinearFit { slope, intercept: mean_y - slope * mean_x, r: (xy / (xx * yy).sqrt()).clamp(-1.0, 1.0) }
}

pub fn spearman(x: &[f64], y: &[f64]) -> f64 {
    line(&ranks(x), &ranks(y)).r
}

/// The index of the point farthest from the chord between the first and the last, of three or more. Scaling the axes
/// to [0, 1] would scale all distances alike, so it is not done.
pub fn knee(points: &[(f64, f64)]) -> Option<usize> {
    let [(x0, y0), _, .., (x1, y1)] = points else { return None };
    let distance = |&index: &usize| ((points[index].0 - x0) * (y1 - y0) - (points[index].1 - y0) * (x1 - x0)).abs();
    (1..points.len() - 1).rev().max_by(|a, b| distance(a).total_cmp(&distance(b)))
}

/// Fisher's 95% interval for a Pearson correlation over `n` independent points.
pub fn pearson_interval(r: f64, n: usize) -> [f64; 2] {
    if n < 4 {
        return [f64::NAN; 2];
    }
    [-Z_95, Z_95].map(|z| (r.atanh() + z / (n as f64 - 3.0).sqrt()).tanh())
}

/// The two-sided p-value of a Pearson correlation over `n` independent normal points.
pub fn pearson_p(r: f64, n: usize) -> f64 {
    match n {
        _ if r.is_nan() => f64::NAN,
        ..3 => 1.0,
        _ => beta_reg(n as f64 / 2.0 - 1.0, 0.5, (1.0 - r) * (1.0 + r)),
    }
}
