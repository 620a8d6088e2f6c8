//! A table for people: rounded numbers, and no columns that have nothing to say.

use std::io::{self, Write};

use arrow::array::{Array, RecordBatch};
use arrow::error::ArrowError;
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::builder::{Shown, zero_label};
use super::machine::{Plain, write_rows};
use crate::table::Value;
use crate::wording::rounded;

/// The cells of a table as text, for a page.
#[derive(Debug, serde::Serialize)]
pub struct Readable {
    pub(crate) header: Vec<String>,
    pub(crate) numeric: Vec<bool>,
    pub(crate) rows: Vec<Vec<String>>,
}

/// A column that people get to see.
struct TextColumn<'a> {
    name: &'a str,
    cells: Plain,
    shown: Shown,
    is_numeric: bool,
    zero_label: Option<&'a str>,
}

impl<'a> TextColumn<'a> {
    fn all(table: &'a RecordBatch) -> Result<Vec<Self>, ArrowError> {
        let mut columns = Vec::new();
        for (field, array) in table.schema_ref().fields().iter().zip(table.columns()) {
            let shown = Shown::of(field);
            let is_numeric = field.data_type().is_numeric();
            let column = Self {
                name: field.name(),
                cells: Plain::new(array)?,
                shown,
                is_numeric,
                zero_label: zero_label(field),
            };
            let silent = |row| ["-", "0", "false"].contains(&column.cell(row).as_str());
            if shown != Shown::Never && !(shown == Shown::IfAny && (0..array.len()).into_par_iter().all(silent)) {
                columns.push(column);
            }
        }
        Ok(columns)
    }

    fn cell(&self, row: usize) -> String {
        cell(&self.cells, row, self.zero_label, self.shown)
    }
}

impl Readable {
    /// The cells of `table`.
    pub fn new(table: &RecordBatch) -> Result<Self, ArrowError> {
        let columns = TextColumn::all(table)?;
        Ok(Self {
            header: columns.iter().map(|column| printable(column.name)).collect(),
            numeric: columns.iter().map(|column| column.is_numeric).collect(),
            rows: (0..table.num_rows()).map(|row| columns.iter().map(|column| column.cell(row)).collect()).collect(),
        })
    }
}

/// Writes aligned columns. Each cell is formatted twice, first for its width, so that the text is never held whole.
pub(super) fn write(table: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
    let columns = TextColumn::all(table).map_err(io::Error::other)?;
    let width = |column: &TextColumn| {
        let widths = (0..table.num_rows()).into_par_iter().map(|row| column.cell(row).width());
        widths.max().unwrap_or(0).max(printable(column.name).width())
    };
    let widths: Vec<usize> = columns.iter().map(width).collect();
    let push_line = |text: &dyn Fn(&TextColumn) -> String, out: &mut Vec<u8>| {
        let mut line = String::new();
        for (column, width) in columns.iter().zip(&widths) {
            let text = text(column);
            let padding = " ".repeat(width - text.width());
            line.extend(if column.is_numeric { [&*padding, &text, "  "] } else { [&*text, &padding, "  "] });
        }
        out.extend(line.trim_end().bytes().chain([b'\n']));
    };
    let mut header = Vec::new();
    push_line(&|column| printable(column.name), &mut header);
    out.write_all(&header)?;
    write_rows(table.num_rows(), out, |row, line| push_line(&|column| column.cell(row), line))
}

fn cell(column: &Plain, row: usize, zero_label: Option<&str>, shown: Shown) -> String {
    // Two values of a parameter must never look alike.
    let float = |x: f64| match shown {
        Shown::Exactly => Value::number(x).label(zero_label),
        _ => rounded(x, 4),
    };
    match column {
        Plain::Double(a) if a.is_valid(row) => float(a.value(row)),
        Plain::Single(a) if a.is_valid(row) => float(a.value(row).into()),
        Plain::Int(a) if a.is_valid(row) => Value::Int(a.value(row)).label(zero_label),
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
