//! The calibration of triggers: what U and the error look like at each age, on episodes of a stream of their own.

mod envelope;

use std::sync::{Arc, OnceLock};

use envelope::Envelope;
pub use envelope::{Coverage, EnvelopeRow};

use crate::context::{Behaviour, Context};
use crate::engine::Engine;
use crate::episodes::{Recorder, Windows};
use crate::estimator::Forecaster;
use crate::link::{AGES, ErrorTarget, Signal, Trigger};
use crate::math::random::{Purpose, Stream};
use crate::math::stats;
use crate::model::Shape;
use crate::plant::Env;
use crate::rollout::{RollOut, Samples};
use crate::scenario::{Scenario, step_cost};
use crate::{Error, Status};

/// The episodes and windows of the three sets: fit, quantile and test. No episode is in two of them.
const SETS: [(usize, usize); 3] = [(128, 4096), (64, 2048), (64, 2048)];
/// The least spread of a signal, so that z stays finite.
const LEAST_SPREAD: f64 = 1e-6;

/// The episodes that triggers are calibrated on: those of the model's own seed, plant parameters and behaviour.
#[derive(Clone, Debug, PartialEq)]
pub struct CalibrationData {
    /// The model's seed.
    pub seed: u64,
    /// The plant, with the parameters of the training data.
    pub env: Env,
    /// What chooses the actions.
    pub behaviour: Behaviour,
}

impl CalibrationData {
    /// The predictions that a calibration makes.
    pub const PREDICTIONS: usize = (SETS[0].1 + SETS[1].1 + SETS[2].1) * AGES;

    /// The work of a calibration, in the unit of [`crate::Training::cost`]. Only the estimator `model` has a `model`.
    pub fn cost(scenario: &Scenario, model: Option<Shape>) -> f64 {
        let episodes: usize = SETS.iter().map(|set| set.0).sum();
        let step = 4.0 * step_cost(&scenario.env) + model.map_or(0.0, |shape| shape.prediction_cost());
        scenario.cost(3 * episodes) + Self::PREDICTIONS as f64 * step
    }

    /// The bytes that it needs, at most.
    pub fn memory(scenario: &Scenario) -> f64 {
        Scenario { heldout_episodes: SETS[0].0, ..scenario.clone() }.held_out_memory() + 3e7
    }
}

/// The median and spread of a signal at each age, and all its z in rising order.
struct Profile {
    centres_and_spreads: Vec<(f64, f64)>,
    scores: Vec<f64>,
}

/// One estimator's calibration. What the triggers derive from it is made when the first one asks.
pub(crate) struct Calibration {
    sets: [Samples; 3],
    /// The share of the episodes drawn that lasted long enough.
    pub survival: f64,
    profiles: [OnceLock<Profile>; 3],
    envelopes: [OnceLock<Envelope>; 2],
}

impl Calibration {
    /// The calibration, or why there is none. The engine keeps it for the other cells of the model.
    pub fn shared(
        engine: &Engine,
        data: &CalibrationData,
        &Scenario { warmup_steps, steps, .. }: &Scenario,
        forecaster: Forecaster,
        context: &Context,
    ) -> Result<Arc<Result<Self, Status>>, Error> {
        engine.memo(1).get((data.clone(), warmup_steps, steps, forecaster.fingerprint()), || {
            let stream = |purpose| Stream { seed: data.seed, purpose };
            let actor = data.behaviour.actor(&data.env, context)?;
            let length = warmup_steps + steps.max(AGES + 1);
            let mut recorder =
                Recorder::new(engine.host, &data.env, actor, stream(Purpose::Calibration), length, context.stop);
            let mut sets = Vec::new();
            let mut drawn = 0.0;
            for (index, (episodes, count)) in (0..).zip(SETS) {
                let mut windows = Windows::new(&data.env, AGES);
                let take = |episode| windows.add(&episode, warmup_steps);
                let share = recorder.take_lasting(episodes, warmup_steps + AGES + 1, take)?;
                if let Some(reason) = recorder.out_of_range.take() {
                    return Ok(Err(Status::Diverged(reason)));
                }
                let Some(share) = share else {
                    let lasted = "the 33 steps past the warm-up that a trigger is calibrated on";
                    return Ok(Err(Status::too_few_episodes(lasted, "warmup_steps")));
                };
                drawn += episodes as f64 / share;
                let windows = windows.draw(count, stream(Purpose::CalibrationWindows), index);
                sets.push(Samples::take(RollOut::new(&data.env, &windows, forecaster), engine, context.stop)?);
            }
            let survival = SETS.iter().map(|set| set.0 as f64).sum::<f64>() / drawn;
            if !sets.iter().all(Samples::finite) {
                let reason = "a roll-out of the trigger's calibration stopped being finite";
                return Ok(Err(Status::Diverged(reason.to_owned())));
            }
            let sets = sets.try_into().ok().expect("there are three sets");
            Ok(Ok(Self { sets, survival, profiles: Default::default(), envelopes: Default::default() }))
        })
    }

    fn profile(&self, signal: Signal) -> &Profile {
        let (slot, by_age) = match signal {
            Signal::Uncertainty => (2, &self.sets[0].uncertainty),
            Signal::Error(target) => (target as usize, &self.sets[0].errors[target as usize]),
        };
        self.profiles[slot].get_or_init(|| {
            let floored = |(centre, spread): (f64, f64)| (centre, spread.max(LEAST_SPREAD));
            let centres_and_spreads: Vec<_> =
                by_age.iter().map(|values| floored(stats::centre_and_spread(values))).collect();
            let scores = (by_age.iter().zip(&centres_and_spreads))
                .flat_map(|(values, (centre, spread))| values.iter().map(move |value| (value - centre) / spread));
            Profile { scores: stats::sorted(scores), centres_and_spreads }
        })
    }

    fn envelope(&self, target: ErrorTarget) -> &Envelope {
        self.envelopes[target as usize].get_or_init(|| Envelope::new(&self.sets, target))
    }

    /// The signal's median at an age from 1 to [`AGES`].
    pub fn median(&self, signal: Signal, age: usize) -> f64 {
        self.profile(signal).centres_and_spreads[age - 1].0
    }

    /// The trigger fires where its signal has reached the entry of the age, the first being that of age 1.
    pub fn thresholds(&self, trigger: Trigger, obs_var: f64) -> [f32; AGES] {
        std::array::from_fn(|index| match trigger {
            Trigger::Uncertainty { nominal_age } => self.median(Signal::Uncertainty, nominal_age.clamp(1, AGES)),
            Trigger::Residual { quantile: 0.0 } | Trigger::Oracle { quantile: 0.0, .. } => f64::NEG_INFINITY,
            Trigger::Residual { quantile: 1.0 } | Trigger::Oracle { quantile: 1.0, .. } => f64::INFINITY,
            Trigger::Residual { quantile } | Trigger::Oracle { quantile, .. } => {
                let Profile { centres_and_spreads, scores } = self.profile(trigger.signal());
                let (centre, spread) = centres_and_spreads[index];
                centre + spread * stats::quantile(scores, quantile)
            }
            Trigger::Conformal { tolerance, alpha, target } => {
                self.envelope(target).least_uncertainty(index, alpha, tolerance * obs_var)
            }
        } as f32)
    }

    /// How often a conformal trigger's bound holds on the test set.
    pub fn coverage(&self, trigger: Trigger, obs_var: f64, with_rows: bool) -> Option<Coverage> {
        let Trigger::Conformal { alpha, target, .. } = trigger else { return None };
        Some(self.envelope(target).coverage(alpha, SETS[2].0, obs_var, with_rows))
    }
}
