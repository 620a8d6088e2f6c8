//! The threads of one process, each taking tasks from a queue.
//!
//! Tasks are not rayon jobs: a thread that waits inside one task could then pick up another whole one, and bury the
//! first under it. Instead every thread of a pool runs a loop that takes tasks, and when there is none it lends a hand
//! inside those that are running. One large cell therefore uses all threads, and so does the tail of a run.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Barrier, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use tracing::info;

use super::workers::{Report, Workers};
use crate::execute::{Executor, Task};
use crate::machine::NodeShare;
use crate::words::counted;

/// How long an idle thread waits before it looks again for a task to help with. The wait doubles up to the second.
const LOOK_AGAIN: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(2)];

/// A pool of threads with an executor.
pub(super) struct WorkerPool {
    shared: Arc<Shared>,
    reports: Receiver<Report>,
    slots: usize,
    assigned: usize,
    _pool: rayon::ThreadPool,
}

struct Shared {
    executor: Executor,
    queue: Mutex<Queue>,
    changed: Condvar,
    stop: AtomicBool,
    reports: Sender<Report>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(usize, Task)>,
    running: usize,
    closed: bool,
}

impl WorkerPool {
    /// Starts `threads` threads. Fewer tasks than that run at once if the back end wants it so, or if the memory
    /// of `node_share` is too little for them. `peak_bytes` is what the largest cell or training needs.
    pub fn new(executor: Executor, threads: usize, node_share: NodeShare, peak_bytes: f64) -> Result<WorkerPool> {
        let limits = executor.evaluator.batch_limits();
        let memory = node_share.memory_beside(limits.library_bytes);
        let fitting = (0.8 * memory / limits.task_bytes(peak_bytes)) as usize;
        let wanted = limits.calls(threads);
        let slots = fitting.clamp(1, wanted);
        if slots < wanted {
            info!("the memory here holds only {} at a time", counted(slots, "task"));
        }
        let (sender, reports) = channel();
        let (queue, changed, stop) = Default::default();
        let shared = Arc::new(Shared { executor, queue, changed, stop, reports: sender });
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        // No thread may take a task before all have entered their loops, or one might enter its own inside a task.
        let worker = Arc::clone(&shared);
        let entered = Barrier::new(threads);
        pool.spawn_broadcast(move |_| {
            entered.wait();
            worker.work();
        });
        Ok(WorkerPool { shared, reports, slots, assigned: 0, _pool: pool })
    }
}

#[cfg(feature = "mpi")]
impl WorkerPool {
    /// Whether it has no task.
    pub fn is_idle(&self) -> bool {
        self.assigned == 0
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no panic while the queue is held")
    }

    fn work(&self) {
        let mut pause = LOOK_AGAIN[0];
        loop {
            let mut queue = self.queue();
            if let Some((id, task)) = queue.waiting.pop_front() {
                queue.running += 1;
                drop(queue);
                self.changed.notify_all();
                let progress = |share| drop(self.reports.send(Report::Progress(id, share)));
                let ending = self.executor.run(&task, &self.stop, &progress);
                self.queue().running -= 1;
                let _ = self.reports.send(Report::Ended(id, ending));
            } else if queue.closed {
                return;
            } else if queue.running == 0 {
                drop(self.changed.wait(queue));
            } else {
                drop(self.changed.wait_timeout(queue, pause));
                pause = (2 * pause).min(LOOK_AGAIN[1]);
                while self.queue().waiting.is_empty() && rayon::yield_now() == Some(rayon::Yield::Executed) {
                    pause = LOOK_AGAIN[0];
                }
            }
        }
    }
}

impl Workers for WorkerPool {
    fn slots(&self) -> usize {
        self.slots
    }

    fn has_room(&self) -> bool {
        self.assigned < self.slots
    }

    fn assign(&mut self, id: usize, task: &Task) {
        self.assigned += 1;
        self.shared.queue().waiting.push_back((id, task.clone()));
        self.shared.changed.notify_one();
    }

    fn next_report(&mut self, wait: Duration) -> Option<Report> {
        let report = self.reports.recv_timeout(wait).ok()?;
        self.assigned -= usize::from(matches!(report, Report::Ended(..)));
        Some(report)
    }

    fn part_folders(&self) -> Vec<String> {
        vec![self.shared.executor.part_folder.clone()]
    }

    fn stop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.stop();
        self.shared.queue().closed = true;
        self.shared.changed.notify_all();
    }
}
