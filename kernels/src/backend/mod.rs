//! The back ends, which run programs and train networks. They know no plant, link or study.
//!
//! To add one, implement [`Backend`] in a folder of its own.

pub(crate) mod cpu;
mod job;
#[cfg(feature = "torch")]
pub(crate) mod torch;
mod trainer;

use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use job::{EpisodeSet, Job, Results, Sink};
pub(crate) use trainer::{Dataset, Member, Trainer, Update, UpdateChunk};

use crate::Error;
use crate::network::Objective;

/// What runs programs and trains networks. Results depend on the work alone, never on what else is in the same call.
pub(crate) trait Backend: Send + Sync {
    /// The device in words, for logs.
    fn describe(&self) -> String;

    fn batch_limits(&self) -> BatchLimits;

    /// Runs every job, and hands each episode's results to `sink` exactly once, in any order.
    fn run(&self, jobs: &[Job], threads: Threads, stop: Stop, sink: Sink) -> Result<(), Error>;

    /// Starts to train `members` side by side.
    fn trainer(&self, objective: &Objective, members: Vec<Member>) -> Result<Box<dyn Trainer>, Error>;

    /// Runs one job, and gives its results in the order of its episodes.
    fn collect(&self, job: Job, threads: Threads, stop: Stop) -> Result<Vec<Results>, Error> {
        let collected = std::sync::Mutex::new(Vec::new());
        self.run(&[job], threads, stop, &|_, results| collected.lock().expect("pushing never panics").push(results))?;
        let mut collected = collected.into_inner().expect("pushing never panics");
        collected.sort_by_key(|results: &Results| results.episodes.start);
        Ok(collected)
    }
}

/// The threads that a call may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threads {
    /// Only the calling one, as while other threads wait for the result.
    Caller,
    /// Those of the rayon pool.
    Pool,
}

/// A flag that asks a running call to end soon.
#[derive(Clone, Copy)]
pub struct Stop<'a>(pub &'a AtomicBool);

impl Stop<'_> {
    /// A flag that is never set.
    pub fn never() -> Stop<'static> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Stop(&NEVER)
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        if self.0.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// How much work keeps a back end busy.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimits {
    /// Models that one call should train. With more than one, the back end trains them side by side.
    pub models: usize,
    /// Episodes, over all cells, that one call should simulate, unless they take long.
    pub episodes: usize,
    /// The bytes that the models or the episodes of one call may take together, if they are all held at once.
    pub bytes: Option<f64>,
    /// Whether each thread should make calls of its own. Otherwise one call at a time fills the device.
    pub call_per_thread: bool,
}

impl BatchLimits {
    /// Those of the torch back end on libtorch's CPU device. A plan needs them even where that back end is not built.
    pub(crate) const TENSORS_ON_CPU: Self =
        Self { models: 4, episodes: 4096, bytes: Some(2.5e8), call_per_thread: true };
    /// The most that it takes on a card.
    pub(crate) const TENSORS_ON_GPU: Self =
        Self { models: 256, episodes: 1 << 19, bytes: Some(4e9), call_per_thread: false };

    /// The calls that a process of so many threads should make at once.
    pub fn calls(&self, threads: usize) -> usize {
        if self.call_per_thread { threads } else { 1 }
    }

    /// The bytes of a call, at most, if its largest cell or training needs `largest` on its own.
    pub fn task_bytes(&self, largest: f64) -> f64 {
        largest + self.bytes.unwrap_or(0.0)
    }
}

/// Does `work` on all of `range`, or, if the memory runs out, on each half in turn, and so on.
pub(crate) fn halving(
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
pub(crate) fn classes<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut indices = std::collections::HashMap::new();
    let mut classes: Vec<Vec<T>> = Vec::new();
    for item in items {
        let index = *indices.entry(key(&item)).or_insert(classes.len());
        classes.resize_with(classes.len().max(index + 1), Vec::new);
        classes[index].push(item);
    }
    classes
}
