//! Counting the rows that a reader must know about, as columns and as notes.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::Add;

use super::{Metric, RowFlags, Selection, survival};
use crate::output::Builder;
use crate::table::{Key, status};
use crate::wording::{count, list};

/// How many rows are in each state.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowCounts {
    pub rows: u32,
    /// Rows that were merged with another of the same seed.
    pub combined: u32,
    pub not_ok: u32,
    /// Some of those that are not ok.
    pub infeasible: u32,
    pub missing: u32,
    pub censored: u32,
    pub cut_short: u32,
    pub shared_model: u32,
}

impl RowCounts {
    pub fn of(states: impl ExactSizeIterator<Item = RowFlags>) -> Self {
        let mut counts = Self { rows: states.len() as u32, ..Self::default() };
        for state in states.filter(|state| *state != RowFlags::default()) {
            counts.not_ok += u32::from(state.has(RowFlags::NOT_OK));
            counts.infeasible += u32::from(state.has(RowFlags::INFEASIBLE));
            counts.missing += u32::from(state.has(RowFlags::MISSING));
            counts.censored += u32::from(state.has(RowFlags::CENSORED));
            counts.cut_short += u32::from(state.has(RowFlags::CUT_SHORT));
            counts.shared_model += u32::from(state.has(RowFlags::SHARED_MODEL));
        }
        counts
    }

    /// Adds the counts to an output.
    pub fn columns<R: Sync>(builder: &mut Builder<R>, counts: impl Fn(&R) -> Self + Sync) {
        builder.count("not_ok", |row| counts(row).not_ok as usize).if_any();
        builder.count("missing", |row| counts(row).missing as usize).if_any();
        builder.count("censored", |row| counts(row).censored as usize).if_any();
        builder.count("cut_short", |row| counts(row).cut_short as usize).if_any();
        builder.flag("shared_model", |row| counts(row).shared_model > 0).if_any();
    }
}

impl Add for RowCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            combined: self.combined + other.combined,
            not_ok: self.not_ok + other.not_ok,
            infeasible: self.infeasible + other.infeasible,
            missing: self.missing + other.missing,
            censored: self.censored + other.censored,
            cut_short: self.cut_short + other.cut_short,
            shared_model: self.shared_model + other.shared_model,
        }
    }
}

impl Sum for RowCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

impl Selection<'_> {
    /// Puts `total` into words. `keys` are the parameters that were held fixed within a seed.
    pub fn note_counts(&mut self, total: RowCounts, metric: &Metric, keys: &[Key]) {
        self.note_rows(total, metric, keys);
        if total.cut_short > 0 {
            self.note(format!(
                "Cut short by early ends, with over {} of the steps lost: {} of {}. {} covers the survivors alone, and may \
                 look better than it is.",
                survival::lost(1.0 - survival::TOLERANCE),
                total.cut_short,
                count(total.rows, "row"),
                metric.name
            ));
        }
    }

    /// Adds a note, unless it has been made.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Like [`Self::note_counts`], without the rows that were cut short.
    pub fn note_rows(&mut self, total: RowCounts, metric: &Metric, keys: &[Key]) {
        let name = &metric.name;
        let of_all = |some: u32| format!("{some} of {}", count(total.rows, "row"));
        let mut notes: Vec<String> = metric.caveat.iter().cloned().collect();
        if total.combined > 0 {
            let over = self.left_out(keys);
            let over = if over.is_empty() { String::new() } else { format!(" over {}", list(over)) };
            notes.push(format!("Rows were combined within each seed first: the {}{over}.", self.scope.reduce));
        }
        if total.not_ok > 0 {
            let fate = if metric.counts_failures {
                "Not ok, but used where they have a value"
            } else {
                "Not ok, and left out"
            };
            notes.push(format!("{fate}: {} ({}).", of_all(total.not_ok), self.failures(metric)));
        }
        if total.missing > 0 {
            notes.push(format!("{name} is null or not finite, and left out, in {}.", of_all(total.missing)));
        }
        if total.censored > 0 {
            notes.push(format!("{name} is censored (only a bound is known) in {}.", of_all(total.censored)));
        }
        if total.shared_model > 0 {
            let seeds = if total.shared_model + total.not_ok + total.missing >= total.rows {
                "All seeds share one model".to_owned()
            } else {
                format!("Seeds share one model in {}", of_all(total.shared_model))
            };
            notes.push(format!("{seeds}, so their spread leaves out the variation of training."));
        }
        notes.extend(self.symptoms(metric, keys));
        notes.into_iter().for_each(|note| self.note(note));
    }

    /// The parameters outside `keys` that vary over the selected rows.
    fn left_out(&self, keys: &[Key]) -> Vec<String> {
        let names: Vec<String> = self.unsettled(self.listed_parameters().unwrap_or_default()).collect();
        let all = self.table.factors(&names).unwrap_or_default();
        let is_free = |key: &&Key| {
            let is_held =
                self.table.about.follows.contains_key(&key.name) || keys.iter().any(|held| held.name == key.name);
            !is_held && self.varies(key) && !self.is_copy(key, &all)
        };
        all.iter().filter(is_free).map(|key| key.name.clone()).collect()
    }

    /// "2 diverged, 1 infeasible".
    fn failures(&self, metric: &Metric) -> String {
        let Ok(Some(status)) = status::column(self.table) else { return String::new() };
        let mut counts = BTreeMap::new();
        for row in
            (0..self.table.rows()).filter(|&row| self.keeps(row) && metric.judge(row, 1.0).1.has(RowFlags::NOT_OK))
        {
            *counts.entry(status.codes[row]).or_insert(0) += 1;
        }
        list(counts.into_iter().map(|(code, rows)| format!("{rows} {}", status.levels[code as usize])))
    }
}
