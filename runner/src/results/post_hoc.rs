//! Whether a run's gates were fixed in advance: the register, held against the cells that they are judged on.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use wmsweep_analysis::{CellChange, ParameterChange, PostHoc};

use crate::catalog::BuiltIn;
use wmsweep_core::experiment::Experiment;
use wmsweep_core::grid::{Expansion, Grid};
use wmsweep_core::id::Id;
use wmsweep_core::schema::Value;
use wmsweep_core::store::{Definition, Frozen, Registration, Run, Store};

/// What the register says of a run's gates.
pub struct Standing {
    /// For each gate, why it is post hoc, if it is.
    pub post_hoc: Vec<Option<PostHoc>>,
    /// The gates that were registered in time and have since been removed, by name.
    pub withdrawn: Vec<String>,
}

/// Holds the gates of `run` against the register.
pub fn standing(store: &Store, run: &Run) -> Result<Standing> {
    let mut in_time = store.registrations(&run.frozen.name)?;
    in_time.retain(|entry| !entry.post_hoc);
    in_time.sort_by(|a, b| a.registered_at.total_cmp(&b.registered_at));
    let gates = Definition::all_in(&run.manifest.recipe);

    let mut comparer = Comparer { store, run, changes: HashMap::new() };
    let mut post_hoc = Vec::new();
    for gate in &gates {
        let mut reason = Some(PostHoc::Changed);
        // A gate has several entries if its grid was changed before there were results. Any of them will do.
        for entry in in_time.iter().filter(|entry| entry.covers(gate)) {
            reason = comparer.change_since(entry)?.map(PostHoc::OtherCells);
            if reason.is_none() {
                break;
            }
        }
        post_hoc.push(reason);
    }

    let names = in_time.iter().filter_map(|entry| entry.definition.name());
    let removed = names.filter(|&name| gates.iter().all(|gate| gate.name() != Some(name)));
    let mut withdrawn: Vec<_> = removed.map(str::to_owned).collect();
    withdrawn.sort_unstable();
    withdrawn.dedup();
    Ok(Standing { post_hoc, withdrawn })
}

struct Comparer<'a> {
    store: &'a Store,
    run: &'a Run,
    /// By the folder names of the two grids, since most gates of a run ask the same.
    changes: HashMap<[String; 2], Option<CellChange>>,
}

impl Comparer<'_> {
    /// How the cells that a gate reads now differ from those at its registration, in its own run or another.
    fn change_since(&mut self, entry: &Registration) -> Result<Option<CellChange>> {
        let own = &self.run.frozen;
        if let Some(change) = self.change(entry.registered_on.as_ref().unwrap_or(own), own)? {
            return Ok(Some(change));
        }
        for name in entry.definition.other_inputs() {
            let runs = self.store.runs_named(name)?;
            let mut finished: Vec<_> = runs.iter().filter(|run| run.has_finished()).collect();
            finished.sort_by(|a, b| a.manifest.first_start().total_cmp(&b.manifest.first_start()));
            // A gate may be registered before the run that it reads is started.
            let before = finished.iter().rfind(|run| run.manifest.first_start() <= entry.registered_at);
            if let (Some(then), Some(now)) = (before.or(finished.first()), runs.last())
                && let Some(change) = self.change(&then.frozen, &now.frozen)?
            {
                return Ok(Some(change));
            }
        }
        Ok(None)
    }

    fn change(&mut self, then: &Frozen, now: &Frozen) -> Result<Option<CellChange>> {
        if then == now {
            return Ok(None);
        }
        let key = [then, now].map(Frozen::folder_name);
        if !self.changes.contains_key(&key) {
            let run = (then.name != self.run.frozen.name).then(|| then.name.clone());
            let change = cell_change(&Rows::of(then)?, &Rows::of(now)?).map(|change| CellChange { run, ..change });
            self.changes.insert(key.clone(), change);
        }
        Ok(self.changes[&key].clone())
    }
}

/// The rows of a frozen grid.
struct Rows {
    grid: Grid,
    expansion: Expansion,
}

impl Rows {
    fn of(frozen: &Frozen) -> Result<Rows> {
        let Experiment { grid, numerics, .. } = Experiment::thaw(frozen, &BuiltIn)?;
        Ok(Rows { expansion: Expansion::new(&grid, &numerics), grid })
    }

    /// Each row's cell and arm. A gate can choose its sides by arm, so a cell in another arm is another row.
    fn keys(&self) -> HashSet<(Id, Option<&str>)> {
        let rows = self.expansion.rows.iter();
        rows.map(|row| (self.expansion.ids[row.cell as usize], self.grid.arm_name(row.point))).collect()
    }

    /// The values that each of these parameters takes, as text, with the order in which they first occur.
    fn values(&self, names: &[&str]) -> Vec<BTreeMap<String, usize>> {
        // The two grids of a comparison may have other plants, and so other parameters.
        let params: Vec<_> = names.iter().map(|name| self.grid.schema().find(name)).collect();
        let mut values = vec![BTreeMap::new(); params.len()];
        let mut previous = vec![Value::Null; params.len()];
        for (order, &point) in self.expansion.points.iter().enumerate() {
            let cell = self.grid.cell(point);
            for ((&param, seen), previous) in params.iter().zip(&mut values).zip(&mut previous) {
                let Some(param) = param else { continue };
                if std::mem::replace(previous, cell[param]) != cell[param] && cell.has(param) {
                    seen.entry(self.grid.study.shown(&cell, param).to_string()).or_insert(order);
                }
            }
        }
        values
    }
}

fn cell_change(then: &Rows, now: &Rows) -> Option<CellChange> {
    let [old, new] = [then, now].map(Rows::keys);
    if old == new {
        return None;
    }
    let is_set = |grid: &Grid, name: &str| grid.schema().find(name).is_some_and(|param| grid.sets(param));
    let names = now.grid.schema().parameters().iter().map(|&param| now.grid.schema()[param].name);
    let params: Vec<_> = names.filter(|name| is_set(&then.grid, name) || is_set(&now.grid, name)).collect();
    let only_in = |these: &BTreeMap<String, usize>, those: &BTreeMap<String, usize>| {
        let mut values: Vec<_> = these.keys().filter(|value| !those.contains_key(*value)).cloned().collect();
        values.sort_by_key(|value| these[value]);
        values
    };
    let values = then.values(&params).into_iter().zip(now.values(&params));
    let parameters =
        params.iter().zip(values).filter(|(_, (old, new))| !old.keys().eq(new.keys())).map(|(param, (old, new))| {
            ParameterChange { name: (*param).to_owned(), added: only_in(&new, &old), removed: only_in(&old, &new) }
        });
    Some(CellChange {
        run: None,
        registered: old.len(),
        added: new.difference(&old).count(),
        removed: old.difference(&new).count(),
        parameters: parameters.collect(),
    })
}
