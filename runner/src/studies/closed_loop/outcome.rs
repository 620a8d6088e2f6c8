//! The columns of the `closed-loop` and `tracking` studies, and of their further tables.

use wmsweep_core::schema::{Derivation, Derived, StoredRow};
use wmsweep_kernels::closed_loop::{AgeRow, EpisodeRow, LoopOutcome, mean_cost};
use wmsweep_kernels::{Env, EnvelopeRow};

use crate::studies::columns::Read::{Count, Flag, Real};
use crate::studies::columns::{Column, OBS_VAR};
use crate::studies::model_facts;

pub const SE: &str = "Its standard error, with the episode as the unit.";
const EST_MSE: &str = "Mean squared error of the estimate, per component.";

#[rustfmt::skip]
pub const ESTIMATION: &[Column<LoopOutcome>] = &[
    Column("est_mse", "", Real(|o| o.metrics.est_mse.value), EST_MSE),
    Column("est_mse_se", "", Real(|o| o.metrics.est_mse.se), SE),
    Column("est_nmse", "", Real(|o| o.metrics.est_nmse), 
        "The estimate's normalised mean squared error: `est_mse` over `obs_var`. At 1 it is no better than guessing the mean."),
];

/// Only an estimate that steers has these.
#[rustfmt::skip]
pub const CONTROL: &[Column<LoopOutcome>] = &[
    Column("cost", "m", Real(|o| o.metrics.cost.value),
        "Mean cost of a step, with `end_cost` for each step that an ended episode misses, so that failing early cannot improve it."),
    Column("cost_se", "m", Real(|o| o.metrics.cost.se), SE),
    Column("mean_dist", "m", Real(|o| o.metrics.mean_dist.value), "Mean distance to the target, over the steps before an episode ends."),
    Column("mean_dist_se", "m", Real(|o| o.metrics.mean_dist.se), SE),
    Column("p95_dist", "m", Real(|o| o.metrics.p95_dist), "95th percentile of the distance."),
    Column("max_dist", "m", Real(|o| o.metrics.max_dist), "Greatest distance."),
    Column("mean_dist_tail", "m", Real(|o| o.metrics.mean_dist_tail.value),
        "Mean over episodes of the mean distance in each one's last quarter."),
    Column("mean_dist_tail_se", "m", Real(|o| o.metrics.mean_dist_tail.se), SE),
    Column("baseline_dist", "m", Real(|o| o.metrics.baseline_dist),
        "`mean_dist_tail` of the same episodes with full information."),
    Column("saturation_rate", "", Real(|o| o.metrics.saturation_rate),
        "Share of steps at which the controller asked for more than the limit."),
    Column("escape_rate", "", Real(|o| o.metrics.escape_rate.value),
        "The episodes that ended early on the link, as a share of those that outlasted the warm-up."),
    Column("escape_rate_se", "", Real(|o| o.metrics.escape_rate.se), SE),
];

/// The closed loop's columns that version 0.1.0 did not store. A standard error needs the episodes.
pub const DERIVATIONS: &[Derivation] = &[
    Derivation { column: "cost", value: |_, row| Derived::Known(stored_cost(row)) },
    Derivation {
        column: "cost_se",
        value: |_, row| stored_cost(row).map_or(Derived::Known(None), |_| Derived::Unknown),
    },
    model_facts::DERIVATIONS[0],
    model_facts::DERIVATIONS[1],
];

fn stored_cost(row: &StoredRow) -> Option<f64> {
    // The drone was the only plant with a controller then.
    mean_cost(row.real("mean_dist"), row.real("measured_fraction"), Env::built_in("uav").end_cost())
}

