//! A PPO agent for CartPole, whose episodes are a second kind of training data.
//!
//! It has under 5,000 parameters and learns from one episode at a time, so it trains on the CPU under any back end.

mod checkpoint;
mod network;
mod ppo;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use checkpoint::{AgentCheckpoint, AgentCheckpoints};
pub(crate) use network::Brain;

use crate::Error;
use crate::dense::{Weights, weights};
use crate::model::{Precision, TensorFile, WeightsError, write_tensors};
use crate::simd::{F32s, InstructionSet, Isa, with_isa};

/// The activation of an agent's hidden layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    /// max(0, x).
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

/// Everything that an agent depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ppo {
    /// The seed of its weights, episodes, actions and shuffles.
    pub seed: u64,
    /// Steps of the plant to learn from, rounded up to whole roll-outs of 128.
    pub steps: usize,
    /// Its activation.
    pub activation: Activation,
}

impl Ppo {
    /// Those of its networks: for each step one pass to act, and in each epoch one forward and two back.
    pub fn multiply_adds(&self) -> f64 {
        let pass: usize = network::layers().iter().map(|layer| layer.weights().len()).sum();
        (self.steps * pass * (1 + 3 * ppo::EPOCHS)) as f64
    }

    /// The work of its training, in the unit of [`crate::Training::cost`].
    pub fn cost(&self) -> f64 {
        self.steps as f64 * 160_000.0
    }
}

/// A trained agent.
pub struct Agent {
    activation: Activation,
    parameters: Vec<f32>,
    layers: [Weights; 3],
    late_return: Option<f64>,
}

impl Agent {
    fn new(activation: Activation, parameters: Vec<f32>, late_return: Option<f64>) -> Self {
        let layers = network::layers().map(|layer| weights(&layer, layer.outputs, &parameters, Precision::F32));
        Self { activation, parameters, layers, late_return }
    }

    /// Trains an agent on the calling thread. It has the same bits on every instruction set.
    pub fn train(ppo: &Ppo, set: InstructionSet, stop: &AtomicBool) -> Result<Self, Error> {
        Self::train_with_checkpoints(
            ppo,
            set,
            stop,
            AgentCheckpoints { resume: None, every: Duration::MAX, save: &|_| {} },
        )
    }

    /// The same, for a training that can be stopped and resumed.
    pub fn train_with_checkpoints(
        ppo: &Ppo,
        set: InstructionSet,
        stop: &AtomicBool,
        checkpoints: AgentCheckpoints,
    ) -> Result<Self, Error> {
        with_isa!(set, simd => ppo::train(simd, set, ppo, stop, checkpoints))
    }

    /// The mean return of the last five evaluations during training, each of five greedy episodes, ten roll-outs
    /// apart. From 450 on, the agent has learned the task steadily.
    pub fn late_return(&self) -> Option<f64> {
        self.late_return
    }

    /// The agent as a safetensors file. Equal agents give equal bytes.
    pub fn to_safetensors(&self) -> Vec<u8> {
        let note = self.late_return.map(|value| value.to_string()).unwrap_or_default();
        write_tensors(&network::layers(), &[("", &self.parameters)], note)
    }

    /// The reverse of [`Agent::to_safetensors`], for the agent that `ppo` gave.
    pub fn from_safetensors(ppo: &Ppo, bytes: &[u8]) -> Result<Self, WeightsError> {
        let ([parameters], note) = TensorFile::new(bytes)?.read(&network::layers(), [""])?;
        Ok(Self::new(ppo.activation, parameters, note.parse().ok()))
    }

    /// The chance that it takes the first action, in each lane.
    #[inline(always)]
    pub(crate) fn chance_of_first_action<S: Isa>(&self, simd: S, brain: &mut Brain, obs: &[F32s<S>]) -> F32s<S> {
        let lanes = F32s::<S>::LANES;
        for lane in 0..lanes {
            brain.obs.row_mut(lane).iter_mut().zip(F32s::lane_of(obs, lane)).for_each(|(to, from)| *to = from);
        }
        brain.forward(simd, self.layers.each_ref(), self.activation, lanes);
        let [first, second] = F32s::gather(simd, (0..lanes).map(|lane| brain.out.row(lane)));
        crate::dense::activation::sigmoid(first - second)
    }
}
