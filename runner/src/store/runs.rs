//! Runs: each distinct grid that was started in the folder, with its tables, and the links to the latest one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Store, files};
use crate::error::refuse;
use crate::identity::{Id, Numerics};
use crate::words::{did_you_mean, listing, quoted};

/// The name of the table with one row a cell.
pub const RESULTS: &str = "results";
const PARTIAL: &str = "partial";
const RUNS: &str = "runs";
const GRID: &str = "grid.json";
const MANIFEST: &str = "manifest.json";
const COLLECTED: &str = "collected.json";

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
    /// The command that continues the run, from any working directory.
    pub command: String,
    /// The absolute paths in that command, the output folder first.
    #[serde(default)]
    paths: Vec<String>,
    /// The grid's gates, figures and steps.
    pub recipe: Json,
}

/// The last collection of a run.
#[derive(Serialize, Deserialize)]
struct Collected {
    host: String,
    finished: f64,
    /// The hash of each table.
    tables: BTreeMap<String, Id>,
}

/// One run's folder.
#[derive(Clone)]
pub struct Run {
    /// The frozen grid.
    pub frozen: Frozen,
    /// How it was last started.
    pub manifest: Manifest,
    folder: PathBuf,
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
        let (version, host) = (crate::VERSION.to_owned(), crate::machine::host());
        Manifest { version, host, started: now(), command, paths, recipe }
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

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn file_name(table: &str) -> String {
    format!("{table}.parquet")
}

impl Store {
    /// Where the latest run's `table` appears.
    pub fn link_path(&self, table: &str) -> PathBuf {
        self.dir.join(file_name(table))
    }

    /// The run folder that one of our links leads into.
    fn linked_run(&self, name: &str) -> Option<String> {
        let target = fs::read_link(self.dir.join(name)).ok()?;
        let folder = target.parent()?.strip_prefix(RUNS).ok()?.to_str()?;
        let (_, id) = folder.rsplit_once('-')?;
        (target.ends_with(name) && id.len() == 12 && u64::from_str_radix(id, 16).is_ok()).then(|| folder.to_owned())
    }

    /// Refuses if starting this run would replace a file that wmsweep did not write.
    pub fn check_links(&self, frozen: &Frozen) -> Result<()> {
        self.check_own(frozen.tables())
    }

    /// The same for the partial table.
    pub fn check_partial(&self) -> Result<()> {
        self.check_own([PARTIAL])
    }

    fn check_own<'a>(&self, tables: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for table in tables {
            let path = self.link_path(table);
            // A copy of the folder that followed links holds the table itself, and nothing is lost by replacing that.
            let is_copy = || {
                let hash = files::hash(&path).ok();
                let same = |run: &Run| hash.is_some() && files::hash(&run.table_path(table)).ok() == hash;
                self.runs().is_ok_and(|runs| runs.iter().any(same))
            };
            if path.symlink_metadata().is_ok() && self.linked_run(&file_name(table)).is_none() && !is_copy() {
                refuse!(
                    "{} was not written there by wmsweep, and is never replaced; move it, or choose another --out",
                    path.display()
                );
            }
        }
        Ok(())
    }

    /// Records that a run starts. [`Store::point_at`] makes it the latest.
    pub fn start_run(&self, frozen: Frozen, manifest: Manifest) -> Result<Run> {
        let folder = self.dir.join(RUNS).join(frozen.folder_name());
        files::replace(&folder.join(MANIFEST), &files::json(&manifest))?;
        // Last, so that a folder with a grid is complete.
        let grid = files::json(&frozen);
        if files::read(&folder.join(GRID))?.is_none_or(|stored| stored != grid) {
            files::replace(&folder.join(GRID), &grid)?;
        }
        Ok(Run { frozen, manifest, folder })
    }

    /// Points the links at a run's tables. They resolve once those are collected.
    pub fn point_at(&self, run: &Run) -> Result<()> {
        let tables: Vec<_> = run.frozen.tables().map(file_name).collect();
        for name in files::list(&self.dir)? {
            if !tables.contains(&name) && self.linked_run(&name).is_some() {
                let _ = fs::remove_file(self.dir.join(name));
            }
        }
        run.frozen.tables().try_for_each(|table| self.link(run, table).map(drop))
    }

    /// Points the link of the partial table at a run's, and returns the link.
    pub fn point_at_partial(&self, run: &Run) -> Result<PathBuf> {
        self.link(run, PARTIAL)
    }

    fn link(&self, run: &Run, table: &str) -> Result<PathBuf> {
        let path = self.link_path(table);
        files::link(&path, &Path::new(RUNS).join(run.frozen.folder_name()).join(file_name(table)))?;
        Ok(path)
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
        let names = files::list(&self.dir.join(RUNS))?;
        let mut runs: Vec<_> = names.iter().filter_map(|name| self.run_in(name).ok()).collect();
        // Clocks differ between machines, so the link has the last word.
        let linked = self.linked_run(&file_name(RESULTS));
        let is_linked = |run: &Run| linked.as_ref().is_some_and(|name| run.folder.ends_with(name));
        runs.sort_by(|a, b| is_linked(a).cmp(&is_linked(b)).then(a.manifest.started.total_cmp(&b.manifest.started)));
        Ok(runs)
    }

    /// The run started last, of all or of those with this grid name or folder name.
    pub fn run(&self, name: Option<&str>) -> Result<Run> {
        if let (None, Some(linked)) = (name, self.linked_run(&file_name(RESULTS))) {
            return self.run_in(&linked);
        }
        let runs = self.runs()?;
        let matches = |run: &&Run| name.is_none_or(|name| run.frozen.name == name || run.folder.ends_with(name));
        if let Some(run) = runs.iter().rfind(matches) {
            return Ok(run.clone());
        }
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

    /// Where the rows of an unfinished run are written.
    pub fn partial_path(&self) -> PathBuf {
        self.table_path(PARTIAL)
    }

    /// Notes the hashes of the tables that were just written.
    pub fn record_collection(&self) -> Result<()> {
        let hash = |table: &str| {
            let path = self.table_path(table);
            Ok((table.to_owned(), files::hash(&path).with_context(|| format!("cannot read {}", path.display()))?))
        };
        let tables = self.frozen.tables().map(hash).collect::<Result<_>>()?;
        let collected = Collected { host: crate::machine::host(), finished: now(), tables };
        Ok(files::replace(&self.folder.join(COLLECTED), &files::json(&collected))?)
    }

    /// For each table, whether it is as it was collected; `None` if it hasn't been, or is gone.
    pub fn check_tables(&self) -> Vec<(PathBuf, Option<bool>)> {
        let collected = files::read_json::<Collected>(&self.folder.join(COLLECTED)).ok();
        let check = |table: &str| {
            let recorded = *collected.as_ref()?.tables.get(table)?;
            Some(files::hash(&self.table_path(table)).ok()? == recorded)
        };
        self.frozen.tables().map(|table| (self.table_path(table), check(table))).collect()
    }

    /// Whether every table is there and intact.
    pub fn is_collected(&self) -> bool {
        self.check_tables().iter().all(|&(_, intact)| intact == Some(true))
    }
}
