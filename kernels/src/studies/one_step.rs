//! A model's error after one held-out step, beside that of holding the state.

use crate::Error;
use crate::context::Context;
use crate::engine::Engine;
use crate::estimator::{Estimator, Forecaster};
use crate::math::stats;
use crate::model::Model;
use crate::rollout::{Curve, RollOut};
use crate::scenario::Scenario;

/// Mean squared errors per component, on the same steps.
#[derive(Clone, Copy, Debug)]
pub struct OneStepErrors {
    /// The model's, which is infinite if its predictions are not finite.
    pub model: f64,
    /// That of holding the state.
    pub hold: f64,
}

impl Engine {
    /// The errors on the scenario's `windows`, or `None` if it has no finite held-out steps. The engine keeps them for
    /// the other cells of the model.
    ///
    /// # Errors
    ///
    /// If the call is stopped, the device fails, or the model or the behaviour does not suit the plant.
    pub fn one_step_errors(
        &self,
        scenario: &Scenario,
        model: &Model,
        context: &Context,
    ) -> Result<Option<OneStepErrors>, Error> {
        let errors = self.memo(4).get((scenario.clone(), model.fingerprint()), || {
            let Ok(windows) = scenario.held_out_windows(1, self.host, context)? else { return Ok(None) };
            let error = |estimator| {
                let Ok(forecaster) = Forecaster::new(estimator, Some(model), &scenario.env)? else { return Ok(None) };
                let curve = Curve::new(&RollOut::new(&scenario.env, &windows, forecaster), 1.0, self, context.stop)?;
                Ok::<_, Error>(stats::finite(curve.nmse[1]))
            };
            let model = error(Estimator::Model)?.unwrap_or(f64::INFINITY);
            Ok::<_, Error>(error(Estimator::Hold)?.map(|hold| OneStepErrors { model, hold }))
        })?;
        Ok(*errors)
    }
}
