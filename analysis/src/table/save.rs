//! Writing files whole or not at all, and never over someone's results.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::Path;

use arrow::array::RecordBatch;

use super::{About, FORMAT, Table, parquet};
use crate::error::refuse;
use crate::output::{Format, Output};
use crate::{Error, Result};

/// What stands for the study in the footer of a table of per-seed values.
const PER_SEED: &str = "per-seed";

/// Puts `bytes` at `path` by renaming a finished temporary file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        // The default would be a file that only its owner can read.
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// Like [`write_whole`], but a file with something in it is replaced only if `is_own` proves it to be `what`.
pub(crate) fn write_over_own(path: &Path, bytes: &[u8], what: &str, is_own: impl FnOnce() -> bool) -> Result<()> {
    let is_taken = path.symlink_metadata().is_ok_and(|file| file.len() > 0 || !file.is_file());
    if is_taken && !(path.is_file() && is_own()) {
        refuse!("{} exists and is not {what}", path.display());
    }
    write_whole(path, bytes)
}

/// The start of a file, or nothing if it cannot be read.
pub(crate) fn head(path: &Path) -> String {
    let mut head = Vec::new();
    _ = std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut head));
    String::from_utf8_lossy(&head).into_owned()
}

/// `batch` as a Parquet file, with the format, this program's version and `study` in its footer.
pub fn parquet_bytes(batch: &RecordBatch, study: &str) -> io::Result<Vec<u8>> {
    parquet::encode(batch, &written_now(study))
}

fn written_now(study: &str) -> About {
    let version = Some(env!("CARGO_PKG_VERSION").to_owned());
    About { format: Some(FORMAT), version, study: Some(study.to_owned()), ..About::default() }
}

/// The value of each seed in each group of an analysis, as a table that any analysis reads.
#[derive(Clone, Debug)]
pub struct PerSeed {
    /// The groups' parameters, the seed and the values.
    pub batch: RecordBatch,
    /// The columns of `batch` that are parameters, the seed included.
    pub parameters: Vec<String>,
    /// The other parameters that had one value throughout.
    pub fixed: BTreeMap<String, String>,
    /// What was left out or combined on the way.
    pub notes: Vec<String>,
}

impl PerSeed {
    fn about(&self) -> About {
        let Self { parameters, fixed, notes, .. } = self.clone();
        About { parameters: Some(parameters), fixed, notes, ..written_now(PER_SEED) }
    }

    /// The table, for the next analysis.
    pub fn table(&self) -> Result<Table> {
        Table::from_batch(&self.batch, self.about())
    }

    /// Writes Parquet, or CSV if the name ends in `.csv`. Only an earlier Parquet file of per-seed values is replaced:
    /// CSV has no footer to tell it from a table of the user's own.
    pub fn save(&self, path: &Path) -> Result<()> {
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let mut csv = Vec::new();
        let bytes = match is_csv {
            true => Output::new(self.batch.clone()).write(Format::Csv, &mut csv).map(|()| csv),
            false => parquet::encode(&self.batch, &self.about()),
        };
        let bytes = bytes.map_err(|source| Error::Write { path: path.to_owned(), source })?;
        let is_own = || match is_csv {
            true => std::fs::read(path).is_ok_and(|old| old == bytes),
            false => {
                parquet::is_unedited(path)
                    && Table::open(path).is_ok_and(|old| old.about.study.as_deref() == Some(PER_SEED))
            }
        };
        write_over_own(
            path,
            &bytes,
            "an earlier Parquet file of per-seed values; remove it or choose another name",
            is_own,
        )
    }
}
