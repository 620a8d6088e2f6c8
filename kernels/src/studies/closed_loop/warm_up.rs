//! The warm-up, flown once for all cells of a scenario.

use rayon::prelude::*;

use crate::episodes::{Actor, Informed, Scenario};
use crate::plant::{Plant, with_plant};
use crate::random::{Purpose, episode_lanes};
use crate::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::{Control, Error};

/// The episodes that outlasted the warm-up, in order.
#[derive(Default)]
pub(crate) struct Survivors {
    pub episodes: Vec<u32>,
    /// For each of them, the observation and the controller's memory.
    pub starts: Vec<f32>,
}

impl Survivors {
    pub fn fly(
        scenario: &Scenario,
        actor: &Actor,
        episodes: std::ops::Range<usize>,
        set: InstructionSet,
        control: &Control,
    ) -> Result<Self, Error> {
        let vectors: Vec<Self> = with_isa!(set, simd => with_plant!(&scenario.env, plant => {
            let vector = |first| control.check().map(|()| fly_vector(simd, plant, scenario, actor, first..episodes.end));
            episodes.clone().into_par_iter().step_by(lanes(simd)).map(vector).collect::<Result<_, _>>()?
        }));
        let mut all = Self::default();
        for vector in vectors {
            all.episodes.extend(vector.episodes);
            all.starts.extend(vector.starts);
        }
        Ok(all)
    }

    /// How many of the first `episodes` survived.
    pub fn among_first(&self, episodes: usize) -> usize {
        self.episodes.partition_point(|&episode| (episode as usize) < episodes)
    }

    /// The observations and memories of one vector of survivors, from the one at place `first`.
    #[inline(always)]
    pub fn vectors<P: Plant, S: Isa>(&self, simd: S, first: usize) -> (P::Obs<F32s<S>>, P::Memory<F32s<S>>) {
        let memories = self.starts_from(first).map(|start| &start[P::FACTS.observation.len()..]);
        (F32s::gather(simd, self.starts_from(first)), F32s::gather(simd, memories))
    }

    /// The start of each survivor, from the one at place `first`.
    pub fn starts_from(&self, first: usize) -> impl Iterator<Item = &[f32]> {
        self.starts.chunks(self.starts.len() / self.episodes.len()).skip(first)
    }
}

fn lanes<S: Isa>(_: S) -> usize {
    F32s::<S>::LANES
}

/// Flies the first vector's worth of `episodes`.
fn fly_vector<P: Plant, S: Isa>(
    simd: S,
    plant: &P,
    scenario: &Scenario,
    actor: &Actor,
    episodes: std::ops::Range<usize>,
) -> Survivors {
    simd.compiled(
        #[inline(always)]
        || {
            let numbers = episode_lanes(simd, episodes.start as u32..u32::MAX);
            let mut flight = Informed::new(simd, plant, actor, scenario.stream(Purpose::Evaluation), numbers);
            while flight.steps < scenario.warmup_steps && flight.alive.any() {
                flight.step();
            }
            let (mut survivors, alive) = (Survivors::default(), flight.alive.flags());
            for (lane, episode) in episodes.take(lanes(simd)).enumerate().filter(|&(lane, _)| alive.lanes()[lane] > 0.0)
            {
                survivors.episodes.push(episode as u32);
                survivors.starts.extend(F32s::lane_of(flight.obs.as_ref(), lane));
                survivors.starts.extend(F32s::lane_of(flight.memory.as_ref(), lane));
            }
            survivors
        },
    )
}
