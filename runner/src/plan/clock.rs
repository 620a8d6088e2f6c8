//! Keeping a run from missing stored cells only because `channel_clock` has another default than in version 0.1.0.

use anyhow::Result;
use tracing::warn;

use super::{Experiment, Sweep};
use crate::store::{Run, Store, Survey};
use crate::words::counted;

impl Experiment {
    /// The command that does what is missing of `run`, which this experiment was thawed from.
    pub fn continuing_command(&self, run: &Run) -> String {
        // The recorded command reads the grid file again, which would now give other cells.
        let setting = if self.grid.rests_on_former_clock() { " --set channel_clock=attempt" } else { "" };
        format!("{}{setting}", run.manifest.command)
    }
}

impl Sweep {
    /// Warns if the folders that `survey` has read hold cells that it lacks, but on the attempt clock.
    pub fn warn_of_changed_clock(&self, store: &Store, survey: &Survey) -> Result<()> {
        let Experiment { grid, numerics } = &*self.experiment;
        if !grid.defaults_to_step_clock() || survey.parts_read == 0 || survey.missing() == 0 {
            return Ok(());
        }
        let missing = (0..).zip(&self.cells.points).filter(|&(cell, _)| !survey.is_done(cell));
        let moved = grid.on_attempt_clock(&missing.map(|(_, &point)| point).collect::<Vec<_>>(), numerics);
        let stored = moved.ids.len() - store.survey(&moved, &[], survey.folders.clone())?.missing();
        if stored > 0 {
            warn!(
                "{} holds {} on the \"attempt\" clock that this run will not use, because with bursts `channel_clock` \
                 now defaults to \"step\"; to use them, set channel_clock = \"attempt\"",
                store.dir().display(),
                counted(stored, "cell")
            );
        }
        Ok(())
    }
}
