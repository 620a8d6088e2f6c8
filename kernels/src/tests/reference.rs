//! The model, its loss and Adam as they are defined: plain f64, one row at a time.

use crate::model::{ModelKind, Shape};
use crate::network::Linear;

pub(crate) fn linear(layer: &Linear, parameters: &[f64], input: &[f64]) -> Vec<f64> {
    let rows = parameters[layer.weights()].chunks(layer.inputs).zip(&parameters[layer.biases()]);
    rows.map(|(weights, bias)| bias + weights.iter().zip(input).map(|(w, x)| w * x).sum::<f64>()).collect()
}

/// The slope of `f` in parameter `index`, from four points `step` apart. Its error falls with the step's fourth power,
/// so a smooth `f` can take a step large enough that rounding does not drown a tiny slope.
pub(crate) fn slope<T: Copy + Into<f64>>(parameters: &[T], index: usize, step: f64, f: impl Fn(&[f64]) -> f64) -> f64 {
    let at = |steps: f64| {
        let mut moved = widen(parameters);
        moved[index] += steps * step;
        f(&moved)
    };
    (8.0 * (at(1.0) - at(-1.0)) - (at(2.0) - at(-2.0))) / (12.0 * step)
}

pub(crate) fn widen<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// One network's pass: the input of each layer, what went into each SiLU, and the output.
pub(crate) struct Pass {
    layers: Vec<Linear>,
    inputs: Vec<Vec<f64>>,
    sums: Vec<Vec<f64>>,
    pub output: Vec<f64>,
}

/// Network 0 is the encoder, 1 the transition and 2 the decoder.
pub(crate) fn forward(shape: Shape, parameters: &[f64], network: usize, input: &[f64]) -> Pass {
    let layers = shape.layout().layers[3 * network..][..3].to_vec();
    let mut inputs = vec![input.to_vec()];
    let mut sums = Vec::new();
    for layer in &layers[..2] {
        sums.push(linear(layer, parameters, &inputs[sums.len()]));
        inputs.push(sums[sums.len() - 1].iter().map(|&x| x * sigmoid(x)).collect());
    }
    Pass { output: linear(&layers[2], parameters, &inputs[2]), layers, inputs, sums }
}

/// Adds to `gradient`, and gives the gradient at the input.
fn backward(pass: &Pass, parameters: &[f64], mut delta: Vec<f64>, gradient: &mut [f64]) -> Vec<f64> {
    for (i, layer) in pass.layers.iter().enumerate().rev() {
        let mut before = vec![0.0; layer.inputs];
        for (output, delta) in delta.iter().enumerate() {
            gradient[layer.biases().start + output] += delta;
            for (input, before) in before.iter_mut().enumerate() {
                let weight = layer.offset + output * layer.inputs + input;
                gradient[weight] += delta * pass.inputs[i][input];
                *before += delta * parameters[weight];
            }
        }
        for (before, &x) in before.iter_mut().zip(i.checked_sub(1).map_or(&[][..], |i| &pass.sums[i])) {
            *before *= sigmoid(x) * (1.0 + x * (1.0 - sigmoid(x)));
        }
        delta = before;
    }
    delta
}

/// The mean loss of some rows, and its gradient. The targets are encoded with `frozen`.
pub(crate) fn loss(shape: Shape, parameters: &[f64], frozen: &[f64], rows: &[[&[f32]; 3]]) -> (f64, Vec<f64>) {
    let mut loss = 0.0;
    let mut gradient = vec![0.0; parameters.len()];
    let latent = shape.latent;
    let per_obs = (rows.len() * shape.obs) as f64;
    let per_latent = (rows.len() * shape.latent) as f64;
    for [obs, action, next] in rows.iter().map(|row| row.map(widen)) {
        let target = forward(shape, frozen, 0, &next).output;
        let encoded = forward(shape, parameters, 0, &obs);
        let moved = forward(shape, parameters, 1, &[&encoded.output[..], &action].concat());
        let decoded = forward(shape, parameters, 2, &moved.output[..latent]);

        loss += decoded.output.iter().zip(&next).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / per_obs;
        let at_decoded = decoded.output.iter().zip(&next).map(|(a, b)| 2.0 * (a - b) / per_obs).collect();
        let mut at_moved = backward(&decoded, parameters, at_decoded, &mut gradient);
        for i in 0..latent {
            let miss = moved.output[i] - target[i];
            if shape.kind == ModelKind::Mlp {
                loss += miss * miss / per_latent;
                at_moved[i] += 2.0 * miss / per_latent;
            } else {
                let raw = moved.output[latent + i];
                let variance = raw.clamp(-10.0, 10.0).exp();
                loss += 0.5 * (miss * miss / variance + variance.ln()) / per_latent;
                at_moved[i] += miss / variance / per_latent;
                at_moved.push(if raw.abs() > 10.0 { 0.0 } else { 0.5 * (1.0 - miss * miss / variance) / per_latent });
            }
        }
        let at_joined = backward(&moved, parameters, at_moved, &mut gradient);
        backward(&encoded, parameters, at_joined[..latent].to_vec(), &mut gradient);
    }
    (loss, gradient)
}

/// Update number `count`, from 1, on the parameters and the two moments.
pub(crate) fn adam([w, m, v]: &mut [Vec<f64>; 3], gradient: &[f64], count: i32, [lr, clip, decay]: [f64; 3]) {
    let scale = (clip / (gradient.iter().map(|g| g * g).sum::<f64>().sqrt() + 1e-6)).min(1.0);
    for i in 0..w.len() {
        let g = gradient[i] * scale + decay * w[i];
        (m[i], v[i]) = (0.9 * m[i] + 0.1 * g, 0.999 * v[i] + 0.001 * g * g);
        w[i] -= lr * m[i] / (1.0 - 0.9f64.powi(count)) / ((v[i] / (1.0 - 0.999f64.powi(count))).sqrt() + 1e-8);
    }
}
