//! Tables of per-seed values, which carry one analysis's answer into the next.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::RecordBatch;

use crate::conventions::Conventions;
use crate::files::write_over_own;
use crate::output::{Format, Output};
use crate::table::parquet;
use crate::{About, Error, Result, Table};

/// What stands for the study in the footer of a table of per-seed values.
const PER_SEED: &str = "per-seed";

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
    /// What its columns mean.
    pub conventions: Conventions,
}

impl PerSeed {
    fn about(&self) -> About {
        let Self { parameters, fixed, notes, conventions, .. } = self.clone();
        About {
            parameters: Some(parameters),
            fixed,
            notes,
            conventions: Some(conventions),
            ..About::written_now(PER_SEED)
        }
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
