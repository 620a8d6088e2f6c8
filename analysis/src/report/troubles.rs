//! The cells that a reader should not take at face value, grouped by the reason.

use std::collections::BTreeMap;

use serde::Serialize;

use super::facts::{abridged, labels};
use crate::Result;
use crate::output::Readable;
use crate::sample::{Selection, survival};
use crate::table::names::{CELL_ID, CENSORED, REASON};
use crate::table::{Key, status};
use crate::wording::count;

const MOST_CELLS_LISTED: usize = 20;
/// More reasons than this that differ only in their numbers are listed as one.
const MOST_VARIANTS: usize = 8;
const MOST_REASONS: usize = 100;

/// The cells that share a reason.
#[derive(Serialize)]
struct Reason {
    text: String,
    count: usize,
    /// The values of the axes among them.
    settings: String,
    /// The first of them.
    cells: Readable,
}

/// The cells that share one kind of trouble.
#[derive(Serialize)]
pub(super) struct Trouble {
    kind: String,
    consequence: &'static str,
    count: usize,
    reasons: Vec<Reason>,
    /// How many more reasons there are, each rarer than those listed.
    unlisted: usize,
}

/// A reason with its numbers left out.
fn pattern(reason: &str) -> String {
    reason.replace(|c: char| c.is_ascii_digit() || c == '.', "")
}

/// `rows` under their reasons, the commonest first.
fn by_reason(rows: &[u32], reason: Option<&Key>) -> Vec<(String, Vec<u32>)> {
    let mut patterns: BTreeMap<String, BTreeMap<String, Vec<u32>>> = BTreeMap::new();
    for &row in rows {
        let text = reason.filter(|key| !key.value(row).is_null()).map(|key| key.label(row)).unwrap_or_default();
        patterns.entry(pattern(&text)).or_default().entry(text).or_default().push(row);
    }
    let mut reasons = Vec::new();
    for variants in patterns.into_values() {
        match variants.keys().next() {
            Some(first) if variants.len() > MOST_VARIANTS => {
                let text = format!("{first} (and {} with other numbers)", count(variants.len() - 1, "reason"));
                reasons.push((text, variants.into_values().flatten().collect()));
            }
            _ => reasons.extend(variants),
        }
    }
    reasons.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
    reasons
}

fn listed(columns: &[Key], rows: &[u32]) -> Readable {
    let columns: Vec<&Key> = columns.iter().filter(|key| rows.iter().any(|&row| !key.value(row).is_null())).collect();
    let cell = |key: &Key, row| if key.value(row).is_null() { "-".to_owned() } else { key.label(row) };
    Readable {
        header: columns.iter().map(|key| key.name.clone()).collect(),
        numeric: columns.iter().map(|key| key.levels[0].as_f64().is_some()).collect(),
        rows: rows.iter().map(|&row| columns.iter().map(|key| cell(key, row)).collect()).collect(),
    }
}

/// The selected rows of each kind of trouble, with what it means for the figures.
fn kinds(selection: &Selection) -> Result<BTreeMap<(String, &'static str), Vec<u32>>> {
    let table = selection.table;
    let rows = || (0..table.rows() as u32).filter(|&row| selection.keeps(row as usize));
    let mut kinds: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    let status = status::column(table)?.map(|status| (status::failures(&status.levels), status));
    let failure = |row: u32| {
        let (fails, status) = status.as_ref()?;
        fails[status.codes[row as usize] as usize].then(|| status.label(row))
    };
    for (row, kind) in rows().filter_map(|row| Some((row, failure(row)?))) {
        kinds.entry((kind, "They are left out of every figure but those that count failures.")).or_default().push(row);
    }
    let flags = [
        (table.find(CENSORED), "censored", "The value is only a lower bound.", (|flag| flag > 0.0) as fn(f64) -> bool),
        (
            table.measured_fraction(),
            "cut short",
            "Many episodes ended early, so a metric of the steps that were measured may look better than it is.",
            |share| survival::falls_short(share, 1.0),
        ),
    ];
    for (column, kind, meaning, holds) in flags {
        let Some(column) = column else { continue };
        let values = table.numbers(column)?;
        let found: Vec<u32> = rows().filter(|&row| holds(values[row as usize]) && failure(row).is_none()).collect();
        kinds.extend((!found.is_empty()).then(|| ((kind.to_owned(), meaning), found)));
    }
    Ok(kinds)
}

pub(super) fn troubles(selection: &Selection, varying: &[Key]) -> Result<Vec<Trouble>> {
    let kinds = kinds(selection)?;
    if kinds.is_empty() {
        return Ok(Vec::new());
    }
    let reason = selection.table.optional_factor(REASON)?;
    let mut columns = [std::slice::from_ref(&selection.unit), varying].concat();
    columns.extend(selection.table.optional_factor(CELL_ID)?);

    let describe = |(text, rows): (String, Vec<u32>)| {
        let setting = |key: &Key| {
            let labels = labels(key, &rows);
            (!labels.is_empty()).then(|| format!("{} = {}", key.name, abridged(&labels)))
        };
        let settings = varying.iter().filter_map(setting).collect::<Vec<_>>().join("; ");
        Reason {
            text,
            count: rows.len(),
            settings,
            cells: listed(&columns, &rows[..rows.len().min(MOST_CELLS_LISTED)]),
        }
    };
    let trouble = |((kind, consequence), rows): ((String, &'static str), Vec<u32>)| {
        let reasons = by_reason(&rows, reason.as_ref());
        let unlisted = reasons.len().saturating_sub(MOST_REASONS);
        let reasons = reasons.into_iter().take(MOST_REASONS).map(describe).collect();
        Trouble { kind, consequence, count: rows.len(), reasons, unlisted }
    };
    Ok(kinds.into_iter().map(trouble).collect())
}
