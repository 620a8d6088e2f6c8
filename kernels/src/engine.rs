//! What a back end offers to the runner.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::closed_loop::{Group, Outcome};
use crate::training::{Checkpoint, TrainJob, Trained};

/// A back end. Results depend on the work alone, never on what else is in the same call.
pub trait Engine: Send + Sync {
    /// The back end and kind of device, as part of the identity of its results: `cpu`, `torch-cpu` or `torch-cuda`.
    fn identity(&self) -> &'static str;

    /// The device in words, for logs.
    fn describe(&self) -> String;

    /// How to cut work for this engine.
    fn appetite(&self) -> Appetite;

    /// Trains each job's model. A job that is stopped has been checkpointed first.
    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>>;

    /// Flies every cell of every group, and gives the outcomes in the same order.
    fn closed_loop(&self, groups: &[Group], control: &Control) -> Result<Vec<Vec<Outcome>>, Error>;
}

/// How much work keeps an engine busy.
#[derive(Clone, Copy, Debug)]
pub struct Appetite {
    /// Models that one call to [`Engine::train`] should hold.
    pub models: usize,
    /// Episodes, over all cells and groups, that one call to [`Engine::closed_loop`] should hold at least.
    pub episodes: usize,
    /// Whether each thread should make calls of its own. Otherwise one call at a time fills the device.
    pub call_per_thread: bool,
}

/// The caller's hold on a running call.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    /// Once set, the call soon ends with [`Error::Stopped`].
    pub stop: &'a AtomicBool,
    /// The time between the checkpoints of a model.
    pub checkpoint_every: Duration,
    /// Receives the index of a training job and the state that it can resume from.
    pub checkpoint: &'a (dyn Fn(usize, &Checkpoint) + Sync),
    /// Receives the index of a training job and the share of it that is done.
    pub progress: &'a (dyn Fn(usize, f64) + Sync),
}

impl Control<'_> {
    /// Runs to the end, unobserved.
    pub fn none() -> Control<'static> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Control { stop: &NEVER, checkpoint_every: Duration::MAX, checkpoint: &|_, _| {}, progress: &|_, _| {} }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// Why a call gave no result. A model that diverges, or a cell without survivors, is a result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// [`Control::stop`] was set.
    #[error("stopped")]
    Stopped,
    /// The inputs do not belong together.
    #[error("{0}")]
    Mismatch(String),
    /// The device is missing, or failed.
    #[error("{0}")]
    Device(String),
}
