//! The analyses. Each is a struct of options, declared once: clap makes a command's flags of it, and a grid's gates,
//! steps and figures are parsed by those same flags.

pub(crate) mod best;
mod budget;
pub(crate) mod compare;
pub(crate) mod correlate;
pub(crate) mod fit;
pub(crate) mod stats;

use std::fmt::Debug;

use crate::conventions::{Conventions, Role};
use crate::output::{Builder, Output};
use crate::sample::Selection;
use crate::table::Key;
use crate::table::names::{MEASURED_FRACTION, SEED, own_censoring};
use crate::{PerSeed, Result, Table};

/// A question that a table can answer.
pub trait Analysis: Debug + Send + Sync {
    /// The answer: one row a group, and notes.
    fn run(&self, table: &Table) -> Result<Output>;

    /// The value that each seed gives in each group, under the column `name` if there is one.
    fn per_seed(&self, table: &Table, name: Option<&str>) -> Result<PerSeed>;

    /// The options that all analyses share.
    fn scope(&self) -> &crate::Scope;

    /// The same question with other shared options.
    fn with_scope(&self, scope: crate::Scope) -> Box<dyn Analysis>;
}

/// One seed of one group, for [`per_seed_table`].
struct SeedRow<const N: usize> {
    /// A row of the source table that has the group's parameters.
    row: u32,
    seed: u32,
    values: [f64; N],
    /// Which of the values are only lower bounds.
    censored: [bool; N],
    /// The share of the steps that the values cover, if early ends may have flattered them.
    fraction: Option<f64>,
}

/// The table of `rows`, whose values go by `names`. A value that is censored in any row gets a flag.
/// Its parameters keep their roles, and the caller gives the values theirs.
fn per_seed_table<const N: usize>(
    selection: &Selection,
    by: &[Key],
    names: [&str; N],
    rows: &[SeedRow<N>],
) -> Result<PerSeed> {
    let mut parameters: Vec<String> = by.iter().map(|key| key.name.clone()).collect();
    let mut builder = Builder::new(rows);
    builder.keys(by, |row| row.row)?;
    // Whatever the unit was called, the next analysis finds it as the seed.
    let unit = if parameters.iter().any(|name| name == SEED) { selection.unit.name.as_str() } else { SEED };
    if selection.has_seeds() && !parameters.iter().any(|name| name == unit) {
        builder.levels(unit, &selection.unit, |row| Some(row.seed))?;
        parameters.push(unit.to_owned());
    }
    for (index, name) in names.into_iter().enumerate() {
        if parameters.iter().any(|parameter| parameter == name) {
            crate::error::refuse!("the per-seed table already has a column `{name}`; choose another name with --as");
        }
        builder.float(name, |row| row.values[index]);
    }
    for index in (0..N).filter(|&index| rows.iter().any(|row| row.censored[index])) {
        builder.flag(&own_censoring(names[index]), |row| row.censored[index]);
    }
    let mut conventions = Conventions::default();
    by.iter().for_each(|key| conventions.inherit(&key.name, &selection.table.roles, &key.name));
    // The next analysis must still be able to tell that these are figures of the survivors.
    if !selection.scope.survivors && rows.iter().any(|row| row.fraction.is_some()) {
        builder.float(MEASURED_FRACTION, |row| row.fraction.unwrap_or(1.0));
        conventions.add(MEASURED_FRACTION, Role::MeasuredFraction { flatters: true });
        conventions.add(MEASURED_FRACTION, Role::CountsFailures);
    }
    let mut fixed = selection.fixed()?;
    fixed.retain(|name, _| !parameters.contains(name));
    Ok(PerSeed { batch: builder.finish()?, parameters, fixed, notes: selection.notes.clone(), conventions })
}
