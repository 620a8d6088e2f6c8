//! Writing a flat table as a Parquet file, whole or not at all, with the columns of a row group encoded side by side.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::files::{Draft, WriteError};
use super::parts::parquet_options;
use crate::signals;

/// The rows of a row group.
pub const ROW_GROUP: usize = 1 << 18;

/// A draft of `path` with the batches of columns that `fill` gives. What `fill` returns goes into the footer, under the
/// key `wmsweep`.
pub fn draft_table(
    path: &Path,
    schema: &SchemaRef,
    fill: impl FnOnce(&mut dyn FnMut(Vec<ArrayRef>) -> Result<()>) -> Result<String>,
) -> Result<Draft> {
    let unwritable = |error| {
        WriteError::at(path)(match error {
            ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
            other => io::Error::other(other),
        })
    };
    let draft = Draft::new(path)?;
    let writer = ArrowWriter::try_new_with_options(draft.file(), Arc::clone(schema), parquet_options());
    let (mut writer, encoders) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(unwritable)?;
    let mut batches = Vec::new();
    let mut rows = 0;
    let footer = fill(&mut |columns| {
        signals::check()?;
        let batch = RecordBatch::try_new(Arc::clone(schema), columns)?;
        rows += batch.num_rows();
        batches.push(batch);
        if rows >= ROW_GROUP {
            write_row_group(&mut writer, &encoders, &std::mem::take(&mut batches)).map_err(unwritable)?;
            rows = 0;
        }
        Ok(())
    })?;
    if rows > 0 {
        write_row_group(&mut writer, &encoders, &batches).map_err(unwritable)?;
    }
    writer.append_key_value_metadata(KeyValue::new("wmsweep".to_owned(), footer));
    writer.close().map_err(unwritable)?;
    Ok(draft)
}

fn write_row_group(
    writer: &mut SerializedFileWriter<&File>,
    encoders: &ArrowRowGroupWriterFactory,
    batches: &[RecordBatch],
) -> Result<(), ParquetError> {
    let encode = |(column, mut encoder): (usize, ArrowColumnWriter)| {
        for batch in batches {
            for leaf in compute_leaves(batch.schema_ref().field(column), batch.column(column))? {
                encoder.write(&leaf)?;
            }
        }
        encoder.close()
    };
    let encoders = encoders.create_column_writers(writer.flushed_row_groups().len())?;
    let chunks = encoders.into_par_iter().enumerate().with_max_len(1).map(encode).collect::<Result<Vec<_>, _>>()?;
    let mut group = writer.next_row_group()?;
    chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
    group.close().map(drop)
}
