//! A grid file, from its text to a checked grid.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, Value as Json};

use super::parse::{self, Origin};
use super::{Grid, WeightsSource, document};
use crate::error::bad_input;
use crate::logging::warn_once;
use crate::options;
use crate::params::Param;
use crate::words::{did_you_mean, listing};

const RECIPE_KEYS: [&str; 3] = ["gate", "figure", "step"];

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

    /// The checked grid with `settings` applied, and the weights files that it names.
    pub fn grid(&self, settings: &[String]) -> Result<(Grid, Vec<WeightsSource>)> {
        let mut sources = BTreeMap::<PathBuf, WeightsSource>::new();
        let mut inspect = |label: &str, origin| {
            let path = match (origin, self.path.parent()) {
                (Origin::File, Some(folder)) => folder.join(label),
                _ => PathBuf::from(label),
            };
            Ok(match sources.entry(path) {
                Entry::Occupied(known) => known.get().file,
                Entry::Vacant(new) => {
                    let source = WeightsSource::inspect(new.key())?;
                    new.insert(source).file
                }
            })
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
        Ok((grid, sources.into_values().collect()))
    }
}

fn at_fault(path: &Path, error: anyhow::Error) -> anyhow::Error {
    bad_input(error.context(path.display().to_string()))
}
