//! A folder of grids, which are run one after another into one store.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::file::GridFile;
use crate::catalog::Catalog;
use crate::document;
use crate::error::{bad_input, refuse};

/// A grid file, and the `--set`s that apply to it.
pub struct Member {
    /// The file.
    pub file: GridFile,
    /// Each `--set`, but those of parameters that only the folder's other studies have.
    pub settings: Vec<String>,
}

/// The grid at `path`, or the grids directly in that folder in the order of their names.
pub fn members(path: &Path, settings: &[String], catalog: &dyn Catalog) -> Result<Vec<Member>> {
    if !path.is_dir() {
        return Ok(vec![Member { file: GridFile::read(path, catalog)?, settings: settings.to_vec() }]);
    }
    let listed = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.with_context(|| format!("cannot list {}", path.display())).map_err(bad_input)?;
    // Editors and macOS leave hidden copies beside a file.
    paths
        .retain(|path| document::parser(path).is_some() && !path.is_dir() && !GridFile::name_of(path).starts_with('.'));
    // The files that the grids name may lie beside them.
    paths.retain(|path| !document::read(path, "grid").is_ok_and(|document| catalog.explain_input(&document).is_some()));
    paths.sort_by_cached_key(|path| (GridFile::name_of(path), path.clone()));
    if paths.is_empty() {
        refuse!("the folder {} holds no grid; a grid's name ends in .toml, .yaml, .yml or .json", path.display());
    }
    if let Some([a, b]) = paths.windows(2).find(|pair| GridFile::name_of(&pair[0]) == GridFile::name_of(&pair[1])) {
        refuse!("{} and {} would give their runs the same name; rename one", a.display(), b.display());
    }
    let files: Vec<GridFile> = paths.iter().map(|path| GridFile::read(path, catalog)).collect::<Result<_>>()?;
    let taken: Vec<_> = files.iter().map(|file| file.takes(settings, catalog)).collect();
    // A setting that no grid can use stays, so that the first one refuses it.
    let is_unused = |setting: usize| !taken.iter().any(|takes| takes[setting]);
    let member = |(file, takes): (GridFile, &Vec<bool>)| {
        let own = settings.iter().enumerate().filter(|&(setting, _)| takes[setting] || is_unused(setting));
        Member { file, settings: own.map(|(_, setting)| setting.clone()).collect() }
    };
    Ok(files.into_iter().zip(&taken).map(member).collect())
}
