//! What the leader and the other ranks say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::invocation::Invocation;
use crate::execute::Task;
use crate::launch::workers::Report;
use crate::placement::Placement;
use crate::store::Frozen;

/// Reports stay below the size up to which MPI sends without waiting, so two ranks never wait for each other.
const LONGEST_CAUSE: usize = 500;

/// From the leader to a rank.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Start a pool for this run.
    Start(Box<RunSetup>),
    /// Do this task, and report under this number.
    Do(usize, Task),
    /// Answer with [`Answer::Alive`].
    Ping,
    /// Store what is finished, and end every task.
    Stop,
    /// The run is over: end the pool.
    Finish,
    /// The job is over: answer with [`Answer::Leaving`], and exit.
    Leave,
}

/// What a rank needs to do the tasks of a run.
#[derive(Serialize, Deserialize)]
pub struct RunSetup {
    pub dir: PathBuf,
    /// A file that the leader has just made in `dir`.
    pub token: PathBuf,
    pub frozen: Frozen,
    pub placement: Placement,
    pub peak_bytes: f64,
    /// The folder that this rank writes its parts to.
    pub part_folder: String,
}

/// From a rank to the leader.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// A rank's first message.
    Hello { host: String, invocation: Invocation },
    /// Its pool has started.
    Ready { slots: usize, threads: usize },
    /// Its pool cannot start, for this reason.
    Unable(String),
    /// News of a task, or of a signal.
    Report(Report),
    /// `stalled` says that it has tasks, and that none has advanced since the last ping.
    Alive { stalled: bool },
    /// A rank's last message.
    Leaving,
}

/// A cause of failure that fits a report.
pub fn shortened(cause: &str) -> String {
    cause.chars().take(LONGEST_CAUSE).collect()
}
