//! Whether σ has the right size: the residuals r = (encode(next) − μ)/σ should be standard normal.

use super::LatentModel;
use crate::episodes::Windows;
use crate::math::stats;

/// The held-out transitions that are drawn.
pub(super) const TRANSITIONS: usize = 16_384;

/// Coverage is the share of |r| within each of these. A normal law gives 0.3829, 0.6827, 0.8664, 0.95 and 0.9876.
pub const COVERAGE_WIDTHS: [f64; 5] = [0.5, 1.0, 1.5, 1.96, 2.5];

/// The calibration of σ. The temperature is fitted on the first half of the held-out episodes, and all else is
/// taken on the second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sigma {
    /// The mean over latent components of the standard deviation of r.
    pub residual_std: Option<f64>,
    /// `overconfident` if that is above 1.05, `too cautious` under 0.95, and else `calibrated`.
    pub verdict: Option<&'static str>,
    /// The root mean square of r: the factor on σ with the highest likelihood.
    pub temperature: Option<f64>,
    /// At each of [`COVERAGE_WIDTHS`].
    pub coverage: [Option<f64>; 5],
    /// The same for r over the temperature.
    pub scaled_coverage: [Option<f64>; 5],
}

impl Sigma {
    pub(super) fn new(model: &LatentModel, steps: &Windows) -> Self {
        let border = steps.first_rows[steps.first_rows.len().div_ceil(2)..].first().map_or(steps.rows(), |&row| row);
        let (fitting, scoring): (Vec<u32>, Vec<u32>) =
            steps.starts.iter().partition(|&&start| (start as usize) < border);
        let [fitting, scoring] = [fitting, scoring].map(|starts| residuals(model, steps, &starts));
        let squares: Vec<f64> = fitting.iter().map(|r| r * r).collect();
        let temperature = stats::finite(stats::mean(&squares).sqrt());

        let latent = model.shape.latent;
        let deviation = |i| stats::deviation(&scoring.iter().copied().skip(i).step_by(latent).collect::<Vec<_>>());
        let residual_std = stats::finite(stats::mean(&(0..latent).map(deviation).collect::<Vec<_>>()));
        let within = |width: f64| {
            stats::finite(scoring.iter().filter(|r| r.abs() <= width).count() as f64 / scoring.len() as f64)
        };
        Self {
            residual_std,
            verdict: residual_std.map(|std| match std {
                ..0.95 => "too cautious",
                ..=1.05 => "calibrated",
                _ => "overconfident",
            }),
            temperature,
            coverage: COVERAGE_WIDTHS.map(within),
            scaled_coverage: COVERAGE_WIDTHS.map(|width| within(width * temperature?)),
        }
    }
}

fn residuals(model: &LatentModel, steps: &Windows, starts: &[u32]) -> Vec<f64> {
    let (means, variances) = model.predict(steps, starts);
    let next = model.encode(&steps.observations_at(starts, 1));
    next.iter()
        .zip(means)
        .zip(variances)
        .map(|((z, mean), variance)| f64::from(z - mean) / f64::from(variance).sqrt())
        .collect()
}
