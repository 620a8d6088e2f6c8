//! The layers of a model in the layout that the product wants, and the forward pass.

use super::matrix::Matrix;
use super::product::{Finish, Left, Start, product};
use crate::model::{Linear, Model, Shape};
use crate::simd::Isa;

/// A Linear layer (or its gradient, or a moment of it): a row for each input, then a row of biases.
pub(super) fn pack(layer: &Linear, parameters: &[f32]) -> Matrix {
    let mut matrix = Matrix::zeros(layer.inputs + 1, layer.outputs);
    for (output, weights) in parameters[layer.weights()].chunks(layer.inputs).enumerate() {
        for (input, &weight) in weights.iter().enumerate() {
            matrix.row_mut(input)[output] = weight;
        }
    }
    matrix.row_mut(layer.inputs)[..layer.outputs].copy_from_slice(&parameters[layer.biases()]);
    matrix
}

/// The reverse of [`pack`], appended to `parameters`.
pub(super) fn unpack(matrix: &Matrix, parameters: &mut Vec<f32>) {
    let inputs = matrix.rows() - 1;
    for output in 0..matrix.columns() {
        parameters.extend((0..inputs).map(|input| matrix.row(input)[output]));
    }
    parameters.extend_from_slice(&matrix.row(inputs)[..matrix.columns()]);
}

/// Passes `rows` rows through one layer.
pub(super) fn linear<S: Isa>(simd: S, layer: &Matrix, rows: usize, input: &Matrix, out: &mut Matrix, finish: Finish) {
    product(simd, Left::plain(input, rows, layer.rows() - 1), layer, Start::Bias, (out, 0), finish);
}

/// Passes `rows` rows through the three layers of a network.
pub(super) fn forward<S: Isa>(
    simd: S,
    [first, second, third]: [&Matrix; 3],
    rows: usize,
    input: &Matrix,
    [near, far]: &mut [Matrix; 2],
    out: &mut Matrix,
) {
    linear(simd, first, rows, input, near, Finish::Silu);
    linear(simd, second, rows, near, far, Finish::Silu);
    linear(simd, third, rows, far, out, Finish::Store);
}

/// A model, ready to predict.
pub(super) struct Packed {
    shape: Shape,
    layers: [Matrix; 9],
}

impl Packed {
    pub fn new(model: &Model) -> Self {
        Self { shape: model.shape, layers: model.shape.layers().map(|layer| pack(&layer, &model.parameters)) }
    }
}

/// Predicts next observations, a block of rows at a time.
pub(super) struct Predictor<'a> {
    model: &'a Packed,
    obs: Matrix,
    hidden: [Matrix; 2],
    /// The latent state and then the action.
    joined: Matrix,
    moved: Matrix,
}

impl<'a> Predictor<'a> {
    /// Rows a block: whole tiles, and few enough that their activations stay in the second-level cache.
    const ROWS: usize = 144;

    pub fn new(model: &'a Packed) -> Self {
        let Shape { obs, action, hidden, latent } = model.shape;
        let matrix = |columns| Matrix::zeros(Self::ROWS, columns);
        let hidden = [matrix(hidden), matrix(hidden)];
        Self { model, obs: matrix(obs), hidden, joined: matrix(latent + action), moved: matrix(latent) }
    }

    /// Each row holds an observation and an action. The observation is replaced by the next one.
    #[inline(always)]
    pub fn advance<S: Isa>(&mut self, simd: S, rows: &mut [f32], obs: usize, action: usize) {
        let latent = self.model.shape.latent;
        let [encoder, transition, decoder] = [0, 3, 6].map(|first| [0, 1, 2].map(|i| &self.model.layers[first + i]));
        for block in rows.chunks_mut(Self::ROWS * (obs + action)) {
            let count = block.len() / (obs + action);
            for (i, row) in block.chunks_exact(obs + action).enumerate() {
                self.obs.row_mut(i)[..obs].copy_from_slice(&row[..obs]);
            }
            forward(simd, encoder, count, &self.obs, &mut self.hidden, &mut self.joined);
            for (i, row) in block.chunks_exact(obs + action).enumerate() {
                self.joined.row_mut(i)[latent..][..action].copy_from_slice(&row[obs..]);
            }
            forward(simd, transition, count, &self.joined, &mut self.hidden, &mut self.moved);
            forward(simd, decoder, count, &self.moved, &mut self.hidden, &mut self.obs);
            for (i, row) in block.chunks_exact_mut(obs + action).enumerate() {
                row[..obs].copy_from_slice(&self.obs.row(i)[..obs]);
            }
        }
    }
}
