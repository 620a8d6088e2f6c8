//! What a study says of its columns, so that an analysis needs to know no study.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The roles of a study's columns, and its further tables. A table carries them in its footer.
///
/// A table may lack any column that is named here. Of several columns with one role, the first is preferred.
///
/// ```
/// use wmsweep_analysis::conventions::{Conventions, Role};
///
/// let conventions = Conventions::default()
///     .with(["accuracy", "loss"], Role::Headline)
///     .with(["accuracy"], Role::HigherIsBetter)
///     .with(["learning_rate"], Role::Alias("lr".into()));
/// assert_eq!(conventions.columns(&Role::Headline).next(), Some("accuracy"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Conventions {
    /// Each column that has a role, once for each of its roles.
    pub roles: Vec<(String, Role)>,
    /// The tables that a grid can ask for beside its results, each with the figures that a report draws from it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, Vec<Curve>>,
}

/// One thing that a column means to an analysis.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Another name for the column, unless a column has that name.
    Alias(String),
    /// The word that people read and write for its value 0.
    ZeroLabel(String),
    /// A metric that a report shows unasked.
    Headline,
    /// A high value is the good one. Otherwise a low one is.
    HigherIsBetter,
    /// A report fits no power law to it or along it.
    NoPowerLaw,

    /// The share of a cell's steps that came before an early end of their episode.
    MeasuredFraction {
        /// Whether a setting can improve a metric by ending early. If not, only a cell that fails loses steps.
        flatters: bool,
    },
    /// A metric that charges for the steps that an early end leaves out.
    Cost,
    /// A metric that counts failures. Leaving the failed cells out would hide what it measures.
    CountsFailures,
    /// A metric that does not come from the episodes that can end early, such as a formula or a training loss.
    Unmeasured,
    /// What kind of bound early ends make of the metric, where its direction does not say so.
    SurvivorsBound(Bound),

    /// The column `censored` marks this metric and those that rise with it, and no other.
    Censored,
    /// The metric is computed from this other one, and is a bound wherever that is one.
    RisesWith(String),
    /// The metric's least value, which stands for any value up to it.
    Floor(f64),

    /// The parameter whose values are ranked only at equal budget.
    Policy,
    /// A metric of what a policy spends.
    Budget,
    /// A parameter by which a policy spends more or less.
    SetsRate,
    /// The parameter whose values are the rows of a report's comparison of policies.
    GroupsPolicies,
    /// At equal budget, a point whose seed has more than this of the metric has diverged.
    DivergedAbove(f64),

    /// A parameter that follows another unless it is set, so that a change of the other changes more than it says.
    Changes {
        /// What it changes, such as "the model".
        what: String,
        /// A column that is null in the rows in which it changes nothing.
        unless_null: Option<String>,
    },
    /// The parameter has no effect where this other one is 0.
    SwitchedOffBy(String),
    /// A parameter that says where a curve is read, and changes no curve.
    ReadsCurves,
    /// The metric can show that an experiment did not measure what it was meant to.
    Symptom(Symptom),

    /// A role from a later version, which this one passes on and otherwise ignores.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

/// Where a true value lies, seen from the one that was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// The true value is at least as high.
    Lower,
    /// The true value is at most as high.
    Upper,
    /// It may lie on either side.
    Unknown,
}

/// A sign, in the means over a group's rows, that deserves a note.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Symptom {
    /// Expressions of columns to average within each group, by the names that the other fields use for those means.
    pub means: BTreeMap<String, String>,
    /// The condition under which a group shows it. A null does not rule it out. Beside the means it may use `seeds`,
    /// their number, and `asked`, which is 1 if the metric in question is the column that has this role.
    pub when: String,
    /// An expression of the same names that is highest in the worst group.
    pub severity: String,
    /// The note. `{groups}` counts the groups, `{place}` names the worst, and `{NAME}` is a mean in that one.
    pub note: String,
}

