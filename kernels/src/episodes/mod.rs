//! Episodes flown with full information: training data, held-out sets, warm-ups and replays.

mod heldout;
mod informed;
mod recorder;
mod windows;

pub(crate) use heldout::HeldOut;
pub(crate) use informed::{Actor, Informed};
pub(crate) use recorder::{Episode, Recorder};
pub(crate) use windows::Windows;

use crate::agent::Ppo;
use crate::plant::Env;
use crate::random::{Purpose, Stream};

/// What chooses the actions of recorded episodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// The plant's controller, with full information.
    Pd,
    /// Uniform over the plant's actions.
    Random,
    /// An agent's policy, sampled.
    Ppo(Ppo),
}

/// The conditions that a model is tested in: the seed, the plant, the held-out set and the length of an episode.
#[derive(Clone, Copy, Debug, PartialEq)]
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
            windows: 2048,
            max_horizon: 190,
        }
    }
}

/// What a step of plant, link and statistics costs on the CPU, in multiply-adds of a large product.
pub(crate) const STEP_COST: f64 = 1200.0;

impl Scenario {
    pub(crate) fn link_steps(&self) -> usize {
        self.link_warmup_steps + self.steps
    }

    pub(crate) fn stream(&self, purpose: Purpose) -> Stream {
        Stream { seed: self.seed, purpose }
    }

    /// The work that cells which share it pay once, in the unit of [`crate::Training::cost`]. `episodes` is the most
    /// that one of them flies.
    pub fn cost(&self, episodes: usize) -> f64 {
        let steps = self.env.typical_steps(self.heldout_behaviour, self.warmup_steps + self.link_steps());
        (episodes as f64 + 3.0 * self.heldout_episodes as f64) * steps * STEP_COST
    }

    /// The bytes of a held-out set that is kept for its windows, at most.
    pub(crate) fn held_out_memory(&self) -> f64 {
        let width = self.env.observation_names().len() + self.env.action_names().len();
        8.0 * width as f64 * (self.heldout_episodes + 32) as f64 * (self.warmup_steps + self.steps) as f64
    }
}
