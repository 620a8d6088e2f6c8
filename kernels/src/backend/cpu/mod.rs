//! The CPU back end: an interpreter of programs over SIMD vectors, and dense layers for networks.
//!
//! It works on the rayon pool that it is called from, and gives the same bits with any number of threads and on any
//! instruction set.

mod backward;
mod batch;
mod dense;
mod forward;
mod interpreter;
mod tile;
mod trainer;

pub(crate) use backward::Backpropagation;
pub(crate) use forward::{Inference, PackedNetwork};
pub(crate) use interpreter::Evaluator;

use super::{Backend, BatchLimits, Job, Member, Sink, Stop, Threads, Trainer};
use crate::Error;
use crate::math::simd::InstructionSet;
use crate::network::Objective;

/// The CPU back end on one instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(pub InstructionSet);

impl Cpu {
    pub const BATCH_LIMITS: BatchLimits =
        BatchLimits { models: 1, episodes: tile::LANES_WITH_CALLS, bytes: None, call_per_thread: true };
}

impl Backend for Cpu {
    fn describe(&self) -> String {
        format!("cpu ({})", self.0)
    }

    fn batch_limits(&self) -> BatchLimits {
        Self::BATCH_LIMITS
    }

    fn run(&self, jobs: &[Job], threads: Threads, stop: Stop, sink: Sink) -> Result<(), Error> {
        tile::run(self.0, jobs, threads, stop, sink)
    }

    fn trainer(&self, objective: &Objective, members: Vec<Member>) -> Result<Box<dyn Trainer>, Error> {
        Ok(Box::new(trainer::CpuTrainer::new(self.0, objective, members)))
    }
}
