//! From a path on the command line, a results folder or a file, to what the analyses read.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use wmsweep_analysis::{Error, Results, Table};

use crate::results::{RunResults, open_results};
use crate::sweep::assumed_conventions;
use wmsweep_core::error::refuse;

/// The run or runs in a results folder, or the one table in a file or in a folder of Parquet files.
pub fn runs(path: &Path, run: Option<&str>) -> Result<Vec<Results>> {
    if !path.is_dir() || (!path.join("store").is_dir() && Table::is_dataset(path)) {
        let table = Table::open_assuming(path, &assumed_conventions)?;
        if run.is_some() {
            refuse!("--run chooses among the runs of a results folder, and {} is one table", path.display());
        }
        let name =
            table.about.name.clone().unwrap_or_else(|| path.file_stem().unwrap_or_default().display().to_string());
        return Ok(vec![Results::of(&name, table)]);
    }
    let open = |stored: RunResults| {
        let dir = path.to_owned();
        let extra = stored.tables.into_iter();
        Ok(Results {
            name: stored.name,
            table: Table::open_assuming(&stored.results, &assumed_conventions)?,
            extra: extra.collect(),
            recipe: stored.recipe,
            post_hoc: stored.post_hoc,
            withdrawn: stored.withdrawn,
            other_run: Arc::new(move |name| {
                one_run(&dir, Some(name)).map(|other| other.table).map_err(|cause| Error::Input(format!("{cause:#}")))
            }),
        })
    };
    open_results(path, run)?.into_iter().map(open).collect()
}

pub fn one_run(path: &Path, run: Option<&str>) -> Result<Results> {
    if run == Some("all") {
        refuse!("only `verdict` and `report` take --run all; name one run");
    }
    Ok(runs(path, run)?.swap_remove(0))
}
