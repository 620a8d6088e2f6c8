//! `report`: one HTML page, and on request its figures as SVG files.

use std::io::Write;
use std::path::PathBuf;

use wmsweep_analysis::{Report, ReportOptions, save_figure};

use super::open;

#[derive(clap::Args)]
pub struct Args {
    /// A results folder, or a Parquet or CSV file with a seed column
    #[arg(value_name = "TABLE")]
    path: PathBuf,
    /// The run of this grid (its file's stem) instead of the one started last, or `all`
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Where to write the page [default: report.html in the folder, or the file's name with .html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write each figure into this folder as an SVG file
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    #[command(flatten)]
    options: ReportOptions,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let report = Report::new(&open::runs(&self.path, self.run.as_deref())?, &self.options)?;
        let beside =
            || if self.path.is_dir() { self.path.join("report.html") } else { self.path.with_extension("html") };
        let out = self.out.clone().unwrap_or_else(beside);
        report.save(&out)?;
        if let Some(folder) = &self.figures {
            report.figures.iter().try_for_each(|(name, svg)| save_figure(&folder.join(name), svg))?;
        }
        Ok(writeln!(std::io::stdout(), "{}", out.display())?)
    }
}
