//! `stats`, `fit`, `compare`, `best` and `correlate`: one analysis of one table.

use std::path::PathBuf;

use wmsweep_analysis::Analysis;
use wmsweep_analysis::output::Format;

use super::open;
use wmsweep_core::error::refuse;

#[derive(clap::Args)]
pub struct Ask<A: clap::Args> {
    /// A results folder, or a table with a seed column: Parquet (a file or a partitioned folder), CSV or JSON Lines
    #[arg(value_name = "TABLE")]
    path: PathBuf,
    #[command(flatten)]
    analysis: A,
    /// In a results folder, the run of this grid (its file's stem) instead of the one started last
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Instead of the run's results, one of its further tables (episodes, by_age, training) or its grid's steps
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Add the metrics of this file, folder, step or run, matched on the seed and the parameters that both have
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
        if let Some(out) = self.per_seed.as_ref().and_then(|path| path.canonicalize().ok())
            && let Some(input) =
                self.join.iter().chain([&self.path]).find(|path| path.canonicalize().is_ok_and(|it| it == out))
        {
            refuse!("--per-seed would replace {}, which this command reads; choose another name", input.display());
        }
        let results = open::one_run(&self.path, self.run.as_deref())?;
        let mut table = self.table.as_ref().map_or_else(|| Ok(results.table.clone()), |name| results.named(name))?;
        for other in &self.join {
            let is_name =
                self.path.is_dir() && !other.exists() && other.extension().is_none() && other.iter().count() == 1;
            let other =
                if is_name { results.named(&other.to_string_lossy())? } else { open::one_run(other, None)?.table };
            table = table.join(&other, self.analysis.scope().unit.as_deref())?;
        }
        let output = self.analysis.run(&table)?;
        if let Some(path) = &self.per_seed {
            self.analysis.per_seed(&table, self.column.as_deref())?.save(path)?;
        }
        Ok(output.print(self.format)?)
    }
}
