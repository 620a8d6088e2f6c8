//! The `uncertainty` study: does a Gaussian model know when it is wrong, and by how much?

use anyhow::{Result, ensure};
use wmsweep_analysis::conventions::{Conventions, Role};
use wmsweep_core::cost::CellCost;
use wmsweep_core::schema::{Cell, Columns, Declaration, Derivation, Heading};
use wmsweep_kernels::uncertainty::{UncertaintyCell, UncertaintyOutcome, WINDOW};
use wmsweep_kernels::{Hardware, Model, ModelKind, Status};

use super::columns::Read::{Real, Text};
use super::columns::{self, Column, OBS_VAR, STATUS};
use super::model_facts::{self, MODEL, ModelFacts};
use super::simulation::{CellGroup, OR_EXCLUDE, Simulation, Tools, tests_a_model};
use crate::params::{Choose, param, stage};
use crate::plants::{PlantCell, Plants};
use crate::specs;
use crate::stages::Inputs;

pub struct Uncertainty;

const SCALED: &str = "The same for r over `temperature`.";

#[rustfmt::skip]
const OUTCOME: &[Column<UncertaintyOutcome>] = &[
    Column("conditional_corr", "", Real(|o| o.probe.conditional_corr),
        "Median over ages of Pearson's correlation of the uncertainty U and the error."),
    Column("conditional_auc", "", Real(|o| o.probe.conditional_auc),
        "Median over ages of the AUC of U for an NMSE above `threshold`."),
    Column("u_verdict", "", Text(|o| o.probe.verdict), "`informative`, `age proxy`, `undecided`, or `void` if U hardly varies."),
    Column("raw_corr", "", Real(|o| o.probe.raw_corr), "Correlation of U and the error over all windows and ages."),
    Column("u_age_corr", "", Real(|o| o.probe.u_age_corr), "Correlation of U and the age over the same."),
    Column("u_cv", "", Real(|o| o.probe.u_cv), "U's coefficient of variation over the same."),
    Column("conditional_cv", "", Real(|o| o.probe.conditional_cv), "Median over ages of U's coefficient of variation."),
    Column("step_cv", "", Real(|o| o.probe.step_cv), "U's coefficient of variation after one step."),
    Column("true_sigma_cv", "", Real(|o| o.probe.true_sigma_cv), "That of the plant's true noise at the windows' starts."),
    Column("calibration_corr", "", Real(|o| o.probe.calibration_corr),
        "Correlation of U after one step and the true noise, unless that is constant."),
    Column("residual_std", "", Real(|o| o.sigma.residual_std),
        "Mean over latent components of the standard deviation of r = (encode(next) − μ)/σ."),
    Column("sigma_verdict", "", Text(|o| o.sigma.verdict),
        "`overconfident` if that is above 1.05, `too cautious` under 0.95, or else `calibrated`."),
    Column("temperature", "", Real(|o| o.sigma.temperature), "The factor on σ with the highest likelihood, fitted on other episodes."),
    Column("coverage_38", "", Real(|o| o.sigma.coverage[0]), "Share of r within ±0.5; a normal law has 0.3829."),
    Column("coverage_68", "", Real(|o| o.sigma.coverage[1]), "Within ±1; 0.6827."),
    Column("coverage_87", "", Real(|o| o.sigma.coverage[2]), "Within ±1.5; 0.8664."),
    Column("coverage_95", "", Real(|o| o.sigma.coverage[3]), "Within ±1.96; 0.95."),
    Column("coverage_99", "", Real(|o| o.sigma.coverage[4]), "Within ±2.5; 0.9876."),
    Column("scaled_coverage_38", "", Real(|o| o.sigma.scaled_coverage[0]), SCALED),
    Column("scaled_coverage_68", "", Real(|o| o.sigma.scaled_coverage[1]), SCALED),
    Column("scaled_coverage_87", "", Real(|o| o.sigma.scaled_coverage[2]), SCALED),
    Column("scaled_coverage_95", "", Real(|o| o.sigma.scaled_coverage[3]), SCALED),
    Column("scaled_coverage_99", "", Real(|o| o.sigma.scaled_coverage[4]), SCALED),
    Column("tv_max", "", Real(|o| o.variation.tv_max),
        "Largest total variation between the plant's and the model's law of the next latent state, over 40 transitions."),
    Column("tv_median", "", Real(|o| o.variation.tv_median), "The median one."),
    Column("tv_mean", "", Real(|o| o.variation.tv_mean), "The mean one."),
    Column("tv_gap", "", Real(|o| o.variation.tv_gap),
        "Largest difference between the two Monte Carlo estimates of one; it should stay under 0.02."),
    Column("safe_horizon", "steps", Real(|o| o.variation.safe_horizon), "The safe horizon at `epsilon`, from `tv_max`."),
    Column("safe_horizon_median", "steps", Real(|o| o.variation.safe_horizon_median), "The same from `tv_median`."),
    Column("obs_var", "", Real(|o| o.obs_var), OBS_VAR),
];

