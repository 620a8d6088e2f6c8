//! `wmsweep collect`.

use std::io::Write;

use anyhow::{Result, anyhow, bail};

use super::RunArgs;
use crate::collect::{cells_lacking_columns, collect, collect_partial, is_collectable};
use crate::launch;
use crate::plan::{Pending, Sweep};
use crate::store::PARTIAL;
use crate::words::{count, counted};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// Write the rows that are stored so far to DIR/partial.parquet, even if some are missing
    #[arg(long)]
    partial: bool,
    /// First compute again the cells that were stored before one of today's columns existed. No stored value changes
    #[arg(long, conflicts_with = "partial")]
    recompute: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        crate::signals::catch()?;
        let (store, run) = self.run.open()?;
        let store = store.writable()?;
        if self.partial {
            store.check_replaceable(PARTIAL)?;
        } else if store.is_latest(&run)? {
            store.check_tables_replaceable(&run.frozen)?;
        }
        let sweep = crate::signals::abandonable(|| Sweep::of(&run))?;
        let mut survey = sweep.survey(&store)?;
        let rows = counted(sweep.cells.rows.len(), "row");
        let mut out = std::io::stdout();
        if self.partial {
            let written = collect_partial(&sweep, &store, &run, &survey)?;
            return Ok(writeln!(out, "{} of {rows} in {}", count(written), store.copy_path(PARTIAL).display())?);
        }
        let pending = sweep.pending(&store, &survey, sweep.all())?;
        if !is_collectable(&sweep, &pending) {
            bail!(
                "{} and {} are missing; --partial writes the rows that there are. To continue:\n  {}",
                counted(pending.cells.len(), "cell"),
                counted(pending.models.len(), "model"),
                sweep.experiment.continuing_command(&run)
            );
        }
        if self.recompute {
            let pending = Pending { cells: cells_lacking_columns(&sweep, &survey)?, ..pending };
            drop(survey);
            launch::recompute(&sweep, &store, &run, &pending)
                .map_err(|error| anyhow!("{error:#}\nAll finished work is stored, and the same command continues."))?;
            survey = sweep.survey(&store)?;
        }
        collect(&sweep, &store, &run, &survey)?;
        Ok(writeln!(out, "{rows} in {}", store.results_path(&run)?.display())?)
    }
}
