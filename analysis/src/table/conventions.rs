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

/// Columns that describe a row, and are neither parameters nor metrics.
pub const BOOKKEEPING: [&str; 6] = [CELL_ID, MODEL_ID, STATUS, REASON, CENSORED, "backend"];

/// The tables that a grid can ask for beside its results.
pub const FURTHER_TABLES: [&str; 5] = ["episodes", "by_age", "curves", "envelope", "training"];

/// The values of `status`, the usable one first.
pub const STATUSES: [&str; 4] = ["ok", "infeasible", "diverged", "no_survivors"];

/// Below this `measured_fraction`, escapes have cut a cell short.
pub const FULLY_MEASURED: f64 = 0.98;

/// The field's symbols for four parameters.
pub const ALIASES: [(&str, &str); 4] = [("PER", "per"), ("L", BURST_LEN), ("b", "bits"), ("T", "period")];

/// Whether `metric` counts failures. Leaving the failed cells out of such a metric would hide what it measures.
pub fn outlives_failure(metric: &str) -> bool {
    metric.ends_with("escape_rate") || ["diverged_episodes", "measured_steps", MEASURED_FRACTION].contains(&metric)
}

/// Whether `text` is the word for independent loss, which `burst_len` stores as 0.
pub fn is_iid(column: &str, text: &str) -> bool {
    column.eq_ignore_ascii_case(BURST_LEN) && text.eq_ignore_ascii_case("iid")
}

/// What a person means by `text` in `column`.
pub fn parse(column: &str, text: &str) -> Value {
    if is_iid(column, text) { Value::Int(0) } else { Value::parse(text) }
}

/// How people write `value` in `column`.
pub fn label(column: &str, value: &Value) -> String {
    if column.ends_with(BURST_LEN) && *value == Value::Int(0) { "iid".to_owned() } else { value.to_string() }
}
