//! The analysis commands: they find the tables, call `wmsweep_analysis` and print what it returns.

mod ask;

mod open;
mod report;
mod verdict;

use wmsweep_analysis::{Best, Compare, Correlate, Fit, Stats};

use crate::options::Options;
use ask::Ask;
use wmsweep_core::error::bad_input;
use wmsweep_core::machine;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Mean, spread and 95% interval of a metric over seeds
    Stats(Box<Ask<Stats>>),
    /// Fit a power law y = coefficient · x^exponent to the seed means
    Fit(Box<Ask<Fit>>),
    /// Compare two conditions seed by seed: sign test, Wilcoxon test and median ratio
    Compare(Box<Ask<Compare>>),
    /// Find the setting with the lowest mean, and the share of seeds that agree
    Best(Box<Ask<Best>>),
    /// Correlate two metrics within each seed, or across seeds
    Correlate(Box<Ask<Correlate>>),
    /// Judge the gates that the grid registered
    Verdict(verdict::Args),
    /// Write one self-contained HTML page of figures, gates and caveats
    Report(report::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        machine::use_threads(Options::default().layered(None)?.threads_or(machine::cpus()));
        let outcome = match self {
            Self::Stats(args) => args.run(),
            Self::Fit(args) => args.run(),
            Self::Compare(args) => args.run(),
            Self::Best(args) => args.run(),
            Self::Correlate(args) => args.run(),
            Self::Verdict(args) => args.run(),
            Self::Report(args) => args.run(),
        };
        crate::results::remove_temporary_tables();
        outcome.map_err(|error| match error.downcast_ref::<wmsweep_analysis::Error>() {
            Some(cause) if cause.is_bad_input() => bad_input(error),
            _ => error,
        })
    }
}