fn infeasible(cell: PlantCell) -> Option<String> {
    let too_short = cell.int::<usize>(param::STEPS) < WINDOW;
    let reason = || format!("the windows are {} steps long, more than an episode; raise steps", WINDOW);
    too_short.then(reason).or_else(|| specs::unrecordable(cell))
}

fn outcome(cell: PlantCell, model: Option<&Model>, facts: &ModelFacts, tools: &Tools) -> Result<UncertaintyOutcome> {
    if let Some(reason) = infeasible(cell).or_else(|| facts.check(cell).err()) {
        return Ok(UncertaintyOutcome { status: Status::Infeasible(reason), ..UncertaintyOutcome::default() });
    }
    let task = UncertaintyCell {
        scenario: specs::scenario(cell),
        model: model.expect("a feasible cell has its model"),
        threshold: cell.real(param::THRESHOLD),
        epsilon: cell.real(param::EPSILON),
    };
    Ok(tools.engine.uncertainty(&task, tools.context)?)
}

impl Simulation for Uncertainty {
    fn name(&self) -> &'static str {
        "uncertainty"
    }

    fn help(&self) -> &'static str {
        "Whether a Gaussian model's uncertainty foretells its error, has the right size, and allows a safe horizon."
    }

    fn uses(&self, declared: &Declaration) -> bool {
        tests_a_model(declared) || matches!(declared.param, param::EPSILON | param::THRESHOLD)
    }

    fn check(&self, cell: PlantCell) -> Result<()> {
        ensure!(
            ModelKind::has_variance(cell.chosen(param::MODEL)),
            "only a Gaussian model has an uncertainty; set `model` to \"gaussian\", {OR_EXCLUDE}"
        );
        Ok(())
    }

    fn outcome(&self, _: &Plants) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME), columns::headings(MODEL)].concat()
    }

    fn derivations(&self) -> &'static [Derivation] {
        &model_facts::DERIVATIONS
    }

    fn conventions(&self, _: &Plants) -> Conventions {
        Conventions::default()
            .with(["conditional_corr", "conditional_auc"], Role::Headline)
            .with(["conditional_corr", "conditional_auc", "safe_horizon", "safe_horizon_median"], Role::HigherIsBetter)
    }

    fn cost(&self, cell: PlantCell, _: &[&'static str], hardware: Hardware) -> (Inputs, CellCost) {
        if infeasible(cell).is_some() {
            return (Inputs::default(), CellCost::BOOKKEEPING);
        }
        let scenario = specs::scenario(cell);
        let shape = specs::shape(cell);
        let cost = CellCost {
            stages: stage::AGENT,
            own: hardware.roll_out_cost(UncertaintyCell::cost(&scenario, shape)),
            episodes: CellCost::ALONE,
            bytes: UncertaintyCell::memory(&scenario, shape),
            ..CellCost::BOOKKEEPING
        };
        (Inputs { model: true, agent: specs::acting_agent(cell) }, cost)
    }

    fn probe(&self, cell: &Cell, _: bool) -> Cell {
        specs::capped(
            cell,
            &[(param::HELDOUT_EPISODES, 64), (param::WARMUP_STEPS, 2000), (param::STEPS, 500), (param::WINDOWS, 288)],
        )
    }

    fn compute(&self, groups: &[CellGroup], tools: &Tools) -> Result<Columns> {
        let mut facts = Vec::new();
        let mut outcomes = Vec::new();
        // The cells of a group need not share their scenario here.
        for CellGroup { cells, model } in groups {
            for &cell in cells {
                let own_facts = ModelFacts::new(cell, *model, tools)?;
                outcomes.push(outcome(cell, *model, &own_facts, tools)?);
                facts.push(own_facts);
            }
        }
        let status = columns::arrays(STATUS, outcomes.iter().map(|outcome| &outcome.status));
        Ok([status, columns::arrays(OUTCOME, outcomes.iter()), columns::arrays(MODEL, facts.iter())].concat())
    }
}
