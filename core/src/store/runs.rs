//! Runs: each distinct grid that was started in the folder, and how it was started.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Store, files};
use crate::error::refuse;
use crate::id::Id;
use crate::identity::Numerics;
use crate::words::{did_you_mean, listing, quoted};

/// The name of the table with one row a cell.
pub const RESULTS: &str = "results";
pub(super) const RUNS: &str = "runs";
const GRID: &str = "grid.json";
const MANIFEST: &str = "manifest.json";
/// Starts of one command within this many seconds count as one.
const ONE_START: f64 = 60.0;

/// All that decides a run's tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    /// The store's format when it was frozen.
    pub format: u32,
    /// The grid file's stem.
    pub name: String,
    /// What computes the numbers.
    pub numerics: Numerics,
    /// The resolved grid.
    pub grid: Json,
}

/// How a run was last started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The program's version.
    pub version: String,
    /// The machine's name.
    pub host: String,
    /// When, in seconds since 1970.
    pub started: f64,
    /// When it was first started. Version 0.1.0 did not record that.
    first_started: Option<f64>,
    /// The command that continues the run, from any working directory.
    pub command: String,
    /// The absolute paths in that command, the output folder first.
    #[serde(default)]
    paths: Vec<String>,
    /// The grid's gates, figures and steps.
    pub recipe: Json,
}

/// One run's folder.
#[derive(Clone)]
pub struct Run {
    /// The frozen grid.
    pub frozen: Frozen,
    /// How it was last started.
    pub manifest: Manifest,
    pub(super) folder: PathBuf,
}

impl Frozen {
    /// The name of the run's folder.
    pub fn folder_name(&self) -> String {
        format!("{}-{}", self.name, Id::of_json(self).short())
    }

    /// The results, and the further tables that the grid asks for.
    pub fn tables(&self) -> impl Iterator<Item = &str> {
        std::iter::once(RESULTS).chain(self.grid["tables"].as_array().into_iter().flatten().filter_map(Json::as_str))
    }
}

impl Manifest {
    /// The manifest of a start here and now.
    pub fn new(command: String, paths: Vec<String>, recipe: Json) -> Manifest {
        let version = crate::VERSION.to_owned();
        let host = crate::machine::host();
        Manifest { version, host, started: now(), first_started: None, command, paths, recipe }
    }

    /// When the run was first started, as far as that is known.
    pub fn first_start(&self) -> f64 {
        self.first_started.unwrap_or(self.started)
    }

    /// Whether this is the same start as `earlier`, made by another of its processes.
    fn repeats(&self, earlier: &Manifest) -> bool {
        (&self.version, &self.command, &self.paths, &self.recipe)
            == (&earlier.version, &earlier.command, &earlier.paths, &earlier.recipe)
            && (self.started - earlier.started).abs() < ONE_START
    }

    /// Makes the command name `dir`, wherever that has been moved or copied from, and the files that came with it.
    fn found_in(mut self, dir: &Path) -> Manifest {
        let (Some(origin), Ok(dir)) = (self.paths.first().map(PathBuf::from), std::path::absolute(dir)) else {
            return self;
        };
        for path in &mut self.paths {
            // From the nearest folder that held both, the same way down.
            let along = origin.ancestors().zip(dir.ancestors()).find_map(|(old, new)| {
                Some(new.join(Path::new(path).strip_prefix(old).ok()?).components().collect::<PathBuf>())
            });
            if let Some(moved) = along.filter(|moved| moved.exists()) {
                let [old, new] = [quoted(&path), quoted(&moved)].map(|word| format!(" {word} "));
                self.command = format!(" {} ", self.command).replacen(&old, &new, 1).trim().to_owned();
                *path = moved.to_string_lossy().into_owned();
            }
        }
        self
    }
}

/// The time, in seconds since 1970.
pub(super) fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// The name of a table's file.
pub fn file_name(table: &str) -> String {
    format!("{table}.parquet")
}

