//! The numerics of wmsweep: plants, the link, world models, their training and the studies.
//!
//! Plain descriptions of work ([`Training`], [`closed_loop::Group`]) go into an [`Engine`], and numbers come
//! out. Nothing here knows of files, grids or launchers.

pub mod closed_loop;
mod cpu;
mod engine;
mod episodes;
mod heldout;
mod lane;
mod link;
mod model;
mod plant;
mod random;
mod simd;
mod training;

pub use cpu::CpuEngine;
pub use engine::{Appetite, Control, Engine, Error};
pub use link::{Channel, Clock, Link, StationaryAge};
pub use model::{Model, Shape, WeightsError};
pub use plant::{Behaviour, Env, Uav};
pub use simd::{InstructionSet, InstructionSetError};
pub use training::{Checkpoint, EpochLoss, Schedule, TrainJob, Trained, Training};

/// Part of the identity of all stored work. Raise it whenever the same inputs give other bits.
pub const NUMERICS_VERSION: u32 = 1;

/// The most steps in each part of an episode (warm-up, link warm-up, measured steps), and the longest period.
/// Lanes count steps in f32, which is exact only so far.
pub const MAX_STEPS: usize = 4_000_000;
