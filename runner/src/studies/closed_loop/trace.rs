//! One episode of a cell, step by step.

use anyhow::Result;
use arrow::array::RecordBatch;
use wmsweep_kernels::closed_loop::{Group, TraceStep};
use wmsweep_kernels::{Control, CpuEngine, InstructionSet};

use crate::error::refuse;
use crate::studies::columns::Read::{Count, Flag, Real};
use crate::studies::columns::{self, Column};

#[rustfmt::skip]
const STEP: &[Column<TraceStep>] = &[
    Column("step", "steps", Count(|s| Some(s.step)), "The link's step, from 1."),
    Column("measured", "", Flag(|s| Some(s.measured)), "False in the link's warm-up."),
    Column("attempted", "", Flag(|s| Some(s.attempted)), "Whether a packet was sent."),
    Column("delivered", "", Flag(|s| Some(s.delivered)), "Whether one arrived."),
    Column("age", "steps", Count(|s| Some(s.age)), "Steps since an arrival."),
    Column("dist", "m", Real(|s| Some(s.dist.into())), "Distance to the target."),
    Column("est_mse", "", Real(|s| Some(s.est_mse.into())), "Mean squared error of the estimate, per component."),
];

/// The table of an episode of the group's only cell.
pub fn trace(group: &Group, episode: usize, control: &Control) -> Result<RecordBatch> {
    let (episodes, plant) = (group.cells[0].episodes, group.scenario.env.facts());
    if episode >= episodes {
        refuse!("--episode {episode}: the cell's episodes are numbered 0 to {}", episodes - 1);
    }
    let steps = match CpuEngine::new(InstructionSet::best()).trace(group, episode, control)? {
        Ok(steps) => steps,
        Err(status) => {
            refuse!("episode {episode} never flew on the link: {}", columns::status(&status).1.unwrap_or_default())
        }
    };
    let plain = columns::arrays(STEP, steps.iter()).into_iter().filter(|&(name, _)| plant.controlled || name != "dist");
    let mut table: Vec<_> = plain.map(|(name, array)| (name.to_owned(), array)).collect();
    let mut add = |prefix: &str, names: &[&str], read: fn(&TraceStep) -> &[f32]| {
        for (index, name) in names.iter().enumerate() {
            table.push((
                format!("{prefix}{name}"),
                columns::component(steps.iter().map(|step| Some(read(step)[index]))),
            ));
        }
    };
    add("", plant.observation, |step| &step.truth);
    add("est_", plant.observation, |step| &step.estimate);
    add("", plant.action, |step| &step.action);
    Ok(RecordBatch::try_from_iter(table)?)
}
