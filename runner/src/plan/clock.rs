//! The warning that a run misses stored cells only because `channel_clock` has another default than in version 0.1.0.

use anyhow::Result;
use tracing::warn;

use super::{Experiment, Sweep};
use crate::grid::Expansion;
use crate::store::{Store, Survey};
use crate::words::counted;

impl Sweep {
    /// Warns if cells that `survey` lacks are stored on the attempt clock.
    pub fn warn_of_changed_clock(&self, store: &Store, survey: &Survey) -> Result<()> {
        warn_of_changed_clocks(store, self.missing_on_attempt_clock(survey).as_slice())
    }

    /// The cells that `survey` lacks and that are on the step clock by default, each moved to the attempt clock.
    pub fn missing_on_attempt_clock(&self, survey: &Survey) -> Option<Expansion> {
        let Experiment { grid, numerics } = &*self.experiment;
        grid.defaults_to_step_clock().then(|| {
            let missing = (0..).zip(&self.cells.points).filter(|&(cell, _)| !survey.is_done(cell));
            grid.on_attempt_clock(&missing.map(|(_, &point)| point).collect::<Vec<_>>(), numerics)
        })
    }
}

/// Warns if the store holds any of the [`Sweep::missing_on_attempt_clock`] of some grids. It is searched once for all.
pub fn warn_of_changed_clocks(store: &Store, missing: &[Expansion]) -> Result<()> {
    let cells = Expansion::union(missing);
    if cells.ids.is_empty() {
        return Ok(());
    }
    let stored = cells.ids.len() - store.survey(&cells, &[], store.part_folders()?)?.missing();
    if stored > 0 {
        warn!(
            "{} holds {} on the \"attempt\" clock that this run will not use, because with bursts `channel_clock` now \
             defaults to \"step\"; to use them, set channel_clock = \"attempt\"",
            store.dir().display(),
            counted(stored, "cell")
        );
    }
    Ok(())
}
