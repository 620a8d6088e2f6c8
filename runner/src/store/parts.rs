//! Parts: Parquet files of finished cells, one row a cell, named by the hash of their bytes.
//!
//! What is done is the union of the parts, however the grid was cut. A cell's rows of a further table, such as
//! `episodes`, are a list column of that name. Each writer has a folder of its own, so that no folder grows huge and
//! an array task can skip the folders that cannot hold its cells.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, AsArray, ListArray, RecordBatch, StructArray, UInt32Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{RESULTS, Store, files};
use crate::grid::Expansion;
use crate::identity::Id;
use crate::signals;

/// The column that identifies a cell.
pub const CELL_ID: &str = "cell_id";
/// Parts read at once. It bounds the memory of a survey.
const CHUNK: usize = 256;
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

/// Where a cell is stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// An index into [`Survey::parts`].
    pub part: u32,
    /// The row of that part.
    pub row: u32,
}

const NOWHERE: Location = Location { part: u32::MAX, row: 0 };

/// An intact part that holds some of a grid's cells.
pub struct PartFile {
    /// An index into [`Survey::folders`].
    pub folder: u32,
    /// The most values that a column has for each cell, on average.
    pub values_per_cell: usize,
    id: Id,
}

/// Which cells of a grid the store holds, and where.
pub struct Survey {
    /// The folders that were read.
    pub folders: Vec<String>,
    /// The parts that hold cells of the grid.
    pub parts: Vec<PartFile>,
    /// How many parts were read, of this grid or another.
    pub parts_read: usize,
    /// The parts that were found damaged.
    pub damaged: Vec<PathBuf>,
    root: PathBuf,
    /// For the results and each further table, the location of every cell.
    tables: Vec<(&'static str, Vec<Location>)>,
}

struct Listing {
    /// Rows of the part, each with the grid's cell that it holds.
    cells: Vec<(u32, u32)>,
    tables: Vec<bool>,
    values_per_cell: usize,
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

    /// Checks every part in `folders`, and finds the grid's cells and their further `tables` in them.
    pub fn survey(&self, cells: &Expansion, tables: &[&'static str], folders: Vec<String>) -> Result<Survey> {
        let root = self.inner("parts");
        let listed: Vec<_> = read_all(folders.len(), &folders, |folder| files::list(&root.join(folder)))?;
        let found = listed.iter().enumerate().flat_map(|(folder, names)| {
            names.iter().filter_map(move |name| Some((folder, name.strip_suffix(".parquet")?.parse::<Id>().ok()?)))
        });
        let found: Vec<_> = found.collect();
        let names: Vec<_> = std::iter::once(RESULTS).chain(tables.iter().copied()).collect();
        let tables = names.iter().map(|&name| (name, vec![NOWHERE; cells.ids.len()])).collect();
        let mut survey =
            Survey { folders, parts: Vec::new(), parts_read: found.len(), damaged: Vec::new(), root, tables };

        for chunk in found.chunks(CHUNK) {
            signals::check()?;
            let read = |&(folder, id): &(usize, Id)| {
                let path = part_path(&survey.root, &survey.folders[folder], id);
                let listing = files::read(&path)?.map(|bytes| list_cells(bytes, id, cells, &names).ok());
                Ok((path, listing))
            };
            for (&(folder, id), read) in chunk.iter().zip(read_all(found.len(), chunk, read)?) {
                match read {
                    (_, Some(Some(listing))) => survey.add(folder as u32, id, listing),
                    (path, Some(None)) => {
                        self.report_damage(&path);
                        survey.damaged.push(path);
                    }
                    // Another run has set it aside since the listing.
                    (_, None) => {}
                }
            }
        }
        Ok(survey)
    }
}

fn part_path(root: &Path, folder: &str, id: Id) -> PathBuf {
    root.join(folder).join(format!("{id}.parquet"))
}

fn open(bytes: Vec<u8>, id: Id) -> Result<ParquetRecordBatchReaderBuilder<Bytes>> {
    ensure!(Id::of(&bytes) == id, "its bytes have changed");
    Ok(ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes))?)
}

/// All rows of the columns that `wanted` picks.
fn read_columns(part: ParquetRecordBatchReaderBuilder<Bytes>, wanted: impl Fn(&str) -> bool) -> Result<RecordBatch> {
    let roots = part.schema().fields().iter().enumerate().filter(|(_, field)| wanted(field.name()));
    let mask = ProjectionMask::roots(part.parquet_schema(), roots.map(|(index, _)| index));
    let rows = part.metadata().file_metadata().num_rows() as usize;
    Ok(part.with_projection(mask).with_batch_size(rows).build()?.next().context("it has no rows")??)
}

fn list_cells(bytes: Vec<u8>, id: Id, cells: &Expansion, tables: &[&str]) -> Result<Listing> {
    let part = open(bytes, id)?;
    let tables = tables.iter().map(|&name| name == RESULTS || part.schema().column_with_name(name).is_some()).collect();
    let values_per_cell = part.metadata().row_groups().iter().flat_map(|group| {
        group.columns().iter().map(|column| (column.num_values() / group.num_rows().max(1)) as usize)
    });
    let values_per_cell = values_per_cell.max().unwrap_or(1);
    let batch = read_columns(part, |name| name == CELL_ID)?;
    let ids = batch.column_by_name(CELL_ID).and_then(|ids| ids.as_string_opt::<i32>()).context("it lists no cells")?;
    let held = (0..).zip(ids).filter_map(|(row, id)| Some((row, cells.find(id?.parse().ok()?)?)));
    Ok(Listing { cells: held.collect(), tables, values_per_cell })
}