#[rustfmt::skip]
pub const LINK: &[Column<LoopOutcome>] = &[
    Column("warmup_escape_rate", "", Real(|o| o.metrics.warmup_escape_rate),
        "Share of the episodes that ended in the warm-up; they count in nothing else."),
    Column("diverged_episodes", "", Count(|o| o.metrics.diverged_episodes), "Episodes whose estimate stopped being finite."),
    Column("mean_age", "steps", Real(|o| o.metrics.mean_age.value), "Mean steps since an arrival."),
    Column("mean_age_se", "steps", Real(|o| o.metrics.mean_age.se), SE),
    Column("mean_generation_age", "steps", Real(|o| o.metrics.mean_generation_age), "`mean_age` + `delay`."),
    Column("max_age", "steps", Count(|o| o.metrics.max_age), "Most steps since an arrival."),
    Column("stationary_age", "steps", Real(|o| o.metrics.stationary_age), "The mean age in closed form, where there is one."),
    Column("attempt_rate", "1/step", Real(|o| o.metrics.attempt_rate), "Transmissions a step, lost ones included: the budget that a policy spends."),
    Column("delivery_rate", "1/step", Real(|o| o.metrics.delivery_rate), "Arrivals a step."),
    Column("quant_mse", "", Real(|o| o.metrics.quant_mse), "Quantisation error of the packets that arrived."),
    Column("measured_steps", "steps", Count(|o| o.metrics.measured_steps), "Steps scored, in all."),
    Column("measured_fraction", "", Real(|o| o.metrics.measured_fraction),
        "`measured_steps` as a share of what they would be if no episode ended early on the link."),
    Column("obs_var", "", Real(|o| o.metrics.obs_var), OBS_VAR),

    Column("interval_cv", "", Real(|o| o.metrics.interval_cv),
        "Under a timetable: the coefficient of variation of the gaps between attempts."),
    Column("u_age_corr", "", Real(|o| o.metrics.u_age_corr), "Under a trigger that reads U: Pearson's correlation of U and the age."),
    Column("active_share", "", Real(|o| o.metrics.active_share),
        "Under a trigger: the share of attempts that it alone brought about. At 0 the row is that of its age threshold."),
    Column("transfer", "", Real(|o| o.metrics.transfer),
        "Under a trigger: its signal's median on the link over that in the calibration, at equal age."),
    Column("calibration_survival", "", Real(|o| o.metrics.calibration_survival),
        "Under a trigger: the share of calibration episodes that lasted long enough."),
    Column("coverage", "", Real(|o| Some(o.coverage.as_ref()?.coverage)),
        "Under `conformal`: the share of errors within the bound, on fresh episodes."),
    Column("coverage_median", "", Real(|o| Some(o.coverage.as_ref()?.median)), "The median of that share over ages."),
    Column("coverage_min", "", Real(|o| Some(o.coverage.as_ref()?.min)), "Its minimum over ages."),
    Column("coverage_floor", "", Real(|o| Some(o.coverage.as_ref()?.floor)),
        "1 − `alpha` less three standard errors, with the episode as the unit."),
    Column("undercovered", "", Flag(|o| o.coverage.as_ref().map(|c| c.coverage < c.floor)), "Whether `coverage` is below that."),
    Column("bound_capped", "", Flag(|o| Some(o.coverage.as_ref()?.capped)),
        "Whether `alpha` is too small for the calibration, so that the bound rests on its largest error."),

    Column("forecast_nmse", "", Real(|o| o.metrics.forecast.nmse), "With `forecast`: `est_nmse` as the stationary law of the age predicts it."),
    Column("forecast_tail_mass", "", Real(|o| o.metrics.forecast.tail_mass),
        "The share of that law past `max_horizon`; above 0.02 there is no forecast."),
    Column("forecast_iid_nmse", "", Real(|o| o.metrics.forecast.iid_nmse), "The forecast for independent loss at the same rate."),
    Column("forecast_measured_nmse", "", Real(|o| o.metrics.forecast.measured_nmse), "The forecast from the measured ages."),
    Column("jensen_gap", "", Real(|o| o.metrics.forecast.jensen_gap), "`forecast_nmse` less the error at the mean age."),
];

#[rustfmt::skip]
pub const EPISODE: &[Column<EpisodeRow>] = &[
    Column("episode", "", Count(|e| Some(e.episode)), "The episode's number, from 0."),
    Column("warmup_escaped", "", Flag(|e| Some(e.warmup_escaped)), "Whether it ended in the warm-up."),
    Column("escaped", "", Flag(|e| Some(e.escaped)), "Whether it ended early on the link, or diverged."),
    Column("diverged", "", Flag(|e| Some(e.diverged)), "Whether its estimate stopped being finite."),
    Column("measured_steps", "steps", Count(|e| Some(e.measured_steps)), "Steps scored."),
    Column("est_mse", "", Real(|e| e.est_mse), EST_MSE),
    Column("mean_age", "steps", Real(|e| e.mean_age), "Mean steps since an arrival."),
    Column("delivery_rate", "1/step", Real(|e| e.delivery_rate), "Arrivals a step."),
];

#[rustfmt::skip]
pub const STEERED_EPISODE: &[Column<EpisodeRow>] = &[
    Column("mean_dist", "m", Real(|e| e.mean_dist), "Mean distance to the target."),
    Column("mean_dist_tail", "m", Real(|e| e.mean_dist_tail), "The same over its last quarter."),
];

#[rustfmt::skip]
pub const AGE: &[Column<AgeRow>] = &[
    Column("age", "steps", Count(|a| Some(a.age)), "Steps since an arrival."),
    Column("steps", "steps", Count(|a| Some(a.steps)), "Steps scored at this age."),
    Column("share", "", Real(|a| Some(a.share)), "Their share of all steps."),
    Column("stationary_share", "", Real(|a| a.stationary_share), "That share in the stationary law, where there is a closed form."),
    Column("est_mse", "", Real(|a| Some(a.est_mse)), "Their mean squared error, per component."),
    Column("est_nmse", "", Real(|a| a.est_nmse), "`est_mse` over `obs_var`."),
];

#[rustfmt::skip]
pub const KNOT: &[Column<EnvelopeRow>] = &[
    Column("age", "steps", Count(|k| Some(k.age)), "Steps since an arrival. Only `conformal` cells have rows."),
    Column("uncertainty", "", Real(|k| Some(k.uncertainty)), "The mean U in one bin of the calibration windows."),
    Column("fitted_nmse", "", Real(|k| Some(k.fitted_nmse)), "The error that is expected there."),
    Column("bound_nmse", "", Real(|k| Some(k.bound_nmse)), "The conformal bound there."),
    Column("coverage", "", Real(|k| Some(k.coverage)), "The share of errors at this age that are within the bound."),
];
