//! A run's collected tables: telling those that wmsweep wrote from those that have been changed, and losing neither.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::files::{self, Draft, WriteError};
use super::runs::{file_name, now};
use super::{Run, Store};
use crate::id::Id;

const COLLECTED: &str = "collected.json";
/// The folder of tables that someone changed in the place of a run's own.
const EDITED: &str = "edited";

/// The last collection of a run.
#[derive(Serialize, Deserialize)]
struct Collected {
    host: String,
    finished: f64,
    /// The hash of each table.
    tables: BTreeMap<String, Id>,
    /// The identity of the tables' columns and footers.
    layout: Option<Id>,
    /// The stamp of each table's file.
    stamps: Option<BTreeMap<String, Stamp>>,
}

/// What any saving of a file changes.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    modified: SystemTime,
}

impl Run {
    fn collected(&self) -> Option<Collected> {
        files::read_json(&self.folder.join(COLLECTED)).ok()
    }

    /// The hash that each table had when it was collected. There is none before that.
    pub(super) fn table_hashes(&self) -> BTreeMap<String, Id> {
        self.collected().map(|collected| collected.tables).unwrap_or_default()
    }

    /// Notes the hashes of the tables that were just written, and the identity of their columns and footers.
    pub fn record_collection(&self, tables: BTreeMap<String, Id>, layout: Id) -> Result<()> {
        let host = crate::machine::host();
        let collected = Collected { host, finished: now(), tables, layout: Some(layout), stamps: self.stamps() };
        Ok(files::replace(&self.folder.join(COLLECTED), &files::json(&collected))?)
    }

    fn stamps(&self) -> Option<BTreeMap<String, Stamp>> {
        let stamp = |table: &str| {
            let metadata = self.table_path(table).metadata().ok()?;
            Some((table.to_owned(), Stamp { bytes: metadata.len(), modified: metadata.modified().ok()? }))
        };
        self.frozen.tables().map(stamp).collect()
    }

    /// Whether no table has been saved over since it was collected. It reads none of them, so it misses damage.
    pub fn is_untouched(&self) -> bool {
        self.collected().and_then(|collected| collected.stamps).is_some_and(|stamps| Some(stamps) == self.stamps())
    }

    /// Whether the tables were collected with the columns and footers that `layout` identifies.
    pub fn has_layout(&self, layout: Id) -> bool {
        self.collected().is_some_and(|collected| collected.layout == Some(layout))
    }

    /// Whether it has come to its end, whatever has become of its tables since.
    pub fn has_finished(&self) -> bool {
        [self.folder.join(COLLECTED), self.table_path(super::RESULTS)]
            .iter()
            .any(|path| files::exists(path).unwrap_or(true))
    }

    /// Whether every table is there and intact.
    pub fn is_collected(&self) -> bool {
        let recorded = self.table_hashes();
        let is_intact = |table: &&str| {
            let hash = || files::hash(&self.table_path(table)).ok().flatten();
            recorded.get(*table).is_some_and(|&recorded| hash() == Some(recorded))
        };
        self.frozen.tables().collect::<Vec<_>>().par_iter().all(is_intact)
    }
}

impl Store {
    /// The folder with a mark for each version of `table` that wmsweep has written, named by its hash.
    pub(super) fn marks_of(&self, table: &str) -> PathBuf {
        self.inner("tables").join(table)
    }

    /// Notes that wmsweep wrote the version of `table` with this hash.
    pub(super) fn mark_written(&self, table: &str, hash: Id) -> Result<()> {
        if !self.is_marked(table, hash)? {
            files::mark(&self.marks_of(table).join(hash.to_string()))?;
        }
        Ok(())
    }

    pub(super) fn is_marked(&self, table: &str, hash: Id) -> Result<bool> {
        files::exists(&self.marks_of(table).join(hash.to_string()))
    }

    /// The hash of a run's `table`, if the file is not one that wmsweep wrote.
    fn changed_hash(&self, run: &Run, table: &str) -> Result<Option<Id>> {
        let Some(hash) = files::hash(&run.table_path(table))? else { return Ok(None) };
        let is_ours = run.table_hashes().get(table) == Some(&hash) || self.is_marked(table, hash)?;
        Ok((!is_ours).then_some(hash))
    }

    /// The tables of a run that have been edited or damaged since they were collected.
    pub fn changed_tables(&self, run: &Run) -> Result<Vec<PathBuf>> {
        let changed = |table| Ok(self.changed_hash(run, table)?.map(|_| run.table_path(table)));
        run.frozen.tables().map(changed).filter_map(Result::transpose).collect()
    }

    /// Moves a run's `table` to where it is safe, if it has been changed: it may hold someone's own work.
    pub(super) fn rescue_if_changed(&self, run: &Run, table: &str) -> Result<()> {
        let Some(hash) = self.changed_hash(run, table)? else { return Ok(()) };
        let path = run.table_path(table);
        let folder = self.dir.join(EDITED);
        let kept = folder.join(file_name(&format!("{}-{table}-{}", run.frozen.name, hash.short())));
        match fs::create_dir_all(&folder).and_then(|()| fs::rename(&path, &kept)) {
            Ok(()) => warn!("{} has been edited or damaged; it is kept as {}", path.display(), kept.display()),
            // Another process has rescued it first.
            Err(_) if kept.exists() => {}
            Err(error) => return Err(WriteError::at(&kept)(error).into()),
        }
        Ok(())
    }

    /// Makes `draft` the run's `table`, and returns its hash.
    pub fn keep_table(&self, run: &Run, table: &str, draft: Draft) -> Result<Id> {
        let hash = draft.hash()?;
        // Marked first, so that it is never taken for an edited one. Copies of the one before must stay ours too.
        for &written in run.table_hashes().get(table).into_iter().chain([&hash]) {
            self.mark_written(table, written)?;
        }
        // The same bytes are left in place, since on NFS replacing a file fails those who are reading it.
        if files::hash(&run.table_path(table))? != Some(hash) {
            self.rescue_if_changed(run, table)?;
            draft.replace()?;
        }
        Ok(hash)
    }
}
