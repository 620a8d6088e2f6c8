//! Which rows failed, by wmsweep's words for that or by another program's.

use super::names::{REASON, STATUS};
use super::{Key, Table, Value};
use crate::Result;

pub const INFEASIBLE: &str = "infeasible";

/// The values of `status`, the usable one first.
pub const STATUSES: [&str; 4] = ["ok", INFEASIBLE, "diverged", "no_survivors"];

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

/// Whether a value of `status` is `word`.
pub fn says(status: &Value, word: &str) -> bool {
    status.to_string().eq_ignore_ascii_case(word)
}

/// The column that says how each run ended: `status`, or a `state` that has another program's words for it.
pub fn column(table: &Table) -> Result<Option<Key>> {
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

impl Table {
    /// The reason that most of the failed rows give, and how many give it.
    pub fn commonest_reason(&self) -> Result<Option<(String, usize)>> {
        let Some(reasons) = self.optional_factor(REASON)? else { return Ok(None) };
        let mut counts = vec![0; reasons.levels.len()];
        reasons.codes.iter().for_each(|&code| counts[code as usize] += 1);
        let given = reasons.levels.iter().zip(counts).filter(|(reason, _)| !reason.is_null());
        Ok(given.max_by_key(|&(_, count)| count).map(|(reason, count)| (reason.to_string(), count)))
    }
}
