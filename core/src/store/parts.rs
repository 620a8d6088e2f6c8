//! Parts: Parquet files of finished cells, one row a cell, named by the hash of their bytes.
//!
//! What is done is the union of the parts, however the grid was cut. A cell's rows of a further table, such as
//! `episodes`, are a list column of that name. Each writer has a folder of its own, so that no folder grows huge and
//! an array task can skip the folders that cannot hold its cells.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{RESULTS, Store, files};
use crate::id::{Id, IdSet};

/// The column that identifies a cell.
pub const CELL_ID: &str = "cell_id";
/// Parts read at once. It bounds the memory of an index.
pub(super) const CHUNK: usize = 256;
const MANY_FILES: usize = 1000;
/// Below this size, compression saves less than a few disk blocks and costs more than the rest of reading.
const SMALL_BYTES: usize = 1 << 16;

/// How parts and tables are written.
pub(super) fn parquet_options() -> ArrowWriterOptions {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_column_dictionary_enabled(CELL_ID.into(), false);
    ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true)
}

/// How many columns a part has. A cell is computed again only to add some, so its narrowest part is its oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Width {
    of_results: usize,
    with_further_tables: usize,
}

/// What a part holds of a grid.
pub(super) struct Listing {
    /// Rows of the part, each with the grid's cell that it holds.
    pub cells: Vec<(u32, u32)>,
    /// For each table that was asked for, its columns in the part, if the part has it.
    pub columns: Vec<Option<Vec<String>>>,
    pub width: Width,
    /// The most values that a column has for each cell, on average.
    pub values_per_cell: usize,
}

impl Store {
    /// A name for a writer's folder that no other has.
    pub fn new_part_folder() -> String {
        let unique = (crate::machine::host(), std::process::id(), std::time::SystemTime::now());
        Id::of(format!("{unique:?}").as_bytes()).short()
    }

    /// Stores finished cells in the writer's `folder`.
    pub fn write_part(&self, folder: &str, cells: &RecordBatch) -> Result<()> {
        let mut options = parquet_options();
        if cells.get_array_memory_size() < SMALL_BYTES {
            let plain = WriterProperties::builder()
                .set_dictionary_enabled(false)
                .set_statistics_enabled(EnabledStatistics::None);
            options = options.with_properties(plain.build());
        }
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), cells.schema(), options)?;
        writer.write(cells)?;
        let bytes = writer.into_inner()?;
        Ok(files::replace(&part_path(&self.inner("parts"), folder, Id::of(&bytes)), &bytes)?)
    }

    /// The folders of parts.
    pub fn part_folders(&self) -> Result<Vec<String>> {
        files::list(&self.inner("parts"))
    }

    /// Whether any cell of any grid is stored.
    pub fn has_parts(&self) -> Result<bool> {
        let has_files = |folder| files::list(&self.inner("parts").join(folder)).is_ok_and(|names| !names.is_empty());
        Ok(self.part_folders()?.iter().any(has_files))
    }
}

pub(super) fn part_path(root: &Path, folder: &str, id: Id) -> PathBuf {
    root.join(folder).join(format!("{id}.parquet"))
}

pub(super) fn open(bytes: Vec<u8>, id: Id) -> Result<ParquetRecordBatchReaderBuilder<Bytes>> {
    ensure!(Id::of(&bytes) == id, "its bytes have changed");
    Ok(ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes))?)
}

/// All rows of the columns that `wanted` picks.
pub(super) fn read_columns(
    part: ParquetRecordBatchReaderBuilder<Bytes>,
    wanted: impl Fn(&str) -> bool,
) -> Result<RecordBatch> {
    let roots = part.schema().fields().iter().enumerate().filter(|(_, field)| wanted(field.name()));
    let mask = ProjectionMask::roots(part.parquet_schema(), roots.map(|(index, _)| index));
    let rows = part.metadata().file_metadata().num_rows() as usize;
    Ok(part.with_projection(mask).with_batch_size(rows).build()?.next().context("it has no rows")??)
}

pub(super) fn list_cells(bytes: Vec<u8>, id: Id, cells: &IdSet, tables: &[&str]) -> Result<Listing> {
    let part = open(bytes, id)?;
    let columns = tables.iter().map(|table| columns_of(part.schema(), table)).collect();
    let width = Width {
        of_results: columns_of(part.schema(), RESULTS).map_or(0, |columns| columns.len()),
        with_further_tables: part.parquet_schema().num_columns(),
    };
    let values_per_cell = part.metadata().row_groups().iter().flat_map(|group| {
        group.columns().iter().map(|column| (column.num_values() / group.num_rows().max(1)) as usize)
    });
    let values_per_cell = values_per_cell.max().unwrap_or(1);
    let batch = read_columns(part, |name| name == CELL_ID)?;
    let ids = batch.column_by_name(CELL_ID).and_then(|ids| ids.as_string_opt::<i32>()).context("it lists no cells")?;
    let held = (0..).zip(ids).filter_map(|(row, id)| Some((row, cells.find(id?.parse().ok()?)?)));
    Ok(Listing { cells: held.collect(), columns, width, values_per_cell })
}

/// The names of the columns of `table` in a part with this schema, if it has the table.
fn columns_of(schema: &Schema, table: &str) -> Option<Vec<String>> {
    let fields = match table {
        RESULTS => schema.fields(),
        _ => {
            let DataType::List(item) = schema.field_with_name(table).ok()?.data_type() else { return None };
            let DataType::Struct(fields) = item.data_type() else { return None };
            fields
        }
    };
    Some(fields.iter().filter(|field| !field.data_type().is_nested()).map(|field| field.name().clone()).collect())
}

/// Reads `items` side by side, as a share of a job of `files` files. Very many get more threads than there are cores,
/// because on a shared file system opening a small file is mostly waiting.
pub(super) fn read_all<T: Sync, R: Send>(
    files: usize,
    items: &[T],
    read: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    static READERS: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().max(16)).build().ok());
    let all = || items.par_iter().map(&read).collect();
    match (files >= MANY_FILES).then(|| READERS.as_ref()).flatten() {
        Some(readers) => readers.install(all),
        None => all(),
    }
}
