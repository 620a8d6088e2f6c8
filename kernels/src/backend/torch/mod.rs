//! The torch back end, on libtorch's CPU device or a CUDA card.
//!
//! One small network cannot fill a card, so every launch holds many models or many thousands of episodes. Nothing
//! here draws a random number: all draws and initial weights come from the host, and are the CPU back end's.

mod device;
mod inputs;
mod lanes;
mod network;
mod run;
mod trainer;
mod walker;

use tch::{Device, TchError};

pub use device::Gpu;

use super::cpu::Cpu;
use super::{Backend, BatchLimits, Job, Member, Sink, Stop, Threads, Trainer};
use crate::Error;
use crate::math::simd::InstructionSet;
use crate::network::Objective;

/// What a default episode takes in a batch. It only sizes the shards.
const EPISODE_BYTES: f64 = 2e4;

pub(crate) struct Torch {
    description: String,
    limits: BatchLimits,
    /// What makes the draws.
    host: Cpu,
    device: Device,
    /// The bytes that one batch may take on the device.
    budget: f64,
    /// Batches of more lanes, or of more rows an update, fail as if the memory had run out.
    #[cfg(test)]
    pub pretended_limit: usize,
}

impl Torch {
    pub fn on_cpu(set: InstructionSet) -> Result<Self, Error> {
        tch::set_num_threads(1);
        let limits = BatchLimits::TENSORS_ON_CPU;
        Self::new("torch on the CPU".to_owned(), limits, set, Device::Cpu, limits.bytes.unwrap_or(f64::INFINITY))
    }

    pub fn on_gpu(gpu: Gpu, host_bytes: f64, set: InstructionSet) -> Result<Self, Error> {
        let card = gpu.open()?;
        let most = BatchLimits::TENSORS_ON_GPU;
        let budget = card.free_bytes as f64 / 2.0;
        let limits = BatchLimits {
            episodes: ((budget / EPISODE_BYTES) as usize).clamp(1024, most.episodes),
            bytes: most.bytes.map(|bytes| bytes.min(budget).min(host_bytes / 2.0)),
            ..most
        };
        let description = format!("torch on cuda:{} ({}, {:.1} GB free)", card.index, card.name, 2e-9 * budget);
        Self::new(description, limits, set, Device::Cuda(card.index), budget)
    }

    fn new(
        description: String,
        limits: BatchLimits,
        set: InstructionSet,
        device: Device,
        budget: f64,
    ) -> Result<Self, Error> {
        device::check_true_f32(device)?;
        Ok(Self {
            description,
            limits,
            host: Cpu(set),
            device,
            budget,
            #[cfg(test)]
            pretended_limit: usize::MAX,
        })
    }

    /// Begins a batch of `size` lanes or rows on this thread.
    fn enter(&self, _size: usize) -> Result<(), Error> {
        // Asking makes this thread's OpenMP and MKL follow the process's setting.
        tch::get_num_threads();
        #[cfg(test)]
        if _size > self.pretended_limit {
            let _ = tch::Tensor::f_empty([1 << 58], (tch::Kind::Float, self.device))?;
        }
        Ok(())
    }
}

impl Backend for Torch {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn batch_limits(&self) -> BatchLimits {
        self.limits
    }

    fn run(&self, jobs: &[Job], threads: Threads, stop: Stop, sink: Sink) -> Result<(), Error> {
        run::run(self, jobs, threads, stop, sink)
    }

    fn trainer(&self, objective: &Objective, members: Vec<Member>) -> Result<Box<dyn Trainer>, Error> {
        Ok(Box::new(trainer::TorchTrainer::new(self, objective, members)?))
    }
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        // The rest is a C++ stack trace.
        let message = error.to_string().lines().next().unwrap_or_default().to_owned();
        let exhausted = ["out of memory", "can't allocate memory", "ALLOC_FAILED"];
        if exhausted.iter().any(|words| message.contains(words)) {
            Self::OutOfMemory(message)
        } else {
            Self::Device(message)
        }
    }
}
