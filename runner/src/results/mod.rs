//! A finished run as the analysis commands see it: tables that are as wmsweep computed them and have today's columns,
//! and the standing of its gates.

mod post_hoc;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tempfile::TempDir;
use tracing::{info, warn};
use wmsweep_analysis::{PostHoc, Recipe};

use crate::catalog::BuiltIn;
use wmsweep_core::collect::{collect, collect_elsewhere, has_current_layout, is_collectable};
use wmsweep_core::experiment::Experiment;
use wmsweep_core::logging::warn_once;
use wmsweep_core::plan::Sweep;
use wmsweep_core::store::{RESULTS, Run, Store, file_name};

/// The tables that were collected for this process alone, by the path of the run's own results.
static TEMPORARY_TABLES: Mutex<BTreeMap<PathBuf, TempDir>> = Mutex::new(BTreeMap::new());

/// A finished run's tables, and what its grid says to do with them.
pub struct RunResults {
    /// The grid file's stem.
    pub name: String,
    /// The table with a row a cell.
    pub results: PathBuf,
    /// The further tables, by name.
    pub tables: Vec<(String, PathBuf)>,
    /// The gates, figures and steps of the grid as it was last started.
    pub recipe: Recipe,
    /// For each gate, why it is post hoc, if it is.
    pub post_hoc: Vec<Option<PostHoc>>,
    /// The gates that were registered in time and have since been removed, by name.
    pub withdrawn: Vec<String>,
}

/// The finished run of `dir` that was started last, or last under the name `run`. `all` gives one for each name.
pub fn open_results(dir: &Path, run: Option<&str>) -> Result<Vec<RunResults>> {
    let store = Store::existing(dir)?;
    if run != Some("all") {
        return Ok(vec![results_of(&store, &store.run(run)?)?]);
    }
    // With no run at all, this says so.
    store.run(None)?;
    let latest: BTreeMap<_, _> = store.runs()?.into_iter().map(|run| (run.frozen.name.clone(), run)).collect();
    latest.values().map(|run| results_of(&store, run)).collect()
}

/// Removes the tables that [`open_results`] had to collect outside their folder. Call it once they have been read.
pub fn remove_temporary_tables() {
    temporary_tables().clear();
}

fn temporary_tables() -> std::sync::MutexGuard<'static, BTreeMap<PathBuf, TempDir>> {
    TEMPORARY_TABLES.lock().expect("no panic while it is held")
}

fn results_of(store: &Store, run: &Run) -> Result<RunResults> {
    if !run.has_finished() {
        bail!(
            "the run `{}` in {} is not finished; `wmsweep collect --partial` writes the rows that it has, and this \
             continues it:\n  {}",
            run.frozen.name,
            store.dir().display(),
            Experiment::thaw(&run.frozen, &BuiltIn)?.continuing_command(run)
        );
    }
    if store.is_latest(run)? {
        for path in store.resized_copies(run)? {
            warn_once(format!(
                "{} has been edited or damaged, so the run's own table is read; to analyse that file, name it in \
                 place of the folder",
                path.display()
            ));
        }
    }
    let folder = folder_of_tables(store, run)?;
    let path = |table| folder.join(file_name(table));
    let standing = post_hoc::standing(store, run)?;
    Ok(RunResults {
        name: run.frozen.name.clone(),
        results: path(RESULTS),
        tables: run.frozen.tables().skip(1).map(|table| (table.to_owned(), path(table))).collect(),
        recipe: Recipe::deserialize(&run.manifest.recipe)?,
        post_hoc: standing.post_hoc,
        withdrawn: standing.withdrawn,
    })
}

/// The folder whose tables stand for `run`. They are collected again if they are outdated or have been changed.
fn folder_of_tables(store: &Store, run: &Run) -> Result<PathBuf> {
    let key = run.table_path(RESULTS);
    if let Some(folder) = temporary_tables().get(&key) {
        return Ok(folder.path().to_owned());
    }
    let experiment = Experiment::thaw(&run.frozen, &BuiltIn)?;
    // The tables can be gigabytes, so they are hashed only if their files are not the very ones that were written.
    if has_current_layout(&experiment, run) && (run.is_untouched() || run.is_collected()) {
        return Ok(run.folder().to_owned());
    }
    let changed = store.changed_tables(run)?;
    for path in &changed {
        warn!("{} has been edited or damaged, and is not read", path.display());
    }
    let sweep = Sweep::new(experiment);
    let stored = sweep.index(store)?;
    if !is_collectable(&sweep, &sweep.pending(store, &stored, sweep.all())?) {
        if run.is_collected() {
            warn!("the tables of `{}` are an earlier version's, and stay so since parts are missing", run.frozen.name);
            return Ok(run.folder().to_owned());
        }
        bail!(
            "the tables of the run `{}` are not as they were collected, and some of its parts are gone; this computes \
             them again:\n  {}",
            run.frozen.name,
            sweep.experiment.continuing_command(run)
        );
    }
    // A command that only reads moves nobody's edited table.
    if changed.is_empty() {
        match store.clone().writable().and_then(|store| collect(&sweep, &store, run, &stored)) {
            Ok(()) => return Ok(run.folder().to_owned()),
            Err(error) => info!("the tables of `{}` are updated for this command alone: {error:#}", run.frozen.name),
        }
    }
    let folder = TempDir::with_prefix("wmsweep-").context("cannot make a temporary folder; set TMPDIR to another")?;
    collect_elsewhere(&sweep, store, run, &stored, folder.path())?;
    Ok(temporary_tables().entry(key).or_insert(folder).path().to_owned())
}
