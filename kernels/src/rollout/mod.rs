//! Rolling an estimator out along recorded actions, with no packets.

mod curve;
mod latent;
mod program;
mod samples;

pub(crate) use curve::Curve;
pub(crate) use latent::LatentMoments;
use program::RollOutProgram;
use rayon::prelude::*;
pub(crate) use samples::Samples;

use crate::Error;
use crate::backend::{EpisodeSet, Job, Results, Stop, Threads};
use crate::engine::Engine;
use crate::episodes::Windows;
use crate::estimator::Forecaster;
use crate::link::Quantiser;
use crate::plant::Env;

/// Means over windows are summed in blocks of this many, on every back end, so their bits depend on it.
const BLOCK_WINDOWS: usize = 144;
/// A device that one call has to fill gets about this many steps of windows in each.
const DEVICE_CALL_STEPS: usize = 1 << 23;

/// How to roll out along a set of windows.
#[derive(Clone)]
pub(crate) struct RollOut<'a> {
    pub env: &'a Env,
    pub windows: &'a Windows,
    pub forecaster: Forecaster<'a>,
    /// What the start goes through.
    pub quantiser: Option<Quantiser>,
    pub with_variance: bool,
    /// Given these, a model is rolled out in its latent space.
    pub latent: Option<LatentRollOut<'a>>,
    pub threads: Threads,
}

#[derive(Clone, Copy)]
pub(crate) struct LatentRollOut<'a> {
    /// The model decodes and encodes again every so many steps, or with 0 never.
    pub reencode_every: usize,
    pub moments: &'a LatentMoments,
}

/// The roll-out along one block of windows. Values lie step by step from step 0, and within a step window by window.
pub(crate) struct WindowBlock<'a> {
    windows: &'a Windows,
    pub starts: &'a [u32],
    /// For each component.
    estimates: Vec<Vec<f32>>,
    /// The mean σ² over the latent components, if that was asked of a Gaussian model.
    variance: Vec<f32>,
    /// [`LatentMoments::distance`], in a roll-out in latent space.
    drift: Vec<f32>,
}

impl WindowBlock<'_> {
    fn at<'v>(&self, values: &'v [f32], step: usize) -> &'v [f32] {
        values.chunks(self.starts.len()).nth(step).unwrap_or_default()
    }

    /// Nothing if there is none, as with [`WindowBlock::drift`].
    pub fn variance(&self, step: usize) -> &[f32] {
        self.at(&self.variance, step)
    }

    pub fn drift(&self, step: usize) -> &[f32] {
        self.at(&self.drift, step)
    }

    /// The estimate in the block's first window.
    pub fn first_estimate(&self, step: usize) -> Vec<f32> {
        self.estimates.iter().map(|component| self.at(component, step)[0]).collect()
    }

    /// Each window's mean squared error over some `components`.
    pub fn errors(&self, step: usize, components: &[usize]) -> Vec<f64> {
        let width = self.windows.obs;
        let mut sums = vec![0.0; self.starts.len()];
        for &component in components {
            let truth = &self.windows.observations[step * width + component..];
            let estimates = self.at(&self.estimates[component], step);
            for ((sum, estimate), &start) in sums.iter_mut().zip(estimates).zip(self.starts) {
                let miss = f64::from(estimate - truth[start as usize * width]);
                *sum += miss * miss;
            }
        }
        sums.iter_mut().for_each(|sum| *sum /= components.len() as f64);
        sums
    }
}

impl<'a> RollOut<'a> {
    /// As the receiver does it, from an exact start, on the calling thread.
    pub fn new(env: &'a Env, windows: &'a Windows, forecaster: Forecaster<'a>) -> Self {
        Self { env, windows, forecaster, quantiser: None, with_variance: false, latent: None, threads: Threads::Caller }
    }

    /// Rolls out, and gives what `digest` makes of each block of windows.
    pub fn run<T: Send>(
        &self,
        engine: &Engine,
        stop: Stop,
        digest: impl Fn(WindowBlock<'a>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let windows = self.windows;
        let program = RollOutProgram::new(self);
        let call = |starts: &'a [u32]| {
            let set = EpisodeSet {
                numbers: vec![0; starts.len()],
                constants: self.env.constants(),
                starts: (0..windows.obs)
                    .map(|index| starts.iter().map(|&start| windows.obs(start, 0)[index]).collect())
                    .collect(),
                feeds: (0..windows.action).map(|index| windows.action_series(starts, index)).collect(),
                networks: program.networks.clone(),
                ..EpisodeSet::default()
            };
            let job = Job { arguments: program.arguments.clone(), ..Job::new(&program.program, &set, windows.length) };
            let results = engine.device.collect(job, Threads::Caller, stop)?;
            let blocks = starts.chunks(BLOCK_WINDOWS).enumerate();
            Ok(blocks
                .map(|(index, starts)| digest(self.block(&program, &results, index * BLOCK_WINDOWS, starts)))
                .collect())
        };
        let calls: Result<Vec<Vec<T>>, Error> = match (engine.batch_limits().call_per_thread, self.threads) {
            (true, Threads::Pool) => windows.starts.par_chunks(BLOCK_WINDOWS).map(call).collect(),
            (true, Threads::Caller) => windows.starts.chunks(BLOCK_WINDOWS).map(call).collect(),
            (false, _) => {
                let size = DEVICE_CALL_STEPS.div_ceil(windows.length).next_multiple_of(BLOCK_WINDOWS);
                windows.starts.chunks(size).map(call).collect()
            }
        };
        Ok(calls?.into_iter().flatten().collect())
    }

    /// The block whose windows are the episodes of `all` from `first` on.
    fn block(&self, program: &RollOutProgram, all: &[Results], first: usize, starts: &'a [u32]) -> WindowBlock<'a> {
        let end = first + starts.len();
        let pieces = &all[all.partition_point(|results| results.episodes.end <= first)..];
        let pieces = &pieces[..pieces.partition_point(|results| results.episodes.start < end)];
        let lanes = |results: &Results| {
            let own = &results.episodes;
            first.saturating_sub(own.start)..end.min(own.end) - own.start
        };
        let series = |at_start: Option<_>, record| {
            let mut values = Vec::with_capacity((self.windows.length + 1) * starts.len());
            for results in pieces {
                values.extend(lanes(results).map(|lane| at_start.map_or(0.0, |last| results.last(last, lane))));
            }
            for step in 0..self.windows.length {
                for results in pieces {
                    values.extend_from_slice(&results.record(record)[step * results.lanes()..][lanes(results)]);
                }
            }
            values
        };
        WindowBlock {
            windows: self.windows,
            starts,
            estimates: program
                .first
                .iter()
                .zip(&program.estimate)
                .map(|(&first, &record)| series(Some(first), record))
                .collect(),
            variance: program.variance.map(|record| series(None, record)).unwrap_or_default(),
            drift: program.drift.map(|record| series(None, record)).unwrap_or_default(),
        }
    }
}
