//! The numerics of wmsweep: plants, the link, world models, their training and the studies.
//!
//! Plain descriptions of work ([`Training`], [`closed_loop::Group`]) go into an [`Engine`], and numbers come
//! out. Nothing here knows of files, grids or launchers.

mod agent;
pub mod agreement;
mod cpu;
mod dense;
mod engine;
mod episodes;
mod hardware;
mod lane;
mod link;
mod memo;
mod model;
mod plant;
mod random;
mod rollout;
mod simd;
mod stats;
mod studies;
#[cfg(test)]
mod tests;
#[cfg(feature = "torch")]
mod torch;
mod training;
mod trigger;

pub use agent::{Activation, Agent, AgentCheckpoint, AgentCheckpoints, Ppo};
pub use cpu::CpuEngine;
pub use engine::{Appetite, Control, Engine, Error};
pub use episodes::{Behaviour, Scenario};
pub use hardware::{Hardware, NOMINAL_RATE};
pub use link::{Channel, Clock, DelayMode, Link, PhysicalLayer, Policy, Stationary, Timetable};
pub use memo::Memo;
pub use model::{Model, ModelKind, Precision, Shape, WeightsError};
pub use plant::{CartPole, Defaults, Env, Facts, Pendulum, Setting, Uav};
pub use rollout::Estimator;
pub use simd::{InstructionSet, InstructionSetError};
pub use studies::{Status, closed_loop, horizon, policy, uncertainty};
#[cfg(feature = "torch")]
pub use torch::{Gpu, TorchEngine};
pub use training::{Checkpoint, EpochLoss, Schedule, TrainJob, Trained, Training};
pub use trigger::{CalibrationData, Coverage, EnvelopeRow, ErrorTarget, Trigger};

/// Part of the identity of all stored work. Raise it whenever the same inputs give other bits.
pub const NUMERICS_VERSION: u32 = 1;

/// The most steps in each part of an episode (warm-up, link warm-up, measured steps), and the longest period, delay
/// or threshold. Lanes count steps in f32, which is exact only so far.
pub const MAX_STEPS: usize = 4_000_000;
