//! The conditions that an estimator is tested in.

mod held_out;

pub(crate) use held_out::HeldOut;

use crate::context::Behaviour;
use crate::episodes::Recorder;
use crate::math::random::{Purpose, Stream};
use crate::plant::Env;

/// The seed, the plant, the held-out set and the length of an episode.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    /// The seed of the episodes, the link's draws and the held-out set.
    pub seed: u64,
    /// The plant and its controller.
    pub env: Env,
    /// What chooses the actions of the held-out set, and of the episodes that are replayed.
    pub heldout_behaviour: Behaviour,
    /// Episodes of the held-out set; at least 1.
    pub heldout_episodes: usize,
    /// Steps with full information, before the link starts.
    pub warmup_steps: usize,
    /// Steps on the link that are not scored.
    pub link_warmup_steps: usize,
    /// Steps that are scored; at least 1.
    pub steps: usize,
    /// Roll-outs that start in the held-out set; at least 1.
    pub windows: usize,
    /// Their length; at least 1.
    pub max_horizon: usize,
}

/// The drone's defaults.
impl Default for Scenario {
    fn default() -> Self {
        Self {
            seed: 0,
            env: Env::built_in("uav"),
            heldout_behaviour: Behaviour::Controller,
            heldout_episodes: 40,
            warmup_steps: 400,
            link_warmup_steps: 0,
            steps: 300,
            windows: 2048,
            max_horizon: 190,
        }
    }
}

/// What a step of plant, link and statistics costs on the CPU, in multiply-adds of a large product.
pub(crate) fn step_cost(env: &Env) -> f64 {
    (400 + 3 * env.plant.size() + 50 * env.states()) as f64
}

impl Scenario {
    pub(crate) fn link_steps(&self) -> usize {
        self.link_warmup_steps + self.steps
    }

    pub(crate) fn stream(&self, purpose: Purpose) -> Stream {
        Stream { seed: self.seed, purpose }
    }

    /// The work that cells which share it pay once, in the unit of [`crate::Training::cost`]. `episodes` is the most
    /// that one of them runs.
    pub fn cost(&self, episodes: usize) -> f64 {
        let steps = self.heldout_behaviour.typical_steps(&self.env, self.warmup_steps + self.link_steps());
        (episodes as f64 + 3.0 * self.heldout_episodes as f64) * steps * step_cost(&self.env)
    }

    /// The bytes of recording held-out episodes, at most.
    pub(crate) fn recorder_memory(&self) -> f64 {
        Recorder::memory(&self.env, self.warmup_steps + self.steps)
    }

    /// The bytes of a held-out set that is kept for its windows, at most.
    pub(crate) fn held_out_memory(&self) -> f64 {
        let width = self.env.states() + self.env.inputs();
        self.recorder_memory() + 8.0 * (width * self.heldout_episodes) as f64 * (self.warmup_steps + self.steps) as f64
    }
}
