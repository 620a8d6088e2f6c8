//! Notes on groups whose rows show that the experiment did not measure what it was meant to.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch};

use super::{Grouping, Metric, Selection};
use crate::conventions::{Role, Symptom};
use crate::expr::Expr;
use crate::table::{Key, place};
use crate::wording::{count, rounded};
use crate::{About, Result, Table};

impl Selection<'_> {
    /// A note for each symptom that bears on `metric`, and that some group of `keys` shows.
    pub(super) fn symptoms(&self, metric: &Metric, keys: &[Key]) -> Vec<String> {
        let note = |(column, role): &(String, Role)| match role {
            // A copy of a table may lack some of the columns, or have other things than numbers in them.
            Role::Symptom(symptom) => self.symptom(column, symptom, metric, keys).ok().flatten(),
            _ => None,
        };
        self.table.roles.roles.iter().filter(|_| metric.is_measured).filter_map(note).collect()
    }

    /// Each group's mean of the finite `values`, and their number, over the rows in which `present` is finite too.
    fn means(&self, grouping: &Grouping, values: &[f64], present: &[f64]) -> [Vec<f64>; 2] {
        let mut sums = vec![0.0; grouping.len()];
        let mut counts = vec![0.0; grouping.len()];
        for (row, &group) in grouping.ids.iter().enumerate() {
            if self.keeps(row) && values[row].is_finite() && present[row].is_finite() {
                sums[group as usize] += values[row];
                counts[group as usize] += 1.0;
            }
        }
        sums.iter_mut().zip(&counts).for_each(|(sum, count)| *sum /= count);
        [sums, counts]
    }

    fn symptom(&self, column: &str, symptom: &Symptom, metric: &Metric, keys: &[Key]) -> Result<Option<String>> {
        let terms: Vec<Expr> =
            symptom.means.values().map(|term| Expr::parse(term, self.table)).collect::<Result<_>>()?;
        let grouping = self.group(keys, &[]);
        let present = self.table.numbers(column)?;
        let [_, rows] = self.means(&grouping, &present, &present);
        let seeds = rows.iter().map(|rows| rows.min(self.unit.levels.len() as f64)).collect();
        let asked = f64::from(metric.columns.iter().any(|name| name == column));
        let mut columns = vec![("seeds", seeds), ("asked", vec![asked; grouping.len()])];
        for (name, term) in symptom.means.keys().zip(terms) {
            let [means, _] = self.means(&grouping, &term.evaluate(self.table)?, &present);
            columns.push((name, means));
        }
        let arrays = columns.into_iter().map(|(name, values)| (name, Arc::new(Float64Array::from(values)) as ArrayRef));
        let groups = Table::from_batch(&RecordBatch::try_from_iter(arrays)?, About::default())?;

        let holds = Expr::parse(&symptom.when, &groups)?.evaluate(&groups)?;
        let severity = Expr::parse(&symptom.severity, &groups)?.evaluate(&groups)?;
        let affected = (0..grouping.len()).filter(|&group| holds[group] != 0.0 && !severity[group].is_nan());
        let Some(worst) = affected.clone().max_by(|&a, &b| severity[a].total_cmp(&severity[b])) else {
            return Ok(None);
        };
        let mut note = symptom.note.clone();
        for name in symptom.means.keys() {
            note = note.replace(&format!("{{{name}}}"), &rounded(groups.numbers(name)?[worst], 3));
        }
        let share = format!("{} of {}", affected.count(), count(grouping.len(), "group"));
        Ok(Some(note.replace("{groups}", &share).replace("{place}", &place(keys, grouping.first[worst]))))
    }
}
