//! From the sums of each episode to the metrics of a cell. Episodes are always added up in their own order, so the
//! bits do not depend on which thread or lane simulated them.

use super::cost::mean_cost;
use super::largest::Largest;
use super::step::LoopProgram;
use super::{EpisodeRow, Estimate, Metrics};
use crate::backend::Results;
use crate::math::stats;
use crate::plant::Plant;

/// The ages at which a trigger's signal is sampled, and the samples that one needs to count.
const SAMPLED_AGES: [u8; 5] = [1, 2, 4, 8, 16];
const LEAST_SAMPLES: usize = 20;

/// The sums over one episode's measured steps.
#[derive(Clone, Debug, Default)]
pub(super) struct EpisodeTally {
    steps: f64,
    cost: f64,
    distance: f64,
    error: f64,
    age: f64,
    attempts: f64,
    deliveries: f64,
    saturations: f64,
    quantisation_error: f64,
    triggered: f64,
    signal: f64,
    signal_squared: f64,
    age_squared: f64,
    signal_times_age: f64,
    /// One for each of the plant's own metrics.
    metrics: Vec<f64>,
    /// The distance summed over the [`EpisodeTally::tail_steps`].
    tail_distance: f64,
    max_age: f32,
    escaped: bool,
    diverged: bool,
    /// Why its numbers mean nothing, if it has left the range that f32 can simulate.
    out_of_range: Option<Box<str>>,
    /// The steps and their summed error at each age, if they are wanted.
    by_age: Vec<(u64, f64)>,
    /// The age and the signal at each step whose age is sampled.
    signals: Vec<(u8, f32)>,
}

impl EpisodeTally {
    /// The episode in one lane of what `program` has left.
    pub fn new(program: &LoopProgram, plant: &Plant, results: &Results, lane: usize) -> Self {
        let sum = |sum| results.sum(sum, lane);
        let mut tally = Self {
            steps: sum(program.steps),
            error: sum(program.error),
            age: sum(program.age),
            attempts: sum(program.attempts),
            deliveries: sum(program.deliveries),
            quantisation_error: program.quantisation_error.map_or(0.0, sum),
            metrics: program.metrics.iter().copied().map(sum).collect(),
            max_age: results.last(program.max_age, lane),
            escaped: !results.held(program.alive, lane),
            diverged: results.held(program.diverged, lane),
            out_of_range: program.range_check.failure(plant, |last| results.last(last, lane)).map(Box::from),
            ..Self::default()
        };
        let series = |record| results.record(record).iter().skip(lane).step_by(results.lanes()).copied();
        if let Some(control) = &program.control {
            tally.cost = control.cost.map_or(0.0, sum);
            tally.saturations = sum(control.saturations);
            if let Some((total, distances)) = control.distance {
                tally.distance = sum(total);
                tally.tail_distance =
                    tally.tail_steps().map(|step| f64::from(results.row(distances, step)[lane])).sum();
            }
        }
        if let Some(trigger) = &program.trigger {
            tally.triggered = sum(trigger.triggered);
            tally.signal = sum(trigger.signal);
            tally.signal_squared = sum(trigger.signal_squared);
            tally.age_squared = sum(trigger.age_squared);
            tally.signal_times_age = sum(trigger.signal_times_age);
        }
        if let Some(history) = &program.history {
            let ages = series(history.age).take(tally.steps as usize);
            if let Some(errors) = history.error {
                tally.by_age = vec![(0, 0.0); tally.max_age as usize + 1];
                for (age, error) in ages.clone().zip(series(errors)) {
                    let (steps, sum) = &mut tally.by_age[age as usize];
                    *steps += 1;
                    *sum += f64::from(error);
                }
            }
            if let Some(signals) = history.signal {
                let samples = ages.map(|age| age as u8).zip(series(signals));
                tally.signals = samples.filter(|(age, _)| SAMPLED_AGES.contains(age)).collect();
            }
        }
        tally
    }

    /// The last quarter of the measured steps.
    fn tail_steps(&self) -> std::ops::Range<usize> {
        let steps = self.steps as usize;
        steps - steps.div_ceil(4)..steps
    }

    fn tail_mean(&self) -> f64 {
        self.tail_distance / self.tail_steps().len() as f64
    }

    pub(super) fn row(&self, episode: u32, has_distance: bool) -> EpisodeRow {
        let scored = self.steps > 0.0 && !self.diverged;
        let mean = |sum: f64| scored.then_some(sum / self.steps);
        EpisodeRow {
            episode: episode.into(),
            warmup_escaped: false,
            escaped: self.escaped,
            diverged: self.diverged,
            measured_steps: self.steps as u64,
            est_mse: mean(self.error),
            mean_dist: mean(self.distance).filter(|_| has_distance),
            mean_dist_tail: (scored && has_distance).then(|| self.tail_mean()),
            mean_age: mean(self.age),
            delivery_rate: mean(self.deliveries),
        }
    }
}

