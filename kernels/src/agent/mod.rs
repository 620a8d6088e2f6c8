//! A PPO agent for a plant with two actions, whose episodes are a second kind of training data.
//!
//! It has a few thousand parameters and learns from one episode at a time, so it trains on the CPU under any back end.

mod checkpoint;
mod network;
mod ppo;

use std::sync::Arc;

pub use checkpoint::{AgentCheckpoint, AgentCheckpoints};

use crate::Error;
use crate::backend::Stop;
use crate::backend::cpu::Cpu;
use crate::episodes::{Actor, ActorKind, POLICY_NETWORK};
use crate::math::simd::InstructionSet;
use crate::network::{Activation, Network, Precision, TensorFile, TrainedNetwork, WeightsError, write_tensors};
use crate::plant::{Env, Plant};

/// Everything that an agent depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Ppo {
    /// The plant that it learns in, which must [suit](Ppo::suits) it.
    pub env: Env,
    /// The seed of its weights, episodes, actions and shuffles.
    pub seed: u64,
    /// Steps of the plant to learn from, rounded up to whole roll-outs of 128.
    pub steps: usize,
    /// The activation of its hidden layers.
    pub activation: Activation,
}

impl Ppo {
    /// Whether an agent can learn in a plant: it needs two one-hot inputs and a reward.
    pub fn suits(plant: &Plant) -> bool {
        plant.has_one_hot_inputs() && plant.inputs.len() == 2 && plant.has_reward()
    }

    fn network(&self) -> Network {
        network::actor_critic(self.env.states(), self.activation)
    }

    /// The multiply-adds of its training: for each step one pass to act, and in each epoch one forward and two back.
    pub fn multiply_adds(&self) -> f64 {
        (self.steps * self.network().layout.multiply_adds() * (1 + 3 * ppo::EPOCHS)) as f64
    }

    /// The work of its training, in the unit of [`crate::Training::cost`].
    pub fn cost(&self) -> f64 {
        self.steps as f64 * 160_000.0
    }
}

/// A trained agent.
pub struct Agent {
    network: Network,
    parameters: Arc<[f32]>,
    late_return: Option<f64>,
}

impl Agent {
    /// Trains an agent on the calling thread. It has the same bits on every instruction set, however often it is resumed.
    ///
    /// # Errors
    ///
    /// If it is stopped. It has left a checkpoint then.
    pub fn train(ppo: &Ppo, set: InstructionSet, stop: Stop, checkpoints: AgentCheckpoints) -> Result<Self, Error> {
        ppo::train(Cpu(set), ppo, stop, checkpoints)
    }

    /// The mean return of the last five evaluations during training, each of five greedy episodes, ten roll-outs
    /// apart. On CartPole, from 450 on, the agent has learned the task steadily.
    pub fn late_return(&self) -> Option<f64> {
        self.late_return
    }

    /// The agent as a safetensors file. Equal agents give equal bytes.
    pub fn to_safetensors(&self) -> Vec<u8> {
        let note = self.late_return.map(|value| value.to_string()).unwrap_or_default();
        write_tensors(&self.network.layout, &[("", &self.parameters)], note)
    }

    /// The reverse of [`Agent::to_safetensors`], for the agent that `ppo` gave.
    ///
    /// # Errors
    ///
    /// If the bytes are not such an agent.
    pub fn from_safetensors(ppo: &Ppo, bytes: &[u8]) -> Result<Self, WeightsError> {
        let network = ppo.network();
        let ([parameters], note) = TensorFile::new(bytes)?.read(&network.layout, [""])?;
        Ok(Self { network, parameters: parameters.into(), late_return: note.parse().ok() })
    }

    pub(crate) fn actor(&self, kind: ActorKind) -> Actor {
        let policy = TrainedNetwork {
            name: POLICY_NETWORK,
            network: self.network.clone(),
            parameters: self.parameters.clone(),
            precision: Precision::F32,
        };
        Actor { kind, policy: Some(policy) }
    }
}
