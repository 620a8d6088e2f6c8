//! Reading the plants that a grid's `env` names.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use wmsweep_core::id::Id;
use wmsweep_core::schema::intern;
use wmsweep_core::source::{FileKind, GridSource, Mention};
use wmsweep_kernels::{Plant, PlantError};

/// A plant file as the frozen grid holds it, so that nothing needs the file once a run has started.
#[derive(Serialize, Deserialize)]
struct PlantRecord {
    id: Id,
    text: String,
}

const PLANT_FILE: FileKind<PlantRecord> = FileKind {
    noun: "plant file",
    limit: (4 << 20, "is over 4 MiB, which is the limit for a plant"),
    is_copied: false,
    describe: |bytes| {
        let text = str::from_utf8(bytes).ok().context("is not UTF-8 text; save it as that")?;
        Ok(PlantRecord { id: Id::of(bytes), text: text.to_owned() })
    },
};

/// A plant with its name in a grid.
#[derive(Clone)]
pub(super) struct NamedPlant {
    /// The name of a built-in one, or the path of a file as it is written.
    pub name: &'static str,
    pub plant: Arc<Plant>,
}

impl NamedPlant {
    /// Reads the file at the path that `mention` gives.
    pub fn read(source: &mut GridSource, mention: &Mention) -> Result<NamedPlant> {
        let name = intern(&mention.text);
        let plant = Plant::parse(&source.file(mention, &PLANT_FILE)?.text).map_err(|error| in_file(name, &error))?;
        Ok(NamedPlant { name, plant: Arc::new(plant) })
    }

    /// A mistake in its file.
    pub fn at_fault(&self, error: &PlantError) -> anyhow::Error {
        in_file(self.name, error)
    }
}

fn in_file(name: &str, error: &PlantError) -> anyhow::Error {
    anyhow!("the plant file {name}, {error}")
}

/// Whether a value of `env` is meant as the path of a file.
pub(super) fn is_path(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case("toml"))
}
