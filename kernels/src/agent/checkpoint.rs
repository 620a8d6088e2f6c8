//! The state of an agent's training between two roll-outs.

use std::time::Duration;

use super::Ppo;
use crate::network::{AdamState, Layout, TensorFile, WeightsError};

/// All that an agent's training needs to go on, with the same bits, from where it was.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentCheckpoint {
    pub(super) layout: Layout,
    pub(super) state: AdamState<Vec<f32>>,
    /// The roll-outs that have been learned from.
    pub(super) roll_outs: usize,
    /// The number of the episode that is under way.
    pub(super) episode: u32,
    /// The steps that it has taken.
    pub(super) episode_steps: usize,
    /// Its last observation.
    pub(super) obs: Vec<f32>,
    /// The returns of the evaluation episodes so far.
    pub(super) returns: Vec<f64>,
}

/// Where an agent's training starts, and where it leaves its checkpoints.
pub struct AgentCheckpoints<'a> {
    /// Where an earlier training of the same agent stopped. The agent is the same without it.
    pub resume: Option<AgentCheckpoint>,
    /// The time between checkpoints.
    pub every: Duration,
    /// Receives each of them, and a last one at a stop.
    pub save: &'a dyn Fn(&AgentCheckpoint),
}

impl AgentCheckpoints<'_> {
    /// A training from its start that leaves no checkpoints.
    pub fn none() -> Self {
        Self { resume: None, every: Duration::MAX, save: &|_| {} }
    }
}

impl AgentCheckpoint {
    /// The checkpoint as a safetensors file. It has no checksum of its own.
    pub fn to_bytes(&self) -> Vec<u8> {
        let counts = [self.roll_outs as f64, self.episode.into(), self.episode_steps as f64];
        let obs = self.obs.iter().map(|&value| value.into());
        self.state.to_bytes(&self.layout, counts.into_iter().chain(obs).chain(self.returns.iter().copied()))
    }

    /// The reverse of [`AgentCheckpoint::to_bytes`], for the training of `ppo`.
    pub fn from_bytes(ppo: &Ppo, bytes: &[u8]) -> Result<Self, WeightsError> {
        let layout = ppo.network().layout;
        let (state, numbers) = AdamState::from_file(TensorFile::new(bytes)?, &layout)?;
        let (&[roll_outs, episode, episode_steps], rest) =
            numbers.split_first_chunk().ok_or(WeightsError::DamagedNote)?;
        let (obs, returns) = rest.split_at_checked(ppo.env.states()).ok_or(WeightsError::DamagedNote)?;
        Ok(Self {
            layout,
            state,
            roll_outs: roll_outs as usize,
            episode: episode as u32,
            episode_steps: episode_steps as usize,
            obs: obs.iter().map(|&value| value as f32).collect(),
            returns: returns.to_vec(),
        })
    }
}
