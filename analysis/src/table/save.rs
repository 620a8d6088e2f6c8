//! Writing files whole or not at all, and never over someone's results.

use std::io::{self, Write};
use std::path::Path;

use arrow::array::RecordBatch;

use super::{About, FORMAT, Table, conventions, parquet};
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
    /// What was left out or combined on the way.
    pub notes: Vec<String>,
}

impl PerSeed {
    fn about(&self) -> About {
        About { parameters: Some(self.parameters.clone()), ..written_now(PER_SEED) }
    }

    /// The table, for the next analysis.
    pub fn table(&self) -> Result<Table> {
        Table::from_batch(&self.batch, self.about())
    }

    /// Writes Parquet, or CSV if the name ends in `.csv`. Only an earlier table of per-seed values is replaced.
    pub fn save(&self, path: &Path) -> Result<()> {
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        // CSV has no footer, so there the same columns are the only sign of an earlier run of this command.
        let names = || self.batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let is_earlier = |old: Table| {
            old.about.study.as_deref() == Some(PER_SEED)
                || (is_csv && old.names().eq(names()) && old.find(conventions::CELL_ID).is_none())
        };
        let taken = path.symlink_metadata().is_ok_and(|file| file.len() > 0 || !file.is_file());
        if taken && !(path.is_file() && Table::open(path).is_ok_and(is_earlier)) {
            refuse!(
                "{} exists and is not an earlier table of these values; remove it or choose another name",
                path.display()
            );
        }
        let mut csv = Vec::new();
        let bytes = match is_csv {
            true => Output::new(self.batch.clone()).write(Format::Csv, &mut csv).map(|()| csv),
            false => parquet::encode(&self.batch, &self.about()),
        };
        write_whole(path, &bytes.map_err(|source| Error::Write { path: path.to_owned(), source })?)
    }
}
