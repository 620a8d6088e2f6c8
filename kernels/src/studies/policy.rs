//! The policy study: how well a behaviour does its task, with no world model.

use crate::context::{Behaviour, Context};
use crate::engine::Engine;
use crate::episodes::{ActorKind, Returns};
use crate::math::random::{Purpose, Stream};
use crate::math::stats;
use crate::plant::Env;
use crate::scenario::step_cost;
use crate::{Error, Status};

/// A behaviour to run.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyCell {
    /// The seed of the episodes.
    pub seed: u64,
    /// The plant.
    pub env: Env,
    /// The behaviour. An agent takes its likelier action.
    pub behaviour: Behaviour,
    /// Episodes to run; at least 1.
    pub episodes: usize,
    /// The most steps of each; at least 1.
    pub episode_steps: usize,
}

impl PolicyCell {
    /// The work, without an agent's training, in the unit of [`crate::Training::cost`].
    pub fn cost(&self) -> f64 {
        let step = step_cost(&self.env) * if matches!(self.behaviour, Behaviour::Ppo(_)) { 8.0 } else { 1.5 };
        self.episodes as f64 * self.behaviour.typical_steps(&self.env, self.episode_steps) * step
    }

    /// The bytes that it needs, at most.
    pub fn memory(&self) -> f64 {
        // A block of lanes records each operand of the reward, and a strip holds a few columns of them in f64.
        let step = 1200.0 + 300.0 * self.env.plant.reward_operands().max(4) as f64;
        16.0 * self.episodes as f64 + step * self.episode_steps as f64 + self.env.plant.program_memory() + 8e6
    }
}

/// The result of one cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyOutcome {
    /// Whether it has its metrics.
    pub status: Status,
    /// The mean over episodes of the summed reward.
    pub mean_return: Option<f64>,
    /// Its sample standard deviation.
    pub sd_return: Option<f64>,
    /// The mean steps of an episode.
    pub mean_length: Option<f64>,
    /// For an agent: [`crate::Agent::late_return`].
    pub late_return: Option<f64>,
}

impl Engine {
    /// The policy study.
    ///
    /// # Errors
    ///
    /// If the call is stopped, or the behaviour does not suit the plant.
    pub fn policy(&self, cell: &PolicyCell, context: &Context) -> Result<PolicyOutcome, Error> {
        let mut actor = cell.behaviour.actor(&cell.env, context)?;
        let mut late_return = None;
        if let Behaviour::Ppo(ppo) = &cell.behaviour {
            actor.kind = ActorKind::GreedyAgent;
            late_return = (context.agent)(ppo)?.late_return();
        }
        let stream = Stream { seed: cell.seed, purpose: Purpose::Evaluation };
        let Returns { returns, steps, out_of_range } =
            Returns::new(self.host, &cell.env, &actor, stream, cell.episodes, cell.episode_steps, context.stop)?;
        let mean_return = stats::finite(stats::mean(&returns));
        let overflow = || "the reward stopped being finite; check its expression, or stabilise the plant".to_owned();
        if let Some(reason) = out_of_range.or_else(|| mean_return.is_none().then(overflow)) {
            return Ok(PolicyOutcome { status: Status::Diverged(reason), ..PolicyOutcome::default() });
        }
        let n = cell.episodes as f64;
        Ok(PolicyOutcome {
            status: Status::Ok,
            mean_return,
            sd_return: stats::finite(stats::deviation(&returns) * (n / (n - 1.0)).sqrt()),
            mean_length: Some(steps as f64 / n),
            late_return,
        })
    }
}
