//! The closed-loop study: the controller steers from an estimate that the link and an estimator keep up.
//!
//! Each episode flies a warm-up with full information. Every later step acts on the estimate, steps the plant,
//! updates the estimate from the link, and scores it.

mod largest;
mod outcome;
mod step;
mod study;
mod tally;
mod warm_up;

pub use outcome::{AgeRow, EpisodeRow, Estimate, Metrics, Outcome, Status, TraceStep};
pub(crate) use step::{Draws, Flight, Pending, SUMS, Score};
pub(crate) use study::{Flights, Setting, run};
pub(crate) use tally::{EpisodeTally, Tally};
pub(crate) use warm_up::Survivors;

use crate::link::Link;
use crate::model::{Model, Shape};
use crate::plant::{Behaviour, Env};

/// What the cells of a group share: their starts, weather, warm-up and held-out set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    /// The seed of the episodes, the link's draws and the held-out set.
    pub seed: u64,
    /// The plant and its controller.
    pub env: Env,
    /// What chooses the actions of the held-out set.
    pub heldout_behaviour: Behaviour,
    /// Episodes of the held-out set; at least 1.
    pub heldout_episodes: usize,
    /// Steps with full information, before the link starts.
    pub warmup_steps: usize,
    /// Steps on the link that are not scored.
    pub link_warmup_steps: usize,
    /// Steps on the link that are scored; at least 1.
    pub steps: usize,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            seed: 0,
            env: Env::Uav(crate::Uav::default()),
            heldout_behaviour: Behaviour::Pd,
            heldout_episodes: 40,
            warmup_steps: 400,
            link_warmup_steps: 0,
            steps: 300,
        }
    }
}

/// What the receiver believes when no packet arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Estimator {
    /// The world model's prediction.
    Model,
    /// The previous estimate.
    Hold,
    /// The plant without noise.
    Physics,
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
}

/// The tables that an [`Outcome`] is to carry beside its metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// [`Outcome::episodes`].
    pub episodes: bool,
    /// [`Outcome::by_age`].
    pub by_age: bool,
}

/// Cells that share a scenario and a model. The warm-up and the held-out set are flown once for all of them.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    /// What they share.
    pub scenario: Scenario,
    /// Needed by the cells whose estimator is [`Estimator::Model`].
    pub model: Option<&'a Model>,
    /// The cells.
    pub cells: &'a [Cell],
    /// The tables to make.
    pub extras: Extras,
}

/// What a step of plant, link and statistics costs on the CPU, in multiply-adds of a large product.
const STEP_COST: f64 = 500.0;

impl Scenario {
    fn link_steps(&self) -> usize {
        self.link_warmup_steps + self.steps
    }

    /// The work that a group pays once, in the unit of [`crate::Training::cost`]. `episodes` is its largest cell's.
    pub fn cost(&self, episodes: usize) -> f64 {
        let steps = (self.warmup_steps + self.link_steps()) as f64;
        (episodes as f64 + 3.0 * self.heldout_episodes as f64) * steps * STEP_COST
    }
}

impl Cell {
    /// The work on the CPU if no episode escapes, in the unit of [`crate::Training::cost`].
    pub fn cost(&self, scenario: &Scenario, model: Option<Shape>) -> f64 {
        let prediction = match (self.estimator, model) {
            (Estimator::Model, Some(shape)) => (shape.multiply_adds() + 70 * shape.hidden + 1500) as f64,
            _ => 0.0,
        };
        let lanes = self.episodes.next_multiple_of(crate::simd::MAX_LANES) as f64;
        let predictions = self.episodes as f64 * (1.0 - self.link.delivery_rate());
        scenario.link_steps() as f64 * (lanes * STEP_COST + predictions * prediction)
    }

    /// The bytes that it needs on one thread, at most.
    pub fn memory(&self, scenario: &Scenario, extras: Extras) -> f64 {
        let (episodes, steps) = (self.episodes as f64, scenario.steps as f64);
        let by_age = if extras.by_age { 16.0 * scenario.link_steps() as f64 } else { 0.0 };
        // The cell and its baseline each keep a tally an episode; the cell also keeps its largest distances.
        let tallies = episodes * (400.0 + 0.5 * steps + by_age);
        let recorded = 1200.0 * (scenario.warmup_steps as f64 + steps);
        tallies + recorded + 4e6
    }
}
