//! Adding another table's metrics to a table, matched on the parameters that both have.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use foldhash::fast::FixedState;

use super::conventions::{
    self, ARM, BOOKKEEPING, CELL_ID, CENSORED, JOINED, MEASURED_FRACTION, MODEL_ID, SEED, STATUS,
};
use super::source::Source;
use super::{Key, Table};
use crate::error::refuse;
use crate::sample::{Metric, Scope, Selection, State, Tally};
use crate::wording::{count, list};
use crate::{Result, expr::Expr};

impl Table {
    /// This table with the metrics of `other` beside each row that has the same seed and parameters.
    ///
    /// A name that is taken gets the prefix `joined_`. A table that has only `cell_id` or `model_id` to go by, such as
    /// `episodes`, gets the seed, parameters and status of `other` instead. `unit` names the seed column, if it is not `seed`.
    pub fn join(&self, other: &Table, unit: Option<&str>) -> Result<Table> {
        let scope = Scope { unit: unit.map(str::to_owned), ..Scope::default() };
        let (ours, theirs) = (Selection::lenient(self, &scope)?, Selection::lenient(other, &scope)?);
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
            all if all == self.rows => {
                refuse!("no row of the joined table has the same {key_names} as a row of this one")
            }
            some => {
                joined.notes.push(format!("{} had no match on {key_names} in the joined table.", count(some, "row")))
            }
        }

        if id.is_some() {
            joined.about.parameters = Some(Vec::new());
            parameters.extend(
                [STATUS, MODEL_ID, MEASURED_FRACTION]
                    .into_iter()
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
                    let (name, matches) = (key.name.clone(), matches.clone());
                    if key.levels.len() > 1 && !BOOKKEEPING.contains(&name.as_str()) && name != MEASURED_FRACTION {
                        joined.about.parameters.get_or_insert_default().push(name.clone());
                    }
                    let make =
                        move || key.array(matches.iter().map(|row| row.map(|row| key.codes[row as usize])).collect());
                    joined.push(name, Source::Deferred(self.rows, Arc::new(make)))?;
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
            let [ours, theirs] = [self.factor(name)?, other.factor(name)?];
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
        let column = |name: &str, cell: fn(f64, State) -> f64| {
            let (other, scope, name, matches) =
                (shared.clone(), theirs.scope.clone(), name.to_owned(), matches.clone());
            let make = move || {
                let metric = Metric::new(&Selection::lenient(&other, &scope)?, &Expr::parse(&name, &other)?)?;
                let cells =
                    matches.iter().map(|row| row.map(|row| metric.at(row as usize)).map(|(x, state)| cell(x, state)));
                Ok(Arc::new(cells.collect::<Float64Array>()) as ArrayRef)
            };
            Arc::new(make)
        };
        let describes_row =
            |name: &str| BOOKKEEPING.contains(&name) || name.ends_with(CENSORED) || name.ends_with(MEASURED_FRACTION);
        let mut renamed = None;
        for name in other.names().filter(|name| !describes_row(name) && !parameters.iter().any(|p| p == name)) {
            let mut new_name = name.to_owned();
            while self.find(&new_name).is_some() {
                new_name.insert_str(0, JOINED);
            }
            self.push(new_name.clone(), Source::Deferred(self.rows, column(name, |x, _| x)))?;
            // A flag of its own also keeps this table's `censored` from being taken for the joined metric's.
            if other.censoring_of(name).is_some() || self.censoring_of(&new_name).is_some() {
                let flags = column(name, |_, state| state.has(State::CENSORED).into());
                self.push(format!("{new_name}_{CENSORED}"), Source::Deferred(self.rows, flags))?;
            }
            // So does a share of its own keep this table's `measured_fraction` from being taken for it.
            let fraction = conventions::survival_of(other, name);
            if fraction.is_some() || self.find(MEASURED_FRACTION).is_some() {
                let shares = column(fraction.unwrap_or("1"), |x, _| x);
                self.push(conventions::own_fraction(&new_name), Source::Deferred(self.rows, shares))?;
            }
            self.about.lacking.extend(other.about.lacking.get(name).map(|&rows| (new_name.clone(), rows)));
            self.about.units.extend(other.about.units.get(name).map(|unit| (new_name.clone(), unit.clone())));
            renamed = renamed.or((new_name != name).then_some(new_name));
        }
        self.notes.extend(
            renamed.map(|first| format!("Joined metrics whose names were taken have a prefix, as in {first}.")),
        );

        let any_metric = Metric::new(theirs, &Expr::parse("1", other)?)?;
        let tally =
            Tally::of(matches.iter().map(|row| row.map_or_else(State::default, |row| any_metric.at(row as usize).1)));
        for (rows, what) in [
            (tally.not_ok, "not ok, so its metrics are null here"),
            (tally.shared_model, "from a model that several seeds share"),
        ] {
            self.notes.extend((rows > 0).then(|| format!("In {} the joined cell is {what}.", count(rows, "row"))));
        }
        Ok(())
    }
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
    for row in 0..other.rows as u32 {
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
    Ok((0..ours.rows).map(find).collect())
}
