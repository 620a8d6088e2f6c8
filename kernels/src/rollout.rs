//! Rolling an estimator out along recorded actions, with no packets.

use rayon::prelude::*;

use crate::cpu::{Packed, Predictor};
use crate::engine::Backend;
use crate::episodes::Windows;
use crate::link::{Range, quantise_rows};
use crate::model::Model;
use crate::plant::{Env, Plant, with_plant};
use crate::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::{Control, Error, Status, stats};

/// What the receiver believes when no packet arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Estimator {
    /// The world model's prediction.
    Model,
    /// The previous estimate.
    Hold,
    /// The plant without noise.
    Physics,
}

/// An [`Estimator`] with what it needs.
#[derive(Clone, Copy)]
pub(crate) enum Forecaster<'a> {
    Model(&'a Model),
    Hold,
    Physics,
}

impl<'a> Forecaster<'a> {
    /// The inner error is a result: the model's training diverged.
    pub fn new(estimator: Estimator, model: Option<&'a Model>, env: &Env) -> Result<Result<Self, Status>, Error> {
        Ok(match (estimator, model) {
            (Estimator::Hold, _) => Ok(Self::Hold),
            (Estimator::Physics, _) => Ok(Self::Physics),
            (Estimator::Model, None) => return Err(Error::Mismatch("the estimator `model` needs a model".to_owned())),
            (Estimator::Model, Some(model)) => {
                model.check_fits(env).map_err(|error| Error::Mismatch(format!("the model {error}")))?;
                let reason = "the model's training loss stopped being finite; lower lr";
                if model.diverged() { Err(Status::Diverged(reason.to_owned())) } else { Ok(Self::Model(model)) }
            }
        })
    }

    /// Equal for forecasters that forecast alike, and for no others.
    pub fn fingerprint(&self) -> String {
        match self {
            Self::Model(model) => model.fingerprint(),
            Self::Hold => "hold".to_owned(),
            Self::Physics => "physics".to_owned(),
        }
    }
}

/// Some windows for a back end to roll a model out along.
pub(crate) struct RollOut<'a> {
    pub model: &'a Model,
    pub windows: &'a Windows,
    pub starts: &'a [u32],
    /// The first estimate in each of them.
    pub first: &'a [f32],
    pub reencode_every: usize,
    pub with_variance: bool,
    pub latent_moments: Option<&'a LatentMoments>,
}

impl RollOut<'_> {
    /// Whether z becomes encode(decode(z)) before the transition with this index.
    pub fn reencodes_before(&self, index: usize) -> bool {
        index > 0 && index.is_multiple_of(self.reencode_every)
    }
}

/// What a roll-out gave, step by step and within a step window by window.
pub(crate) struct Predictions {
    pub obs: Vec<f32>,
    /// The mean σ² over the latent components, if that was asked for.
    pub variance: Vec<f32>,
    /// [`LatentMoments::distance`], if that was asked for.
    pub drift: Vec<f32>,
}

impl Predictions {
    pub fn zeros(windows: usize, steps: usize, obs: usize) -> Self {
        let zeros = |width| vec![0.0; windows * steps * width];
        Self { obs: zeros(obs), variance: zeros(1), drift: zeros(1) }
    }
}

/// Where the encoder puts real observations.
pub(crate) struct LatentMoments {
    pub mean: Vec<f32>,
    /// One over the standard deviation, or zero for a component that never moves.
    pub precision: Vec<f32>,
}

impl LatentMoments {
    const OBSERVATIONS: usize = 20_000;

    pub fn new(model: &Model, windows: &Windows, set: InstructionSet) -> Self {
        let rows: Vec<u32> = (0..windows.rows() as u32).step_by(windows.rows().div_ceil(Self::OBSERVATIONS)).collect();
        let (packed, latent) = (Packed::new(model, false), model.shape.latent);
        let latents = with_isa!(set, simd => Predictor::new(&packed).latents(simd, &windows.observations_at(&rows, 0)));
        let moments = |i: usize| {
            let values: Vec<f64> = latents[i..].iter().step_by(latent).map(|&z| z.into()).collect();
            (stats::mean(&values) as f32, stats::finite(1.0 / stats::deviation(&values)).unwrap_or(0.0) as f32)
        };
        let (mean, precision) = (0..latent).map(moments).unzip();
        Self { mean, precision }
    }

    /// √Σ((z − mean)/std)². `scratch` is a row of zeros with its padding.
    #[inline(always)]
    pub fn distance(&self, latent: &[f32], scratch: &mut [f32]) -> f32 {
        for (square, ((z, mean), precision)) in
            scratch.iter_mut().zip(latent.iter().zip(&self.mean).zip(&self.precision))
        {
            *square = ((z - mean) * precision) * ((z - mean) * precision);
        }
        let mut parts = [0.0; 8];
        for squares in scratch.as_chunks::<8>().0 {
            parts.iter_mut().zip(squares).for_each(|(part, square)| *part += square);
        }
        parts.iter().sum::<f32>().sqrt()
    }
}

/// How to roll out along a set of windows.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub env: Env,
    pub windows: &'a Windows,
    pub forecaster: Forecaster<'a>,
    /// The bits and ranges that the start is quantised to.
    pub quantiser: Option<(u32, &'a [Range])>,
    /// 0 stays in latent space.
    pub reencode_every: usize,
    pub with_variance: bool,
    pub latent_moments: Option<&'a LatentMoments>,
    /// Whether rayon may be used.
    pub parallel: bool,
}

/// The roll-out along one block of windows.
pub(crate) struct Block<'a> {
    windows: &'a Windows,
    pub starts: &'a [u32],
    first: Vec<f32>,
    pub predictions: Predictions,
}

