//! The transitions that a model learns from.

use super::Training;
use crate::Error;
use crate::backend::Dataset;
use crate::backend::cpu::Cpu;
use crate::context::Context;
use crate::episodes::Recorder;
use crate::math::random::{Purpose, Stream};

/// The data of one training. A row holds an observation, an action and the next observation.
pub(crate) struct Transitions {
    pub train: Dataset,
    pub validation: Dataset,
    /// Whether an episode left the range that f32 can simulate, so that nothing true can be learnt from it.
    pub out_of_range: bool,
}

pub(crate) fn transitions(training: &Training, host: Cpu, context: &Context) -> Result<Transitions, Error> {
    let env = &training.env;
    let obs = env.states();
    let action = env.inputs();
    let stream = Stream { seed: training.seed, purpose: Purpose::TrainingData };
    let actor = training.behaviour.actor(env, context)?;
    let mut recorder = Recorder::new(host, env, actor, stream, training.episode_steps, context.stop);
    let mut record = |episodes: usize, most_rows: usize| {
        let mut data = Dataset { values: Vec::new(), width: 2 * obs + action };
        for recorded in 0..episodes {
            let missing_rows = most_rows - data.len();
            if missing_rows == 0 {
                break;
            }
            let episode =
                recorder.next_episode((episodes - recorded).min(missing_rows.div_ceil(training.episode_steps)))?;
            for step in 0..episode.steps.min(missing_rows) {
                data.values.extend_from_slice(&episode.observations[step * obs..][..obs]);
                data.values.extend_from_slice(&episode.actions[step * action..][..action]);
                data.values.extend_from_slice(&episode.observations[(step + 1) * obs..][..obs]);
            }
        }
        data.values.shrink_to_fit();
        Ok::<_, Error>(data)
    };
    let validation = record(training.validation_episodes(), usize::MAX)?;
    let train = match training.train_transitions {
        Some(rows) => record(usize::MAX, rows)?,
        None => record(training.train_episodes - training.validation_episodes(), usize::MAX)?,
    };
    Ok(Transitions { train, validation, out_of_range: recorder.out_of_range.is_some() })
}
