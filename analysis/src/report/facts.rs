//! What was run: the axes, those that move together, and the fixed parameters.

use std::collections::HashMap;

use serde::Serialize;

use super::glossary::Prose;
use crate::Result;
use crate::sample::Selection;
use crate::table::Key;
use crate::table::names::ARM;
use crate::wording::list;

/// A parameter that others determine, so that its effect cannot be told from theirs.
pub(super) struct Follower {
    pub name: String,
    pub leaders: Vec<String>,
}

/// The fewest of `free` that determine `key`, if it changes otherwise than by their being used or not.
fn leaders(key: &Key, free: &[Key], settings: &[u32]) -> Option<Vec<String>> {
    let is_fixed = |describe: &dyn Fn(u32) -> Vec<u32>| {
        let mut seen = HashMap::new();
        let mut rows = settings.iter().filter(|&&row| !key.value(row).is_null());
        rows.all(|&row| *seen.entry(describe(row)).or_insert(key.codes[row as usize]) == key.codes[row as usize])
    };
    let mut leaders: Vec<&Key> = free.iter().collect();
    for candidate in free.iter().rev() {
        let rest: Vec<&Key> = leaders.iter().copied().filter(|leader| leader.name != candidate.name).collect();
        if is_fixed(&|row| rest.iter().map(|leader| leader.codes[row as usize]).collect()) {
            leaders = rest;
        }
    }
    // A policy is known by the parameters that it uses, and is no hidden cause beside them.
    let is_label =
        key.name == ARM || is_fixed(&|row| leaders.iter().map(|it| it.value(row).is_null().into()).collect());
    (!is_label).then(|| leaders.iter().map(|leader| leader.name.clone()).collect())
}

/// A parameter and its values.
#[derive(Serialize)]
pub(super) struct Setting {
    name: String,
    values: String,
    unit: String,
    count: usize,
    moves_with: String,
    meaning: Prose,
}

/// The values that `key` has in `rows`, in ascending order and without null.
pub(super) fn labels(key: &Key, rows: &[u32]) -> Vec<String> {
    let mut rows: Vec<u32> = rows.iter().copied().filter(|&row| !key.value(row).is_null()).collect();
    rows.sort_unstable_by_key(|&row| key.codes[row as usize]);
    rows.dedup_by_key(|row| key.codes[*row as usize]);
    rows.into_iter().map(|row| key.label(row)).collect()
}

/// All of a few labels, or the first and the last of many.
pub(super) fn abridged(labels: &[String]) -> String {
    match labels {
        [.., last] if labels.len() > 12 => format!("{}, …, {last}", list(&labels[..4])),
        _ => list(labels),
    }
}

#[derive(Serialize)]
pub(super) struct Facts {
    /// The seed and the parameters that vary.
    axes: Vec<Setting>,
    fixed: Vec<Setting>,
    #[serde(skip)]
    pub followers: Vec<Follower>,
}

impl Facts {
    /// `varying` are the axes, but for the copies of others.
    pub fn new(selection: &Selection, varying: &[Key]) -> Result<Self> {
        let about = &selection.table.about;
        let mut keys = varying.to_vec();
        for key in selection.table.factors(&selection.listed_parameters().unwrap_or_default())? {
            // That each seed has its own model is no news.
            let mirrors_seed = about.follows.get(&key.name) == Some(&selection.unit.name);
            if !mirrors_seed && varying.iter().all(|axis| axis.name != key.name) {
                keys.push(key);
            }
        }

        let (free, _) = selection.free_and_following(varying, &[]);
        let settings = selection.group(&keys, &[]).first;
        let mut facts = Self { axes: Vec::new(), fixed: Vec::new(), followers: Vec::new() };
        for key in [&selection.unit].into_iter().chain(&keys) {
            let labels = labels(key, &selection.group(std::slice::from_ref(key), &[]).first);
            let is_seed = key.name == selection.unit.name;
            let can_follow = !is_seed && labels.len() > 1 && free.iter().all(|axis| axis.name != key.name);
            let is_varying = varying.iter().any(|axis| axis.name == key.name);
            let switch = selection.table.switch_of(&key.name).filter(|_| !is_varying);
            let leaders = match can_follow {
                true if switch.is_some() => Some(switch.into_iter().map(str::to_owned).collect()),
                true if selection.is_fixed_by(key, &selection.unit) && selection.has_seeds() => None,
                true => leaders(key, &free, &settings),
                false => None,
            };
            let setting = Setting {
                name: key.name.clone(),
                values: abridged(&labels),
                unit: about.units.get(&key.name).cloned().unwrap_or_default(),
                count: labels.len(),
                moves_with: list(leaders.iter().flatten()),
                meaning: Prose::new(about.meanings.get(&key.name).map_or("", String::as_str)),
            };
            let is_axis = is_seed || labels.len() > 1 || is_varying;
            if !labels.is_empty() {
                if is_axis { &mut facts.axes } else { &mut facts.fixed }.push(setting);
            }
            // No hidden cause lies in a parameter that is solved from others, or that differs only where it has no effect.
            let is_solved = about.follows.contains_key(&key.name) && selection.table.changed_by(&key.name).is_none();
            let leaders = leaders.filter(|_| !is_solved && switch.is_none());
            facts.followers.extend(leaders.map(|leaders| Follower { name: key.name.clone(), leaders }));
        }
        Ok(facts)
    }

    pub fn is_axis(&self, name: &str) -> bool {
        self.axes.iter().any(|axis| axis.name == name)
    }
}