/// The episodes of one cell.
pub(super) struct CellTally {
    /// One for each episode that outlasted the warm-up.
    pub episodes: Vec<EpisodeTally>,
    pub distances: Largest,
}

impl CellTally {
    pub fn new(episodes: usize, steps: usize) -> Self {
        Self { episodes: vec![EpisodeTally::default(); episodes], distances: Largest::new(episodes * steps) }
    }

    fn sum(&self, part: impl Fn(&EpisodeTally) -> f64) -> f64 {
        self.episodes.iter().map(part).sum()
    }

    /// The escape rate and the counts, which every cell that was simulated has.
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

    fn pooled(&self, part: impl Fn(&EpisodeTally) -> f64 + Copy) -> Estimate {
        ratio(scored(&self.episodes).map(move |episode| (part(episode), episode.steps)))
    }

    /// Adds the metrics of the estimate and the link. There must be measured steps.
    pub(super) fn measure_estimation(&self, metrics: &mut Metrics, obs_var: f64) {
        let steps = self.sum(|episode| episode.steps);
        let deliveries = self.sum(|episode| episode.deliveries);
        metrics.est_mse = self.pooled(|episode| episode.error);
        metrics.est_nmse = metrics.est_mse.value.and_then(|error| stats::finite(error / obs_var));
        metrics.obs_var = Some(obs_var);
        metrics.mean_age = self.pooled(|episode| episode.age);
        metrics.max_age = self.episodes.iter().map(|episode| episode.max_age as u64).max();
        metrics.attempt_rate = Some(self.sum(|episode| episode.attempts) / steps);
        metrics.delivery_rate = Some(deliveries / steps);
        metrics.quant_mse = stats::finite(self.sum(|episode| episode.quantisation_error) / deliveries);
    }

    /// Why its numbers mean nothing, if an episode has left the range that f32 can simulate.
    pub(super) fn out_of_range(&self) -> Option<String> {
        self.episodes.iter().find_map(|episode| episode.out_of_range.as_deref().map(str::to_owned))
    }

    /// The mean of one of the plant's own metrics, unless that is not finite.
    pub(super) fn plant_metric(&self, index: usize) -> Estimate {
        let Estimate { value, se } = self.pooled(|episode| episode.metrics[index]);
        Estimate { value: value.and_then(stats::finite), se: se.and_then(stats::finite) }
    }

    /// The share of the measured steps at which the controller asked for too much.
    pub(super) fn saturation_rate(&self) -> f64 {
        self.sum(|episode| episode.saturations) / self.sum(|episode| episode.steps)
    }

    /// Adds the metrics of the distance.
    pub(super) fn measure_distance(&mut self, metrics: &mut Metrics) {
        let steps = self.sum(|episode| episode.steps);
        let (p95_dist, max_dist) = self.distances.percentile_and_max(steps as usize);
        metrics.p95_dist = Some(p95_dist);
        metrics.max_dist = Some(max_dist);
        metrics.mean_dist = self.pooled(|episode| episode.distance);
        metrics.mean_dist_tail = mean_tail(&self.episodes);
    }

    /// Whether the cost and the distance were finite in every measured step.
    pub(super) fn task_is_finite(&self) -> bool {
        self.sum(|episode| episode.cost + episode.distance).is_finite()
    }

    /// The cost of a step in episodes that were to last `steps`.
    pub(super) fn cost(&self, measured_fraction: Option<f64>, steps: usize, end_cost: f64) -> Estimate {
        let steps = steps as f64;
        let totals = self.episodes.iter().map(|episode| (episode.cost + end_cost * (steps - episode.steps), steps));
        let value = mean_cost(self.pooled(|episode| episode.cost).value, measured_fraction, end_cost);
        Estimate { value, se: value.and(ratio(totals).se) }
    }

    /// Adds the metrics of a trigger. `offline` gives its signal's median at an age in the calibration.
    pub(super) fn measure_trigger(
        &self,
        metrics: &mut Metrics,
        reads_uncertainty: bool,
        offline: impl Fn(usize) -> f64,
    ) {
        let sums = [
            self.sum(|episode| episode.steps),
            self.sum(|episode| episode.signal),
            self.sum(|episode| episode.age),
            self.sum(|episode| episode.signal_squared),
            self.sum(|episode| episode.age_squared),
            self.sum(|episode| episode.signal_times_age),
        ];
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
