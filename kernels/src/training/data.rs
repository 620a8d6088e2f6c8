//! The transitions that a model learns from.

use super::Training;
use crate::episodes::{Actor, Episode, Recorder};
use crate::random::{Purpose, Stream};
use crate::simd::InstructionSet;
use crate::{Control, Error};

/// Rows of observation, action and next observation.
#[derive(Clone, Debug)]
pub(crate) struct Transitions {
    pub values: Vec<f32>,
    pub obs: usize,
    pub action: usize,
}

impl Transitions {
    /// The training and the validation transitions.
    pub fn collect(training: &Training, set: InstructionSet, control: &Control) -> Result<(Self, Self), Error> {
        let shape = training.shape();
        let stream = Stream { seed: training.seed, purpose: Purpose::TrainingData };
        let actor = Actor::new(&training.env, training.behaviour, control)?;
        let mut episodes = Recorder::new(set, training.env, actor, stream, training.episode_steps);
        let mut record = |count: usize, most_rows: usize| {
            let mut data = Self { values: Vec::new(), obs: shape.obs, action: shape.action };
            for _ in 0..count {
                control.check()?;
                data.push(&episodes.next_episode(), most_rows);
                if data.len() == most_rows {
                    break;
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
        Ok((train, validation))
    }

    fn push(&mut self, episode: &Episode, most_rows: usize) {
        for step in 0..episode.steps.min(most_rows - self.len()) {
            self.values.extend_from_slice(&episode.observations[step * self.obs..][..self.obs]);
            self.values.extend_from_slice(&episode.actions[step * self.action..][..self.action]);
            self.values.extend_from_slice(&episode.observations[(step + 1) * self.obs..][..self.obs]);
        }
    }

    pub fn width(&self) -> usize {
        2 * self.obs + self.action
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.width()
    }

    /// The observation, action and next observation of a row.
    #[inline(always)]
    pub fn row(&self, index: usize) -> [&[f32]; 3] {
        let (obs, rest) = self.values[index * self.width()..][..self.width()].split_at(self.obs);
        let (action, next) = rest.split_at(self.action);
        [obs, action, next]
    }
}
