//! The world model's layers, and the graphs over them: those that predict, and the one that is trained.

use std::sync::{Arc, LazyLock};

use super::{Model, ModelKind, Shape};
use crate::math::lane::Lane;
use crate::network::{Activation, LayerId, Layout, Loss, Network, Objective, TensorId, TrainedNetwork};
use crate::program::{Elementwise, Unary};

/// log σ² is clamped to plus or minus this.
const LOG_VARIANCE_BOUND: f32 = 10.0;

/// A way through a trained model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// From an observation and an action to the next observation.
    Predict,
    /// The same, and then the mean σ² of a Gaussian model.
    PredictWithVariance,
    /// From an observation to its latent state.
    Encode,
    /// From a latent state and an action to the next observation and the next latent state.
    LatentStep,
    /// From an observation and an action to a Gaussian model's μ and σ² of the next latent state.
    Distribution,
}

impl Pass {
    /// What a program calls it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Predict => "predict",
            Self::PredictWithVariance => "predict with variance",
            Self::Encode => "encode",
            Self::LatentStep => "latent step",
            Self::Distribution => "distribution",
        }
    }
}

/// The three perceptrons. Their layers have the names that PyTorch gives the members of three `Sequential` modules.
pub(super) struct Layers {
    shape: Shape,
    encoder: [LayerId; 3],
    transition: [LayerId; 3],
    decoder: [LayerId; 3],
}

impl Layers {
    pub fn new(shape: Shape) -> (Self, Layout) {
        let Shape { kind, obs, action, hidden, latent } = shape;
        let mut layout = Layout::default();
        let perceptron = |layout: &mut Layout, [first, second, third]: [&'static str; 3], inputs, outputs| {
            [layout.add(first, inputs, hidden), layout.add(second, hidden, hidden), layout.add(third, hidden, outputs)]
        };
        let encoder = perceptron(&mut layout, ["encoder.0", "encoder.2", "encoder.4"], obs, latent);
        let head = match kind {
            ModelKind::Mlp => "transition.4",
            ModelKind::Gaussian => "mu_head",
        };
        let transition = perceptron(&mut layout, ["transition.0", "transition.2", head], latent + action, latent);
        if kind.has_variance() {
            layout.add_head("logvar_head", latent);
        }
        let decoder = perceptron(&mut layout, ["decoder.0", "decoder.2", "decoder.4"], latent, obs);
        (Self { shape, encoder, transition, decoder }, layout)
    }

    fn encode(&self, network: &mut Network, obs: TensorId) -> TensorId {
        network.perceptron(&self.encoder, obs, Activation::Silu)
    }

    fn decode(&self, network: &mut Network, latent: TensorId) -> TensorId {
        network.perceptron(&self.decoder, latent, Activation::Silu)
    }

    /// The next latent state, and a Gaussian model's log σ² of it if that is wanted.
    fn transition(
        &self,
        network: &mut Network,
        latent: TensorId,
        action: TensorId,
        with_variance: bool,
    ) -> (TensorId, Option<TensorId>) {
        let width = self.shape.latent;
        let joined = network.join(&[latent, action]);
        let heads = network.perceptron(&self.transition, joined, Activation::Silu);
        if !with_variance {
            network.narrow(heads, width);
        }
        (network.slice(heads, 0..width), with_variance.then(|| network.slice(heads, width..2 * width)))
    }
}

impl Shape {
    /// The loss holds the decoded next latent state against the next observation, and that latent state against the
    /// next observation's own, through which no gradient flows. A sample is an observation, an action and the next one.
    pub(crate) fn objective(self) -> Objective {
        let (layers, layout) = Layers::new(self);
        let mut network = Network::new(layout);
        let [obs, action, next_obs] = [self.obs, self.action, self.obs].map(|width| network.input(width));
        let target = layers.encode(&mut network, next_obs);
        let target = network.stop_gradient(target);
        let latent = layers.encode(&mut network, obs);
        let (mean, log_variance) = layers.transition(&mut network, latent, action, self.kind.has_variance());
        let predicted = layers.decode(&mut network, mean);
        let latent_loss = match log_variance {
            Some(log_variance) => Loss::gaussian(mean, log_variance, target, LOG_VARIANCE_BOUND),
            None => Loss::squared_error(mean, target),
        };
        Objective::new(network, vec![Loss::squared_error(predicted, next_obs), latent_loss])
    }
}

impl Model {
    /// The graph of one pass, with the model's parameters.
    pub(crate) fn network(&self, pass: Pass) -> TrainedNetwork {
        static VARIANCE: LazyLock<Arc<Elementwise>> = LazyLock::new(|| {
            Arc::new(Elementwise::new(1, |_, inputs| vec![inputs[0].clip(LOG_VARIANCE_BOUND).apply(Unary::FastExp)]))
        });
        let (layers, layout) = Layers::new(self.shape);
        let mut network = Network::new(layout);
        let latent = if pass == Pass::LatentStep {
            network.input(self.shape.latent)
        } else {
            let obs = network.input(self.shape.obs);
            layers.encode(&mut network, obs)
        };
        network.outputs = if pass == Pass::Encode {
            vec![latent]
        } else {
            let action = network.input(self.shape.action);
            let with_variance = matches!(pass, Pass::PredictWithVariance | Pass::Distribution);
            let (mean, log_variance) = layers.transition(&mut network, latent, action, with_variance);
            match (pass, log_variance.map(|log_variance| network.map(VARIANCE.clone(), log_variance))) {
                (Pass::Distribution, Some(variance)) => vec![mean, variance],
                (_, Some(variance)) => vec![layers.decode(&mut network, mean), network.row_mean(variance)],
                (Pass::LatentStep, None) => vec![layers.decode(&mut network, mean), mean],
                (_, None) => vec![layers.decode(&mut network, mean)],
            }
        };
        TrainedNetwork { name: pass.name(), network, parameters: self.parameters.clone(), precision: self.precision }
    }
}
