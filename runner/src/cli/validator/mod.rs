//! `validator`: the stages of the component validator, and its two short cuts.

use std::path::{Path, PathBuf};

use anyhow::Result;
use wmsweep_analysis::output::Format;
use wmsweep_validator::{Config, GroupedTable, Scenes, Stage, Summary};

use super::record;
use crate::options::Options;
use wmsweep_core::document;
use wmsweep_core::error::bad_input;
use wmsweep_core::machine;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find each frame's components and their features, and freeze the config
    Prepare {
        #[command(flatten)]
        args: StageArgs,
        /// Only check the inputs and print their counts and hashes
        #[arg(long)]
        check: bool,
    },
    /// Fit the nested folds and judge the utility gates
    Evaluate(StageArgs),
    /// Time the filter, judge the engineering gates and reach the verdict
    Benchmark(StageArgs),
    /// Compute everything again from the inputs, compare it with what is stored, and write the report
    Validate(StageArgs),
    /// Run all four stages
    All(StageArgs),
    /// Generate labelled synthetic scenes in DIR/synthetic, and run all four stages on them
    Synthetic {
        #[command(flatten)]
        scenes: Scenes,
        /// Only write the scenes
        #[arg(long)]
        scenes_only: bool,
        #[command(flatten)]
        to: Destination,
    },
    /// Run the same nested folds on any table of numeric features, a label and a group
    Table {
        #[command(flatten)]
        table: GroupedTable,
        #[command(flatten)]
        to: Destination,
    },
}

#[derive(clap::Args)]
pub struct StageArgs {
    /// A TOML, YAML or JSON file that names the inputs and the limits
    config: PathBuf,
    #[command(flatten)]
    to: Destination,
}

#[derive(clap::Args)]
pub struct Destination {
    /// The output folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Destination {
    fn run(&self, stage: Stage, path: &Path) -> Result<()> {
        let document =
            document::read(path, "config").map_err(|error| bad_input(error.context(path.display().to_string())))?;
        self.print(stage.run(&Config::new(&document, path)?, &self.out)?)
    }

    /// JSON has everything in one object; CSV has the gates alone, where there are any.
    fn print(&self, Summary { record: mut facts, gates }: Summary) -> Result<()> {
        match (gates, self.format) {
            (Some(gates), Format::Csv) => return Ok(gates.print(Format::Csv)?),
            (Some(gates), Format::Table) => {
                gates.print(Format::Table)?;
                facts["gates"].take();
            }
            (Some(gates), Format::Json) => facts["notes"] = gates.notes.into(),
            (None, _) => {}
        }
        record::print(&facts, self.format)
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        machine::use_threads(Options::default().layered(None)?.threads_or(machine::cpus()));
        self.dispatch().map_err(|error| match error.downcast_ref::<wmsweep_validator::Error>() {
            Some(cause) if cause.is_bad_input() => bad_input(error),
            _ => error,
        })
    }

    fn dispatch(self) -> Result<()> {
        let (stage, args) = match self {
            Self::Prepare { args, check } => (if check { Stage::Check } else { Stage::Prepare }, args),
            Self::Evaluate(args) => (Stage::Evaluate, args),
            Self::Benchmark(args) => (Stage::Benchmark, args),
            Self::Validate(args) => (Stage::Validate, args),
            Self::All(args) => (Stage::All, args),
            Self::Synthetic { scenes, scenes_only, to } => {
                let stage = if scenes_only { Stage::Check } else { Stage::All };
                stage.check_free(&to.out)?;
                (stage, StageArgs { config: scenes.write(&to.out)?, to })
            }
            Self::Table { table, to } => return to.print(table.run(&to.out)?),
        };
        args.to.run(stage, &args.config)
    }
}
