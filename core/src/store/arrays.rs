//! What the tasks of one array share: the frozen plan, which task has which slice, and which slices are done.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Store, files};
use crate::id::Id;

const DONE: &str = "done-";

/// The plan that an array's first task fixes for all of them.
#[derive(Serialize, Deserialize)]
pub struct ArrayPlan {
    /// The folder of the run, which holds its frozen grid.
    pub run: String,
    /// The folders of parts that there were at the time.
    pub folders: Vec<String>,
    /// One slice a task. Together they cover every cell, done or not.
    pub slices: Vec<Slice>,
}

/// One task's share.
#[derive(Serialize, Deserialize)]
pub struct Slice {
    /// Where it ends in the order of work; it starts where the one before ends.
    pub end: usize,
    /// Which of [`ArrayPlan::folders`] hold cells of it.
    pub folders: Vec<u32>,
}

impl ArrayPlan {
    /// A slice's stretch of an order of work that has `cells` cells.
    pub fn stretch(&self, slice: usize, cells: usize) -> Range<usize> {
        let end = |slice: usize| self.slices[slice].end.min(cells);
        slice.checked_sub(1).map_or(0, end)..end(slice)
    }
}

/// One array's files.
pub struct Array {
    store: Store,
    key: String,
}

impl Store {
    /// The files of the array that `key` identifies.
    pub fn array(&self, key: &impl Serialize) -> Array {
        Array { store: self.clone(), key: Id::of_json(key).short() }
    }
}

impl Array {
    /// The same array, seen through another handle on its store.
    pub fn in_store(&self, store: &Store) -> Array {
        Array { store: store.clone(), key: self.key.clone() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.store.inner("arrays").join(&self.key).join(name)
    }

    /// The plan, if a task has fixed it.
    pub fn plan(&self) -> Result<Option<ArrayPlan>> {
        self.store.read_checked(&self.path("plan"), |bytes| serde_json::from_slice(files::unseal(&bytes)?).ok())
    }

    /// Fixes the plan, unless another task has. Returns the one that holds.
    pub fn freeze(&self, plan: ArrayPlan) -> Result<ArrayPlan> {
        if files::publish(&self.path("plan"), &files::seal(&serde_json::to_vec(&plan)?))? {
            return Ok(plan);
        }
        self.plan()?.with_context(|| format!("{} has vanished; submit the job again", self.path("plan").display()))
    }

    /// The slice of the task called `task`: the first from `guess` on that is free or already its own.
    pub fn claim(&self, task: &str, guess: usize, slices: usize) -> Result<usize> {
        for slice in (0..slices).map(|offset| (guess + offset) % slices) {
            let path = self.path(&format!("claim-{slice}"));
            if (!path.exists() && files::publish(&path, task.as_bytes())?) || self.is_claimed_by(task, slice)? {
                return Ok(slice);
            }
        }
        Ok(guess)
    }

    /// Whether `task` has claimed `slice`.
    pub fn is_claimed_by(&self, task: &str, slice: usize) -> Result<bool> {
        Ok(files::read(&self.path(&format!("claim-{slice}")))?.is_some_and(|owner| owner == task.as_bytes()))
    }

    /// Marks a slice as done, and returns how many are.
    pub fn finish(&self, slice: usize) -> Result<usize> {
        files::mark(&self.path(&format!("{DONE}{slice}")))?;
        Ok(files::list(&self.path(""))?.iter().filter(|name| name.starts_with(DONE)).count())
    }

    /// The folder that a slice's parts go to.
    pub fn part_folder(&self, slice: usize) -> String {
        format!("{}-{slice}", self.key)
    }

    /// The folders of parts that can hold cells of a slice: not those of the other slices, and of those that the
    /// plan knows only the ones that it lists. A task therefore reads little more than its own share of the store.
    pub fn folders_to_read(&self, plan: &ArrayPlan, slice: usize) -> Result<Vec<String>> {
        let own = self.part_folder(slice);
        let mut folders = self.store.part_folders()?;
        folders.retain(|folder| match plan.folders.binary_search(folder) {
            _ if *folder == own => true,
            Ok(known) => plan.slices[slice].folders.contains(&(known as u32)),
            Err(_) => !folder.starts_with(&self.key),
        });
        Ok(folders)
    }
}