impl Store {
    /// Records that a run starts. [`Store::make_latest`] makes it the latest.
    pub fn start_run(&self, frozen: Frozen, mut manifest: Manifest) -> Result<Run> {
        let folder = self.dir.join(RUNS).join(frozen.folder_name());
        // A colleague's folder is found out now, and not when the work is done.
        files::Draft::new(&folder.join(MANIFEST))?;
        let stored = files::read_json::<Manifest>(&folder.join(MANIFEST)).ok();
        manifest.first_started = Some(stored.as_ref().unwrap_or(&manifest).first_start());
        // The tasks of an array would otherwise replace it under one another, which fails a reader on NFS.
        let is_repeated = stored.is_some_and(|stored| manifest.repeats(&stored));
        if !is_repeated || self.latest()? != Some(frozen.folder_name()) {
            files::replace(&folder.join(MANIFEST), &files::json(&manifest))?;
        }
        // Last, so that a folder with a grid is complete.
        let grid = files::json(&frozen);
        if files::read(&folder.join(GRID))?.is_none_or(|stored| stored != grid) {
            files::replace(&folder.join(GRID), &grid)?;
        }
        Ok(Run { frozen, manifest, folder })
    }

    /// The run in the folder of this name.
    pub fn run_in(&self, name: &str) -> Result<Run> {
        let folder = self.dir.join(RUNS).join(name);
        let read = || {
            let frozen: Frozen = files::read_json(&folder.join(GRID))?;
            ensure!(frozen.folder_name() == name, "{} has been changed", folder.join(GRID).display());
            Ok((frozen, files::read_json::<Manifest>(&folder.join(MANIFEST))?.found_in(&self.dir)))
        };
        let (frozen, manifest) = read().map_err(|error: anyhow::Error| {
            anyhow::anyhow!("{error:#}; `wmsweep run GRID --out {}` writes it again", quoted(&self.dir))
        })?;
        Ok(Run { frozen, manifest, folder })
    }

    /// Every readable run, from the first started to the last.
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.runs_in(|_| true)
    }

    /// The readable runs with this grid name or folder name, from the first started to the last.
    pub fn runs_named(&self, name: &str) -> Result<Vec<Run>> {
        self.runs_in(|folder| folder == name || folder.rsplit_once('-').is_some_and(|(stem, _)| stem == name))
    }

    fn runs_in(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Run>> {
        let folders = files::list(&self.dir.join(RUNS))?;
        let wanted = folders.iter().filter(|folder| is_wanted(folder));
        let mut runs: Vec<_> = wanted.filter_map(|folder| self.run_in(folder).ok()).collect();
        // Clocks differ between machines, so the record of the latest run has the last word.
        let latest = self.latest()?;
        let is_latest = |run: &Run| latest.as_ref().is_some_and(|folder| run.folder.ends_with(folder));
        runs.sort_by(|a, b| is_latest(a).cmp(&is_latest(b)).then(a.manifest.started.total_cmp(&b.manifest.started)));
        Ok(runs)
    }

    /// The folders of runs whose grid or manifest cannot be read.
    pub fn damaged_runs(&self) -> Result<Vec<PathBuf>> {
        let root = self.dir.join(RUNS);
        let mut folders = files::list(&root)?;
        // A folder without a grid is that of a run which is only starting.
        folders.retain(|folder| root.join(folder).join(GRID).exists() && self.run_in(folder).is_err());
        Ok(folders.iter().map(|folder| root.join(folder)).collect())
    }

    /// The run started last, of all or of those with this grid name or folder name.
    pub fn run(&self, name: Option<&str>) -> Result<Run> {
        let mut matching = match (name, self.latest()?) {
            (None, Some(latest)) => return self.run_in(&latest),
            (None, None) => self.runs()?,
            (Some(name), _) => self.runs_named(name)?,
        };
        if let Some(run) = matching.pop() {
            return Ok(run);
        }
        let runs = self.runs()?;
        let mut names: Vec<_> = runs.iter().map(|run| run.frozen.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let dir = self.dir.display();
        match name {
            Some(name) if !names.is_empty() => {
                let hint = did_you_mean(name, names.iter().copied());
                refuse!("{dir} has no run `{name}`, only {}{hint}", listing(names))
            }
            _ => refuse!("{dir} holds no run yet; start one with `wmsweep run GRID --out {}`", quoted(&self.dir)),
        }
    }
}

impl Run {
    /// Where `table` lies once it is collected.
    pub fn table_path(&self, table: &str) -> PathBuf {
        self.folder.join(file_name(table))
    }

    /// The folder that holds its tables.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
