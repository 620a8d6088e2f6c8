//! One episode of a cell, step by step.

use anyhow::Result;
use arrow::array::RecordBatch;
use wmsweep_kernels::closed_loop::{LoopGroup, TraceStep};
use wmsweep_kernels::{Context, Engine, InstructionSet};

use crate::studies::columns::Read::{Count, Flag, Real};
use crate::studies::columns::{self, Column};
use wmsweep_core::error::refuse;

/// The key under which a trace's metadata has the unit of its lengths, if that is known.
pub const LENGTH_UNIT: &str = "length_unit";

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
pub fn trace(group: &LoopGroup, episode: usize, context: &Context) -> Result<RecordBatch> {
    let episodes = group.cells[0].episodes;
    let plant = &group.scenario.env.plant;
    if episode >= episodes {
        refuse!("--episode {episode}: the cell's episodes are numbered 0 to {}", episodes - 1);
    }
    let steps = match Engine::cpu(InstructionSet::best()).trace(group, episode, context)? {
        Ok(steps) => steps,
        Err(status) => {
            refuse!("episode {episode} never reached the link: {}", columns::status(&status).1.unwrap_or_default())
        }
    };
    let plain =
        columns::arrays(STEP, steps.iter()).into_iter().filter(|&(name, _)| plant.has_distance() || name != "dist");
    let mut table: Vec<_> = plain.map(|(name, array)| (name.to_owned(), array)).collect();
    let mut add = |prefix: &str, names: &[String], read: fn(&TraceStep) -> &[f32]| {
        for (index, name) in names.iter().enumerate() {
            let mut column = format!("{prefix}{name}");
            // A plant may call a state `age`, say.
            while table.iter().any(|(taken, _)| *taken == column) {
                column.push('_');
            }
            table.push((column, columns::component(steps.iter().map(|step| Some(read(step)[index])))));
        }
    };
    add("", &plant.states, |step| &step.truth);
    add("est_", &plant.states, |step| &step.estimate);
    add("", &plant.inputs, |step| &step.action);
    let mut table = RecordBatch::try_from_iter(table)?;
    // A plant file does not give the units of its states.
    if plant.built_in.is_some() {
        table.schema_metadata_mut().insert(LENGTH_UNIT.to_owned(), "m".to_owned());
    }
    Ok(table)
}
