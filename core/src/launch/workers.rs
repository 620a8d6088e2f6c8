//! The threads or ranks that do tasks, as the schedule sees them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::execute::{Ending, Task};

/// What a worker tells the schedule.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Report {
    /// This share of a task is done.
    Progress(usize, f64),
    /// A task has ended.
    Ended(usize, Ending),
    /// A signal has asked the worker's process to stop.
    Signalled,
    /// A worker has stopped answering, for this reason, and its tasks will never end.
    Lost(String),
}

/// The threads or ranks that the schedule hands tasks to.
pub(super) trait Workers {
    /// How many tasks they do at once.
    fn slots(&self) -> usize;

    /// Whether they can take another task now.
    fn has_room(&self) -> bool;

    /// Starts a task, whose reports will carry `id`.
    fn assign(&mut self, id: usize, task: &Task);

    /// The next report, if one comes within about `wait`.
    fn next_report(&mut self, wait: Duration) -> Option<Report>;

    /// The folders of parts that they write to.
    fn part_folders(&self) -> Vec<String>;

    /// Tells all running tasks to store what they have and end.
    fn stop(&mut self);
}
