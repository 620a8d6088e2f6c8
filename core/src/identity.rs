//! Content identities: a piece of work is named by a hash of the canonical inputs that it depends on.

use serde::{Deserialize, Serialize};

use crate::id::Id;
use crate::schema::{Cell, Omitted, Param, Schema, Stages, Value};

/// What computes the numbers. Work done by one is never taken for another's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Numerics {
    /// The back end, as the `backend` column shows it.
    pub backend: String,
    /// The kind of device: `cpu` or `cuda`.
    pub device: String,
    /// The version of the back end's arithmetic.
    pub version: u32,
}

impl Numerics {
    /// The identity of a cell.
    pub fn cell_id(&self, schema: &Schema, cell: &Cell) -> Id {
        self.stage_id(schema.study, Stages::CELL, schema, cell)
    }

    /// The identity of the work called `work`, which depends on the parameters of `cell` that feed `stages`. It is the
    /// same in every study.
    pub fn stage_id(&self, work: &str, stages: Stages, schema: &Schema, cell: &Cell) -> Id {
        let mut bytes = Vec::with_capacity(512);
        let mut push = |field: &[u8]| {
            // A field of 255 bytes or more has its length in full.
            bytes.push(field.len().min(255) as u8);
            if field.len() >= 255 {
                bytes.extend_from_slice(&(field.len() as u64).to_le_bytes());
            }
            bytes.extend_from_slice(field);
        };
        for field in [work.as_bytes(), self.backend.as_bytes(), self.device.as_bytes(), &self.version.to_le_bytes()] {
            push(field);
        }
        let variant = &schema.variants[cell.variant()];
        let fingerprint = variant.fingerprints.iter().find(|(covered, _)| covered.overlaps(stages));
        let counts = |param: Param| variant[param].feeds.and(Stages::CELL).overlaps(stages);
        // By name, so that moving a declaration changes no identity.
        for &param in schema.parameters_by_name().iter().filter(|&&param| cell.has(param) && counts(param)) {
            let is_omitted = match variant[param].omitted {
                Omitted::At(value) => cell[param] == value,
                Omitted::Like(source) => counts(source) && cell[param] == cell[source],
                Omitted::Never => false,
            };
            if is_omitted {
                continue;
            }
            push(schema[param].name.as_bytes());
            match fingerprint.filter(|_| schema.selector == Some(param)).map_or(cell[param], |&(_, id)| Value::File(id))
            {
                Value::Int(value) => push(&value.to_le_bytes()),
                Value::Real(value) => push(&value.to_le_bytes()),
                Value::Flag(flag) => push(&[flag.into()]),
                Value::Word(word) => push(word.as_bytes()),
                Value::File(id) => push(&id.0),
                Value::Null => {}
            }
        }
        Id::of(&bytes)
    }
}
