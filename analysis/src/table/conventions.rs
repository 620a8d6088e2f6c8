//! The column names that mean something to an analysis. A table may lack any of them.

use super::Value;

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

/// Below this `measured_fraction`, escapes have cut a cell short.
pub const FULLY_MEASURED: f64 = 0.98;

/// The field's symbols for four parameters.
pub const ALIASES: [(&str, &str); 4] = [("PER", "per"), ("L", BURST_LEN), ("b", "bits"), ("T", "period")];

/// Whether a value of `status` is `word`.
pub fn says(status: &Value, word: &str) -> bool {
    status.to_string().eq_ignore_ascii_case(word)
}

/// Which values of `status` mark a failure: all but `ok`, or in a table with its own word for that, the known ones.
pub fn failures(statuses: &[Value]) -> Vec<bool> {
    let [ok, known @ ..] = STATUSES;
    let has_ok = statuses.iter().any(|status| says(status, ok));
    let fails = |status| if has_ok { !says(status, ok) } else { known.iter().any(|word| says(status, word)) };
    statuses.iter().map(fails).collect()
}

/// Whether `metric` counts failures. Leaving the failed cells out of such a metric would hide what it measures.
pub fn outlives_failure(metric: &str) -> bool {
    metric.ends_with("escape_rate") || ["diverged_episodes", "measured_steps", MEASURED_FRACTION].contains(&metric)
}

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
