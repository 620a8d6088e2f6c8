//! The tensor back end, on libtorch's CPU device or a CUDA card.
//!
//! One small network cannot fill a card, so every launch holds many models or many thousands of episodes. Nothing
//! here draws a random number: all draws and initial weights come from the host, and are the CPU back end's.

mod device;
mod trainer;

use tch::{Device, TchError};

pub use device::Gpu;

use crate::closed_loop::Flights;
use crate::engine::{Backend, Host};
use crate::math::simd::InstructionSet;
use crate::rollout::{Predictions, RollOut};
use crate::training::{TrainJob, Trained};
use crate::{Appetite, Control, Error, Hardware};

/// What a default episode takes in a batch. It only sizes the shards.
const EPISODE_BYTES: f64 = 2e4;

/// The tensor back end. A cell's last digits depend on what it was batched with.
pub struct TorchEngine {
    host: Host,
    device: Device,
    /// The bytes that one batch may take on the device.
    budget: f64,
    /// Batches of more lanes, or of more rows an update, fail as if the memory had run out.
    #[cfg(test)]
    pub(crate) pretended_limit: usize,
}

impl TorchEngine {
    /// An engine on libtorch's CPU device. `set` is for the host's part of the work.
    pub fn on_cpu(set: InstructionSet) -> Result<Self, Error> {
        tch::set_num_threads(1);
        let appetite = Hardware::TorchOnCpu.appetite();
        let budget = appetite.bytes.unwrap_or(f64::INFINITY);
        Self::new(Host::new("torch on the CPU".to_owned(), appetite, set), Device::Cpu, budget)
    }

    /// An engine on a card. Its calls are sized to half of the memory that is free there now, and to half of the
    /// `host_bytes` that the process may use beside its libraries.
    pub fn on_gpu(gpu: Gpu, host_bytes: f64, set: InstructionSet) -> Result<Self, Error> {
        let (card, most) = (gpu.open()?, Hardware::TorchOnGpu.appetite());
        let budget = card.free_bytes as f64 / 2.0;
        let appetite = Appetite {
            episodes: ((budget / EPISODE_BYTES) as usize).clamp(1024, most.episodes),
            bytes: most.bytes.map(|bytes| bytes.min(budget).min(host_bytes / 2.0)),
            ..most
        };
        let description = format!("torch on cuda:{} ({}, {:.1} GB free)", card.index, card.name, 2e-9 * budget);
        Self::new(Host::new(description, appetite, set), Device::Cuda(card.index), budget)
    }

    fn new(host: Host, device: Device, budget: f64) -> Result<Self, Error> {
        device::check_true_f32(device)?;
        Ok(Self {
            host,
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

impl Backend for TorchEngine {
    fn host(&self) -> &Host {
        &self.host
    }

    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>> {
        stack::train(self, jobs, control)
    }

    fn fly(&self, cells: &[&Flights], control: &Control) -> Result<(), Error> {
        flight::fly(self, cells, control)
    }

    fn predict(&self, roll_out: &RollOut, control: &Control) -> Result<Predictions, Error> {
        roll_out::predict(self, roll_out, control)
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

/// Does `work` on all of `range`, or, if the memory runs out, on each half in turn, and so on.
fn halving(
    range: std::ops::Range<usize>,
    work: &mut impl FnMut(std::ops::Range<usize>) -> Result<(), Error>,
) -> Result<(), Error> {
    match work(range.clone()) {
        Err(Error::OutOfMemory(_)) if range.len() > 1 => {
            let middle = range.start + range.len() / 2;
            halving(range.start..middle, work)?;
            halving(middle..range.end, work)
        }
        done => done,
    }
}

/// Sorts `items` into classes of equal keys, keeping their order within each.
fn classes<T, K: PartialEq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut classes: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match classes.iter_mut().find(|(other, _)| *other == key) {
            Some((_, class)) => class.push(item),
            None => classes.push((key, vec![item])),
        }
    }
    classes.into_iter().map(|(_, class)| class).collect()
}
