//! The columns that mean the same in every table, whatever its study. A table may lack any of them.

pub const SEED: &str = "seed";
pub const ARM: &str = "arm";
pub const CELL_ID: &str = "cell_id";
pub const MODEL_ID: &str = "model_id";
pub const STATUS: &str = "status";
pub const REASON: &str = "reason";
pub const CENSORED: &str = "censored";

/// Columns that describe a row, and are neither parameters nor metrics.
pub const BOOKKEEPING: [&str; 6] = [CELL_ID, MODEL_ID, STATUS, REASON, CENSORED, "backend"];

/// What a table that an analysis makes calls the share of the steps that its values cover.
pub const MEASURED_FRACTION: &str = "measured_fraction";

/// The column that marks the rows in which `metric` alone is only a lower bound.
pub fn own_censoring(metric: &str) -> String {
    format!("{metric}_{CENSORED}")
}

/// The column that says what share of its steps `metric` alone covers.
pub fn own_fraction(metric: &str) -> String {
    format!("{metric}_{MEASURED_FRACTION}")
}
