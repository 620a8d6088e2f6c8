//! A table for people: rounded numbers, and no columns that have nothing to say.

use std::fmt;

use arrow::array::{Array, RecordBatch};
use arrow::error::ArrowError;
use comfy_table::{CellAlignment, presets};
use rayon::prelude::*;

use super::builder::Shown;
use super::machine::Plain;
use crate::table::{Value, conventions};
use crate::wording::rounded;

/// The cells of a table as text, for the terminal and the report.
#[derive(Debug, serde::Serialize)]
pub struct Readable {
    pub(crate) header: Vec<String>,
    pub(crate) numeric: Vec<bool>,
    pub(crate) rows: Vec<Vec<String>>,
}

impl Readable {
    /// The cells of `table`.
    pub fn new(table: &RecordBatch) -> Result<Self, ArrowError> {
        let mut readable = Self { header: Vec::new(), numeric: Vec::new(), rows: vec![Vec::new(); table.num_rows()] };
        for (field, array) in table.schema_ref().fields().iter().zip(table.columns()) {
            let (column, shown) = (Plain::new(array)?, Shown::of(field));
            let cell = |row| cell(&column, row, field.name(), shown);
            let silent = |row| ["-", "0", "false"].contains(&cell(row).as_str());
            if shown == Shown::Never || (shown == Shown::IfAny && (0..array.len()).into_par_iter().all(silent)) {
                continue;
            }
            readable.header.push(printable(field.name()));
            readable.numeric.push(field.data_type().is_numeric());
            readable.rows.par_iter_mut().enumerate().for_each(|(row, cells)| cells.push(cell(row)));
        }
        Ok(readable)
    }
}

fn cell(column: &Plain, row: usize, name: &str, shown: Shown) -> String {
    // Two values of a parameter must never look alike.
    let float = |x: f64| match shown {
        Shown::Exactly => conventions::label(name, &Value::number(x)),
        _ => rounded(x, 4),
    };
    match column {
        Plain::Double(a) if a.is_valid(row) => float(a.value(row)),
        Plain::Single(a) if a.is_valid(row) => float(a.value(row).into()),
        Plain::Int(a) if a.is_valid(row) => conventions::label(name, &Value::Int(a.value(row))),
        Plain::Text(a) if a.is_valid(row) => printable(a.value(row)),
        _ => {
            let mut text = Vec::new();
            if column.push(row, &mut text, |_, _| ()) { String::from_utf8_lossy(&text).into() } else { "-".into() }
        }
    }
}

/// Text with its control characters spelled out, so that a table cannot drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl fmt::Display for Readable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (index, (column, &numeric)) in table.column_iter_mut().zip(&self.numeric).enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if numeric { CellAlignment::Right } else { CellAlignment::Left });
        }
        f.write_str(&table.trim_fmt())
    }
}
