//! Adding another table's metrics to a table, matched on the parameters that both have.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use foldhash::fast::FixedState;

use crate::conventions::{Conventions, Role};
use crate::error::refuse;
use crate::sample::{Metric, RowCounts, RowFlags, Scope, Selection};
use crate::table::names::{self, ARM, CELL_ID, MODEL_ID, SEED, STATUS};
use crate::table::{Key, Table};
use crate::wording::{count, list};
use crate::{Result, expr::Expr};

/// What a joined metric's name starts with, if the name was taken.
const JOINED: &str = "joined_";

impl Table {
    /// This table with the metrics of `other` beside each row that has the same seed and parameters.
    ///
    /// A name that is taken gets the prefix `joined_`. A table that has only `cell_id` or `model_id` to go by, such as
    /// `episodes`, gets the seed, parameters and status of `other` instead. `unit` names the seed column, if it is not `seed`.
    pub fn join(&self, other: &Table, unit: Option<&str>) -> Result<Table> {
        let scope = Scope { unit: unit.map(str::to_owned), ..Scope::default() };
        let ours = Selection::lenient(self, &scope)?;
        let theirs = Selection::lenient(other, &scope)?;
        let mut parameters = theirs.parameters()?;
        parameters.extend(other.find(&theirs.unit.name).map(str::to_owned));
        let mut joined = self.clone();
        joined.notes.extend(other.notes.iter().cloned());

        let id = [CELL_ID, MODEL_ID].into_iter().find(|id| self.find(id).is_some() && other.find(id).is_some());
        let id = id.filter(|_| !ours.has_seeds() && ours.listed_parameters().is_none_or(|listed| listed.is_empty()));
        let keys = match id {
            Some(id) => vec![[self.factor(id)?, other.factor(id)?]],
            None => self.shared_keys(other, &parameters, &mut joined.notes)?,
        };
        let matches: Arc<[_]> = matching_rows(self, other, &keys, &parameters, id.is_some())?.into();
        let key_names = list(keys.iter().map(|[ours, _]| &ours.name));
        match matches.iter().filter(|row| row.is_none()).count() {
            0 => {}
            all if all == self.rows() => {
                refuse!("no row of the joined table has the same {key_names} as a row of this one")
            }
            some => {
                joined.notes.push(format!("{} had no match on {key_names} in the joined table.", count(some, "row")))
            }
        }

        if id.is_some() {
            joined.about.parameters = Some(Vec::new());
            parameters.extend(
                [STATUS, MODEL_ID]
                    .into_iter()
                    .chain(other.measured_fraction())
                    .filter(|_| id == Some(CELL_ID))
                    .filter_map(|name| other.find(name))
                    .map(str::to_owned),
            );
            joined.about.follows = other.about.follows.clone();
            joined
                .about
                .units
                .extend(other.about.units.clone().into_iter().filter(|(name, _)| self.find(name).is_none()));
            for key in other.factors(&parameters)?.into_iter().filter(|key| self.find(&key.name).is_none()) {
                // A model's rows differ in the parameters of the link, which say nothing about the model.
                if id == Some(CELL_ID) || key.name == theirs.unit.name || theirs.is_fixed_by(&key, &keys[0][1]) {
                    let name = key.name.clone();
                    let matches = matches.clone();
                    if key.levels.len() > 1 && !other.describes_row(&name) {
                        joined.about.parameters.get_or_insert_default().push(name.clone());
                    }
                    let make =
                        move || key.array(matches.iter().map(|row| row.map(|row| key.codes[row as usize])).collect());
                    joined.roles.inherit(&name, &other.roles, &name);
                    joined.push_deferred(name, make)?;
                }
            }
        } else if self.about.parameters.is_none() {
            joined.about.parameters = Some(ours.parameters()?);
        }
        if id.is_none() {
            joined.add_metrics(&theirs, &parameters, matches)?;
        }
        Ok(joined)
    }

    /// The parameters to match on, as a column of each table.
    fn shared_keys(&self, other: &Table, parameters: &[String], notes: &mut Vec<String>) -> Result<Vec<[Key; 2]>> {
        let mut keys = Vec::new();
        for name in parameters.iter().filter(|name| *name != ARM && self.find(name).is_some()) {
            let ours = self.factor(name)?;
            let theirs = other.factor(name)?;
            match (&ours.levels[..], &theirs.levels[..]) {
                (_, [unused]) | ([unused], _) if unused.is_null() => {}
                ([a], [b]) if a == b || !name.ends_with(SEED) => {}
                _ => keys.push([ours, theirs]),
            }
        }
        for name in
            parameters.iter().chain(other.about.fixed.keys()).filter(|name| *name != ARM && !name.ends_with(SEED))
        {
            if let Some((a, b)) = self.constant(name)?.zip(other.constant(name)?).filter(|(a, b)| a != b) {
                notes.push(format!("The joined table has {name}={b} throughout, and this one {name}={a}."));
            }
        }
        Ok(keys)
    }

    /// The value of a parameter, if it has only one.
    fn constant(&self, name: &str) -> Result<Option<String>> {
        Ok(match self.optional_factor(name)? {
            Some(key) => matches!(&key.levels[..], [only] if !only.is_null()).then(|| key.label(0)),
            None => self.about.fixed.get(name).cloned(),
        })
    }

