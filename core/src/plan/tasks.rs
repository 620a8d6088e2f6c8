//! Cutting what is still to do into tasks: trainings, and shards of cells.
//!
//! Shards are as long as a kill may cost, which keeps files few. Towards the end they shrink, so that all workers
//! finish together.

use std::borrow::Cow;

use super::{ModelWork, Pending, Sweep, Work};
use crate::cost::{BatchLimits, NOMINAL_RATE};
use crate::execute::{MOST_TABLE_ROWS, Task};

/// The longest shard, in seconds at the nominal rate, which current cores about double. On a slow one the executor
/// stores a shard in several parts.
const LONGEST: f64 = 80.0;
/// The shortest that is worth a file and two messages.
const SHORTEST: f64 = 0.05;
/// Nor is a shard made shorter than this share of a worker's whole load.
const FINEST: f64 = 0.005;
/// A shard's own work is at least this many times the work that it repeats from its neighbours.
const WORTH_REPEATING: f64 = 20.0;
/// Bounds the memory that a part takes.
const MOST_CELLS: usize = 1 << 15;

/// A task in a plan.
pub struct Planned {
    /// The task.
    pub task: Task,
    /// Its work.
    pub cost: f64,
    /// The earlier task that it must wait for.
    pub after: Option<usize>,
}

/// The workers that tasks are cut for.
#[derive(Clone, Copy)]
pub struct Sizing {
    /// How many tasks run at once.
    pub workers: usize,
    /// How much keeps one busy.
    pub limits: BatchLimits,
}

/// The tasks that do `pending`: the trainings first, then the shards.
pub fn cut_tasks(sweep: &Sweep, pending: &Pending, sizing: Sizing) -> Vec<Planned> {
    let work = &sweep.work;
    let stacks = cut_stacks(work, &pending.models, sizing);
    let mut tasks = Vec::new();
    let mut stack_of = vec![None; work.models.len()];
    for stack in &stacks {
        stack.iter().for_each(|&model| stack_of[model as usize] = Some(tasks.len()));
        let models = stack.iter().map(|&model| &work.models[model as usize]);
        let task = Task::Train(models.clone().map(|model| model.point).collect());
        tasks.push(Planned { task, cost: models.map(|model| model.cost).sum(), after: None });
    }
    let training_of = |cell| stack_of[work.model_of(cell)? as usize];

    let mut left = work.cost_of(&pending.cells);
    let workers = sizing.workers as f64;
    let longest = LONGEST * NOMINAL_RATE;
    let shortest = (SHORTEST * NOMINAL_RATE).max(FINEST * left / workers).min(longest);
    // The cells of a stack's models go together, so that they can share shards.
    let mut cells = Cow::from(&pending.cells);
    if stacks.len() < pending.models.len() {
        cells.to_mut().sort_by_cached_key(|&cell| training_of(cell));
    }
    let mut rest = &*cells;
    while let Some(&first) = rest.first() {
        let repeated = WORTH_REPEATING * f64::from(work.group_of(first).shared);
        let fair = if sizing.workers == 1 { longest } else { left / (2.0 * workers) };
        let budget = fair.max(repeated).clamp(shortest, longest);
        let after = training_of(first);
        let mut cost = 0.0;
        let mut episodes = 0;
        let mut table_rows = 0;
        let mut previous = None;
        let mut unpaid = 0.0;
        let fits = |&&cell: &&u32| {
            let next = work.cost_after(previous.replace(cell), cell);
            let own = work.cost_after(Some(cell), cell);
            // Cells that cost less than what they share, like the thresholds of one roll-out, stay together.
            unpaid = if next > own { next - own } else { unpaid - own };
            let fills_back_end = episodes >= sizing.limits.episodes || cost >= longest;
            let full = cost >= budget && fills_back_end && (next > own || unpaid <= 0.0);
            if full || table_rows >= MOST_TABLE_ROWS || training_of(cell) != after {
                return false;
            }
            cost += next;
            episodes += work.cells[cell as usize].episodes as usize;
            table_rows += work.cells[cell as usize].table_rows as usize;
            true
        };
        let cells = rest.iter().take(MOST_CELLS).take_while(fits);
        let points: Vec<_> = cells.map(|&cell| sweep.cells.points[cell as usize]).collect();
        rest = &rest[points.len()..];
        left -= cost;
        let mut admitted = points.clone();
        admitted.retain(|point| pending.admitted.binary_search(point).is_ok());
        admitted.sort_unstable();
        tasks.push(Planned { task: Task::Shard { points, admitted }, cost, after });
    }
    tasks
}

/// The `models` that train together: of one class, of like cost, and as many as the back end and its memory take.
pub(super) fn cut_stacks(work: &Work, models: &[u32], Sizing { workers, limits }: Sizing) -> Vec<Vec<u32>> {
    let most = limits.models.min(models.len().div_ceil(workers));
    let of = |model: &u32| -> &ModelWork { &work.models[*model as usize] };
    let mut models = models.to_vec();
    if most > 1 {
        models.sort_by(|a, b| of(a).class.cmp(&of(b).class).then(of(b).cost.total_cmp(&of(a).cost)));
    }
    let mut stacks = Vec::<Vec<u32>>::new();
    let mut bytes = 0.0;
    for model in models {
        bytes += of(&model).bytes;
        let fits = |stack: &Vec<u32>| {
            stack.len() < most && of(&stack[0]).class == of(&model).class && limits.bytes.is_none_or(|all| bytes <= all)
        };
        match stacks.last_mut() {
            Some(stack) if fits(stack) => stack.push(model),
            _ => {
                bytes = of(&model).bytes;
                stacks.push(vec![model]);
            }
        }
    }
    stacks
}
