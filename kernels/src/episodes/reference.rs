//! A step of episodes whose actor sees the true state.

use crate::backend::EpisodeSet;
use crate::math::lane::Lane;
use crate::math::random::Purpose;
use crate::network::TrainedNetwork;
use crate::plant::{Dynamics, Env, Noise, PlantState, RangeCheck, Transition};
use crate::program::{Condition, State, Unary, Value};

/// What programs call an agent's network by. Its first two outputs are the logits of two actions.
pub(crate) const POLICY_NETWORK: &str = "policy";

/// What chooses the inputs, as far as a program needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ActorKind {
    Controller,
    Random,
    /// An agent that draws its action.
    SamplingAgent,
    /// An agent that takes its likelier action.
    GreedyAgent,
}

/// What chooses the inputs.
#[derive(Clone)]
pub(crate) struct Actor {
    pub kind: ActorKind,
    /// An agent's network.
    pub policy: Option<TrainedNetwork>,
}

impl Actor {
    /// Episodes of a seed that have not started yet.
    pub fn episode_set(&self, env: &Env, seed: u64, numbers: std::ops::Range<u32>) -> EpisodeSet {
        let networks = self.policy.iter().cloned().collect();
        EpisodeSet { seed, numbers: numbers.collect(), constants: env.constants(), networks, ..EpisodeSet::default() }
    }
}

/// Episodes in a program under construction. Lanes whose episode has ended go on, unread.
pub(crate) struct ReferenceEpisodes<'b> {
    pub state: Vec<State<Value<'b>>>,
    pub memory: Vec<State<Value<'b>>>,
    pub alive: State<Condition<'b>>,
    pub input: Vec<Value<'b>>,
    pub transition: Transition<'b>,
}

impl<'b> ReferenceEpisodes<'b> {
    /// Episodes from their start.
    pub fn new(dynamics: Dynamics<'b>, actor: ActorKind, purpose: Purpose) -> Self {
        let start = dynamics.start(Noise { purpose, position: dynamics.builder.literal(0.0) });
        let episodes = Self::from(&start, dynamics, actor, purpose);
        dynamics.builder.run_while(&episodes.alive);
        episodes
    }

    /// Episodes that go on from `start`.
    pub fn from(start: &PlantState<'b>, dynamics: Dynamics<'b>, actor: ActorKind, purpose: Purpose) -> Self {
        let builder = dynamics.builder;
        let noise = Noise::of_step(builder, purpose);
        let state = builder.states(&start.state);
        let memory = builder.states(&start.memory);
        let alive = builder.state(builder.truth(true));
        let observation = State::values(&state);
        let input = match actor {
            ActorKind::Controller => {
                let command = dynamics.control(&observation, &State::values(&memory), noise);
                State::set_all(&memory, &command.memory);
                command.input
            }
            ActorKind::Random => dynamics.random_input(noise),
            ActorKind::SamplingAgent | ActorKind::GreedyAgent => {
                let logits = builder.call(POLICY_NETWORK, alive.value, &observation, 2);
                let draw =
                    if actor == ActorKind::GreedyAgent { builder.literal(0.5) } else { noise.for_input(builder, 0) };
                let first = draw.lt((logits[0] - logits[1]).apply(Unary::Sigmoid));
                vec![first.to_number(), (!first).to_number()]
            }
        };
        let transition = dynamics.step(&observation, &input, Some(noise));
        State::set_all(&state, &transition.next);
        alive.set(alive.value & !transition.ended());
        Self { state, memory, alive, input, transition }
    }

    pub fn check_range(&self, dynamics: Dynamics<'b>) -> RangeCheck {
        RangeCheck::new(dynamics, &self.transition, self.alive.value)
    }
}
