//! The closed-loop and tracking studies: a link and an estimator keep up an estimate of the plant.
//!
//! Each episode has a warm-up with full information. Every later step acts, steps the plant, updates the estimate
//! from the link, and scores it. The two studies differ only in what the action is chosen from.

mod conclude;
mod cost;
mod forecast;
mod largest;
mod outcome;
mod setup;
mod step;
mod study;
mod tally;
mod trace;

pub use cost::mean_cost;
pub use outcome::{AgeRow, EpisodeRow, Estimate, Forecast, LoopOutcome, Metrics};
pub use trace::TraceStep;

use crate::calibration::CalibrationData;
use crate::estimator::Estimator;
use crate::link::{DelayMode, Link};
use crate::model::{Model, Shape};
use crate::scenario::{Scenario, step_cost};

/// What chooses the actions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The controller, from the estimate.
    #[default]
    ClosedLoop,
    /// The held-out behaviour, from the truth. The estimate cannot move the plant.
    Tracking,
}

/// One link and estimator, simulated in a [`Scenario`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoopCell {
    /// Episodes to start; at least 1.
    pub episodes: usize,
    /// The link.
    pub link: Link,
    /// What fills its gaps.
    pub estimator: Estimator,
    /// Whether its error is also forecast, from the law of the age and the estimator's error curve.
    pub forecast: bool,
}

/// The tables that a [`LoopOutcome`] is to carry beside its metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// [`LoopOutcome::episodes`].
    pub episodes: bool,
    /// [`LoopOutcome::by_age`].
    pub by_age: bool,
    /// [`crate::Coverage::rows`].
    pub envelope: bool,
}

/// Cells that share a scenario and a model. The warm-up and the held-out set are simulated once for all of them.
#[derive(Clone, Debug, Default)]
pub struct LoopGroup<'a> {
    /// The study.
    pub mode: Mode,
    /// What they share.
    pub scenario: Scenario,
    /// Needed by the cells whose estimator is [`Estimator::Model`].
    pub model: Option<&'a Model>,
    /// What triggers are calibrated on. Without it, they take the scenario's seed, plant and behaviour.
    pub calibration: Option<CalibrationData>,
    /// The cells.
    pub cells: &'a [LoopCell],
    /// The tables to make.
    pub extras: Extras,
}

impl LoopCell {
    /// The steps that a packet is under way.
    pub(crate) fn steps_under_way(&self, scenario: &Scenario) -> usize {
        // With a delay past the last step, no packet is ever on its way.
        if self.link.delay < scenario.link_steps() { self.link.delay } else { 0 }
    }

    /// The packets under way that the estimator advances at each step.
    pub(crate) fn advanced_packets(&self, scenario: &Scenario) -> usize {
        let advances = self.link.delay_mode == DelayMode::Forward && self.estimator.moves();
        if advances { self.steps_under_way(scenario) } else { 0 }
    }

    /// The work on the CPU, in the unit of [`crate::Training::cost`]. That of its forecast's curve
    /// ([`crate::horizon::HorizonCell::cost`]) and its calibration ([`CalibrationData::cost`]) is shared, and left out.
    pub fn cost(&self, scenario: &Scenario, model: Option<Shape>) -> f64 {
        let prediction = model.filter(|_| self.estimator.uses_model()).map_or(0.0, |shape| shape.prediction_cost());
        let arrivals = self.link.delivery_rate().unwrap_or(0.2);
        let advanced = self.advanced_packets(scenario) as f64;
        let lanes = self.episodes.next_multiple_of(crate::math::simd::MAX_LANES) as f64;
        let predictions = self.episodes as f64 * (1.0 - arrivals + arrivals * advanced);
        let steps = scenario.heldout_behaviour.typical_steps(&scenario.env, scenario.link_steps());
        steps * (lanes * step_cost(&scenario.env) * (1.0 + advanced / 8.0) + predictions * prediction)
    }

    /// The bytes of its episodes' tallies, at most.
    pub fn tally_memory(&self, scenario: &Scenario, extras: Extras) -> f64 {
        let episodes = self.episodes as f64;
        let steps = scenario.steps as f64;
        let by_age = if extras.by_age || self.forecast { 16.0 * scenario.link_steps() as f64 } else { 0.0 };
        let signals = if self.link.policy.trigger().is_some() { 8.0 * steps } else { 0.0 };
        let plant = &scenario.env.plant;
        // The cell and its baseline each keep a tally an episode, and their largest distances. The warm-up leaves states.
        let own = (400 + 16 * plant.metrics.len() + 16 * plant.states.len()).max(500) as f64;
        episodes * (own + steps + by_age + signals)
    }

    /// The bytes that it needs on one thread, at most.
    pub fn memory(&self, scenario: &Scenario, extras: Extras) -> f64 {
        let held_out = if self.forecast { scenario.held_out_memory() } else { scenario.recorder_memory() };
        // A block of lanes keeps its records, its packets under way, and the operations that advance those.
        let records = 1200.0 * scenario.link_steps() as f64;
        let packets = 256.0 * ((scenario.env.states() + 2) * self.steps_under_way(scenario)) as f64;
        let operations = scenario.env.plant.program_memory() * (1 + self.advanced_packets(scenario)) as f64;
        self.tally_memory(scenario, extras) + held_out + records + packets + operations + 2e7
    }
}
