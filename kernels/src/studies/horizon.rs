//! The horizon study: for how many steps does an estimate stay good without a packet?

use std::collections::BTreeMap;

use crate::backend::Threads;
use crate::context::Context;
use crate::engine::Engine;
use crate::episodes::Windows;
use crate::estimator::{Estimator, Forecaster};
use crate::math::stats;
use crate::model::{Model, Shape};
use crate::rollout::{Curve, LatentMoments, LatentRollOut, RollOut};
use crate::scenario::{HeldOut, Scenario, step_cost};
use crate::{Error, Status};

/// The steps at which the shape of a curve is read, as far as it goes, and then its last.
const SHAPE_STEPS: [usize; 19] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100, 150, 190];
/// A curve that passes this NMSE has exploded.
const EXPLODED: f64 = 1000.0;
/// The share of steps that may be older than the horizon, at the tolerable loss.
const TOLERATED: f64 = 0.01;

/// One roll-out, and a threshold to read it at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HorizonCell {
    /// What is rolled out.
    pub estimator: Estimator,
    /// The start is quantised to so many bits.
    pub bits: u32,
    /// A model decodes and encodes again every so many steps; 0 stays in latent space.
    pub reencode_every: usize,
    /// The NMSE at which the horizon ends. Cells of a group that differ only in it share one roll-out.
    pub threshold: f64,
}

impl HorizonCell {
    /// The work of its roll-out, in the unit of [`crate::Training::cost`].
    pub fn cost(&self, scenario: &Scenario, model: Option<Shape>) -> f64 {
        let prediction = model.filter(|_| self.estimator.uses_model()).map_or(0.0, |shape| shape.prediction_cost());
        scenario.windows as f64 * scenario.max_horizon as f64 * (step_cost(&scenario.env) + prediction)
    }

    /// The bytes that it needs on one thread, at most.
    pub fn memory(&self, scenario: &Scenario) -> f64 {
        let windows = scenario.windows as f64;
        let steps = scenario.max_horizon as f64;
        // A block of windows holds each action and estimate a few times over.
        let block = 2000.0 * (scenario.env.states() + scenario.env.inputs() + 2) as f64;
        scenario.held_out_memory() + 4.0 * windows + steps * (block + windows / 8.0) + 8e6
    }
}

/// Cells that share their windows and their model.
#[derive(Clone, Debug)]
pub struct HorizonGroup<'a> {
    /// Where the windows come from.
    pub scenario: Scenario,
    /// Needed by the cells whose estimator is [`Estimator::Model`].
    pub model: Option<&'a Model>,
    /// The cells.
    pub cells: &'a [HorizonCell],
    /// Whether outcomes are to carry their curves.
    pub curves: bool,
}

/// The result of one cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HorizonOutcome {
    /// Whether it has its metrics.
    pub status: Status,
    /// The first crossing of the threshold, linear between steps; `max_horizon` if there is none.
    pub horizon: Option<f64>,
    /// Whether there was no crossing, so that the horizon is a lower bound.
    pub censored: Option<bool>,
    /// The independent loss at which 1% of the steps are older than the horizon H: 0.01^(1/(H + 1)).
    pub tolerable_loss: Option<f64>,
    /// The pooled variance of the held-out observations.
    pub obs_var: Option<f64>,
    /// The NMSE after one step.
    pub first_nmse: Option<f64>,
    /// The highest NMSE, if all are finite.
    pub peak_nmse: Option<f64>,
    /// Whether the NMSE passed 1000, or stopped being finite after the crossing.
    pub exploded: Option<bool>,
    /// `accelerating`, `saturating`, `linear`, `mildly saturating` or `undetermined`.
    pub growth_shape: Option<&'static str>,
    /// By what share the slope falls after its peak.
    pub growth_drop: Option<f64>,
    /// The peak slope over the first.
    pub growth_gain: Option<f64>,
    /// How far the latent state lies from those of real observations, in standard deviations: the mean over steps.
    pub latent_drift: Option<f64>,
    /// If asked for: steps 0 to `max_horizon`.
    pub curve: Vec<CurveRow>,
}

