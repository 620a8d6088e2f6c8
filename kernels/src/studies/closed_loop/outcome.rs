//! What the closed-loop and tracking studies report. A figure that does not exist is `None`.

use crate::Status;
use crate::calibration::Coverage;

/// A figure with its standard error, the episode being the unit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The figure.
    pub value: Option<f64>,
    /// Its standard error, which needs two episodes.
    pub se: Option<f64>,
}

/// The metrics of a cell, over the measured steps of the episodes that outlasted the warm-up. Under tracking,
/// those of distance and saturation are absent, and an escape is the replayed episode's own end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Metrics {
    /// Mean squared error of the estimate per component, pooled over steps.
    pub est_mse: Estimate,
    /// `est_mse` over `obs_var`.
    pub est_nmse: Option<f64>,
    /// The pooled variance of the held-out observations.
    pub obs_var: Option<f64>,
    /// The mean over all steps that were to be measured, as [`super::mean_cost`] defines it.
    pub cost: Estimate,
    /// True distance to the target, pooled over steps.
    pub mean_dist: Estimate,
    /// Its 95th percentile, interpolated linearly.
    pub p95_dist: Option<f64>,
    /// Its maximum.
    pub max_dist: Option<f64>,
    /// The mean over episodes of the mean distance over each one's last quarter.
    pub mean_dist_tail: Estimate,
    /// `mean_dist_tail` of the same episodes with full information.
    pub baseline_dist: Option<f64>,
    /// Escapes as a share of the episodes that outlasted the warm-up.
    pub escape_rate: Estimate,
    /// Escapes in the warm-up as a share of all episodes.
    pub warmup_escape_rate: Option<f64>,
    /// Episodes whose estimate stopped being finite.
    pub diverged_episodes: Option<u64>,
    /// The share of steps at which the controller asked for too much.
    pub saturation_rate: Option<f64>,
    /// Steps since the last arrival, pooled over steps.
    pub mean_age: Estimate,
    /// `mean_age` and the delay.
    pub mean_generation_age: Option<f64>,
    /// The most steps since an arrival.
    pub max_age: Option<u64>,
    /// The mean age in closed form.
    pub stationary_age: Option<f64>,
    /// Attempts a step.
    pub attempt_rate: Option<f64>,
    /// Arrivals a step.
    pub delivery_rate: Option<f64>,
    /// Mean squared quantisation error per component of the packets that arrived.
    pub quant_mse: Option<f64>,
    /// Steps scored.
    pub measured_steps: Option<u64>,
    /// `measured_steps` as a share of what they would be without escapes on the link.
    pub measured_fraction: Option<f64>,
    /// Under a timetable: the coefficient of variation of the gaps between attempts.
    pub interval_cv: Option<f64>,
    /// Under a trigger that reads U: Pearson's correlation of U and the age.
    pub u_age_corr: Option<f64>,
    /// Under a trigger: the share of attempts that it alone brought about. At 0 the cell is its age threshold.
    pub active_share: Option<f64>,
    /// Under a trigger: its signal's median on the link over that in the calibration, as the median over ages 1, 2,
    /// 4, 8 and 16 that have 20 samples.
    pub transfer: Option<f64>,
    /// Under a trigger: the share of calibration episodes that lasted long enough.
    pub calibration_survival: Option<f64>,
    /// If asked for.
    pub forecast: Forecast,
}

/// Forecasts of `est_nmse`: Σ P(age = h) g(h + delay), with g the estimator's error curve from a quantised start, flat
/// past `max_horizon`. Each is absent where more than 2% of its ages lie past that, and under a naive delay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Forecast {
    /// From the stationary law of the age.
    pub nmse: Option<f64>,
    /// The share of that law past `max_horizon`.
    pub tail_mass: Option<f64>,
    /// From the law under independent losses at the same rate.
    pub iid_nmse: Option<f64>,
    /// From the measured ages.
    pub measured_nmse: Option<f64>,
    /// `nmse` less g at the mean age.
    pub jensen_gap: Option<f64>,
}

/// The result of one cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoopOutcome {
    /// Whether it has its metrics.
    pub status: Status,
    /// Those that exist.
    pub metrics: Metrics,
    /// Under the conformal trigger.
    pub coverage: Option<Coverage>,
    /// The mean of each of [`crate::Plant::metrics`] over the measured steps, if the status is `Ok`.
    pub plant_metrics: Vec<Estimate>,
    /// If asked for: each episode that was started.
    pub episodes: Vec<EpisodeRow>,
    /// If asked for, and the status is `Ok`: each age that occurred, in rising order.
    pub by_age: Vec<AgeRow>,
}

/// One episode of a cell. The means are over its measured steps, and absent if it diverged or has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EpisodeRow {
    /// Its number, from 0.
    pub episode: u64,
    /// Whether it escaped in the warm-up, and so never reached the link.
    pub warmup_escaped: bool,
    /// Whether it escaped on the link, or diverged.
    pub escaped: bool,
    /// Whether its estimate stopped being finite.
    pub diverged: bool,
    /// Steps scored.
    pub measured_steps: u64,
    /// Mean squared error of the estimate per component.
    pub est_mse: Option<f64>,
    /// Mean distance to the target.
    pub mean_dist: Option<f64>,
    /// The same over the last quarter of the steps.
    pub mean_dist_tail: Option<f64>,
    /// Mean steps since the last arrival.
    pub mean_age: Option<f64>,
    /// Arrivals a step.
    pub delivery_rate: Option<f64>,
}

/// The measured steps of a cell at one age.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AgeRow {
    /// Steps since the last arrival.
    pub age: u64,
    /// Steps scored at this age.
    pub steps: u64,
    /// Their share of all steps.
    pub share: f64,
    /// That share in the stationary law, where there is a closed form.
    pub stationary_share: Option<f64>,
    /// Their mean squared error per component.
    pub est_mse: f64,
    /// `est_mse` over `obs_var`.
    pub est_nmse: Option<f64>,
}
