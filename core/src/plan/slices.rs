//! Cutting a sweep into the slices of an array.
//!
//! Slices are stretches of the order of work, so they are contiguous by model. Tasks never wait on one another, so a
//! slice pays for every model that it touches. The cut makes the costliest slice as cheap as it can be.

use std::collections::BTreeSet;

use super::{Pending, Sweep};
use crate::store::{Slice, StoreIndex};

/// A cut that trains fewer models twice is preferred if its costliest slice is at most this much costlier.
const SLACK: f64 = 1.02;

/// `count` slices that cover every cell, done or not, and share what is `pending` evenly.
pub fn cut_slices(sweep: &Sweep, stored: &StoreIndex, pending: &Pending, count: usize) -> Vec<Slice> {
    let work = &sweep.work;
    let training = |cell| {
        let model = work.model_of(cell).filter(|model| pending.models.binary_search(model).is_ok());
        model.map_or(0.0, |model| work.models[model as usize].cost)
    };
    // A model whose cells are all stored still has to go to some slice, so its first cell stands in for it.
    let cells = work.order.chunk_by(|&a, &b| work.model_of(a) == work.model_of(b)).flat_map(|cells| {
        let stands_in = training(cells[0]) > 0.0 && cells.iter().all(|&cell| stored.is_done(cell));
        cells.iter().copied().filter(move |&cell| !stored.is_done(cell) || stands_in && cell == cells[0])
    });
    let cells: Vec<_> = cells.collect();
    // The cost of each cell after the one before it, and at the start of a slice.
    let mut previous = None;
    let costs = cells.iter().map(|&cell| {
        let new_model = previous.is_none_or(|previous| work.model_of(previous) != work.model_of(cell));
        let next = work.cost_after(previous.replace(cell), cell) + if new_model { training(cell) } else { 0.0 };
        [next as f32, (work.cost_after(None, cell) + training(cell)) as f32]
    });
    let starts = balance(&costs.collect::<Vec<_>>(), count);

    let mut firsts = starts.iter().map(|&start| cells[start]).peekable();
    let mut ends: Vec<_> = (0..work.order.len()).filter(|&at| firsts.next_if_eq(&work.order[at]).is_some()).collect();
    ends.resize(count, work.order.len());
    let mut start = 0;
    let slice = |end| {
        let cells = &work.order[std::mem::replace(&mut start, end)..end];
        let folders: BTreeSet<_> = cells.iter().fold(BTreeSet::new(), |mut folders, &cell| {
            folders.extend(stored.folders_of(cell));
            folders
        });
        Slice { end, folders: folders.into_iter().collect() }
    };
    ends.into_iter().map(slice).collect()
}

/// Where the second and later of at most `count` runs of `costs` start.
fn balance(costs: &[[f32; 2]], count: usize) -> Vec<usize> {
    let fill = |limit: f64| {
        let mut starts = Vec::new();
        let mut load = 0.0;
        for (at, &[next, first]) in costs.iter().enumerate() {
            load += f64::from(next);
            if load > limit && at > 0 {
                starts.push(at);
                load = first.into();
                if starts.len() == count {
                    return None;
                }
            }
        }
        Some(starts)
    };
    let total: f64 = costs.iter().map(|&[next, _]| f64::from(next)).sum();
    let costliest = costs.iter().map(|&[_, first]| f64::from(first)).fold(0.0, f64::max);
    let mut low = costliest.max(total / count as f64);
    let mut high = total + costliest;
    while high > low * (1.0 + 0.05 / count as f64) {
        let middle = (low * high).sqrt();
        *(if fill(middle).is_some() { &mut high } else { &mut low }) = middle;
    }
    let paid = |starts: &Vec<usize>| starts.iter().map(|&at| f64::from(costs[at][1] - costs[at][0])).sum::<f64>();
    let tight = fill(high).unwrap_or_default();
    let loose = fill(high * SLACK).unwrap_or_default();
    if paid(&tight) - paid(&loose) > (SLACK - 1.0) * total { loose } else { tight }
}

#[cfg(test)]
mod tests {
    use super::balance;

    /// `models` models that cost `training`, each with `cells` cells that cost 1.
    fn costs(models: usize, training: f32, cells: usize) -> Vec<[f32; 2]> {
        (0..models * cells).map(|at| [if at % cells == 0 { training + 1.0 } else { 1.0 }, training + 1.0]).collect()
    }

    #[test]
    fn whole_models_stay_whole() {
        assert_eq!(balance(&costs(4, 50.0, 10), 4), [10, 20, 30]);
        assert_eq!(balance(&costs(4, 50.0, 10), 2), [20]);
    }

    #[test]
    fn a_model_is_shared_only_where_its_cells_are_worth_it() {
        assert_eq!(balance(&costs(1, 10.0, 100), 4), [25, 50, 75]);
        assert_eq!(balance(&costs(2, 1000.0, 10), 8), [10]);
    }

    #[test]
    fn few_cells_leave_slices_empty() {
        assert_eq!(balance(&costs(1, 0.0, 2), 8), [1]);
        assert!(balance(&[], 8).is_empty());
    }
}