/// One step of a roll-out.
#[derive(Clone, Debug, PartialEq)]
pub struct CurveRow {
    /// Steps since the start.
    pub step: u64,
    /// The mean over the windows. At step 0 it is the quantisation error.
    pub nmse: Option<f64>,
    /// The mean of `nmse` over steps 1 to this one.
    pub running_nmse: Option<f64>,
    /// The mean latent drift.
    pub latent_drift: Option<f64>,
    /// The first window as an example: its true observation.
    pub truth: Vec<f32>,
    /// And its estimate, which may not be finite.
    pub estimate: Vec<f32>,
}

fn curve_rows(curve: &Curve, windows: &Windows, with_drift: bool) -> Vec<CurveRow> {
    let mut sum = 0.0;
    let row = |(h, &nmse): (usize, &f64)| {
        sum += if h == 0 { 0.0 } else { nmse };
        CurveRow {
            step: h as u64,
            nmse: stats::finite(nmse),
            running_nmse: stats::finite(sum / h as f64),
            latent_drift: stats::finite(curve.drift[h]).filter(|_| with_drift && h > 0),
            truth: windows.obs(windows.starts[0], h).to_vec(),
            estimate: curve.example[h].clone(),
        }
    };
    curve.nmse.iter().enumerate().map(row).collect()
}

impl Engine {
    /// The horizon study. Outcomes are in the order of the cells.
    ///
    /// # Errors
    ///
    /// If the call is stopped, the device fails, or the model or the behaviour does not suit the plant.
    pub fn horizon(&self, group: &HorizonGroup, context: &Context) -> Result<Vec<HorizonOutcome>, Error> {
        let scenario = &group.scenario;
        let failed = |status| HorizonOutcome { status, ..HorizonOutcome::default() };
        let (held_out, windows) = rayon::join(
            || HeldOut::new(scenario, self.host, context),
            || scenario.held_out_windows(scenario.max_horizon, self.host, context),
        );
        let (held_out, windows) = match (held_out?, windows?) {
            (Ok(held_out), Ok(_)) if held_out.obs_var <= 0.0 => {
                let reason = "the plant's states never vary, so an error has no scale; give it noise or a random start";
                return Ok(vec![failed(Status::Infeasible(reason.to_owned())); group.cells.len()]);
            }
            (Ok(held_out), Ok(windows)) => (held_out, windows),
            (Err(status), _) | (_, Err(status)) => return Ok(vec![failed(status); group.cells.len()]),
        };

        let mut roll_outs: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (i, cell) in group.cells.iter().enumerate() {
            let reencode_every = if cell.estimator.uses_model() { cell.reencode_every } else { 1 };
            roll_outs.entry((cell.estimator, cell.bits, reencode_every)).or_default().push(i);
        }
        let mut outcomes = vec![HorizonOutcome::default(); group.cells.len()];
        let mut moments = None;
        for ((estimator, bits, reencode_every), members) in roll_outs {
            let forecaster = match Forecaster::new(estimator, group.model, &scenario.env)? {
                Ok(forecaster) => forecaster,
                Err(status) => {
                    members.iter().for_each(|&i| outcomes[i] = failed(status.clone()));
                    continue;
                }
            };
            let moments = forecaster
                .model
                .map(|model| &*moments.get_or_insert_with(|| LatentMoments::new(model, &windows, self.host)));
            let roll_out = RollOut {
                quantiser: Some(held_out.quantiser(bits)),
                latent: moments.map(|moments| LatentRollOut { reencode_every, moments }),
                threads: Threads::Pool,
                ..RollOut::new(&scenario.env, &windows, forecaster)
            };
            let curve = Curve::new(&roll_out, held_out.obs_var, self, context.stop)?;
            let shared = HorizonOutcome {
                obs_var: Some(held_out.obs_var),
                latent_drift: moments.and_then(|_| stats::finite(stats::mean(&curve.drift[1..]))),
                curve: if group.curves { curve_rows(&curve, &windows, moments.is_some()) } else { Vec::new() },
                ..describe(&curve.nmse)
            };
            for i in members {
                outcomes[i] = match crossing(&curve.nmse, group.cells[i].threshold) {
                    Ok((horizon, censored)) => HorizonOutcome {
                        horizon: Some(horizon),
                        censored: Some(censored),
                        tolerable_loss: Some(libm::pow(TOLERATED, 1.0 / (horizon + 1.0))),
                        ..shared.clone()
                    },
                    Err(status) => failed(status),
                };
            }
        }
        Ok(outcomes)
    }
}

