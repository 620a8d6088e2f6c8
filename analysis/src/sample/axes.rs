//! Which columns are parameters, which of them vary, and which merely follow others: the default `--by`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{Grouping, Selection};
use crate::Result;
use crate::conventions::Role;
use crate::error::refuse;
use crate::table::names::{ARM, CELL_ID, SEED};
use crate::table::{Factor, Key, Value, status};
use crate::wording::list;

/// How many rows from the top are enough to tell a measured number from a setting.
const GLANCE: usize = 1 << 15;

/// Some parameters, with one row for each of their combinations.
struct Design(Vec<Factor>);

impl Design {
    fn new(selection: &Selection, keys: &[Key]) -> Self {
        let distinct = selection.group(keys, &[]).first;
        Self(keys.iter().map(|key| key.take(&distinct)).collect())
    }

    fn combinations(&self, keys: impl IntoIterator<Item = usize>) -> usize {
        Grouping::new(keys.into_iter().map(|key| &self.0[key]), self.0[0].codes.len(), None).len()
    }

    /// The keys that are left when, in the order of `dispensable`, each is removed if the rest tell the rows apart.
    fn essential(&self, dispensable: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let mut kept = (0..self.0.len()).collect();
        self.remove_needless(&dispensable.into_iter().collect::<Vec<_>>(), &mut kept);
        kept
    }

    /// If a run of keys can go as a whole, each can in its turn. Halving spares a wide table a test for every key.
    fn remove_needless(&self, run: &[usize], kept: &mut BTreeSet<usize>) {
        run.iter().for_each(|key| _ = kept.remove(key));
        if self.combinations(kept.iter().copied()) < self.0[0].codes.len() {
            kept.extend(run);
            if run.len() > 1 {
                let (first, second) = run.split_at(run.len() / 2);
                self.remove_needless(first, kept);
                self.remove_needless(second, kept);
            }
        }
    }
}

