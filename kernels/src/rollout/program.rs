//! The step of a roll-out, as a program. Its starts are a window's first observation, and its feeds are the actions.

use super::RollOut;
use crate::link::Quantiser;
use crate::math::lane::Lane;
use crate::model::Pass;
use crate::network::TrainedNetwork;
use crate::plant::Dynamics;
use crate::program::{Arguments, Builder, Input, Last, Parameters, Program, Record, State, Unary, Value};

pub(super) struct RollOutProgram {
    pub program: Program,
    pub arguments: Arguments,
    pub networks: Vec<TrainedNetwork>,
    /// The estimate before the first step.
    pub first: Vec<Last>,
    pub estimate: Vec<Record>,
    pub variance: Option<Record>,
    pub drift: Option<Record>,
}

impl RollOutProgram {
    pub fn new(roll_out: &RollOut) -> Self {
        let RollOut { env, forecaster, .. } = *roll_out;
        let builder = Builder::default();
        let mut first = builder.inputs(Input::Start, 0..env.states());
        let mut arguments = Arguments::default();
        if let Some(quantiser) = roll_out.quantiser.as_ref().filter(|quantiser| Quantiser::is_needed(quantiser.bits)) {
            let mut parameters = Parameters::default();
            first = Quantiser::quantise(&builder, &mut parameters, |quantiser| quantiser, &first);
            arguments = parameters.arguments(quantiser);
        }
        let estimate = builder.states(&first);
        let action = builder.inputs(Input::Feed, 0..env.inputs());
        let zero = builder.literal(0.0);
        let everywhere = builder.truth(true);

        let (next, variance, drift, networks) = match roll_out.latent.zip(forecaster.model) {
            None => {
                let dynamics = Dynamics { builder: &builder, plant: &env.plant };
                let with_variance = roll_out.with_variance && forecaster.has_variance();
                let prediction = forecaster.estimator.predict(
                    dynamics,
                    &State::values(&estimate),
                    &action,
                    everywhere,
                    with_variance,
                );
                (prediction.state, with_variance.then_some(prediction.variance), None, forecaster.networks())
            }
            Some((settings, model)) => {
                let taken = builder.step() - 1.0;
                let encodes = match settings.reencode_every as f32 {
                    0.0 => taken.le(zero),
                    1.0 => everywhere,
                    every => ((taken / every).apply(Unary::Floor) * every).equals(taken),
                };
                let carried = builder.states(&vec![zero; model.shape.latent]);
                let encoded = builder.call(Pass::Encode.name(), encodes, &State::values(&estimate), carried.len());
                let latent = encoded
                    .iter()
                    .zip(&carried)
                    .map(|(&encoded, carried)| Value::select(encodes, encoded, carried.value));
                let inputs: Vec<Value> = latent.chain(action).collect();
                let mut next =
                    builder.call(Pass::LatentStep.name(), everywhere, &inputs, estimate.len() + carried.len());
                let next_latent = next.split_off(estimate.len());
                State::set_all(&carried, &next_latent);
                let networks = vec![model.network(Pass::Encode), model.network(Pass::LatentStep)];
                (next, None, Some(settings.moments.distance(&next_latent)), networks)
            }
        };
        State::set_all(&estimate, &next);
        Self {
            arguments,
            networks,
            first: first.iter().map(|&value| builder.last(&builder.state(value))).collect(),
            estimate: builder.records(&next),
            variance: variance.map(|variance| builder.record(variance)),
            drift: drift.map(|drift| builder.record(drift)),
            program: builder.finish(),
        }
    }
}
