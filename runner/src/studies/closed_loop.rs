//! The `closed-loop` study: the drone steers from the estimate that the link and an estimator keep up.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, Float64Array, RecordBatch};
use wmsweep_kernels::closed_loop::{self as kernel, AgeRow, EpisodeRow, Extras, Outcome, TraceStep};
use wmsweep_kernels::{Control, CpuEngine, Estimator, InstructionSet, Model, Scenario, Status};

use super::columns::Read::{Count, Flag, Real, Text};
use super::columns::{self, Column, Heading, REASON_HELP, STATUS_HELP};
use super::{Demand, Group, Study, Tools, specs};
use crate::error::refuse;
use crate::params::{Cell, Param, Value};

pub struct ClosedLoop;

const EPISODES: &str = "episodes";
const BY_AGE: &str = "by_age";

/// An outcome, with the losses of the model that it was flown with.
struct Row {
    cell: Outcome,
    train_loss: Option<f64>,
    val_loss: Option<f64>,
}

const SE: &str = "Its standard error, with the episode as the unit.";

#[rustfmt::skip]
const OUTCOME: &[Column<Row>] = &[
    Column("status", "", Text(|r| Some(columns::status(&r.cell.status).0)), STATUS_HELP),
    Column("reason", "", Text(|r| columns::status(&r.cell.status).1), REASON_HELP),
    Column("est_mse", "", Real(|r| r.cell.metrics.est_mse.value), "Mean squared error of the estimate, per component."),
    Column("est_mse_se", "", Real(|r| r.cell.metrics.est_mse.se), SE),
    Column("est_nmse", "", Real(|r| r.cell.metrics.est_nmse), "`est_mse` over `obs_var`."),
    Column("mean_dist", "m", Real(|r| r.cell.metrics.mean_dist.value), "Mean distance to the target."),
    Column("mean_dist_se", "m", Real(|r| r.cell.metrics.mean_dist.se), SE),
    Column("p95_dist", "m", Real(|r| r.cell.metrics.p95_dist), "95th percentile of the distance."),
    Column("max_dist", "m", Real(|r| r.cell.metrics.max_dist), "Greatest distance."),
    Column("mean_dist_tail", "m", Real(|r| r.cell.metrics.mean_dist_tail.value),
        "Mean over episodes of the mean distance in each one's last quarter."),
    Column("mean_dist_tail_se", "m", Real(|r| r.cell.metrics.mean_dist_tail.se), SE),
    Column("baseline_dist", "m", Real(|r| r.cell.metrics.baseline_dist),
        "`mean_dist_tail` of the same episodes flown with full information."),
    Column("escape_rate", "", Real(|r| r.cell.metrics.escape_rate.value),
        "Escapes, as a share of the episodes that outlasted the warm-up."),
    Column("escape_rate_se", "", Real(|r| r.cell.metrics.escape_rate.se), SE),
    Column("warmup_escape_rate", "", Real(|r| r.cell.metrics.warmup_escape_rate),
        "Share of the episodes that escaped in the warm-up; they count in nothing else."),
    Column("diverged_episodes", "", Count(|r| r.cell.metrics.diverged_episodes),
        "Episodes whose estimate stopped being finite."),
    Column("saturation_rate", "", Real(|r| r.cell.metrics.saturation_rate),
        "Share of steps at which the controller asked for more than the limit."),
    Column("mean_age", "steps", Real(|r| r.cell.metrics.mean_age.value), "Mean steps since an arrival."),
    Column("mean_age_se", "steps", Real(|r| r.cell.metrics.mean_age.se), SE),
    Column("max_age", "steps", Count(|r| r.cell.metrics.max_age), "Most steps since an arrival."),
    Column("stationary_age", "steps", Real(|r| r.cell.metrics.stationary_age), "The mean age in closed form."),
    Column("attempt_rate", "1/step", Real(|r| r.cell.metrics.attempt_rate), "Attempts a step."),
    Column("delivery_rate", "1/step", Real(|r| r.cell.metrics.delivery_rate), "Arrivals a step."),
    Column("quant_mse", "", Real(|r| r.cell.metrics.quant_mse), "Quantisation error of the packets that arrived."),
    Column("measured_steps", "steps", Count(|r| r.cell.metrics.measured_steps), "Steps scored, in all."),
    Column("measured_fraction", "", Real(|r| r.cell.metrics.measured_fraction),
        "`measured_steps` as a share of what they would be with no escape on the link."),
    Column("obs_var", "", Real(|r| r.cell.metrics.obs_var), "Pooled variance of the held-out observations."),
    Column("train_loss", "", Real(|r| r.train_loss), "The model's mean loss over its last epoch."),
    Column("val_loss", "", Real(|r| r.val_loss), "Its loss on the validation episodes."),
];

