//! How the store writes: under a unique temporary name, synced, then renamed. Nothing is appended to or locked, so a
//! file is whole or absent on any file system, whoever else is writing.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::io::Errno;
use serde::Serialize;
use tempfile::NamedTempFile;

pub use super::reading::{exists, hash, list, read, read_json};
use crate::id::Id;

pub(super) const TEMPORARY: &str = ".wmsweep-tmp-";
/// A temporary file that nobody has touched for this long was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
/// A process that has had its turn at a rename for this long was killed in it.
const LONGEST_TURN: Duration = Duration::from_secs(10);

/// The store could not be written. Every other task would fail alike, so this stops a run.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}", path.display())]
pub struct WriteError {
    path: PathBuf,
    source: io::Error,
}

impl WriteError {
    /// Wraps an error that came from writing `path`.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
        let path = path.to_owned();
        |source| WriteError { path, source }
    }

    /// The same error, about a whole folder.
    pub fn in_folder(self, folder: &Path) -> WriteError {
        WriteError { path: folder.to_owned(), source: self.source.kind().into() }
    }

    /// Whether the cause is a full disk or quota.
    pub fn is_full(&self) -> bool {
        matches!(self.source.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    }
}

/// What to do about an error if its cause is a lack of permission, which no second try gets past.
pub fn advice_on_denial(error: &anyhow::Error) -> Option<&'static str> {
    // The errors of tasks arrive as text, since they may come from another process.
    let message = format!("{error:#}");
    let is_denied = [Errno::ACCESS, Errno::PERM, Errno::ROFS].iter().any(|errno| message.contains(&errno.to_string()));
    is_denied.then_some(
        "running again will not help until you may read and write there. Ask its owner for that (`chmod -R g+rwX` \
         shares a folder with its group), or choose another output folder",
    )
}

fn beside(path: &Path) -> io::Result<(tempfile::Builder<'static, 'static>, &Path)> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY).rand_bytes(12);
    Ok((builder, folder))
}

/// A file on its way to `path`. Dropping it leaves nothing behind.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    /// Starts a file, and makes its folder if need be.
    pub fn new(path: &Path) -> Result<Draft, WriteError> {
        // Temporary files are private by default; results are as readable as the umask says.
        Draft::with_mode(path, 0o666)
    }

    /// The same with these permissions, less the umask.
    pub fn with_mode(path: &Path, mode: u32) -> Result<Draft, WriteError> {
        let file = beside(path)
            .and_then(|(mut builder, folder)| builder.permissions(Permissions::from_mode(mode)).tempfile_in(folder));
        Ok(Draft { file: file.map_err(WriteError::at(path))?, path: path.to_owned() })
    }

    /// Writes `bytes` to it.
    pub fn holding(self, bytes: &[u8]) -> Result<Draft, WriteError> {
        self.file().write_all(bytes).map_err(WriteError::at(&self.path))?;
        Ok(self)
    }

    /// The file to write to.
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Puts the file in place, over any that is there.
    pub fn replace(self) -> Result<(), WriteError> {
        let done = self.file().sync_all().and_then(|()| Ok(self.file.persist(&self.path)?));
        done.map(drop).map_err(WriteError::at(&self.path))
    }

    /// The hash of what has been written to it.
    pub fn hash(&self) -> Result<Id> {
        hash(self.file.path())?.with_context(|| format!("the draft of {} has vanished", self.path.display()))
    }

    /// Puts the file in place unless one is there already, and says whether it did.
    pub fn publish(self) -> Result<bool, WriteError> {
        let Draft { file, path } = self;
        let published = file.as_file().sync_all().and_then(|()| match file.persist_noclobber(&path) {
            Ok(_) => Ok(true),
            Err(refused) => match refused.error.kind() {
                ErrorKind::AlreadyExists => Ok(false),
                // That takes hard links or an exclusive rename, and some file systems have neither.
                ErrorKind::PermissionDenied | ErrorKind::Unsupported => rename_in_turn(refused.file, &path),
                _ => Err(refused.error),
            },
        });
        published.map_err(WriteError::at(&path))
    }
}

/// Renames `file` to `path` unless that exists. Rivals take turns by a file that only one of them can create.
fn rename_in_turn(file: NamedTempFile, path: &Path) -> io::Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let turn = path.with_file_name(format!("{TEMPORARY}turn-{name}"));
    let began = Instant::now();
    while let Err(error) = File::create_new(&turn) {
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(error);
        } else if began.elapsed() > LONGEST_TURN {
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let renamed = if path.symlink_metadata().is_ok() { Ok(false) } else { file.persist(path).map(|_| true) };
    let _ = fs::remove_file(&turn);
    Ok(renamed?)
}

/// Writes a file, over any that is there.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), WriteError> {
    Draft::new(path)?.holding(bytes)?.replace()
}

/// Writes a file unless one is there already, and says whether it did.
pub fn publish(path: &Path, bytes: &[u8]) -> Result<bool, WriteError> {
    Draft::new(path)?.holding(bytes)?.publish()
}

/// Makes an empty file whose name is its whole message.
pub fn mark(path: &Path) -> Result<(), WriteError> {
    beside(path).and_then(|_| File::create(path)).map(drop).map_err(WriteError::at(path))
}

/// A value as a JSON file for people to read too.
pub fn json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("stored values have string keys");
    bytes.push(b'\n');
    bytes
}

/// `payload` behind a line with its hash, for files whose names cannot hold one.
pub fn seal(payload: &[u8]) -> Vec<u8> {
    [format!("{}\n", Id::of(payload)).as_bytes(), payload].concat()
}

/// The payload of a sealed file, unless it is damaged.
pub fn unseal(bytes: &[u8]) -> Option<&[u8]> {
    let (line, payload) = bytes.split_at_checked(33)?;
    (line == format!("{}\n", Id::of(payload)).as_bytes()).then_some(payload)
}

/// Removes the temporary files that killed processes left in `folder`, and `depth` levels below it.
pub fn tidy(folder: &Path, depth: usize) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(TEMPORARY) {
            let age =
                entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(entry.path());
            }
        } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            tidy(&entry.path(), depth - 1);
        }
    }
}
