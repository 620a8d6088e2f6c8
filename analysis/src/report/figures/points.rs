//! A group's seeds as a mean with its interval, and the table of those numbers.

use crate::Result;
use crate::math::describe::{mean, sd};
use crate::math::interval::{student, t_95};
use crate::output::Builder;
use crate::plot::axis::Axis;
use crate::sample::{GroupSample, RowCounts};
use crate::table::Key;

/// A 95% interval for the mean of `values`: Student's, or for a log axis the mean times and divided by one factor.
///
/// The log of that factor is t times the larger of two standard errors of the mean's log. The delta method's holds for
/// values near their mean; Cox's, for the mean of log-normal values, holds where a few seeds dominate.
pub(super) fn interval(values: &[f64], log: bool) -> [f64; 2] {
    let centre = mean(values);
    if !log || centre == 0.0 {
        return student(centre, sd(values), values.len());
    }
    let n = values.len() as f64;
    let delta = sd(values) / centre / n.sqrt();
    // With a seed at zero this is NaN, which `max` passes over.
    let variance = sd(&values.iter().map(|value| value.ln()).collect::<Vec<_>>()).powi(2);
    let cox = (variance / n + variance * variance / (2.0 * (n - 1.0))).sqrt();
    let factor = (t_95(values.len()) * delta.max(cox)).exp();
    [centre / factor, centre * factor]
}

/// Whether `cells` get a log axis: if they can have one and it is `wanted`. Unasked they do if their means span a factor
/// of ten, or if Student's interval would put the mean of positive values below zero.
pub(super) fn is_log<'a>(cells: impl Iterator<Item = &'a GroupSample>, wanted: Option<bool>) -> bool {
    let groups: Vec<Vec<f64>> = cells.map(GroupSample::values).filter(|values| !values.is_empty()).collect();
    let values = || groups.iter().flatten();
    let suits = || {
        let is_skewed = groups.iter().any(|values| interval(values, false)[0] < 0.0);
        Axis::suits_log(&groups.iter().map(|values| mean(values)).collect::<Vec<_>>())
            || (is_skewed && values().all(|&value| value > 0.0))
    };
    values().all(|&value| value >= 0.0) && values().any(|&value| value > 0.0) && wanted.unwrap_or_else(suits)
}

/// One point of a figure.
pub(super) struct PointRow<'a> {
    pub metric: &'a str,
    pub cell: &'a GroupSample,
    /// Its place along x, if that is a metric.
    pub x: f64,
}

/// The numbers behind `rows`, which `keys` tell apart. `x` names the metric along x, if there is one.
pub(super) fn numbers(
    rows: &[PointRow],
    keys: &[Key],
    x: Option<&str>,
    log: bool,
) -> Result<arrow::array::RecordBatch> {
    let mut builder = Builder::new(rows);
    if rows.iter().any(|row| row.metric != rows[0].metric) {
        builder.text("metric", |row| Some(row.metric.to_owned()));
    }
    builder.keys(keys, |row| row.cell.row)?;
    if let Some(x) = x {
        builder.float(x, |row| row.x);
    }
    builder
        .count("n", |row| row.cell.usable().count())
        .float("mean", |row| mean(&row.cell.values()))
        .interval("", |row| interval(&row.cell.values(), log));
    RowCounts::columns(&mut builder, |row| row.cell.counts);
    builder.finish()
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    /// With `--nocapture` this prints the table of docs/report.md.
    #[test]
    fn the_log_interval_covers_the_mean() {
        const EXPERIMENTS: usize = 4000;
        let mut hasher = blake3::Hasher::new().finalize_xof();
        let mut normal = || {
            let mut bytes = [0; 4];
            hasher.fill(&mut bytes);
            Normal::standard().inverse_cdf((f64::from(u32::from_le_bytes(bytes)) + 0.5) / 2f64.powi(32))
        };
        // Each has a mean of 1.
        let spreads: [fn(f64) -> f64; 3] = [|z| 1.0 + 0.15 * z, |z| (0.3 * z - 0.045).exp(), |z| (z - 0.5).exp()];
        for (index, spread) in spreads.into_iter().enumerate() {
            for seeds in [5, 10, 30] {
                let samples: Vec<Vec<f64>> =
                    (0..EXPERIMENTS).map(|_| (0..seeds).map(|_| spread(normal())).collect()).collect();
                let [linear, log] = [false, true].map(|log| {
                    let covers = |[low, high]: &[f64; 2]| (*low..=*high).contains(&1.0);
                    samples.iter().map(|values| interval(values, log)).filter(covers).count() as f64
                        / EXPERIMENTS as f64
                });
                println!("spread {index}, {seeds} seeds: Student {linear:.3}, log {log:.3}");
                assert!((0.92..0.97).contains(&log));
                assert!(samples.iter().all(|values| interval(values, true)[0] > 0.0));
            }
        }
    }
}
