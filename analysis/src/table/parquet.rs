//! Parquet files, read one column of one row group at a time.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData, RowGroupMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::source::Source;
use super::{About, Table};
use crate::{Error, Result};

const FOOTER_KEY: &str = "wmsweep";

/// Small enough that a decoded batch is still in cache when it is used.
const BATCH_ROWS: usize = 8192;

pub(super) struct ParquetFile {
    path: PathBuf,
    /// Its columns are numbered by their leaves, of which a nested column has several.
    metadata: Arc<ParquetMetaData>,
    /// The Arrow field that each leaf is part of.
    fields: Vec<Arc<Field>>,
}

/// Whether `path` is a file that starts as Parquet does.
pub(super) fn is_parquet(path: &Path) -> Result<bool> {
    let mut magic = Vec::new();
    // A pipe can be read only once, and Parquet cannot be read from one at all.
    if path.is_file() {
        let read = File::open(path).and_then(|file| file.take(4).read_to_end(&mut magic));
        read.map_err(|cause| Error::read(path, cause))?;
    }
    Ok(magic == b"PAR1")
}

pub(super) fn open(path: &Path) -> Result<Table> {
    let damaged = |cause| Error::read(path, format!("it is not a whole Parquet file ({cause})"));
    // A link may be pointed at another table while this one is being read.
    let target = path.canonicalize().map_err(|cause| Error::read(path, cause))?;
    let file = File::open(&target).map_err(|cause| Error::read(path, cause))?;
    let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let stored = ArrowReaderMetadata::load(&file, plain).map_err(damaged)?;

    // Text is read as it is stored, as indices into a dictionary.
    let coded = |field: &Arc<Field>| match field.data_type() {
        text @ (DataType::Utf8 | DataType::Binary) => {
            Field::clone(field).with_data_type(DataType::Dictionary(DataType::Int32.into(), text.clone().into()))
        }
        _ => Field::clone(field),
    };
    let leaves = stored.parquet_schema();
    let field = |leaf| Arc::new(coded(&stored.schema().fields()[leaves.get_column_root_idx(leaf)]));
    let fields = (0..leaves.num_columns()).map(field).collect();
    let file = Arc::new(ParquetFile { path: target, metadata: stored.metadata().clone(), fields });

    let footer = stored.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let about = footer.filter(|entry| entry.key == FOOTER_KEY).find_map(|entry| entry.value.as_deref());
    let about = about.map(serde_json::from_str::<About>).transpose();
    let about = about.map_err(|cause| Error::read(path, format!("its wmsweep footer is damaged ({cause})")))?;
    let flat = file.fields.iter().enumerate().filter(|(_, field)| !field.data_type().is_nested());
    let columns = flat.map(|(index, field)| (field.name().clone(), Source::Parquet(file.clone(), index)));
    Table::assemble(columns, about.unwrap_or_default())
}

impl ParquetFile {
    pub fn row_groups(&self) -> Vec<usize> {
        self.metadata.row_groups().iter().map(|group| group.num_rows().max(0) as usize).collect()
    }

    /// The footer that the file would have with one column, and perhaps one row group. A reader of the whole footer
    /// walks every column however few it reads, which makes reading all of a wide table quadratic.
    fn alone(&self, column: usize, row_group: Option<usize>) -> parquet::errors::Result<ArrowReaderMetadata> {
        let whole = self.metadata.file_metadata();
        let leaf = whole.schema_descr().column(column).self_type_ptr();
        let root = Type::group_type_builder("schema").with_fields(vec![leaf]).build()?;
        let schema = Arc::new(SchemaDescriptor::new(root.into()));
        let narrowed = |group: &RowGroupMetaData| {
            let builder = RowGroupMetaData::builder(schema.clone()).set_num_rows(group.num_rows());
            builder.add_column_metadata(group.column(column).clone()).build()
        };
        let groups = row_group.map_or(self.metadata.row_groups(), |index| &self.metadata.row_groups()[index..=index]);
        let groups = groups.iter().map(narrowed).collect::<parquet::errors::Result<_>>()?;
        let file = FileMetaData::new(whole.version(), whole.num_rows(), None, None, schema, None);
        let options = ArrowReaderOptions::new().with_schema(Schema::new(vec![self.fields[column].clone()]).into());
        ArrowReaderMetadata::try_new(ParquetMetaData::new(file, groups).into(), options)
    }

