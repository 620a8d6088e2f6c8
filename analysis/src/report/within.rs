//! Figures from a run's further tables, which have many rows a cell.

use super::choose::Chooser;
use crate::recipe::{Lines, Plot};
use crate::sample::Selection;
use crate::{Result, Results, Scope, Table};

struct Curve {
    table: &'static str,
    /// One gets a line for each value of the leading axis; two are drawn against each other.
    metrics: &'static [&'static str],
    x: &'static str,
    /// The rows worth drawing.
    condition: Option<&'static str>,
    /// The rows that count in choosing the slice, if they are fewer.
    telling: Option<&'static str>,
    /// A mean over seeds would mean nothing.
    one_seed: bool,
}

const fn curve(table: &'static str, metrics: &'static [&'static str], x: &'static str) -> Curve {
    Curve { table, metrics, x, condition: None, telling: None, one_seed: false }
}

const CURVES: [Curve; 9] = [
    Curve { condition: Some("step>0"), ..curve("curves", &["nmse"], "step") },
    Curve { one_seed: true, ..curve("curves", &["true_x", "est_x"], "step") },
    Curve { one_seed: true, ..curve("curves", &["true_omega", "est_omega"], "step") },
    Curve { condition: Some("steps>=30"), ..curve("by_age", &["est_nmse"], "age") },
    // A nearly dead link has the most ages of all, but no episode is long enough to reach its law.
    Curve {
        condition: Some("stationary_share>=0.0005"),
        telling: Some("stationary_share>=0.02"),
        ..curve("by_age", &["share", "stationary_share"], "age")
    },
    Curve {
        condition: Some("age=8"),
        one_seed: true,
        ..curve("envelope", &["fitted_nmse", "bound_nmse"], "uncertainty")
    },
    curve("envelope", &["coverage", "1 - alpha"], "age"),
    curve("training", &["train_loss"], "epoch"),
    curve("training", &["val_loss"], "epoch"),
];

impl Curve {
    fn plot(&self, table: &Table) -> Result<Plot> {
        let scope = Scope {
            conditions: self.telling.or(self.condition).map(str::to_owned).into_iter().collect(),
            ..Scope::default()
        };
        let mut selection = Selection::new(table, &scope)?;
        let varying = selection.varying(&[])?;
        let (mut axes, _) = selection.free_and_following(&varying, &[]);
        // A threshold says where a curve is read, and changes no curve.
        let has_lines = |axis: &crate::table::Key| self.metrics.len() == 1 && axis.name != "threshold";
        axes.extend(self.one_seed.then(|| selection.unit.clone()));
        let mut scope = Chooser::new(&selection, &axes, self.metrics[0])?.curve(&table.factor(self.x)?, has_lines);
        if let Some(condition) = self.condition {
            scope.conditions[0] = condition.to_owned();
        }
        let metric = self.metrics.iter().map(|&metric| metric.to_owned()).collect();
        Ok(Plot::Lines(Lines { metric, x: self.x.to_owned(), scope, ..Lines::default() }))
    }
}

/// Each further table with the plots that it has the columns and rows for.
pub(super) fn plots(results: &Results) -> impl Iterator<Item = (Table, Vec<Plot>)> {
    results.extra.iter().filter_map(|(name, _)| {
        let curves: Vec<&Curve> = CURVES.iter().filter(|curve| curve.table == name).collect();
        // A table may have no rows: a grid need not train a model, or have a conformal policy.
        let table = curves.first().and_then(|_| results.named(name).ok())?;
        let plots = curves.iter().filter_map(|curve| curve.plot(&table).ok()).collect();
        Some((table, plots))
    })
}
