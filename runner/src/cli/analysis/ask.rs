//! `stats`, `fit`, `compare`, `best` and `correlate`: one analysis of one table.

use std::path::PathBuf;

use wmsweep_analysis::output::Format;
use wmsweep_analysis::{Analysis, Table};

#[derive(clap::Args)]
pub struct Ask<A: clap::Args> {
    /// A results folder, or a Parquet or CSV file with a seed column
    table: PathBuf,
    #[command(flatten)]
    analysis: A,
    /// Add the metrics of this table, matched on the seed and the parameters that both have
    #[arg(long, value_name = "TABLE")]
    join: Vec<PathBuf>,
    /// Also write each seed's value in each group to this Parquet or CSV file
    #[arg(long, value_name = "FILE")]
    per_seed: Option<PathBuf>,
    /// The name of the value's column in that file
    #[arg(long = "as", value_name = "NAME", requires = "per_seed")]
    column: Option<String>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl<A: clap::Args + Analysis> Ask<A> {
    pub fn run(self) -> anyhow::Result<()> {
        let mut table = Table::open(&self.table)?;
        for other in &self.join {
            table = table.join(&Table::open(other)?, self.analysis.scope().unit.as_deref())?;
        }
        let output = self.analysis.run(&table)?;
        if let Some(path) = &self.per_seed {
            self.analysis.per_seed(&table, self.column.as_deref())?.save(path)?;
        }
        Ok(output.print(self.format)?)
    }
}
