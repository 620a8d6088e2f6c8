//! A trained model's forward passes, over blocks of rows.

use crate::dense::activation::exp;
use crate::dense::{Matrix, Weights, forward, weights};
use crate::lane::Lane;
use crate::model::{LOG_VARIANCE_BOUND, Model, ModelKind, Shape};
use crate::rollout::{Predictions, RollOut};
use crate::simd::{F32s, Isa, MAX_LANES};
use crate::{Control, Error};

/// Rows a block: whole tiles, and few enough that their activations stay in the second-level cache.
const ROWS: usize = 144;

/// A model, ready to predict.
pub(crate) struct Packed {
    pub shape: Shape,
    layers: [Weights; 9],
    with_variance: bool,
}

impl Packed {
    /// A Gaussian model's second head is left out unless its variance is wanted.
    pub fn new(model: &Model, with_variance: bool) -> Self {
        let (shape, with_variance) = (model.shape, with_variance && model.shape.kind == ModelKind::Gaussian);
        let layers = shape.layers().map(|layer| {
            let unused = layer.second_head.filter(|_| !with_variance).map_or(0, |(_, outputs)| outputs);
            weights(&layer, layer.outputs - unused, &model.parameters, model.precision)
        });
        Self { shape, layers, with_variance }
    }

    fn network(&self, index: usize) -> [&Weights; 3] {
        [0, 1, 2].map(|i| &self.layers[3 * index + i])
    }
}

/// The buffers of one thread.
pub(crate) struct Predictor<'a> {
    model: &'a Packed,
    obs: Matrix,
    hidden: [Matrix; 2],
    /// The latent state and then the action.
    joined: Matrix,
    /// The next latent state, and then its log σ² if that is wanted.
    moved: Matrix,
    /// σ² of each row and latent component.
    variances: Vec<f32>,
}

impl<'a> Predictor<'a> {
    pub fn new(model: &'a Packed) -> Self {
        let Shape { obs, action, hidden, latent, .. } = model.shape;
        let matrix = |columns| Matrix::zeros(ROWS, columns);
        Self {
            model,
            obs: matrix(obs),
            hidden: [matrix(hidden), matrix(hidden)],
            joined: matrix(latent + action),
            moved: matrix(model.layers[5].values.columns()),
            variances: vec![0.0; if model.with_variance { (ROWS * latent).next_multiple_of(MAX_LANES) } else { 0 }],
        }
    }

    fn encode<S: Isa>(&mut self, simd: S, rows: usize) {
        forward(simd, self.model.network(0), rows, &self.obs, &mut self.hidden, &mut self.joined);
    }

