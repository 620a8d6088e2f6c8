//! CSV and JSON: every digit, null for what is not finite, formatted on all cores.

use std::io::{self, Write};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use rayon::prelude::*;

use crate::table::FORMULA_STARTS;

const BLOCK_ROWS: usize = 2048;

/// A column as one of the few types that are printed.
pub(super) enum Plain {
    Bool(BooleanArray),
    Int(Int64Array),
    Unsigned(arrow::array::UInt64Array),
    Single(Float32Array),
    Double(Float64Array),
    Text(StringArray),
}

impl Plain {
    pub(super) fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        Ok(match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean().clone()),
            DataType::UInt64 => Self::Unsigned(array.as_primitive().clone()),
            DataType::Float32 => Self::Single(array.as_primitive().clone()),
            kind if kind.is_integer() => Self::Int(cast(array, &DataType::Int64)?.as_primitive().clone()),
            kind if kind.is_numeric() => Self::Double(cast(array, &DataType::Float64)?.as_primitive().clone()),
            _ => Self::Text(cast(array, &DataType::Utf8)?.as_string().clone()),
        })
    }

    /// Appends one cell, and says whether there was one. Numbers and truth values are the same in both formats.
    pub(super) fn push(&self, row: usize, out: &mut Vec<u8>, push_text: impl Fn(&str, &mut Vec<u8>)) -> bool {
        match self {
            Self::Bool(a) if a.is_valid(row) => push_json(&a.value(row), out),
            Self::Int(a) if a.is_valid(row) => push_json(&a.value(row), out),
            Self::Unsigned(a) if a.is_valid(row) => push_json(&a.value(row), out),
            Self::Single(a) if a.is_valid(row) && a.value(row).is_finite() => push_json(&a.value(row), out),
            Self::Double(a) if a.is_valid(row) && a.value(row).is_finite() => push_json(&a.value(row), out),
            Self::Text(a) if a.is_valid(row) => push_text(a.value(row), out),
            _ => return false,
        }
        true
    }
}

fn push_json<T: serde::Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("a scalar serialises, and a Vec takes any write");
}

fn push_csv_text(text: &str, out: &mut Vec<u8>) {
    let guard = if text.starts_with(FORMULA_STARTS) { "'" } else { "" };
    // Semicolons and tabs too: some spreadsheets split there, which could expose a formula further in.
    if text.contains([',', ';', '\t', '"', '\n', '\r']) {
        out.extend(format!("\"{guard}{}\"", text.replace('"', "\"\"")).bytes());
    } else {
        out.extend(guard.bytes().chain(text.bytes()));
    }
}

fn plain_columns(table: &RecordBatch) -> io::Result<Vec<Plain>> {
    table.columns().iter().map(Plain::new).collect::<Result<_, _>>().map_err(io::Error::other)
}

/// Formats blocks of rows in parallel, one batch of blocks while the one before is written.
pub(super) fn write_rows(
    rows: usize,
    out: &mut dyn Write,
    push_row: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let mut blocks = vec![Vec::new(); 4 * rayon::current_num_threads()];
    let mut ready = blocks.clone();
    for start in (0..rows).step_by(BLOCK_ROWS * blocks.len()) {
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                blocks.par_iter_mut().enumerate().for_each(|(index, block)| {
                    block.clear();
                    let first = start + index * BLOCK_ROWS;
                    (first..rows.min(first + BLOCK_ROWS)).for_each(|row| push_row(row, block));
                });
            });
            ready.iter().try_for_each(|block| out.write_all(block))
        })?;
        std::mem::swap(&mut blocks, &mut ready);
    }
    ready.iter().try_for_each(|block| out.write_all(block))
}

pub(super) fn write_csv(table: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
    let mut header = Vec::new();
    for field in table.schema_ref().fields() {
        push_csv_text(field.name(), &mut header);
        header.push(b',');
    }
    header.pop();
    header.push(b'\n');
    out.write_all(&header)?;
    let columns = plain_columns(table)?;
    write_rows(table.num_rows(), out, |row, line| {
        for column in &columns {
            column.push(row, line, push_csv_text);
            line.push(b',');
        }
        line.pop();
        line.push(b'\n');
    })
}

pub(super) fn write_json(table: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
    let fields = table.schema_ref().fields().iter();
    let keys: Vec<String> =
        fields.map(|field| format!("{}:", serde_json::Value::from(field.name().as_str()))).collect();
    out.write_all(b"[")?;
    let columns = plain_columns(table)?;
    write_rows(table.num_rows(), out, |row, line| {
        line.extend_from_slice(if row == 0 { b"\n{" } else { b",\n{" });
        for (index, (column, key)) in columns.iter().zip(&keys).enumerate() {
            line.extend((index > 0).then_some(b','));
            line.extend_from_slice(key.as_bytes());
            if !column.push(row, line, push_json) {
                line.extend_from_slice(b"null");
            }
        }
        line.push(b'}');
    })?;
    out.write_all(b"\n]\n")
}
