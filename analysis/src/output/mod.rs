//! Printing any Arrow table as aligned text, CSV or JSON, with notes.
//!
//! ```
//! use std::sync::Arc;
//! use arrow::array::{ArrayRef, Float64Array, RecordBatch};
//! use wmsweep_analysis::output::{Format, Output};
//!
//! let column: ArrayRef = Arc::new(Float64Array::from(vec![Some(0.5), None]));
//! let mut text = Vec::new();
//! Output::new(RecordBatch::try_from_iter([("per", column)])?).write(Format::Json, &mut text)?;
//! assert_eq!(String::from_utf8(text)?, "[\n{\"per\":0.5},\n{\"per\":null}\n]\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod machine;
mod text;

use std::io::{self, Write};

use arrow::array::RecordBatch;

use crate::conventions::{Conventions, Role};
use crate::{About, Result, Table};
pub use builder::Builder;
pub use text::Readable;

/// How a table is printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns of rounded numbers, for reading
    #[default]
    Table,
    /// Comma-separated values with every digit
    Csv,
    /// An array of objects, one per row
    Json,
}

/// A table, and what its reader must know to interpret it.
#[derive(Clone, Debug)]
pub struct Output {
    /// The rows.
    pub table: RecordBatch,
    /// Whole sentences: what was left out, combined or assumed.
    pub notes: Vec<String>,
}

impl Output {
    /// A table with no notes.
    pub fn new(table: RecordBatch) -> Self {
        Self { table, notes: Vec::new() }
    }

    /// The rows as a table whose parameters are labelled as they are printed.
    pub(crate) fn to_table(&self) -> Result<Table> {
        let mut conventions = Conventions::default();
        for field in self.table.schema_ref().fields() {
            if let Some(word) = builder::zero_label(field) {
                conventions.add(field.name(), Role::ZeroLabel(word.to_owned()));
            }
        }
        Table::from_batch(&self.table, About { conventions: Some(conventions), ..About::default() })
    }

    /// Writes the table. Only [`Format::Table`] has room for the notes, which follow it.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => {
                text::write(&self.table, out)?;
                self.write_notes(out)
            }
            Format::Csv => machine::write_csv(&self.table, out),
            Format::Json => machine::write_json(&self.table, out),
        }
    }

    /// Prints to stdout; beside CSV and JSON the notes go to stderr. A closed pipe (`| head`) is no error.
    pub fn print(&self, format: Format) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        match self.write(format, &mut stdout).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ if format == Format::Table => Ok(()),
            _ => self.write_notes(&mut io::stderr().lock()),
        }
    }

    fn write_notes(&self, out: &mut dyn Write) -> io::Result<()> {
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {}", text::printable(note)))
    }
}
