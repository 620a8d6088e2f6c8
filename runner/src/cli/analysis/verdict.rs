//! `verdict`: the grid's gates, judged.

use std::path::PathBuf;

use wmsweep_analysis::Verdicts;
use wmsweep_analysis::output::Format;

use super::open;
use wmsweep_core::error::refuse;

#[derive(clap::Args)]
pub struct Args {
    /// The output folder of a run
    dir: PathBuf,
    /// The run of this grid (its file's stem) instead of the one started last, or `all`
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Print every row that a gate judges, not only the one that comes off worst
    #[arg(long)]
    rows: bool,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        if self.dir.is_file() {
            refuse!("{} is a file, and gates are registered in a results folder; name that folder", self.dir.display());
        }
        let runs = open::runs(&self.dir, self.run.as_deref())?;
        let verdicts = Verdicts::new(&runs);
        Ok(if self.rows { verdicts.by_row() } else { verdicts.by_gate() }?.print(self.format)?)
    }
}
