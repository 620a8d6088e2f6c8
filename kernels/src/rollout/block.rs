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
    #[inline]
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
        let mut done = 0;
        for (results, lanes) in &self.pieces {
            let sums = &mut sums[done..][..lanes.len()];
            let starts = &self.starts[done..][..lanes.len()];
            done += lanes.len();
            // Windows start all over the recording, so two components share each fetch of a true state.
            let truth = |start: u32| &self.windows.observations[(start as usize + step) * width..][..width];
            let estimates = |component| &self.estimates(results, component, step)[lanes.clone()];
            let square = |miss: f32| f64::from(miss) * f64::from(miss);
            let (pairs, odd) = components.as_chunks();
            for &[first, second] in pairs {
                assert!(first < width && second < width);
                for (((sum, &start), a), b) in sums.iter_mut().zip(starts).zip(estimates(first)).zip(estimates(second))
                {
                    let truth = truth(start);
                    *sum = *sum + square(a - truth[first]) + square(b - truth[second]);
                }
            }
            for &last in odd {
                for ((sum, &start), a) in sums.iter_mut().zip(starts).zip(estimates(last)) {
                    *sum += square(a - truth(start)[last]);
                }
            }
        }
        sums.iter_mut().for_each(|sum| *sum /= components.len() as f64);
        sums
    }
}
