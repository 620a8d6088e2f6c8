//! From the sums of each episode to the metrics of a cell. Episodes are always added up in their own order, so the
//! bits do not depend on which thread or lane flew them.

use super::cost::{END_COST, mean_cost};
use super::largest::Largest;
use super::{EpisodeRow, Estimate, Metrics, SUMS, Wiring};
use crate::stats;

/// The ages at which a trigger's signal is sampled, and the samples that one needs to count.
const SAMPLED_AGES: [u8; 5] = [1, 2, 4, 8, 16];
const LEAST_SAMPLES: usize = 20;

/// The sums over one episode's measured steps.
#[derive(Clone, Debug, Default)]
pub(crate) struct EpisodeTally {
    steps: f64,
    distance: f64,
    error: f64,
    age: f64,
    attempts: f64,
    deliveries: f64,
    saturations: f64,
    quantisation_error: f64,
    triggered: f64,
    /// Σ signal, Σ signal², Σ age² and Σ signal · age.
    moments: [f64; 4],
    /// The distance summed over the last [`EpisodeTally::tail_steps`].
    pub tail_distance: f64,
    pub max_age: f32,
    pub escaped: bool,
    pub diverged: bool,
    /// The steps and their summed error at each age, if they are wanted.
    by_age: Vec<(u64, f64)>,
    /// The age and the signal at each step whose age is sampled.
    signals: Vec<(u8, f32)>,
}

impl EpisodeTally {
    /// From the sums of [`super::Score::sums`].
    pub fn new(sums: [f64; SUMS]) -> Self {
        let [
            steps,
            distance,
            error,
            age,
            attempts,
            deliveries,
            saturations,
            quantisation_error,
            triggered,
            moments @ ..,
        ] = sums;
        Self {
            steps,
            distance,
            error,
            age,
            attempts,
            deliveries,
            saturations,
            quantisation_error,
            triggered,
            moments,
            ..Self::default()
        }
    }

    pub fn steps(&self) -> usize {
        self.steps as usize
    }

    /// The last quarter of the measured steps.
    pub fn tail_steps(&self) -> std::ops::Range<usize> {
        self.steps() - self.steps().div_ceil(4)..self.steps()
    }

    /// Books what the wiring wants of [`super::Score::history`], which `at` gives for each measured step.
    pub fn book_history(&mut self, wiring: &Wiring, at: impl Fn(usize) -> [f32; 3]) {
        if wiring.by_age {
            self.by_age = vec![(0, 0.0); self.max_age as usize + 1];
            for [age, error, _] in (0..self.steps()).map(&at) {
                let (steps, sum) = &mut self.by_age[age as usize];
                (*steps, *sum) = (*steps + 1, *sum + f64::from(error));
            }
        }
        if wiring.signal.is_some() {
            let samples = (0..self.steps()).map(at).map(|[age, _, signal]| (age as u8, signal));
            self.signals = samples.filter(|(age, _)| SAMPLED_AGES.contains(age)).collect();
        }
    }

    fn tail_mean(&self) -> f64 {
        self.tail_distance / self.tail_steps().len() as f64
    }

    pub(super) fn row(&self, episode: u32, steered: bool) -> EpisodeRow {
        let scored = self.steps > 0.0 && !self.diverged;
        let mean = |sum: f64| scored.then_some(sum / self.steps);
        EpisodeRow {
            episode: episode.into(),
            warmup_escaped: false,
            escaped: self.escaped,
            diverged: self.diverged,
            measured_steps: self.steps as u64,
            est_mse: mean(self.error),
            mean_dist: mean(self.distance).filter(|_| steered),
            mean_dist_tail: (scored && steered).then(|| self.tail_mean()),
            mean_age: mean(self.age),
            delivery_rate: mean(self.deliveries),
        }
    }
}

/// What a back end fills in for one cell.
pub(crate) struct Tally {
    /// One for each episode that outlasted the warm-up.
    pub episodes: Vec<EpisodeTally>,
    pub distances: Largest,
}

impl Tally {
    pub fn new(episodes: usize, steps: usize) -> Self {
        Self { episodes: vec![EpisodeTally::default(); episodes], distances: Largest::new(episodes * steps) }
    }

    fn sum(&self, part: impl Fn(&EpisodeTally) -> f64) -> f64 {
        self.episodes.iter().map(part).sum()
    }

    /// The escape rate and the counts, which every cell that flew has.
    pub(super) fn counts(&self, steps: usize) -> Metrics {
        let measured = self.sum(|episode| episode.steps);
        Metrics {
            escape_rate: ratio(self.episodes.iter().map(|episode| (f64::from(u8::from(episode.escaped)), 1.0))),
            diverged_episodes: Some(self.episodes.iter().filter(|episode| episode.diverged).count() as u64),
            measured_steps: Some(measured as u64),
            measured_fraction: (!self.episodes.is_empty()).then(|| measured / (steps * self.episodes.len()) as f64),
            ..Metrics::default()
        }
    }

    fn pooled(&self, part: fn(&EpisodeTally) -> f64) -> Estimate {
        ratio(scored(&self.episodes).map(|episode| (part(episode), episode.steps)))
    }