impl Selection<'_> {
    /// The parameters that the table declares, in its footer or by standing before `cell_id`; not the seed.
    pub fn listed_parameters(&self) -> Option<Vec<String>> {
        let table = self.table;
        let before_id = |id| table.names().take_while(move |name| *name != id).map(str::to_owned).collect::<Vec<_>>();
        let listed = table
            .about
            .parameters
            .clone()
            .or_else(|| table.find(CELL_ID).map(before_id).filter(|names| names.len() > 1))?;
        let arm = (!listed.iter().any(|name| name == ARM)).then_some(ARM);
        let present = listed.iter().map(String::as_str).chain(arm).filter_map(|name| table.find(name));
        Some(present.filter(|name| *name != self.unit.name && !is_row_number(name)).map(str::to_owned).collect())
    }

    /// The table's parameters but the seed, inferred from its rows if it declares none.
    pub fn parameters(&self) -> Result<Vec<String>> {
        self.listed_parameters().map_or_else(|| Ok(self.infer_parameters(&[])?.0), Ok)
    }

    /// The fewest columns that tell one seed's rows apart, among those whose values recur from seed to seed;
    /// and the other columns whose values recur.
    fn infer_parameters(&self, measured: &[&str]) -> Result<(Vec<String>, Vec<String>)> {
        let table = self.table;
        let status = status::column(table)?;
        let is_status = |name: &str| status.as_ref().is_some_and(|status| status.name == name);
        let mut names = Vec::new();
        for name in table.names().filter(|name| *name != self.unit.name && !measured.contains(name) && !is_status(name))
        {
            let is_continuous = || -> Result<bool> {
                let levels = table.head(name, GLANCE)?.levels;
                Ok(levels.iter().filter(|level| matches!(level, Value::Float(_))).count() > GLANCE / 2)
            };
            if !table.describes_row(name) && !is_row_number(name) && (table.rows() < GLANCE || !is_continuous()?) {
                names.push(name);
            }
        }
        let one_seed = !self.varies(&self.unit);
        let mut keys = vec![self.unit.clone()];
        let mut doubt = Vec::new();
        let candidates: Vec<Key> = names.par_iter().map(|name| table.tentative_factor(name)).collect::<Result<_>>()?;
        for key in candidates.into_iter().filter(|key| self.varies(key)) {
            let pairs = Design::new(self, &[key.clone(), self.unit.clone()]);
            let values = pairs.combinations([0]);
            let pairs = pairs.0[0].codes.len();
            if one_seed || 2 * pairs >= 3 * values {
                // The more seeds share each value, the more a column looks like a setting.
                doubt.push((pairs * 1024 / values, Reverse(values), Reverse(keys.len())));
                keys.push(key);
            }
        }
        doubt.sort();
        let design = Design::new(self, &keys);
        let mut essential = design.essential(doubt.iter().map(|(.., Reverse(key))| *key));
        // A name or whole number that those determine is a setting too, and which of two is kept must not hang on their order.
        let settings: Vec<usize> = essential.iter().copied().filter(|&key| key > 0).collect();
        let is_label =
            |&key: &usize| !one_seed && !keys[key].levels.iter().any(|level| matches!(level, Value::Float(_)));
        let is_determined = |&key: &usize| {
            design.combinations(settings.iter().copied().chain([key])) == design.combinations(settings.iter().copied())
        };
        essential.extend((1..keys.len()).filter(is_label).filter(is_determined));
        let named = |wanted: bool| {
            (1..keys.len()).filter(|key| essential.contains(key) == wanted).map(|key| keys[key].name.clone()).collect()
        };
        Ok((named(true), named(false)))
    }

    pub fn varies(&self, key: &Factor) -> bool {
        self.varies_where(key, |_| true)
    }

    /// Whether `key` varies over the selected rows that `counts` accepts.
    fn varies_where(&self, key: &Factor, counts: impl Fn(usize) -> bool) -> bool {
        let mut codes = (0..key.codes.len()).filter(|&row| self.keeps(row) && counts(row)).map(|row| key.codes[row]);
        key.levels.len() > 1 && codes.next().is_some_and(|first| codes.any(|code| code != first))
    }

    /// The listed parameters that have one value in all selected rows, with that value.
    pub fn fixed(&self) -> Result<BTreeMap<String, String>> {
        let mut fixed = self.table.about.fixed.clone();
        if let Some(row) = (0..self.table.rows()).find(|&row| self.keeps(row)).map(|row| row as u32) {
            let keys = self.table.factors(&self.listed_parameters().unwrap_or_default())?;
            let constant = keys.iter().filter(|key| !self.varies(key) && !key.value(row).is_null());
            fixed.extend(constant.map(|key| (key.name.clone(), key.label(row))));
        }
        Ok(fixed)
    }

    /// Whether `key` has one value wherever `leader` has a given one, nulls apart.
    pub fn is_fixed_by(&self, key: &Factor, leader: &Factor) -> bool {
        let mut seen = vec![None; leader.levels.len()];
        let set =
            |&row: &usize| self.keeps(row) && !key.value(row as u32).is_null() && !leader.value(row as u32).is_null();
        (0..key.codes.len())
            .filter(set)
            .all(|row| *seen[leader.codes[row] as usize].get_or_insert(key.codes[row]) == key.codes[row])
    }

    /// Whether `key` is a copy of a parameter that it is named after, as `train_wind_amp` is of `wind_amp`.
    pub(super) fn is_copy(&self, key: &Factor, others: &[Key]) -> bool {
        let equals = |leader: &Key| {
            let same =
                |row: usize| key.value(row as u32).is_null() || key.value(row as u32) == leader.value(row as u32);
            (0..key.codes.len()).into_par_iter().all(|row| !self.keeps(row) || same(row))
        };
        let endings = key.name.match_indices('_').filter_map(|(at, _)| self.table.find(&key.name[at + 1..]));
        endings.filter_map(|name| others.iter().find(|leader| leader.name == name)).any(equals)
            || (key.name.contains(SEED) && self.has_seeds() && self.is_fixed_by(key, &self.unit))
            || self.only_follows_switch(key)
    }

    /// Whether `key` has one value wherever it has an effect, and differs only where another parameter turns it off.
    fn only_follows_switch(&self, key: &Factor) -> bool {
        let Some(Ok(switch)) = self.table.switch_of(&key.name).map(|name| self.table.factor(name)) else {
            return false;
        };
        let is_on = |row: usize| *switch.value(row as u32) != Value::Int(0);
        !self.varies_where(key, is_on) && self.is_fixed_by(key, &switch)
    }

    /// Listed parameters that may vary, as far as the footer tells.
    pub(super) fn unsettled(&self, listed: Vec<String>) -> impl Iterator<Item = String> {
        let follows = &self.table.about.follows;
        let mirrors = |name: &String| follows.get(name).is_some_and(|leader| name.ends_with(leader));
        listed.into_iter().filter(move |name| !mirrors(name) && !self.table.is_known_constant(name))
    }

    /// The parameters that vary over the selected rows, but for the seed and copies. `measured` are known metrics.
    pub fn varying(&mut self, measured: &[&str]) -> Result<Vec<Key>> {
        let names = match self.listed_parameters() {
            Some(listed) => self.unsettled(listed).collect(),
            None => {
                let (parameters, recurring) = self.infer_parameters(measured)?;
                if parameters.is_empty() && !recurring.is_empty() && self.scope.by.is_none() {
                    refuse!(
                        "each {} has one row, so it is unclear which of {} are parameters; name them with --by, or pool \
                         all rows with --by none",
                        self.unit.name,
                        list(recurring)
                    );
                } else if !parameters.is_empty() {
                    self.notes.push(format!("The table lists no parameters; its rows suggest {}.", list(&parameters)));
                }
                parameters
            }
        };
        let keys: Vec<Key> = self.table.factors(&names)?.into_iter().filter(|key| self.varies(key)).collect();
        // A parameter with one value, that only some policies use, does not vary in any sense that matters.
        let policy: Vec<Key> =
            keys.iter().filter(|key| self.table.roles.has(&key.name, &Role::Policy)).cloned().collect();
        let is_idle = |key: &Key| {
            let one_value = key.name != ARM && key.levels.len() == 2 && key.levels[1].is_null();
            one_value && self.group(&policy, std::slice::from_ref(key)).len() == self.group(&policy, &[]).len()
        };
        Ok(keys.iter().filter(|key| !is_idle(key) && !self.is_copy(key, &keys)).cloned().collect())
    }

    /// Splits `keys` into those that vary freely beside `given`, and those that the others and `given` determine.
    pub fn free_and_following(&self, keys: &[Key], given: &[Key]) -> (Vec<Key>, Vec<Key>) {
        if keys.is_empty() {
            return Default::default();
        }
        let design = Design::new(self, &[keys, given].concat());
        // A value that is solved from several others has more levels than they have; an arm's name is only a label.
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_cached_key(|&key| Reverse((keys[key].name == ARM, design.combinations([key]), key)));
        let essential = design.essential(order);
        let those = |free: bool| {
            (0..keys.len()).filter(|key| essential.contains(key) == free).map(|key| keys[key].clone()).collect()
        };
        (those(true), those(false))
    }

    /// The parameters of `--by`, if it was given.
    pub fn explicit_by(&self) -> Result<Option<Vec<Key>>> {
        let Some(names) = &self.scope.by else { return Ok(None) };
        let pools = |name: &&String| name.trim().is_empty() || (*name == "none" && self.table.find(name).is_none());
        let mut keys: Vec<Key> = Vec::new();
        for key in self.table.factors(&names.iter().filter(|name| !pools(name)).collect::<Vec<_>>())? {
            if !keys.iter().any(|known| known.name == key.name) {
                keys.push(key);
            }
        }
        Ok(Some(keys))
    }

    /// Notes the parameters that copy `leader` and so change more than it says, as `train_wind_amp` does the model.
    fn note_followers(&mut self, leader: &Key) -> Result<()> {
        let ending = format!("_{}", leader.name);
        for name in self.table.names().filter(|name| name.ends_with(&ending)) {
            let Some((what, used)) = self.table.changed_by(name) else { continue };
            let used = used.map(|name| self.table.optional_factor(name)).transpose()?.flatten();
            let follower = self.table.tentative_factor(name)?;
            let is_set = |row: usize| used.iter().chain([&follower]).all(|key| !key.value(row as u32).is_null());
            if self.varies_where(&follower, is_set) && self.is_copy(&follower, std::slice::from_ref(leader)) {
                let leader = &leader.name;
                self.note(format!(
                    "{name} follows {leader}, so a change of {leader} changes {what} too. To hold that fixed, set \
                     {name} in the grid."
                ));
            }
        }
        Ok(())
    }

    /// The parameters that name the output's rows, when the analysis itself runs over those in `own`.
    pub fn by(&mut self, own: &[Key], measured: &[&str]) -> Result<Vec<Key>> {
        own.iter().try_for_each(|key| self.note_followers(key))?;
        let is_own = |key: &Key| own.iter().any(|own| own.name == key.name);
        if let Some(by) = self.explicit_by()? {
            if let Some(key) = by.iter().find(|key| is_own(key)) {
                refuse!("this analysis runs over `{}`, so --by cannot hold it fixed; take it out of --by", key.name);
            }
            return Ok(by);
        }
        let mut by = self.varying(measured)?;
        by.retain(|key| !is_own(key));
        if !own.is_empty() {
            // A parameter that changes only together with `own` cannot be held fixed while `own` changes.
            let (free, mut following) = self.free_and_following(&by, own);
            let groups = self.group(&free, &[]).len();
            following.retain(|key| self.group(&free, std::slice::from_ref(key)).len() > groups);
            let names: BTreeSet<&str> = following.iter().map(|key| key.name.as_str()).collect();
            by.retain(|key| !names.contains(key.name.as_str()));
            for key in &following {
                // One that is merely unused on one side has no effect to tell apart.
                if key.name != ARM && key.levels.iter().filter(|level| !level.is_null()).count() > 1 {
                    let own = list(own.iter().map(|own| &own.name));
                    self.notes.push(format!(
                        "{} changes together with {own}, so their effects are not told apart.",
                        key.name
                    ));
                }
            }
        }
        Ok(by)
    }
}

/// The headings that pandas and R give to row numbers.
fn is_row_number(name: &str) -> bool {
    name.starts_with("Unnamed: ") || name.starts_with("__index_level_") || name == "...1"
}
