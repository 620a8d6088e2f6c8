//! A metric's rows gathered by group, and reduced to one value a seed.
//!
//! Each thread sorts its own chunk of rows by group with one counting pass. A group is then its slice of each
//! chunk, in row order whatever the number of threads, so results don't depend on that number.

use rayon::prelude::*;

use super::{Grouping, Metric, Reduce, RowCounts, RowFlags, Selection};
use crate::Result;
use crate::expr::Expr;
use crate::table::{Key, pages};

/// A metric's value in one row.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowValue {
    /// NaN if the row cannot be used.
    pub value: f64,
    pub seed: u32,
    pub state: RowFlags,
}

/// One seed of one group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeedValue {
    /// NaN if none of the seed's rows can be used.
    pub value: f64,
    pub seed: u32,
    /// The value is only a lower bound; or with NaN, censoring leaves not even that.
    pub censored: bool,
}

impl SeedValue {
    /// The least and the most that the true value can be.
    pub fn range(&self) -> [f64; 2] {
        match self.censored {
            true => [self.value.max(f64::NEG_INFINITY), f64::INFINITY],
            false => [self.value; 2],
        }
    }

    /// Whether the seed has a true value, known or not.
    pub fn exists(&self) -> bool {
        self.censored || !self.value.is_nan()
    }
}

/// A metric's value in each seed of one group.
#[derive(Clone, Debug, Default)]
pub(crate) struct GroupSample {
    /// A row of the table that has the group's parameters.
    pub row: u32,
    /// In ascending order of seed.
    pub seeds: Vec<SeedValue>,
    pub counts: RowCounts,
}

impl GroupSample {
    pub fn usable(&self) -> impl Iterator<Item = &SeedValue> + Clone {
        self.seeds.iter().filter(|seed| !seed.value.is_nan())
    }

    pub fn values(&self) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.seeds.len());
        values.extend(self.usable().map(|seed| seed.value));
        values
    }

    /// A seed, whether or not it can be used.
    pub fn find(&self, seed: u32) -> Option<&SeedValue> {
        self.seeds.binary_search_by_key(&seed, |value| value.seed).ok().map(|at| &self.seeds[at])
    }

    pub fn get(&self, seed: u32) -> Option<&SeedValue> {
        self.find(seed).filter(|seed| !seed.value.is_nan())
    }

    /// Every seed that has a row in any of `cells`, ascending.
    pub fn seeds_of<'a>(cells: impl IntoIterator<Item = &'a Self>) -> Vec<u32> {
        let mut seeds: Vec<u32> = cells.into_iter().flat_map(|cell| &cell.seeds).map(|value| value.seed).collect();
        seeds.sort_unstable();
        seeds.dedup();
        seeds
    }

    /// The runs of `cells` that agree in `keys`.
    pub fn runs<'a>(cells: &'a [Self], keys: &[Key]) -> Vec<&'a [Self]> {
        cells.chunk_by(|a, b| keys.iter().all(|key| key.codes[a.row as usize] == key.codes[b.row as usize])).collect()
    }
}

struct Chunk {
    /// Where each group starts in `entries`, and where the last one ends.
    starts: Vec<u32>,
    entries: Vec<RowValue>,
}

pub(crate) struct Sample<'a> {
    grouping: &'a Grouping,
    chunks: Vec<Chunk>,
    seeds: usize,
    reduce: Reduce,
}

