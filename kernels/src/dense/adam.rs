//! A layer in training: its backward pass, and Adam with the clipping fused in.

use super::matrix::{Matrix, SquareSum};
use super::product::{Finish, Left, Right, Start, product};
use super::weights::Weights;
use super::{pack, unpack};
use crate::lane::Lane;
use crate::model::{Linear, Precision};
use crate::simd::{F32s, Isa};
use crate::training::{BETA_1, BETA_2, CLIP_EPSILON};

/// Smaller gradients and moments become zero. They would move no weight, but would end as subnormal numbers, which
/// many processors are slow at.
const TINY_GRADIENT: f32 = 1e-16;
const TINY_MEAN: f32 = 1e-24;
const TINY_SQUARE: f32 = 1e-36;

/// One step of Adam: w ← w − `rate` · mean/(√square · `debias` + `epsilon`).
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub grad_clip: f64,
    pub weight_decay: f32,
    pub rate: f32,
    pub debias: f32,
    pub epsilon: f32,
}

impl Step {
    /// Clips the gradient of all `layers` together, and updates them.
    pub fn apply<S: Isa>(self, simd: S, layers: &mut [Layer]) {
        let norm = layers.iter().map(|layer| layer.gradient_squares(simd)).sum::<f64>().sqrt();
        let clip = (self.grad_clip / (norm + CLIP_EPSILON)).min(1.0) as f32;
        // The first layers last, so that they are still in cache when the next forward pass begins.
        for layer in layers.iter_mut().rev() {
            layer.update(simd, self, clip);
        }
    }
}

/// The parameters of `layers` and Adam's two moments, as [`Layer::new`] takes them.
pub(crate) fn state(layers: &[Layer]) -> [Vec<f32>; 3] {
    let mut state = [Vec::new(), Vec::new(), Vec::new()];
    for layer in layers {
        for (matrix, values) in [&layer.weights.values, &layer.mean, &layer.square].into_iter().zip(&mut state) {
            unpack(matrix, values);
        }
    }
    state
}

pub(crate) struct Layer {
    pub weights: Weights,
    /// The weights of the inputs that a gradient flows back to, a row for each output.
    pub transposed: Weights,
    gradient: Matrix,
    mean: Matrix,
    square: Matrix,
}

impl Layer {
    /// A gradient flows back to the first `passes_back` inputs.
    pub fn new<S: Isa>(simd: S, layer: &Linear, state: &[Vec<f32>; 3], passes_back: usize) -> Self {
        let [weights, mean, square] = state.each_ref().map(|values| pack(layer, layer.outputs, values));
        let mut transposed = Matrix::zeros(layer.outputs, passes_back);
        transposed.transpose_from(simd, &weights);
        Self {
            weights: Weights::new(weights, layer.inputs, Precision::F32),
            transposed: Weights::new(transposed, layer.outputs, Precision::F32),
            gradient: Matrix::zeros(layer.inputs + 1, layer.outputs),
            mean,
            square,
        }
    }

    /// Adds `rows` rows to the gradient of the weights and biases, which begins at `start`.
    pub fn accumulate<S: Isa>(&mut self, simd: S, rows: usize, input: &Matrix, at_output: &Matrix, start: Start) {
        let (inputs, right) = (self.gradient.rows() - 1, Right { values: at_output, bias: &[], units: None });
        let left = Left::plain(input, rows, inputs).transposed();
        product(simd, left, right, start, (&mut self.gradient, 0), Finish::Store);
        product(simd, Left::ones(rows), right, start, (&mut self.gradient, inputs), Finish::Store);
    }

    fn gradient_squares<S: Isa>(&self, simd: S) -> f64 {
        simd.compiled(
            #[inline(always)]
            || {
                let mut squares = SquareSum::default();
                for row in 0..self.gradient.rows() {
                    squares.add(simd, self.gradient.row(row));
                }
                squares.total()
            },
        )
    }

    fn update<S: Isa>(&mut self, simd: S, step: Step, clip: f32) {
        simd.compiled(
            #[inline(always)]
            || {
                let lanes = F32s::<S>::LANES;
                for row in 0..self.gradient.rows() {
                    let weights = self.weights.values.row_mut(row).chunks_exact_mut(lanes);
                    let means = self.mean.row_mut(row).chunks_exact_mut(lanes);
                    let squares = self.square.row_mut(row).chunks_exact_mut(lanes);
                    let gradients = self.gradient.row(row).chunks_exact(lanes);
                    for (((weight, mean), square), gradient) in weights.zip(means).zip(squares).zip(gradients) {
                        adam(step, clip, F32s::load(simd, gradient), weight, mean, square);
                    }
                }
                self.transposed.values.transpose_from(simd, &self.weights.values);
            },
        );
    }
}

#[inline(always)]
fn adam<S: Isa>(step: Step, clip: f32, gradient: F32s<S>, weight: &mut [f32], mean: &mut [f32], square: &mut [f32]) {
    let (simd, of) = (gradient.0, gradient);
    let w = F32s::load(simd, weight);
    let g = flush(gradient.mul_add(of.constant(clip), w * step.weight_decay), TINY_GRADIENT);
    let m = flush(F32s::load(simd, mean).mul_add(of.constant(BETA_1 as f32), g * (1.0 - BETA_1) as f32), TINY_MEAN);
    let v = (g * (1.0 - BETA_2) as f32).mul_add(g, F32s::load(simd, square) * BETA_2 as f32);
    let v = v.only(!v.below(of.constant(TINY_SQUARE)));
    let scale = v.sqrt().mul_add(of.constant(step.debias), of.constant(step.epsilon));
    (m / scale).mul_add(of.constant(-step.rate), w).store(weight);
    m.store(mean);
    v.store(square);
}

#[inline(always)]
fn flush<S: Isa>(value: F32s<S>, tiny: f32) -> F32s<S> {
    value.only(!value.abs().below(value.constant(tiny)))
}
