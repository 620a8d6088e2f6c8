//! Rolling an estimator out along recorded actions, with no packets.

mod block;
mod curve;
mod latent;
mod program;
mod samples;

use block::WindowBlock;
pub(crate) use curve::Curve;
pub(crate) use latent::LatentMoments;
use program::RollOutProgram;
use rayon::prelude::*;
pub(crate) use samples::Samples;

use crate::Error;
use crate::backend::{EpisodeSet, Job, Stop, Threads};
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

impl<'a> RollOut<'a> {
    /// As the receiver does it, from an exact start, on the calling thread.
    pub fn new(env: &'a Env, windows: &'a Windows, forecaster: Forecaster<'a>) -> Self {
        Self { env, windows, forecaster, quantiser: None, with_variance: false, latent: None, threads: Threads::Caller }
    }

    /// Rolls out, and gives what `digest` makes of each block of windows.
    fn run<T: Send>(
        &self,
        engine: &Engine,
        stop: Stop,
        digest: impl Fn(&WindowBlock) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let windows = self.windows;
        let program = RollOutProgram::new(self);
        let fed_actions = if self.forecaster.estimator.moves() { windows.action } else { 0 };
        let call = |starts: &'a [u32]| {
            let set = EpisodeSet {
                numbers: vec![0; starts.len()],
                constants: self.env.constants(),
                starts: (0..windows.obs)
                    .map(|index| starts.iter().map(|&start| windows.obs(start, 0)[index]).collect())
                    .collect(),
                feeds: (0..fed_actions).map(|index| windows.action_series(starts, index)).collect(),
                networks: program.networks.clone(),
                ..EpisodeSet::default()
            };
            let job = Job { arguments: program.arguments.clone(), ..Job::new(&program.program, &set, windows.length) };
            let results = engine.device.collect(job, Threads::Caller, stop)?;
            let blocks = starts.chunks(BLOCK_WINDOWS).enumerate();
            Ok(blocks
                .map(|(index, starts)| {
                    digest(&WindowBlock::new(windows, &program, &results, index * BLOCK_WINDOWS, starts))
                })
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
}
