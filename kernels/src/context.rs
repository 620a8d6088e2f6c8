//! What the caller of an engine supplies while a call runs.

use std::sync::Arc;

use crate::Error;
use crate::agent::{Agent, AgentCheckpoints, Ppo};
use crate::backend::Stop;
use crate::episodes::{Actor, ActorKind};
use crate::math::simd::InstructionSet;
use crate::memo::Memo;
use crate::plant::Env;

/// What chooses the actions of reference episodes.
#[derive(Clone, Debug, PartialEq)]
pub enum Behaviour {
    /// The plant's controller, with full information.
    Controller,
    /// Uniform over the plant's actions.
    Random,
    /// An agent's policy, sampled.
    Ppo(Ppo),
}

/// A flag that stops a call, and the source of the agents that it needs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Once it is set, the call soon ends with [`Error::Stopped`].
    pub stop: Stop<'a>,
    /// Supplies the agent of a [`Behaviour::Ppo`]: a stored one, or one from [`Agent::train`], which uses only the
    /// calling thread. It is asked often, and should keep what it has supplied.
    pub agent: &'a (dyn Fn(&Ppo) -> Result<Arc<Agent>, Error> + Sync),
}

/// Runs to the end, and trains the agents that it needs.
impl Default for Context<'static> {
    fn default() -> Self {
        static AGENTS: Memo<Ppo, Agent> = Memo::new(16);
        fn agent(ppo: &Ppo) -> Result<Arc<Agent>, Error> {
            AGENTS
                .get(ppo.clone(), || Agent::train(ppo, InstructionSet::best(), Stop::never(), AgentCheckpoints::none()))
        }
        Self { stop: Stop::never(), agent: &agent }
    }
}

impl Behaviour {
    /// The behaviour, ready to act in `env`.
    pub(crate) fn actor(&self, env: &Env, context: &Context) -> Result<Actor, Error> {
        match self {
            Self::Random => Ok(Actor { kind: ActorKind::Random, policy: None }),
            Self::Controller if env.plant.has_controller() => Ok(Actor { kind: ActorKind::Controller, policy: None }),
            Self::Controller => Err(Error::Mismatch("this plant has no controller".to_owned())),
            Self::Ppo(ppo) if Ppo::suits(&env.plant) && ppo.env.states() == env.states() => {
                Ok((context.agent)(ppo)?.actor(ActorKind::SamplingAgent))
            }
            Self::Ppo(_) => Err(Error::Mismatch("this agent cannot act in this plant".to_owned())),
        }
    }

    /// About how many of `limit` steps an episode lasts.
    pub(crate) fn typical_steps(&self, env: &Env, limit: usize) -> f64 {
        (limit as f64).min(if *self == Self::Random { env.plant.random_lifetime } else { f64::INFINITY })
    }
}
