//! A layer in training: its two gradients, and its part of the optimizer's update.

use super::gemm::{A, B, Epilogue, Start, gemm};
use super::matrix::{ColumnSums, Matrix};
use super::weights::Weights;
use crate::math::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::network::{AdamState, AdamStep, Linear, Precision};

pub(crate) struct TrainedLayer {
    pub weights: Weights,
    /// The weights of the inputs that a gradient flows back to, a row for each output.
    transposed: Matrix,
    gradient: Matrix,
    mean: Matrix,
    square: Matrix,
}

impl TrainedLayer {
    /// A gradient flows back to the first `trained_inputs` inputs.
    pub fn new(set: InstructionSet, layer: &Linear, state: &AdamState<Vec<f32>>, trained_inputs: usize) -> Self {
        let [weights, mean, square] = state.each_ref().map(|values| Matrix::of_layer(layer, layer.outputs, values));
        let mut transposed = Matrix::zeros(layer.outputs, trained_inputs);
        with_isa!(set, simd => transposed.transpose_from(simd, &weights));
        let gradient = Matrix::zeros(layer.inputs + 1, layer.outputs);
        Self { weights: Weights::new(set, weights, Precision::F32), transposed, gradient, mean, square }
    }

    /// Adds `rows` rows to the gradient of the weights and biases, which begins at `start`.
    pub fn accumulate(&mut self, set: InstructionSet, rows: usize, input: &Matrix, at_output: &Matrix, start: Start) {
        let inputs = self.gradient.rows() - 1;
        let b = B::plain(at_output);
        gemm(set, A::plain(input, rows, inputs).transposed(), b, start, (&mut self.gradient, 0), Epilogue::Store);
        gemm(set, A::ones(rows), b, start, (&mut self.gradient, inputs), Epilogue::Store);
    }

    /// From the gradient at the output to that at the input.
    pub fn pass_back(
        &self,
        set: InstructionSet,
        rows: usize,
        at_output: &Matrix,
        start: Start,
        at_input: &mut Matrix,
        epilogue: Epilogue,
    ) {
        let a = A::plain(at_output, rows, self.transposed.rows());
        gemm(set, a, B::plain(&self.transposed), start, (at_input, 0), epilogue);
    }

    pub fn gradient_squares(&self, set: InstructionSet) -> f64 {
        ColumnSums::of_squares(set, &self.gradient, self.gradient.rows()).total()
    }

    pub fn update(&mut self, set: InstructionSet, step: AdamStep<f32>) {
        with_isa!(set, simd => self.update_with(simd, step));
    }

    fn update_with<S: Isa>(&mut self, simd: S, step: AdamStep<f32>) {
        simd.compiled(
            #[inline(always)]
            || {
                let lanes = F32s::<S>::LANES;
                let step = AdamStep {
                    clip: F32s::splat(simd, step.clip),
                    weight_decay: F32s::splat(simd, step.weight_decay),
                    epsilon: F32s::splat(simd, step.epsilon),
                    rate: F32s::splat(simd, step.rate),
                    debias: F32s::splat(simd, step.debias),
                };
                for row in 0..self.gradient.rows() {
                    let weights = self.weights.values.row_mut(row).chunks_exact_mut(lanes);
                    let means = self.mean.row_mut(row).chunks_exact_mut(lanes);
                    let squares = self.square.row_mut(row).chunks_exact_mut(lanes);
                    let gradients = self.gradient.row(row).chunks_exact(lanes);
                    for (((weight, mean), square), gradient) in weights.zip(means).zip(squares).zip(gradients) {
                        let before = AdamState {
                            parameters: F32s::load(simd, weight),
                            mean: F32s::load(simd, mean),
                            square: F32s::load(simd, square),
                        };
                        let after = step.apply::<true>(before, F32s::load(simd, gradient));
                        after.parameters.store(weight);
                        after.mean.store(mean);
                        after.square.store(square);
                    }
                }
                self.transposed.transpose_from(simd, &self.weights.values);
            },
        );
    }

    /// Appends the layer's parameters and moments to those of the layers before it.
    pub fn append_state(&self, state: &mut AdamState<Vec<f32>>) {
        self.weights.values.append_layer(&mut state.parameters);
        self.mean.append_layer(&mut state.mean);
        self.square.append_layer(&mut state.square);
    }
}
