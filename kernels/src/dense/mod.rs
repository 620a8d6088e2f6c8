//! Dense layers on SIMD vectors, for the world model and the agent alike.

pub(crate) mod activation;
pub(crate) mod adam;
mod matrix;
mod product;
mod rounded;
mod weights;

pub(crate) use matrix::{Matrix, SquareSum};
pub(crate) use product::{Finish, Start};
pub(crate) use weights::Weights;

use crate::model::{Linear, Precision};
use crate::simd::Isa;

/// The first `outputs` outputs of a layer (or of a moment of it): a row for each input, then a row of biases.
fn pack(layer: &Linear, outputs: usize, parameters: &[f32]) -> Matrix {
    let mut matrix = Matrix::zeros(layer.inputs + 1, outputs);
    for (output, weights) in parameters[layer.weights()].chunks(layer.inputs).take(outputs).enumerate() {
        for (input, &weight) in weights.iter().enumerate() {
            matrix.row_mut(input)[output] = weight;
        }
    }
    matrix.row_mut(layer.inputs)[..outputs].copy_from_slice(&parameters[layer.biases()][..outputs]);
    matrix
}

/// The first `outputs` outputs of a layer, ready for [`linear`].
pub(crate) fn weights(layer: &Linear, outputs: usize, parameters: &[f32], precision: Precision) -> Weights {
    Weights::new(pack(layer, outputs, parameters), layer.inputs, precision)
}

/// The reverse of [`pack`], appended to `parameters`.
fn unpack(matrix: &Matrix, parameters: &mut Vec<f32>) {
    let inputs = matrix.rows() - 1;
    for output in 0..matrix.columns() {
        parameters.extend((0..inputs).map(|input| matrix.row(input)[output]));
    }
    parameters.extend_from_slice(&matrix.row(inputs)[..matrix.columns()]);
}

/// Passes `rows` rows through one layer.
pub(crate) fn linear<S: Isa>(simd: S, layer: &Weights, rows: usize, input: &Matrix, out: &mut Matrix, finish: Finish) {
    layer.apply(simd, rows, input, Start::Bias, out, finish);
}

/// Passes `rows` rows through Linear, SiLU, Linear, SiLU, Linear.
pub(crate) fn forward<S: Isa>(
    simd: S,
    [first, second, third]: [&Weights; 3],
    rows: usize,
    input: &Matrix,
    [near, far]: &mut [Matrix; 2],
    out: &mut Matrix,
) {
    linear(simd, first, rows, input, near, Finish::Silu);
    linear(simd, second, rows, near, far, Finish::Silu);
    linear(simd, third, rows, far, out, Finish::Store);
}

/// The two hidden layers of a network of three, with what the backward pass needs from the forward pass.
pub(crate) struct Hidden {
    pub values: [Matrix; 2],
    /// The slopes of the activation. The backward pass turns them into the gradients at its inputs.
    pub slopes: [Matrix; 2],
}

impl Hidden {
    pub fn new(rows: usize, units: usize) -> Self {
        let pair = || [Matrix::zeros(rows, units), Matrix::zeros(rows, units)];
        Self { values: pair(), slopes: pair() }
    }

    /// From the gradient at the output to those of the weights, which begin at `start`.
    pub fn backward<S: Isa>(
        &mut self,
        simd: S,
        [first, second, third]: &mut [adam::Layer; 3],
        rows: usize,
        [input, at_output]: [&Matrix; 2],
        start: Start,
    ) {
        let Self { values: [near, far], slopes: [at_near, at_far] } = self;
        third.accumulate(simd, rows, far, at_output, start);
        third.transposed.apply(simd, rows, at_output, Start::Zero, at_far, Finish::Scale);
        second.accumulate(simd, rows, near, at_far, start);
        second.transposed.apply(simd, rows, at_far, Start::Zero, at_near, Finish::Scale);
        first.accumulate(simd, rows, input, at_near, start);
    }
}
