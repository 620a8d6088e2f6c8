//! What a table says of itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::conventions::Conventions;

/// The newest footer format that this version understands.
pub(super) const FORMAT: u32 = 1;

/// What wmsweep records in a Parquet file's footer. Other writers' tables have none of it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct About {
    /// The version of the file format.
    pub format: Option<u32>,
    /// The version of the program that wrote the table.
    pub version: Option<String>,
    /// The study that the rows belong to.
    pub study: Option<String>,
    /// The name of the run.
    pub name: Option<String>,
    /// The resolved grid.
    pub grid: serde_json::Value,
    /// The columns that are parameters, in declared order.
    pub parameters: Option<Vec<String>>,
    /// Parameters that the grid never sets, each with the parameter that it takes its value from.
    pub follows: BTreeMap<String, String>,
    /// The unit of each column that has one.
    pub units: BTreeMap<String, String>,
    /// What each column holds, in a sentence.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub meanings: BTreeMap<String, String>,
    /// What the study says of its columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conventions: Option<Conventions>,
    /// The columns that are null in some rows only because those were stored before the column existed, each with
    /// the number of such rows.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lacking: BTreeMap<String, usize>,
    /// How many rows the run has once it is finished. A table with fewer is partial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_rows: Option<usize>,
    /// For per-seed values: the parameters that have no column, since they had one value throughout.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fixed: BTreeMap<String, String>,
    /// For per-seed values: the notes on the rows that they came from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl About {
    /// The footer of a table of `study` that this program is writing.
    pub(crate) fn written_now(study: &str) -> Self {
        let version = Some(env!("CARGO_PKG_VERSION").to_owned());
        Self { format: Some(FORMAT), version, study: Some(study.to_owned()), ..Self::default() }
    }
}