impl Block<'_> {
    /// The estimates `h` steps into the windows, row by row.
    pub fn estimates(&self, h: usize) -> &[f32] {
        if h == 0 { &self.first } else { &self.predictions.obs[(h - 1) * self.first.len()..][..self.first.len()] }
    }

    /// Each window's mean squared error over its first `components`, `h` steps in.
    pub fn errors(&self, h: usize, components: usize) -> impl Iterator<Item = f64> {
        self.estimates(h).chunks_exact(self.windows.obs).zip(self.starts).map(move |(estimate, &start)| {
            let misses = estimate[..components].iter().zip(self.windows.obs(start, h)).map(|(a, b)| f64::from(a - b));
            misses.map(|miss| miss * miss).sum::<f64>() / components as f64
        })
    }

    /// The part of [`Predictions::variance`] or [`Predictions::drift`] for step `h`, from 1.
    pub fn at<'v>(&self, values: &'v [f32], h: usize) -> &'v [f32] {
        &values[(h - 1) * self.starts.len()..][..self.starts.len()]
    }
}

impl<'a> Plan<'a> {
    /// As the receiver does it: from an exact start, decoding and encoding at every step, on the calling thread.
    pub fn new(env: Env, windows: &'a Windows, forecaster: Forecaster<'a>) -> Self {
        let (quantiser, latent_moments) = (None, None);
        Self {
            env,
            windows,
            forecaster,
            quantiser,
            reencode_every: 1,
            with_variance: false,
            latent_moments,
            parallel: false,
        }
    }

    /// Rolls out block by block, and gives what `digest` makes of each. The blocks do not depend on the threads.
    pub fn run<T: Send>(
        &self,
        backend: &dyn Backend,
        control: &Control,
        digest: impl Fn(Block<'a>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let (host, windows) = (backend.host(), self.windows);
        let on_cpu = host.appetite.call_per_thread;
        let size = if on_cpu { 144 } else { ((1 << 23) / windows.length).max(1) };
        let block = |starts: &'a [u32]| {
            let mut first = windows.observations_at(starts, 0);
            if let Some((bits, ranges)) = self.quantiser {
                quantise_rows(&mut first, bits, ranges);
            }
            let predictions = match self.forecaster {
                Forecaster::Model(model) => {
                    let Self { reencode_every, with_variance, latent_moments, .. } = *self;
                    let job = RollOut {
                        model,
                        windows,
                        starts,
                        first: &first,
                        reencode_every,
                        with_variance,
                        latent_moments,
                    };
                    backend.predict(&job, control)?
                }
                _ => {
                    control.check()?;
                    with_isa!(host.set, simd => with_plant!(&self.env, plant => self.without_model(simd, plant, starts, &first)))
                }
            };
            Ok(digest(Block { windows, starts, first, predictions }))
        };
        if self.parallel && on_cpu {
            windows.starts.par_chunks(size).map(block).collect()
        } else {
            windows.starts.chunks(size).map(block).collect()
        }
    }

    fn without_model<P: Plant, S: Isa>(&self, simd: S, _: &P, starts: &[u32], first: &[f32]) -> Predictions {
        let (windows, lanes, width) = (self.windows, F32s::<S>::LANES, self.windows.obs);
        let mut predictions = Predictions::zeros(starts.len(), windows.length, width);
        simd.compiled(
            #[inline(always)]
            || {
                for (vector, some) in starts.chunks(lanes).enumerate() {
                    let mut obs: P::Obs<_> = F32s::gather(simd, first[vector * lanes * width..].chunks(width));
                    for h in 0..windows.length {
                        if matches!(self.forecaster, Forecaster::Physics) {
                            obs = P::predict(
                                &obs,
                                &F32s::gather(simd, some.iter().map(|&start| windows.action(start, h))),
                            );
                        }
                        let rows = predictions.obs[(h * starts.len() + vector * lanes) * width..].chunks_mut(width);
                        for (lane, row) in rows.take(some.len()).enumerate() {
                            row.iter_mut().zip(F32s::lane_of(obs.as_ref(), lane)).for_each(|(to, from)| *to = from);
                        }
                    }
                }
            },
        );
        predictions
    }
}

/// The model's uncertainty and its true error in every window, for each step from 1.
pub(crate) struct Samples {
    /// U = √(Σ of the mean σ² of the steps so far).
    pub uncertainty: Vec<Vec<f64>>,
    /// The mean squared error over all components, and over those of the position.
    pub errors: [Vec<Vec<f64>>; 2],
}

impl Samples {
    pub fn take(plan: Plan, backend: &dyn Backend, control: &Control) -> Result<Self, Error> {
        let (steps, components) = (plan.windows.length, [plan.windows.obs, plan.env.facts().position]);
        let mut samples =
            Self { uncertainty: vec![Vec::new(); steps], errors: [(); 2].map(|()| vec![Vec::new(); steps]) };
        for block in (Plan { with_variance: true, ..plan }).run(backend, control, |block| block)? {
            // In f32, as the receiver adds it up.
            let mut squared = vec![0.0f32; block.starts.len()];
            for h in 1..=steps {
                squared.iter_mut().zip(block.at(&block.predictions.variance, h)).for_each(|(sum, term)| *sum += term);
                samples.uncertainty[h - 1].extend(squared.iter().map(|sum| f64::from(sum.sqrt())));
                for (errors, components) in samples.errors.iter_mut().zip(components) {
                    errors[h - 1].extend(block.errors(h, components));
                }
            }
        }
        Ok(samples)
    }

    pub fn finite(&self) -> bool {
        self.errors[0].iter().chain(&self.uncertainty).flatten().all(|value| value.is_finite())
    }
}
