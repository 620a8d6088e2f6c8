//! `wmsweep status`. It only reads, so it is safe beside a running job.

use anyhow::Result;
use serde_json::json;
use wmsweep_analysis::output::Format;

use super::{RunArgs, record};
use crate::catalog::BuiltIn;
use wmsweep_core::plan::Sweep;
use wmsweep_core::store::RESULTS;

/// The most failures that are spelled out for a reader.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// How to print the status
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (store, run) = self.run.open()?;
        let sweep = Sweep::of(&run, &BuiltIn)?;
        let stored = sweep.index(&store)?;
        let pending = sweep.pending(&store, &stored, sweep.all())?;

        // A failure stands only as long as its cells are missing, and each cell counts for its latest.
        let mut failed = vec![false; sweep.cells.ids.len()];
        let mut failures = Vec::new();
        for failure in store.failures(&run)? {
            let cells = failure.points.iter().filter_map(|point| sweep.cells.points.binary_search(point).ok());
            let cells =
                cells.filter(|&cell| !stored.is_done(cell as u32) && !std::mem::replace(&mut failed[cell], true));
            match cells.count() {
                0 => {}
                cells => failures.push(json!({ "cells": cells, "task": failure.task, "cause": failure.cause })),
            }
        }
        if self.format == Format::Table && failures.len() > SHOWN {
            let more = failures.drain(SHOWN..).count();
            failures.push(format!("and {more} more, which --format json lists").into());
        }

        let cells = sweep.cells.ids.len();
        let models = sweep.work.models.len();
        let complete = pending.is_empty() && run.is_collected();
        let record = json!({
            "run": run.frozen.name,
            "study": sweep.experiment.grid.schema().study,
            "cells": cells,
            "done": cells - pending.cells.len(),
            "missing": pending.cells.len(),
            "failed": failed.iter().filter(|&&failed| failed).count(),
            "failures": failures,
            "models": models,
            "models_done": models - pending.models.len(),
            "damaged": stored.damaged.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "complete": complete,
            "results": complete.then(|| run.table_path(RESULTS).to_string_lossy().into_owned()),
            "continue": (!complete).then(|| sweep.experiment.continuing_command(&run)),
        });
        record::print(&record, self.format)
    }
}
