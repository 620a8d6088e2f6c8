//! `wmsweep collect`.

use std::io::Write;

use anyhow::{Result, bail};

use super::RunArgs;
use crate::collect::{collect, collect_partial};
use crate::plan::Sweep;
use crate::store::RESULTS;
use crate::words::{count, counted};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// Write the rows that are stored so far to DIR/partial.parquet, even if some are missing
    #[arg(long)]
    partial: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        crate::signals::catch()?;
        let (store, run) = self.run.open()?;
        let store = store.writable()?;
        // Only the run started last has the links, which are mended if they have been removed.
        let is_latest = store.run(None)?.frozen == run.frozen;
        match (self.partial, is_latest) {
            (true, _) => store.check_partial()?,
            (false, true) => store.check_links(&run.frozen)?,
            (false, false) => {}
        }
        let sweep = crate::signals::abandonable(|| Sweep::of(&run))?;
        let (survey, rows) = (sweep.survey(&store)?, sweep.cells.rows.len());
        let mut out = std::io::stdout();
        if self.partial {
            let written = collect_partial(&sweep, &run, &survey, &run.partial_path())?;
            let path = store.point_at_partial(&run)?;
            return Ok(writeln!(out, "{} of {} in {}", count(written), counted(rows, "row"), path.display())?);
        }
        let pending = sweep.pending(&store, &survey, sweep.all())?;
        if !pending.cells.is_empty() || sweep.experiment.wants_losses() && !pending.models.is_empty() {
            bail!(
                "{} and {} are missing; --partial writes the rows that there are. To continue:\n  {}",
                counted(pending.cells.len(), "cell"),
                counted(pending.models.len(), "model"),
                run.manifest.command
            );
        }
        collect(&sweep, &store, &run, &survey)?;
        if is_latest {
            store.point_at(&run)?;
        }
        let path = if is_latest { store.link_path(RESULTS) } else { run.table_path(RESULTS) };
        Ok(writeln!(out, "{} in {}", counted(rows, "row"), path.display())?)
    }
}
