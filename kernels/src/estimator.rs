//! Estimators: what the receiver believes when no packet arrives. To add one, add a variant and follow the compiler.

use crate::math::lane::Lane;
use crate::model::{Fingerprint, Model, Pass};
use crate::network::TrainedNetwork;
use crate::plant::{Dynamics, Env};
use crate::program::{Condition, Value};
use crate::{Error, Status};

/// What the receiver believes when no packet arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Estimator {
    /// The world model's prediction.
    Model,
    /// The previous estimate.
    Hold,
    /// The plant without noise.
    Physics,
}

/// An estimate one step later.
pub(crate) struct Prediction<'b> {
    pub state: Vec<Value<'b>>,
    /// The mean σ² of the step, which is zero unless it was asked of a Gaussian model.
    pub variance: Value<'b>,
}

impl Estimator {
    /// Whether it needs a trained model.
    pub fn uses_model(self) -> bool {
        match self {
            Self::Model => true,
            Self::Hold | Self::Physics => false,
        }
    }

    /// Whether a step changes an estimate at all.
    pub(crate) fn moves(self) -> bool {
        match self {
            Self::Model | Self::Physics => true,
            Self::Hold => false,
        }
    }

    /// Adds a step of the estimator to a program. Where `needed` does not hold, the prediction is unspecified.
    pub(crate) fn predict<'b>(
        self,
        dynamics: Dynamics<'b>,
        estimate: &[Value<'b>],
        input: &[Value<'b>],
        needed: Condition<'b>,
        with_variance: bool,
    ) -> Prediction<'b> {
        let mut variance = dynamics.builder.literal(0.0);
        let state = match self {
            Self::Hold => estimate.to_vec(),
            Self::Physics => dynamics.step(estimate, input, None).next,
            Self::Model => {
                let pass = if with_variance { Pass::PredictWithVariance } else { Pass::Predict };
                let outputs = estimate.len() + usize::from(with_variance);
                let mut state = dynamics.builder.call(pass.name(), needed, &[estimate, input].concat(), outputs);
                variance = state.split_off(estimate.len()).pop().unwrap_or(variance);
                state
            }
        };
        Prediction { state, variance }
    }
}

/// An [`Estimator`] with the model that it needs.
#[derive(Clone, Copy)]
pub(crate) struct Forecaster<'a> {
    pub estimator: Estimator,
    pub model: Option<&'a Model>,
}

impl<'a> Forecaster<'a> {
    /// The inner error is a result: the model's training diverged.
    pub fn new(estimator: Estimator, model: Option<&'a Model>, env: &Env) -> Result<Result<Self, Status>, Error> {
        if !estimator.uses_model() {
            return Ok(Ok(Self { estimator, model: None }));
        }
        let model = model.ok_or_else(|| Error::Mismatch("the estimator `model` needs a model".to_owned()))?;
        model.check_fits(env).map_err(|error| Error::Mismatch(format!("the model {error}")))?;
        if model.diverged() {
            let reason = match env.plant.built_in {
                Some(_) => "the model's training loss stopped being finite; lower lr",
                None => {
                    "the plant outgrew f32 in the training data, or the training loss stopped being finite; \
                     shorten episode_steps or stabilise the plant, or else lower lr"
                }
            };
            return Ok(Err(Status::Diverged(reason.to_owned())));
        }
        Ok(Ok(Self { estimator, model: Some(model) }))
    }

    /// Whether it can say how unsure it is.
    pub fn has_variance(&self) -> bool {
        self.model.is_some_and(|model| model.shape.kind.has_variance())
    }

    /// The networks that [`Estimator::predict`] may call.
    pub fn networks(&self) -> Vec<TrainedNetwork> {
        let passes = [Pass::Predict].into_iter().chain(self.has_variance().then_some(Pass::PredictWithVariance));
        passes.filter_map(|pass| Some(self.model?.network(pass))).collect()
    }

    /// Equal for forecasters that forecast alike, and for no others.
    pub fn fingerprint(&self) -> (Estimator, Option<Fingerprint>) {
        (self.estimator, self.model.map(Model::fingerprint))
    }
}

/// The mean squared difference of the `components` of two states.
pub(crate) fn mean_square_error<'b>(
    a: &[Value<'b>],
    b: &[Value<'b>],
    components: impl ExactSizeIterator<Item = usize>,
) -> Value<'b> {
    let count = components.len();
    let squares = components.map(|index| (a[index] - b[index]) * (a[index] - b[index]));
    squares.reduce(|sum, square| sum + square).unwrap_or(a[0].constant(0.0)) * (1.0 / count as f32)
}
