//! One episode, step by step.

use super::setup::GroupSetup;
use super::{Extras, LoopCell, LoopGroup};
use crate::backend::{Job, Threads};
use crate::context::Context;
use crate::engine::Engine;
use crate::program::Record;
use crate::{Error, Status};

/// One step of one episode on the link, as it is scored.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceStep {
    /// The link's step, from 1.
    pub step: u64,
    /// False within the link's warm-up.
    pub measured: bool,
    /// The action that led here, named by [`crate::Plant::inputs`].
    pub action: Vec<f32>,
    /// The true observation, named by [`crate::Plant::states`].
    pub truth: Vec<f32>,
    /// The receiver's estimate of it.
    pub estimate: Vec<f32>,
    /// Whether a packet was sent.
    pub attempted: bool,
    /// Whether one arrived.
    pub delivered: bool,
    /// Steps since the last arrival.
    pub age: u64,
    /// True distance to the target; zero for a plant that has none.
    pub dist: f32,
    /// Mean squared error of the estimate per component.
    pub est_mse: f32,
}

impl Engine {
    /// One episode of a group's first cell, or why it never reached the link.
    ///
    /// # Errors
    ///
    /// As for [`Engine::closed_loop`].
    pub fn trace(
        &self,
        group: &LoopGroup,
        episode: usize,
        context: &Context,
    ) -> Result<Result<Vec<TraceStep>, Status>, Error> {
        let cell = LoopCell { episodes: episode + 1, ..group.cells[0] };
        let group = LoopGroup { cells: &[cell], extras: Extras::default(), ..group.clone() };
        let setup = GroupSetup::new(self, &group, episode..episode + 1, context)?;
        let prepared = match setup.prepare(&cell, true) {
            Ok(prepared) => prepared,
            Err(Status::NoSurvivors(_)) if setup.survivors.numbers.is_empty() => {
                return Ok(Err(Status::NoSurvivors(format!("episode {episode} ended in the warm-up; choose another"))));
            }
            Err(status) => return Ok(Err(status)),
        };
        let job = Job { unrecorded_steps: 0, ..prepared.job() };
        let results = self.device.collect(job, Threads::Caller, context.stop)?.remove(0);
        let trace = prepared.program.trace.as_ref().expect("the program keeps a trace");
        let step = |index: usize| {
            let value = |record: Record| results.row(record, index)[0];
            let values = |records: &[Record]| records.iter().copied().map(value).collect();
            TraceStep {
                step: index as u64 + 1,
                measured: index >= group.scenario.link_warmup_steps,
                action: values(&trace.input),
                truth: values(&trace.truth),
                estimate: values(&trace.estimate),
                attempted: value(trace.attempted) > 0.0,
                delivered: value(trace.delivered) > 0.0,
                age: value(trace.age) as u64,
                dist: trace.distance.map_or(0.0, value),
                est_mse: value(trace.error),
            }
        };
        let steps = results.record(trace.alive).iter().take_while(|&&alive| alive > 0.0).count();
        Ok(Ok((0..steps).map(step).collect()))
    }
}
