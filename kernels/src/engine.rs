//! A back end, ready for the runner. Training and each study add their own methods to [`Engine`].

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::backend::cpu::Cpu;
use crate::backend::{Backend, BatchLimits};
use crate::math::simd::InstructionSet;
use crate::memo::Memo;

/// A back end, with the results that its calls share. Results depend on the work alone, never on what else is in a call.
pub struct Engine {
    /// For the light work: data, warm-ups and held-out sets.
    pub(crate) host: Cpu,
    /// For the heavy work: training, the link and roll-outs.
    pub(crate) device: Box<dyn Backend>,
    memos: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Engine {
    /// The CPU back end. It gives the same bits with any number of threads and on any instruction set.
    pub fn cpu(set: InstructionSet) -> Self {
        Self::new(set, Cpu(set))
    }

    /// The torch back end on libtorch's CPU device. A cell's last digits depend on what it was batched with.
    ///
    /// # Errors
    ///
    /// If libtorch does not compute in true f32.
    #[cfg(feature = "torch")]
    pub fn torch_on_cpu(set: InstructionSet) -> Result<Self, crate::Error> {
        Ok(Self::new(set, crate::backend::torch::Torch::on_cpu(set)?))
    }

    /// The torch back end on a card. Its calls are sized to half of the memory that is free there now, and to half of
    /// the `host_bytes` that the process may use beside its libraries.
    ///
    /// # Errors
    ///
    /// If the card is missing or fails.
    #[cfg(feature = "torch")]
    pub fn torch_on_gpu(gpu: crate::Gpu, host_bytes: f64, set: InstructionSet) -> Result<Self, crate::Error> {
        Ok(Self::new(set, crate::backend::torch::Torch::on_gpu(gpu, host_bytes, set)?))
    }

    pub(crate) fn new(set: InstructionSet, device: impl Backend + 'static) -> Self {
        Self { host: Cpu(set), device: Box::new(device), memos: Mutex::default() }
    }

    /// The device in words, for logs.
    pub fn describe(&self) -> String {
        self.device.describe()
    }

    /// How to cut work for this engine.
    pub fn batch_limits(&self) -> BatchLimits {
        self.device.batch_limits()
    }

    /// The engine's one memo from `K` to `T`, which keeps `per_model` values for each model that can be in use at once.
    pub(crate) fn memo<K, T>(&self, per_model: usize) -> Arc<Memo<K, T>>
    where
        K: PartialEq + Send + 'static,
        T: Send + Sync + 'static,
    {
        let mut memos = self.memos.lock().unwrap_or_else(PoisonError::into_inner);
        let memo = memos.entry(TypeId::of::<Memo<K, T>>()).or_insert_with(|| {
            // Calls come model by model, so few are in use at a time: at most one a thread.
            let models = std::thread::available_parallelism().map_or(1, usize::from) + 2;
            Arc::new(Memo::<K, T>::new(per_model * models))
        });
        memo.clone().downcast().expect("a memo is kept under its own type")
    }
}
