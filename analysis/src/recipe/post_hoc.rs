//! Why a gate does not count as fixed in advance.

use std::fmt;

use crate::wording::{count, list};

/// What was decided after there were results to look at.
#[derive(Clone, Debug, PartialEq)]
pub enum PostHoc {
    /// The gate, or a step that it builds on, was added or changed.
    Changed,
    /// It is judged on other cells than it was registered on.
    OtherCells(CellChange),
}

/// How the cells that a gate is judged on differ from those that it was registered on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CellChange {
    /// The run whose cells it was registered on, if that is not the gate's own.
    pub run: Option<String>,
    /// How many cells it was registered on.
    pub registered: usize,
    /// How many have been added.
    pub added: usize,
    /// How many have been removed.
    pub removed: usize,
    /// The parameters whose values differ.
    pub parameters: Vec<ParameterChange>,
}

/// The values that a parameter has gained and lost.
#[derive(Clone, Debug, PartialEq)]
pub struct ParameterChange {
    /// The parameter.
    pub name: String,
    /// The values that it has gained.
    pub added: Vec<String>,
    /// Those that it has lost.
    pub removed: Vec<String>,
}

impl fmt::Display for PostHoc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::OtherCells(change) = self else {
            return f.write_str("it was added or changed after results existed.");
        };
        write!(f, "it was registered on {}", count(change.registered, "cell"))?;
        if let Some(run) = &change.run {
            write!(f, " of the run `{run}`")?;
        }
        let counts = [(change.added, "added"), (change.removed, "removed")];
        let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, verb)| format!("{n} {verb}")).collect();
        write!(f, ", and is judged with {} since.", counts.join(" and "))?;
        for ParameterChange { name, added, removed } in &change.parameters {
            let values = [("gained", added), ("lost", removed)];
            let values = values.iter().filter(|(_, values)| !values.is_empty());
            let clauses: Vec<_> = values.map(|(verb, values)| format!("{verb} {}", list(*values))).collect();
            write!(f, " `{name}` has {}.", clauses.join(" and "))?;
        }
        Ok(())
    }
}
