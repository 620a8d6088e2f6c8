//! From a cell's tally to its outcome.

use super::tally::mean_tail;
use super::{AgeRow, Cell, EpisodeRow, Flights, Forecast, Metrics, Mode, Outcome, Setting, Tally};
use crate::Status;
use crate::link::Timetable;

pub(super) fn conclude(
    setting: &Setting,
    cell: &Cell,
    flights: Result<Flights, Status>,
    baseline: Option<&Flights>,
) -> Outcome {
    let survivors = setting.survivors.among_first(cell.episodes);
    let warmup_escape_rate = Some((cell.episodes - survivors) as f64 / cell.episodes as f64);
    let counted = |tally: &Tally, status| Outcome {
        status,
        metrics: Metrics { warmup_escape_rate, ..tally.counts(setting.scenario.steps) },
        episodes: episode_rows(setting, cell, tally),
        ..Outcome::default()
    };
    let flights = match flights {
        Ok(flights) => flights,
        Err(status @ Status::Infeasible(_)) => return Outcome { status, ..Outcome::default() },
        Err(status) if survivors == 0 => return counted(&Tally::new(0, 0), status),
        Err(status) => {
            return Outcome {
                status,
                metrics: Metrics { warmup_escape_rate, ..Metrics::default() },
                ..Outcome::default()
            };
        }
    };

    let mut tally = flights.tally();
    let mut outcome = counted(&tally, Status::Ok);
    if let Some(count @ 1..) = outcome.metrics.diverged_episodes {
        // The few steps that a diverged episode flew would look good, so only the counts are kept.
        outcome.status =
            Status::Diverged(format!("the estimate stopped being finite in {count} of {survivors} episodes"));
    } else if outcome.metrics.measured_steps == Some(0) {
        outcome.status =
            Status::NoSurvivors("every episode ended in the link's warm-up; shorten link_warmup_steps".to_owned());
    } else {
        if setting.mode == Mode::ClosedLoop {
            tally.measure_control(&mut outcome.metrics);
            outcome.metrics.baseline_dist =
                baseline.and_then(|baseline| mean_tail(&baseline.tally().episodes[..survivors]).value);
        }
        measure_link(&flights, &tally, &mut outcome);
    }
    if setting.mode == Mode::ClosedLoop {
        outcome.metrics.cost = tally.cost(&outcome.metrics, setting.scenario.steps);
    }
    outcome
}

fn measure_link(flights: &Flights, tally: &Tally, outcome: &mut Outcome) {
    let (link, obs_var, extras) = (&flights.cell.link, flights.obs_var, flights.setting.extras);
    let (metrics, stationary) = (&mut outcome.metrics, link.stationary());
    tally.measure_estimation(metrics, obs_var);
    metrics.mean_generation_age = metrics.mean_age.value.map(|age| age + link.delay as f64);
    metrics.stationary_age = stationary.map(|age| age.mean);
    metrics.interval_cv = Timetable::interval_cv(&flights.due);
    if let Some((trigger, calibration)) = flights.trigger {
        tally.measure_trigger(metrics, trigger.reads_uncertainty(), |age| calibration.median(trigger.signal(), age));
        metrics.calibration_survival = Some(calibration.survival);
        outcome.coverage = calibration.coverage(trigger, obs_var, extras.envelope);
    }

    let by_age = tally.by_age();
    let all_steps: u64 = by_age.iter().map(|&(steps, _)| steps).sum();
    let shares: Vec<f64> = by_age.iter().map(|&(steps, _)| steps as f64 / all_steps as f64).collect();
    if let Some(curve) = flights.curve {
        metrics.forecast = Forecast::new(link, curve, &shares);
    }
    if extras.by_age {
        let mut law = stationary.map(|age| age.law());
        let row = |(age, (steps, error)): (usize, (u64, f64))| {
            let (est_mse, stationary_share) = (error / steps as f64, law.as_mut().and_then(Iterator::next));
            let (age, share, est_nmse) = (age as u64, shares[age], est_mse / obs_var);
            (steps > 0).then_some(AgeRow { age, steps, share, stationary_share, est_mse, est_nmse })
        };
        outcome.by_age = by_age.into_iter().enumerate().filter_map(row).collect();
    }
}

fn episode_rows(setting: &Setting, cell: &Cell, tally: &Tally) -> Vec<EpisodeRow> {
    if !setting.extras.episodes {
        return Vec::new();
    }
    let escaped = |episode| EpisodeRow { episode, warmup_escaped: true, ..EpisodeRow::default() };
    let mut rows: Vec<EpisodeRow> = (0..cell.episodes as u64).map(escaped).collect();
    for (&episode, tally) in setting.survivors.episodes.iter().zip(&tally.episodes) {
        rows[episode as usize] = tally.row(episode, setting.mode == Mode::ClosedLoop);
    }
    rows
}
