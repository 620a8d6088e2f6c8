//! The `closed-loop` and `tracking` studies: a link and an estimator keep up an estimate of the plant. In the first the
//! controller steers from it; in the second it only follows episodes that are replayed.

mod outcome;
mod trace;

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use wmsweep_kernels::closed_loop::{self as kernel, EpisodeRow, Extras, LoopOutcome, Mode};
use wmsweep_kernels::{CalibrationData, Context as EngineContext, Estimator, Hardware, Model, Policy, Status, horizon};

use self::outcome::{AGE, CONTROL, DERIVATIONS, EPISODE, ESTIMATION, KNOT, LINK, STEERED_EPISODE};
use super::columns::{self, Column, Heading, Named, STATUS};
use super::rules::OR_EXCLUDE;
use super::weights::{self, MODEL, ModelFacts};
use super::{Demand, Derivation, Group, Study, Tools, specs};
use crate::error::refuse;
use crate::params::Facts;
use crate::params::{Cell, Param, Stage, Value};

pub struct OverLink(Mode);

pub const CLOSED_LOOP: OverLink = OverLink(Mode::ClosedLoop);
pub const TRACKING: OverLink = OverLink(Mode::Tracking);

const EPISODES: &str = "episodes";
const BY_AGE: &str = "by_age";
const ENVELOPE: &str = "envelope";
/// The most rows of a cell's envelope: eight knots at each of 32 ages.
const KNOTS: usize = 256;

/// What a cell flies, or why it is infeasible.
fn flight(cell: &Cell) -> Result<kernel::LoopCell, String> {
    let (link, estimator) = (specs::link(cell)?, specs::estimator(cell));
    let flight = kernel::LoopCell {
        episodes: cell.int(Param::Episodes),
        link,
        estimator,
        forecast: cell[Param::Forecast] == Value::Flag(true),
    };
    specs::unrecordable(cell).map_or(Ok(flight), Err)
}

fn has_trigger(flight: &kernel::LoopCell) -> bool {
    matches!(flight.link.policy, Policy::Feedback { trigger: Some(_), .. })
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

    /// `flights` are those of `cells`, which are feasible and share their stages.
    fn group<'a>(
        &self,
        cells: &[Cell],
        flights: &'a [kernel::LoopCell],
        model: Option<&'a Model>,
        extras: Extras,
    ) -> kernel::LoopGroup<'a> {
        let calibration = flights.iter().position(has_trigger).map(|index| specs::calibration(&cells[index]));
        kernel::LoopGroup {
            mode: self.0,
            scenario: specs::scenario(&cells[0]),
            model,
            calibration,
            cells: flights,
            extras,
        }
    }
}

