//! The world model: an encoder, a transition and a decoder, each Linear, SiLU, Linear, SiLU, Linear.

mod file;
mod state_dict;

use std::ops::Range;

pub use file::WeightsError;
pub(crate) use file::{TensorFile, write_tensors};

use crate::plant::Env;
use crate::random::{Purpose, Stream};

/// log σ² is clamped to plus or minus this.
pub(crate) const LOG_VARIANCE_BOUND: f32 = 10.0;

/// What the transition predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModelKind {
    /// The next latent state.
    Mlp,
    /// Its mean μ and log σ². Roll-outs follow μ.
    Gaussian,
}

/// The arithmetic of a trained model's matrix products. Training is always in f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Fused multiply-adds of f32.
    F32,
    /// Both factors are rounded to 16-bit integers. Only the CPU back end has it.
    Int16,
}

/// The kind and sizes of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Its kind.
    pub kind: ModelKind,
    /// Components of an observation.
    pub obs: usize,
    /// Components of an action.
    pub action: usize,
    /// Units of each hidden layer.
    pub hidden: usize,
    /// Components of the latent state.
    pub latent: usize,
}

/// Where one Linear layer lies among a model's parameters: its (outputs, inputs) weights, then its biases.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    /// As PyTorch names the members of three `Sequential` modules.
    pub name: &'static str,
    pub inputs: usize,
    pub outputs: usize,
    pub offset: usize,
    /// Two heads on the same input are one layer here. This is the second one's name and number of outputs.
    pub second_head: Option<(&'static str, usize)>,
}

impl Linear {
    /// Layers one after the other, from their names, inputs and outputs.
    pub fn lay_out<const N: usize>(sizes: [(&'static str, usize, usize); N]) -> [Self; N] {
        let mut offset = 0;
        sizes.map(|(name, inputs, outputs)| {
            let layer = Self { name, inputs, outputs, offset, second_head: None };
            offset = layer.biases().end;
            layer
        })
    }

    /// Each head's name, and where its weights and its biases lie.
    pub fn heads(&self) -> impl Iterator<Item = (&'static str, Range<usize>, Range<usize>)> + use<> {
        let (layer, split) = (*self, self.outputs - self.second_head.map_or(0, |(_, outputs)| outputs));
        let second = layer.second_head.map(|(name, _)| (name, split..layer.outputs));
        [(layer.name, 0..split)].into_iter().chain(second).map(move |(name, Range { start, end })| {
            let (weights, biases) = (layer.offset, layer.biases().start);
            (name, weights + start * layer.inputs..weights + end * layer.inputs, biases + start..biases + end)
        })
    }

    pub fn weights(&self) -> Range<usize> {
        self.offset..self.offset + self.inputs * self.outputs
    }

    pub fn biases(&self) -> Range<usize> {
        self.weights().end..self.weights().end + self.outputs
    }
}

impl Shape {
    /// The largest `hidden` and `latent`.
    pub const MAX_WIDTH: usize = 1024;

    /// The shape of a model of `env`.
    pub fn new(env: &Env, kind: ModelKind, hidden: usize, latent: usize) -> Self {
        Self { kind, obs: env.observation_names().len(), action: env.action_names().len(), hidden, latent }
    }

    /// The nine layers, in the order in which a prediction passes through them.
    pub(crate) fn layers(&self) -> [Linear; 9] {
        let Self { kind, obs, action, hidden, latent } = *self;
        let gaussian = kind == ModelKind::Gaussian;
        let mut layers = Linear::lay_out([
            ("encoder.0", obs, hidden),
            ("encoder.2", hidden, hidden),
            ("encoder.4", hidden, latent),
            ("transition.0", latent + action, hidden),
            ("transition.2", hidden, hidden),
            if gaussian { ("mu_head", hidden, 2 * latent) } else { ("transition.4", hidden, latent) },
            ("decoder.0", latent, hidden),
            ("decoder.2", hidden, hidden),
            ("decoder.4", hidden, obs),
        ]);
        layers[5].second_head = gaussian.then_some(("logvar_head", latent));
        layers
    }

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        self.layers()[8].biases().end
    }

    /// The multiply-adds of one prediction.
    pub fn multiply_adds(&self) -> usize {
        self.layers().iter().map(|layer| layer.weights().len()).sum()
    }

    /// What a prediction costs on the CPU with its activations, in multiply-adds of a large product.
    pub fn prediction_cost(&self) -> f64 {
        (self.multiply_adds() + 70 * self.hidden + 1500) as f64
    }

    /// The multiply-adds that one transition costs in training: forward, the target's encoding, the gradients of
    /// all weights, and those of all inputs but the observation and the action.
    pub fn training_multiply_adds(&self) -> usize {
        let encoder: usize = self.layers()[..3].iter().map(|layer| layer.weights().len()).sum();
        3 * self.multiply_adds() + encoder - (self.obs + self.action) * self.hidden
    }
}

/// A model's parameters, with the losses that its training ended on.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) shape: Shape,
    /// Laid out as [`Shape::layers`] says.
    pub(crate) parameters: Vec<f32>,
    pub(crate) precision: Precision,
    /// The mean loss over the last epoch, if there was one.
    pub train_loss: Option<f64>,
    /// The loss on the validation episodes, if there were any.
    pub val_loss: Option<f64>,
}

