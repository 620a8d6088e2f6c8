//! The command line: one file a verb, over the library.

mod analysis;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::exit_status;

/// Parameter sweeps for learned world models over unreliable links.
#[derive(Parser)]
#[command(name = "wmsweep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Analysis(analysis::Command),
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Analysis(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            exit_status(&error)
        }
    }
}
