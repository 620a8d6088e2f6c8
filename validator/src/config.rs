//! What is registered before any result exists: the inputs, what they must hold, and every limit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use wmsweep_analysis::wording::suggest;

use crate::error::refuse;
use crate::forbidden::Forbidden;
use crate::scene::FEATURES;
use crate::score::utility;
use crate::verdict::{Gate, NearMiss};
use crate::{Error, Result, store};

/// A checked config.
#[derive(Debug, Serialize)]
pub struct Config {
    /// The folder that its paths are relative to.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
    pub(crate) frames: PathBuf,
    pub(crate) boxes: Option<PathBuf>,
    pub(crate) image_size: Option<[f64; 2]>,
    pub(crate) synthetic: bool,
    pub(crate) expect: Expected,
    pub(crate) gates: Vec<Gate>,
    pub(crate) engineering: Engineering,
    pub(crate) near_miss: NearMiss,
}

/// What the inputs must turn out to hold. Its keys are those of the receipt of `prepare`.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub frames: Option<usize>,
    pub frames_per_group: Option<BTreeMap<String, usize>>,
    pub components: Option<usize>,
    pub components_to_keep: Option<usize>,
    pub frames_sha256: Option<String>,
    pub boxes_sha256: Option<String>,
    pub images_sha256: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Engineering {
    pub p95_ms: f64,
    pub model_bytes: u64,
    /// Unless it is set, the limit grows with the grid.
    pub state_bytes: Option<u64>,
}

impl Default for Engineering {
    fn default() -> Self {
        Self { p95_ms: 3.0, model_bytes: 65_536, state_bytes: None }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GateKeys {
    at_least: Option<f64>,
    at_most: Option<f64>,
    near_miss: Option<f64>,
}

const KEYS: [&str; 10] =
    ["format", "frames", "boxes", "image_size", "synthetic", "features", "expect", "gates", "engineering", "near_miss"];

impl Config {
    /// The config whose tree of values, `document`, was read from `path`.
    pub fn new(document: &serde_json::Map<String, Json>, path: &Path) -> Result<Self> {
        Self::parse(document, path.parent().unwrap_or(Path::new(""))).map_err(|error| error.within(path.display()))
    }

    fn parse(document: &serde_json::Map<String, Json>, folder: &Path) -> Result<Self> {
        if key::<u32>(document, "format")?.is_some_and(|format| format > store::FORMAT) {
            refuse!("its format is newer than this wmsweep's; upgrade wmsweep");
        } else if let Some(unknown) = document.keys().find(|key| !KEYS.contains(&key.as_str())) {
            refuse!("unknown key `{unknown}`; {}", suggest(unknown, KEYS));
        }
        key::<Vec<String>>(document, "features")?.map(|names| check_features(&names)).transpose()?;
        let Some(frames) = key(document, "frames")? else {
            refuse!("it names no table of frames; add a line such as frames = \"frames.csv\"");
        };
        let config = Self {
            folder: folder.to_owned(),
            frames,
            boxes: key(document, "boxes")?,
            image_size: key(document, "image_size")?,
            synthetic: key(document, "synthetic")?.unwrap_or_default(),
            expect: key(document, "expect")?.unwrap_or_default(),
            gates: gates(key(document, "gates")?.unwrap_or_default())?,
            engineering: key(document, "engineering")?.unwrap_or_default(),
            near_miss: key(document, "near_miss")?.unwrap_or_default(),
        };
        let Engineering { p95_ms, model_bytes, state_bytes } = config.engineering;
        if !(p95_ms > 0.0 && model_bytes > 0 && state_bytes != Some(0)) {
            refuse!("the limits under [engineering] must be above 0");
        } else if !(0.0..=1.0).contains(&config.near_miss.tagged_share) {
            refuse!("`tagged_share` must lie between 0 and 1");
        }
        Ok(config)
    }
}

fn key<T: serde::de::DeserializeOwned>(document: &serde_json::Map<String, Json>, name: &str) -> Result<Option<T>> {
    document.get(name).map(T::deserialize).transpose().map_err(|cause| Error::Input(format!("`{name}`: {cause}")))
}

/// The protocol allows no search over features, so a config can only confirm them.
fn check_features(names: &[String]) -> Result<()> {
    if let Some(message) = names.iter().find_map(|name| Some(Forbidden::of(name)?.message(name))) {
        refuse!("{message}; remove it");
    } else if names != FEATURES {
        refuse!("`features` must be left out, or list exactly {}", FEATURES.join(", "));
    }
    Ok(())
}

fn gates(changes: BTreeMap<String, GateKeys>) -> Result<Vec<Gate>> {
    let mut gates = utility::published();
    let names: Vec<&str> = gates.iter().map(|gate| gate.name).collect();
    for (name, keys) in changes {
        let Some(gate) = gates.iter_mut().find(|gate| gate.name == name) else {
            refuse!("there is no gate `{name}`; {}", suggest(&name, &names));
        };
        let limit = &mut gate.limit;
        let (own, set, other, word) = match limit.at_least {
            Some(_) => (&mut limit.at_least, keys.at_least, keys.at_most, "at_least"),
            None => (&mut limit.at_most, keys.at_most, keys.at_least, "at_most"),
        };
        if other.is_some() {
            refuse!("gate `{name}` takes `{word}` and `near_miss`");
        }
        // The published near miss says nothing about another limit.
        if set.is_some() && set != *own {
            *own = set;
            limit.near_miss = Vec::new();
        }
        if let Some(near) = keys.near_miss {
            limit.near_miss = vec![near];
        }
        gate.check()?;
    }
    Ok(gates)
}
