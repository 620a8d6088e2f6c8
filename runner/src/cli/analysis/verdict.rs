//! `verdict`: the grid's gates, judged.

use std::path::PathBuf;

use wmsweep_analysis::output::Format;

use super::open;
use crate::error::refuse;

#[derive(clap::Args)]
pub struct Args {
    /// The output folder of a run
    dir: PathBuf,
    /// The run of this grid (its file's stem) instead of the one started last, or `all`
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        if self.dir.is_file() {
            refuse!("{} is a file, and gates are registered in a results folder; name that folder", self.dir.display());
        }
        Ok(wmsweep_analysis::verdicts(&open::runs(&self.dir, self.run.as_deref())?)?.print(self.format)?)
    }
}
