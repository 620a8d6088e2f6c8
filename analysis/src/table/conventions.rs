//! The column names that mean something to an analysis. A table may lack any of them.

use super::{Key, Table, Value};
use crate::Result;
use crate::wording::rounded;

pub const SEED: &str = "seed";
pub const ARM: &str = "arm";
pub const CELL_ID: &str = "cell_id";
pub const MODEL_ID: &str = "model_id";
pub const STATUS: &str = "status";
pub const REASON: &str = "reason";
pub const CENSORED: &str = "censored";
pub const HORIZON: &str = "horizon";
pub const MEASURED_FRACTION: &str = "measured_fraction";
pub const BURST_LEN: &str = "burst_len";
pub const POLICY: &str = "policy";
pub const DELIVERY_RATE: &str = "delivery_rate";
pub const ATTEMPT_RATE: &str = "attempt_rate";
pub const COST: &str = "cost";
/// In an output: whether early ends make a figure only a `lower` or an `upper` bound.
pub const SURVIVORS_BOUND: &str = "survivors_bound";
pub const INFEASIBLE: &str = "infeasible";

/// Columns that describe a row, and are neither parameters nor metrics.
pub const BOOKKEEPING: [&str; 6] = [CELL_ID, MODEL_ID, STATUS, REASON, CENSORED, "backend"];

/// The tables that a grid can ask for beside its results.
pub const FURTHER_TABLES: [&str; 5] = ["episodes", "by_age", "curves", "envelope", "training"];

/// The values of `status`, the usable one first.
pub const STATUSES: [&str; 4] = ["ok", INFEASIBLE, "diverged", "no_survivors"];

/// The metrics that `censored` makes lower bounds: the horizon, and what rises with it.
pub const OF_HORIZON: [&str; 2] = [HORIZON, "tolerable_loss"];

/// What a joined metric's name starts with, if the name was taken.
pub const JOINED: &str = "joined_";

/// Two values of `measured_fraction` that differ by no more than this count as equal.
pub const SURVIVAL_TOLERANCE: f64 = 0.02;

/// Below this `measured_fraction`, escapes have cut a cell short.
pub const FULLY_MEASURED: f64 = 1.0 - SURVIVAL_TOLERANCE;

/// What a policy spends, the default first. Retries are attempts too, so deliveries alone make them free.
pub const BUDGETS: [&str; 2] = [ATTEMPT_RATE, DELIVERY_RATE];

/// At equal budget, a point whose seed has more than this of either metric has diverged.
pub const DIVERGED: [(&str, f64); 2] = [("est_nmse", 1.0), ("mean_age", 40.0)];

/// Metrics that an early end cannot improve, besides the escape rates and the cost.
const OF_ALL_EPISODES: [&str; 6] =
    ["escaped", "warmup_escaped", "diverged", "diverged_episodes", "measured_steps", MEASURED_FRACTION];

/// The starts of the names of metrics that come from a formula, the training or other episodes than those on the link.
const NOT_FROM_THE_LINK: [&str; 16] = [
    "stationary_",
    "forecast_nmse",
    "forecast_tail_mass",
    "forecast_iid_nmse",
    "jensen_gap",
    "baseline_dist",
    "obs_var",
    "interval_cv",
    "calibration_",
    "coverage",
    "undercovered",
    "bound_capped",
    "train_loss",
    "val_loss",
    "model_parameters",
    "one_step_",
];

/// How other programs say that a run went well: Weights & Biases, MLflow, Optuna and Slurm.
const FOREIGN_SUCCESSES: [&str; 3] = ["finished", "complete", "completed"];

/// How they say that it did not.
const FOREIGN_FAILURES: [&str; 13] = [
    "crashed",
    "failed",
    "fail",
    "killed",
    "error",
    "pruned",
    "preempted",
    "cancelled",
    "canceled",
    "timeout",
    "out_of_memory",
    "node_fail",
    "running",
];

