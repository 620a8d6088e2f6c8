//! What was run, and which cells a reader should not take at face value.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Result;
use crate::output::Readable;
use crate::sample::Selection;
use crate::table::Key;
use crate::table::conventions::{self, CELL_ID, CENSORED, FULLY_MEASURED, MEASURED_FRACTION, REASON, STATUS};
use crate::wording::list;

const MOST_CELLS_LISTED: usize = 100;

/// A parameter and its values.
#[derive(Serialize)]
pub(super) struct Setting {
    name: String,
    values: String,
    unit: String,
    count: usize,
}

fn setting(selection: &Selection, key: &Key) -> Option<Setting> {
    let rows = selection.group(&[], std::slice::from_ref(key)).first;
    let labels: Vec<String> =
        rows.into_iter().filter(|&row| !key.value(row).is_null()).map(|row| key.label(row)).collect();
    let values = match labels.len() {
        0 => return None,
        1..=12 => list(&labels),
        n => format!("{}, …, {}", list(&labels[..4]), labels[n - 1]),
    };
    let unit = selection.table.about.units.get(&key.name).cloned().unwrap_or_default();
    Some(Setting { name: key.name.clone(), values, unit, count: labels.len() })
}

/// The seed and the parameters that vary; and the parameters that don't.
pub(super) fn settings(selection: &Selection, varying: &[Key]) -> Result<[Vec<Setting>; 2]> {
    let axes = [&selection.unit].into_iter().chain(varying).filter_map(|key| setting(selection, key)).collect();
    let mut fixed = Vec::new();
    for name in selection.parameters()? {
        let key = selection.table.factor(&name)?;
        if varying.iter().all(|axis| axis.name != name) {
            fixed.extend(setting(selection, &key).filter(|setting| setting.count == 1));
        }
    }
    Ok([axes, fixed])
}

/// The cells that share one kind of trouble.
#[derive(Serialize)]
pub(super) struct Trouble {
    kind: String,
    reason: String,
    count: usize,
    /// The first of them.
    cells: Readable,
}

pub(super) fn troubles(selection: &Selection, varying: &[Key]) -> Result<Vec<Trouble>> {
    let table = selection.table;
    let rows = || (0..table.rows() as u32).filter(|&row| selection.keeps(row as usize));
    let mut kinds: BTreeMap<(String, &str), Vec<u32>> = BTreeMap::new();
    let status = table.optional_factor(STATUS)?.map(|status| (conventions::failures(&status.levels), status));
    let failure = |row: u32| {
        let (fails, status) = status.as_ref()?;
        fails[status.codes[row as usize] as usize].then(|| status.label(row))
    };
    for (row, kind) in rows().filter_map(|row| Some((row, failure(row)?))) {
        kinds.entry((kind, "Left out of every figure but those of escape rates.")).or_default().push(row);
    }
    let flags = [
        (CENSORED, "censored", "The value is only a lower bound.", (|flag| flag > 0.0) as fn(f64) -> bool),
        (
            MEASURED_FRACTION,
            "cut short",
            "Escapes ended many episodes early, so the errors may look better than they are.",
            |share| share < FULLY_MEASURED,
        ),
    ];
    for (column, kind, meaning, holds) in flags.into_iter().filter(|(column, ..)| table.find(column).is_some()) {
        let values = table.numbers(column)?;
        let found: Vec<u32> = rows().filter(|&row| holds(values[row as usize]) && failure(row).is_none()).collect();
        kinds.extend((!found.is_empty()).then(|| ((kind.to_owned(), meaning), found)));
    }
    if kinds.is_empty() {
        return Ok(Vec::new());
    }

    let mut columns: Vec<Key> =
        selection.has_seeds().then(|| selection.unit.clone()).into_iter().chain(varying.iter().cloned()).collect();
    columns.extend([table.optional_factor(CELL_ID)?, table.optional_factor(REASON)?].into_iter().flatten());
    let describe = |((kind, reason), rows): ((String, &str), Vec<u32>)| {
        let shown = &rows[..rows.len().min(MOST_CELLS_LISTED)];
        let columns: Vec<&Key> =
            columns.iter().filter(|key| shown.iter().any(|&row| !key.value(row).is_null())).collect();
        let cell = |key: &Key, row| if key.value(row).is_null() { "-".to_owned() } else { key.label(row) };
        let cells = Readable {
            header: columns.iter().map(|key| key.name.clone()).collect(),
            numeric: columns.iter().map(|key| key.levels[0].as_f64().is_some()).collect(),
            rows: shown.iter().map(|&row| columns.iter().map(|key| cell(key, row)).collect()).collect(),
        };
        Trouble { kind, reason: reason.to_owned(), count: rows.len(), cells }
    };
    Ok(kinds.into_iter().map(describe).collect())
}