    fn add_metrics(&mut self, theirs: &Selection, parameters: &[String], matches: Arc<[Option<u32>]>) -> Result<()> {
        let other = theirs.table;
        let shared = Arc::new(other.clone());
        let column = |name: &str, cell: fn(f64, RowFlags) -> f64| {
            let other = shared.clone();
            let scope = theirs.scope.clone();
            let name = name.to_owned();
            let matches = matches.clone();
            move || {
                let metric = Metric::new(&Selection::lenient(&other, &scope)?, &Expr::parse(&name, &other)?)?;
                let cells =
                    matches.iter().map(|row| row.map(|row| metric.at(row as usize)).map(|(x, state)| cell(x, state)));
                Ok(Arc::new(cells.collect::<Float64Array>()) as ArrayRef)
            }
        };
        let mut new_names = Vec::new();
        let mut renamed = None;
        for name in other.names().filter(|name| !other.describes_row(name) && !parameters.iter().any(|p| p == name)) {
            let mut new_name = name.to_owned();
            while self.find(&new_name).is_some() {
                new_name.insert_str(0, JOINED);
            }
            self.push_deferred(new_name.clone(), column(name, |x, _| x))?;
            new_names.push((name, new_name.clone()));
            // A flag of its own also keeps this table's `censored` from being taken for the joined metric's.
            if other.censoring_of(name).is_some() || self.censoring_of(&new_name).is_some() {
                let flags = column(name, |_, state| state.has(RowFlags::CENSORED).into());
                self.push_deferred(names::own_censoring(&new_name), flags)?;
            }
            // So does a share of its own keep this table's `measured_fraction` from being taken for it.
            let fraction = other.survival_of(name);
            if fraction.is_some() || self.measured_fraction().is_some() {
                let shares = column(fraction.unwrap_or("1"), |x, _| x);
                self.push_deferred(names::own_fraction(&new_name), shares)?;
            }
            self.about.lacking.extend(other.about.lacking.get(name).map(|&rows| (new_name.clone(), rows)));
            self.about.units.extend(other.about.units.get(name).map(|unit| (new_name.clone(), unit.clone())));
            renamed = renamed.or((new_name != name).then_some(new_name));
        }
        self.roles = std::mem::take(&mut self.roles).and(renamed_roles(&other.roles, &new_names));
        self.notes.extend(
            renamed.map(|first| format!("Joined metrics whose names were taken have a prefix, as in {first}.")),
        );

        let any_metric = Metric::new(theirs, &Expr::parse("1", other)?)?;
        let counts = RowCounts::of(
            matches.iter().map(|row| row.map_or_else(RowFlags::default, |row| any_metric.at(row as usize).1)),
        );
        for (rows, what) in [
            (counts.not_ok, "not ok, so its metrics are null here"),
            (counts.shared_model, "from a model that several seeds share"),
        ] {
            self.notes.extend((rows > 0).then(|| format!("In {} the joined cell is {what}.", count(rows, "row"))));
        }
        Ok(())
    }
}

/// The roles of the joined metrics, each of which has its name in `source` and a new one.
fn renamed_roles(source: &Conventions, names: &[(&str, String)]) -> Conventions {
    let mut roles = Conventions::default();
    for (name, new_name) in names {
        roles.inherit(new_name, source, name);
    }
    // They have flags of their own, and must not change what this table's `censored` marks.
    roles.roles.retain(|(_, role)| !matches!(role, Role::Censored | Role::RisesWith(_)));
    let renamed = |column: &str| names.iter().find(|(name, _)| *name == column).map(|(_, new_name)| new_name.clone());
    for (column, role) in &source.roles {
        if let Role::RisesWith(basis) = role
            && let Some((column, basis)) = renamed(column).zip(renamed(basis))
        {
            roles.add(column, Role::RisesWith(basis));
        }
    }
    roles
}

/// For each row of `ours`, the row of `other` that has the same keys.
fn matching_rows(
    ours: &Table,
    other: &Table,
    keys: &[[Key; 2]],
    parameters: &[String],
    first_will_do: bool,
) -> Result<Vec<Option<u32>>> {
    let cell_id = other.optional_factor(CELL_ID)?;
    let mut index: HashMap<Vec<u32>, u32, FixedState> = HashMap::default();
    for row in 0..other.rows() as u32 {
        let first = *index.entry(keys.iter().map(|[_, theirs]| theirs.codes[row as usize]).collect()).or_insert(row);
        let differs = |key: &Key| key.value(first) != key.value(row);
        // A cell that is in two arms has two rows, which say the same.
        if first != row && !first_will_do && cell_id.as_ref().is_none_or(differs) {
            let apart = list(other.factors(parameters)?.iter().filter(|key| differs(key)).map(|key| &key.name));
            let apart = if apart.is_empty() { "nothing".to_owned() } else { apart };
            refuse!(
                "several rows of the joined table match one row of this one (they differ in {apart}); \
                 first reduce it to one row a seed, with `stats --where ... --by ... --per-seed FILE`"
            );
        }
    }
    let translate = |[ours, theirs]: &[Key; 2]| -> Vec<u32> {
        ours.levels
            .iter()
            .map(|level| theirs.levels.binary_search(level).map_or(u32::MAX, |code| code as u32))
            .collect()
    };
    let translations: Vec<Vec<u32>> = keys.iter().map(translate).collect();
    let mut codes = Vec::new();
    let find = |row: usize| {
        codes.clear();
        codes.extend(keys.iter().zip(&translations).map(|([ours, _], to)| to[ours.codes[row] as usize]));
        index.get(&codes).copied()
    };
    Ok((0..ours.rows()).map(find).collect())
}