/// The field's symbols for four parameters.
pub const ALIASES: [(&str, &str); 4] = [("PER", "per"), ("L", BURST_LEN), ("b", "bits"), ("T", "period")];

/// Whether a value of `status` is `word`.
pub fn says(status: &Value, word: &str) -> bool {
    status.to_string().eq_ignore_ascii_case(word)
}

/// The column that says how each run ended: `status`, or a `state` that has another program's words for it.
pub fn status(table: &Table) -> Result<Option<Key>> {
    if table.find(STATUS).is_some() {
        return table.optional_factor(STATUS);
    }
    // `running` alone could as well be a robot's gait.
    let words = || FOREIGN_SUCCESSES.iter().chain(&FOREIGN_FAILURES).filter(|word| **word != "running");
    let is_status = |state: &Key| state.levels.iter().any(|level| words().any(|word| says(level, word)));
    let state = table.find("state").filter(|name| !table.is_parameter(name));
    Ok(state.map(|name| table.tentative_factor(name)).transpose()?.filter(is_status))
}

/// Which values of `status` mark a failure: all but `ok`, or in a table with its own word for that, the known ones.
pub fn failures(statuses: &[Value]) -> Vec<bool> {
    let [ok, ours @ ..] = STATUSES;
    let has_ok = statuses.iter().any(|status| says(status, ok));
    let is_known = |status| ours.iter().chain(&FOREIGN_FAILURES).any(|word| says(status, word));
    statuses.iter().map(|status| if has_ok { !says(status, ok) } else { is_known(status) }).collect()
}

/// The metric to judge a closed loop by, if the table has it: failing early cannot improve it.
pub fn headline(table: &Table) -> Option<&str> {
    table.find(MEASURED_FRACTION).and(table.find(COST))
}

/// The budget at which policies are compared, unless the user names another.
pub fn budget(table: &Table) -> Option<&str> {
    BUDGETS.iter().find_map(|name| table.find(name))
}

/// Whether a high value of `metric` is the good one. Errors, distances, ages and costs are better low.
pub fn higher_is_better(metric: &str) -> bool {
    [DELIVERY_RATE, MEASURED_FRACTION, "measured_steps", "safe_horizon", "mean_return", "late_return"]
        .iter()
        .chain(&OF_HORIZON)
        .any(|name| *name == metric)
}

/// Whether `metric` counts failures. Leaving the failed cells out of such a metric would hide what it measures.
pub fn outlives_failure(table: &Table, metric: &str) -> bool {
    let measure = metric.trim_end_matches("_se");
    measure.ends_with("escape_rate") || OF_ALL_EPISODES.contains(&measure) || headline(table) == Some(measure)
}

/// Whether `column` is measured on the episodes that ran over the link.
pub fn is_measured(table: &Table, column: &str) -> bool {
    column != SEED && !table.is_parameter(column) && !NOT_FROM_THE_LINK.iter().any(|start| column.starts_with(start))
}

/// The column that says what share of its steps `metric` covers, if it is a metric of the survivors alone.
pub fn survival_of<'a>(table: &'a Table, metric: &str) -> Option<&'a str> {
    // The episodes that `tracking` replays end where they do whatever the link and the estimator.
    let can_fail_early = table.about.study.as_deref() != Some("tracking");
    let applies = can_fail_early && is_measured(table, metric) && !outlives_failure(table, metric);
    table.find(&own_fraction(metric)).or(table.find(MEASURED_FRACTION).filter(|_| applies))
}

/// The name of the column that stands in for `measured_fraction` for one metric.
pub fn own_fraction(metric: &str) -> String {
    format!("{metric}_{MEASURED_FRACTION}")
}

/// What to do about a table that lacks `column`, if it is one that earlier versions did not write.
pub fn advice_on_absent(table: &Table, column: &str) -> Option<&'static str> {
    let is_closed_loop = table.about.study.as_deref() == Some("closed-loop") && table.find(STATUS).is_some();
    (is_closed_loop && column.trim_end_matches("_se") == COST)
        .then_some("if an earlier wmsweep wrote it, name its results folder instead, where the column is added")
}

