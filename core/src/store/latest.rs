//! The run that was started last, and the copies of its tables at the top of the folder.
//!
//! They are plain files, so that any file system and any program takes them, and an edit cannot reach the run's own
//! tables. Whoever changes the latest run or its tables then makes the copies match, and looks again afterwards in
//! case another process has changed either meanwhile. Folders of version 0.1.0 have symbolic links in their place.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::files::{self, Draft, WriteError};
use super::runs::{RUNS, file_name};
use super::{Frozen, RESULTS, Run, Store};
use crate::error::refuse;
use crate::id::Id;

/// The name of the table with the rows of an unfinished run.
pub const PARTIAL: &str = "partial";
/// The file that names the latest run's folder.
const LATEST: &str = "latest";

/// What lies at the top of the folder under a table's name.
#[derive(PartialEq)]
enum Occupant {
    Nothing,
    /// A table that wmsweep wrote, with its hash.
    Copy(Id),
    /// A link into the folder of this run.
    Link(String),
    /// Anything else, such as an edited table.
    Foreign,
}

impl Store {
    /// Where the latest run's `table` appears.
    pub fn copy_path(&self, table: &str) -> PathBuf {
        self.dir.join(file_name(table))
    }

    /// The run folder that the link of `table` leads into, if there is such a link.
    fn linked_run(&self, table: &str) -> Option<String> {
        let target = fs::read_link(self.copy_path(table)).ok()?;
        let folder = target.parent()?.strip_prefix(RUNS).ok()?.to_str()?;
        let (_, id) = folder.rsplit_once('-')?;
        let is_ours = target.ends_with(file_name(table)) && id.len() == 12 && u64::from_str_radix(id, 16).is_ok();
        is_ours.then(|| folder.to_owned())
    }

    /// The folder name of the run that was started last, if that is recorded.
    pub(super) fn latest(&self) -> Result<Option<String>> {
        match self.linked_run(RESULTS) {
            Some(folder) => Ok(Some(folder)),
            None => self.read_checked(&self.inner(LATEST), |bytes| serde_json::from_slice(&bytes).ok()),
        }
    }

    fn record_latest(&self, folder: &str) -> Result<()> {
        Ok(files::replace(&self.inner(LATEST), &files::json(&folder))?)
    }

    /// Whether `run` is the one that was started last.
    pub fn is_latest(&self, run: &Run) -> Result<bool> {
        Ok(match self.latest()? {
            Some(folder) => run.folder.ends_with(folder),
            None => self.run(None)?.frozen == run.frozen,
        })
    }

    fn occupant(&self, table: &str) -> Result<Occupant> {
        let path = self.copy_path(table);
        let Ok(metadata) = path.symlink_metadata() else { return Ok(Occupant::Nothing) };
        if !metadata.is_file() {
            return Ok(self.linked_run(table).map_or(Occupant::Foreign, Occupant::Link));
        }
        // Other files may be large or unreadable, so only those with the name of a table are read.
        let has_marks = files::exists(&self.marks_of(table))?;
        if !has_marks && self.unmarked_hashes(table)?.is_empty() {
            return Ok(Occupant::Foreign);
        }
        Ok(match files::hash(&path)? {
            None => Occupant::Nothing,
            Some(hash) if self.is_marked(table, hash)? || self.unmarked_hashes(table)?.contains(&hash) => {
                Occupant::Copy(hash)
            }
            Some(_) => Occupant::Foreign,
        })
    }

    /// The hashes that the runs themselves know `table` by. Version 0.1.0 left no marks, and a copy of its folder that
    /// followed the links holds such tables.
    fn unmarked_hashes(&self, table: &str) -> Result<Vec<Id>> {
        let hash = |run: &Run| match table {
            PARTIAL => files::hash(&run.table_path(PARTIAL)),
            _ => Ok(run.table_hashes().remove(table)),
        };
        self.runs()?.iter().map(hash).filter_map(Result::transpose).collect()
    }

    /// Refuses if starting this run would replace a file that wmsweep did not write.
    pub fn check_tables_replaceable(&self, frozen: &Frozen) -> Result<()> {
        frozen.tables().try_for_each(|table| self.check_replaceable(table))
    }

    /// Refuses if the file with the name of `table` is one that wmsweep did not write.
    pub fn check_replaceable(&self, table: &str) -> Result<()> {
        if self.occupant(table)? == Occupant::Foreign {
            refuse!(
                "{} was not written there by wmsweep or has been changed since, and is never replaced; rename it, or \
                 choose another --out",
                self.copy_path(table).display()
            );
        }
        Ok(())
    }

    /// The files at the top of the folder that have the names of the tables of `run`, and other contents.
    pub fn changed_copies(&self, run: &Run) -> Result<Vec<PathBuf>> {
        self.foreign_among(run.frozen.tables())
    }

