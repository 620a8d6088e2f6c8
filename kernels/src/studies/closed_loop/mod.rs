//! The closed-loop and tracking studies: a link and an estimator keep up an estimate of the plant.
//!
//! Each episode flies a warm-up with full information. Every later step acts, steps the plant, updates the estimate
//! from the link, and scores it. The two studies differ only in what the action is chosen from.

mod conclude;
mod cost;
mod forecast;
mod largest;
mod outcome;
mod setting;
mod step;
mod study;
mod tally;
mod warm_up;

pub use cost::mean_cost;
pub use outcome::{AgeRow, EpisodeRow, Estimate, Forecast, Metrics, Outcome, TraceStep};
pub(crate) use setting::{Flights, Setting};
#[cfg(feature = "torch")]
pub(crate) use step::Packet;
pub(crate) use step::{Flight, Inputs, Pending, SUMS, Score, Wiring, World};
pub(crate) use study::run;
pub(crate) use tally::{EpisodeTally, Tally};
pub(crate) use warm_up::Survivors;

use crate::episodes::{STEP_COST, Scenario};
use crate::link::{DelayMode, Link};
use crate::model::{Model, Shape};
use crate::rollout::Estimator;
use crate::trigger::CalibrationData;

/// What chooses the actions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The controller, from the estimate.
    #[default]
    ClosedLoop,
    /// The held-out behaviour, from the truth. The estimate cannot move the plant.
    Tracking,
}

/// One link and estimator, flown in a [`Scenario`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// Episodes to start; at least 1.
    pub episodes: usize,
    /// The link.
    pub link: Link,
    /// What fills its gaps.
    pub estimator: Estimator,
    /// Whether its error is also forecast, from the law of the age and the estimator's error curve.
    pub forecast: bool,
}

/// The tables that an [`Outcome`] is to carry beside its metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// [`Outcome::episodes`].
    pub episodes: bool,
    /// [`Outcome::by_age`].
    pub by_age: bool,
    /// [`crate::Coverage::rows`].
    pub envelope: bool,
}

/// Cells that share a scenario and a model. The warm-up and the held-out set are flown once for all of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Group<'a> {
    /// The study.
    pub mode: Mode,
    /// What they share.
    pub scenario: Scenario,
    /// Needed by the cells whose estimator is [`Estimator::Model`].
    pub model: Option<&'a Model>,
    /// What triggers are calibrated on. Without it, they take the scenario's seed, plant and behaviour.
    pub calibration: Option<CalibrationData>,
    /// The cells.
    pub cells: &'a [Cell],
    /// The tables to make.
    pub extras: Extras,
}

impl Cell {
    /// The packets that can be under way.
    pub(crate) fn slots(&self, scenario: &Scenario) -> usize {
        // With a delay past the last step none is ever sent.
        if self.link.delay < scenario.link_steps() { self.link.delay } else { 1 }
    }

    /// The work on the CPU, in the unit of [`crate::Training::cost`]. That of its forecast's curve
    /// ([`crate::horizon::Cell::cost`]) and its calibration ([`CalibrationData::cost`]) is shared, and left out.
    pub fn cost(&self, scenario: &Scenario, model: Option<Shape>) -> f64 {
        let prediction =
            model.filter(|_| self.estimator == Estimator::Model).map_or(0.0, |shape| shape.prediction_cost());
        let (arrivals, forward) =
            (self.link.delivery_rate().unwrap_or(0.2), self.link.delay_mode == DelayMode::Forward);
        let in_flight = if forward && self.estimator != Estimator::Hold { self.slots(scenario) as f64 } else { 0.0 };
        let lanes = self.episodes.next_multiple_of(crate::simd::MAX_LANES) as f64;
        let predictions = self.episodes as f64 * (1.0 - arrivals + arrivals * in_flight);
        let steps = scenario.env.typical_steps(scenario.heldout_behaviour, scenario.link_steps());
        steps * (lanes * STEP_COST * (1.0 + in_flight / 8.0) + predictions * prediction)
    }

    /// The bytes of its episodes' tallies, at most.
    pub fn tally_memory(&self, scenario: &Scenario, extras: Extras) -> f64 {
        let (episodes, steps) = (self.episodes as f64, scenario.steps as f64);
        let by_age = if extras.by_age || self.forecast { 16.0 * scenario.link_steps() as f64 } else { 0.0 };
        let signals = if self.link.policy.trigger().is_some() { 8.0 * steps } else { 0.0 };
        // The cell and its baseline each keep a tally an episode, and their largest distances.
        episodes * (500.0 + steps + by_age + signals)
    }

    /// The bytes that it needs on one thread, at most.
    pub fn memory(&self, scenario: &Scenario, extras: Extras) -> f64 {
        let windows = if self.forecast { scenario.held_out_memory() } else { 0.0 };
        let vectors = 1200.0 * (scenario.warmup_steps + scenario.link_steps() + self.slots(scenario)) as f64;
        self.tally_memory(scenario, extras) + windows + vectors + 2e7
    }
}
