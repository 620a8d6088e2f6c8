//! The `closed-loop` and `tracking` studies: a link and an estimator keep up an estimate of the plant. In the first the
//! controller steers from it; in the second it only follows episodes that are replayed.

mod conventions;
mod outcome;
mod trace;

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::{ArrayRef, Float64Array, RecordBatch};
use wmsweep_analysis::conventions::Conventions;
use wmsweep_core::cost::CellCost;
use wmsweep_core::schema::{Cell, Columns, Declaration, Derivation, Heading, Stages, Value, intern};
use wmsweep_kernels::closed_loop::{EpisodeRow, Estimate, Extras, LoopCell, LoopGroup, LoopOutcome, Mode};
use wmsweep_kernels::horizon::HorizonCell;
use wmsweep_kernels::{CalibrationData, Context, Hardware, Model, Plant, Policy, Status};

use self::outcome::{AGE, CONTROL, DERIVATIONS, EPISODE, ESTIMATION, KNOT, LINK, SE, STEERED_EPISODE};
pub use self::trace::LENGTH_UNIT;
use super::columns::{self, Column, STATUS};
use super::model_facts::{self, MODEL, ModelFacts};
use super::simulation::{CellGroup, OR_EXCLUDE, Simulation, Tools};
use crate::params::{Choose, param, stage};
use crate::plants::{PlantCell, Plants};
use crate::specs;
use crate::stages::Inputs;
use wmsweep_core::error::refuse;
use wmsweep_core::store::RESULTS;

pub struct OverLink(Mode);

pub const CLOSED_LOOP: OverLink = OverLink(Mode::ClosedLoop);
pub const TRACKING: OverLink = OverLink(Mode::Tracking);

const EPISODES: &str = "episodes";
const BY_AGE: &str = "by_age";
const ENVELOPE: &str = "envelope";
/// The most rows of a cell's envelope: eight knots at each of 32 ages.
const KNOTS: usize = 256;

/// What a cell simulates, or why it is infeasible.
fn loop_cell(cell: PlantCell) -> Result<LoopCell, String> {
    let task = LoopCell {
        episodes: cell.int(param::EPISODES),
        link: specs::link(cell)?,
        estimator: cell.chosen(param::ESTIMATOR),
        forecast: cell[param::FORECAST] == Value::Flag(true),
    };
    specs::unrecordable(cell).map_or(Ok(task), Err)
}

/// The column `name`, which holds one of the plants' own metrics or its standard error.
fn plant_metric(name: &str, cells: &[PlantCell], outcomes: &[LoopOutcome]) -> ArrayRef {
    let value = |(cell, outcome): (&PlantCell, &LoopOutcome)| {
        let mut metrics = cell.plant.plant.metrics.iter().zip(&outcome.plant_metrics);
        let read =
            |((metric, _), &Estimate { value, se }): (&(String, _), &Estimate)| match name.strip_prefix(metric)? {
                "" => value,
                "_se" => se,
                _ => None,
            };
        metrics.find_map(read).filter(|value| value.is_finite())
    };
    Arc::new(cells.iter().zip(outcomes).map(value).collect::<Float64Array>())
}

/// `headings` without the drone's unit of length, if the grid has another plant.
fn with_known_units(mut headings: Vec<Heading>, plants: &Plants) -> Vec<Heading> {
    if plants.used().any(|plant| plant.built_in.is_none()) {
        headings.iter_mut().filter(|heading| heading.unit == "m").for_each(|heading| heading.unit = "");
    }
    headings
}

fn has_trigger(task: &LoopCell) -> bool {
    matches!(task.link.policy, Policy::Feedback { trigger: Some(_), .. })
}

fn extras(tables: &[&str]) -> Extras {
    Extras {
        episodes: tables.contains(&EPISODES),
        by_age: tables.contains(&BY_AGE),
        envelope: tables.contains(&ENVELOPE),
    }
}

impl OverLink {
    fn steers(&self) -> bool {
        self.0 == Mode::ClosedLoop
    }

    fn metrics(&self) -> [&'static [Column<LoopOutcome>]; 3] {
        [ESTIMATION, if self.steers() { CONTROL } else { &[] }, LINK]
    }

    fn episode_columns(&self) -> [&'static [Column<EpisodeRow>]; 2] {
        [EPISODE, if self.steers() { STEERED_EPISODE } else { &[] }]
    }

