//! Numbering the distinct combinations of some parameters, in their sorted order.
//!
//! Codes are digits of a mixed-radix number, so a grid needs no hashing or sorting: one pass forms the numbers, and
//! one finds those that occur. Only sparse designs, whose numbers would outgrow the rows, are sorted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use crate::table::{Factor, pages};

/// The group of a row that is not selected.
pub(super) const NONE: u32 = u32::MAX;

const BLOCK: usize = 1 << 14;

pub(crate) struct Grouping {
    /// Each row's group.
    pub ids: Arc<Vec<u32>>,
    /// Each group's first row, which stands for the group's parameters.
    pub first: Vec<u32>,
}

impl Grouping {
    pub fn new<'a>(keys: impl IntoIterator<Item = &'a Factor>, rows: usize, keep: Option<&[bool]>) -> Self {
        let mut ids = pages::zeroed(0, rows);
        let mut size = 1;
        let mut digits = Vec::new();
        let mut is_dense = true;
        for key in keys.into_iter().filter(|key| key.levels.len() > 1) {
            if size * key.levels.len() <= rows.max(BLOCK) {
                size *= key.levels.len();
                digits.push(key);
            } else {
                append(&mut ids, &std::mem::take(&mut digits), None);
                size = append_sparse(&mut ids, key);
                is_dense = false;
            }
        }
        let mut ids = match digits[..] {
            [only] if is_dense && keep.is_none() => only.codes.clone(),
            _ => {
                append(&mut ids, &digits, keep);
                Arc::new(ids)
            }
        };

        let first: Vec<AtomicU32> = (0..size).map(|_| NONE.into()).collect();
        let find_firsts = |(block, ids): (usize, &[u32])| {
            for (row, &id) in ((block * BLOCK) as u32..).zip(ids) {
                if let Some(first) = first.get(id as usize).filter(|first| first.load(Relaxed) > row) {
                    first.fetch_min(row, Relaxed);
                }
            }
        };
        // A few groups have usually all turned up within the first block.
        find_firsts((0, &ids[..rows.min(BLOCK)]));
        if first.iter().any(|first| first.load(Relaxed) == NONE) {
            ids.par_chunks(BLOCK).enumerate().for_each(find_firsts);
        }
        let mut first: Vec<u32> = first.into_iter().map(AtomicU32::into_inner).collect();
        if first.contains(&NONE) {
            let rank = |seen: &mut u32, &row: &u32| Some(std::mem::replace(seen, *seen + u32::from(row != NONE)));
            let ranks: Vec<u32> = first.iter().scan(0, rank).collect();
            Arc::make_mut(&mut ids)
                .par_iter_mut()
                .for_each(|id| *id = ranks.get(*id as usize).copied().unwrap_or(NONE));
            first.retain(|&row| row != NONE);
        }
        Self { ids, first }
    }

    pub fn len(&self) -> usize {
        self.first.len()
    }
}

fn append(ids: &mut [u32], digits: &[&Factor], keep: Option<&[bool]>) {
    ids.par_chunks_mut(BLOCK).enumerate().for_each(|(block, ids)| {
        for key in digits {
            let radix = key.levels.len() as u32;
            ids.iter_mut().zip(&key.codes[block * BLOCK..]).for_each(|(id, &code)| *id = *id * radix + code);
        }
        if let Some(keep) = keep {
            ids.iter_mut().zip(&keep[block * BLOCK..]).for_each(|(id, &keep)| *id = if keep { *id } else { NONE });
        }
    });
}

/// Appends a digit and renumbers densely; returns how many numbers there are.
fn append_sparse(ids: &mut [u32], key: &Factor) -> usize {
    let pair = |id: u32, code: u32| u64::from(id) << 32 | u64::from(code);
    let distinct = |(ids, codes): (&[u32], &[u32])| {
        let mut pairs: Vec<u64> = ids.iter().zip(codes).map(|(&id, &code)| pair(id, code)).collect();
        pairs.dedup();
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    };
    let mut pairs: Vec<u64> = ids.par_chunks(BLOCK).zip(key.codes.par_chunks(BLOCK)).flat_map_iter(distinct).collect();
    pairs.par_sort_unstable();
    pairs.dedup();
    ids.par_iter_mut()
        .zip(&key.codes[..])
        .for_each(|(id, &code)| *id = pairs.partition_point(|&p| p < pair(*id, code)) as u32);
    pairs.len()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::table::Value;

    proptest! {
            /// Radices of 2 stay dense and radices of 200 go through the sort.
            #[test]
            fn ids_are_ranks_of_the_kept_combinations(
                rows in prop::collection::vec((any::<[u8; 4]>(), any::<bool>()), 0..60),
                radices in prop::array::uniform4(prop::sample::select(vec![1u32, 2, 200])),
            ) {
                let digits = |row: &[u8; 4]| [0, 1, 2, 3].map(|k| u32::from(row[k]) % radices[k]);
                let keys = [0, 1, 2, 3].map(|k| Factor {
                    name: String::new(),
    zero_label: None,
                    levels: (0..radices[k]).map(|level| Value::Int(level.into())).collect::<Vec<_>>().into(),
                    codes: rows.iter().map(|(row, _)| digits(row)[k]).collect::<Vec<_>>().into(),
                });
                let keep: Vec<bool> = rows.iter().map(|row| row.1).collect();
                let grouping = Grouping::new(&keys, rows.len(), Some(&keep));
                let kept: BTreeSet<_> = rows.iter().filter(|row| row.1).map(|row| digits(&row.0)).collect();
                let rank = |(row, keep): &([u8; 4], bool)| if *keep { kept.range(..digits(row)).count() as u32 } else { NONE };
                prop_assert_eq!(&*grouping.ids, &rows.iter().map(rank).collect::<Vec<_>>());
                for (group, &first) in grouping.first.iter().enumerate() {
                    prop_assert_eq!(grouping.ids.iter().position(|&id| id == group as u32), Some(first as usize));
                }
            }
        }
}
