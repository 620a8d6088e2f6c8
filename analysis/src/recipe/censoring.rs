//! Where the true value of an output's field can lie, if censored rows or the survivors alone went into it.

use crate::sample::survival::SURVIVORS_BOUND;
use crate::{Result, Table};

/// Fields that count rows, or that allow for censoring themselves.
const EXACT: [&str; 25] = [
    "n",
    "points",
    "left_out",
    "clamped",
    "not_ok",
    "missing",
    "censored",
    "cut_short",
    "shared_model",
    "unpaired",
    "undecided",
    "incomplete",
    "dropped_v1",
    "dropped_v2",
    "below_one",
    "km_median",
    "never_exceeded",
    "mean_is_lower_bound",
    "median_is_lower_bound",
    "undefined",
    "withheld",
    "passed_over",
    "lost",
    "lost_v1",
    "lost_v2",
];

/// Fields that an output's `survivors_bound` speaks of: a metric's location, V2 against V1, and an exponent.
const LOCATIONS: [&str; 19] = [
    "mean",
    "ci_low",
    "ci_high",
    "median",
    "median_ci_low",
    "median_ci_high",
    "iqm",
    "iqm_ci_low",
    "iqm_ci_high",
    "min",
    "max",
    "km_median",
    "median_ratio",
    "ratio_ci_low",
    "ratio_ci_high",
    "median_diff",
    "exponent",
    "exponent_ci_low",
    "exponent_ci_high",
];

/// Whether `field` only says what was left out or lost, and so means something in a row that has no result.
pub(super) fn is_count(field: &str) -> bool {
    EXACT.contains(&field) && field != "below_one"
}

/// `ranges`, opened on the side on which `field` would lie if the episodes that ended early counted in it.
pub(super) fn with_survivors(output: &Table, field: &str, mut ranges: Vec<[f64; 2]>) -> Result<Vec<[f64; 2]>> {
    let Some(bounds) =
        output.optional_factor(SURVIVORS_BOUND)?.filter(|_| LOCATIONS.contains(&field) || !is_count(field))
    else {
        return Ok(ranges);
    };
    for (row, [least, most]) in (0..).zip(&mut ranges) {
        match bounds.label(row).as_str() {
            "lower" if LOCATIONS.contains(&field) => *most = f64::INFINITY,
            "upper" if LOCATIONS.contains(&field) => *least = f64::NEG_INFINITY,
            // A bound on a mean says nothing of the spread, nor one on an exponent of the rest of its fit.
            "lower" | "upper" if !["sd", "cv", "coefficient", "r2"].contains(&field) => {}
            "lower" | "upper" | "unknown" => [*least, *most] = [f64::NEG_INFINITY, f64::INFINITY],
            _ => {}
        }
    }
    Ok(ranges)
}

/// The least and the most that `field` can be, in each row of what `command` gave.
pub(super) fn ranges(command: &str, output: &Table, field: &str) -> Result<Vec<[f64; 2]>> {
    let column = |name: &str| output.find(name).map(|name| output.numbers(name)).transpose();
    let values = output.numbers(field)?;
    let censored = output.numbers("censored")?;
    let undecided = column("undecided")?;
    let stated = column(&format!("{field}_least"))?.zip(column(&format!("{field}_most"))?);
    let is_lower_bound = match (command, field) {
        ("stats", "mean" | "iqm" | "min" | "max") => column("mean_is_lower_bound")?,
        ("best", _) => column("never_exceeded")?,
        _ => None,
    };
    // A fit leaves censored points out, and the sign test uses only the signs that are certain.
    let is_exact = EXACT.contains(&field) || matches!((command, field), ("fit", _) | ("compare", "p" | "p_holm"));
    let range = |row: usize| {
        let value = values[row];
        let rises = is_lower_bound.as_ref().is_some_and(|flags| flags[row] > 0.0);
        match (&stated, &undecided) {
            _ if is_exact => [value; 2],
            // `max` and `min` pass over the null of an open end.
            (Some((least, most)), _) => [least[row].max(f64::NEG_INFINITY), most[row].min(f64::INFINITY)],
            (_, Some(seeds)) if ["lower", "higher", "ties"].contains(&field) => [value, value + seeds[row]],
            _ if rises && (command == "stats" || censored[row] == 0.0) => [value, f64::INFINITY],
            _ if censored[row] > 0.0 => [f64::NEG_INFINITY, f64::INFINITY],
            _ => [value; 2],
        }
    };
    Ok((0..output.rows()).map(range).collect())
}
