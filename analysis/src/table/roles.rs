//! A study's conventions as they apply to the columns that one table has.

use super::names::{self, BOOKKEEPING, CENSORED, MEASURED_FRACTION, SEED, STATUS};
use super::{About, Table};
use crate::conventions::{Conventions, Role};

/// Supplies the conventions of a table whose footer has none.
pub type Assume<'a> = &'a dyn Fn(&About) -> Conventions;

impl Table {
    /// Gives the columns the roles that the footer declares, or else those that `assume` does.
    pub(super) fn bind_roles(&mut self, assume: Assume) {
        // Only another program's copy of a table may have respelled a column, or put a symbol in place of its name.
        let is_assumed = self.about.conventions.is_none();
        let declared = self.about.conventions.take().unwrap_or_else(|| assume(&self.about));
        let mut roles = Conventions::default();
        for (name, role) in &declared.roles {
            let column = if is_assumed { self.find(name) } else { self.find(name).filter(|found| found == name) };
            match (column, role) {
                (_, Role::Alias(alias)) if self.find(alias) == Some(alias) => {
                    if is_assumed && column != Some(name) {
                        roles.add(alias, Role::Alias(name.clone()));
                    }
                }
                (Some(column), _) => roles.add(column, role.clone()),
                (None, _) => {}
            }
        }
        self.roles = roles;
        self.about.conventions = Some(declared);
    }

    /// The column for which `name` is an alias.
    pub(super) fn aliased(&self, name: &str) -> Option<&str> {
        let is_alias = |role: &Role| matches!(role, Role::Alias(alias) if alias == name);
        self.roles.roles.iter().find(|(_, role)| is_alias(role)).map(|(column, _)| column.as_str())
    }

    /// The preferred one of the columns that have `role`.
    pub(crate) fn column_for(&self, role: Role) -> Option<&str> {
        self.roles.columns(&role).next()
    }

    /// The word for 0 in `column`.
    pub(crate) fn zero_label(&self, column: &str) -> Option<&str> {
        self.roles.of(column).find_map(|role| if let Role::ZeroLabel(word) = role { Some(word.as_str()) } else { None })
    }

    /// Whether `word` stands for 0 in some column.
    pub(crate) fn is_zero_label(&self, word: &str) -> bool {
        self.column_for(Role::ZeroLabel(word.to_owned())).is_some()
    }

    /// Whether `column` says something about a row's other values, and is neither a parameter nor a metric.
    pub(crate) fn describes_row(&self, column: &str) -> bool {
        let plain = column.to_lowercase();
        let belongs_to_metric = plain.ends_with(CENSORED) || plain.ends_with(&format!("_{MEASURED_FRACTION}"));
        BOOKKEEPING.contains(&plain.as_str()) || belongs_to_metric || self.measured_fraction() == Some(column)
    }

    /// The column that says what share of a row's steps was measured, and whether ending early flatters a metric.
    fn fraction(&self) -> Option<(&str, bool)> {
        self.roles.roles.iter().find_map(|(column, role)| match role {
            Role::MeasuredFraction { flatters } => Some((column.as_str(), *flatters)),
            _ => None,
        })
    }

    /// The column that says what share of a row's steps was measured.
    pub(crate) fn measured_fraction(&self) -> Option<&str> {
        self.fraction().map(|(column, _)| column)
    }

    /// The metric that charges for early ends, in a table whose episodes can have them.
    pub(crate) fn cost(&self) -> Option<&str> {
        self.fraction().and(self.column_for(Role::Cost))
    }

    /// Whether `metric` counts failures. Leaving the failed cells out of such a metric would hide what it measures.
    pub(crate) fn counts_failures(&self, metric: &str) -> bool {
        self.roles.has(metric, &Role::CountsFailures)
            || (self.fraction().is_some() && self.roles.has(metric, &Role::Cost))
    }

    /// Whether `column` is measured on the episodes that can end early.
    pub(crate) fn is_measured(&self, column: &str) -> bool {
        column != SEED && !self.is_parameter(column) && !self.roles.has(column, &Role::Unmeasured)
    }

    /// The column that says what share of its steps `metric` covers, if it is a metric of the survivors alone.
    pub(crate) fn survival_of(&self, metric: &str) -> Option<&str> {
        let applies =
            |&(_, flatters): &(&str, bool)| flatters && self.is_measured(metric) && !self.counts_failures(metric);
        self.find(&names::own_fraction(metric)).or(self.fraction().filter(applies).map(|(column, _)| column))
    }

    /// The column that says whether `metric` is only a lower bound in a row, if it can be.
    pub(crate) fn censoring_of(&self, metric: &str) -> Option<&str> {
        let is_flag = metric.to_lowercase().ends_with(CENSORED);
        let applies = self.column_for(Role::Censored).is_none() || self.roles.has(self.basis(metric), &Role::Censored);
        let shared = self.find(CENSORED).filter(|_| applies && !is_flag && !self.is_parameter(metric));
        self.find(&names::own_censoring(metric)).or(shared)
    }

    /// The column that `metric` rises with, or else the metric itself.
    fn basis<'a>(&'a self, metric: &'a str) -> &'a str {
        let basis = |role: &Role| if let Role::RisesWith(basis) = role { self.find(basis) } else { None };
        self.roles.of(metric).find_map(basis).unwrap_or(metric)
    }

    /// A column and its least value, at which `metric` is only an upper bound.
    pub(crate) fn floor_of<'a>(&'a self, metric: &'a str) -> Option<(&'a str, f64)> {
        let basis = self.basis(metric);
        self.roles.of(basis).find_map(|role| if let Role::Floor(floor) = role { Some((basis, *floor)) } else { None })
    }

    /// What the parameter `follower` changes, and a column that is null in the rows in which it changes nothing.
    pub(crate) fn changed_by(&self, follower: &str) -> Option<(&str, Option<&str>)> {
        self.roles.of(follower).find_map(|role| match role {
            Role::Changes { what, unless_null } => Some((what.as_str(), unless_null.as_deref())),
            _ => None,
        })
    }

    /// The parameter at whose value 0 `parameter` has no effect.
    pub(crate) fn switch_of(&self, parameter: &str) -> Option<&str> {
        self.roles
            .of(parameter)
            .find_map(|role| if let Role::SwitchedOffBy(switch) = role { self.find(switch) } else { None })
    }

    /// What to do about results that lack `column`, if it is their study's cost, which earlier versions did not write.
    pub(super) fn advice_on_absent(&self, column: &str) -> Option<&'static str> {
        let is_results = self.about.parameters.is_some() && self.find(STATUS).is_some();
        let is_cost = self.about.conventions.as_ref().is_some_and(|declared| declared.has(column, &Role::Cost));
        (is_results && is_cost)
            .then_some("if an earlier wmsweep wrote it, name its results folder instead, where the column is added")
    }
}
