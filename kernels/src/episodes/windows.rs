//! Stretches of recorded episodes, for a model to be rolled out along.

use super::Episode;
use crate::math::random::Stream;
use crate::plant::Env;

/// Episodes laid end to end, a row for each observation, and the rows at which windows start.
#[derive(Clone, Debug)]
pub(crate) struct Windows {
    pub obs: usize,
    pub action: usize,
    /// The steps of a window.
    pub length: usize,
    pub observations: Vec<f32>,
    /// The action taken in each row; zeros in an episode's last.
    pub actions: Vec<f32>,
    /// The row at which each episode begins.
    pub first_rows: Vec<usize>,
    /// Every row from which a window fits, until [`Windows::draw`] chooses among them.
    pub starts: Vec<u32>,
}

impl Windows {
    pub fn new(env: &Env, length: usize) -> Self {
        Self {
            obs: env.states(),
            action: env.inputs(),
            length,
            observations: Vec::new(),
            actions: Vec::new(),
            first_rows: Vec::new(),
            starts: Vec::new(),
        }
    }

    /// Adds what follows an episode's warm-up, which must hold a window.
    pub fn add(&mut self, episode: &Episode, warmup: usize) {
        let first = self.rows();
        self.first_rows.push(first);
        self.observations.extend_from_slice(&episode.observations[warmup * self.obs..]);
        self.actions.extend_from_slice(&episode.actions[warmup * self.action..]);
        self.actions.resize(self.rows() * self.action, 0.0);
        self.starts.extend(first as u32..(self.rows() - self.length) as u32);
    }

    /// Keeps `count` starts, drawn with replacement. `set` tells apart several draws from one stream.
    pub fn draw(self, count: usize, stream: Stream, set: u32) -> Self {
        let starts = (0..count as u32).map(|i| self.starts[stream.index(set, i, self.starts.len())]).collect();
        Self { starts, ..self }
    }

    pub fn rows(&self) -> usize {
        self.observations.len() / self.obs
    }

    /// The observation `h` steps into a window.
    #[inline(always)]
    pub fn obs(&self, start: u32, h: usize) -> &[f32] {
        &self.observations[(start as usize + h) * self.obs..][..self.obs]
    }

    /// The action taken there.
    #[inline(always)]
    pub fn action(&self, start: u32, h: usize) -> &[f32] {
        &self.actions[(start as usize + h) * self.action..][..self.action]
    }

    /// One component of the actions in some windows, step by step and within a step window by window.
    pub fn action_series(&self, starts: &[u32], component: usize) -> Vec<f32> {
        let mut series = Vec::with_capacity(self.length * starts.len());
        for h in 0..self.length {
            let actions = &self.actions[h * self.action + component..];
            series.extend(starts.iter().map(|&start| actions[start as usize * self.action]));
        }
        series
    }

    /// The observations `h` steps into some windows, row by row.
    pub fn observations_at(&self, starts: &[u32], h: usize) -> Vec<f32> {
        starts.iter().flat_map(|&start| self.obs(start, h)).copied().collect()
    }
}
