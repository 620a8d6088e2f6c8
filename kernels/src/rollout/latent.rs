//! How far a latent state has drifted from those of real observations.

use crate::backend::cpu::{Cpu, Inference, PackedNetwork};
use crate::episodes::Windows;
use crate::math::lane::Lane;
use crate::math::stats;
use crate::model::{Model, Pass};
use crate::program::Value;

/// The most observations that the moments are taken over.
const OBSERVATIONS: usize = 20_000;
/// Squares are summed in this many parts, which decides the bits of a distance.
const PARTS: usize = 8;

/// Where the encoder puts real observations.
pub(crate) struct LatentMoments {
    mean: Vec<f32>,
    /// One over the standard deviation, or zero for a component that never moves.
    scale: Vec<f32>,
}

impl LatentMoments {
    pub fn new(model: &Model, windows: &Windows, host: Cpu) -> Self {
        let rows: Vec<u32> = (0..windows.rows() as u32).step_by(windows.rows().div_ceil(OBSERVATIONS)).collect();
        let encoder = model.network(Pass::Encode);
        let packed = PackedNetwork::new(host.0, &encoder);
        let latents = Inference::new(&packed).evaluate(rows.len(), &[&windows.observations_at(&rows, 0)]).remove(0);
        let moments = |index: usize| {
            let values: Vec<f64> = latents[index..].iter().step_by(model.shape.latent).map(|&z| z.into()).collect();
            (stats::mean(&values) as f32, stats::finite(1.0 / stats::deviation(&values)).unwrap_or(0.0) as f32)
        };
        let (mean, scale) = (0..model.shape.latent).map(moments).unzip();
        Self { mean, scale }
    }

    /// √Σ((z − mean)/std)².
    pub(super) fn distance<'b>(&self, latent: &[Value<'b>]) -> Value<'b> {
        let zero = latent[0].constant(0.0);
        let square = |index: usize| {
            let score = (latent[index] - self.mean[index]) * self.scale[index];
            score * score
        };
        let part = |first: usize| (first..latent.len()).step_by(PARTS).map(square).fold(zero, |sum, term| sum + term);
        (0..PARTS).map(part).fold(zero, |sum, part| sum + part).sqrt()
    }
}