    /// Adds the metrics of the estimate and the link. There must be measured steps.
    pub(super) fn measure_estimation(&self, metrics: &mut Metrics, obs_var: f64) {
        let (steps, deliveries) = (self.sum(|episode| episode.steps), self.sum(|episode| episode.deliveries));
        metrics.est_mse = self.pooled(|episode| episode.error);
        metrics.est_nmse = metrics.est_mse.value.and_then(|error| stats::finite(error / obs_var));
        metrics.obs_var = Some(obs_var);
        metrics.mean_age = self.pooled(|episode| episode.age);
        metrics.max_age = self.episodes.iter().map(|episode| episode.max_age as u64).max();
        metrics.attempt_rate = Some(self.sum(|episode| episode.attempts) / steps);
        metrics.delivery_rate = Some(deliveries / steps);
        metrics.quant_mse = stats::finite(self.sum(|episode| episode.quantisation_error) / deliveries);
    }

    /// Adds the metrics of the task.
    pub(super) fn measure_control(&mut self, metrics: &mut Metrics) {
        let steps = self.sum(|episode| episode.steps);
        let (p95_dist, max_dist) = self.distances.percentile_and_max(steps as usize);
        (metrics.p95_dist, metrics.max_dist) = (Some(p95_dist), Some(max_dist));
        metrics.mean_dist = self.pooled(|episode| episode.distance);
        metrics.mean_dist_tail = mean_tail(&self.episodes);
        metrics.saturation_rate = Some(self.sum(|episode| episode.saturations) / steps);
    }

    /// The cost of a step in episodes that were to last `steps`, from the `metrics` that are known by now.
    pub(super) fn cost(&self, metrics: &Metrics, steps: usize) -> Estimate {
        let steps = steps as f64;
        let totals = self.episodes.iter().map(|episode| (episode.distance + END_COST * (steps - episode.steps), steps));
        let value = mean_cost(metrics.mean_dist.value, metrics.measured_fraction);
        Estimate { value, se: value.and(ratio(totals).se) }
    }

    /// Adds the metrics of a trigger. `offline` gives its signal's median at an age in the calibration.
    pub(super) fn measure_trigger(
        &self,
        metrics: &mut Metrics,
        reads_uncertainty: bool,
        offline: impl Fn(usize) -> f64,
    ) {
        let [u, uu, age_age, u_age] = [0, 1, 2, 3].map(|i| self.sum(|episode| episode.moments[i]));
        let sums = [self.sum(|episode| episode.steps), u, self.sum(|episode| episode.age), uu, age_age, u_age];
        metrics.u_age_corr = stats::correlation_of_sums(sums).filter(|_| reads_uncertainty);
        let attempts = self.sum(|episode| episode.attempts);
        metrics.active_share = Some(self.sum(|episode| episode.triggered) / attempts.max(1.0));
        let mut online = SAMPLED_AGES.map(|_| Vec::new());
        for &(age, signal) in self.episodes.iter().flat_map(|episode| &episode.signals) {
            online[age.ilog2() as usize].push(f64::from(signal));
        }
        let enough = SAMPLED_AGES.into_iter().zip(online).filter(|(_, samples)| samples.len() >= LEAST_SAMPLES);
        metrics.transfer = stats::median(
            enough.filter_map(|(age, samples)| stats::finite(stats::median(samples)? / offline(age.into()))),
        );
    }

    /// The steps and their summed error at each age from 0.
    pub(super) fn by_age(&self) -> Vec<(u64, f64)> {
        let mut totals = vec![(0, 0.0); self.episodes.iter().map(|episode| episode.by_age.len()).max().unwrap_or(0)];
        for episode in &self.episodes {
            for (total, (steps, error)) in totals.iter_mut().zip(&episode.by_age) {
                *total = (total.0 + steps, total.1 + error);
            }
        }
        totals
    }
}

fn scored(episodes: &[EpisodeTally]) -> impl Iterator<Item = &EpisodeTally> + Clone {
    episodes.iter().filter(|episode| episode.steps > 0.0)
}

/// The mean over episodes of each one's mean distance in its last quarter.
pub(super) fn mean_tail(episodes: &[EpisodeTally]) -> Estimate {
    ratio(scored(episodes).map(|episode| (episode.tail_mean(), 1.0)))
}

/// r = ΣSᵢ/Σnᵢ over pairs (Sᵢ, nᵢ), with the standard error √(n/(n − 1) Σ(Sᵢ − r nᵢ)²)/Σnᵢ.
fn ratio(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> Estimate {
    let (n, top, bottom) =
        pairs.clone().fold((0.0, 0.0, 0.0), |(n, top, bottom), (s, w)| (n + 1.0, top + s, bottom + w));
    let value = top / bottom;
    let squares: f64 = pairs.map(|(s, w)| s - value * w).map(|residual| residual * residual).sum();
    Estimate { value: (n > 0.0).then_some(value), se: (n > 1.0).then(|| (n / (n - 1.0) * squares).sqrt() / bottom) }
}
