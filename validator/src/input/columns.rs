//! Columns of the user's tables, with no cell missing.

use std::collections::HashMap;

use wmsweep_analysis::{Labels, Table};

use crate::Result;
use crate::error::refuse;

/// A column that has a value in every row.
pub fn labels(table: &Table, name: &str) -> Result<Labels> {
    let labels = table.labels(name)?;
    let null = labels.levels().iter().position(Option::is_none);
    match null.and_then(|null| labels.codes().iter().position(|&code| code as usize == null)) {
        Some(row) => refuse!("row {} has no `{name}`; fill it in or remove the row", row + 1),
        None => Ok(labels),
    }
}

/// A column that names groups of rows. One group under two spellings would leak from one fold into another.
pub fn groups(table: &Table, name: &str) -> Result<Labels> {
    let labels = labels(table, name)?;
    let mut spellings = HashMap::new();
    for level in labels.levels().into_iter().flatten() {
        if let Some(other) = spellings.insert(level.trim().to_lowercase(), level.clone()) {
            refuse!(
                "`{name}` has both `{other}` and `{level}`, which differ only in letter case or spaces; spell them \
                 alike, or rename one if they are two"
            );
        }
    }
    Ok(labels)
}

/// A column that has a finite number in every row.
pub fn finite(table: &Table, name: &str) -> Result<Vec<f64>> {
    let numbers = table.numbers(name)?;
    match numbers.iter().position(|number| !number.is_finite()) {
        Some(row) => refuse!("`{name}` is missing or not finite in row {}; mend or remove the row", row + 1),
        None => Ok(numbers.to_vec()),
    }
}

/// The first of `names` that the table has. A column that is a slip away from one would be ignored, so it is refused.
pub fn optional<'a>(table: &'a Table, names: &[&str]) -> Result<Option<&'a str>> {
    let found = names.iter().find_map(|name| table.find(name));
    let is_slip = |column: &&str| names[0].len() > 5 && strsim::osa_distance(&column.to_lowercase(), names[0]) == 1;
    match table.names().find(is_slip) {
        Some(column) if found.is_none() => refuse!("column `{column}` would be ignored; did you mean `{}`?", names[0]),
        _ => Ok(found),
    }
}

/// Like [`optional`], for a column that must be there.
pub fn required<'a>(table: &'a Table, names: &[&str]) -> Result<&'a str> {
    optional(table, names)?.map_or_else(|| Ok(table.resolve(names[0])?), Ok)
}