    /// Those of them that differ in size too, as an edited one does. It reads no file that is as it was copied.
    pub fn resized_copies(&self, run: &Run) -> Result<Vec<PathBuf>> {
        let size = |path: PathBuf| path.metadata().ok().map(|metadata| metadata.len());
        self.foreign_among(
            run.frozen.tables().filter(|table| size(self.copy_path(table)) != size(run.table_path(table))),
        )
    }

    fn foreign_among<'a>(&self, tables: impl Iterator<Item = &'a str>) -> Result<Vec<PathBuf>> {
        let foreign = |table| Ok((self.occupant(table)? == Occupant::Foreign).then(|| self.copy_path(table)));
        tables.map(foreign).filter_map(Result::transpose).collect()
    }

    /// The shortest path that holds the results of a finished run now.
    pub fn results_path(&self, run: &Run) -> Result<PathBuf> {
        let is_copied = match self.occupant(RESULTS)? {
            Occupant::Copy(hash) => run.table_hashes().get(RESULTS) == Some(&hash),
            Occupant::Link(folder) => run.folder.ends_with(folder),
            Occupant::Nothing | Occupant::Foreign => false,
        };
        Ok(if is_copied { self.copy_path(RESULTS) } else { run.table_path(RESULTS) })
    }

    /// Makes `run` the latest. Its tables appear at the top of the folder once they are collected.
    pub fn make_latest(&self, run: &Run) -> Result<()> {
        let folder = run.frozen.folder_name();
        if self.latest()?.as_ref() != Some(&folder) {
            // In this order, so that a kill in between leaves no table under the name of another run.
            self.withdraw_copies_but(&BTreeMap::new())?;
            self.record_latest(&folder)?;
        }
        self.update_copies()
    }

    /// Makes the tables at the top of the folder those of the latest run, or none if it is not collected.
    pub fn update_copies(&self) -> Result<()> {
        if let Some(folder) = self.linked_run(RESULTS) {
            self.record_latest(&folder)?;
        }
        loop {
            let run = self.run(None)?;
            let hashes = run.table_hashes();
            let is_current = || Ok(self.is_latest(&run)? && run.table_hashes() == hashes);
            self.withdraw_copies_but(&hashes)?;
            // The results come last, so that they vouch for the others.
            for table in run.frozen.tables().skip(1).chain([RESULTS]) {
                let Some(&hash) = hashes.get(table) else { break };
                if self.copy_path(table).symlink_metadata().is_err() {
                    match self.draft_copy(&run, table, hash)? {
                        Some(draft) if is_current()? => draft.publish()?,
                        _ => break,
                    };
                }
            }
            let is_settled: Result<bool> = is_current();
            if is_settled? {
                return Ok(());
            }
        }
    }

    /// A copy of a run's `table`, unless that is gone or no longer has this hash.
    fn draft_copy(&self, run: &Run, table: &str, hash: Id) -> Result<Option<Draft>> {
        let source = run.table_path(table);
        if !files::exists(&source)? {
            return Ok(None);
        }
        let path = self.copy_path(table);
        let draft = Draft::new(&path)?;
        let mut original = File::open(&source).with_context(|| format!("cannot read {}", source.display()))?;
        io::copy(&mut original, &mut draft.file()).map_err(WriteError::at(&path))?;
        let is_intact = draft.hash()? == hash;
        Ok(is_intact.then_some(draft))
    }

    /// Removes every table that wmsweep put at the top of the folder, but for those with these hashes.
    fn withdraw_copies_but(&self, kept: &BTreeMap<String, Id>) -> Result<()> {
        let names = files::list(&self.dir)?;
        let mut tables: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".parquet")).collect();
        tables.sort_by_key(|&table| table != RESULTS);
        tables.into_iter().try_for_each(|table| self.withdraw_copy(table, kept.get(table)))
    }

    fn withdraw_copy(&self, table: &str, kept: Option<&Id>) -> Result<()> {
        match self.occupant(table)? {
            Occupant::Copy(hash) if kept != Some(&hash) => {}
            Occupant::Link(folder) => {
                // What was saved through the link lies in the run's folder, where nobody would look for it.
                if let Some(run) = self.run_in(&folder).ok().filter(|_| table != PARTIAL) {
                    self.rescue_if_changed(&run, table)?;
                }
            }
            _ => return Ok(()),
        }
        let path = self.copy_path(table);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(WriteError::at(&path)(error).into()),
            _ => Ok(()),
        }
    }

    /// Makes `draft` the partial table. It stays until a run starts or is collected.
    pub fn keep_partial(&self, draft: Draft) -> Result<()> {
        self.mark_written(PARTIAL, draft.hash()?)?;
        self.check_replaceable(PARTIAL)?;
        Ok(draft.replace()?)
    }
}