/// A figure that a report draws from a further table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Curve {
    /// One metric gets a line for each value of the leading axis; two are drawn against each other.
    pub metrics: Vec<String>,
    /// The column along x.
    pub x: String,
    /// The rows to draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The rows that count in choosing which cells to draw, if they are fewer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_by: Option<String>,
    /// Whether to draw one seed, since a mean over seeds would mean nothing.
    pub one_seed: bool,
}

impl Curve {
    /// The means of `metrics` against `x`.
    pub fn new(metrics: &[&str], x: &str) -> Self {
        Self { metrics: metrics.iter().map(|&metric| metric.to_owned()).collect(), x: x.to_owned(), ..Self::default() }
    }
}

impl Conventions {
    /// Gives `role` to each of `columns`.
    pub fn with<S: Into<String>>(mut self, columns: impl IntoIterator<Item = S>, role: Role) -> Self {
        columns.into_iter().for_each(|column| self.add(column, role.clone()));
        self
    }

    /// Adds a further table, and figures of it.
    pub fn with_table(mut self, name: &str, curves: impl IntoIterator<Item = Curve>) -> Self {
        let known = self.tables.entry(name.to_owned()).or_default();
        for curve in curves {
            if !known.contains(&curve) {
                known.push(curve);
            }
        }
        self
    }

    /// These conventions, followed by those of `other` that are new.
    pub fn and(mut self, other: Self) -> Self {
        other.roles.into_iter().for_each(|(column, role)| self.add(column, role));
        other.tables.into_iter().fold(self, |all, (name, curves)| all.with_table(&name, curves))
    }

    pub(crate) fn add(&mut self, column: impl Into<String>, role: Role) {
        let entry = (column.into(), role);
        if !self.roles.contains(&entry) {
            self.roles.push(entry);
        }
    }

    /// The columns that have `role`, the preferred one first.
    pub fn columns<'a>(&'a self, role: &Role) -> impl Iterator<Item = &'a str> + use<'a> {
        let role = role.clone();
        self.roles.iter().filter(move |(_, its)| *its == role).map(|(column, _)| column.as_str())
    }

    /// The roles of `column`.
    pub(crate) fn of<'a, 'b>(&'a self, column: &'b str) -> impl Iterator<Item = &'a Role> + use<'a, 'b> {
        self.roles.iter().filter(move |(name, _)| name == column).map(|(_, role)| role)
    }

    pub(crate) fn has(&self, column: &str, role: &Role) -> bool {
        self.of(column).any(|its| its == role)
    }

    /// Gives `copy` the roles that `column` has in `source`: all if it keeps the name, and otherwise those that
    /// describe its values.
    pub(crate) fn inherit(&mut self, copy: &str, source: &Self, column: &str) {
        let roles = source.of(column).filter(|role| copy == column || role.describes_values());
        roles.for_each(|role| self.add(copy, role.clone()));
    }
}

impl Role {
    /// Whether it holds for any column with the same values, and does not single out one column of a table.
    fn describes_values(&self) -> bool {
        matches!(
            self,
            Self::ZeroLabel(_)
                | Self::HigherIsBetter
                | Self::NoPowerLaw
                | Self::CountsFailures
                | Self::Unmeasured
                | Self::SurvivorsBound(_)
                | Self::Floor(_)
        )
    }
}

impl Bound {
    /// What the survivors' figure is for a metric with this direction: too good.
    pub(crate) fn flattering(higher_is_better: bool) -> Self {
        if higher_is_better { Self::Upper } else { Self::Lower }
    }

    /// The bound that a value is which falls as this one rises.
    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
            Self::Unknown => Self::Unknown,
        }
    }

    /// The bound that all of `bounds` are, if there are any.
    pub(crate) fn common(bounds: impl IntoIterator<Item = Self>) -> Option<Self> {
        bounds.into_iter().reduce(|a, b| if a == b { a } else { Self::Unknown })
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lower => "lower",
            Self::Upper => "upper",
            Self::Unknown => "unknown",
        })
    }
}
