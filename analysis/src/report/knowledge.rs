//! All that the report knows about wmsweep's own studies. A table may lack any of these columns.

use crate::table::conventions::{ATTEMPT_RATE, COST, HORIZON};

/// The metrics worth showing, best first.
pub(super) const HEADLINES: [&str; 10] = [
    HORIZON,
    "conditional_corr",
    "conditional_auc",
    COST,
    "est_nmse",
    "escape_rate",
    "mean_dist_tail",
    "mean_return",
    "mean_age",
    "delivery_rate",
];

/// What a policy spends. Deliveries would make its retries free.
pub(super) const BUDGET: &str = ATTEMPT_RATE;

/// The parameters by which a policy sends more or less.
pub(super) const RATE_SETTERS: [&str; 5] = ["period", "age_threshold", "nominal_age", "quantile", "tolerance"];

/// The parameter whose values are the rows of a comparison of policies.
pub(super) const LOSS: &str = "per";

/// Columns in which no power law is expected. The cost has a floor and a ceiling, a quantiser's error falls
/// exponentially with its bits, and a phase or a draw is no size.
pub(super) const NO_POWER_LAW: [&str; 4] = [COST, "bits", "phase", "draw"];

/// A parameter that says where a curve is read, and changes no curve.
pub(super) const READS_CURVES: &str = "threshold";

/// A figure from one of a run's further tables.
pub(super) struct Curve {
    pub table: &'static str,
    /// One gets a line for each value of the leading axis; two are drawn against each other.
    pub metrics: &'static [&'static str],
    pub x: &'static str,
    /// The rows worth drawing.
    pub condition: Option<&'static str>,
    /// The rows that count in choosing the slice, if they are fewer.
    pub telling: Option<&'static str>,
    /// A mean over seeds would mean nothing.
    pub one_seed: bool,
}

const fn curve(table: &'static str, metrics: &'static [&'static str], x: &'static str) -> Curve {
    Curve { table, metrics, x, condition: None, telling: None, one_seed: false }
}

pub(super) const CURVES: [Curve; 9] = [
    Curve { condition: Some("step>0"), ..curve("curves", &["nmse"], "step") },
    Curve { one_seed: true, ..curve("curves", &["true_x", "est_x"], "step") },
    Curve { one_seed: true, ..curve("curves", &["true_omega", "est_omega"], "step") },
    Curve { condition: Some("steps>=30"), ..curve("by_age", &["est_nmse"], "age") },
    // A nearly dead link has the most ages of all, but no episode is long enough to reach its law.
    Curve {
        condition: Some("stationary_share>=0.0005"),
        telling: Some("stationary_share>=0.02"),
        ..curve("by_age", &["share", "stationary_share"], "age")
    },
    Curve {
        condition: Some("age=8"),
        one_seed: true,
        ..curve("envelope", &["fitted_nmse", "bound_nmse"], "uncertainty")
    },
    curve("envelope", &["coverage", "1 - alpha"], "age"),
    curve("training", &["train_loss"], "epoch"),
    curve("training", &["val_loss"], "epoch"),
];
