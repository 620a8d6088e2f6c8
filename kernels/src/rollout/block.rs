//! The roll-out along one block of windows, read from what its program has left.

use std::ops::Range;

use super::program::RollOutProgram;
use crate::backend::Results;
use crate::episodes::Windows;
use crate::program::Record;

pub(crate) struct WindowBlock<'a> {
    windows: &'a Windows,
    program: &'a RollOutProgram,
    pub starts: &'a [u32],
    /// The results that hold its windows, in order, each with the lanes that do.
    pieces: Vec<(&'a Results, Range<usize>)>,
}

impl<'a> WindowBlock<'a> {
    /// The block whose windows are the episodes of `all` from `first` on.
    pub(super) fn new(
        windows: &'a Windows,
        program: &'a RollOutProgram,
        all: &'a [Results],
        first: usize,
        starts: &'a [u32],
    ) -> Self {
        let end = first + starts.len();
        let pieces = all[all.partition_point(|results| results.episodes.end <= first)..].iter();
        let pieces = pieces.take_while(|results| results.episodes.start < end).map(|results| {
            let own = &results.episodes;
            (results, first.saturating_sub(own.start)..end.min(own.end) - own.start)
        });
        Self { windows, program, starts, pieces: pieces.collect() }
    }

    /// A record in each window, or nothing if there is no such record or step.
    fn values(&self, record: Option<Record>, step: usize) -> impl Iterator<Item = f32> {
        record.filter(|_| step > 0).into_iter().flat_map(move |record| {
            let lanes =
                move |(results, lanes): &(&'a Results, Range<usize>)| &results.row(record, step - 1)[lanes.clone()];
            self.pieces.iter().flat_map(lanes).copied()
        })
    }

    /// Each window's mean σ² in a step from 1, if that was asked of a Gaussian model.
    pub fn variances(&self, step: usize) -> impl Iterator<Item = f32> {
        self.values(self.program.variance, step)
    }

    /// Each window's latent drift after a step from 1, in a roll-out in latent space.
    pub fn drifts(&self, step: usize) -> impl Iterator<Item = f32> {
        self.values(self.program.drift, step)
    }

    /// One component of the estimate after `step` steps, in each lane of `results`.
    fn estimates(&self, results: &'a Results, component: usize, step: usize) -> &'a [f32] {
        match step.checked_sub(1) {
            Some(recorded) => results.row(self.program.estimate[component], recorded),
            None => results.last_row(self.program.first[component]),
        }
    }

    /// The estimate in the block's first window.
    pub fn first_estimate(&self, step: usize) -> Vec<f32> {
        let (results, lanes) = &self.pieces[0];
        (0..self.windows.obs).map(|component| self.estimates(results, component, step)[lanes.start]).collect()
    }

    /// Each window's mean squared error over some `components`, after `step` steps.
    pub fn errors(&self, step: usize, components: &[usize]) -> Vec<f64> {
        let width = self.windows.obs;
        let mut sums = vec![0.0; self.starts.len()];
        let mut misses = vec![0.0; self.starts.len()];
        for &component in components {
            let truth = &self.windows.observations[step * width + component..];
            misses.iter_mut().zip(self.starts).for_each(|(miss, &start)| *miss = truth[start as usize * width]);
            let mut rest = &mut misses[..];
            for (results, lanes) in &self.pieces {
                let own = rest.split_off_mut(..lanes.len()).expect("a place for each window");
                let estimates = &self.estimates(results, component, step)[lanes.clone()];
                own.iter_mut().zip(estimates).for_each(|(miss, estimate)| *miss = estimate - *miss);
            }
            sums.iter_mut().zip(&misses).for_each(|(sum, &miss)| *sum += f64::from(miss) * f64::from(miss));
        }
        sums.iter_mut().for_each(|sum| *sum /= components.len() as f64);
        sums
    }
}
