//! `wmsweep run`.

use anyhow::Result;
use tracing::warn;

use super::{GridArgs, summary};
use crate::launch::{self, Request, Share, TaskOf};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    grid: GridArgs,
    /// Do slice I of N (I from 0). The task that finishes last collects
    #[arg(long, value_name = "I/N")]
    task: Option<TaskOf>,
    /// A name that all tasks of this array share, and no other array. They then keep to the grid as the first found it
    #[arg(long, value_name = "NAME", requires = "task")]
    job: Option<String>,
    /// Take --task and --job from the Slurm array that this process is a task of
    #[arg(long, conflicts_with = "task")]
    slurm_array: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let share = match self.task {
            Some(task) => Some(Share::given(task, self.job)),
            None => self.slurm_array.then(Share::from_slurm).transpose()?,
        };
        let (out, GridArgs { grid, settings, options: flags, .. }) = (self.grid.out(), self.grid);
        let request = Request { grid, out, settings, flags, share, whole: None };
        let summary = match &launch::run(&request)?[..] {
            [] => Ok(()),
            [finished] => summary::print(finished, &request.out),
            several => summary::list(several, &request.out),
        };
        // The results are safe by now, whatever becomes of their summary.
        if let Err(error) = summary {
            warn!("no summary: {error:#}");
        }
        Ok(())
    }
}
