//! What a back end offers to the runner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::agent::{Agent, Ppo};
use crate::memo::Memo;
use crate::rollout::{Predictions, RollOut};
use crate::simd::InstructionSet;
use crate::studies::{closed_loop, horizon, policy, uncertainty};
use crate::training::{Checkpoint, TrainJob, Trained};
use crate::trigger::Calibration;

/// A back end. Results depend on the work alone, never on what else is in the same call.
pub trait Engine: Send + Sync {
    /// The device in words, for logs.
    fn describe(&self) -> String;

    /// How to cut work for this engine.
    fn appetite(&self) -> Appetite;

    /// Trains each job's model. A job that is stopped has been checkpointed first.
    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>>;

    /// The closed-loop and tracking studies. Outcomes are in the order of the groups and their cells.
    fn closed_loop(
        &self,
        groups: &[closed_loop::Group],
        control: &Control,
    ) -> Result<Vec<Vec<closed_loop::Outcome>>, Error>;

    /// The horizon study. Outcomes are in the order of the cells.
    fn horizon(&self, group: &horizon::Group, control: &Control) -> Result<Vec<horizon::Outcome>, Error>;

    /// The uncertainty study.
    fn uncertainty(&self, cell: &uncertainty::Cell, control: &Control) -> Result<uncertainty::Outcome, Error>;

    /// The policy study.
    fn policy(&self, cell: &policy::Cell, control: &Control) -> Result<policy::Outcome, Error>;
}

/// The three heavy jobs that a back end does in its own way. The studies are written once, on top of them.
pub(crate) trait Backend: Send + Sync {
    fn host(&self) -> &Host;
    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>>;
    /// Flies all episodes of `cells`, in which those of a group are adjacent, and books them in their tallies.
    fn fly(&self, cells: &[&closed_loop::Flights], control: &Control) -> Result<(), Error>;
    /// Rolls a model out, on the calling thread.
    fn predict(&self, roll_out: &RollOut, control: &Control) -> Result<Predictions, Error>;
}

/// What every back end has on the CPU.
pub(crate) struct Host {
    pub description: String,
    pub appetite: Appetite,
    /// For the light work: data, warm-ups, held-out sets.
    pub set: InstructionSet,
    /// The cells of one model come in several calls, which share these.
    pub calibrations: Memo<Option<Calibration>>,
    pub curves: Memo<Result<Vec<f64>, crate::Status>>,
}

impl Host {
    pub fn new(description: String, appetite: Appetite, set: InstructionSet) -> Self {
        // Calls come model by model, so few are in use at a time: at most one a thread.
        let models = std::thread::available_parallelism().map_or(1, usize::from) + 2;
        Self { description, appetite, set, calibrations: Memo::new(models), curves: Memo::new(64 * models) }
    }
}

impl<B: Backend> Engine for B {
    fn describe(&self) -> String {
        self.host().description.clone()
    }

    fn appetite(&self) -> Appetite {
        self.host().appetite
    }

    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>> {
        Backend::train(self, jobs, control)
    }

    fn closed_loop(
        &self,
        groups: &[closed_loop::Group],
        control: &Control,
    ) -> Result<Vec<Vec<closed_loop::Outcome>>, Error> {
        closed_loop::run(self, groups, control)
    }

    fn horizon(&self, group: &horizon::Group, control: &Control) -> Result<Vec<horizon::Outcome>, Error> {
        horizon::run(self, group, control)
    }

    fn uncertainty(&self, cell: &uncertainty::Cell, control: &Control) -> Result<uncertainty::Outcome, Error> {
        uncertainty::run(self, cell, control)
    }

    fn policy(&self, cell: &policy::Cell, control: &Control) -> Result<policy::Outcome, Error> {
        policy::run(self.host().set, cell, control)
    }
}

/// How much work keeps an engine busy.
#[derive(Clone, Copy, Debug)]
pub struct Appetite {
    /// Models that one call to [`Engine::train`] should hold.
    pub models: usize,
    /// Episodes, over all cells and groups, that one call to [`Engine::closed_loop`] should hold, unless they take long.
    pub episodes: usize,
    /// The bytes that the models or the episodes of one call may take together, if they are all held at once.
    pub bytes: Option<f64>,
    /// Whether each thread should make calls of its own. Otherwise one call at a time fills the device.
    pub call_per_thread: bool,
}

impl Appetite {
    /// The calls that a process of so many threads should make at once.
    pub fn calls(&self, threads: usize) -> usize {
        if self.call_per_thread { threads } else { 1 }
    }

    /// The bytes of a call, at most, if its largest cell or training needs `largest` on its own.
    pub fn task_bytes(&self, largest: f64) -> f64 {
        largest + self.bytes.unwrap_or(0.0)
    }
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
    /// Receives the index of a training job and its result, as soon as there is one.
    pub trained: &'a (dyn Fn(usize, &Trained) + Sync),
    /// Receives the index of a training job and the share of it that is done.
    pub progress: &'a (dyn Fn(usize, f64) + Sync),
    /// Supplies the agent of a [`crate::Behaviour::Ppo`]: a stored one, or one from [`Agent::train`], which uses
    /// only the calling thread. It is asked often, and should keep what it has supplied.
    pub agent: &'a (dyn Fn(&Ppo) -> Result<Arc<Agent>, Error> + Sync),
}

impl Control<'_> {
    /// Runs to the end, unobserved.
    pub fn none() -> Control<'static> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        static AGENTS: Memo<Agent> = Memo::new(16);
        Control {
            stop: &NEVER,
            checkpoint_every: Duration::MAX,
            checkpoint: &|_, _| {},
            trained: &|_, _| {},
            progress: &|_, _| {},
            agent: &|ppo| AGENTS.get(format!("{ppo:?}"), || Agent::train(ppo, InstructionSet::best(), &NEVER)),
        }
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
    /// Even the smallest batch does not fit in the device's memory.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The device is missing or failed, or the caller could not supply an agent.
    #[error("{0}")]
    Device(String),
}
