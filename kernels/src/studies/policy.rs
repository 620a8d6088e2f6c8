//! The policy study: how well a behaviour does its task, with no world model.

use crate::episodes::{Actor, Behaviour, Episode, Recorder, STEP_COST};
use crate::plant::{Env, Plant, with_plant};
use crate::random::{Purpose, Stream};
use crate::simd::InstructionSet;
use crate::{Control, Error, stats};

/// A behaviour to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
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

impl Cell {
    /// The work, without an agent's training, in the unit of [`crate::Training::cost`].
    pub fn cost(&self) -> f64 {
        let step = if matches!(self.behaviour, Behaviour::Ppo(_)) { 8.0 * STEP_COST } else { 3.0 * STEP_COST };
        self.episodes as f64 * self.env.typical_steps(self.behaviour, self.episode_steps) * step
    }

    /// The bytes that it needs, at most.
    pub fn memory(&self) -> f64 {
        16.0 * self.episodes as f64 + 1200.0 * self.episode_steps as f64 + 1e6
    }
}

/// The result of one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The mean over episodes of the summed reward.
    pub mean_return: Option<f64>,
    /// Its sample standard deviation.
    pub sd_return: Option<f64>,
    /// The mean steps of an episode.
    pub mean_length: f64,
    /// For an agent: [`crate::Agent::late_return`].
    pub late_return: Option<f64>,
}

pub(crate) fn run(set: InstructionSet, cell: &Cell, control: &Control) -> Result<Outcome, Error> {
    let (mut actor, mut late_return) = (Actor::new(&cell.env, cell.behaviour, control)?, None);
    if let Actor::Agent { agent, greedy } = &mut actor {
        (*greedy, late_return) = (true, agent.late_return());
    }
    let stream = Stream { seed: cell.seed, purpose: Purpose::Evaluation };
    let (mut returns, mut steps) = (Vec::new(), 0);
    Recorder::new(set, cell.env, actor, stream, cell.episode_steps).lasting(cell.episodes, 1, control, |episode| {
        returns.push(with_plant!(&cell.env, plant => total_reward(plant, &episode)));
        steps += episode.steps;
    })?;
    let n = cell.episodes as f64;
    Ok(Outcome {
        mean_return: stats::finite(stats::mean(&returns)),
        sd_return: stats::finite(stats::deviation(&returns) * (n / (n - 1.0)).sqrt()),
        mean_length: steps as f64 / n,
        late_return,
    })
}

fn total_reward<P: Plant>(_: &P, episode: &Episode) -> f64 {
    let observations = episode.observations.chunks(P::FACTS.observation.len());
    let steps = observations.clone().zip(episode.actions.chunks(P::FACTS.action.len())).zip(observations.skip(1));
    steps.map(|((obs, action), next)| P::reward(obs, action, next)).sum()
}
