//! Training a world model: what to train, on which data, in which order. The back ends supply the arithmetic.

mod checkpoint;
mod data;
mod drive;
mod run;

use std::time::Duration;

pub use checkpoint::Checkpoint;
#[cfg(test)]
pub(crate) use {data::transitions, run::shuffled};

use crate::context::Behaviour;
use crate::episodes::Recorder;
use crate::model::{Model, ModelKind, Shape};
use crate::network::Adam;
use crate::plant::Env;
use crate::scenario::step_cost;

/// How the learning rate changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// `lr` (1 + cos(π u/U))/2 after u of U updates.
    Cosine,
    /// `lr` throughout.
    Constant,
}

/// Everything that a trained model depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// The seed of the data, the initial weights and the shuffles.
    pub seed: u64,
    /// The plant, with the parameters of the training data.
    pub env: Env,
    /// What chooses the recorded actions.
    pub behaviour: Behaviour,
    /// Episodes to record, those for validation included; at least 1.
    pub train_episodes: usize,
    /// The most steps of an episode; at least 1.
    pub episode_steps: usize,
    /// The share of `train_episodes`, the first ones, that validate. One episode is always left to train on.
    pub val_fraction: f64,
    /// Train on exactly this many transitions (at least 1), from as many episodes as it takes.
    pub train_transitions: Option<usize>,
    /// The kind of model.
    pub model: ModelKind,
    /// Units of each hidden layer.
    pub hidden: usize,
    /// Components of the latent state.
    pub latent: usize,
    /// Passes over the data; 0 leaves the model untrained.
    pub epochs: usize,
    /// Transitions an update; the last batch of an epoch may be short.
    pub batch: usize,
    /// The learning rate.
    pub lr: f64,
    /// How it changes.
    pub lr_schedule: Schedule,
    /// The L2 penalty, added to the clipped gradient.
    pub weight_decay: f64,
    /// The longest gradient.
    pub grad_clip: f64,
}

/// The drone's defaults.
impl Default for Training {
    fn default() -> Self {
        Self {
            seed: 0,
            env: Env::built_in("uav"),
            behaviour: Behaviour::Controller,
            train_episodes: 120,
            episode_steps: 700,
            val_fraction: 0.1,
            train_transitions: None,
            model: ModelKind::Mlp,
            hidden: 128,
            latent: 32,
            epochs: 150,
            batch: 256,
            lr: 1e-3,
            lr_schedule: Schedule::Cosine,
            weight_decay: 0.0,
            grad_clip: 5.0,
        }
    }
}

impl Training {
    /// The sizes of the model.
    pub fn shape(&self) -> Shape {
        Shape::new(&self.env, self.model, self.hidden, self.latent)
    }

    /// Equal for the trainings that a back end can make side by side.
    pub fn stack_key(&self) -> (Shape, usize) {
        (self.shape(), self.batch)
    }

    fn optimizer(&self) -> Adam {
        Adam { grad_clip: self.grad_clip, weight_decay: self.weight_decay, epsilon: 1e-8 }
    }

    fn validation_episodes(&self) -> usize {
        ((self.val_fraction * self.train_episodes as f64).round() as usize).min(self.train_episodes - 1)
    }

    /// Training transitions, if no episode ends early.
    pub(crate) fn most_transitions(&self) -> f64 {
        let episodes = self.train_episodes - self.validation_episodes();
        self.train_transitions.map_or(episodes as f64 * self.episode_steps as f64, |count| count as f64)
    }

    /// The work on the CPU, in multiply-adds of a large product.
    pub fn cost(&self) -> f64 {
        let typical = self.behaviour.typical_steps(&self.env, self.episode_steps) / self.episode_steps as f64;
        let shape = self.shape();
        let rows = self.most_transitions() * self.train_transitions.map_or(typical, |_| 1.0);
        let row = (shape.training_multiply_adds() + 150 * shape.hidden + 3000) as f64;
        let update = 40.0 * shape.parameters() as f64 + 30_000.0;
        (800.0 + step_cost(&self.env)) * rows
            + self.epochs as f64 * (rows * row + (rows / self.batch as f64).ceil() * update)
    }

    /// The bytes that it needs, at most.
    pub fn memory(&self) -> f64 {
        let shape = self.shape();
        let rows = self.most_transitions() + self.validation_episodes() as f64 * self.episode_steps as f64;
        let numbers = rows * (2 * shape.obs + shape.action + 1) as f64 + 12.0 * shape.parameters() as f64;
        4.0 * numbers + Recorder::memory(&self.env, self.episode_steps) + 24.0 * self.epochs as f64 + 4e6
    }
}

/// One model for [`crate::Engine::train`].
#[derive(Clone, Debug)]
pub struct TrainJob {
    /// What to train.
    pub training: Training,
    /// Where an earlier call on the same training and back end stopped. The result is the same without it.
    pub resume: Option<Checkpoint>,
    /// Whether each epoch is validated, not just the last. The model is the same either way.
    pub validate_every_epoch: bool,
}

impl From<Training> for TrainJob {
    fn from(training: Training) -> Self {
        Self { training, resume: None, validate_every_epoch: false }
    }
}

/// Receives news of trainings, each under the index of its job.
#[derive(Clone, Copy)]
pub struct TrainingObserver<'a> {
    /// The time between the checkpoints of a model.
    pub checkpoint_every: Duration,
    /// Receives the state that a job can resume from.
    pub checkpoint: &'a (dyn Fn(usize, &Checkpoint) + Sync),
    /// Receives a job's result as soon as there is one.
    pub trained: &'a (dyn Fn(usize, &Trained) + Sync),
    /// Receives the share of a job that is done.
    pub progress: &'a (dyn Fn(usize, f64) + Sync),
}

/// Ignores everything.
impl Default for TrainingObserver<'_> {
    fn default() -> Self {
        Self { checkpoint_every: Duration::MAX, checkpoint: &|_, _| {}, trained: &|_, _| {}, progress: &|_, _| {} }
    }
}

/// The losses of one epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EpochLoss {
    /// The mean over the epoch's transitions, each as the model stood at its update.
    pub train_loss: f64,
    /// On the validation episodes, after the epoch.
    pub val_loss: Option<f64>,
}

/// A finished training.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The model, which has [`Model::diverged`] if a loss was not finite, or if the plant outgrew f32 in its data.
    pub model: Model,
    /// The epochs that ended with finite losses.
    pub epochs: Vec<EpochLoss>,
}
