//! The analysis commands: they find the tables, call `wmsweep_analysis` and print what it returns.

mod ask;

use wmsweep_analysis::{Best, Compare, Correlate, Fit, Stats};

use crate::error::bad_input;
use ask::Ask;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Mean, spread and 95% interval of a metric over seeds
    Stats(Ask<Stats>),
    /// Fit a power law y = coefficient · x^exponent to the seed means
    Fit(Ask<Fit>),
    /// Compare two conditions seed by seed: sign test, Wilcoxon test and median ratio
    Compare(Ask<Compare>),
    /// Find the setting with the lowest mean, and the share of seeds that agree
    Best(Ask<Best>),
    /// Correlate two metrics within each seed, or across seeds
    Correlate(Ask<Correlate>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let outcome = match self {
            Self::Stats(command) => command.run(),
            Self::Fit(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Best(command) => command.run(),
            Self::Correlate(command) => command.run(),
        };
        outcome.map_err(|error| match error.downcast_ref::<wmsweep_analysis::Error>() {
            Some(cause) if cause.is_bad_input() => bad_input(error),
            _ => error,
        })
    }
}