    /// `tasks` are those of `cells`, which are feasible and share their stages.
    fn group<'a>(
        &self,
        cells: &[PlantCell],
        tasks: &'a [LoopCell],
        model: Option<&'a Model>,
        extras: Extras,
    ) -> LoopGroup<'a> {
        let calibration = tasks.iter().position(has_trigger).map(|index| specs::calibration(cells[index]));
        LoopGroup { mode: self.0, scenario: specs::scenario(cells[0]), model, calibration, cells: tasks, extras }
    }
}

impl Simulation for OverLink {
    fn name(&self) -> &'static str {
        if self.steers() { "closed-loop" } else { "tracking" }
    }

    fn help(&self) -> &'static str {
        if self.steers() {
            "The controller steers from an estimate that the link and an estimator keep up. Metrics cover the measured steps."
        } else {
            "Episodes with full information are replayed over the link, so that the estimate cannot move the truth."
        }
    }

    fn uses(&self, declared: &Declaration) -> bool {
        // What steers the closed loop is a controller, and never an agent.
        !(matches!(declared.param, param::REENCODE_EVERY | param::THRESHOLD | param::EPSILON | param::TAIL_AGE)
            || self.steers() && declared.feeds.overlaps(stage::AGENT))
    }

    fn check(&self, cell: PlantCell) -> Result<()> {
        let name = cell.plant.name;
        ensure!(
            cell.plant.plant.has_controller() || !self.steers(),
            "the closed loop needs a controller, and `env` \"{name}\" has none; use the tracking study, {OR_EXCLUDE}"
        );
        ensure!(
            cell.plant.plant.has_cost() || !self.steers(),
            "the closed loop needs a `cost` under [task], and `env` \"{name}\" has none; add one, use the tracking study, \
             {OR_EXCLUDE}"
        );
        Ok(())
    }

    fn outcome(&self, plants: &Plants) -> Vec<Heading> {
        let metrics = with_known_units(self.metrics().map(columns::headings).concat(), plants);
        [columns::headings(STATUS), metrics, self.added_columns(plants, RESULTS), columns::headings(MODEL)].concat()
    }

    fn plant_columns(&self, plant: &Plant, table: &str) -> Vec<Heading> {
        let of_metric = |(name, _): &(String, _)| {
            let help = "One of the plant's [metrics]: its mean over the measured steps.";
            [Heading::real(intern(name), help), Heading::real(intern(&format!("{name}_se")), SE)]
        };
        plant.metrics.iter().filter(|_| table == RESULTS).flat_map(of_metric).collect()
    }

    fn derivations(&self) -> &'static [Derivation] {
        if self.steers() { DERIVATIONS } else { &model_facts::DERIVATIONS }
    }

    fn conventions(&self, plants: &Plants) -> Conventions {
        let metrics = plants.used().flat_map(|plant| &plant.metrics);
        conventions::of(self.steers(), metrics.map(|(name, _)| name.as_str()))
    }

    fn cell_tables(&self, plants: &Plants) -> Vec<(&'static str, Vec<Heading>)> {
        let episodes = with_known_units(self.episode_columns().map(columns::headings).concat(), plants);
        vec![(EPISODES, episodes), (BY_AGE, columns::headings(AGE)), (ENVELOPE, columns::headings(KNOT))]
    }

    fn cost(&self, cell: PlantCell, tables: &[&'static str], hardware: Hardware) -> (Inputs, CellCost) {
        let Ok(task) = loop_cell(cell) else { return (Inputs::default(), CellCost::BOOKKEEPING) };
        let LoopCell { episodes, estimator, forecast, link } = task;
        let scenario = specs::scenario(cell);
        let extras = extras(tables);
        let calibrated = has_trigger(&task);
        let model = estimator.uses_model().then(|| specs::shape(cell));
        let curve = HorizonCell { estimator, bits: link.bits, reencode_every: 1, threshold: 0.0 };
        let if_so = |wanted: bool, amount: f64| if wanted { amount } else { 0.0 };
        let rows =
            [(extras.episodes, episodes), (extras.by_age, scenario.steps), (extras.envelope && calibrated, KNOTS)];
        let stage_if = |wanted: bool, stage: Stages| if wanted { stage } else { Stages::NONE };
        let cost = CellCost {
            needs: Vec::new(),
            stages: stage::AGENT
                .and(stage::SCENARIO)
                .and(stage_if(forecast, stage::CURVE))
                .and(stage_if(calibrated, stage::CALIBRATION)),
            shared: scenario.cost(episodes),
            kept: hardware.roll_out_cost(
                if_so(forecast, curve.cost(&scenario, model))
                    + if_so(calibrated, CalibrationData::cost(&scenario, model)),
            ),
            own: hardware.cell_cost(&task, &scenario, model),
            episodes,
            table_rows: rows.iter().map(|&(wanted, rows)| usize::from(wanted) * rows).sum(),
            bytes: task.memory(&scenario, extras)
                + if_so(forecast, curve.memory(&scenario))
                + if_so(calibrated, CalibrationData::memory(&scenario)),
            held: task.tally_memory(&scenario, extras),
        };
        let agent = if calibrated { specs::agent(cell) } else { specs::acting_agent(cell) };
        (Inputs { model: model.is_some(), agent }, cost)
    }

    fn probe(&self, cell: &Cell, untrained: bool) -> Cell {
        // Even steering blind, the drone needs more than 40 steps to escape, and an escape would cut the work short.
        let steps = if untrained && self.steers() { 40 } else { 300 };
        let sizes = [
            (param::EPISODES, 256),
            (param::HELDOUT_EPISODES, 256),
            (param::WARMUP_STEPS, 2000),
            (param::LINK_WARMUP_STEPS, 0),
            (param::STEPS, steps),
        ];
        // What the engine keeps is not timed, so it is made small or the same for all probes.
        let kept = [(param::MODEL_SEED, 0), (param::WINDOWS, 1), (param::MAX_HORIZON, 1)];
        specs::capped(&specs::capped(cell, &sizes), &kept)
    }

    fn compute(&self, groups: &[CellGroup], tools: &Tools) -> Result<Columns> {
        // Infeasible cells share nothing, so no group has both kinds.
        let extras = extras(tools.tables);
        let facts = ModelFacts::of_groups(groups, tools)?;
        let checked = |cell: PlantCell, facts: &ModelFacts| facts.check(cell).and_then(|()| loop_cell(cell));
        let feasible = |(group, facts): (&CellGroup, _)| group.cells.iter().map(|&cell| checked(cell, facts)).collect();
        let tasks: Vec<Result<Vec<_>, _>> = groups.iter().zip(&facts).map(feasible).collect();
        let simulated = groups
            .iter()
            .zip(&tasks)
            .filter_map(|(group, tasks)| Some(self.group(&group.cells, tasks.as_ref().ok()?, group.model, extras)));
        let mut simulated =
            tools.engine.closed_loop(&simulated.collect::<Vec<_>>(), tools.context)?.into_iter().flatten();
        let outcome = |(cell, facts)| match checked(cell, facts) {
            Ok(_) => simulated.next().expect("an outcome for each feasible cell"),
            Err(reason) => LoopOutcome { status: Status::Infeasible(reason), ..LoopOutcome::default() },
        };
        let cells =
            groups.iter().zip(&facts).flat_map(|(group, facts)| group.cells.iter().map(move |&cell| (cell, facts)));
        let outcomes: Vec<_> = cells.clone().map(outcome).collect();
        let cells: Vec<_> = cells.map(|(cell, _)| cell).collect();

        let rows = outcomes.iter();
        let metrics = self.metrics().map(|columns| columns::arrays(columns, rows.clone())).concat();
        let added = self.added_columns(tools.plants, RESULTS);
        let plant_metrics = added.iter().map(|it| (it.name, plant_metric(it.name, &cells, &outcomes))).collect();
        let mut arrays = [
            columns::arrays(STATUS, rows.clone().map(|row| &row.status)),
            metrics,
            plant_metrics,
            ModelFacts::arrays(&facts, groups),
        ]
        .concat();
        if extras.episodes {
            let table = self
                .episode_columns()
                .map(|columns| columns::arrays(columns, rows.clone().flat_map(|row| &row.episodes)));
            arrays.push((EPISODES, columns::lists(table.concat(), rows.clone().map(|row| row.episodes.len()))));
        }
        if extras.by_age {
            arrays.push((BY_AGE, columns::nested(AGE, rows.clone().map(|row| row.by_age.as_slice()))));
        }
        if extras.envelope {
            let knots = rows.map(|row| row.coverage.as_ref().map_or(&[][..], |coverage| &coverage.rows));
            arrays.push((ENVELOPE, columns::nested(KNOT, knots)));
        }
        Ok(arrays)
    }

    fn trace(&self, cell: PlantCell, model: Option<&Model>, episode: usize, context: &Context) -> Result<RecordBatch> {
        let tasks = match loop_cell(cell) {
            Ok(task) => [LoopCell { forecast: false, ..task }],
            Err(reason) => refuse!("the cell is infeasible: {reason}"),
        };
        trace::trace(&self.group(std::slice::from_ref(&cell), &tasks, model, Extras::default()), episode, context)
    }
}
