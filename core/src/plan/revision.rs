//! Keeping a run from missing stored cells only because a default has changed since they were stored.

use anyhow::Result;
use tracing::warn;

use super::Sweep;
use crate::experiment::Experiment;
use crate::schema::Revision;
use crate::store::{Store, StoreIndex};
use crate::words::counted;

impl Sweep {
    /// Warns if the folders that `stored` has read hold cells that it lacks, but with the former default.
    pub fn warn_of_revised_default(&self, store: &Store, stored: &StoreIndex) -> Result<()> {
        let Experiment { grid, numerics } = &*self.experiment;
        let Some(revision) = grid.revision_taken() else { return Ok(()) };
        if stored.parts_read == 0 || stored.missing() == 0 {
            return Ok(());
        }
        let missing = (0..).zip(&self.cells.points).filter(|&(cell, _)| !stored.is_done(cell));
        let moved = grid.with_former_default(&missing.map(|(_, &point)| point).collect::<Vec<_>>(), numerics);
        let unused = moved.ids.len() - store.index(&moved.ids, &[], stored.folders.clone())?.missing();
        if unused > 0 {
            let Revision { param, word, when, .. } = revision;
            let name = grid.schema()[param].name;
            let former = grid.former_value(revision);
            warn!(
                "{} holds {} with `{name}` \"{former}\" that this run will not use, because {when} `{name}` now defaults \
                 to \"{word}\"; to use them, set {name} = \"{former}\"",
                store.dir().display(),
                counted(unused, "cell")
            );
        }
        Ok(())
    }
}
