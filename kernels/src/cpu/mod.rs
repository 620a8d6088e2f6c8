//! The CPU back end: fused SIMD kernels, with rayon over models and over tiles of episodes.

mod activation;
mod adam;
mod flight;
mod learner;
mod matrix;
mod network;
mod product;

use rayon::prelude::*;

use crate::closed_loop::{self, Cell, Extras, Group, Outcome, Scenario, Setting, Status, TraceStep};
use crate::simd::{InstructionSet, with_isa};
use crate::training::{Course, TrainJob, Trained, drive};
use crate::{Appetite, Control, Engine, Error, Model};

/// Each thread has this many episodes to fly between two waits for the others.
const WAVE_EPISODES: usize = 16_384;

/// The CPU back end. It works on the rayon pool that it is called from, and gives the same bits with any number of
/// threads and on any instruction set.
#[derive(Clone, Copy, Debug)]
pub struct CpuEngine {
    set: InstructionSet,
}

impl CpuEngine {
    /// An engine on the given instruction set.
    pub fn new(set: InstructionSet) -> Self {
        Self { set }
    }

    /// One episode of a cell, step by step, or why it never flew on the link.
    pub fn trace(
        &self,
        scenario: &Scenario,
        model: Option<&Model>,
        cell: &Cell,
        episode: usize,
    ) -> Result<Result<Vec<TraceStep>, Status>, Error> {
        let cell = Cell { episodes: episode + 1, ..*cell };
        let group = Group { scenario: *scenario, model, cells: &[cell], extras: Extras::default() };
        let setting = Setting::new(&group, episode..episode + 1, self.set, &Control::none())?;
        Ok(match setting.flights(&cell) {
            Ok(flights) => Ok(flight::trace(self.set, &flights)?),
            Err(_) if setting.survivors.episodes.is_empty() => {
                Err(Status::NoSurvivors(format!("episode {episode} escaped in the warm-up; choose another")))
            }
            Err(status) => Err(status),
        })
    }
}

impl Engine for CpuEngine {
    fn identity(&self) -> &'static str {
        "cpu"
    }

    fn describe(&self) -> String {
        format!("cpu ({})", self.set)
    }

    fn appetite(&self) -> Appetite {
        Appetite { models: 1, episodes: flight::TILE_EPISODES, call_per_thread: true }
    }

    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>> {
        let train = |(index, job)| {
            let (course, state) = Course::new(index, job, self.set, control)?;
            with_isa!(self.set, simd => {
                let mut learner = learner::Learner::new(simd, &course.training, &state);
                drive(&mut learner, &mut [course], control).remove(0)
            })
        };
        jobs.into_par_iter().with_max_len(1).enumerate().map(train).collect()
    }

    fn closed_loop(&self, groups: &[Group], control: &Control) -> Result<Vec<Vec<Outcome>>, Error> {
        let wave = WAVE_EPISODES * rayon::current_num_threads();
        closed_loop::run(groups, self.set, wave, control, |cells| flight::fly(self.set, cells, control))
    }
}
