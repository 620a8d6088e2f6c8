//! A folder of Parquet files that together are one table, as pandas, Polars, DuckDB and Spark write them.
//!
//! A folder named `per=0.3` gives that column's value to the files below it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{StringArray, UInt32Array};
use arrow::compute::take;

use super::source::Source;
use super::{Table, csv, parquet};
use crate::{Error, Result};

/// How Hive and its followers name the folder of the rows whose value is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// One file, with the columns and values that its folders name.
struct Part {
    path: PathBuf,
    partition: Vec<(String, String)>,
}

/// Text without the escapes, such as `%2F`, that make it fit for a folder's name.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend("%".bytes().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The Parquet files in `folder` and in its partitions, in the order of their names.
fn parts(folder: &Path, partition: &[(String, String)]) -> Result<Vec<Part>> {
    let paths = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|cause| Error::read(folder, cause))?;
    paths.sort();
    let mut found = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name == "_delta_log" {
            return Err(Error::read(folder, "it is a Delta table, which keeps deleted rows; export it as Parquet"));
        } else if let Some((column, value)) = name.split_once('=').filter(|_| path.is_dir()) {
            found.extend(parts(&path, &[partition, &[(unescaped(column), unescaped(value))]].concat())?);
        } else if !name.starts_with(['.', '_']) && parquet::is_parquet(&path)? {
            found.push(Part { path, partition: partition.to_vec() });
        } else if name.ends_with(".parquet") && !name.starts_with(['.', '_']) && path.is_file() {
            return Err(Error::read(&path, "it is not a whole Parquet file; write it again, or remove it"));
        }
    }
    Ok(found)
}

impl Table {
    /// Whether `folder` holds Parquet files, which [`Self::open`] reads as one table.
    pub fn is_dataset(folder: &Path) -> bool {
        folder.is_dir() && !parts(folder, &[]).is_ok_and(|parts| parts.is_empty())
    }
}

pub(super) fn open(folder: &Path) -> Result<Table> {
    let parts = parts(folder, &[])?;
    let files: Vec<Table> = parts.iter().map(|part| parquet::open(&part.path)).collect::<Result<_>>()?;
    let Some(first) = files.first() else { return Err(Error::read(folder, "it holds no Parquet file")) };
    let names = |at: usize| -> (Vec<&str>, HashSet<&str>) {
        (parts[at].partition.iter().map(|(name, _)| name.as_str()).collect(), files[at].names().collect())
    };
    if let Some(odd) = (1..parts.len()).find(|&at| names(at) != names(0)) {
        let [a, b] = [0, odd].map(|at| parts[at].path.display());
        return Err(Error::read(folder, format!("{a} and {b} have different columns; name one file instead")));
    }

    let mut columns = Vec::new();
    // These come first, where a table without a footer has its parameters.
    for (level, (name, _)) in parts[0].partition.iter().enumerate() {
        if first.names().any(|stored| stored == name) {
            continue;
        }
        let values = parts.iter().map(|part| part.partition[level].1.as_str());
        let values =
            StringArray::from_iter_values(values.map(|value| if value == NULL_PARTITION { "" } else { value }));
        let values = csv::typed(&[values], false, None).swap_remove(0);
        let repeated = |(at, file): (u32, &Table)| {
            Ok(take(&values, &UInt32Array::from_value(at, file.rows), None).map(|cells| Source::Arrays(vec![cells]))?)
        };
        columns.push((name.clone(), Source::Chain((0..).zip(&files).map(repeated).collect::<Result<_>>()?)));
    }
    for name in first.names() {
        let sources = files.iter().filter(|file| file.rows > 0).map(|file| Ok(file.column(name)?.source.clone()));
        columns.push((name.to_owned(), Source::Chain(sources.collect::<Result<Arc<_>>>()?)));
    }
    Table::assemble(columns, first.about.clone())
}
