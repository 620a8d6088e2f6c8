//! Recorded episodes, one after another.

use std::collections::VecDeque;

use super::{Actor, Informed};
use crate::plant::{Env, Plant, with_plant};
use crate::random::{Stream, episode_lanes};
use crate::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::{Control, Error};

/// At most this many episodes are drawn for each one that must last.
const DRAWS_PER_EPISODE: usize = 100;

/// A recorded episode. The step that ends it counts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Episode {
    pub steps: usize,
    ended: bool,
    /// `steps` + 1 observations.
    pub observations: Vec<f32>,
    pub actions: Vec<f32>,
}

/// The endless sequence of a stream's episodes.
pub(crate) struct Recorder {
    set: InstructionSet,
    env: Env,
    actor: Actor,
    stream: Stream,
    steps: usize,
    flown: u32,
    ready: VecDeque<Episode>,
}

/// The share of the episodes drawn that lasted, if enough did.
pub(crate) type Lasting = Option<f64>;

impl Recorder {
    /// Episodes of at most `steps` steps.
    pub fn new(set: InstructionSet, env: Env, actor: Actor, stream: Stream, steps: usize) -> Self {
        Self { set, env, actor, stream, steps, flown: 0, ready: VecDeque::new() }
    }

    pub fn next_episode(&mut self) -> Episode {
        if self.ready.is_empty() {
            self.ready = with_isa!(self.set, simd => with_plant!(&self.env, plant => self.fly(simd, plant))).into();
            self.flown += self.ready.len() as u32;
        }
        self.ready.pop_front().expect("a vector has lanes")
    }

    /// Hands the next `count` episodes of at least `steps` steps to `take`.
    pub fn lasting(
        &mut self,
        count: usize,
        steps: usize,
        control: &Control,
        mut take: impl FnMut(Episode),
    ) -> Result<Lasting, Error> {
        let mut kept = 0;
        let most = if steps <= self.steps { count * DRAWS_PER_EPISODE } else { 0 };
        for drawn in 1..=most {
            control.check()?;
            let episode = self.next_episode();
            if episode.steps >= steps {
                take(episode);
                kept += 1;
            }
            if kept == count {
                return Ok(Some(count as f64 / drawn as f64));
            }
        }
        Ok(None)
    }

    fn fly<P: Plant, S: Isa>(&self, simd: S, plant: &P) -> Vec<Episode> {
        let mut episodes = vec![Episode::default(); F32s::<S>::LANES];
        simd.compiled(
            #[inline(always)]
            || {
                let numbers = episode_lanes(simd, self.flown..u32::MAX);
                let mut flight = Informed::new(simd, plant, &self.actor, self.stream, numbers);
                for (lane, episode) in episodes.iter_mut().enumerate() {
                    episode.observations.extend(F32s::lane_of(flight.obs.as_ref(), lane));
                }
                while flight.steps < self.steps && flight.alive.any() {
                    let action = flight.step();
                    let alive = flight.alive.flags();
                    for (lane, episode) in episodes.iter_mut().enumerate().filter(|(_, episode)| !episode.ended) {
                        episode.actions.extend(F32s::lane_of(action.as_ref(), lane));
                        episode.observations.extend(F32s::lane_of(flight.obs.as_ref(), lane));
                        episode.steps += 1;
                        episode.ended = alive.lanes()[lane] == 0.0;
                    }
                }
            },
        );
        episodes
    }
}
