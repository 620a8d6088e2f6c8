//! The first difference between something stored and the same thing computed afresh, in words.

use arrow::array::RecordBatch;
use serde_json::Value as Json;
use wmsweep_analysis::{About, Result, Table};

use crate::forbidden::Forbidden;

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-12 * b.abs().clamp(1.0, 1e6) || (a.is_nan() && b.is_nan())
}

pub fn trees(stored: &Json, fresh: &Json, place: &str) -> Option<String> {
    match (stored, fresh) {
        _ if stored == fresh => None,
        (Json::Object(a), Json::Object(b)) => {
            b.keys().chain(a.keys()).find_map(|key| trees(&stored[key], &fresh[key], &format!("{place}/{key}")))
        }
        (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|at| trees(&a[at], &b[at], &format!("{place}/{at}")))
        }
        _ if stored.as_f64().zip(fresh.as_f64()).is_some_and(|(a, b)| close(a, b)) => None,
        _ => Some(format!("{place} is {:.80}, not {:.80}", stored.to_string(), fresh.to_string())),
    }
}

pub fn tables(stored: &Table, batch: &RecordBatch) -> Result<Option<String>> {
    let fresh = Table::from_batch(batch, About::default())?;
    if let Some(extra) = stored.names().find(|&name| fresh.names().all(|known| known != name)) {
        return Ok(Some(Forbidden::of(extra).map_or(format!("it has a column `{extra}`"), |why| why.message(extra))));
    } else if stored.rows() != fresh.rows() {
        return Ok(Some(format!("it has {} rows, not {}", stored.rows(), fresh.rows())));
    }
    for (name, array) in fresh.names().zip(batch.columns()) {
        let row = if array.data_type().is_numeric() {
            stored.numbers(name)?.iter().zip(fresh.numbers(name)?.iter()).position(|(&a, &b)| !close(a, b))
        } else {
            let a = stored.labels(name)?;
            let b = fresh.labels(name)?;
            (0..fresh.rows()).find(|&row| a.text(row) != b.text(row))
        };
        if let Some(row) = row {
            let [a, b] = [stored.labels(name)?, fresh.labels(name)?].map(|column| column.text(row).unwrap_or_default());
            return Ok(Some(format!("`{name}` in row {} is `{a}`, not `{b}`", row + 1)));
        }
    }
    Ok(None)
}
