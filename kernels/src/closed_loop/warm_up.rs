//! The warm-up, flown once for all cells of a scenario.

use rayon::prelude::*;

use super::Scenario;
use crate::episodes::{Informed, append};
use crate::plant::{Behaviour, Plant, with_plant};
use crate::random::{Purpose, Stream};
use crate::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::{Control, Error};

/// The episodes that outlasted the warm-up, in order.
#[derive(Default)]
pub(crate) struct Survivors {
    pub episodes: Vec<u32>,
    /// For each of them, the plant's state and the controller's memory.
    pub starts: Vec<f32>,
}

impl Survivors {
    pub fn fly(
        scenario: &Scenario,
        episodes: std::ops::Range<usize>,
        set: InstructionSet,
        control: &Control,
    ) -> Result<Self, Error> {
        let vectors: Vec<Self> = with_isa!(set, simd => with_plant!(&scenario.env, plant => {
            let vector = |first| control.check().map(|()| fly_vector(simd, plant, scenario, first..episodes.end));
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

    /// The numbers in one survivor's start.
    pub fn width(&self) -> usize {
        self.starts.len() / self.episodes.len()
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
    episodes: std::ops::Range<usize>,
) -> Survivors {
    simd.compiled(
        #[inline(always)]
        || {
            let stream = Stream { seed: scenario.seed, purpose: Purpose::Evaluation };
            let mut flight = Informed::new(simd, plant, Behaviour::Pd, stream, episodes.start as u32);
            for _ in 0..scenario.warmup_steps {
                flight.step();
            }
            let (mut survivors, alive) = (Survivors::default(), flight.alive.flags());
            for (lane, episode) in episodes.take(lanes(simd)).enumerate().filter(|&(lane, _)| alive.lanes()[lane] > 0.0)
            {
                survivors.episodes.push(episode as u32);
                append(&mut survivors.starts, flight.state.as_ref(), lane);
                append(&mut survivors.starts, flight.memory.as_ref(), lane);
            }
            survivors
        },
    )
}
