//! What the cells of a group share, and each cell made ready to fly.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Cell, Extras, Group, Mode, Survivors, Tally, Wiring, forecast};
use crate::engine::Backend;
use crate::episodes::{Actor, Behaviour, HeldOut, Scenario};
use crate::link::{DelayMode, Policy};
use crate::model::{Model, ModelKind};
use crate::rollout::{Estimator, Forecaster};
use crate::trigger::{AGES, Calibration, CalibrationData, Trigger};
use crate::{Control, Error, Status};

/// The NMSE at each step, or why there is none.
type ErrorCurve = Result<Vec<f64>, Status>;

/// What the cells of a group share.
pub(crate) struct Setting<'a> {
    pub mode: Mode,
    pub scenario: Scenario,
    pub model: Option<&'a Model>,
    /// What flies the warm-up, and the rest of an episode that is replayed.
    pub actor: Actor,
    pub survivors: Survivors,
    pub(super) extras: Extras,
    pub(super) held_out: Result<HeldOut, Status>,
    forecasters: BTreeMap<Estimator, Result<Forecaster<'a>, Status>>,
    calibrations: BTreeMap<Estimator, Arc<Option<Calibration>>>,
    /// The error curves of the forecasts, by estimator and bits.
    curves: BTreeMap<(Estimator, u32), Arc<ErrorCurve>>,
}

impl<'a> Setting<'a> {
    /// Flies the held-out set and the warm-up of `episodes`, and fetches the calibrations and curves.
    pub fn new(
        backend: &dyn Backend,
        group: &Group<'a>,
        episodes: std::ops::Range<usize>,
        control: &Control,
    ) -> Result<Self, Error> {
        let (Group { mode, scenario, model, extras, .. }, set) = (*group, backend.host().set);
        let behaviour = if mode == Mode::Tracking { scenario.heldout_behaviour } else { Behaviour::Pd };
        let actor = Actor::new(&scenario.env, behaviour, control)?;
        let (held_out, survivors) = rayon::join(
            || HeldOut::fly(&scenario, set, control),
            || Survivors::fly(&scenario, &actor, episodes, set, control),
        );
        let (held_out, survivors) = (held_out?, survivors?);
        let (mut forecasters, mut calibrations, mut curves) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let own = CalibrationData { seed: scenario.seed, env: scenario.env, behaviour: scenario.heldout_behaviour };
        for &Cell { estimator, link, forecast, .. } in group.cells {
            if let Entry::Vacant(entry) = forecasters.entry(estimator) {
                entry.insert(Forecaster::new(estimator, model, &scenario.env)?);
            }
            let (Ok(held_out), &Ok(forecaster)) = (&held_out, &forecasters[&estimator]) else { continue };
            if link.policy.trigger().is_some() && !calibrations.contains_key(&estimator) {
                let data = group.calibration.unwrap_or(own);
                calibrations.insert(estimator, Calibration::shared(backend, &data, &scenario, forecaster, control)?);
            }
            if forecast && !curves.contains_key(&(estimator, link.bits)) {
                let curve = forecast::curve(backend, &scenario, held_out, forecaster, link.bits, control)?;
                curves.insert((estimator, link.bits), curve);
            }
        }
        Ok(Self { mode, scenario, model, actor, survivors, extras, held_out, forecasters, calibrations, curves })
    }

    /// The flights of a cell, or why it has none.
    pub fn flights(&self, cell: &Cell) -> Result<Flights<'_>, Status> {
        let (Cell { link, estimator, .. }, scenario) = (*cell, &self.scenario);
        if let Some(reason) = link.infeasible() {
            return Err(Status::Infeasible(reason));
        }
        let gaussian =
            estimator == Estimator::Model && self.model.is_some_and(|model| model.shape.kind == ModelKind::Gaussian);
        if link.policy.trigger().is_some_and(|trigger| trigger.reads_uncertainty()) && !gaussian {
            return Err(Status::needs_gaussian_model());
        }
        let episodes = self.survivors.among_first(cell.episodes);
        if episodes == 0 {
            return Err(Status::NoSurvivors("every episode ended in the warm-up; shorten warmup_steps".to_owned()));
        }
        let held_out = self.held_out.as_ref().map_err(Status::clone)?;
        self.forecasters.get(&estimator).cloned().transpose()?;
        let trigger = link.policy.trigger().map(|trigger| Ok((trigger, self.calibration(estimator)?))).transpose()?;
        let curve = cell
            .forecast
            .then(|| self.curves[&(estimator, link.bits)].as_deref())
            .transpose()
            .map_err(Status::clone)?;

        let wiring = Wiring {
            estimator,
            slots: cell.slots(scenario),
            forward: link.delay_mode == DelayMode::Forward && estimator != Estimator::Hold,
            last_useful_step: scenario.link_steps().saturating_sub(link.delay),
            signal: trigger.map(|(trigger, _)| trigger.signal()),
            by_age: self.extras.by_age || cell.forecast,
        };
        Ok(Flights {
            setting: self,
            cell: *cell,
            wiring,
            episodes,
            link: link.numbers(&held_out.ranges),
            due: match link.policy {
                Policy::Timetable(timetable) => timetable.due(scenario.seed, scenario.link_steps()),
                Policy::Feedback { .. } => vec![false; scenario.link_steps()],
            },
            thresholds: trigger.map(|(trigger, calibration)| calibration.thresholds(trigger, held_out.obs_var)),
            obs_var: held_out.obs_var,
            trigger,
            curve,
            tally: Mutex::new(Tally::new(episodes, if self.mode == Mode::ClosedLoop { scenario.steps } else { 0 })),
        })
    }

    fn calibration(&self, estimator: Estimator) -> Result<&Calibration, Status> {
        match &*self.calibrations[&estimator] {
            None => Err(Status::too_few_episodes(
                "the 33 steps past the warm-up that a trigger is calibrated on",
                "warmup_steps",
            )),
            Some(calibration) if calibration.finite => Ok(calibration),
            Some(_) => Err(Status::Diverged("a roll-out of the trigger's calibration stopped being finite".to_owned())),
        }
    }
}

/// The episodes of one cell, for a back end to fly.
pub(crate) struct Flights<'a> {
    pub setting: &'a Setting<'a>,
    pub cell: Cell,
    pub wiring: Wiring,
    /// They are the first so many survivors.
    pub episodes: usize,
    /// For [`crate::link::LinkSettings::new`].
    pub link: Vec<f32>,
    /// The timetable, from step 1.
    pub due: Vec<bool>,
    /// The trigger's table.
    pub thresholds: Option<[f32; AGES]>,
    pub(super) obs_var: f64,
    pub(super) trigger: Option<(Trigger, &'a Calibration)>,
    pub(super) curve: Option<&'a [f64]>,
    tally: Mutex<Tally>,
}

impl Flights<'_> {
    /// Where the back end books what it has flown.
    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("no panic while a tally is held")
    }
}
