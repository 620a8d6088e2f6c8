//! Notes on groups whose rows show that the experiment did not measure what it was meant to.

use super::{Metric, Selection};
use crate::Result;
use crate::table::Key;
use crate::table::conventions::{SYMPTOMS, Symptom};
use crate::wording::{count, place};

impl Selection<'_> {
    /// A note for each symptom that bears on `metric`, and that some group of `keys` shows.
    pub(super) fn symptoms(&self, metric: &Metric, keys: &[Key]) -> Vec<String> {
        let has_columns = |symptom: &&Symptom| symptom.columns.iter().all(|name| self.table.find(name).is_some());
        let candidates = SYMPTOMS.iter().filter(|_| metric.is_measured).filter(has_columns);
        // Another program's column of the same name need not hold numbers.
        candidates.filter_map(|symptom| self.symptom(symptom, metric, keys).ok().flatten()).collect()
    }

    fn symptom(&self, symptom: &Symptom, metric: &Metric, keys: &[Key]) -> Result<Option<String>> {
        let columns: Vec<_> = symptom.columns.iter().map(|name| self.table.numbers(name)).collect::<Result<_>>()?;
        let grouping = self.group(keys, &[]);
        let mut sums = vec![[0.0; 4]; grouping.len()];
        let mut rows = vec![0.0; grouping.len()];
        let mut cells = Vec::new();
        for (row, &group) in grouping.ids.iter().enumerate().filter(|&(row, _)| self.keeps(row)) {
            cells.clear();
            cells.extend(columns.iter().map(|column| column[row]));
            let terms = (symptom.terms)(&cells);
            if terms.iter().all(|term| term.is_finite()) {
                sums[group as usize].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
                rows[group as usize] += 1.0;
            }
        }
        let means = |group: usize| sums[group].map(|sum| sum / rows[group]);
        let seeds = |group: usize| rows[group].min(self.unit.levels.len() as f64);
        let is_asked_for = metric.name.contains(symptom.columns[0]);
        let severity = |group: usize| Some((group, (symptom.severity)(means(group), seeds(group), is_asked_for)?));
        let affected: Vec<(usize, f64)> = (0..grouping.len()).filter_map(severity).collect();
        Ok(affected.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(worst, _)| {
            let groups = format!("{} of {}", affected.len(), count(grouping.len(), "group"));
            (symptom.note)(&groups, &place(keys, grouping.first[worst]), means(worst))
        }))
    }
}
