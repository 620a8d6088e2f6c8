//! The agent's network: a trunk of two hidden layers, then the logits of two actions and the value.

use crate::math::random::{Purpose, Stream};
use crate::network::{Activation, Head, Layout, Network};

const UNITS: usize = 64;

/// From an observation of `states` components to two logits and the value.
pub(super) fn actor_critic(states: usize, activation: Activation) -> Network {
    let mut layout = Layout::default();
    let layers = [
        layout.add("trunk.0", states, UNITS),
        layout.add("trunk.2", UNITS, UNITS),
        layout.add("policy_head", UNITS, 2),
    ];
    layout.add_head("value_head", 1);
    let mut network = Network::new(layout);
    let observation = network.input(states);
    network.outputs = vec![network.perceptron(&layers, observation, activation)];
    network
}

/// Orthogonal weights, with gains √2 in the trunk, 0.01 for the logits and 1 for the value; biases of zero.
pub(super) fn initial_parameters(layout: &Layout, seed: u64) -> Vec<f32> {
    let mut parameters = vec![0.0; layout.parameters()];
    let heads = layout.layers.iter().flat_map(|layer| layer.heads());
    let gains = [std::f64::consts::SQRT_2, std::f64::consts::SQRT_2, 0.01, 1.0];
    for (index, (Head { weights, biases, .. }, gain)) in (0..).zip(heads.zip(gains)) {
        let outputs = biases.len();
        let inputs = weights.len() / outputs;
        let basis = orthonormal(
            outputs.min(inputs),
            outputs.max(inputs),
            Stream { seed, purpose: Purpose::AgentWeights },
            index,
        );
        for (i, weight) in parameters[weights].iter_mut().enumerate() {
            let output = i / inputs;
            let input = i % inputs;
            *weight = (gain * if outputs <= inputs { basis[output][input] } else { basis[input][output] }) as f32;
        }
    }
    parameters
}

/// Random orthonormal vectors (Gram and Schmidt).
fn orthonormal(count: usize, length: usize, stream: Stream, index: u32) -> Vec<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut draws = (0..).map(|position| f64::from(stream.normal_at(index, position)));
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