impl Study for OverLink {
    fn name(&self) -> &'static str {
        if self.steers() { "closed-loop" } else { "tracking" }
    }

    fn help(&self) -> &'static str {
        if self.steers() {
            "The drone steers from an estimate that the link and an estimator keep up. Metrics cover the measured steps."
        } else {
            "Episodes with full information are replayed over the link, so that the estimate cannot move the truth."
        }
    }

    fn uses(&self, param: Param) -> bool {
        use Param::{Epsilon, ReencodeEvery, TailAge, Threshold};
        // No plant with a controller has an agent.
        !(matches!(param, ReencodeEvery | Threshold | Epsilon | TailAge)
            || self.steers() && param.feeds(&[Stage::Agent]))
    }

    fn check(&self, cell: &Cell) -> Result<()> {
        let Facts { name, controlled, .. } = *cell.plant();
        ensure!(
            controlled || !self.steers(),
            "the closed loop needs a controller, and `env` \"{name}\" has none; use the tracking study, {OR_EXCLUDE}"
        );
        Ok(())
    }

    fn outcome(&self) -> Vec<Heading> {
        [columns::headings(STATUS), self.metrics().map(columns::headings).concat(), columns::headings(MODEL)].concat()
    }

    fn derivations(&self) -> &'static [Derivation] {
        if self.steers() { DERIVATIONS } else { &weights::DERIVATIONS }
    }

    fn headline(&self) -> &'static str {
        if self.steers() { "cost" } else { "est_nmse" }
    }

    fn cell_tables(&self, _: &[&Facts]) -> Vec<(&'static str, Vec<Heading>)> {
        let episodes = self.episode_columns().map(columns::headings).concat();
        vec![(EPISODES, episodes), (BY_AGE, columns::headings(AGE)), (ENVELOPE, columns::headings(KNOT))]
    }

    fn demand(&self, cell: &Cell, tables: &[&'static str], hardware: Hardware) -> Demand {
        use Stage::{Agent, Calibration, Curve, Scenario};
        let Ok(flight) = flight(cell) else { return Demand::BOOKKEEPING };
        let kernel::LoopCell { episodes, estimator, forecast, link } = flight;
        let (scenario, extras, calibrated) = (specs::scenario(cell), extras(tables), has_trigger(&flight));
        let model = (estimator == Estimator::Model).then(|| specs::shape(cell));
        let curve = horizon::HorizonCell { estimator, bits: link.bits, reencode_every: 1, threshold: 0.0 };
        let if_so = |wanted: bool, amount: f64| if wanted { amount } else { 0.0 };
        let rows =
            [(extras.episodes, episodes), (extras.by_age, scenario.steps), (extras.envelope && calibrated, KNOTS)];
        Demand {
            model: model.is_some(),
            agent: if calibrated { specs::agent(cell) } else { specs::acting_agent(cell) },
            stages: match (forecast, calibrated) {
                (false, false) => &[Agent, Scenario],
                (true, false) => &[Agent, Scenario, Curve],
                (false, true) => &[Agent, Scenario, Calibration],
                (true, true) => &[Agent, Scenario, Curve, Calibration],
            },
            shared: scenario.cost(episodes),
            kept: hardware.roll_out_cost(
                if_so(forecast, curve.cost(&scenario, model))
                    + if_so(calibrated, CalibrationData::cost(&scenario, model)),
            ),
            own: hardware.cell_cost(&flight, &scenario, model),
            episodes,
            table_rows: rows.iter().map(|&(wanted, rows)| usize::from(wanted) * rows).sum(),
            bytes: flight.memory(&scenario, extras)
                + if_so(forecast, curve.memory(&scenario))
                + if_so(calibrated, CalibrationData::memory(&scenario)),
            held: flight.tally_memory(&scenario, extras),
        }
    }

    fn probe(&self, cell: &Cell, untrained: bool) -> Cell {
        use Param::*;
        // Even steering blind, the drone needs more than 40 steps to escape, and an escape would cut the work short.
        let steps = if untrained && self.steers() { 40 } else { 300 };
        let sizes =
            [(Episodes, 256), (HeldoutEpisodes, 256), (WarmupSteps, 2000), (LinkWarmupSteps, 0), (Steps, steps)];
        // What the engine keeps is not timed, so it is made small or the same for all probes.
        let kept = [(ModelSeed, 0), (Windows, 1), (MaxHorizon, 1)];
        specs::capped(&specs::capped(cell, &sizes), &kept)
    }

    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Named> {
        // Infeasible cells share nothing, so no group has both kinds.
        let extras = extras(tools.tables);
        let facts = ModelFacts::of_groups(groups, tools)?;
        let checked = |cell: &Cell, facts: &ModelFacts| facts.check(cell).and_then(|()| flight(cell));
        let feasible = |(group, facts): (&Group, _)| group.cells.iter().map(|cell| checked(cell, facts)).collect();
        let flights: Vec<Result<Vec<_>, _>> = groups.iter().zip(&facts).map(feasible).collect();
        let flown = groups
            .iter()
            .zip(&flights)
            .filter_map(|(group, flights)| Some(self.group(group.cells, flights.as_ref().ok()?, group.model, extras)));
        let mut flown = tools.engine.closed_loop(&flown.collect::<Vec<_>>(), tools.context)?.into_iter().flatten();
        let outcome = |(cell, facts)| match checked(cell, facts) {
            Ok(_) => flown.next().expect("an outcome for each cell flown"),
            Err(reason) => LoopOutcome { status: Status::Infeasible(reason), ..LoopOutcome::default() },
        };
        let cells =
            groups.iter().zip(&facts).flat_map(|(group, facts)| group.cells.iter().map(move |cell| (cell, facts)));
        let outcomes: Vec<_> = cells.map(outcome).collect();

        let rows = outcomes.iter();
        let metrics = self.metrics().map(|columns| columns::arrays(columns, rows.clone())).concat();
        let mut arrays =
            [columns::arrays(STATUS, rows.clone().map(|row| &row.status)), metrics, ModelFacts::arrays(&facts, groups)]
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

    fn trace(
        &self,
        cell: &Cell,
        model: Option<&Model>,
        episode: usize,
        context: &EngineContext,
    ) -> Result<RecordBatch> {
        let flights = match flight(cell) {
            Ok(flight) => [kernel::LoopCell { forecast: false, ..flight }],
            Err(reason) => refuse!("the cell is infeasible: {reason}"),
        };
        trace::trace(&self.group(std::slice::from_ref(cell), &flights, model, Extras::default()), episode, context)
    }
}
