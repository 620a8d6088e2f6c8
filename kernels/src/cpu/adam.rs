//! A layer in training: its weights, their gradient, and Adam with the clipping fused in.

use super::matrix::{Matrix, SquareSum};
use super::network::pack;
use crate::lane::Lane;
use crate::model::Linear;
use crate::simd::{F32s, Isa};
use crate::training::{BETA_1, BETA_2, EPSILON};

/// Smaller gradients and moments become zero. They would move no weight, but would end as subnormal numbers, which
/// many processors are slow at.
const TINY_GRADIENT: f32 = 1e-16;
const TINY_MEAN: f32 = 1e-24;
const TINY_SQUARE: f32 = 1e-36;

/// The scalars of one update.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// What clipping scales the gradient by.
    pub clip: f32,
    pub weight_decay: f32,
    pub rate: f32,
    pub debias: f32,
}

pub(super) struct Layer {
    pub weights: Matrix,
    /// The weights of the inputs that a gradient flows back to, a row for each output.
    pub transposed: Matrix,
    pub gradient: Matrix,
    pub mean: Matrix,
    pub square: Matrix,
}

impl Layer {
    /// A gradient flows back to the first `passes_back` inputs.
    pub fn new<S: Isa>(simd: S, layer: &Linear, state: &[Vec<f32>; 3], passes_back: usize) -> Self {
        let [weights, mean, square] = state.each_ref().map(|values| pack(layer, values));
        let mut transposed = Matrix::zeros(layer.outputs, passes_back);
        transposed.transpose_from(simd, &weights);
        Self { gradient: Matrix::zeros(layer.inputs + 1, layer.outputs), weights, transposed, mean, square }
    }

    pub fn gradient_squares<S: Isa>(&self, simd: S) -> f64 {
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

    pub fn update<S: Isa>(&mut self, simd: S, step: Step) {
        simd.compiled(
            #[inline(always)]
            || {
                let lanes = F32s::<S>::LANES;
                for row in 0..self.weights.rows() {
                    let weights = self.weights.row_mut(row).chunks_exact_mut(lanes);
                    let means = self.mean.row_mut(row).chunks_exact_mut(lanes);
                    let squares = self.square.row_mut(row).chunks_exact_mut(lanes);
                    let gradients = self.gradient.row(row).chunks_exact(lanes);
                    for (((weight, mean), square), gradient) in weights.zip(means).zip(squares).zip(gradients) {
                        adam(step, F32s::load(simd, gradient), weight, mean, square);
                    }
                }
                self.transposed.transpose_from(simd, &self.weights);
            },
        );
    }
}

#[inline(always)]
fn adam<S: Isa>(step: Step, gradient: F32s<S>, weight: &mut [f32], mean: &mut [f32], square: &mut [f32]) {
    let (simd, of) = (gradient.0, gradient);
    let w = F32s::load(simd, weight);
    let g = flush(gradient.mul_add(of.constant(step.clip), w * step.weight_decay), TINY_GRADIENT);
    let m = flush(F32s::load(simd, mean).mul_add(of.constant(BETA_1 as f32), g * (1.0 - BETA_1) as f32), TINY_MEAN);
    let v = (g * (1.0 - BETA_2) as f32).mul_add(g, F32s::load(simd, square) * BETA_2 as f32);
    let v = v.only(!v.below(of.constant(TINY_SQUARE)));
    let scale = v.sqrt().mul_add(of.constant(step.debias), of.constant(EPSILON as f32));
    (m / scale).mul_add(of.constant(-step.rate), w).store(weight);
    m.store(mean);
    v.store(square);
}

#[inline(always)]
fn flush<S: Isa>(value: F32s<S>, tiny: f32) -> F32s<S> {
    value.only(!value.abs().below(value.constant(tiny)))
}
