//! Handing tasks to workers on demand, the longest chain first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use tracing::{error, info};

use super::progress::Progress;
use super::workers::{Report, Workers};
use crate::execute::{Ending, Task};
use crate::grid::Grid;
use crate::plan::Planned;
use crate::signals::{self, Interrupted};
use crate::store::{Failure, Run, Store};
use crate::words::counted;

/// How often the loop looks for a signal when no worker reports.
const TICK: Duration = Duration::from_millis(50);
/// How long stopped workers get to store what they have.
pub(super) const GRACE: Duration = Duration::from_secs(20);

/// The tasks that can start, and those that wait for others.
struct Schedule<'a> {
    tasks: &'a [Planned],
    followers: Vec<Vec<usize>>,
    /// The work of each task and of the longest chain that waits for it.
    chains: Vec<u64>,
    ready: BinaryHeap<(u64, Reverse<usize>)>,
}

impl<'a> Schedule<'a> {
    fn new(tasks: &'a [Planned]) -> Self {
        let mut followers = vec![Vec::new(); tasks.len()];
        let mut chains = vec![0u64; tasks.len()];
        for (id, task) in tasks.iter().enumerate().rev() {
            chains[id] = chains[id].saturating_add(task.cost as u64);
            if let Some(earlier) = task.after {
                followers[earlier].push(id);
                chains[earlier] = chains[earlier].max(chains[id]);
            }
        }
        let ready =
            (0..tasks.len()).filter(|&id| tasks[id].after.is_none()).map(|id| (chains[id], Reverse(id))).collect();
        Schedule { tasks, followers, chains, ready }
    }

    fn next(&mut self) -> Option<usize> {
        self.ready.pop().map(|(_, Reverse(id))| id)
    }

    fn done(&mut self, id: usize) {
        self.ready.extend(self.followers[id].iter().map(|&next| (self.chains[next], Reverse(next))));
    }

    /// The points of the cells that a task and those that wait for it would compute.
    fn points(&self, id: usize) -> Vec<u32> {
        let own = if let Task::Shard { points, .. } = &self.tasks[id].task { points.as_slice() } else { &[] };
        own.iter().copied().chain(self.followers[id].iter().flat_map(|&next| self.points(next))).collect()
    }
}

/// Has `workers` do all `tasks`. One that fails is recorded, and holds up only those that need its result.
pub(super) fn execute(
    tasks: &[Planned],
    workers: &mut dyn Workers,
    grid: &Grid,
    store: &Store,
    run: &Run,
) -> Result<()> {
    let mut schedule = Schedule::new(tasks);
    let mut progress = Progress::new(tasks);
    let mut running = 0;
    let mut failures = Vec::new();
    let mut stopping: Option<(anyhow::Error, Instant)> = None;
    loop {
        let mut reason = signals::received().then(|| Interrupted.into());
        while stopping.is_none() && reason.is_none() && workers.has_room() {
            let Some(id) = schedule.next() else { break };
            workers.assign(id, &tasks[id].task);
            running += 1;
        }
        if running == 0 && schedule.ready.is_empty() && stopping.is_none() {
            break;
        }
        match workers.next_report(if running == 0 { Duration::ZERO } else { TICK }) {
            Some(Report::Progress(id, share)) => progress.advance(id, share),
            Some(Report::Signalled) => reason = Some(Interrupted.into()),
            Some(Report::Lost(cause)) => reason = Some(anyhow!(cause)),
            Some(Report::Ended(id, ending)) => {
                running -= 1;
                match ending {
                    Ending::Done => {
                        schedule.done(id);
                        progress.finish(id);
                    }
                    Ending::Stopped => reason = Some(Interrupted.into()),
                    // It says more than "stopped", which the other tasks of its process report.
                    Ending::Unstorable(cause) => match &mut stopping {
                        Some((reason, _)) => *reason = anyhow!(cause),
                        None => reason = Some(anyhow!(cause)),
                    },
                    Ending::Failed(cause) => {
                        let failure =
                            Failure { task: describe(grid, &tasks[id].task), cause, points: schedule.points(id) };
                        error!("{} failed: {}", failure.task, failure.cause);
                        reason = reason.or(store.record_failure(run, &failure).err());
                        failures.push(failure.cause);
                    }
                }
            }
            None => {}
        }
        progress.show();
        if let (None, Some(reason)) = (&stopping, reason) {
            info!("stopping, and storing what is finished");
            workers.stop();
            stopping = Some((reason, Instant::now()));
        }
        if let Some((reason, _)) = stopping.take_if(|(_, since)| running == 0 || since.elapsed() > GRACE) {
            return Err(reason);
        }
    }
    match failures.first() {
        Some(cause) => bail!("{} failed, the first with: {cause}", counted(failures.len(), "task")),
        None => Ok(()),
    }
}

fn describe(grid: &Grid, task: &Task) -> String {
    match task {
        Task::Train(points) => {
            format!("training {}, first for {}", counted(points.len(), "model"), grid.describe(points[0]))
        }
        Task::Shard { points, .. } => {
            format!("a shard of {}, from {}", counted(points.len(), "cell"), grid.describe(points[0]))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_chain_goes_first_and_nothing_starts_before_what_it_needs() {
        let task =
            |cost, after| Planned { task: Task::Shard { points: Vec::new(), admitted: Vec::new() }, cost, after };
        // Chains: 0 → 3 is 5 + 1, 1 → 4 → 5 is 2 + 3 + 4, and 2 alone is 7.
        let tasks =
            [task(5., None), task(2., None), task(7., None), task(1., Some(0)), task(3., Some(1)), task(4., Some(4))];
        let mut schedule = Schedule::new(&tasks);
        assert_eq!(std::iter::from_fn(|| schedule.next()).collect::<Vec<_>>(), [1, 2, 0]);
        schedule.done(0);
        schedule.done(1);
        assert_eq!(std::iter::from_fn(|| schedule.next()).collect::<Vec<_>>(), [4, 3]);
        schedule.done(4);
        assert_eq!(schedule.next(), Some(5));
    }
}
