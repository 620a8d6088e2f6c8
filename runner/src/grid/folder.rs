//! A folder of grids, which are run one after another into one store.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{GridFile, document};
use crate::error::{bad_input, refuse};
use crate::options::Options;

/// A grid file, and the `--set`s that apply to it.
pub struct Member {
    /// The file.
    pub path: PathBuf,
    /// Each `--set`, but those of parameters that only the folder's other studies have.
    pub settings: Vec<String>,
}

/// The grid at `path`, or the grids directly in that folder in the order of their names.
pub fn members(path: &Path, settings: &[String], flags: Options) -> Result<Vec<Member>> {
    if !path.is_dir() {
        return Ok(vec![Member { path: path.to_owned(), settings: settings.to_vec() }]);
    }
    let listed = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.with_context(|| format!("cannot list {}", path.display())).map_err(bad_input)?;
    // Editors and macOS leave hidden copies beside a file.
    paths
        .retain(|path| document::parser(path).is_some() && !path.is_dir() && !GridFile::name_of(path).starts_with('.'));
    paths.sort_by_cached_key(|path| (GridFile::name_of(path), path.clone()));
    if paths.is_empty() {
        refuse!("the folder {} holds no grid; a grid's name ends in .toml, .yaml, .yml or .json", path.display());
    }
    if let Some([a, b]) = paths.windows(2).find(|pair| GridFile::name_of(&pair[0]) == GridFile::name_of(&pair[1])) {
        refuse!("{} and {} would give their runs the same name; rename one", a.display(), b.display());
    }
    let files: Vec<GridFile> = paths.iter().map(|path| GridFile::read(path)).collect::<Result<_>>()?;
    let backend = |file| flags.layered(Some(file))?.backend();
    for file in &files {
        if backend(file)? != backend(&files[0])? {
            let [a, b] = [&files[0], file].map(|file| file.path().display());
            refuse!(
                "{a} and {b} choose different back ends, which share no work; choose one with --backend and --device"
            );
        }
    }
    // A setting that no grid can use stays, so that the first one refuses it.
    let unused: Vec<_> = settings.iter().filter(|setting| !files.iter().any(|file| file.takes(setting))).collect();
    let applies = |setting: &String, to: &GridFile| to.takes(setting) || unused.contains(&setting);
    let member = |file: &GridFile| Member {
        path: file.path().to_owned(),
        settings: settings.iter().filter(|setting| applies(setting, file)).cloned().collect(),
    };
    Ok(files.iter().map(member).collect())
}
