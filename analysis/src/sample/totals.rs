//! Seed means of a large table with few groups and seeds, summed in one pass without sorting the rows.
//!
//! The table alone decides where its blocks end, so the sums don't depend on the number of threads. They do depend on where a row
//! falls, in the last digit: good for a summary, but not for a test, which would take two equal seeds for unequal.

use rayon::prelude::*;

use super::{GroupSample, Grouping, Metric, Reduce, RowCounts, RowFlags, SeedValue, Selection};
use crate::Result;
use crate::expr::Expr;

const BLOCK: usize = 1 << 19;

#[derive(Clone, Copy, Default)]
struct Total {
    sum: f64,
    summed: u32,
    counts: RowCounts,
}

/// The metric and every group, if the table is of the kind that this suits.
pub(super) fn cells(
    selection: &Selection,
    grouping: &Grouping,
    expr: &Expr,
) -> Result<Option<(Metric, Vec<GroupSample>)>> {
    let table = selection.table;
    let seeds = selection.unit.levels.len();
    let slots = grouping.len() * seeds;
    let is_large = table.rows() >= 2 * BLOCK;
    if selection.scope.reduce != Reduce::Mean || !is_large || slots > BLOCK / 16 {
        return Ok(None);
    }
    // A plain column is summed as it is decoded, and never held whole.
    let streamed = expr.as_column().filter(|&name| {
        let is_plain = table.censoring_of(name).is_none() && table.kind(name).is_ok_and(|kind| kind.is_numeric());
        is_plain && table.pieces(name).is_ok_and(|pieces| pieces * slots <= table.rows() / 8)
    });
    let metric = if streamed.is_some() { Metric::unread(selection, expr) } else { Metric::new(selection, expr) }?;
    let add = |totals: &mut Vec<Total>, first: usize, values: &[f64]| {
        totals.resize(slots, Total::default());
        let rows = grouping.ids[first..].iter().zip(&selection.unit.codes[first..]).zip(values);
        for (row, ((&id, &seed), &value)) in (first..).zip(rows) {
            let Some(total) = totals.get_mut(id as usize * seeds + seed as usize) else { continue };
            let (value, state) = metric.judge(row, value);
            if !value.is_nan() {
                total.sum += value;
                total.summed += 1;
            }
            if state == RowFlags::default() {
                total.counts.rows += 1;
            } else {
                total.counts = total.counts + RowCounts::of([state].into_iter());
            }
        }
    };
    let sum_block = |(index, values): (usize, &[f64])| {
        let mut totals = Vec::new();
        add(&mut totals, index * BLOCK, values);
        totals
    };
    let blocks: Vec<Vec<Total>> = match streamed {
        Some(name) => table.fold(name, add)?,
        None => metric.values.par_chunks(BLOCK).enumerate().map(sum_block).collect(),
    };

    let cell = |(group, &row): (usize, &u32)| {
        let mut cell = GroupSample { row, ..GroupSample::default() };
        for seed in 0..seeds {
            let parts = || blocks.iter().filter_map(|totals| totals.get(group * seeds + seed));
            let counts: RowCounts = parts().map(|part| part.counts).sum();
            let value =
                parts().map(|part| part.sum).sum::<f64>() / f64::from(parts().map(|part| part.summed).sum::<u32>());
            let value = if value.is_finite() { value } else { f64::NAN };
            cell.seeds.extend((counts.rows > 0).then_some(SeedValue {
                value,
                seed: seed as u32,
                censored: counts.censored > 0,
            }));
            cell.counts = cell.counts + RowCounts { combined: if counts.rows > 1 { counts.rows } else { 0 }, ..counts };
        }
        cell
    };
    let cells = grouping.first.par_iter().enumerate().map(cell).collect();
    Ok(Some((metric, cells)))
}
