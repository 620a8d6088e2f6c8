//! The executor: does one task and stores what comes of it. Every launcher runs the same one.

mod training;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use serde::{Deserialize, Serialize};
use tracing::debug;
use wmsweep_kernels::{
    BatchLimits, Context as EngineContext, Engine, Error as EngineError, Model, NOMINAL_RATE, Ppo, Stop,
};

use crate::agents;
use crate::identity::Id;
use crate::params::{Cell, Param};
use crate::plan::{Experiment, GroupKey, Task};
use crate::store::{CELL_ID, Store, WriteError};
use crate::studies::{Group, Tools, specs};

/// The most work that a kill may cost: finished cells and the state of a training are stored this often.
pub(crate) const STORE_EVERY: Duration = Duration::from_secs(50);
/// The length of one call to the engine, in seconds at the nominal rate. A stop loses the call that it interrupts.
const CALL_SECONDS: f64 = 1.0;
/// A call grows up to this length to hold the episodes that fill the engine.
const LONGEST_CALL_SECONDS: f64 = 15.0;
/// Bounds the memory of a call whose cells cost next to nothing.
const CALL_CELLS: usize = 2048;
/// Bounds the bytes of the models that a call holds, on a back end that gains nothing from many at once.
pub const CALL_MODEL_BYTES: f64 = 16e6;
/// Bounds the rows of further tables that a call or a part holds, but for those of its last cell.
pub const MOST_TABLE_ROWS: usize = 1 << 17;
/// How often a shard's failed calls are halved. It bounds the retries where every cell fails.
const HALVINGS: usize = 32;

/// How a task ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// All of it is stored.
    Done,
    /// It was told to stop; what it had finished is stored.
    Stopped,
    /// It failed, for a reason that need not touch other tasks.
    Failed(String),
    /// The store cannot be written.
    Unstorable(String),
}

/// Does tasks of one experiment.
pub struct Executor {
    /// What the tasks belong to.
    pub experiment: Arc<Experiment>,
    /// Where results go.
    pub store: Store,
    /// The folder of parts that this process writes to.
    pub part_folder: String,
    /// What computes.
    pub engine: Arc<Engine>,
}

/// The cells of one call to the engine.
#[derive(Default)]
pub struct Call {
    cells: Vec<Cell>,
    keys: Vec<GroupKey>,
    cost: f64,
    episodes: usize,
    bytes: f64,
    model_bytes: f64,
    table_rows: usize,
    /// What the last group shares, less the work of its cells so far.
    unpaid: f64,
    agents: Vec<Ppo>,
}

impl Call {
    /// Adds a cell. Those that share a scenario and a model should be added one after another.
    pub fn push(&mut self, experiment: &Experiment, cell: Cell) {
        let demand = experiment.demand(&cell);
        let key = experiment.group_key(&cell, &demand);
        if self.keys.last() != Some(&key) {
            self.model_bytes += if demand.model { specs::model_bytes(&cell) } else { 0.0 };
            let agent = demand.agent.clone().filter(|agent| self.agents.last() != Some(agent));
            self.cost += demand.shared + demand.kept + agent.as_ref().map_or(0.0, Ppo::cost);
            self.unpaid = demand.shared;
            self.agents.extend(agent);
        }
        self.cost += demand.own;
        self.unpaid -= demand.own;
        self.episodes += demand.episodes;
        self.bytes += demand.held;
        self.table_rows += demand.table_rows;
        self.keys.push(key);
        self.cells.push(cell);
    }

    /// Whether it is long enough, and keeps an engine with this limits busy or would grow too long for that.
    fn is_long_enough(&self, limits: BatchLimits) -> bool {
        let seconds = if self.episodes >= limits.episodes { CALL_SECONDS } else { LONGEST_CALL_SECONDS };
        self.cost >= seconds * NOMINAL_RATE
    }

    /// Whether its memory allows the cell at `point` too. The engine needs the other half of its bytes for a batch.
    pub fn has_room_for(&self, experiment: &Experiment, point: u32, limits: BatchLimits) -> bool {
        let model_room = limits.bytes.map_or(CALL_MODEL_BYTES, |bytes| bytes / 4.0);
        self.cells.len() < CALL_CELLS
            && self.table_rows < MOST_TABLE_ROWS
            && limits.bytes.is_none_or(|bytes| self.bytes < bytes / 2.0)
            && (self.model_bytes < model_room || self.continues_group(experiment, point))
    }

    fn continues_group(&self, experiment: &Experiment, point: u32) -> bool {
        let cell = experiment.grid.cell(point);
        self.keys.last() == Some(&experiment.group_key(&cell, &experiment.demand(&cell)))
    }

    fn split_off_half(&mut self) -> Call {
        let half = self.cells.len() / 2;
        Call { cells: self.cells.split_off(half), keys: self.keys.split_off(half), ..Call::default() }
    }

    /// Whether ending before the cell at `point` would repeat more work than its group has done here. The thresholds of
    /// one roll-out, for one, stay in one call.
    fn should_take(&self, experiment: &Experiment, point: u32) -> bool {
        self.unpaid > 0.0 && self.continues_group(experiment, point)
    }

