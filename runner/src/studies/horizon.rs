//! The `horizon` study: for how many steps does an estimate stay good without a packet?

use std::sync::LazyLock;

use anyhow::Result;
use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use wmsweep_kernels::horizon::{self as kernel, CurveRow, HorizonOutcome};
use wmsweep_kernels::{Estimator, Hardware, Status};

use super::columns::Read::{Count, Flag, Real, Text};
use super::columns::{self, Column, Heading, Named, OBS_VAR, STATUS};
use super::weights::{self, MODEL, ModelFacts};
use super::{Demand, Derivation, Group, Study, Tools, specs};
use crate::params::Facts;
use crate::params::{Cell, Param, Stage};

pub struct Horizon;

const CURVES: &str = "curves";

#[rustfmt::skip]
const OUTCOME: &[Column<HorizonOutcome>] = &[
    Column("horizon", "steps", Real(|o| o.horizon),
        "Where the NMSE first crosses `threshold`, linear between steps; `max_horizon` if it never does."),
    Column("censored", "", Flag(|o| o.censored), "Whether it never does, so that `horizon` is a lower bound."),
    Column("tolerable_loss", "", Real(|o| o.tolerable_loss),
        "The independent loss at which 1% of the steps are older than `horizon`."),
    Column("first_nmse", "", Real(|o| o.first_nmse), "The NMSE after one step."),
    Column("peak_nmse", "", Real(|o| o.peak_nmse), "The highest NMSE, if all are finite."),
    Column("exploded", "", Flag(|o| o.exploded), "Whether the NMSE passed 1000, or stopped being finite after the crossing."),
    Column("growth_shape", "", Text(|o| o.growth_shape),
        "`accelerating`, `saturating`, `linear`, `mildly saturating` or `undetermined`."),
    Column("growth_drop", "", Real(|o| o.growth_drop), "The share by which the curve's slope falls after its peak."),
    Column("growth_gain", "", Real(|o| o.growth_gain), "The peak slope over the first, if that is positive."),
    Column("latent_drift", "", Real(|o| o.latent_drift),
        "How far the latent state lies from the mean of real ones, in standard deviations; the mean over steps."),
    Column("obs_var", "", Real(|o| o.obs_var), OBS_VAR),
];

#[rustfmt::skip]
const CURVE: &[Column<CurveRow>] = &[
    Column("step", "steps", Count(|c| Some(c.step)), "Steps since the start of the window."),
    Column("nmse", "", Real(|c| c.nmse), "The NMSE over all windows; at step 0, the quantisation error."),
    Column("running_nmse", "", Real(|c| c.running_nmse), "Its mean over steps 1 to this one."),
    Column("latent_drift", "", Real(|c| c.latent_drift), "The latent drift at this step."),
];

/// A column of the example roll-out.
struct Example {
    name: String,
    component: &'static str,
    read: fn(&CurveRow) -> &[f32],
    help: &'static str,
}

/// The truth and the estimate of each component that some plant has.
static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let mut examples: Vec<Example> = Vec::new();
    for &component in Facts::all().iter().flat_map(|plant| &plant.observation) {
        if examples.iter().all(|example| example.component != component) {
            let help = "The truth in the first window, if the grid has a plant with this component.";
            examples.push(Example { name: format!("true_{component}"), component, read: |row| &row.truth, help });
            let help = "Its estimate.";
            examples.push(Example { name: format!("est_{component}"), component, read: |row| &row.estimate, help });
        }
    }
    examples
});

fn roll_out(cell: &Cell) -> kernel::HorizonCell {
    kernel::HorizonCell {
        estimator: specs::estimator(cell),
        bits: cell.int(Param::Bits),
        reencode_every: cell.int(Param::ReencodeEvery),
        threshold: cell.real(Param::Threshold),
    }
}

fn curves<'a>(cells: impl Iterator<Item = &'a Cell> + Clone, outcomes: &[HorizonOutcome]) -> ArrayRef {
    let mut table = columns::arrays(CURVE, outcomes.iter().flat_map(|outcome| &outcome.curve));
    for example in EXAMPLES.iter() {
        let values = cells.clone().zip(outcomes).flat_map(|(cell, outcome)| {
            let index = cell.plant().observation.iter().position(|&name| name == example.component);
            outcome.curve.iter().map(move |row| Some((example.read)(row)[index?]))
        });
        table.push((&example.name, columns::component(values)));
    }
    columns::lists(table, outcomes.iter().map(|outcome| outcome.curve.len()))
}

