//! Content identities: a piece of work is named by a hash of the canonical inputs that it depends on.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::params::{Cell, Param, Stage, Unset, Value};

/// 128 bits of a BLAKE3 hash. Among the largest grid's cells, two collide with a probability of about 10⁻²³.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub [u8; 16]);

impl Id {
    /// The identity of some bytes.
    pub fn of(bytes: &[u8]) -> Id {
        blake3::hash(bytes).into()
    }

    /// The identity of a value's JSON form.
    pub fn of_json(value: &impl Serialize) -> Id {
        Id::of(&serde_json::to_vec(value).expect("identified values have string keys"))
    }

    /// A prefix, for folder names and messages.
    pub fn short(&self) -> String {
        self.to_string()[..12].to_owned()
    }

    /// A hash for hash tables.
    pub fn hash64(&self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}

impl From<blake3::Hash> for Id {
    fn from(hash: blake3::Hash) -> Id {
        Id(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Id, Self::Err> {
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32);
        number.map(|number| Id(number.to_be_bytes())).ok_or("an id is 32 hexadecimal digits")
    }
}

impl From<Id> for String {
    fn from(id: Id) -> String {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Id, Self::Error> {
        text.parse()
    }
}

/// What computes the numbers. Work done by one is never taken for another's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Numerics {
    /// `cpu` or `torch`.
    pub backend: String,
    /// The kind of device: `cpu` or `cuda`.
    pub device: String,
    /// The kernels' numerics version.
    pub version: u32,
}

/// By name, so that moving a declaration changes no identity.
static BY_NAME: LazyLock<[Param; Param::ALL.len()]> = LazyLock::new(|| {
    let mut params = Param::ALL;
    params.sort_by_key(|param| param.name());
    params
});

impl Numerics {
    /// The identity of a cell of a study.
    pub fn cell_id(&self, study: &str, cell: &Cell) -> Id {
        self.id(study, cell, |_| true)
    }

    /// The identity of the model that `cell` trains. It is the same in every study.
    pub fn model_id(&self, cell: &Cell) -> Id {
        let stages = if cell.is(Param::Behaviour, "ppo") { &[Stage::Agent, Stage::Model][..] } else { &[Stage::Model] };
        self.id("stage:model", cell, |param| param.feeds(stages))
    }

    /// Equal for the cells that need the same of each of `stages`.
    pub fn stages_id(&self, stages: &[Stage], cell: &Cell) -> Id {
        self.id("stages", cell, |param| param.feeds(stages))
    }

    fn id(&self, work: &str, cell: &Cell, depends_on: impl Fn(Param) -> bool) -> Id {
        let (mut bytes, plant) = (Vec::with_capacity(512), cell.plant());
        let mut push = |field: &[u8]| {
            bytes.push(field.len() as u8);
            bytes.extend_from_slice(field);
        };
        for field in [work.as_bytes(), self.backend.as_bytes(), self.device.as_bytes(), &self.version.to_le_bytes()] {
            push(field);
        }
        for &param in BY_NAME.iter().filter(|&&param| cell.has(param) && depends_on(param)) {
            let at_default = match param.declaration().unset {
                Unset::Is(default) | Unset::ByBursts { without: default, .. } => cell[param] == default,
                Unset::ByPlant(default) => cell[param] == default(plant),
                Unset::Follows(source) => depends_on(source) && cell[param] == cell[source],
                Unset::Absent => false,
            };
            if at_default {
                continue;
            }
            push(param.name().as_bytes());
            match cell[param] {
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
