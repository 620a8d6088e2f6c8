//! From a cell's tally to its outcome.

use super::setup::{GroupSetup, PreparedCell};
use super::tally::{CellTally, mean_tail};
use super::{AgeRow, EpisodeRow, Forecast, LoopCell, LoopOutcome, Metrics, Mode};
use crate::Status;
use crate::link::Timetable;
use crate::math::stats;
use crate::scenario::Scenario;

pub(super) fn conclude(
    setup: &GroupSetup,
    cell: &LoopCell,
    prepared: Result<PreparedCell, Status>,
    baseline: Option<&PreparedCell>,
) -> LoopOutcome {
    let survivors = setup.survivors_among(cell.episodes);
    let warmup_escape_rate = Some((cell.episodes - survivors) as f64 / cell.episodes as f64);
    let counted = |tally: &CellTally, status| LoopOutcome {
        status,
        metrics: Metrics { warmup_escape_rate, ..tally.counts(setup.scenario.steps) },
        episodes: episode_rows(setup, cell, tally),
        ..LoopOutcome::default()
    };
    let prepared = match prepared {
        Ok(prepared) => prepared,
        Err(status @ Status::Infeasible(_)) => return LoopOutcome { status, ..LoopOutcome::default() },
        Err(status) if survivors == 0 => return counted(&CellTally::new(0, 0), status),
        Err(status) => {
            return LoopOutcome {
                status,
                metrics: Metrics { warmup_escape_rate, ..Metrics::default() },
                ..LoopOutcome::default()
            };
        }
    };

    let mut tally = prepared.tally();
    let mut outcome = counted(&tally, Status::Ok);
    if let Some(reason) = tally.out_of_range() {
        outcome.status = Status::Diverged(reason);
    } else if let Some(count @ 1..) = outcome.metrics.diverged_episodes {
        // The few steps that a diverged episode took would look good, so only the counts are kept.
        outcome.status =
            Status::Diverged(format!("the estimate stopped being finite in {count} of {survivors} episodes"));
    } else if !tally.task_is_finite() {
        let reason = "the plant's cost or distance stopped being finite; check those expressions under [task]";
        outcome.status = Status::Diverged(reason.to_owned());
    } else if outcome.metrics.measured_steps == Some(0) {
        outcome.status =
            Status::NoSurvivors("every episode ended in the link's warm-up; shorten link_warmup_steps".to_owned());
    } else {
        if setup.mode == Mode::ClosedLoop {
            outcome.metrics.saturation_rate = Some(tally.saturation_rate());
        }
        if has_distance(setup) {
            tally.measure_distance(&mut outcome.metrics);
            outcome.metrics.baseline_dist = baseline
                .and_then(|baseline| mean_tail(&baseline.tally().episodes[..survivors]).value.and_then(stats::finite));
        }
        outcome.plant_metrics = (0..prepared.program.metrics.len()).map(|index| tally.plant_metric(index)).collect();
        measure_link(&prepared, &tally, &mut outcome);
    }
    let Scenario { env, steps, .. } = setup.scenario;
    if setup.mode == Mode::ClosedLoop && env.plant.has_cost() && !matches!(outcome.status, Status::Diverged(_)) {
        outcome.metrics.cost = tally.cost(outcome.metrics.measured_fraction, *steps, env.end_cost());
    }
    outcome
}

fn has_distance(setup: &GroupSetup) -> bool {
    setup.mode == Mode::ClosedLoop && setup.scenario.env.plant.has_distance()
}

fn measure_link(prepared: &PreparedCell, tally: &CellTally, outcome: &mut LoopOutcome) {
    let link = &prepared.link.link;
    let obs_var = prepared.obs_var;
    let extras = prepared.setup.extras;
    let metrics = &mut outcome.metrics;
    let stationary = link.stationary();
    tally.measure_estimation(metrics, obs_var);
    metrics.mean_generation_age = metrics.mean_age.value.map(|age| age + link.delay as f64);
    metrics.stationary_age = stationary.map(|age| age.mean);
    metrics.interval_cv = Timetable::interval_cv(&prepared.link.due);
    if let Some((trigger, calibration)) = prepared.trigger {
        tally.measure_trigger(metrics, trigger.reads_uncertainty(), |age| calibration.median(trigger.signal(), age));
        metrics.calibration_survival = Some(calibration.survival);
        outcome.coverage = calibration.coverage(trigger, obs_var, extras.envelope);
    }

    let by_age = tally.by_age();
    let all_steps: u64 = by_age.iter().map(|&(steps, _)| steps).sum();
    let shares: Vec<f64> = by_age.iter().map(|&(steps, _)| steps as f64 / all_steps as f64).collect();
    if let Some(curve) = prepared.curve {
        metrics.forecast = Forecast::new(link, curve, &shares);
    }
    if extras.by_age {
        let mut law = stationary.map(|age| age.law());
        let row = |(age, (steps, error)): (usize, (u64, f64))| {
            let est_mse = error / steps as f64;
            let stationary_share = law.as_mut().and_then(Iterator::next);
            let share = shares[age];
            (steps > 0).then_some(AgeRow {
                age: age as u64,
                steps,
                share,
                stationary_share,
                est_mse,
                est_nmse: stats::finite(est_mse / obs_var),
            })
        };
        outcome.by_age = by_age.into_iter().enumerate().filter_map(row).collect();
    }
}

fn episode_rows(setup: &GroupSetup, cell: &LoopCell, tally: &CellTally) -> Vec<EpisodeRow> {
    if !setup.extras.episodes {
        return Vec::new();
    }
    let escaped = |episode| EpisodeRow { episode, warmup_escaped: true, ..EpisodeRow::default() };
    let mut rows: Vec<EpisodeRow> = (0..cell.episodes as u64).map(escaped).collect();
    for (&episode, tally) in setup.survivors.numbers.iter().zip(&tally.episodes) {
        rows[episode as usize] = tally.row(episode, has_distance(setup));
    }
    rows
}
