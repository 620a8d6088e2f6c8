//! The world model: an encoder, a transition and a decoder, each Linear, SiLU, Linear, SiLU, Linear.

mod file;
mod graphs;

use std::sync::Arc;

pub(crate) use graphs::Pass;

use crate::math::random::{Purpose, Stream};
use crate::network::{Layout, Precision, WeightsError};
use crate::plant::Env;

/// What the transition predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModelKind {
    /// The next latent state.
    Mlp,
    /// Its mean μ and log σ². Roll-outs follow μ.
    Gaussian,
}

impl ModelKind {
    /// Whether it predicts log σ² too, and so says how unsure it is.
    pub fn has_variance(self) -> bool {
        match self {
            Self::Mlp => false,
            Self::Gaussian => true,
        }
    }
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

impl Shape {
    /// The largest `hidden` and `latent`.
    pub const MAX_WIDTH: usize = 1024;

    /// The shape of a model of `env`.
    pub fn new(env: &Env, kind: ModelKind, hidden: usize, latent: usize) -> Self {
        Self { kind, obs: env.states(), action: env.inputs(), hidden, latent }
    }

    pub(crate) fn layout(&self) -> Layout {
        graphs::Layers::new(*self).1
    }

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        self.layout().parameters()
    }

    /// The multiply-adds of one prediction.
    pub fn multiply_adds(&self) -> usize {
        self.layout().multiply_adds()
    }

    /// What a prediction costs on the CPU with its activations, in multiply-adds of a large product.
    pub fn prediction_cost(&self) -> f64 {
        (self.multiply_adds() + 70 * self.hidden + 1500) as f64
    }

    /// The multiply-adds that one transition costs in training.
    pub fn training_multiply_adds(&self) -> usize {
        self.objective().network.training_multiply_adds()
    }
}

/// A model's parameters, with the losses that its training ended on.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) shape: Shape,
    /// Laid out as [`Shape::layout`] says.
    pub(crate) parameters: Arc<[f32]>,
    pub(crate) precision: Precision,
    /// The mean loss over the last epoch, if there was one.
    pub train_loss: Option<f64>,
    /// The loss on the validation episodes, if there were any.
    pub val_loss: Option<f64>,
}

pub(crate) type Fingerprint = (Shape, Precision, blake3::Hash);

impl Model {
    /// The untrained model of a seed: everything uniform in ±1/√fan-in, but for a log σ² of 0.
    pub fn initial(shape: Shape, seed: u64) -> Self {
        let stream = Stream { seed, purpose: Purpose::InitialWeights };
        let mut parameters = Vec::with_capacity(shape.parameters());
        for (index, layer) in (0..).zip(shape.layout().layers) {
            let span = 2.0 / (layer.inputs as f32).sqrt();
            let draws = (0..).flat_map(|position| stream.uniform_at(index, position));
            parameters.extend(draws.take(layer.biases().end - layer.offset).map(|draw| (draw - 0.5) * span));
            for head in layer.heads().skip(1) {
                head.weights.chain(head.biases).for_each(|i| parameters[i] = 0.0);
            }
        }
        Self::new(shape, parameters)
    }

    pub(crate) fn new(shape: Shape, parameters: Vec<f32>) -> Self {
        Self { shape, parameters: parameters.into(), precision: Precision::F32, train_loss: None, val_loss: None }
    }

    /// What is left of a training whose loss stopped being finite. Its bits do not depend on how that came about.
    pub(crate) fn after_divergence(shape: Shape) -> Self {
        Self::new(shape, vec![f32::NAN; shape.parameters()])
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
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        (self.shape, self.precision, blake3::hash(bytemuck::cast_slice(&self.parameters)))
    }

    /// Refuses a plant whose observations or actions have other sizes.
    pub fn check_fits(&self, env: &Env) -> Result<(), WeightsError> {
        let found = [self.shape.obs, self.shape.action];
        let wanted = [env.states(), env.inputs()];
        if found == wanted { Ok(()) } else { Err(WeightsError::OtherPlant { found, wanted }) }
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
        // Three products a layer, a second pass through the encoder, and no gradient at the observation or the action.
        let encoder = 6 * 128 + 128 * 128 + 128 * 32;
        assert_eq!(shape(6, 2).training_multiply_adds(), 3 * 67_328 + encoder - 8 * 128);
    }

    #[test]
    fn initial_parameters_are_uniform_within_the_fan_in_bound() {
        let model = Model::initial(Shape { kind: ModelKind::Mlp, obs: 6, action: 2, hidden: 128, latent: 32 }, 1);
        for layer in model.shape.layout().layers {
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
