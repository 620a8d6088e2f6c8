//! The agent's network: a trunk of two hidden layers, then the logits of two actions and the value.

use super::Activation;
use crate::dense::activation::sigmoid;
use crate::dense::{Finish, Hidden, Matrix, Weights, linear};
use crate::lane::Lane;
use crate::model::Linear;
use crate::random::{Purpose, Stream, normal};
use crate::simd::{F32s, Isa};

pub(super) const OBS: usize = 4;
const UNITS: usize = 64;
/// The most rows of a pass: a minibatch.
pub(super) const ROWS: usize = 32;

pub(super) fn layers() -> [Linear; 3] {
    let mut layers = Linear::lay_out([("trunk.0", OBS, UNITS), ("trunk.2", UNITS, UNITS), ("policy_head", UNITS, 3)]);
    layers[2].second_head = Some(("value_head", 1));
    layers
}

/// Orthogonal weights, with gains √2 in the trunk, 0.01 for the logits and 1 for the value; biases of zero.
pub(super) fn initial_parameters(seed: u64) -> Vec<f32> {
    let mut parameters = vec![0.0; layers()[2].biases().end];
    let heads = layers().into_iter().flat_map(|layer| layer.heads());
    let gains = [std::f64::consts::SQRT_2, std::f64::consts::SQRT_2, 0.01, 1.0];
    for (index, ((_, weights, biases), gain)) in (0..).zip(heads.zip(gains)) {
        let (outputs, inputs) = (biases.len(), weights.len() / biases.len());
        let basis = orthonormal(
            outputs.min(inputs),
            outputs.max(inputs),
            Stream { seed, purpose: Purpose::AgentWeights },
            index,
        );
        for (i, weight) in parameters[weights].iter_mut().enumerate() {
            let (output, input) = (i / inputs, i % inputs);
            *weight = (gain * if outputs <= inputs { basis[output][input] } else { basis[input][output] }) as f32;
        }
    }
    parameters
}

/// Random orthonormal vectors (Gram and Schmidt).
fn orthonormal(count: usize, length: usize, stream: Stream, index: u32) -> Vec<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut draws = (0..).map(|position| {
        let [a, b, ..] = stream.uniform(pulp::Scalar, index, position);
        f64::from(normal(a, b)[0].1)
    });
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for _ in 0..count {
        let mut vector: Vec<f64> = draws.by_ref().take(length).collect();
        for earlier in &basis {
            let overlap = dot(&vector, earlier);
            vector.iter_mut().zip(earlier).for_each(|(value, other)| *value -= overlap * other);
        }
        let norm = dot(&vector, &vector).sqrt();
        basis.push(vector.into_iter().map(|value| value / norm).collect());
    }
    basis
}

/// The buffers of a pass through the network.
pub(crate) struct Brain {
    pub(super) obs: Matrix,
    pub(super) hidden: Hidden,
    /// Two logits and the value.
    pub(super) out: Matrix,
}

impl Default for Brain {
    fn default() -> Self {
        Self { obs: Matrix::zeros(ROWS, OBS), hidden: Hidden::new(ROWS, UNITS), out: Matrix::zeros(ROWS, 3) }
    }
}

impl Brain {
    pub(super) fn forward<S: Isa>(&mut self, simd: S, layers: [&Weights; 3], activation: Activation, rows: usize) {
        let Hidden { values: [near, far], slopes: [near_slope, far_slope] } = &mut self.hidden;
        linear(simd, layers[0], rows, &self.obs, near, Finish::Store);
        activate(simd, activation, rows, near, near_slope);
        linear(simd, layers[1], rows, near, far, Finish::Store);
        activate(simd, activation, rows, far, far_slope);
        linear(simd, layers[2], rows, far, &mut self.out, Finish::Store);
    }
}

fn activate<S: Isa>(simd: S, activation: Activation, rows: usize, values: &mut Matrix, slopes: &mut Matrix) {
    simd.compiled(
        #[inline(always)]
        || {
            let (lanes, one) = (F32s::<S>::LANES, F32s::splat(simd, 1.0));
            for row in 0..rows {
                for (value, slope) in
                    values.row_mut(row).chunks_exact_mut(lanes).zip(slopes.row_mut(row).chunks_exact_mut(lanes))
                {
                    let x = F32s::load(simd, value);
                    let (y, dy) = match activation {
                        Activation::Relu => (x.max(x.constant(0.0)), one.only(x.constant(0.0).below(x))),
                        Activation::Tanh => {
                            let y = sigmoid(x * 2.0) * 2.0 - one;
                            (y, one - y * y)
                        }
                    };
                    y.store(value);
                    dy.store(slope);
                }
            }
        },
    );
}
