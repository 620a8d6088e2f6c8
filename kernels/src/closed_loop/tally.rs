//! From the sums of each episode to the metrics of a cell. Episodes are always added up in their own order, so the
//! bits do not depend on which thread or lane flew them.

use super::largest::Largest;
use super::{AgeRow, EpisodeRow, Estimate, Metrics, SUMS};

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
    /// The distance summed over the last [`EpisodeTally::tail_steps`].
    pub tail_distance: f64,
    pub max_age: f32,
    pub escaped: bool,
    pub diverged: bool,
    /// The steps and their summed error at each age, if that table is wanted.
    by_age: Vec<(u64, f64)>,
}

impl EpisodeTally {
    /// From the sums of [`super::Score::sums`].
    pub fn new(sums: [f64; SUMS]) -> Self {
        let [steps, distance, error, age, attempts, deliveries, saturations, quantisation_error] = sums;
        Self { steps, distance, error, age, attempts, deliveries, saturations, quantisation_error, ..Self::default() }
    }

    pub fn steps(&self) -> usize {
        self.steps as usize
    }

    /// The last quarter of the measured steps.
    pub fn tail_steps(&self) -> std::ops::Range<usize> {
        self.steps() - self.steps().div_ceil(4)..self.steps()
    }

    /// Books the age and error of each measured step.
    pub fn sort_by_age(&mut self, age_and_error: impl Fn(usize) -> (f32, f32)) {
        self.by_age = vec![(0, 0.0); self.max_age as usize + 1];
        for (age, error) in (0..self.steps()).map(age_and_error) {
            let (steps, sum) = &mut self.by_age[age as usize];
            (*steps, *sum) = (*steps + 1, *sum + f64::from(error));
        }
    }

    fn tail_mean(&self) -> f64 {
        self.tail_distance / self.tail_steps().len() as f64
    }

    pub(super) fn row(&self, episode: u32) -> EpisodeRow {
        let scored = self.steps > 0.0 && !self.diverged;
        let mean = |sum: f64| scored.then_some(sum / self.steps);
        EpisodeRow {
            episode: episode.into(),
            warmup_escaped: false,
            escaped: self.escaped,
            diverged: self.diverged,
            measured_steps: self.steps as u64,
            est_mse: mean(self.error),
            mean_dist: mean(self.distance),
            mean_dist_tail: scored.then(|| self.tail_mean()),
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

    /// Adds the metrics that need measured steps.
    pub(super) fn measure(&mut self, metrics: &mut Metrics, obs_var: f64) {
        let steps = self.sum(|episode| episode.steps);
        let (p95_dist, max_dist) = self.distances.percentile_and_max(steps as usize);
        let pooled = |part: fn(&EpisodeTally) -> f64| ratio(scored(&self.episodes).map(|e| (part(e), e.steps)));
        let deliveries = self.sum(|episode| episode.deliveries);
        let est_mse = pooled(|episode| episode.error);
        *metrics = Metrics {
            est_mse,
            est_nmse: est_mse.value.map(|error| error / obs_var),
            obs_var: Some(obs_var),
            mean_dist: pooled(|episode| episode.distance),
            p95_dist: Some(p95_dist),
            max_dist: Some(max_dist),
            mean_dist_tail: mean_tail(&self.episodes),
            saturation_rate: Some(self.sum(|episode| episode.saturations) / steps),
            mean_age: pooled(|episode| episode.age),
            max_age: self.episodes.iter().map(|episode| episode.max_age as u64).max(),
            attempt_rate: Some(self.sum(|episode| episode.attempts) / steps),
            delivery_rate: Some(deliveries / steps),
            quant_mse: (deliveries > 0.0).then(|| self.sum(|episode| episode.quantisation_error) / deliveries),
            ..*metrics
        };
    }

    pub(super) fn by_age(&self, obs_var: f64) -> Vec<AgeRow> {
        let mut totals = vec![(0, 0.0); self.episodes.iter().map(|episode| episode.by_age.len()).max().unwrap_or(0)];
        for episode in &self.episodes {
            for (total, (steps, error)) in totals.iter_mut().zip(&episode.by_age) {
                *total = (total.0 + steps, total.1 + error);
            }
        }
        let row = |(age, (steps, error)): (u64, (u64, f64))| {
            let est_mse = error / steps as f64;
            (steps > 0).then_some(AgeRow { age, steps, est_mse, est_nmse: est_mse / obs_var })
        };
        (0..).zip(totals).filter_map(row).collect()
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
