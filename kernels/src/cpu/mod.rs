//! The CPU back end: fused SIMD kernels, with rayon over models and over tiles of episodes.

mod flight;
mod learner;
mod loss;
mod predictor;
mod strip;

pub(crate) use flight::TILE_EPISODES;
pub(crate) use predictor::{Packed, Predictor};
use rayon::prelude::*;

use crate::closed_loop::{Cell, Extras, Flights, Group, Setting, TraceStep};
use crate::engine::{Backend, Host};
use crate::rollout::{Predictions, RollOut};
use crate::simd::{InstructionSet, with_isa};
use crate::training::{Course, TrainJob, Trained, drive};
use crate::{Control, Error, Hardware, Status};

/// The CPU back end. It works on the rayon pool that it is called from, and gives the same bits with any number of
/// threads and on any instruction set.
pub struct CpuEngine(Host);

impl CpuEngine {
    /// An engine on the given instruction set.
    pub fn new(set: InstructionSet) -> Self {
        Self(Host::new(format!("cpu ({set})"), Hardware::Simd.appetite(), set))
    }

    /// One episode of a group's first cell, step by step, or why it never flew on the link.
    pub fn trace(
        &self,
        group: &Group,
        episode: usize,
        control: &Control,
    ) -> Result<Result<Vec<TraceStep>, Status>, Error> {
        let cell = Cell { episodes: episode + 1, ..group.cells[0] };
        let group = Group { cells: &[cell], extras: Extras::default(), ..*group };
        let setting = Setting::new(self, &group, episode..episode + 1, control)?;
        Ok(match setting.flights(&cell) {
            Ok(flights) => Ok(flight::trace(self.0.set, &flights, control)?),
            Err(_) if setting.survivors.episodes.is_empty() => {
                Err(Status::NoSurvivors(format!("episode {episode} ended in the warm-up; choose another")))
            }
            Err(status) => Err(status),
        })
    }
}

impl Backend for CpuEngine {
    fn host(&self) -> &Host {
        &self.0
    }

    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>> {
        let train = |(index, job)| {
            let (course, state) = Course::new(index, job, self.0.set, control)?;
            with_isa!(self.0.set, simd => {
                let mut learner = learner::Learner::new(simd, &course.training, &state);
                drive(&mut learner, &mut [course], control).remove(0)
            })
        };
        jobs.into_par_iter().with_max_len(1).enumerate().map(train).collect()
    }

    fn fly(&self, cells: &[&Flights], control: &Control) -> Result<(), Error> {
        flight::fly(self.0.set, cells, control)
    }

    fn predict(&self, roll_out: &RollOut, control: &Control) -> Result<Predictions, Error> {
        with_isa!(self.0.set, simd => predictor::roll_out(simd, roll_out, control))
    }
}
