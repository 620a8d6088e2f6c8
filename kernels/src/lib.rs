//! The numerics of wmsweep: plants, the link, world models, their training and the studies.
//!
//! Plain descriptions of work, such as a [`Training`] or a [`closed_loop::LoopGroup`], go into an [`Engine`], and
//! numbers come out. Nothing here knows of grids, stores or launchers.
//!
//! The modules below are in layers, and none imports a later one.

// Exact arithmetic, and the two descriptions that back ends run.
mod error;
mod math;
mod memo;
mod status;

mod program;

mod network;

// What builds programs and networks.
mod link;
mod plant;

mod model;

mod estimator;

// What runs them.
mod backend;

// What studies are made of.
mod episodes;

mod agent;

mod context;
mod engine;

mod rollout;
mod scenario;

mod calibration;
mod training;

// The studies, and what plans and checks them.
mod studies;

pub mod agreement;
mod hardware;
#[cfg(test)]
mod tests;

pub use agent::{Agent, AgentCheckpoint, AgentCheckpoints, Ppo};
#[cfg(feature = "torch")]
pub use backend::torch::Gpu;
pub use backend::{BatchLimits, Stop};
pub use calibration::{CalibrationData, Coverage, EnvelopeRow};
pub use context::{Behaviour, Context};
pub use engine::Engine;
pub use error::Error;
pub use estimator::Estimator;
pub use hardware::{Hardware, NOMINAL_RATE};
pub use link::{Channel, Clock, DelayMode, ErrorTarget, Link, PhysicalLayer, Policy, Stationary, Timetable, Trigger};
pub use math::simd::{InstructionSet, InstructionSetError};
pub use memo::Memo;
pub use model::{Model, ModelKind, Shape};
pub use network::{Activation, Precision, WeightsError};
pub use plant::{BUILT_IN_PLANTS, DefaultValue, Env, Place, Plant, PlantDefault, PlantError, PlantParameter};
pub use scenario::Scenario;
pub use status::Status;
pub use studies::{closed_loop, horizon, one_step, policy, uncertainty};
pub use training::{Checkpoint, EpochLoss, Schedule, TrainJob, Trained, Training, TrainingObserver};

/// Part of the identity of all stored work. Raise it whenever the same inputs give other bits.
pub const NUMERICS_VERSION: u32 = 1;

/// The most steps in each part of an episode (warm-up, link warm-up, measured steps), and the longest period, delay
/// or threshold. Lanes count steps in f32, which is exact only so far.
pub const MAX_STEPS: usize = 4_000_000;