#[rustfmt::skip]
const EPISODE: &[Column<EpisodeRow>] = &[
    Column("episode", "", Count(|e| Some(e.episode)), "The episode's number, from 0."),
    Column("warmup_escaped", "", Flag(|e| e.warmup_escaped), "Whether it escaped in the warm-up."),
    Column("escaped", "", Flag(|e| e.escaped), "Whether it escaped on the link, or diverged."),
    Column("diverged", "", Flag(|e| e.diverged), "Whether its estimate stopped being finite."),
    Column("measured_steps", "steps", Count(|e| Some(e.measured_steps)), "Steps scored."),
    Column("est_mse", "", Real(|e| e.est_mse), "Mean squared error of the estimate, per component."),
    Column("mean_dist", "m", Real(|e| e.mean_dist), "Mean distance to the target."),
    Column("mean_dist_tail", "m", Real(|e| e.mean_dist_tail), "The same over its last quarter."),
    Column("mean_age", "steps", Real(|e| e.mean_age), "Mean steps since an arrival."),
    Column("delivery_rate", "1/step", Real(|e| e.delivery_rate), "Arrivals a step."),
];

#[rustfmt::skip]
const AGE: &[Column<AgeRow>] = &[
    Column("age", "steps", Count(|a| Some(a.age)), "Steps since an arrival."),
    Column("steps", "steps", Count(|a| Some(a.steps)), "Steps scored at this age."),
    Column("est_mse", "", Real(|a| Some(a.est_mse)), "Their mean squared error, per component."),
    Column("est_nmse", "", Real(|a| Some(a.est_nmse)), "`est_mse` over `obs_var`."),
];

#[rustfmt::skip]
const STEP: &[Column<TraceStep>] = &[
    Column("step", "steps", Count(|s| Some(s.step)), "The link's step, from 1."),
    Column("measured", "", Flag(|s| s.measured), "False in the link's warm-up."),
    Column("attempted", "", Flag(|s| s.attempted), "Whether a packet was sent."),
    Column("delivered", "", Flag(|s| s.delivered), "Whether it arrived."),
    Column("age", "steps", Count(|s| Some(s.age)), "Steps since an arrival."),
    Column("dist", "m", Real(|s| Some(s.dist.into())), "Distance to the target."),
    Column("est_mse", "", Real(|s| Some(s.est_mse.into())), "Mean squared error of the estimate, per component."),
];

fn scenario(cell: &Cell) -> Scenario {
    Scenario {
        seed: cell.int(Param::Seed),
        env: specs::env(cell),
        heldout_behaviour: specs::behaviour(cell, Param::HeldoutBehaviour),
        heldout_episodes: cell.int(Param::HeldoutEpisodes),
        warmup_steps: cell.int(Param::WarmupSteps),
        link_warmup_steps: cell.int(Param::LinkWarmupSteps),
        steps: cell.int(Param::Steps),
        ..Scenario::default()
    }
}

fn flight(cell: &Cell) -> kernel::Cell {
    let estimator = match cell.word(Param::Estimator) {
        "hold" => Estimator::Hold,
        "physics" => Estimator::Physics,
        _ => Estimator::Model,
    };
    kernel::Cell { episodes: cell.int(Param::Episodes), link: specs::link(cell), estimator, forecast: false }
}

fn extras(tables: &[&str]) -> Extras {
    Extras { episodes: tables.contains(&EPISODES), by_age: tables.contains(&BY_AGE), envelope: false }
}

