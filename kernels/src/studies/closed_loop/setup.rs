//! What the cells of a group share, and each cell made ready for a back end.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use super::step::{LoopConfig, LoopProgram};
use super::tally::{CellTally, EpisodeTally};
use super::{Extras, LoopCell, LoopGroup, Mode, forecast};
use crate::backend::{EpisodeSet, Job, Results};
use crate::calibration::{Calibration, CalibrationData};
use crate::context::{Behaviour, Context};
use crate::engine::Engine;
use crate::episodes::{ActorKind, WarmUp, warm_up};
use crate::estimator::{Estimator, Forecaster};
use crate::link::{LinkConfig, LinkSetup, Policy, Trigger};
use crate::math::random::Purpose;
use crate::scenario::{HeldOut, Scenario};
use crate::{Error, Status};

/// The NMSE at each step, or why there is none.
pub(super) type ErrorCurve = Result<Vec<f64>, Status>;

/// What the cells of a group share.
pub(super) struct GroupSetup<'a> {
    pub mode: Mode,
    pub scenario: &'a Scenario,
    pub extras: Extras,
    /// What acts in the warm-up, and in the rest of an episode that is replayed.
    actor: ActorKind,
    /// The episodes that outlasted the warm-up.
    pub survivors: EpisodeSet,
    /// The first episode that left the range that f32 can simulate in the warm-up, and how it did.
    out_of_range: Option<(u32, String)>,
    held_out: Result<HeldOut, Status>,
    forecasters: BTreeMap<Estimator, Result<Forecaster<'a>, Status>>,
    calibrations: BTreeMap<Estimator, Arc<Result<Calibration, Status>>>,
    /// The error curves of the forecasts, by estimator and bits.
    curves: BTreeMap<(Estimator, u32), Arc<ErrorCurve>>,
}

impl<'a> GroupSetup<'a> {
    /// Simulates the held-out set and the warm-up of `episodes`, and fetches the calibrations and curves.
    pub fn new(
        engine: &Engine,
        group: &'a LoopGroup,
        episodes: Range<usize>,
        context: &Context,
    ) -> Result<Self, Error> {
        let LoopGroup { mode, ref scenario, model, extras, .. } = *group;
        let env = &scenario.env;
        let behaviour = if mode == Mode::Tracking { &scenario.heldout_behaviour } else { &Behaviour::Controller };
        let actor = behaviour.actor(env, context)?;
        let numbers = episodes.start as u32..episodes.end as u32;
        let stream = scenario.stream(Purpose::Evaluation);
        let (held_out, warmed_up) = rayon::join(
            || HeldOut::new(scenario, engine.host, context),
            || warm_up(&engine.host, env, &actor, stream, numbers, scenario.warmup_steps, context.stop),
        );
        let held_out = held_out?;
        let WarmUp { mut survivors, out_of_range } = warmed_up?;
        let own_data =
            CalibrationData { seed: scenario.seed, env: env.clone(), behaviour: scenario.heldout_behaviour.clone() };
        let mut forecasters = BTreeMap::new();
        let mut calibrations = BTreeMap::new();
        let mut curves = BTreeMap::new();
        for &LoopCell { estimator, link, forecast, .. } in group.cells {
            if let Entry::Vacant(entry) = forecasters.entry(estimator) {
                let forecaster = entry.insert(Forecaster::new(estimator, model, env)?);
                survivors.networks.extend(forecaster.iter().flat_map(Forecaster::networks));
            }
            let (Ok(held_out), &Ok(forecaster)) = (&held_out, &forecasters[&estimator]) else { continue };
            if link.policy.trigger().is_some() && !calibrations.contains_key(&estimator) {
                let data = group.calibration.as_ref().unwrap_or(&own_data);
                calibrations.insert(estimator, Calibration::shared(engine, data, scenario, forecaster, context)?);
            }
            if forecast && !curves.contains_key(&(estimator, link.bits)) {
                let curve = forecast::curve(engine, scenario, held_out, forecaster, link.bits, context)?;
                curves.insert((estimator, link.bits), curve);
            }
        }
        Ok(Self {
            mode,
            scenario,
            extras,
            actor: actor.kind,
            survivors,
            out_of_range,
            held_out,
            forecasters,
            calibrations,
            curves,
        })
    }

    /// How many of the first `episodes` outlasted the warm-up.
    pub fn survivors_among(&self, episodes: usize) -> usize {
        self.survivors.numbers.partition_point(|&number| (number as usize) < episodes)
    }