impl Survey {
    fn add(&mut self, folder: u32, id: Id, listing: Listing) {
        let part = self.parts.len() as u32;
        let mut useful = false;
        for ((_, locations), _) in self.tables.iter_mut().zip(listing.tables).filter(|&(_, held)| held) {
            for &(row, cell) in &listing.cells {
                if locations[cell as usize] == NOWHERE {
                    locations[cell as usize] = Location { part, row };
                    useful = true;
                }
            }
        }
        if useful {
            self.parts.push(PartFile { folder, id, values_per_cell: listing.values_per_cell });
        }
    }

    /// Whether a cell is stored with all the tables that were asked for.
    pub fn is_done(&self, cell: u32) -> bool {
        self.tables.iter().all(|(_, locations)| locations[cell as usize] != NOWHERE)
    }

    /// How many cells are not done.
    pub fn missing(&self) -> usize {
        (0..self.tables[0].1.len() as u32).filter(|&cell| !self.is_done(cell)).count()
    }

    /// Where a cell's rows of `table` are.
    pub fn location(&self, table: &str, cell: u32) -> Option<Location> {
        let (_, locations) = self.tables.iter().find(|(name, _)| *name == table)?;
        Some(locations[cell as usize]).filter(|&location| location != NOWHERE)
    }

    /// The folders that hold something of a cell.
    pub fn folders_of(&self, cell: u32) -> impl Iterator<Item = u32> {
        let locations = self.tables.iter().map(move |(_, locations)| locations[cell as usize]);
        locations.filter(|&location| location != NOWHERE).map(|location| self.parts[location.part as usize].folder)
    }

    /// The stored `fields` of `cells` in `table`, in the order given. A column that a part lacks is null.
    pub fn gather(&self, table: &str, fields: &[Field], cells: &[u32]) -> Result<Vec<ArrayRef>> {
        let locate = |(place, &cell)| Some((self.location(table, cell)?, place));
        let mut located: Vec<_> =
            cells.iter().enumerate().map(locate).collect::<Option<_>>().context("a cell is not stored")?;
        located.sort_unstable();
        let mut sources = vec![0; cells.len()];
        (0u32..).zip(&located).for_each(|(source, &(_, place))| sources[place] = source);

        let join = |pieces: &[Vec<ArrayRef>]| -> Result<Vec<ArrayRef>> {
            let column = |index: usize| Ok(concat(&pieces.iter().map(|piece| &*piece[index]).collect::<Vec<_>>())?);
            (0..fields.len()).map(column).collect()
        };
        let parts: Vec<_> = located.chunk_by(|(a, _), (b, _)| a.part == b.part).collect();
        // Joined a chunk at a time, since the arrays of a part with few rows are mostly overhead.
        let chunks = parts.chunks(CHUNK).map(|chunk| {
            signals::check()?;
            join(&read_all(self.parts.len(), chunk, |rows| self.take(rows, fields))?)
        });
        let (columns, sources) = (join(&chunks.collect::<Result<Vec<_>>>()?)?, UInt32Array::from(sources));
        columns.into_par_iter().map(|column| Ok(take(&column, &sources, None)?)).collect()
    }

    /// Some rows of one part, whose bytes are checked again.
    fn take(&self, rows: &[(Location, usize)], fields: &[Field]) -> Result<Vec<ArrayRef>> {
        let part = &self.parts[rows[0].0.part as usize];
        let path = part_path(&self.root, &self.folders[part.folder as usize], part.id);
        let wanted = |name: &str| fields.iter().any(|field| field.name() == name);
        let read = || read_columns(open(std::fs::read(&path)?, part.id)?, wanted);
        let batch = read().with_context(|| format!("cannot read {}", path.display()))?;
        let rows = UInt32Array::from_iter_values(rows.iter().map(|(location, _)| location.row));
        let column = |field: &Field| {
            let stored = batch.column_by_name(field.name()).map(|column| take(column, &rows, None)).transpose()?;
            Ok(conform(stored.as_ref(), field, rows.len()))
        };
        fields.iter().map(column).collect()
    }
}

/// Reads `items` side by side, as a share of a job of `files` files. Very many get more threads than there are cores,
/// because on a shared file system opening a small file is mostly waiting.
fn read_all<T: Sync, R: Send>(files: usize, items: &[T], read: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    static READERS: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().max(16)).build().ok());
    let all = || items.par_iter().map(&read).collect();
    match (files >= MANY_FILES).then(|| READERS.as_ref()).flatten() {
        Some(readers) => readers.install(all),
        None => all(),
    }
}

/// A stored column as `field` has it. What the part lacks is null, among the columns of a further table too.
fn conform(stored: Option<&ArrayRef>, field: &Field, rows: usize) -> ArrayRef {
    match (stored, field.data_type()) {
        (None, data_type) => new_null_array(data_type, rows),
        (Some(stored), DataType::List(item)) => {
            let (_, offsets, values, nulls) = stored.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::new(Arc::clone(item), offsets, conform(Some(&values), item, values.len()), nulls))
        }
        (Some(stored), DataType::Struct(fields)) => {
            let column = |field: &Field| conform(stored.as_struct().column_by_name(field.name()), field, rows);
            Arc::new(StructArray::new(fields.clone(), fields.iter().map(|field| column(field)).collect(), None))
        }
        (Some(stored), _) => Arc::clone(stored),
    }
}
