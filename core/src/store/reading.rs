//! How the store reads, so that a node on NFS sees what another has just written.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::files::TEMPORARY;
use crate::id::Id;

/// How often a read is tried again whose file was replaced under it. The pauses add up to two seconds.
const STALE_RETRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(8);

/// Does `read` on `path`, and again where NFS may have answered from an outdated cache.
fn freshly<T>(path: &Path, read: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let mut retries = 0;
    let mut is_revalidated = false;
    loop {
        match read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !is_revalidated => is_revalidated = true,
            Err(error) if error.kind() == ErrorKind::StaleNetworkFileHandle && retries < STALE_RETRIES => {
                std::thread::sleep(FIRST_PAUSE * (1 << retries));
                retries += 1;
            }
            outcome => return outcome,
        }
        revalidate_folder_of(path);
    }
}

/// An NFS client remembers that a name was absent until it learns that the folder has changed, which can take a
/// minute. Opening the folder makes it ask the server. The folder itself may be remembered as absent too.
fn revalidate_folder_of(path: &Path) {
    let Some(folder) = path.parent() else { return };
    if File::open(folder).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        revalidate_folder_of(folder);
        let _ = File::open(folder);
    }
}

/// What `read` makes of a file, or `None` if there is no such file.
fn if_present<T>(path: &Path, read: impl Fn(&Path) -> io::Result<T>) -> Result<Option<T>> {
    match freshly(path, read) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Whether there is a file or folder at `path`.
pub fn exists(path: &Path) -> Result<bool> {
    Ok(if_present(path, |path| File::open(path))?.is_some())
}

/// A file's bytes, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(path, |path| fs::read(path))
}

/// The value in a JSON file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = read(path)?.with_context(|| format!("{} is missing", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

/// The hash of a file of any size, or `None` if there is no such file.
pub fn hash(path: &Path) -> Result<Option<Id>> {
    if_present(path, |path| Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().into()))
}

/// The names in a folder, sorted, without temporary files. A folder that doesn't exist has none.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    let names = |folder: &Path| -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    };
    let mut names = if_present(folder, names)?.unwrap_or_default();
    names.retain(|name| !name.starts_with(TEMPORARY));
    names.sort_unstable();
    Ok(names)
}
