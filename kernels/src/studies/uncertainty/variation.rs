//! The total variation δ between the plant's and the model's law of the next latent state, and the safe horizon
//! H = (1 + ε + √((1 − ε)² + 4ε/δ))/2 that it allows.
//!
//! The plant's law is fitted by a diagonal Gaussian. Its true successors lie on a surface of as many dimensions as
//! the noise has, so against them δ would always be 1: lower values say how well the model matches the fit.

use rayon::prelude::*;

use super::{LatentModel, UncertaintyCell};
use crate::Error;
use crate::backend::Stop;
use crate::backend::cpu::Cpu;
use crate::episodes::{SingleSteps, Windows};
use crate::math::activation::fast_exp;
use crate::math::lane::Lane;
use crate::math::random::{Purpose, Stream, episode_lanes, normal};
use crate::math::simd::{F32s, Isa, with_isa};
use crate::math::stats;

const TRANSITIONS: usize = 40;
const SUCCESSORS: u32 = 256;
const DRAWS: u32 = 100_000;
const LEAST_DEVIATION: f64 = 1e-6;
const LOG_RATIO_BOUND: f32 = 60.0;

pub(super) fn cost(latent: usize) -> f64 {
    TRANSITIONS as f64 * f64::from(DRAWS) * (latent as f64 * 120.0 + 300.0)
}

/// The total variation at 40 held-out transitions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Variation {
    /// Its maximum.
    pub tv_max: Option<f64>,
    /// Its median.
    pub tv_median: Option<f64>,
    /// Its mean.
    pub tv_mean: Option<f64>,
    /// The largest difference between its two Monte Carlo estimates, which should stay under 0.02.
    pub tv_gap: Option<f64>,
    /// H from the maximum, as the bound has it.
    pub safe_horizon: Option<f64>,
    /// H from the median, as published.
    pub safe_horizon_median: Option<f64>,
}

/// The mean and standard deviation of each component.
type Diagonal = Vec<(f64, f64)>;

impl Variation {
    pub(super) fn new(
        cell: &UncertaintyCell,
        model: &LatentModel,
        plant: &mut SingleSteps,
        steps: &Windows,
        host: Cpu,
        stop: Stop,
    ) -> Result<Self, Error> {
        let stream = cell.scenario.stream(Purpose::TotalVariation);
        let latent = model.shape.latent;
        // The draws of the noisy next observations lie in the episodes after those of `total_variation`.
        let successors = |(index, &start): (usize, &u32)| {
            let next = |episode| plant.step(episode, index, steps.obs(start, 0), steps.action(start, 0)).next;
            (DRAWS..DRAWS + SUCCESSORS).flat_map(next).collect()
        };
        let successors: Vec<Vec<f32>> = steps.starts[..TRANSITIONS].iter().enumerate().map(successors).collect();
        let estimates = |(index, &start): (usize, &u32)| {
            stop.check()?;
            let latents = model.encode(&successors[index]);
            let fitted = |i: usize| {
                let values: Vec<f64> = latents[i..].iter().step_by(latent).map(|&z| z.into()).collect();
                let sample = stats::deviation(&values) * (f64::from(SUCCESSORS) / f64::from(SUCCESSORS - 1)).sqrt();
                (stats::mean(&values), sample.max(LEAST_DEVIATION))
            };
            let (means, variances) = model.predict(steps, &[start]);
            let of_plant: Diagonal = (0..latent).map(fitted).collect();
            let of_model = means.into_iter().zip(variances).map(|(m, v)| (m.into(), f64::from(v).sqrt())).collect();
            Ok::<_, Error>(with_isa!(host.0, simd => total_variation(simd, [&of_plant, &of_model], stream, index)))
        };
        let pairs: Vec<[f64; 2]> =
            steps.starts[..TRANSITIONS].par_iter().enumerate().map(estimates).collect::<Result<_, _>>()?;
        let values = stats::sorted(pairs.iter().map(|[a, b]| (a + b) / 2.0));
        let max = values[TRANSITIONS - 1];
        let median = stats::quantile(&values, 0.5);
        let epsilon = cell.epsilon;
        let horizon =
            |delta: f64| (1.0 + epsilon + ((1.0 - epsilon) * (1.0 - epsilon) + 4.0 * epsilon / delta).sqrt()) / 2.0;
        Ok(Self {
            tv_max: stats::finite(max),
            tv_median: stats::finite(median),
            tv_mean: stats::finite(stats::mean(&values)),
            tv_gap: pairs.iter().map(|[a, b]| (a - b).abs()).reduce(f64::max),
            safe_horizon: stats::finite(horizon(max)),
            safe_horizon_median: stats::finite(horizon(median)),
        })
    }
}