/// The horizon on a curve that starts at step 0, and whether it is censored.
fn crossing(nmse: &[f64], threshold: f64) -> Result<(f64, bool), Status> {
    match (1..nmse.len()).find(|&h| !nmse[h].is_finite() || nmse[h] > threshold) {
        None => Ok(((nmse.len() - 1) as f64, true)),
        Some(h) if !nmse[h].is_finite() => {
            Err(Status::Diverged(format!("the roll-out stopped being finite at step {h}, before the threshold")))
        }
        Some(1) => Ok((1.0, false)),
        Some(h) => Ok(((h - 1) as f64 + (threshold - nmse[h - 1]) / (nmse[h] - nmse[h - 1]), false)),
    }
}

/// The metrics of a curve that need no threshold.
fn describe(nmse: &[f64]) -> HorizonOutcome {
    let last = nmse.len() - 1;
    let peak_nmse = nmse[1..].iter().try_fold(0.0, |peak, &value| Some(stats::finite(value)?.max(peak)));
    let steps: Vec<usize> = SHAPE_STEPS.into_iter().filter(|&h| h < last).chain([last]).collect();
    let slopes: Vec<f64> = steps.windows(2).map(|h| (nmse[h[1]] - nmse[h[0]]) / (h[1] - h[0]) as f64).collect();
    let outcome = HorizonOutcome {
        first_nmse: stats::finite(nmse[1]),
        peak_nmse,
        exploded: Some(peak_nmse.is_none_or(|peak| peak > EXPLODED)),
        growth_shape: Some("undetermined"),
        ..HorizonOutcome::default()
    };
    if slopes.len() < 3 || peak_nmse.is_none() {
        return outcome;
    }
    let at = (0..slopes.len()).fold(0, |best, i| if slopes[i] > slopes[best] { i } else { best });
    let peak = slopes[at];
    let least = slopes[at..].iter().copied().fold(f64::INFINITY, f64::min);
    let drop = if peak > 0.0 { (peak - least) / peak } else { 0.0 };
    let gain = (slopes[0] > 0.0).then(|| peak / slopes[0]);
    let shape = match gain {
        _ if at == slopes.len() - 1 => "accelerating",
        _ if drop >= 0.15 => "saturating",
        Some(..1.5) => "linear",
        _ => "mildly saturating",
    };
    HorizonOutcome { growth_shape: Some(shape), growth_drop: Some(drop), growth_gain: gain, ..outcome }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_horizon_is_the_first_crossing_and_never_a_divergence() {
        assert_eq!(crossing(&[0.0, 0.25, 0.5, 1.5, 0.5], 0.75), Ok((2.25, false)));
        assert_eq!(crossing(&[0.0, 0.9, 0.1], 0.75), Ok((1.0, false)));
        assert_eq!(crossing(&[9.0, 0.1, 0.2], 0.75), Ok((2.0, true)));
        assert_eq!(crossing(&[0.0, 0.5, 1.0, f64::NAN], 0.75), Ok((1.5, false)));
        for wild in [f64::NAN, f64::INFINITY] {
            assert!(matches!(crossing(&[0.0, 0.1, wild], 0.75), Err(Status::Diverged(_))));
        }
    }

    #[test]
    fn curves_of_known_form_get_their_names() {
        let shape =
            |last: u32, f: fn(f64) -> f64| describe(&(0..=last).map(|h| f(h.into())).collect::<Vec<_>>()).growth_shape;
        assert_eq!(shape(190, |h| h * h), Some("accelerating"));
        assert_eq!(shape(190, |h| 1.0 - (-h / 20.0).exp()), Some("saturating"));
        assert_eq!(shape(190, |h| h / 4.0), Some("linear"));
        assert_eq!(shape(190, |h| if h < 10.0 { h } else { 2.0 * h - 10.0 }), Some("mildly saturating"));
        assert_eq!(shape(3, |h| h * h), Some("undetermined"));
    }
}
