//! What the columns of the closed loop and of tracking mean to an analysis.

use std::collections::BTreeMap;

use wmsweep_analysis::conventions::{Conventions, Curve, Role, Symptom};

/// The conventions of the closed loop if the estimate `steers`, and otherwise of tracking.
pub(super) fn of<'a>(steers: bool, plant_metrics: impl Iterator<Item = &'a str>) -> Conventions {
    let of_steering = Conventions::default()
        .with(["cost", "cost_se"], Role::Cost)
        .with(["cost", "est_nmse", "escape_rate", "mean_dist_tail"], Role::Headline)
        .with(["escape_rate", "escape_rate_se"], Role::CountsFailures)
        .with(["baseline_dist"], Role::Unmeasured)
        // It has a floor and a ceiling.
        .with(["cost"], Role::NoPowerLaw);
    let failures = ["warmup_escape_rate", "warmup_escaped", "escaped", "diverged", "diverged_episodes"];
    let formulas = ["stationary_age", "stationary_share", "interval_cv", "jensen_gap"];
    let forecasts = ["forecast_nmse", "forecast_tail_mass", "forecast_iid_nmse"];
    let of_calibration = ["calibration_survival", "undercovered", "bound_capped"];
    let coverages = ["coverage", "coverage_median", "coverage_min", "coverage_floor"];
    let own = if steers { of_steering } else { Conventions::default() };
    own.with(["est_nmse"], Role::Headline)
        .with(plant_metrics, Role::Headline)
        .with(["mean_age", "delivery_rate"], Role::Headline)
        // Replayed episodes end where they do whatever the link and the estimator.
        .with(["measured_fraction"], Role::MeasuredFraction { flatters: steers })
        .with(["measured_fraction", "measured_steps"], Role::HigherIsBetter)
        .with(["measured_fraction", "measured_steps"], Role::CountsFailures)
        .with(failures, Role::CountsFailures)
        .with([&formulas[..], &forecasts, &of_calibration, &coverages].concat(), Role::Unmeasured)
        .with(["est_nmse"], Role::DivergedAbove(1.0))
        .with(["mean_age"], Role::Symptom(transient_link()))
        .with(["quant_mse"], Role::Symptom(clipping()))
        .with_table("by_age", by_age_curves())
        .with_table("envelope", envelope_curves())
}

fn means<const N: usize>(terms: [(&str, &str); N]) -> BTreeMap<String, String> {
    terms.map(|(name, expression)| (name.to_owned(), expression.to_owned())).into()
}

fn transient_link() -> Symptom {
    Symptom {
        means: means([("measured", "mean_age"), ("stationary", "stationary_age"), ("error", "mean_age_se")]),
        when: "abs(measured - stationary) > 0.2*stationary and abs(measured - stationary) > 3*error/sqrt(seeds)".into(),
        severity: "abs(measured - stationary)/stationary".into(),
        note:
            "In {groups} mean_age is far from stationary_age ({measured} against {stationary}{place}), so the rows do \
               not show the link's long-run behaviour. Episodes end early there, or are short against the gaps: raise \
               link_warmup_steps and steps."
                .into(),
    }
}

fn clipping() -> Symptom {
    Symptom {
        // Rounding costs a twelfth of the squared step, so at most this if the range spans 19 standard deviations.
        means: means([("error", "quant_mse"), ("rounding", "30*obs_var/4^bits"), ("whole", "est_mse")]),
        // Single precision has an error of its own, which the finest steps fall below.
        when: "error > rounding and error > 1e-10 and (asked or error > 0.01*whole)".into(),
        severity: "error - rounding".into(),
        note: "In {groups} states leave the quantiser's range and are clipped: quant_mse is far more than rounding \
               explains ({error}{place}), and more bits will not lower it. bits = 32 has no range."
            .into(),
    }
}

fn by_age_curves() -> [Curve; 2] {
    [
        Curve { condition: Some("steps>=30".into()), ..Curve::new(&["est_nmse"], "age") },
        Curve {
            condition: Some("stationary_share>=0.0005".into()),
            // A nearly dead link has the most ages of all, but no episode is long enough to reach its law.
            chosen_by: Some("stationary_share>=0.02".into()),
            ..Curve::new(&["share", "stationary_share"], "age")
        },
    ]
}

fn envelope_curves() -> [Curve; 2] {
    let bound = Curve::new(&["fitted_nmse", "bound_nmse"], "uncertainty");
    [Curve { condition: Some("age=8".into()), one_seed: true, ..bound }, Curve::new(&["coverage", "1 - alpha"], "age")]
}