/// The two estimates of the total variation between P and Q: the mean of (1 − Q/P)₊ under P, and the reverse.
fn total_variation<S: Isa>(simd: S, [p, q]: [&Diagonal; 2], stream: Stream, index: usize) -> [f64; 2] {
    // At x = m + s z, the other law's own score is shift + scale z, and ln(other/own) = Σ ln scale + (z² − score²)/2.
    let view = |own: &Diagonal, other: &Diagonal| {
        let terms: Vec<[f64; 2]> = own.iter().zip(other).map(|(a, b)| [(a.0 - b.0) / b.1, a.1 / b.1]).collect();
        let log_scale: f64 = terms.iter().map(|term| libm::log(term[1])).sum();
        (log_scale as f32, terms.into_iter().map(|term| term.map(|x| x as f32)).collect::<Vec<_>>())
    };
    let views = [view(p, q), view(q, p)];
    simd.compiled(
        #[inline(always)]
        || {
            let mut sums = [0.0; 2];
            let zero = F32s::splat(simd, 0.0);
            for first in (0..DRAWS).step_by(F32s::<S>::LANES) {
                let draws = episode_lanes(simd, first..u32::MAX);
                let mut log_ratios = [zero + views[0].0, zero + views[1].0];
                for component in (0..p.len()).step_by(4) {
                    let position = simd.splat_u32s((index * p.len() + component) as u32);
                    let [a, b, c, d] = stream.uniform(simd, draws, position, 0);
                    for (i, &z) in (component..p.len()).zip([normal(a, b), normal(c, d)].as_flattened()) {
                        for (log_ratio, (_, terms)) in log_ratios.iter_mut().zip(&views) {
                            let score = z * terms[i][1] + terms[i][0];
                            *log_ratio = *log_ratio + (z * z - score * score) * 0.5;
                        }
                    }
                }
                for (sum, log_ratio) in sums.iter_mut().zip(log_ratios) {
                    let excess = (zero + 1.0 - fast_exp(log_ratio.clip(LOG_RATIO_BOUND))).max(zero);
                    excess.lanes().iter().for_each(|&term| *sum += f64::from(term));
                }
            }
            sums.map(|sum| sum / f64::from(DRAWS))
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifted_normal_laws_have_the_total_variation_of_the_formula() {
        let stream = Stream { seed: 1, purpose: Purpose::TotalVariation };
        let p = vec![(0.0, 2.0); 5];
        let mut q = p.clone();
        q[0].0 = 1.2;
        q[4].0 = -1.6;
        // One standard deviation apart: 2 Φ(½) − 1.
        let exact = libm::erf(0.5 / std::f64::consts::SQRT_2);
        for estimate in total_variation(pulp::Scalar128b, [&p, &q], stream, 0) {
            assert!((estimate - exact).abs() < 0.005, "{estimate} is not {exact}");
        }
    }

    #[test]
    fn normal_laws_of_two_widths_have_the_total_variation_of_the_formula() {
        let stream = Stream { seed: 1, purpose: Purpose::TotalVariation };
        // Their densities cross at ±x.
        let x = (8.0 * 2f64.ln() / 3.0).sqrt() / std::f64::consts::SQRT_2;
        for estimate in total_variation(pulp::Scalar128b, [&vec![(3.0, 1.0)], &vec![(3.0, 2.0)]], stream, 0) {
            assert!((estimate - (libm::erf(x) - libm::erf(x / 2.0))).abs() < 0.005, "{estimate}");
        }
    }
}