    /// A cell that is ready to simulate, or why it cannot be.
    pub fn prepare(&self, cell: &LoopCell, trace: bool) -> Result<PreparedCell<'_>, Status> {
        let LoopCell { link, estimator, .. } = *cell;
        let scenario = self.scenario;
        if let Some(reason) = link.infeasible() {
            return Err(Status::Infeasible(reason));
        }
        let forecaster = self.forecasters.get(&estimator).cloned().transpose();
        let lacks_variance = matches!(&forecaster, Ok(Some(forecaster)) if !forecaster.has_variance());
        if link.policy.trigger().is_some_and(|trigger| trigger.reads_uncertainty()) && lacks_variance {
            return Err(Status::needs_gaussian_model());
        }
        if let Some((_, reason)) = self.out_of_range.as_ref().filter(|(first, _)| (*first as usize) < cell.episodes) {
            return Err(Status::Diverged(reason.clone()));
        }
        let episodes = self.survivors_among(cell.episodes);
        if episodes == 0 {
            return Err(Status::NoSurvivors("every episode ended in the warm-up; shorten warmup_steps".to_owned()));
        }
        let held_out = self.held_out.as_ref().map_err(Status::clone)?;
        forecaster?;
        let trigger = link.policy.trigger().map(|trigger| Ok((trigger, self.calibration(estimator)?))).transpose()?;
        let curve = cell.forecast.then(|| self.curves[&(estimator, link.bits)].as_deref());
        let curve = curve.transpose().map_err(Status::clone)?;

        let config = LoopConfig {
            mode: self.mode,
            actor: self.actor,
            estimator,
            link: LinkConfig::new(&link),
            delay: cell.steps_under_way(scenario),
            forward: cell.advanced_packets(scenario) > 0,
            signal: trigger.map(|(trigger, _)| trigger.signal()),
            by_age: self.extras.by_age || cell.forecast,
            trace,
        };
        let link_setup = LinkSetup {
            link,
            quantiser: held_out.quantiser(link.bits),
            due: match link.policy {
                Policy::Timetable(timetable) => timetable.due(scenario.seed, scenario.link_steps()),
                Policy::Feedback { .. } => Vec::new(),
            },
            thresholds: trigger.map(|(trigger, calibration)| calibration.thresholds(trigger, held_out.obs_var)),
            warmup_steps: scenario.link_warmup_steps,
            steps: scenario.link_steps(),
        };
        Ok(PreparedCell {
            setup: self,
            program: config.program(&scenario.env.plant),
            link: link_setup,
            episodes,
            obs_var: held_out.obs_var,
            trigger,
            curve,
            tally: Mutex::new(CellTally::new(episodes, scenario.steps)),
        })
    }

    fn calibration(&self, estimator: Estimator) -> Result<&Calibration, Status> {
        Result::as_ref(&self.calibrations[&estimator]).map_err(Status::clone)
    }
}

/// A cell with its program, its link and the tally of its episodes.
pub(super) struct PreparedCell<'a> {
    pub setup: &'a GroupSetup<'a>,
    pub program: Arc<LoopProgram>,
    pub link: LinkSetup,
    /// Its episodes are the first so many survivors.
    episodes: usize,
    pub obs_var: f64,
    pub trigger: Option<(Trigger, &'a Calibration)>,
    pub curve: Option<&'a [f64]>,
    tally: Mutex<CellTally>,
}

impl PreparedCell<'_> {
    pub fn job(&self) -> Job<'_> {
        Job {
            program: &self.program.program,
            set: &self.setup.survivors,
            episodes: self.episodes,
            arguments: self.program.parameters.arguments(&self.link),
            steps: self.link.steps,
            unrecorded_steps: self.link.warmup_steps,
        }
    }

    /// Adds some of its episodes to its tally.
    pub fn record(&self, results: &Results) {
        let plant = &self.setup.scenario.env.plant;
        let episodes: Vec<_> =
            (0..results.lanes()).map(|lane| EpisodeTally::new(&self.program, plant, results, lane)).collect();
        let mut tally = self.tally();
        tally.episodes.splice(results.episodes.clone(), episodes);
        if let Some((_, distances)) = self.program.control.as_ref().and_then(|control| control.distance) {
            tally.distances.add(results.record(distances));
        }
    }

    pub fn tally(&self) -> MutexGuard<'_, CellTally> {
        self.tally.lock().expect("no panic while a tally is held")
    }
}
