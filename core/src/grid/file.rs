//! A grid file, from its text to a checked grid.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, Value as Json};

use super::Grid;
use super::parse::{self, OPTION_KEYS, RECIPE_KEYS, top_level_keys};
use crate::catalog::Catalog;
use crate::document;
use crate::error::bad_input;
use crate::identity::Numerics;
use crate::logging::warn_once;
use crate::source::{FileOrigin, GridSource};
use crate::words::{did_you_mean, listing};

/// A grid file that has been read, but not yet checked.
pub struct GridFile {
    path: PathBuf,
    document: Map<String, Json>,
}

impl GridFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path, catalog: &dyn Catalog) -> Result<GridFile> {
        let read = || {
            let document = document::read(path, "grid")?;
            if let Some(explanation) = catalog.explain_input(&document) {
                bail!(explanation);
            }
            match document.keys().find(|key| !top_level_keys().any(|known| known == *key)) {
                Some(key) if catalog.is_parameter(key) => bail!("`{key}` is a parameter; put it under [grid]"),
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
        self.select(&OPTION_KEYS)
    }

    /// Its gates, figures and steps.
    pub fn recipe(&self) -> Json {
        self.select(&RECIPE_KEYS)
    }

    fn source<'a>(&'a self, settings: &'a [String]) -> GridSource<'a> {
        GridSource::new(&self.document, settings, FileOrigin::Disk(self.path.parent().unwrap_or(Path::new(""))))
    }

    /// For each of `settings`, whether its study has the parameter. A grid with a fault takes all, and reports it later.
    pub(super) fn takes(&self, settings: &[String], catalog: &dyn Catalog) -> Vec<bool> {
        let study = (!settings.is_empty()).then(|| parse::study(&mut self.source(settings), catalog).ok()).flatten();
        let takes = |setting: &String| match (&study, setting.split_once('=')) {
            (Some(study), Some((name, _))) => {
                study.schema().find(name.trim()).is_some_and(|it| study.schema().uses(it))
            }
            _ => true,
        };
        settings.iter().map(takes).collect()
    }

    /// The checked grid, with `settings` applied.
    pub fn grid(&self, settings: &[String], catalog: &dyn Catalog, numerics: &Numerics) -> Result<Grid> {
        let grid = Grid::parse(self.source(settings), catalog).map_err(|error| self.at_fault(error))?;
        grid.check(numerics).map_err(|error| self.at_fault(error))?;
        for (param, when) in grid.idle_parameters() {
            let name = grid.schema()[param].name;
            warn_once(format!("{}: `{name}` has no effect here; it is used only {when}", self.path.display()));
        }
        Ok(grid)
    }
}

fn at_fault(path: &Path, error: anyhow::Error) -> anyhow::Error {
    bad_input(error.context(path.display().to_string()))
}
