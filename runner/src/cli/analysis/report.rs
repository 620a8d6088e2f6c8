//! `report`: one HTML page, and on request its figures as SVG files.

use std::io::Write;
use std::path::PathBuf;

use tracing::{info, warn};
use wmsweep_analysis::wording::list;
use wmsweep_analysis::{About, OldFigures, Report, ReportOptions};

use super::open;
use crate::studies;
use crate::sweep::PlantStudy;
use wmsweep_core::study::Study;

#[derive(clap::Args)]
pub struct Args {
    /// A results folder, or a table with a seed column
    #[arg(value_name = "TABLE")]
    path: PathBuf,
    /// The run of this grid (its file's stem) instead of the one started last, or `all`
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Where to write the HTML page [default: report.html in a results folder, or the table's name with .html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write each figure into this folder as an SVG file, and remove this run's figures that are out of date
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    #[command(flatten)]
    options: ReportOptions,
}

/// Adds the meanings that a table's footer lacks: those of the further tables' columns, and all in a table of 0.1.0.
fn explain_columns(about: &mut About) {
    let Some(study) = studies::ALL.iter().find(|study| about.study.as_deref() == Some(study.name())) else { return };
    let study = PlantStudy::with_built_in_plants(*study);
    let further = study.cell_tables().into_iter().flat_map(|(_, it)| it);
    let parameters = study.schema().declarations().iter().map(|declared| (declared.name, declared.help));
    let columns = study.outcome().into_iter().chain(further).map(|heading| (heading.name, heading.help));
    for (name, meaning) in parameters.chain(columns) {
        about.meanings.entry(name.to_owned()).or_insert_with(|| meaning.to_owned());
    }
}

fn tell(OldFigures { removed, kept }: &OldFigures) {
    let names = |paths: &[PathBuf]| list(paths.iter().map(|path| path.display().to_string()));
    if !removed.is_empty() {
        info!("removed the figures that this report no longer has: {}", names(removed));
    }
    if !kept.is_empty() {
        warn!(
            "these figures are not this report's, and may show earlier results; they may hold your edits, so remove \
             them yourself: {}",
            names(kept)
        );
    }
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut runs = open::runs(&self.path, self.run.as_deref())?;
        runs.iter_mut().for_each(|run| explain_columns(&mut run.table.about));
        let report = Report::new(&runs, &self.options)?;
        let out = match self.out {
            Some(out) => out,
            None if self.path.join("store").is_dir() => self.path.join("report.html"),
            // Other programs take every file in a folder of Parquet files for a part of the table.
            None if self.path.is_dir() => self.path.canonicalize()?.with_extension("html"),
            None => self.path.with_extension("html"),
        };
        report.save(&out)?;
        if let Some(folder) = &self.figures {
            tell(&report.save_figures(folder)?);
        }
        Ok(writeln!(std::io::stdout(), "{}", out.display())?)
    }
}
