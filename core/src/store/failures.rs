//! Records of failed tasks, for `status`. They decide nothing: what is missing is always tried again.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Run, Store, files};
use crate::id::Id;

/// A task that failed.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    /// What it was doing.
    pub task: String,
    /// What went wrong, and where.
    pub cause: String,
    /// The grid points that it may have left undone.
    pub points: Vec<u32>,
}

impl Store {
    fn failures_folder(&self, run: &Run) -> PathBuf {
        self.inner("failures").join(run.frozen.folder_name())
    }

    /// Records a failure, in place of an earlier one of the same task.
    pub fn record_failure(&self, run: &Run, failure: &Failure) -> Result<()> {
        let name = format!("{}.json", Id::of_json(&(&failure.task, &failure.points)));
        Ok(files::replace(&self.failures_folder(run).join(name), &serde_json::to_vec(failure)?)?)
    }

    /// A run's failures, the latest first.
    pub fn failures(&self, run: &Run) -> Result<Vec<Failure>> {
        let folder = self.failures_folder(run);
        let mut paths: Vec<_> = files::list(&folder)?.iter().map(|name| folder.join(name)).collect();
        paths.sort_by_cached_key(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
        Ok(paths.iter().rev().filter_map(|path| files::read_json(path).ok()).collect())
    }

    /// Forgets the failures of a run that has since finished.
    pub fn clear_failures(&self, run: &Run) {
        let _ = std::fs::remove_dir_all(self.failures_folder(run));
    }
}