impl Model {
    /// The untrained model of a seed: everything uniform in ±1/√fan-in, but for a log σ² of 0.
    pub fn initial(shape: Shape, seed: u64) -> Self {
        let stream = Stream { seed, purpose: Purpose::InitialWeights };
        let mut parameters = Vec::with_capacity(shape.parameters());
        for (index, layer) in (0..).zip(shape.layers()) {
            let span = 2.0 / (layer.inputs as f32).sqrt();
            let draws = (0..).flat_map(|position| stream.uniform(pulp::Scalar, index, position));
            parameters.extend(draws.take(layer.biases().end - layer.offset).map(|draw| (draw.1 - 0.5) * span));
            for (_, weights, biases) in layer.heads().skip(1) {
                weights.chain(biases).for_each(|i| parameters[i] = 0.0);
            }
        }
        Self { shape, parameters, precision: Precision::F32, train_loss: None, val_loss: None }
    }

    /// What is left of a training whose loss stopped being finite. Its bits do not depend on how that came about.
    pub(crate) fn wreck(shape: Shape) -> Self {
        let parameters = vec![f32::NAN; shape.parameters()];
        Self { shape, parameters, precision: Precision::F32, train_loss: None, val_loss: None }
    }

    /// The same model, predicting in `precision`. Any other predicts in f32.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Its sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// All weights and biases: layer by layer, as (outputs, inputs) weights and then biases.
    pub fn parameters(&self) -> &[f32] {
        &self.parameters
    }

    /// Whether a parameter is not finite, as after a training that diverged.
    pub fn diverged(&self) -> bool {
        !self.parameters.iter().all(|value| value.is_finite())
    }

    /// Equal for models that predict alike, and for no others.
    pub(crate) fn fingerprint(&self) -> String {
        format!("{:?} {:?} {}", self.shape, self.precision, blake3::hash(bytemuck::cast_slice(&self.parameters)))
    }

    /// Refuses a plant whose observations or actions have other sizes.
    pub fn check_fits(&self, env: &Env) -> Result<(), WeightsError> {
        let wanted = Shape::new(env, self.shape.kind, self.shape.hidden, self.shape.latent);
        if self.shape == wanted { Ok(()) } else { Err(WeightsError::OtherPlant { found: self.shape, wanted }) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_models_have_their_known_sizes() {
        let shape = |obs, action| Shape { kind: ModelKind::Mlp, obs, action, hidden: 128, latent: 32 };
        assert_eq!(shape(4, 2).parameters(), 67_652, "CartPole");
        assert_eq!(shape(3, 1).parameters(), 67_267, "Pendulum");
        assert_eq!(shape(6, 2).multiply_adds(), 67_328);
    }

    #[test]
    fn initial_parameters_are_uniform_within_the_fan_in_bound() {
        let model = Model::initial(Shape { kind: ModelKind::Mlp, obs: 6, action: 2, hidden: 128, latent: 32 }, 1);
        for layer in model.shape.layers() {
            let scaled: Vec<f32> = (layer.offset..layer.biases().end)
                .map(|i| model.parameters[i] * (layer.inputs as f32).sqrt())
                .collect();
            let n = scaled.len() as f32;
            assert!(scaled.iter().all(|value| value.abs() <= 1.0));
            assert!((scaled.iter().sum::<f32>() / n).abs() < 4.0 * (1.0 / 3.0 / n).sqrt());
            assert!((scaled.iter().map(|x| x * x).sum::<f32>() / n - 1.0 / 3.0).abs() < 4.0 * (4.0 / 45.0 / n).sqrt());
        }
    }
}