    /// The transition and the decoder, under one action for each row.
    #[inline(always)]
    fn move_on<'b, S: Isa>(&mut self, simd: S, actions: impl ExactSizeIterator<Item = &'b [f32]>) {
        let (rows, latent) = (actions.len(), self.model.shape.latent);
        for (i, action) in actions.enumerate() {
            self.joined.row_mut(i)[latent..][..action.len()].copy_from_slice(action);
        }
        forward(simd, self.model.network(1), rows, &self.joined, &mut self.hidden, &mut self.moved);
        forward(simd, self.model.network(2), rows, &self.moved, &mut self.hidden, &mut self.obs);
        if self.model.with_variance {
            for (i, variances) in self.variances.chunks_exact_mut(latent).take(rows).enumerate() {
                variances.copy_from_slice(&self.moved.row(i)[latent..2 * latent]);
            }
            let lanes = F32s::<S>::LANES;
            for vector in self.variances.chunks_exact_mut(lanes).take((rows * latent).div_ceil(lanes)) {
                exp(F32s::load(simd, vector).clip(LOG_VARIANCE_BOUND)).store(vector);
            }
        }
    }

    /// σ² of each latent component of a row, if that is wanted.
    #[inline(always)]
    fn variances(&self, row: usize) -> &[f32] {
        let latent = self.model.shape.latent;
        self.variances.get(row * latent..(row + 1) * latent).unwrap_or_default()
    }

    #[inline(always)]
    fn mean_variance(&self, row: usize) -> f32 {
        self.variances(row).iter().sum::<f32>() / self.model.shape.latent as f32
    }

    /// Each row holds an observation and an action. They are replaced by the next observation and the mean σ².
    #[inline(always)]
    pub fn advance<S: Isa>(&mut self, simd: S, rows: &mut [f32], obs: usize, action: usize) {
        for block in rows.chunks_mut(ROWS * (obs + action)) {
            for (i, row) in block.chunks_exact(obs + action).enumerate() {
                self.obs.row_mut(i)[..obs].copy_from_slice(&row[..obs]);
            }
            self.encode(simd, block.len() / (obs + action));
            self.move_on(simd, block.chunks_exact(obs + action).map(|row| &row[obs..]));
            for (i, row) in block.chunks_exact_mut(obs + action).enumerate() {
                row[..obs].copy_from_slice(&self.obs.row(i)[..obs]);
                row[obs] = if self.model.with_variance { self.mean_variance(i) } else { 0.0 };
            }
        }
    }

    /// Encodes up to a block of observations.
    fn take<S: Isa>(&mut self, simd: S, observations: &[f32]) -> usize {
        let obs = self.model.shape.obs;
        for (i, row) in observations.chunks(obs).enumerate() {
            self.obs.row_mut(i)[..obs].copy_from_slice(row);
        }
        self.encode(simd, observations.len() / obs);
        observations.len() / obs
    }

    /// The latent state of each observation.
    pub fn latents<S: Isa>(&mut self, simd: S, observations: &[f32]) -> Vec<f32> {
        let (mut latents, Shape { obs, latent, .. }) = (Vec::new(), self.model.shape);
        for block in observations.chunks(ROWS * obs) {
            for i in 0..self.take(simd, block) {
                latents.extend_from_slice(&self.joined.row(i)[..latent]);
            }
        }
        latents
    }

    /// μ and σ² of the next latent state after each observation and action.
    pub fn distributions<S: Isa>(&mut self, simd: S, observations: &[f32], actions: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (mut means, mut variances, Shape { obs, action, latent, .. }) = (Vec::new(), Vec::new(), self.model.shape);
        for (block, actions) in observations.chunks(ROWS * obs).zip(actions.chunks(ROWS * action)) {
            let rows = self.take(simd, block);
            simd.compiled(
                #[inline(always)]
                || self.move_on(simd, actions.chunks(action)),
            );
            for i in 0..rows {
                means.extend_from_slice(&self.moved.row(i)[..latent]);
                variances.extend_from_slice(self.variances(i));
            }
        }
        (means, variances)
    }
}

pub(super) fn roll_out<S: Isa>(simd: S, job: &RollOut, control: &Control) -> Result<Predictions, Error> {
    let packed = Packed::new(job.model, job.with_variance);
    let (mut predictor, Shape { obs, latent, .. }) = (Predictor::new(&packed), packed.shape);
    let mut predictions = Predictions::zeros(job.starts.len(), job.windows.length, obs);
    let mut standardised = vec![0.0; latent.next_multiple_of(MAX_LANES)];
    for (block, (starts, first)) in job.starts.chunks(ROWS).zip(job.first.chunks(ROWS * obs)).enumerate() {
        let rows = predictor.take(simd, first);
        for h in 0..job.windows.length {
            control.check()?;
            if job.reencodes_before(h) {
                predictor.encode(simd, rows);
            } else if h > 0 {
                (0..rows).for_each(|i| {
                    predictor.joined.row_mut(i)[..latent].copy_from_slice(&predictor.moved.row(i)[..latent])
                });
            }
            simd.compiled(
                #[inline(always)]
                || {
                    predictor.move_on(simd, starts.iter().map(|&start| job.windows.action(start, h)));
                    for (i, at) in (h * job.starts.len() + block * ROWS..).take(rows).enumerate() {
                        predictions.obs[at * obs..][..obs]
                            .iter_mut()
                            .zip(predictor.obs.row(i))
                            .for_each(|(to, from)| *to = *from);
                        predictions.variance[at] = predictor.mean_variance(i);
                        if let Some(moments) = job.latent_moments {
                            predictions.drift[at] = moments.distance(predictor.moved.row(i), &mut standardised);
                        }
                    }
                },
            );
        }
    }
    Ok(predictions)
}
