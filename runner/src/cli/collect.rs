//! `wmsweep collect`.

use std::io::Write;

use anyhow::{Result, anyhow, bail};

use super::RunArgs;
use crate::backend::Backend;
use crate::catalog::BuiltIn;
use crate::options::Options;
use wmsweep_core::collect::{cells_lacking_columns, collect, collect_partial, is_collectable};
use wmsweep_core::launch;
use wmsweep_core::placement::Placement;
use wmsweep_core::plan::{Pending, Sweep};
use wmsweep_core::store::PARTIAL;
use wmsweep_core::words::{count, counted};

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
        wmsweep_core::signals::catch()?;
        let (store, run) = self.run.open()?;
        let store = store.writable()?;
        if self.partial {
            store.check_replaceable(PARTIAL)?;
        } else if store.is_latest(&run)? {
            store.check_tables_replaceable(&run.frozen)?;
        }
        let sweep = wmsweep_core::signals::abandonable(|| Sweep::of(&run, &BuiltIn))?;
        let mut stored = sweep.index(&store)?;
        let rows = counted(sweep.cells.rows.len(), "row");
        let mut out = std::io::stdout();
        if self.partial {
            let written = collect_partial(&sweep, &store, &run, &stored)?;
            return Ok(writeln!(out, "{} of {rows} in {}", count(written), store.copy_path(PARTIAL).display())?);
        }
        let pending = sweep.pending(&store, &stored, sweep.all())?;
        if !is_collectable(&sweep, &pending) {
            bail!(
                "{} and {} are missing; --partial writes the rows that there are. To continue:\n  {}",
                counted(pending.cells.len(), "cell"),
                counted(pending.models.len(), "model"),
                sweep.experiment.continuing_command(&run)
            );
        }
        if self.recompute {
            let cells = cells_lacking_columns(&sweep, &stored)?;
            let pending = Pending { admitted: sweep.admitted(&stored, &cells)?, cells, ..pending };
            drop(stored);
            let device = Backend::of(&run.frozen.numerics)?.device();
            let placement = Placement { device, threads: Options::default().layered(None)?.threads };
            launch::recompute(&sweep, &store, &run, &pending, placement)
                .map_err(|error| anyhow!("{error:#}\nAll finished work is stored, and the same command continues."))?;
            stored = sweep.index(&store)?;
        }
        collect(&sweep, &store, &run, &stored)?;
        Ok(writeln!(out, "{rows} in {}", store.results_path(&run)?.display())?)
    }
}
