//! Writing files whole or not at all, and never over someone's results.

use std::io::{self, Read, Write};
use std::path::Path;

use crate::error::refuse;
use crate::{Error, Result};

/// Puts `bytes` at `path` by renaming a finished temporary file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        // The default would be a file that only its owner can read.
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// Like [`write_whole`], but a file with something in it is replaced only if `is_own` proves it to be `what`.
pub(crate) fn write_over_own(path: &Path, bytes: &[u8], what: &str, is_own: impl FnOnce() -> bool) -> Result<()> {
    let is_taken = path.symlink_metadata().is_ok_and(|file| file.len() > 0 || !file.is_file());
    if is_taken && !(path.is_file() && is_own()) {
        refuse!("{} exists and is not {what}", path.display());
    }
    write_whole(path, bytes)
}

/// The start of a file, or nothing if it cannot be read.
pub(crate) fn head(path: &Path) -> String {
    let mut head = Vec::new();
    _ = std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut head));
    String::from_utf8_lossy(&head).into_owned()
}
