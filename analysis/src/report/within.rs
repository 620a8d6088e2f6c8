//! Figures from a run's further tables, which have many rows a cell.

use super::card::{Card, Source};
use super::choose::Chooser;
use super::knowledge::{CURVES, Curve, READS_CURVES};
use crate::recipe::{Lines, Plot};
use crate::sample::{Held, Selection};
use crate::table::Key;
use crate::table::conventions::{CELL_ID, MODEL_ID};
use crate::{Error, Result, Results, Scope, Table};

impl Curve {
    /// The plot of the rows in `scope`, unless the table has nothing for it.
    fn plot(&self, table: &Table, scope: &Scope) -> Result<Option<Plot>> {
        let conditions = |condition: Option<&str>| condition.map(str::to_owned).into_iter().collect();
        let telling = Scope { conditions: conditions(self.telling.or(self.condition)), ..scope.clone() };
        // The conditions are the report's own, so they can fail only by meeting no row.
        let selection = Selection::new(table, &telling).ok().filter(|_| table.find(self.metrics[0]).is_some());
        let Some(mut selection) = selection else { return Ok(None) };
        let varying = selection.varying(&[])?;
        let (mut axes, _) = selection.free_and_following(&varying, &[]);
        axes.extend(self.one_seed.then(|| selection.unit.clone()));
        let has_lines = |axis: &Key| self.metrics.len() == 1 && axis.name != READS_CURVES;
        let scope = Chooser::new(&selection, &axes, self.metrics[0])?.curve(&table.factor(self.x)?, has_lines);
        Ok(scope.map(|scope| {
            let scope = Scope { conditions: conditions(self.condition), ..scope };
            let metric = self.metrics.iter().map(|&metric| metric.to_owned()).collect();
            Plot::Lines(Lines { metric, x: self.x.to_owned(), scope, ..Lines::default() })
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

fn cards_of(name: &str, results: &Results, selection: &Selection, source: &Source) -> Result<Vec<Card>> {
    let table = match results.named(name) {
        // A grid need not train a model, or have a conformal policy.
        Err(Error::Read { cause, .. }) if cause.contains("no rows") => return Ok(Vec::new()),
        table => table?,
    };
    let scope = selected(&table, selection)?;
    let curves = CURVES.iter().filter(|curve| curve.table == name);
    let plots: Vec<Option<Plot>> = curves.map(|curve| curve.plot(&table, &scope)).collect::<Result<_>>()?;
    let context = [source.context, &selection.scope.conditions].concat();
    Ok(Source { table: &table, context: &context, ..*source }.cards(plots.into_iter().flatten().collect()))
}

/// The figures that the run's further tables have the columns and rows for.
pub(super) fn cards(results: &Results, selection: &Selection, source: &Source) -> Vec<Card> {
    let names = results.extra.iter().map(|(name, _)| name);
    let cards = |name: &String| {
        let failed = |cause| vec![Card::failed(format!("The table {name}"), format!("Not drawn: {cause}."))];
        cards_of(name, results, selection, source).unwrap_or_else(failed)
    };
    names.filter(|name| CURVES.iter().any(|curve| curve.table == *name)).flat_map(cards).collect()
}