/// What a parameter changes, if it follows another unless it is set; and a column that is null where it changes nothing.
pub fn changed_by(follower: &str) -> Option<(&'static str, Option<&'static str>)> {
    match follower.split_once('_')?.0 {
        "train" | "model" => Some(("the model", Some(MODEL_ID))),
        "heldout" => Some(("the held-out episodes", None)),
        _ => None,
    }
}

/// The parameter at whose value 0 `parameter` has no effect. Without bursts it does not matter when the channel moves.
pub fn switch_of(parameter: &str) -> Option<&'static str> {
    (parameter == "channel_clock").then_some(BURST_LEN)
}

/// A sign, in the means of a group's rows, that an experiment did not measure what it was meant to.
pub struct Symptom {
    /// The columns that show it, the telling one first.
    pub columns: &'static [&'static str],
    /// The numbers to average, from a row's cells in those columns.
    pub terms: fn(&[f64]) -> [f64; 4],
    /// How bad it is, if at all: from those means, the number of seeds, and whether the telling column is the metric.
    pub severity: fn([f64; 4], f64, bool) -> Option<f64>,
    /// The note, from how many groups show it, and the place and the means of the worst.
    pub note: fn(&str, &str, [f64; 4]) -> String,
}

pub const SYMPTOMS: [Symptom; 2] = [
    Symptom {
        columns: &["mean_age", "stationary_age", "mean_age_se"],
        terms: |cells| [cells[0], cells[1], cells[2].max(0.0), 0.0],
        severity: |[measured, stationary, error, _], seeds, _| {
            let gap = (measured - stationary).abs();
            (gap > 0.2 * stationary && gap > 3.0 * error / seeds.sqrt()).then_some(gap / stationary)
        },
        note: |groups, place, [measured, stationary, ..]| {
            format!(
                "In {groups} mean_age is far from stationary_age ({} against {}{place}), so the rows do not show the \
                 link's long-run behaviour. Episodes end early there, or are short against the gaps: raise \
                 link_warmup_steps and steps.",
                rounded(measured, 3),
                rounded(stationary, 3)
            )
        },
    },
    Symptom {
        columns: &["quant_mse", "obs_var", "bits", "est_mse"],
        // Rounding costs a twelfth of the squared step, so at most this if the range spans 19 standard deviations.
        terms: |cells| [cells[0], 30.0 * cells[1] * 0.25_f64.powf(cells[2]), cells[3], 0.0],
        severity: |[error, rounding, whole, _], _, is_asked_for| {
            // Single precision has an error of its own, which the finest steps fall below.
            let is_clipped = error > rounding && error > 1e-10;
            (is_clipped && (is_asked_for || error > 0.01 * whole)).then_some(error)
        },
        note: |groups, place, [error, ..]| {
            format!(
                "In {groups} states leave the quantiser's range and are clipped: quant_mse is far more than rounding \
                 explains ({}{place}), and more bits will not lower it. bits = 32 has no range.",
                rounded(error, 3)
            )
        },
    },
];

/// Whether `text` is the word for independent loss, which `burst_len` stores as 0.
pub fn is_iid(column: &str, text: &str) -> bool {
    column.eq_ignore_ascii_case(BURST_LEN) && text.eq_ignore_ascii_case("iid")
}

/// The number that `word` stands for in an expression, unless a column has that name.
pub fn constant(word: &str) -> Option<f64> {
    (word == "iid").then_some(0.0)
}

/// What a person means by `text` in `column`.
pub fn parse(column: &str, text: &str) -> Value {
    if is_iid(column, text) { Value::Int(0) } else { Value::parse(text) }
}

/// How people write `value` in `column`.
pub fn label(column: &str, value: &Value) -> String {
    if column.ends_with(BURST_LEN) && *value == Value::Int(0) { "iid".to_owned() } else { value.to_string() }
}
