//! Episodes flown with full information: training data, the held-out set and the warm-up.

use std::collections::VecDeque;

use crate::lane::Lane;
use crate::plant::{Behaviour, Env, Plant, with_plant};
use crate::random::{Stream, episode_lanes, normal};
use crate::simd::{F32s, InstructionSet, Isa, Mask, with_isa};

/// One vector of consecutive episodes in flight. Position 0 of the stream is the start, and position t is step t.
pub(crate) struct Informed<P: Plant, S: Isa> {
    simd: S,
    stream: Stream,
    behaviour: Behaviour,
    episodes: S::u32s,
    steps: u32,
    constants: P::Constants<F32s<S>>,
    pub state: P::State<F32s<S>>,
    pub memory: P::Memory<F32s<S>>,
    pub alive: Mask<S>,
}

impl<P: Plant, S: Isa> Informed<P, S> {
    #[inline(always)]
    pub fn new(simd: S, plant: &P, behaviour: Behaviour, stream: Stream, first_episode: u32) -> Self {
        let episodes = episode_lanes(simd, first_episode..u32::MAX);
        let zero = F32s::splat(simd, 0.0);
        let state = P::start(stream.uniform(simd, episodes, simd.splat_u32s(0)));
        let (constants, memory) = (plant.constant_lanes(zero), P::first_memory(&P::observe(&state)));
        Self { simd, stream, behaviour, episodes, steps: 0, constants, state, memory, alive: zero.at_most(zero) }
    }

    /// Takes a step, and gives its action. Lanes whose episode has ended go on, unread.
    #[inline(always)]
    pub fn step(&mut self) -> P::Action<F32s<S>> {
        self.steps += 1;
        let [a, b, c, d] = self.stream.uniform(self.simd, self.episodes, self.simd.splat_u32s(self.steps));
        let action = match self.behaviour {
            Behaviour::Pd => P::control(&self.constants, &P::observe(&self.state), &mut self.memory).0,
            Behaviour::Random => P::random_action([c, d]),
        };
        self.state = P::step(&self.constants, &self.state, &action, normal(a, b));
        self.alive = self.alive & !P::miss(&self.state).1;
        action
    }
}

/// A recorded episode. The step that ends it counts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Episode {
    pub steps: usize,
    pub escaped: bool,
    /// `steps` + 1 observations.
    pub observations: Vec<f32>,
    pub actions: Vec<f32>,
}

/// The endless sequence of a stream's episodes.
pub(crate) struct Recorder {
    set: InstructionSet,
    env: Env,
    behaviour: Behaviour,
    stream: Stream,
    steps: usize,
    flown: u32,
    ready: VecDeque<Episode>,
}

impl Recorder {
    pub fn new(set: InstructionSet, env: Env, behaviour: Behaviour, stream: Stream, steps: usize) -> Self {
        Self { set, env, behaviour, stream, steps, flown: 0, ready: VecDeque::new() }
    }

    pub fn next_episode(&mut self) -> Episode {
        if self.ready.is_empty() {
            self.ready = with_isa!(self.set, simd => with_plant!(&self.env, plant => self.fly(simd, plant))).into();
            self.flown += self.ready.len() as u32;
        }
        self.ready.pop_front().expect("a vector has lanes")
    }

    fn fly<P: Plant, S: Isa>(&self, simd: S, plant: &P) -> Vec<Episode> {
        let mut episodes = vec![Episode::default(); F32s::<S>::LANES];
        simd.compiled(
            #[inline(always)]
            || {
                let mut flight = Informed::new(simd, plant, self.behaviour, self.stream, self.flown);
                for (lane, episode) in episodes.iter_mut().enumerate() {
                    append(&mut episode.observations, P::observe(&flight.state).as_ref(), lane);
                }
                for _ in 0..self.steps {
                    let action = flight.step();
                    let (obs, alive) = (P::observe(&flight.state), flight.alive.flags());
                    for (lane, episode) in episodes.iter_mut().enumerate().filter(|(_, episode)| !episode.escaped) {
                        append(&mut episode.actions, action.as_ref(), lane);
                        append(&mut episode.observations, obs.as_ref(), lane);
                        episode.steps += 1;
                        episode.escaped = alive.lanes()[lane] == 0.0;
                    }
                    if !flight.alive.any() {
                        break;
                    }
                }
            },
        );
        episodes
    }
}

/// Appends one lane of each component.
#[inline(always)]
pub(crate) fn append<S: Isa>(values: &mut Vec<f32>, components: &[F32s<S>], lane: usize) {
    values.extend(components.iter().map(|component| component.lanes()[lane]));
}
