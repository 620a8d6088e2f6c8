//! Figures from a run's further tables, which have many rows a cell.

use super::card::{Card, FigureSource};
use super::choose::Chooser;
use crate::conventions::{Curve, Role};
use crate::recipe::{Lines, Plot};
use crate::sample::{Held, Selection};
use crate::table::Key;
use crate::table::names::{CELL_ID, MODEL_ID};
use crate::{Error, Result, Results, Scope, Table};

impl Curve {
    /// The plot of the rows in `scope`, unless the table has nothing for it.
    fn plot(&self, table: &Table, scope: &Scope) -> Result<Option<Plot>> {
        let conditions = |condition: Option<&String>| condition.cloned().into_iter().collect();
        let Some(first) = self.metrics.first() else { return Ok(None) };
        let deciding =
            Scope { conditions: conditions(self.chosen_by.as_ref().or(self.condition.as_ref())), ..scope.clone() };
        // The conditions are the study's own, so they can fail only by meeting no row.
        let selection = Selection::new(table, &deciding).ok().filter(|_| table.find(first).is_some());
        let Some(mut selection) = selection else { return Ok(None) };
        let varying = selection.varying(&[])?;
        let (mut axes, _) = selection.free_and_following(&varying, &[]);
        axes.extend(self.one_seed.then(|| selection.unit.clone()));
        let has_lines = |axis: &Key| self.metrics.len() == 1 && !table.roles.has(&axis.name, &Role::ReadsCurves);
        let scope = Chooser::new(&selection, &axes, first)?.curve(&table.factor(&self.x)?, has_lines);
        Ok(scope.map(|scope| {
            let scope = Scope { conditions: conditions(self.condition.as_ref()), ..scope };
            Plot::Lines(Lines { metric: self.metrics.clone(), x: self.x.clone(), scope, ..Lines::default() })
        }))
    }
}

/// The rows of a further `table` that belong to the selected results. They are found by their ids, since a condition
/// may name a column that only the results have, or one that means something else here.
fn selected(table: &Table, results: &Selection) -> Result<Scope> {
    let mut scope = Scope { unit: results.scope.unit.clone(), ..Scope::default() };
    if !results.scope.conditions.is_empty() {
        let ids = results.table.factor(table.find(CELL_ID).unwrap_or(MODEL_ID))?;
        let rows = results.group(std::slice::from_ref(&ids), &[]).first;
        scope.held.push(Held::at(&ids, rows.into_iter().map(|row| ids.codes[row as usize])));
    }
    Ok(scope)
}

fn cards_of(
    name: &str,
    curves: &[Curve],
    results: &Results,
    selection: &Selection,
    source: &FigureSource,
) -> Result<Vec<Card>> {
    let table = match results.named(name) {
        // A grid need not train a model, or have a conformal policy.
        Err(Error::Read { cause, .. }) if cause.contains("no rows") => return Ok(Vec::new()),
        table => table?,
    };
    let scope = selected(&table, selection)?;
    let plots: Vec<Option<Plot>> = curves.iter().map(|curve| curve.plot(&table, &scope)).collect::<Result<_>>()?;
    let context = [source.context, &selection.scope.conditions].concat();
    Ok(FigureSource { table: &table, context: &context, ..*source }.cards(plots.into_iter().flatten().collect()))
}

/// The figures that the run's further tables have the columns and rows for.
pub(super) fn cards(results: &Results, selection: &Selection, source: &FigureSource) -> Vec<Card> {
    let cards = |(name, _): &(String, _)| {
        let curves = results.table.about.conventions.as_ref()?.tables.get(name).filter(|curves| !curves.is_empty())?;
        let failed = |cause| vec![Card::failed(format!("The table {name}"), format!("Not drawn: {cause}."))];
        Some(cards_of(name, curves, results, selection, source).unwrap_or_else(failed))
    };
    results.extra.iter().filter_map(cards).flatten().collect()
}
