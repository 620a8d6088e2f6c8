//! `wmsweep completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

#[derive(clap::Args)]
#[command(after_help = "For bash, add this line to ~/.bashrc:\n  source <(wmsweep completions bash)")]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        // Through a buffer, since `generate` panics where it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "wmsweep", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
