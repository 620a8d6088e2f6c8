//! The `uncertainty` study: does a Gaussian model know when it is wrong, and by how much?

use anyhow::{Result, ensure};
use wmsweep_kernels::uncertainty::{self as kernel, UncertaintyOutcome};
use wmsweep_kernels::{Hardware, Status};

use super::columns::Read::{Real, Text};
use super::columns::{self, Column, Heading, Named, OBS_VAR, STATUS};
use super::rules::OR_EXCLUDE;
use super::weights::{self, MODEL, ModelFacts};
use super::{Demand, Derivation, Group, Study, Tools, specs};
use crate::params::{Cell, Param, Stage};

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

fn infeasible(cell: &Cell) -> Option<String> {
    let too_short = cell.int::<usize>(Param::Steps) < kernel::WINDOW;
    let reason = || format!("the windows are {} steps long, more than an episode; raise steps", kernel::WINDOW);
    too_short.then(reason).or_else(|| specs::unrecordable(cell))
}

impl Study for Uncertainty {
    fn name(&self) -> &'static str {
        "uncertainty"
    }

    fn help(&self) -> &'static str {
        "Whether a Gaussian model's uncertainty foretells its error, has the right size, and allows a safe horizon."
    }

    fn uses(&self, param: Param) -> bool {
        super::tests_a_model(param) || matches!(param, Param::Epsilon | Param::Threshold)
    }

    fn check(&self, cell: &Cell) -> Result<()> {
        ensure!(
            cell.is(Param::Model, "gaussian"),
            "only a Gaussian model has an uncertainty; set `model` to \"gaussian\", {OR_EXCLUDE}"
        );
        Ok(())
    }

    fn outcome(&self) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME), columns::headings(MODEL)].concat()
    }

    fn derivations(&self) -> &'static [Derivation] {
        &weights::DERIVATIONS
    }

    fn headline(&self) -> &'static str {
        "conditional_corr"
    }

    fn demand(&self, cell: &Cell, _: &[&'static str], hardware: Hardware) -> Demand {
        if infeasible(cell).is_some() {
            return Demand::BOOKKEEPING;
        }
        let (scenario, shape) = (specs::scenario(cell), specs::shape(cell));
        Demand {
            model: true,
            agent: specs::acting_agent(cell),
            stages: &[Stage::Agent],
            own: hardware.roll_out_cost(kernel::UncertaintyCell::cost(&scenario, shape)),
            episodes: Demand::ALONE,
            bytes: kernel::UncertaintyCell::memory(&scenario, shape),
            ..Demand::BOOKKEEPING
        }
    }

    fn probe(&self, cell: &Cell, _: bool) -> Cell {
        use Param::{HeldoutEpisodes, Steps, WarmupSteps, Windows};
        specs::capped(cell, &[(HeldoutEpisodes, 64), (WarmupSteps, 2000), (Steps, 500), (Windows, 288)])
    }

    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Named> {
        let outcome = |((cell, model), facts): ((&Cell, Option<_>), &ModelFacts)| match (
            infeasible(cell).or_else(|| facts.check(cell).err()),
            model,
        ) {
            (None, Some(model)) => {
                let (threshold, epsilon) = (cell.real(Param::Threshold), cell.real(Param::Epsilon));
                tools.engine.uncertainty(
                    &kernel::UncertaintyCell { scenario: specs::scenario(cell), model, threshold, epsilon },
                    tools.context,
                )
            }
            (reason, _) => Ok(UncertaintyOutcome {
                status: Status::Infeasible(reason.unwrap_or_default()),
                ..UncertaintyOutcome::default()
            }),
        };
        let cells = groups.iter().flat_map(|group| group.cells.iter().map(|cell| (cell, group.model)));
        // The cells of a group need not share their scenario here.
        let facts: Vec<_> =
            cells.clone().map(|(cell, model)| ModelFacts::new(cell, model, tools)).collect::<Result<_>>()?;
        let outcomes: Vec<_> = cells.zip(&facts).map(outcome).collect::<Result<_, _>>()?;
        let status = columns::arrays(STATUS, outcomes.iter().map(|outcome| &outcome.status));
        Ok([status, columns::arrays(OUTCOME, outcomes.iter()), columns::arrays(MODEL, facts.iter())].concat())
    }
}