impl Study for Horizon {
    fn name(&self) -> &'static str {
        "horizon"
    }

    fn help(&self) -> &'static str {
        "An estimator is rolled out along held-out windows with their recorded actions, and gets no packet."
    }

    fn uses(&self, param: Param) -> bool {
        super::tests_a_model(param)
            || param.feeds(&[Stage::Curve])
            || matches!(param, Param::MaxHorizon | Param::Threshold)
    }

    fn outcome(&self) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME), columns::headings(MODEL)].concat()
    }

    fn derivations(&self) -> &'static [Derivation] {
        &weights::DERIVATIONS
    }

    fn headline(&self) -> &'static str {
        "horizon"
    }

    fn cell_tables(&self, plants: &[&Facts]) -> Vec<(&'static str, Vec<Heading>)> {
        let occurs = |example: &&Example| plants.iter().any(|plant| plant.observation.contains(&example.component));
        let heading = |example: &'static Example| Heading {
            name: &example.name,
            unit: "",
            help: example.help,
            data_type: DataType::Float64,
        };
        vec![(
            CURVES,
            columns::headings(CURVE).into_iter().chain(EXAMPLES.iter().filter(occurs).map(heading)).collect(),
        )]
    }

    fn demand(&self, cell: &Cell, tables: &[&'static str], hardware: Hardware) -> Demand {
        if specs::unrecordable(cell).is_some() {
            return Demand::BOOKKEEPING;
        }
        let (scenario, roll_out) = (specs::scenario(cell), roll_out(cell));
        let table_rows = if tables.contains(&CURVES) { scenario.max_horizon + 1 } else { 0 };
        Demand {
            model: roll_out.estimator == Estimator::Model,
            agent: specs::acting_agent(cell),
            stages: &[Stage::Agent, Stage::Scenario, Stage::Curve],
            shared: 2.0 * scenario.cost(0) + hardware.roll_out_cost(roll_out.cost(&scenario, Some(specs::shape(cell)))),
            kept: 0.0,
            own: Demand::BOOKKEEPING.own * (1.0 + table_rows as f64),
            episodes: Demand::ALONE,
            table_rows,
            bytes: roll_out.memory(&scenario),
            held: 0.0,
        }
    }

    fn probe(&self, cell: &Cell, _: bool) -> Cell {
        use Param::{HeldoutEpisodes, MaxHorizon, Steps, WarmupSteps, Windows};
        specs::capped(
            cell,
            &[(HeldoutEpisodes, 64), (WarmupSteps, 2000), (Steps, 500), (Windows, 288), (MaxHorizon, 100)],
        )
    }

    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Named> {
        let (with_curves, mut outcomes) = (tools.tables.contains(&CURVES), Vec::new());
        let facts = ModelFacts::of_groups(groups, tools)?;
        for (&Group { cells, model }, facts) in groups.iter().zip(&facts) {
            let infeasible = |cell| specs::unrecordable(cell).or_else(|| facts.check(cell).err());
            if infeasible(&cells[0]).is_none() {
                let (scenario, cells) = (specs::scenario(&cells[0]), cells.iter().map(roll_out).collect::<Vec<_>>());
                outcomes.extend(tools.engine.horizon(
                    &kernel::HorizonGroup { scenario, model, cells: &cells, curves: with_curves },
                    tools.context,
                )?);
            } else {
                let reasons =
                    cells.iter().map(|cell| infeasible(cell).expect("infeasible cells have groups of their own"));
                outcomes.extend(
                    reasons.map(|reason| HorizonOutcome {
                        status: Status::Infeasible(reason),
                        ..HorizonOutcome::default()
                    }),
                );
            }
        }
        let status = columns::arrays(STATUS, outcomes.iter().map(|outcome| &outcome.status));
        let mut arrays =
            [status, columns::arrays(OUTCOME, outcomes.iter()), ModelFacts::arrays(&facts, groups)].concat();
        if with_curves {
            arrays.push((CURVES, curves(groups.iter().flat_map(|group| group.cells), &outcomes)));
        }
        Ok(arrays)
    }
}
