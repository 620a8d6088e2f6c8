//! The uncertainty study: does a Gaussian model know when it is wrong, and by how much?

mod probe;
mod sigma;
mod variation;

pub use probe::Probe;
pub use sigma::{COVERAGE_WIDTHS, Sigma};
pub use variation::Variation;

use crate::backend::Threads;
use crate::backend::cpu::{Inference, PackedNetwork};
use crate::context::Context;
use crate::engine::Engine;
use crate::episodes::{SingleSteps, Windows};
use crate::estimator::{Estimator, Forecaster};
use crate::link::AGES;
use crate::math::random::Purpose;
use crate::model::{Model, Pass, Shape};
use crate::rollout::{RollOut, Samples};
use crate::scenario::{HeldOut, Scenario};
use crate::{Error, Status};

/// The steps of a window: as many ages as a trigger tells apart.
pub const WINDOW: usize = AGES;

/// A model to examine.
#[derive(Clone, Debug)]
pub struct UncertaintyCell<'a> {
    /// Where the windows and transitions come from. The windows are 32 steps long, whatever `max_horizon` is.
    pub scenario: Scenario,
    /// A Gaussian model.
    pub model: &'a Model,
    /// The NMSE above which a window counts as wrong.
    pub threshold: f64,
    /// The ε of the safe horizon.
    pub epsilon: f64,
}

impl UncertaintyCell<'_> {
    /// The work of a cell, in the unit of [`crate::Training::cost`].
    pub fn cost(scenario: &Scenario, model: Shape) -> f64 {
        let rows = (scenario.windows * AGES) as f64 + 1.3 * sigma::TRANSITIONS as f64;
        scenario.cost(0) * 3.0 + rows * model.prediction_cost() + variation::cost(model.latent)
    }

    /// The bytes that a cell needs, at most.
    pub fn memory(scenario: &Scenario, model: Shape) -> f64 {
        2.0 * scenario.held_out_memory()
            + (scenario.windows * AGES * 80 + sigma::TRANSITIONS * model.latent * 32) as f64
            + 8e6
    }
}

/// The result of one cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UncertaintyOutcome {
    /// Whether it has its metrics.
    pub status: Status,
    /// The pooled variance of the held-out observations.
    pub obs_var: Option<f64>,
    /// U against the error of roll-outs.
    pub probe: Probe,
    /// σ against the error of single steps.
    pub sigma: Sigma,
    /// The model's law of the next state against the plant's.
    pub variation: Variation,
}

/// A Gaussian model's view of the latent space, on the host.
struct LatentModel<'a> {
    shape: Shape,
    encoder: PackedNetwork<'a>,
    distribution: PackedNetwork<'a>,
}

impl LatentModel<'_> {
    /// The latent state of each observation.
    fn encode(&self, observations: &[f32]) -> Vec<f32> {
        Inference::new(&self.encoder).evaluate(observations.len() / self.shape.obs, &[observations]).remove(0)
    }

    /// μ and σ² of the next latent state, from the starts of some windows.
    fn predict(&self, steps: &Windows, starts: &[u32]) -> (Vec<f32>, Vec<f32>) {
        let actions: Vec<f32> = starts.iter().flat_map(|&start| steps.action(start, 0)).copied().collect();
        let inputs = [&steps.observations_at(starts, 0)[..], &actions];
        let mut outputs = Inference::new(&self.distribution).evaluate(starts.len(), &inputs);
        (outputs.remove(0), outputs.remove(0))
    }
}

impl Engine {
    /// The uncertainty study.
    ///
    /// # Errors
    ///
    /// If the call is stopped, the device fails, or the model or the behaviour does not suit the plant.
    pub fn uncertainty(&self, cell: &UncertaintyCell, context: &Context) -> Result<UncertaintyOutcome, Error> {
        let scenario = &cell.scenario;
        let failed = |status| Ok(UncertaintyOutcome { status, ..UncertaintyOutcome::default() });
        if !cell.model.shape.kind.has_variance() {
            return failed(Status::needs_gaussian_model());
        }
        let forecaster = Forecaster::new(Estimator::Model, Some(cell.model), &scenario.env)?;
        let held_out = HeldOut::new(scenario, self.host, context)?;
        let windows = scenario.held_out_windows(AGES, self.host, context)?;
        let steps =
            Scenario { windows: sigma::TRANSITIONS, ..scenario.clone() }.held_out_windows(1, self.host, context)?;
        let (forecaster, held_out, windows, steps) = match (forecaster, held_out, windows, steps) {
            (Ok(a), Ok(b), Ok(c), Ok(d)) => (a, b, c, d),
            (Err(status), ..) | (_, Err(status), ..) | (.., Err(status), _) | (.., Err(status)) => {
                return failed(status);
            }
        };
        let roll_out = RollOut { threads: Threads::Pool, ..RollOut::new(&scenario.env, &windows, forecaster) };
        let samples = Samples::take(roll_out, self, context.stop)?;
        if !samples.finite() {
            return failed(Status::Diverged("a roll-out stopped being finite".to_owned()));
        }
        let [encoder, distribution] = [Pass::Encode, Pass::Distribution].map(|pass| cell.model.network(pass));
        let model = LatentModel {
            shape: cell.model.shape,
            encoder: PackedNetwork::new(self.host.0, &encoder),
            distribution: PackedNetwork::new(self.host.0, &distribution),
        };
        let mut plant = SingleSteps::new(self.host, &scenario.env, scenario.stream(Purpose::TotalVariation));
        Ok(UncertaintyOutcome {
            status: Status::Ok,
            obs_var: Some(held_out.obs_var),
            probe: Probe::new(&samples, &mut plant, &windows, cell.threshold * held_out.obs_var),
            sigma: Sigma::new(&model, &steps),
            variation: Variation::new(cell, &model, &mut plant, &steps, self.host, context.stop)?,
        })
    }
}
