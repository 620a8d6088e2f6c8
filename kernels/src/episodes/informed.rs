//! One vector of episodes under full information.

use std::sync::Arc;

use super::Behaviour;
use crate::agent::{Agent, Brain};
use crate::lane::Lane;
use crate::plant::{Env, Plant};
use crate::random::{Stream, normal};
use crate::simd::{F32s, Isa, Mask};
use crate::{Control, Error};

/// A [`Behaviour`] that is ready to act.
#[derive(Clone)]
pub(crate) enum Actor {
    Controller,
    Random,
    /// `greedy` takes the likelier action, and otherwise it is drawn.
    Agent {
        agent: Arc<Agent>,
        greedy: bool,
    },
}

impl Actor {
    pub fn new(env: &Env, behaviour: Behaviour, control: &Control) -> Result<Self, Error> {
        match behaviour {
            Behaviour::Random => Ok(Self::Random),
            Behaviour::Pd if env.has_controller() => Ok(Self::Controller),
            Behaviour::Ppo(ppo) if matches!(env, Env::CartPole(_)) => {
                Ok(Self::Agent { agent: (control.agent)(&ppo)?, greedy: false })
            }
            Behaviour::Pd => Err(Error::Mismatch("this plant has no controller".to_owned())),
            Behaviour::Ppo(_) => Err(Error::Mismatch("PPO agents are for CartPole alone".to_owned())),
        }
    }
}

/// Episodes in flight. Position 0 of the stream is the start, and position t is step t.
pub(crate) struct Informed<'a, P: Plant, S: Isa> {
    simd: S,
    stream: Stream,
    actor: &'a Actor,
    brain: Option<Box<Brain>>,
    episodes: S::u32s,
    constants: P::Constants<F32s<S>>,
    pub steps: usize,
    pub obs: P::Obs<F32s<S>>,
    pub memory: P::Memory<F32s<S>>,
    pub alive: Mask<S>,
}

impl<'a, P: Plant, S: Isa> Informed<'a, P, S> {
    #[inline(always)]
    pub fn new(simd: S, plant: &P, actor: &'a Actor, stream: Stream, episodes: S::u32s) -> Self {
        let zero = F32s::splat(simd, 0.0);
        let obs = P::start(stream.uniform(simd, episodes, simd.splat_u32s(0)));
        let (constants, memory) = (plant.constant_lanes(zero), P::first_memory(&obs));
        Self {
            simd,
            stream,
            actor,
            brain: None,
            episodes,
            constants,
            steps: 0,
            obs,
            memory,
            alive: zero.everywhere(true),
        }
    }

    /// The same episodes as they stood after `steps` steps.
    pub fn resumed(self, steps: usize, obs: P::Obs<F32s<S>>, memory: P::Memory<F32s<S>>) -> Self {
        Self { steps, obs, memory, ..self }
    }

    /// Takes a step, and gives its action. Lanes whose episode has ended go on, unread.
    #[inline(always)]
    pub fn step(&mut self) -> P::Action<F32s<S>> {
        self.steps += 1;
        let [a, b, c, d] = self.stream.uniform(self.simd, self.episodes, self.simd.splat_u32s(self.steps as u32));
        let action = match self.actor {
            Actor::Controller => P::control(&self.constants, &self.obs, &mut self.memory).0,
            Actor::Random => P::random_action([c, d]),
            Actor::Agent { agent, greedy } => {
                let brain = self.brain.get_or_insert_with(Box::default);
                let first = agent.chance_of_first_action(self.simd, brain, self.obs.as_ref());
                // A discrete plant takes its first action for a draw under a half.
                let draw = if *greedy { c.constant(0.5) } else { c };
                P::random_action([c.constant(1.0).only(!draw.below(first)), d])
            }
        };
        self.obs = P::noisy_step(&self.constants, &self.obs, &action, normal(a, b));
        self.alive = self.alive & !P::ended(&self.obs);
        action
    }
}
