//! Refusing work that does not fit the memory, before any of it is done.

use anyhow::Result;
use indicatif::DecimalBytes;

use super::Sweep;
use crate::error::refuse;
use crate::grid::Grid;
use crate::machine;
use crate::words::counted;

/// What the expansion of a grid keeps of each cell, at least.
const CELL_BYTES: f64 = 40.0;

impl Sweep {
    /// Refuses a cell that needs more memory than this process may use.
    pub fn check_memory(&self) -> Result<()> {
        let (bytes, point) = self.work.peak;
        if let Some(shortage) = shortage(bytes) {
            refuse!(
                "one cell ({}) needs {shortage}, or {}",
                self.experiment.grid.describe(point),
                self.experiment.grid.study.advice_on_size()
            );
        }
        Ok(())
    }
}

/// Refuses a grid whose cells cannot even be listed. With exclusions, only listing them tells how many they are.
pub(super) fn check_grid(grid: &Grid) -> Result<()> {
    if let Some(shortage) = shortage(CELL_BYTES * f64::from(grid.points())).filter(|_| !grid.has_exclusions()) {
        let cells = counted(grid.points() as usize, "cell");
        refuse!("a grid of {cells} needs at least {shortage}, or run it as several, each with a part of an axis");
    }
    Ok(())
}

/// If `bytes` are more than there is, a clause that gives both amounts and the way to get more.
fn shortage(bytes: f64) -> Option<String> {
    let memory = machine::memory().filter(|&memory| bytes > memory as f64)?;
    let remedy = if machine::is_limited() { "raise `ulimit -v` and `ulimit -d`, ask for more" } else { "ask for more" };
    let needed = DecimalBytes(bytes as u64);
    Some(format!("{needed} of memory, and this machine has {} for this job; {remedy}", DecimalBytes(memory)))
}
