//! Progress on stderr: a bar with an ETA on a terminal, an occasional plain line in a job's log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use tracing::info;

use crate::execute::Task;
use crate::logging;
use crate::plan::Planned;
use crate::words::count;

const LOG_EVERY: Duration = Duration::from_secs(60);
const BAR_STEPS: u64 = 100_000;

/// How far a list of tasks has come.
pub struct Progress<'a> {
    tasks: &'a [Planned],
    shares: Vec<f64>,
    /// Work, models and cells: done, and in all.
    work: [f64; 2],
    models: [usize; 2],
    cells: [usize; 2],
    bar: ProgressBar,
    logged: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(tasks: &'a [Planned]) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}").expect("a valid template");
        let bar = logging::BARS.add(ProgressBar::new(BAR_STEPS).with_style(style));
        let shares = vec![0.0; tasks.len()];
        let logged = Instant::now();
        let mut progress = Progress { tasks, shares, work: [0.0; 2], models: [0; 2], cells: [0; 2], bar, logged };
        for planned in tasks {
            progress.work[1] += planned.cost;
            progress.count(&planned.task, 1);
        }
        progress
    }

    fn count(&mut self, task: &Task, index: usize) {
        match task {
            Task::Train(points) => self.models[index] += points.len(),
            Task::Shard { points, .. } => self.cells[index] += points.len(),
        }
    }

    /// Task `id` has come this far.
    pub fn advance(&mut self, id: usize, share: f64) {
        self.work[0] += (share - std::mem::replace(&mut self.shares[id], share)) * self.tasks[id].cost;
    }

    /// Task `id` is done.
    pub fn finish(&mut self, id: usize) {
        self.advance(id, 1.0);
        self.count(&self.tasks[id].task, 0);
    }

    /// Brings the bar up to date, or logs a line if one is due.
    pub fn show(&mut self) {
        let share = (self.work[0] / self.work[1]).clamp(0.0, 1.0);
        if !self.bar.is_hidden() {
            self.bar.set_message(self.message(share));
            self.bar.set_position((share * BAR_STEPS as f64) as u64);
        } else if self.logged.elapsed() >= LOG_EVERY {
            info!("{:.0}% done: {}", 100.0 * share, self.message(share));
            self.logged = Instant::now();
        }
    }

    fn message(&self, share: f64) -> String {
        let counts = [("models", self.models), ("cells", self.cells)].into_iter().filter(|(_, [_, all])| *all > 0);
        let mut parts: Vec<_> =
            counts.map(|(noun, [done, all])| format!("{}/{} {noun}", count(done), count(all))).collect();
        if let Ok(left) = Duration::try_from_secs_f64(self.bar.elapsed().as_secs_f64() * (1.0 - share) / share) {
            parts.push(format!("ETA {}", HumanDuration(left)));
        }
        parts.join(", ")
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
