//! The uncertainty study: does a Gaussian model know when it is wrong, and by how much?

mod probe;
mod sigma;
mod variation;

pub use probe::Probe;
pub use sigma::{COVERAGE_WIDTHS, Sigma};
pub use variation::Variation;

use crate::cpu::Packed;
use crate::engine::Backend;
use crate::episodes::{HeldOut, Scenario};
use crate::model::{Model, ModelKind, Shape};
use crate::rollout::{Estimator, Forecaster, Plan, Samples};
use crate::trigger::AGES;
use crate::{Control, Error, Status};

/// The steps of a window: as many ages as a trigger tells apart.
pub const WINDOW: usize = AGES;

/// A model to examine.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    /// Where the windows and transitions come from. The windows are 32 steps long, whatever `max_horizon` is.
    pub scenario: Scenario,
    /// A Gaussian model.
    pub model: &'a Model,
    /// The NMSE above which a window counts as wrong.
    pub threshold: f64,
    /// The ε of the safe horizon.
    pub epsilon: f64,
}

impl Cell<'_> {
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
pub struct Outcome {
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

pub(crate) fn run(backend: &dyn Backend, cell: &Cell, control: &Control) -> Result<Outcome, Error> {
    let (scenario, set) = (&cell.scenario, backend.host().set);
    let failed = |status| Ok(Outcome { status, ..Outcome::default() });
    if cell.model.shape.kind != ModelKind::Gaussian {
        return failed(Status::needs_gaussian_model());
    }
    let forecaster = Forecaster::new(Estimator::Model, Some(cell.model), &scenario.env)?;
    let (held_out, windows) = (HeldOut::fly(scenario, set, control)?, scenario.held_out_windows(AGES, set, control)?);
    let steps = Scenario { windows: sigma::TRANSITIONS, ..*scenario }.held_out_windows(1, set, control)?;
    let (forecaster, held_out, windows, steps) = match (forecaster, held_out, windows, steps) {
        (Ok(a), Ok(b), Ok(c), Ok(d)) => (a, b, c, d),
        (Err(status), ..) | (_, Err(status), ..) | (.., Err(status), _) | (.., Err(status)) => return failed(status),
    };
    let samples =
        Samples::take(Plan { parallel: true, ..Plan::new(scenario.env, &windows, forecaster) }, backend, control)?;
    if !samples.finite() {
        return failed(Status::Diverged("a roll-out stopped being finite".to_owned()));
    }
    let packed = Packed::new(cell.model, true);
    Ok(Outcome {
        status: Status::Ok,
        obs_var: Some(held_out.obs_var),
        probe: Probe::new(&samples, &scenario.env, &windows, cell.threshold * held_out.obs_var),
        sigma: Sigma::new(&packed, &steps, set),
        variation: Variation::new(cell, &packed, &steps, set, control)?,
    })
}
