//! Adding another table's metrics to a table, matched on the parameters that both have.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, UInt32Array};
use foldhash::fast::FixedState;

use super::conventions::{ARM, BOOKKEEPING, CELL_ID, CENSORED, MEASURED_FRACTION, MODEL_ID};
use super::source::Source;
use super::{Key, Table};
use crate::error::refuse;
use crate::sample::{Metric, Scope, Selection, State};
use crate::wording::{count, list};
use crate::{Result, expr::Expr};

impl Table {
    /// This table with the metrics of `other` beside each row that has the same seed and parameters.
    ///
    /// A name that is taken gets the prefix `joined_`. A table that has only `cell_id` or `model_id` to go by, such as
    /// `episodes`, gets the parameters and the seed of `other` too. `unit` names the seed column, if it is not `seed`.
    pub fn join(&self, other: &Table, unit: Option<&str>) -> Result<Table> {
        let scope = Scope { unit: unit.map(str::to_owned), ..Scope::default() };
        let theirs = Selection::lenient(other, &scope)?;
        let mut parameters = theirs.parameters()?;
        parameters.extend(other.find(&theirs.unit.name).map(str::to_owned));
        let mut joined = self.clone();
        joined.notes.extend(other.notes.iter().cloned());

        let id = [CELL_ID, MODEL_ID].into_iter().find(|id| self.find(id).is_some() && other.find(id).is_some());
        let id = id.filter(|_| parameters.iter().all(|name| self.find(name).is_none()));
        let keys = match id {
            Some(id) => vec![[self.factor(id)?, other.factor(id)?]],
            None => self.shared_keys(other, &parameters, &mut joined.notes)?,
        };
        let matches = matching_rows(self, other, &keys, &parameters, id.is_some())?;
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
            for key in other.factors(&parameters)? {
                // A model's rows differ in the parameters of the link, which say nothing about the model.
                if id == Some(CELL_ID) || theirs.is_fixed_by(&key, &keys[0][1]) {
                    let codes: UInt32Array = matches.iter().map(|row| row.map(|row| key.codes[row as usize])).collect();
                    joined.push(key.name.clone(), Source::Arrays(vec![key.array(codes)?]))?;
                    joined.about.parameters.get_or_insert_default().push(key.name.clone());
                }
            }
        } else if self.about.parameters.is_none() {
            joined.about.parameters = Some(Selection::lenient(self, &scope)?.parameters()?);
        }
        if id != Some(MODEL_ID) {
            joined.add_metrics(&theirs, &parameters, &matches)?;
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
                ([a], [b]) if a != b && !name.ends_with(super::conventions::SEED) => {
                    notes.push(format!("The joined table has {name}={b} throughout, and this one {name}={a}."));
                }
                ([a], [b]) if a == b => {}
                _ => keys.push([ours, theirs]),
            }
        }
        Ok(keys)
    }

    fn add_metrics(&mut self, theirs: &Selection, parameters: &[String], matches: &[Option<u32>]) -> Result<()> {
        let other = theirs.table;
        let describes_row = |name: &str| BOOKKEEPING.contains(&name) || name.ends_with(CENSORED);
        let (mut renamed, mut flawed) = (Vec::new(), vec![false; other.rows]);
        for name in other.names().filter(|name| !describes_row(name) && !parameters.iter().any(|p| p == name)) {
            let kind = other.kind(name)?;
            if !kind.is_numeric() && kind != arrow::datatypes::DataType::Boolean {
                continue;
            }
            let mut new_name = name.to_owned();
            while self.find(&new_name).is_some() {
                new_name.insert_str(0, "joined_");
            }
            let metric = Metric::new(theirs, &Expr::parse(name, other)?)?;
            let column = |cell: &dyn Fn(f64, State) -> f64| {
                let cells =
                    matches.iter().map(|row| row.map(|row| metric.at(row as usize)).map(|(x, state)| cell(x, state)));
                Source::Arrays(vec![Arc::new(cells.collect::<Float64Array>()) as ArrayRef])
            };
            self.push(new_name.clone(), column(&|x, _| x))?;
            // Its own flag also keeps this table's `censored` from being taken for the joined metric's.
            if metric.can_be_censored() || self.censoring_of(&new_name).is_some() {
                self.push(format!("{new_name}_{CENSORED}"), column(&|_, state| state.has(State::CENSORED).into()))?;
            }
            for &row in matches.iter().flatten() {
                flawed[row as usize] |= metric.at(row as usize).1.has(State::NOT_OK | State::CUT_SHORT);
            }
            self.about.units.extend(other.about.units.get(name).map(|unit| (new_name.clone(), unit.clone())));
            renamed.extend((new_name != name && name != MEASURED_FRACTION).then_some(new_name));
        }
        if let Some(first) = renamed.first() {
            self.notes.push(format!("Joined metrics whose names were taken have a prefix, as in {first}."));
        }
        if let flawed @ 1.. = flawed.iter().filter(|&&flawed| flawed).count() {
            let rows = count(flawed, "joined row");
            self.notes.push(format!("Not ok (so null here) or cut short by escapes: {rows}."));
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
