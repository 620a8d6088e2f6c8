//! The command line: one file a verb, over the library.

mod analysis;
mod bench;
mod check;
mod collect;
mod completions;
mod init;
mod parameters;
mod picture;
mod plan;
mod record;
mod run;
mod status;
mod summary;
mod trace;
mod validator;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::backend::build_command;
use crate::catalog::BuiltIn;
use crate::options::Options;
use wmsweep_core::error::exit_status;
use wmsweep_core::grid::GridFile;
use wmsweep_core::launch::{Request, RunOptions, Share};
use wmsweep_core::store::{Run, Store};

/// Parameter sweeps for learned world models over unreliable links.
#[derive(Parser)]
#[command(name = "wmsweep", version, after_help = "Exit status: 0 done, 2 bad input, 1 anything else.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How much to log on stderr: off, error, warn, info or debug
    #[arg(long, global = true, env = "WMSWEEP_LOG", default_value = "info", value_name = "LEVEL", display_order = 900)]
    log: LevelFilter,
}

#[derive(Subcommand)]
enum Command {
    /// Write the example grids, the built-in plants and the Slurm script into a folder
    Init(init::Args),
    /// Count a grid's cells and models, and estimate its time and memory
    Plan(plan::Args),
    /// Compute whatever the output folder lacks of a grid, and write results.parquet
    Run(run::Args),
    /// Show what is done, missing and failed, also while a job runs
    Status(status::Args),
    /// Write results.parquet from the stored parts
    Collect(collect::Args),
    /// Check every stored file, and recompute some cells
    Verify(verify::Args),
    /// Show one episode of one cell, step by step
    Trace(trace::Args),
    #[command(flatten)]
    Analysis(Box<analysis::Command>),
    /// Judge a learned filter for segmentation blobs by nested cross-fitting
    #[command(subcommand)]
    Validator(validator::Command),
    /// Time training and the studies, beside the processor's limit
    Bench(bench::Args),
    /// Check that a back end or GPU computes what the CPU back end does, then time it
    Check(check::Args),
    /// Print the reference of parameters and result columns
    Parameters,
    /// Print a script that completes wmsweep's commands and flags in a shell
    Completions(completions::Args),
}

/// The arguments that name a grid and say how to run it.
#[derive(clap::Args)]
struct GridArgs {
    /// A TOML, YAML or JSON file, or a folder of them
    grid: PathBuf,
    /// The output folder [default: results/<the grid's name>]
    #[arg(long, value_name = "DIR", env = "WMSWEEP_OUT")]
    out: Option<PathBuf>,
    /// Replace a parameter's whole axis, in every arm: per=0.3, 'per=[0.1, 0.3]', estimator=hold
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
    #[command(flatten)]
    options: Options,
}

impl GridArgs {
    fn out(&self) -> PathBuf {
        self.out.clone().unwrap_or_else(|| PathBuf::from("results").join(GridFile::name_of(&self.grid)))
    }

    /// The request that they make. `options` are what [`GridArgs::options`] come to.
    fn request<'a>(
        &self,
        options: &'a dyn Fn(Option<&GridFile>) -> Result<RunOptions>,
        share: Option<Share>,
    ) -> Request<'a> {
        Request {
            catalog: &BuiltIn,
            grid: self.grid.clone(),
            out: self.out(),
            settings: self.settings.clone(),
            options,
            own_threads: self.options.threads,
            share,
            mpi_build_command: build_command(true, cfg!(feature = "torch")),
        }
    }
}

/// The arguments that name a stored run.
#[derive(clap::Args)]
struct RunArgs {
    /// The output folder of a run
    dir: PathBuf,
    /// The run of this grid (its file's stem) instead of the one started last
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

impl RunArgs {
    fn open(&self) -> Result<(Store, Run)> {
        let store = Store::existing(&self.dir)?;
        let run = store.run(self.run.as_deref())?;
        wmsweep_core::machine::use_threads(Options::default().layered(None)?.threads_or(wmsweep_core::machine::cpus()));
        Ok((store, run))
    }
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    wmsweep_core::machine::limit_malloc_arenas();
    let cli = Cli::parse();
    wmsweep_core::logging::start(cli.log);
    let outcome = match cli.command {
        Command::Init(args) => args.run(),
        Command::Plan(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Status(args) => args.run(),
        Command::Collect(args) => args.run(),
        Command::Verify(args) => args.run(),
        Command::Trace(args) => args.run(),
        Command::Analysis(command) => command.run(),
        Command::Validator(command) => command.run(),
        Command::Bench(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Parameters => parameters::run(),
        Command::Completions(args) => args.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wanted, as `head` does.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            // In one piece, since the ranks of a job share a log.
            let _ = io::stderr().write_all(format!("error: {error:#}\n").as_bytes());
            exit_status(&error)
        }
    }
}