    /// Hands `take` the first `rows` cells of a column, of one row group or of the file.
    pub fn read(
        &self,
        column: usize,
        row_group: Option<usize>,
        rows: usize,
        take: &mut dyn FnMut(&ArrayRef) -> Result<()>,
    ) -> Result<()> {
        let name = self.fields[column].name();
        let damaged = |cause: String| Error::read(&self.path, format!("column `{name}` is damaged ({cause})"));
        // Threads cannot share a handle, since it has one position.
        let file = File::open(&self.path).map_err(|cause| Error::read(&self.path, cause))?;
        let alone = self.alone(column, row_group).map_err(|cause| damaged(cause.to_string()))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, alone)
            .with_batch_size(BATCH_ROWS.min(rows.max(1)));
        let mut left = rows;
        let mut batches = builder.build().map_err(|cause| damaged(cause.to_string()))?;
        while left > 0 {
            let Some(batch) = batches.next() else { break };
            let batch = batch.map_err(|cause| damaged(cause.to_string()))?;
            let cells = batch.column(0).slice(0, left.min(batch.num_rows()));
            left -= cells.len();
            take(&cells)?;
        }
        if row_group.is_some() && left > 0 { Err(damaged("it ends early".to_owned())) } else { Ok(()) }
    }

    /// Whether the footer's statistics prove that a column holds one value, or only nulls.
    pub fn is_constant(&self, column: usize) -> bool {
        let only_value = |group: &RowGroupMetaData| {
            let statistics = group.column(column).statistics()?;
            match (statistics.null_count_opt()?, statistics) {
                (nulls, _) if nulls == group.num_rows() as u64 => Some(None),
                // Bounds ignore NaN, which only wmsweep promises never to write; and they give zero both signs.
                (0, Statistics::Double(bounds)) if self.is_ours() && bounds.min_opt() == bounds.max_opt() => {
                    Some(Some((bounds.min_opt()? + 0.0).to_le_bytes().to_vec()))
                }
                (
                    0,
                    Statistics::Int32(_) | Statistics::Int64(_) | Statistics::Boolean(_) | Statistics::ByteArray(_),
                ) => {
                    let least = statistics.min_bytes_opt()?;
                    (least == statistics.max_bytes_opt()?).then(|| Some(least.to_vec()))
                }
                _ => None,
            }
        };
        let mut values = self.metadata.row_groups().iter().map(only_value);
        values.next().flatten().is_some_and(|first| values.all(|value| value.as_ref() == Some(&first)))
    }

    fn is_ours(&self) -> bool {
        let footer = self.metadata.file_metadata().key_value_metadata();
        footer.into_iter().flatten().any(|entry| entry.key == FOOTER_KEY)
    }
}

/// Whether this program's library wrote the file. Others copy the footer into a table that they have changed.
pub(crate) fn is_unedited(path: &Path) -> bool {
    let stored = File::open(path).ok().and_then(|file| ArrowReaderMetadata::load(&file, Default::default()).ok());
    stored.is_some_and(|it| it.metadata().file_metadata().created_by().is_some_and(|by| by.starts_with("parquet-rs")))
}

/// A Parquet file of `batch`, with `about` in its footer.
pub(crate) fn encode(batch: &RecordBatch, about: &About) -> std::io::Result<Vec<u8>> {
    let footer = KeyValue::new(FOOTER_KEY.to_owned(), serde_json::to_string(about)?);
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_key_value_metadata(Some(vec![footer]));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// `batch` as a Parquet file, with the format, this program's version and `study` in its footer.
pub fn parquet_bytes(batch: &RecordBatch, study: &str) -> std::io::Result<Vec<u8>> {
    encode(batch, &About::written_now(study))
}
