//! The trained models that a grid's `weights` names.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use wmsweep_core::id::Id;
use wmsweep_core::schema::{Cell, Value};
use wmsweep_core::source::{FileKind, GridSource};
use wmsweep_kernels::{Model, ModelKind, Shape};

use crate::params::{Choice, DECLARATIONS, param};

/// What the frozen grid holds of a weights file.
#[derive(Serialize, Deserialize)]
struct WeightsRecord {
    /// The hash of its bytes.
    id: Id,
    gaussian: bool,
    /// The components of its observations and of its actions.
    components: [usize; 2],
    hidden: i64,
    latent: i64,
}

const WEIGHTS_FILE: FileKind<WeightsRecord> = FileKind {
    noun: "weights file",
    limit: (1 << 28, "is larger than any model that wmsweep has"),
    is_copied: true,
    describe,
};

fn describe(bytes: &[u8]) -> Result<WeightsRecord> {
    let model = Model::from_safetensors(bytes)?;
    ensure!(!model.diverged(), "holds numbers that are not finite; train the model again");
    let Shape { kind, obs, action, hidden, latent } = model.shape();
    let gaussian = match kind {
        ModelKind::Mlp => false,
        ModelKind::Gaussian => true,
    };
    Ok(WeightsRecord {
        id: Id::of(bytes),
        gaussian,
        components: [obs, action],
        hidden: hidden as i64,
        latent: latent as i64,
    })
}

/// The weights files of a grid, each with its path as written.
#[derive(Default)]
pub struct WeightsFiles(HashMap<Id, (String, WeightsRecord)>);

impl WeightsFiles {
    /// Reads the files, and refuses one that holds no usable model.
    pub fn of_grid(source: &mut GridSource) -> Result<WeightsFiles> {
        let mut files = HashMap::new();
        for mention in source.mentions(DECLARATIONS[param::WEIGHTS.index()].name) {
            let record = source.file(&mention, &WEIGHTS_FILE)?;
            files.entry(record.id).or_insert((mention.text, record));
        }
        Ok(WeightsFiles(files))
    }

    fn of(&self, cell: &Cell) -> Option<&(String, WeightsRecord)> {
        if let Value::File(id) = cell[param::WEIGHTS] { self.0.get(&id) } else { None }
    }

    /// Gives `cell` the kind and the sizes of the model in its file, if it has one.
    pub fn complete(&self, cell: &mut Cell) {
        let Some((_, record)) = self.of(cell) else { return };
        let kind = if record.gaussian { ModelKind::Gaussian } else { ModelKind::Mlp };
        cell[param::MODEL] = kind.word().map_or(Value::Null, Value::Word);
        cell[param::HIDDEN] = Value::Int(record.hidden);
        cell[param::LATENT] = Value::Int(record.latent);
    }

    /// Refuses a cell whose file holds the model of another plant than `name`, which has these states and inputs.
    pub fn check(&self, cell: &Cell, name: &str, [states, inputs]: [usize; 2]) -> Result<()> {
        let Some((label, WeightsRecord { components: [obs, action], .. })) = self.of(cell) else { return Ok(()) };
        ensure!(
            [*obs, *action] == [states, inputs],
            "the weights file {label} models {obs} observed components and {action} of action, but {name} has {states} \
             and {inputs}; use a model of this plant"
        );
        Ok(())
    }
}
