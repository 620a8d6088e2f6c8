//! A call: the cells that a study computes at once.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch, StringArray};

use crate::cost::{BatchLimits, NOMINAL_RATE};
use crate::experiment::{Experiment, GroupKey};
use crate::id::Id;
use crate::schema::Cell;
use crate::store::{Artifact, CELL_ID};
use crate::study::{Evaluator, TaskContext};

/// The length of one call, in seconds at the nominal rate. A stop loses the call that it interrupts.
const CALL_SECONDS: f64 = 1.0;
/// A call grows up to this length to hold the episodes that fill the back end.
const LONGEST_CALL_SECONDS: f64 = 15.0;
/// Bounds the memory of a call whose cells cost next to nothing.
const CALL_CELLS: usize = 2048;
/// Bounds the bytes of the artifacts that a call holds, on a back end that gains nothing from many at once.
pub const CALL_ARTIFACT_BYTES: f64 = 16e6;
/// Bounds the rows of further tables that a call or a part holds, but for those of its last cell.
pub const MOST_TABLE_ROWS: usize = 1 << 17;

/// The cells of one call.
#[derive(Default)]
pub struct Call {
    cells: Vec<Cell>,
    ids: Vec<Id>,
    keys: Vec<GroupKey>,
    work: f64,
    episodes: usize,
    bytes: f64,
    artifact_bytes: f64,
    table_rows: usize,
    /// What the last group shares, less the work of its cells so far.
    unpaid: f64,
    /// The artifacts that it may have to make, and whose work it has counted.
    on_demand: Vec<Artifact>,
}

impl Call {
    /// Adds the cell at `point`. Those of one group should be added one after another. `admitted` are the ascending
    /// points of the cells that the study is to [admit](crate::study::Study::admit).
    pub fn push(&mut self, experiment: &Experiment, point: u32, admitted: &[u32]) {
        let mut cell = experiment.grid.cell(point);
        self.ids.push(experiment.cell_id(&cell));
        if admitted.binary_search(&point).is_ok() {
            experiment.grid.study.admit(&mut cell);
        }
        let cost = experiment.cost(&cell);
        let key = experiment.group_key(&cell, &cost);
        if self.keys.last() != Some(&key) {
            self.artifact_bytes += cost.artifact_bytes();
            self.work += cost.shared + cost.kept;
            self.unpaid = cost.shared;
            for (artifact, work) in cost.on_demand() {
                if work > 0.0 && !self.on_demand.contains(&artifact) {
                    self.on_demand.push(artifact);
                    self.work += work;
                }
            }
        }
        self.work += cost.own;
        self.unpaid -= cost.own;
        self.episodes += cost.episodes;
        self.bytes += cost.held;
        self.table_rows += cost.table_rows;
        self.keys.push(key);
        self.cells.push(cell);
    }

    /// Whether it is long enough, and keeps a back end with these limits busy or would grow too long for that.
    pub(super) fn is_long_enough(&self, limits: BatchLimits) -> bool {
        let seconds = if self.episodes >= limits.episodes { CALL_SECONDS } else { LONGEST_CALL_SECONDS };
        self.work >= seconds * NOMINAL_RATE
    }

    /// Whether its memory allows the cell at `point` too. The back end needs the other half of its bytes for a batch.
    pub fn has_room_for(&self, experiment: &Experiment, point: u32, limits: BatchLimits) -> bool {
        let artifact_room = limits.bytes.map_or(CALL_ARTIFACT_BYTES, |bytes| bytes / 4.0);
        self.cells.len() < CALL_CELLS
            && self.table_rows < MOST_TABLE_ROWS
            && limits.bytes.is_none_or(|bytes| self.bytes < bytes / 2.0)
            && (self.artifact_bytes < artifact_room || self.continues_group(experiment, point))
    }

    fn continues_group(&self, experiment: &Experiment, point: u32) -> bool {
        let cell = experiment.grid.cell(point);
        self.keys.last() == Some(&experiment.group_key(&cell, &experiment.cost(&cell)))
    }

    pub(super) fn can_be_halved(&self) -> bool {
        self.cells.len() > 1
    }

    pub(super) fn split_off_half(&mut self) -> Call {
        let half = self.cells.len() / 2;
        Call {
            cells: self.cells.split_off(half),
            ids: self.ids.split_off(half),
            keys: self.keys.split_off(half),
            ..Call::default()
        }
    }

    /// Whether ending before the cell at `point` would repeat more work than its group has done here. The thresholds of
    /// one roll-out, for one, stay in one call.
    pub(super) fn should_take(&self, experiment: &Experiment, point: u32) -> bool {
        self.unpaid > 0.0 && self.continues_group(experiment, point)
    }

    /// Computes the cells as the rows of a part.
    pub fn compute(&self, evaluator: &dyn Evaluator, context: &TaskContext) -> Result<RecordBatch> {
        let mut rest = self.cells.as_slice();
        let group = |keys: &[GroupKey]| rest.split_off(..keys.len()).expect("a key for each cell");
        let groups: Vec<_> = self.keys.chunk_by(PartialEq::eq).map(group).collect();
        let outcome = evaluator.evaluate(&groups, context)?;
        let ids = StringArray::from_iter_values(self.ids.iter().map(Id::to_string));
        let columns = std::iter::once((CELL_ID, Arc::new(ids) as ArrayRef)).chain(outcome);
        Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))?)
    }
}
