//! The `horizon` study: for how many steps does an estimate stay good without a packet?

use anyhow::Result;
use arrow::array::ArrayRef;
use wmsweep_analysis::conventions::{Conventions, Curve, Role};
use wmsweep_core::cost::CellCost;
use wmsweep_core::schema::{Cell, Columns, Declaration, Derivation, Heading, intern};
use wmsweep_kernels::horizon::{CurveRow, HorizonCell, HorizonGroup, HorizonOutcome};
use wmsweep_kernels::{Hardware, Plant, Status};

use super::columns::Read::{Count, Flag, Real, Text};
use super::columns::{self, Column, OBS_VAR, STATUS};
use super::model_facts::{self, MODEL, ModelFacts};
use super::simulation::{CellGroup, Simulation, Tools, tests_a_model};
use crate::params::{Choose, param, stage};
use crate::plants::{PlantCell, Plants};
use crate::specs;
use crate::stages::Inputs;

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

/// The columns of the example roll-out, of which each state has one.
const EXAMPLES: [Example; 2] = [
    Example {
        prefix: "true_",
        read: |row| &row.truth,
        help: "The truth in the first window, if the grid has a plant with this component.",
    },
    Example { prefix: "est_", read: |row| &row.estimate, help: "Its estimate." },
];

struct Example {
    prefix: &'static str,
    read: fn(&CurveRow) -> &[f32],
    help: &'static str,
}

fn roll_out(cell: PlantCell) -> HorizonCell {
    HorizonCell {
        estimator: cell.chosen(param::ESTIMATOR),
        bits: cell.int(param::BITS),
        reencode_every: cell.int(param::REENCODE_EVERY),
        threshold: cell.real(param::THRESHOLD),
    }
}

/// The `curves` table of `cells`, with these columns of the example roll-out.
fn curves(cells: &[PlantCell], outcomes: &[HorizonOutcome], examples: &[Heading]) -> ArrayRef {
    let mut table = columns::arrays(CURVE, outcomes.iter().flat_map(|outcome| &outcome.curve));
    for &Heading { name, .. } in examples {
        let example = EXAMPLES.iter().find(|example| name.starts_with(example.prefix)).expect("a column of an example");
        let values = cells.iter().zip(outcomes).flat_map(|(cell, outcome)| {
            let index = cell.plant.plant.states.iter().position(|state| *state == name[example.prefix.len()..]);
            outcome.curve.iter().map(move |row| Some((example.read)(row)[index?]))
        });
        table.push((name, columns::component(values)));
    }
    columns::lists(table, outcomes.iter().map(|outcome| outcome.curve.len()))
}

impl Simulation for Horizon {
    fn name(&self) -> &'static str {
        "horizon"
    }

    fn help(&self) -> &'static str {
        "An estimator is rolled out along held-out windows with their recorded actions, and gets no packet."
    }

    fn uses(&self, declared: &Declaration) -> bool {
        tests_a_model(declared)
            || declared.feeds.overlaps(stage::CURVE)
            || matches!(declared.param, param::MAX_HORIZON | param::THRESHOLD)
    }

    fn outcome(&self, _: &Plants) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME), columns::headings(MODEL)].concat()
    }

    fn derivations(&self) -> &'static [Derivation] {
        &model_facts::DERIVATIONS
    }

    fn conventions(&self, _: &Plants) -> Conventions {
        let error = Curve { condition: Some("step>0".into()), ..Curve::new(&["nmse"], "step") };
        let paths = [["true_x", "est_x"], ["true_omega", "est_omega"]];
        let paths = paths.map(|pair| Curve { one_seed: true, ..Curve::new(&pair, "step") });
        Conventions::default()
            .with(["horizon"], Role::Headline)
            .with(["horizon"], Role::Censored)
            // A horizon of 1 stands for any crossing up to the first step.
            .with(["horizon"], Role::Floor(1.0))
            .with(["tolerable_loss"], Role::RisesWith("horizon".into()))
            .with(["horizon", "tolerable_loss"], Role::HigherIsBetter)
            .with(["threshold"], Role::ReadsCurves)
            .with_table("curves", [error].into_iter().chain(paths))
    }

    fn cell_tables(&self, plants: &Plants) -> Vec<(&'static str, Vec<Heading>)> {
        vec![(CURVES, [columns::headings(CURVE), self.added_columns(plants, CURVES)].concat())]
    }

    fn plant_columns(&self, plant: &Plant, table: &str) -> Vec<Heading> {
        let of_state = |state| EXAMPLES.map(|it| Heading::real(intern(&format!("{}{state}", it.prefix)), it.help));
        plant.states.iter().filter(|_| table == CURVES).flat_map(of_state).collect()
    }

    fn cost(&self, cell: PlantCell, tables: &[&'static str], hardware: Hardware) -> (Inputs, CellCost) {
        if specs::unrecordable(cell).is_some() {
            return (Inputs::default(), CellCost::BOOKKEEPING);
        }
        let scenario = specs::scenario(cell);
        let roll_out = roll_out(cell);
        let table_rows = if tables.contains(&CURVES) { scenario.max_horizon + 1 } else { 0 };
        let cost = CellCost {
            stages: stage::AGENT.and(stage::SCENARIO).and(stage::CURVE),
            shared: 2.0 * scenario.cost(0) + hardware.roll_out_cost(roll_out.cost(&scenario, Some(specs::shape(cell)))),
            own: CellCost::BOOKKEEPING.own * (1.0 + table_rows as f64),
            episodes: CellCost::ALONE,
            table_rows,
            bytes: roll_out.memory(&scenario),
            ..CellCost::BOOKKEEPING
        };
        (Inputs { model: roll_out.estimator.uses_model(), agent: specs::acting_agent(cell) }, cost)
    }

    fn probe(&self, cell: &Cell, _: bool) -> Cell {
        specs::capped(
            cell,
            &[
                (param::HELDOUT_EPISODES, 64),
                (param::WARMUP_STEPS, 2000),
                (param::STEPS, 500),
                (param::WINDOWS, 288),
                (param::MAX_HORIZON, 100),
            ],
        )
    }

    fn compute(&self, groups: &[CellGroup], tools: &Tools) -> Result<Columns> {
        let with_curves = tools.tables.contains(&CURVES);
        let facts = ModelFacts::of_groups(groups, tools)?;
        let mut outcomes = Vec::new();
        for (&CellGroup { ref cells, model }, facts) in groups.iter().zip(&facts) {
            let infeasible = |cell| specs::unrecordable(cell).or_else(|| facts.check(cell).err());
            if infeasible(cells[0]).is_none() {
                let roll_outs: Vec<_> = cells.iter().copied().map(roll_out).collect();
                let group =
                    HorizonGroup { scenario: specs::scenario(cells[0]), model, cells: &roll_outs, curves: with_curves };
                outcomes.extend(tools.engine.horizon(&group, tools.context)?);
            } else {
                let reasons =
                    cells.iter().map(|&cell| infeasible(cell).expect("infeasible cells have groups of their own"));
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
            let cells: Vec<_> = groups.iter().flat_map(|group| group.cells.iter().copied()).collect();
            arrays.push((CURVES, curves(&cells, &outcomes, &self.added_columns(tools.plants, CURVES))));
        }
        Ok(arrays)
    }
}
