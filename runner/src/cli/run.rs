//! `wmsweep run`.

use anyhow::Result;
use tracing::warn;

use super::{GridArgs, summary};
use wmsweep_core::grid::GridFile;
use wmsweep_core::launch::{self, Mode, Share, TaskOf};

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
    /// Do the whole grid in this process, whatever started it. For processes that each have a grid of their own
    #[arg(long, conflicts_with_all = ["task", "slurm_array", "mpi"])]
    alone: bool,
    /// Share the work with the other ranks of an MPI job, where wmsweep does not see that it is one, or beside --task
    #[arg(long, overrides_with = "mpi")]
    mpi: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mode = match (self.mpi, self.alone || self.task.is_some()) {
            (true, _) => Mode::Mpi,
            (false, true) => Mode::Alone,
            (false, false) => Mode::Detect,
        };
        let share = match self.task {
            Some(task) => Some(Share::given(task, self.job)),
            None => self.slurm_array.then(Share::from_slurm).transpose()?,
        };
        let options = |file: Option<&GridFile>| self.grid.options.resolve(file);
        let request = self.grid.request(&options, share);
        let summary = match &launch::run(&request, mode)?[..] {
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