    /// Computes the cells as the rows of a part. `model` gives the model that a cell needs.
    pub fn compute(
        &self,
        experiment: &Experiment,
        engine: &Engine,
        context: &EngineContext,
        mut model: impl FnMut(Id, &Cell) -> Result<Model>,
    ) -> Result<RecordBatch> {
        let mut models = HashMap::new();
        for (key, cell) in self.keys.iter().zip(&self.cells) {
            let precision = specs::precision(cell);
            if let Some(Entry::Vacant(entry)) = key.model.map(|id| models.entry((id, precision))) {
                let loaded = model(entry.key().0, cell)?;
                entry.insert(loaded.with_precision(precision));
            }
        }
        let mut rest = self.cells.as_slice();
        let groups = self.keys.chunk_by(PartialEq::eq).map(|keys| {
            let cells = rest.split_off(..keys.len()).expect("a key for each cell");
            Group { cells, model: keys[0].model.map(|id| &models[&(id, specs::precision(&cells[0]))]) }
        });
        let tools = Tools { engine, context, tables: &experiment.grid.tables };
        let outcome = experiment.grid.study.compute(&groups.collect::<Vec<_>>(), &tools)?;
        let ids = StringArray::from_iter_values(self.cells.iter().map(|cell| experiment.cell_id(cell).to_string()));
        let columns = std::iter::once((CELL_ID, Arc::new(ids) as ArrayRef)).chain(outcome);
        Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))?)
    }
}

/// A stored model, unless it is missing or damaged.
pub fn stored_model(store: &Store, id: Id) -> Result<Option<Model>> {
    let decode = |bytes: Vec<u8>| Model::from_safetensors(&bytes).map_err(|error| anyhow!("model {id} {error}"));
    store.model(id)?.map(decode).transpose()
}

impl Executor {
    /// Does a task, until `stop` is set. `progress` is told the share that is done.
    pub fn run(&self, task: &Task, stop: &AtomicBool, progress: &(dyn Fn(f64) + Sync)) -> Ending {
        let done = without_panic(|| match task {
            Task::Train(points) => self.train(
                &points.iter().map(|&point| self.experiment.grid.cell(point)).collect::<Vec<_>>(),
                stop,
                progress,
            ),
            Task::Shard(points) => self.shard(points, stop, progress),
        });
        match done {
            Ok(()) => Ending::Done,
            Err(error) if is_stop(&error) => Ending::Stopped,
            Err(error) if error.is::<WriteError>() => Ending::Unstorable(format!("{error:#}")),
            Err(error) => Ending::Failed(format!("{error:#} (on {})", crate::machine::host())),
        }
    }

    /// The stored model, so that every process uses the same one even on a back end whose bits vary.
    fn model(&self, id: Id, cell: &Cell, stop: &AtomicBool) -> Result<Model> {
        if let Some(model) = stored_model(&self.store, id)? {
            return Ok(model);
        }
        if cell.has(Param::Weights) {
            bail!("the copy of the weights file, models/{id}.safetensors, is missing or damaged");
        }
        self.train(std::slice::from_ref(cell), stop, &|_| {})?;
        stored_model(&self.store, id)?.with_context(|| format!("model {id} vanished as soon as it was stored"))
    }

    /// Computes a shard in short calls. One that fails is halved, so that a bad cell takes no others with it.
    fn shard(&self, points: &[u32], stop: &AtomicBool, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        debug!("computing a shard of {} cells", points.len());
        let context = EngineContext { stop: Stop(stop), agent: &agents::supplier(&self.store, stop) };
        let limits = self.engine.batch_limits();
        let (mut finished, mut stored_at, mut ending) = (Vec::new(), Instant::now(), Ok(()));
        let (mut call, mut halvings) = (Call::default(), 0);
        for (taken, &point) in (1..).zip(points) {
            call.push(&self.experiment, self.experiment.grid.cell(point));
            let takes = |&next: &u32| {
                let wants_more = !call.is_long_enough(limits) || call.should_take(&self.experiment, next);
                wants_more && call.has_room_for(&self.experiment, next, limits)
            };
            if points.get(taken).is_some_and(takes) {
                continue;
            }
            let (mut calls, started) = (vec![std::mem::take(&mut call)], Instant::now());
            while let Some(mut call) = calls.pop() {
                let model = |id, cell: &Cell| self.model(id, cell, stop);
                let compute = || {
                    call.agents.iter().try_for_each(|ppo| agents::obtain(&self.store, ppo, stop).map(drop))?;
                    call.compute(&self.experiment, &self.engine, &context, model)
                };
                match without_panic(compute) {
                    Ok(rows) => finished.push(rows),
                    Err(error) if call.cells.len() > 1 && halvings < HALVINGS && !is_stop(&error) => {
                        halvings += 1;
                        calls.extend([call.split_off_half(), call]);
                    }
                    Err(error) => ending = ending.and(Err(error)),
                }
            }
            if stop.load(Ordering::Relaxed) && taken < points.len() {
                ending = ending.and(Err(EngineError::Stopped.into()));
                break;
            }
            if stored_at.elapsed() + started.elapsed() > STORE_EVERY {
                self.store_part(&std::mem::take(&mut finished))?;
                stored_at = Instant::now();
            }
            progress(taken as f64 / points.len() as f64);
        }
        self.store_part(&finished).and(ending)
    }

    fn store_part(&self, rows: &[RecordBatch]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        self.store.write_part(&self.part_folder, &concat_batches(&first.schema(), rows)?)
    }
}

fn is_stop(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(EngineError::Stopped))
}

/// A panic is a bug, but it should cost one task and not the whole job.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        bail!("a bug in wmsweep: {}", text.unwrap_or("a panic"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_on_any_thread_becomes_an_error_with_its_message() {
        let outcome = super::without_panic(|| Ok(rayon::join(|| (), || panic!("lane {} is lost", 3))));
        assert_eq!(outcome.unwrap_err().to_string(), "a bug in wmsweep: lane 3 is lost");
    }
}
