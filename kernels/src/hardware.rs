//! What work takes on each back end. None of it needs libtorch or a card, so a plan can be made on any machine.
//!
//! Work has one unit everywhere: the time of a multiply-add of a large product on one core of the CPU back end.

use crate::backend::BatchLimits;
use crate::backend::cpu::Cpu;
use crate::closed_loop::LoopCell;
use crate::model::Shape;
use crate::scenario::Scenario;
use crate::training::Training;

/// Units of work a second, roughly.
pub const NOMINAL_RATE: f64 = 5e10;

/// A step of plant, link and statistics on tensors, in the device's multiply-adds: each operation is a pass of its own.
const TENSOR_STEP: f64 = 4000.0;

/// A back end on a kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// The CPU back end.
    Simd,
    /// libtorch's CPU device.
    TorchOnCpu,
    /// libtorch on a card.
    TorchOnGpu,
}

impl Hardware {
    /// How to cut work for it. An engine that finds little memory wants less.
    pub fn batch_limits(self) -> BatchLimits {
        match self {
            Self::Simd => Cpu::BATCH_LIMITS,
            Self::TorchOnCpu => BatchLimits::TENSORS_ON_CPU,
            Self::TorchOnGpu => BatchLimits::TENSORS_ON_GPU,
        }
    }

    /// The host's memory that its libraries take.
    pub fn library_bytes(self) -> f64 {
        match self {
            Self::Simd => 0.0,
            Self::TorchOnCpu => 5e8,
            Self::TorchOnGpu => 3e9,
        }
    }

    /// Whether each operation is a pass over whole tensors.
    fn uses_tensors(self) -> bool {
        match self {
            Self::Simd => false,
            Self::TorchOnCpu | Self::TorchOnGpu => true,
        }
    }

    /// The work of one of the device's multiply-adds. A card's is assumed, on the slow side.
    fn pace(self) -> f64 {
        match self {
            Self::Simd => 1.0,
            Self::TorchOnCpu => 2.5,
            Self::TorchOnGpu => 0.01,
        }
    }

    /// The work of a training, in a full stack.
    pub fn training_cost(self, training: &Training) -> f64 {
        // The host records the data.
        let on_host = Training { epochs: 0, ..training.clone() }.cost();
        on_host + self.pace() * (training.cost() - on_host)
    }

    /// The bytes that a training needs, on the host and the device together, at most.
    pub fn training_memory(self, training: &Training) -> f64 {
        if !self.uses_tensors() {
            return training.memory();
        }
        // The device has a copy of the data and the optimiser's temporaries, and autograd keeps each layer of a batch.
        let Training { hidden, latent, batch, .. } = *training;
        let rows = training.most_transitions().min(batch as f64);
        2.0 * training.memory() + 4.0 * rows * (24 * hidden + 12 * latent) as f64
    }

    /// The work of a cell's episodes.
    pub fn cell_cost(self, cell: &LoopCell, scenario: &Scenario, model: Option<Shape>) -> f64 {
        if !self.uses_tensors() {
            return cell.cost(scenario, model);
        }
        // Every lane takes every step, and every belief goes through the model, whether or not a packet came.
        let beliefs = 1.0 + cell.advanced_packets(scenario) as f64;
        let step = TENSOR_STEP * (1.0 + beliefs / 8.0) + beliefs * model.map_or(0.0, |shape| shape.prediction_cost());
        self.pace() * cell.episodes as f64 * scenario.link_steps() as f64 * step
    }

    /// The work of a roll-out that takes `on_one_core` on the CPU back end. A card is given one at a time, and the host
    /// digests it, so it gains little.
    pub fn roll_out_cost(self, on_one_core: f64) -> f64 {
        on_one_core * self.pace().max(0.25)
    }
}