impl<'a> Sample<'a> {
    pub fn new(selection: &Selection, grouping: &'a Grouping, metric: &Metric) -> Self {
        let ids = &grouping.ids;
        let groups = grouping.len();
        // A chunk has a counter for every group, so it must be worth that many.
        let length = ids.len().div_ceil(rayon::current_num_threads()).max(groups).max(1 << 12);
        let sort = |(index, (ids, seeds)): (usize, (&[u32], &[u32]))| {
            let mut starts = vec![0u32; groups + 2];
            ids.iter().filter(|&&id| (id as usize) < groups).for_each(|&id| starts[id as usize + 2] += 1);
            (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
            let mut entries = pages::zeroed(RowValue::default(), starts.pop().unwrap_or_default() as usize);
            for (row, (&id, &seed)) in (index * length..).zip(ids.iter().zip(seeds)) {
                if let Some(next) = starts[1..].get_mut(id as usize) {
                    let (value, state) = metric.at(row);
                    entries[*next as usize] = RowValue { value, seed, state };
                    *next += 1;
                }
            }
            Chunk { starts, entries }
        };
        let chunks =
            ids.par_chunks(length).zip(selection.unit.codes.par_chunks(length)).enumerate().map(sort).collect();
        Self { grouping, chunks, seeds: selection.unit.levels.len(), reduce: selection.scope.reduce }
    }

    /// The same rows, combined within a seed by `reduce` whatever the scope says.
    pub(super) fn reduced_by(self, reduce: Reduce) -> Self {
        Self { reduce, ..self }
    }

    /// Replaces `rows` by those of a group, in order of seed and then of row.
    pub fn rows(&self, group: usize, rows: &mut Vec<RowValue>) {
        let slices = || self.chunks.iter().map(|s| &s.entries[s.starts[group] as usize..s.starts[group + 1] as usize]);
        rows.clear();
        slices().for_each(|slice| rows.extend_from_slice(slice));
        if rows.is_sorted_by_key(|entry| entry.seed) {
        } else if rows.len() < self.seeds.max(32) {
            rows.sort_by_key(|entry| entry.seed);
        } else {
            let mut next = vec![0u32; self.seeds + 1];
            rows.iter().for_each(|entry| next[entry.seed as usize + 1] += 1);
            (1..next.len()).for_each(|at| next[at] += next[at - 1]);
            for entry in slices().flatten() {
                rows[next[entry.seed as usize] as usize] = *entry;
                next[entry.seed as usize] += 1;
            }
        }
    }

    /// What `summarise` makes of each group, in order.
    pub fn map<T: Send>(&self, summarise: impl Fn(&GroupSample) -> T + Sync) -> Vec<T> {
        let reduce = |(rows, values, cell): &mut (Vec<RowValue>, Vec<f64>, GroupSample),
                      (group, &row): (usize, &u32)| {
            self.rows(group, rows);
            cell.row = row;
            cell.counts = RowCounts::of(rows.iter().map(|entry| entry.state));
            cell.seeds.clear();
            cell.seeds.reserve(rows.len().min(self.seeds));
            for rows in rows.chunk_by(|a, b| a.seed == b.seed) {
                let (value, censored) = match rows {
                    [only] if self.reduce.is_location() => (only.value, only.state.has(RowFlags::CENSORED)),
                    _ => {
                        values.clear();
                        values.extend(rows.iter().map(|entry| entry.value).filter(|value| !value.is_nan()));
                        // Rows that repeat one value are their own mean, which needs no note.
                        if !self.reduce.is_location() || values.iter().any(|value| *value != values[0]) {
                            cell.counts.combined += rows.len() as u32;
                        }
                        let mut bounds = rows.iter().filter(|entry| entry.state.has(RowFlags::CENSORED)).peekable();
                        let censored = bounds.peek().is_some();
                        // A spread of bounds is no bound, and neither is a mean that lacks some of them.
                        let is_hidden = bounds.any(|entry| entry.value.is_nan() || !self.reduce.is_location());
                        let value = Some(self.reduce.apply(values)).filter(|value| value.is_finite() && !is_hidden);
                        (value.unwrap_or(f64::NAN), censored)
                    }
                };
                cell.seeds.push(SeedValue { value, seed: rows[0].seed, censored });
            }
            summarise(cell)
        };
        self.grouping.first.par_iter().enumerate().map_init(Default::default, reduce).collect()
    }
}

/// The groups of a metric, by the fastest way that is good enough for a summary.
pub(crate) enum Summaries<'a> {
    Sorted(Sample<'a>),
    Summed(Vec<GroupSample>),
}

impl<'a> Summaries<'a> {
    pub fn new(selection: &Selection, grouping: &'a Grouping, expr: &Expr) -> Result<(Metric, Self)> {
        if let Some((metric, cells)) = super::totals::cells(selection, grouping, expr)? {
            return Ok((metric, Self::Summed(cells)));
        }
        let metric = Metric::new(selection, expr)?;
        let sample = Sample::new(selection, grouping, &metric);
        Ok((metric, Self::Sorted(sample)))
    }

    pub fn map<T: Send>(&self, summarise: impl Fn(&GroupSample) -> T + Sync) -> Vec<T> {
        match self {
            Self::Sorted(sample) => sample.map(summarise),
            Self::Summed(cells) => cells.par_iter().map(&summarise).collect(),
        }
    }
}

impl Selection<'_> {
    /// The metric in each group of `keys`, with notes on the rows that need them.
    pub fn cells(&mut self, metric: &Metric, outer: &[Key], inner: &[Key]) -> Vec<GroupSample> {
        let cells = Sample::new(self, &self.group(outer, inner), metric).map(GroupSample::clone);
        self.note_counts(cells.iter().map(|cell| cell.counts).sum(), metric, &[outer, inner].concat());
        cells
    }

    /// Another metric in the same groups, without notes.
    pub fn beside(&self, [outer, inner]: [&[Key]; 2], metric: &str) -> Result<Vec<GroupSample>> {
        let metric = Metric::new(self, &Expr::parse(metric, self.table)?)?;
        Ok(Sample::new(self, &self.group(outer, inner), &metric).map(GroupSample::clone))
    }
}
