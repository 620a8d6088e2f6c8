//! Where the true value of an output's field can lie, if censored rows went into it.

use crate::{Result, Table};

/// Fields that count rows, or that allow for censoring themselves.
const EXACT: [&str; 18] = [
    "n",
    "points",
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
];

/// The least and the most that `field` can be, in each row of what `command` gave.
pub(super) fn ranges(command: &str, output: &Table, field: &str) -> Result<Vec<[f64; 2]>> {
    let column = |name: &str| output.find(name).map(|name| output.numbers(name)).transpose();
    let (values, censored, undecided) = (output.numbers(field)?, output.numbers("censored")?, column("undecided")?);
    let stated = column(&format!("{field}_least"))?.zip(column(&format!("{field}_most"))?);
    let is_lower_bound = match (command, field) {
        ("stats", "mean" | "iqm" | "min" | "max") => column("mean_is_lower_bound")?,
        ("best", _) => column("never_exceeded")?,
        _ => None,
    };
    // A fit leaves censored points out, and the sign test uses only the signs that are certain.
    let is_exact = EXACT.contains(&field) || matches!((command, field), ("fit", _) | ("compare", "p" | "p_holm"));
    let range = |row: usize| {
        let (value, rises) = (values[row], is_lower_bound.as_ref().is_some_and(|flags| flags[row] > 0.0));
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
