//! Seed means of a large table with few groups and seeds, summed in one pass without sorting the rows.
//!
//! Blocks have a fixed length, so the sums don't depend on the number of threads. They do depend on where a row
//! falls, in the last digit: good for a summary, but not for a test, which would take two equal seeds for unequal.

use rayon::prelude::*;

use super::{Cell, Grouping, Metric, Reduce, SeedValue, Selection, State, Tally};

const BLOCK: usize = 1 << 19;

#[derive(Clone, Copy, Default)]
struct Total {
    sum: f64,
    summed: u32,
    tally: Tally,
}

/// Every group, if the table is of the kind that this suits.
pub(super) fn cells(selection: &Selection, grouping: &Grouping, metric: &Metric) -> Option<Vec<Cell>> {
    let seeds = selection.unit.levels.len();
    let slots = grouping.len() * seeds;
    if selection.scope.reduce != Reduce::Mean || grouping.ids.len() < 2 * BLOCK || slots > BLOCK / 16 {
        return None;
    }
    let sum_block = |(index, (ids, codes)): (usize, (&[u32], &[u32]))| {
        let mut totals = vec![Total::default(); slots];
        for (row, (&id, &seed)) in (index * BLOCK..).zip(ids.iter().zip(codes)) {
            let Some(total) = totals.get_mut(id as usize * seeds + seed as usize) else { continue };
            let (value, state) = metric.at(row);
            if !value.is_nan() {
                (total.sum, total.summed) = (total.sum + value, total.summed + 1);
            }
            if state == State::default() {
                total.tally.rows += 1;
            } else {
                total.tally = total.tally + Tally::of([state].into_iter());
            }
        }
        totals
    };
    let blocks = grouping.ids.par_chunks(BLOCK).zip(selection.unit.codes.par_chunks(BLOCK));
    let blocks: Vec<Vec<Total>> = blocks.enumerate().map(sum_block).collect();

    let cell = |(group, &row): (usize, &u32)| {
        let mut cell = Cell { row, ..Cell::default() };
        for seed in 0..seeds {
            let parts = || blocks.iter().map(|totals| totals[group * seeds + seed]);
            let tally: Tally = parts().map(|part| part.tally).sum();
            let value =
                parts().map(|part| part.sum).sum::<f64>() / f64::from(parts().map(|part| part.summed).sum::<u32>());
            let value = if value.is_finite() { value } else { f64::NAN };
            cell.seeds.extend((tally.rows > 0).then_some(SeedValue {
                value,
                seed: seed as u32,
                censored: tally.censored > 0,
            }));
            cell.tally = cell.tally + Tally { combined: if tally.rows > 1 { tally.rows } else { 0 }, ..tally };
        }
        cell
    };
    Some(grouping.first.par_iter().enumerate().map(cell).collect())
}