impl Study for ClosedLoop {
    fn name(&self) -> &'static str {
        "closed-loop"
    }

    fn help(&self) -> &'static str {
        "The drone steers from an estimate that the link and an estimator keep up. Metrics cover the measured steps."
    }

    fn uses(&self, _: Param) -> bool {
        true
    }

    fn outcome(&self) -> Vec<Heading> {
        columns::headings(OUTCOME)
    }

    fn headline(&self) -> &'static str {
        "mean_dist_tail"
    }

    fn cell_tables(&self) -> Vec<(&'static str, Vec<Heading>)> {
        vec![(EPISODES, columns::headings(EPISODE)), (BY_AGE, columns::headings(AGE))]
    }

    fn demand(&self, cell: &Cell, tables: &[&'static str]) -> Demand {
        let (scenario, flight, extras) = (scenario(cell), flight(cell), extras(tables));
        if flight.link.channel.infeasible().is_some() {
            return Demand { own: 50_000.0, ..Demand::default() };
        }
        Demand {
            model: flight.estimator == Estimator::Model,
            shared: scenario.cost(flight.episodes),
            own: flight.cost(&scenario, Some(specs::shape(cell))),
            episodes: flight.episodes,
            table_rows: usize::from(extras.episodes) * flight.episodes + usize::from(extras.by_age) * scenario.steps,
            bytes: flight.memory(&scenario, extras),
        }
    }

    fn probe(&self, cell: &Cell, untrained: bool) -> Cell {
        // Even steering blind, the drone needs more than 40 steps to escape, and an escape would cut the work short.
        let steps = if untrained { 40 } else { 300 };
        let mut probe = cell.clone();
        for (param, most) in [
            (Param::Episodes, 256),
            (Param::HeldoutEpisodes, 256),
            (Param::WarmupSteps, 2000),
            (Param::LinkWarmupSteps, 0),
            (Param::Steps, steps),
        ] {
            probe[param] = Value::Int(cell.int::<i64>(param).min(most));
        }
        probe
    }

    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Vec<(&'static str, ArrayRef)>> {
        let extras = extras(tools.tables);
        let is_feasible = |flight: &kernel::Cell| flight.link.channel.infeasible().is_none();
        let flights: Vec<Vec<_>> =
            groups.iter().map(|group| group.cells.iter().map(flight).filter(is_feasible).collect()).collect();
        let flown =
            groups.iter().zip(&flights).filter(|(_, cells)| !cells.is_empty()).map(|(group, cells)| kernel::Group {
                scenario: scenario(&group.cells[0]),
                model: group.model,
                cells,
                extras,
                ..Default::default()
            });
        let mut outcomes = tools.engine.closed_loop(&flown.collect::<Vec<_>>(), tools.control)?.into_iter().flatten();

        let cells = groups.iter().flat_map(|group| group.cells.iter().map(|cell| (cell, group.model)));
        let rows = cells.map(|(cell, model)| Row {
            cell: match specs::link(cell).channel.infeasible() {
                Some(reason) => Outcome { status: Status::Infeasible(reason), ..Outcome::default() },
                None => outcomes.next().expect("an outcome for each cell flown"),
            },
            train_loss: model.and_then(|model| model.train_loss),
            val_loss: model.and_then(|model| model.val_loss),
        });
        let rows: Vec<_> = rows.collect();
        let mut arrays = columns::arrays(OUTCOME, &rows);
        if extras.episodes {
            arrays.push((EPISODES, columns::nested(EPISODE, rows.iter().map(|row| row.cell.episodes.as_slice()))));
        }
        if extras.by_age {
            arrays.push((BY_AGE, columns::nested(AGE, rows.iter().map(|row| row.cell.by_age.as_slice()))));
        }
        Ok(arrays)
    }

    fn trace(&self, cell: &Cell, model: Option<&Model>, episode: usize) -> Result<RecordBatch> {
        let (scenario, flight) = (scenario(cell), flight(cell));
        if episode >= flight.episodes {
            refuse!("--episode {episode}: the cell's episodes are numbered 0 to {}", flight.episodes - 1);
        }
        if let Some(reason) = flight.link.channel.infeasible() {
            refuse!("the cell is infeasible: {reason}");
        }
        let group = kernel::Group { scenario, model, cells: &[flight], ..Default::default() };
        let steps = match CpuEngine::new(InstructionSet::best()).trace(&group, episode, &Control::none())? {
            Ok(steps) => steps,
            Err(status) => {
                refuse!("episode {episode} never flew on the link: {}", columns::status(&status).1.unwrap_or_default())
            }
        };
        let mut table: Vec<_> =
            columns::arrays(STEP, &steps).into_iter().map(|(name, array)| (name.to_owned(), array)).collect();
        let mut add = |prefix: &str, names: &[&str], read: fn(&TraceStep) -> &[f32]| {
            for (index, name) in names.iter().enumerate() {
                let values = steps.iter().map(|step| Some(f64::from(read(step)[index])).filter(|x| x.is_finite()));
                table.push((format!("{prefix}{name}"), Arc::new(values.collect::<Float64Array>())));
            }
        };
        add("", scenario.env.observation_names(), |step| &step.truth);
        add("est_", scenario.env.observation_names(), |step| &step.estimate);
        add("", scenario.env.action_names(), |step| &step.action);
        Ok(RecordBatch::try_from_iter(table)?)
    }
}
