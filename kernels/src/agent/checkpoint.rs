//! The state of an agent's training between two roll-outs.

use std::time::Duration;

use super::network::{self, OBS};
use crate::model::{TensorFile, WeightsError, write_tensors};
use crate::training::STATE_PREFIXES;

/// All that an agent's training needs to go on, with the same bits, from where it was.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentCheckpoint {
    /// The parameters and Adam's two moments.
    pub(super) state: [Vec<f32>; 3],
    /// The roll-outs that have been learned from.
    pub(super) roll_outs: usize,
    /// The number of the episode that is under way.
    pub(super) episode: u32,
    /// The steps that it has taken.
    pub(super) episode_steps: usize,
    /// Its last observation.
    pub(super) obs: [f32; OBS],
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

impl AgentCheckpoint {
    /// The checkpoint as a safetensors file. It has no checksum of its own.
    pub fn to_bytes(&self) -> Vec<u8> {
        let counts = [self.roll_outs as f64, self.episode.into(), self.episode_steps as f64];
        let numbers = counts.into_iter().chain(self.obs.map(f64::from)).chain(self.returns.iter().copied());
        let note: Vec<String> = numbers.map(|number| number.to_string()).collect();
        let sets: Vec<_> = STATE_PREFIXES.into_iter().zip(self.state.iter().map(Vec::as_slice)).collect();
        write_tensors(&network::layers(), &sets, note.join(" "))
    }

    /// The reverse of [`AgentCheckpoint::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, WeightsError> {
        let (state, note) = TensorFile::new(bytes)?.read(&network::layers(), STATE_PREFIXES)?;
        let numbers: Vec<f64> =
            note.split(' ').map(str::parse).collect::<Result<_, _>>().map_err(|_| WeightsError::DamagedNote)?;
        let (&[roll_outs, episode, episode_steps], rest) =
            numbers.split_first_chunk().ok_or(WeightsError::DamagedNote)?;
        let (obs, returns) = rest.split_first_chunk::<OBS>().ok_or(WeightsError::DamagedNote)?;
        Ok(Self {
            state,
            roll_outs: roll_outs as usize,
            episode: episode as u32,
            episode_steps: episode_steps as usize,
            obs: obs.map(|value| value as f32),
            returns: returns.to_vec(),
        })
    }
}
