//! A grid file, and the weights files that it names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value as Json};
use wmsweep_kernels::{Model, ModelKind, Shape};

use super::parse::{self, Origin};
use super::{Grid, WeightsFile, document};
use crate::error::bad_input;
use crate::identity::Id;
use crate::logging::warn_once;
use crate::options;
use crate::params::Param;
use crate::words::{did_you_mean, listing};

const RECIPE_KEYS: [&str; 3] = ["gate", "figure", "step"];
/// Far more than the largest model takes.
const MAX_WEIGHTS_BYTES: u64 = 1 << 28;

/// The keys at the top of a grid file.
pub(super) fn top_level_keys() -> impl Iterator<Item = &'static str> {
    ["study", "grid", "arm", "exclude", "tables"].into_iter().chain(RECIPE_KEYS).chain(options::NAMES)
}

/// A grid file that has been read, but not yet checked.
pub struct GridFile {
    path: PathBuf,
    document: Map<String, Json>,
}

impl GridFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<GridFile> {
        let read = || {
            let document = document::read(path, "grid")?;
            match document.keys().find(|key| !top_level_keys().any(|known| known == *key)) {
                Some(key) if Param::named(key).is_some() => bail!("`{key}` is a parameter; put it under [grid]"),
                Some(key) => match did_you_mean(key, top_level_keys()) {
                    hint if hint.is_empty() => bail!("unknown key `{key}`; a grid has {}", listing(top_level_keys())),
                    hint => bail!("unknown key `{key}`{hint}"),
                },
                None => Ok(GridFile { path: path.to_owned(), document }),
            }
        };
        read().map_err(|error| at_fault(path, error))
    }

    /// The name of the runs of the grid at `path`: the file's stem.
    pub fn name_of(path: &Path) -> String {
        path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Where it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Marks an error as this file's fault.
    pub fn at_fault(&self, error: anyhow::Error) -> anyhow::Error {
        at_fault(&self.path, error)
    }

    fn select(&self, keys: &[&str]) -> Json {
        let selected = self.document.iter().filter(|(key, _)| keys.contains(&key.as_str()));
        selected.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The run options that it sets.
    pub fn options(&self) -> Json {
        self.select(&options::NAMES)
    }

    /// Its gates, figures and steps.
    pub fn recipe(&self) -> Json {
        self.select(&RECIPE_KEYS)
    }

    /// Whether its study has the parameter that a `--set` names.
    pub(super) fn takes(&self, setting: &str) -> bool {
        let param = setting.split_once('=').and_then(|(name, _)| Param::named(name.trim()));
        param.zip(parse::study(self.document.get("study")).ok()).is_none_or(|(param, study)| study.uses(param))
    }

    /// The checked grid with `settings` applied, and the bytes of the weights files that it names.
    pub fn grid(&self, settings: &[String]) -> Result<(Grid, Vec<Vec<u8>>)> {
        let mut contents = Vec::new();
        let mut inspect = |label: &str, origin| {
            let path = match (origin, self.path.parent()) {
                (Origin::File, Some(folder)) => folder.join(label),
                _ => PathBuf::from(label),
            };
            let (file, bytes) =
                read_weights(&path).map_err(|error| anyhow!("the weights file {} {error:#}", path.display()))?;
            contents.push(bytes);
            Ok(file)
        };
        let grid = Grid::parse(&self.document, settings, &mut inspect).map_err(|error| self.at_fault(error))?;
        grid.check().map_err(|error| self.at_fault(error))?;
        for (param, when) in grid.idle_parameters() {
            warn_once(format!(
                "{}: `{}` has no effect here; it is used only {when}",
                self.path.display(),
                param.name()
            ));
        }
        Ok((grid, contents))
    }
}

fn at_fault(path: &Path, error: anyhow::Error) -> anyhow::Error {
    bad_input(error.context(path.display().to_string()))
}

/// Each error completes "the weights file …".
fn read_weights(path: &Path) -> Result<(WeightsFile, Vec<u8>)> {
    let unreadable = "cannot be read (a path in a grid is relative to the grid, one in --set to the working directory)";
    let metadata = path.metadata().context(unreadable)?;
    ensure!(metadata.is_file(), "is not a file");
    ensure!(metadata.len() <= MAX_WEIGHTS_BYTES, "is larger than any model that wmsweep has");
    let bytes = std::fs::read(path).context(unreadable)?;
    let model = Model::from_safetensors(&bytes)?;
    ensure!(!model.diverged(), "holds numbers that are not finite; train the model again");
    let Shape { kind, obs, action, hidden, latent } = model.shape();
    let (id, gaussian) = (Id::of(&bytes), kind == ModelKind::Gaussian);
    Ok((WeightsFile { id, gaussian, components: [obs, action], hidden: hidden as i64, latent: latent as i64 }, bytes))
}
