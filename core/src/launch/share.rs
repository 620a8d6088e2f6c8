//! One task's share of a grid: which array it belongs to, and which slice is its own.

use std::str::FromStr;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::error::{bad_input, refuse};
use crate::machine::{self, variable};
use crate::store::{Array, ArrayPlan, Store};

/// More slices than any scheduler allows in an array.
const MOST_TASKS: usize = 4_000_001;

/// Task `index` of `count`, as `--task I/N` gives it.
#[derive(Clone, Copy, Debug)]
pub struct TaskOf {
    index: usize,
    count: usize,
}

impl FromStr for TaskOf {
    type Err = String;

    fn from_str(text: &str) -> Result<TaskOf, String> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count && count <= MOST_TASKS => Ok(TaskOf { index, count }),
            _ => Err(format!("write I/N, with I from 0 to N - 1 and N at most {MOST_TASKS}")),
        }
    }
}

/// A task of an array.
pub struct Share {
    /// The slice that it would like.
    pub index: usize,
    /// How many tasks there are.
    pub count: usize,
    /// What all tasks of the array, and no others, have in common. Without it, that is their grid.
    pub job: Option<String>,
    slurm: Option<SlurmTask>,
}

struct SlurmTask {
    id: String,
    requeued: bool,
}

impl Share {
    /// The share that `--task` and `--job` describe.
    pub fn given(TaskOf { index, count }: TaskOf, job: Option<String>) -> Share {
        Share { index, count, job, slurm: None }
    }

    /// The share of this task of a Slurm array.
    pub fn from_slurm() -> Result<Share> {
        let number = |name: &str| {
            let name = format!("SLURM_ARRAY_{name}");
            variable(&[&name])
                .with_context(|| format!("--slurm-array needs {name}, which `sbatch --array` sets"))
                .map_err(bad_input)
        };
        let id = number("TASK_ID")?;
        let first = number("TASK_MIN")?;
        let last = number("TASK_MAX")?;
        let count = number("TASK_COUNT")?.clamp(1, MOST_TASKS);
        let cluster = std::env::var("SLURM_CLUSTER_NAME").unwrap_or_default();
        // Exact where the ids are evenly spaced. Slurm doesn't tell the ids of any other list, so slices are claimed.
        let index = (id.saturating_sub(first) * (count - 1) / last.saturating_sub(first).max(1)).min(count - 1);
        let slurm =
            SlurmTask { id: id.to_string(), requeued: variable(&["SLURM_RESTART_COUNT"]).is_some_and(|n| n > 0) };
        let job = format!("{cluster} {} {first}-{last}", number("JOB_ID")?);
        Ok(Share { index, count, job: Some(job), slurm: Some(slurm) })
    }

    /// The files of the latest array with this task's job name and `command`, and those that a later one would have.
    pub fn arrays(&self, store: &Store, command: &impl Serialize) -> Result<[Array; 2]> {
        let array = |generation: u32| store.array(&(&self.job, self.count, command, generation));
        let mut generation = 0;
        while array(generation + 1).plan()?.is_some() {
            generation += 1;
        }
        Ok([array(generation), array(generation + 1)])
    }

    /// Whether `array` is an earlier one whose job id Slurm has used again: this task, which has never been
    /// requeued, finds that it has already started there.
    pub fn came_after(&self, array: &Array) -> Result<bool> {
        match &self.slurm {
            Some(task) if !task.requeued => array.is_claimed_by(&task.id, self.index),
            _ => Ok(false),
        }
    }

    /// The slice that is this task's own.
    pub fn slice(&self, array: &Array) -> Result<usize> {
        self.slurm.as_ref().map_or(Ok(self.index), |task| array.claim(&task.id, self.index, self.count))
    }
}

/// Refuses a task of an array that was given no slice. Only its user knows whether the tasks have one grid or one each.
pub(super) fn refuse_unshared_array() -> Result<()> {
    if let Some(count @ 2..) = variable(&["SLURM_ARRAY_TASK_COUNT"]) {
        refuse!(
            "this is one of {count} tasks of a Slurm array, and each would do all the work. To share it, add \
             --slurm-array. If each task has a grid or a --set of its own, add --alone"
        );
    }
    Ok(())
}

/// Refuses if another process of this launch has the same slice, as when every rank is given the same `--task`.
pub(super) fn refuse_slice_of_another_rank(store: &Store, plan: &ArrayPlan, slice: usize) -> Result<()> {
    let Some(rank) = machine::rank().map(|rank| rank.to_string()) else { return Ok(()) };
    let claims = store.array(&(machine::launch_name(), &plan.run, slice, plan.slices.len()));
    claims.claim(&rank, 0, 1)?;
    if !claims.is_claimed_by(&rank, 0)? {
        refuse!(
            "rank {rank} was given slice {slice}, which another process of its launcher is doing. Give each a --task \
             of its own, or add --mpi so that they share this one"
        );
    }
    Ok(())
}
