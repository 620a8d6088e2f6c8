//! `wmsweep trace`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use wmsweep_analysis::output::{Format, Output};
use wmsweep_analysis::save_figure;

use super::{RunArgs, picture};
use crate::backend::Backend;
use crate::catalog::BuiltIn;
use wmsweep_core::error::{bad_input, refuse};
use wmsweep_core::experiment::Experiment;
use wmsweep_core::grid::Expansion;
use wmsweep_core::store::Run;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// A row's `cell_id`, or enough of its start
    cell_id: String,
    /// Which of the cell's episodes, from 0
    #[arg(long, value_name = "K", default_value_t = 0)]
    episode: usize,
    /// Draw the episode (truth, estimate, target, packets) into this SVG file instead of printing the table
    #[arg(long, value_name = "FILE.svg", conflicts_with = "format")]
    picture: Option<PathBuf>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if let Some(path) =
            self.picture.as_ref().filter(|path| !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("svg")))
        {
            refuse!("--picture {}: the picture is an SVG file, so its name must end in .svg", path.display());
        }
        let (store, latest) = self.run.open()?;
        let runs = if self.run.run.is_some() { vec![latest] } else { store.runs()? };
        let Some((run, experiment, point)) =
            runs.iter().rev().find_map(|run| self.find(run).transpose()).transpose()?
        else {
            refuse!(
                "no run in {} has a cell `{}`; take a `cell_id` from its results",
                store.dir().display(),
                self.cell_id
            )
        };
        let backend = Backend::of(&experiment.numerics)?;
        let cell = experiment.grid.cell(point);
        if let Some(model) = experiment.cost(&cell).model() {
            let is_stored = store.artifact(model.artifact)?.is_some();
            ensure!(
                is_stored,
                "the cell's model is not stored. To continue:\n  {}",
                experiment.continuing_command(run)
            );
        }
        let table = experiment.grid.study.trace(&cell, self.episode, &experiment.numerics, &store)?;
        if let Some(path) = &self.picture {
            let title = format!("Episode {} of {}", self.episode, experiment.grid.describe(point));
            let saved = picture::draw(&table, &title).and_then(|svg| save_figure(path, &svg));
            saved.map_err(|cause| if cause.is_bad_input() { bad_input(cause) } else { cause.into() })?;
            return Ok(writeln!(std::io::stdout(), "{}", path.display())?);
        }
        let note = "The cell was computed by another back end. This is its episode on the cpu back end, whose rounding differs.";
        let notes = (!backend.is_reproducible()).then(|| note.to_owned()).into_iter().collect();
        Ok(Output { table, notes }.print(self.format)?)
    }

    /// The grid point of the cell, if `run` has it.
    fn find<'a>(&self, run: &'a Run) -> Result<Option<(&'a Run, Experiment, u32)>> {
        let experiment = Experiment::thaw(&run.frozen, &BuiltIn)?;
        let cells = Expansion::new(&experiment.grid, &experiment.numerics);
        let start = self.cell_id.trim().to_lowercase();
        let mut matches = cells.ids.iter().zip(&cells.points).filter(|(id, _)| id.to_string().starts_with(&start));
        match (matches.next(), matches.next()) {
            (Some((first, _)), Some((second, _))) => {
                refuse!("`{start}` starts both {first} and {second}; give more of it")
            }
            (found, _) => Ok(found.map(|(_, &point)| (run, experiment, point))),
        }
    }
}
