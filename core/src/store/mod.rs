//! The output folder: everything that has been computed, named by content. docs/results.md shows its layout.

mod arrays;
mod artifacts;
mod collected;
mod failures;
pub mod files;
mod gates;
mod gather;
mod index;
mod latest;
mod parts;
mod reading;
mod runs;
mod table;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::warn;

pub use arrays::{Array, ArrayPlan, Slice};
pub use artifacts::{Artifact, ArtifactKind};
pub use failures::Failure;
pub use files::{WriteError, advice_on_denial};
pub use gates::{Definition, Registration};
pub use gather::Gathered;
pub use index::StoreIndex;
pub use latest::PARTIAL;
pub use parts::CELL_ID;
pub use runs::{Frozen, Manifest, RESULTS, Run, file_name};
pub use table::{ROW_GROUP, draft_table};

use crate::error::{bad_input, refuse};
use crate::words::quoted;

/// The version of the folder's layout and of every file in it.
pub const FORMAT: u32 = 1;
const FORMAT_MARK: &str = "format-";

/// An output folder.
#[derive(Clone)]
pub struct Store {
    dir: PathBuf,
    /// Whether damaged files are set aside, or only named.
    mends: bool,
}

impl Store {
    /// Looks at a folder, which need not exist, and never writes to it.
    pub fn look(dir: &Path) -> Result<Store> {
        let store = Store { dir: dir.to_owned(), mends: false };
        if dir.exists() && !dir.is_dir() {
            refuse!("{} is not a folder; choose another output folder", dir.display());
        }
        if let Some(newer) = store.format().map_err(bad_input)?.filter(|&format| format > FORMAT) {
            refuse!(
                "{} has format {newer}, and this wmsweep knows formats up to {FORMAT}; upgrade it, or choose another \
                 output folder",
                dir.display()
            );
        }
        Ok(store)
    }

    /// Looks at a folder that a run has made.
    pub fn existing(dir: &Path) -> Result<Store> {
        if dir.is_file() {
            refuse!("{} is a file; give the output folder of a run", dir.display());
        }
        let store = Store::look(dir)?;
        if store.format()?.is_none() {
            refuse!("{} holds no wmsweep run; start one with `wmsweep run GRID --out {}`", dir.display(), quoted(dir));
        }
        Ok(store)
    }

    /// Opens the folder for writing, and makes it if need be.
    pub fn writable(mut self) -> Result<Store> {
        let mark = self.inner(format!("{FORMAT_MARK}{FORMAT}"));
        let probe = || {
            let needed =
                [self.dir.clone(), self.inner("parts"), self.dir.join("runs"), self.folder_of(ArtifactKind::Model)];
            // These are made when they are first needed, perhaps by a colleague who shares the folder.
            let inner = ["", "checkpoints", "losses", "tables"].map(|name| self.inner(name));
            let existing = inner
                .into_iter()
                .chain(ArtifactKind::ALL.map(|kind| self.folder_of(kind)))
                .filter(|folder| folder.is_dir());
            for folder in needed.into_iter().chain(existing) {
                files::Draft::new(&folder.join("probe")).map_err(|error| error.in_folder(&folder))?;
            }
            if mark.exists() { Ok(()) } else { files::mark(&mark) }
        };
        match probe() {
            Err(error) if !error.is_full() => {
                refuse!("{:#}; mend that, or choose another output folder", anyhow::Error::new(error))
            }
            probed => probed?,
        }
        self.mends = true;
        Ok(self)
    }

    fn format(&self) -> Result<Option<u32>> {
        let names = files::list(&self.dir.join("store"))?;
        Ok(names.iter().filter_map(|name| name.strip_prefix(FORMAT_MARK)?.parse().ok()).max())
    }

    /// Whether it was opened for writing.
    pub fn is_writable(&self) -> bool {
        self.mends
    }

    /// The folder's path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn inner(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.join("store").join(path)
    }

    /// Names a damaged file and, if the store is writable, moves it out of the way so that its work is done again.
    pub fn report_damage(&self, path: &Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let aside = self.inner("damaged").join(format!("{name}.{:08x}.damaged", fastrand::u32(..)));
        let moved = || fs::create_dir_all(self.inner("damaged")).and_then(|()| fs::rename(path, &aside));
        if self.mends && moved().is_ok() {
            warn!("{} is damaged; set aside as {}", path.display(), aside.display());
        } else {
            warn!("{} is damaged", path.display());
        }
    }

    /// What `decode` makes of a file, or `None` if the file is missing or damaged.
    fn read_checked<T>(&self, path: &Path, decode: impl FnOnce(Vec<u8>) -> Option<T>) -> Result<Option<T>> {
        let Some(bytes) = files::read(path)? else { return Ok(None) };
        let decoded = decode(bytes);
        if decoded.is_none() {
            self.report_damage(path);
        }
        Ok(decoded)
    }

    fn read_sealed(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.read_checked(path, |bytes| files::unseal(&bytes).map(<[u8]>::to_vec))
    }

    /// Removes what killed processes left half written, once it is a day old.
    pub fn tidy(&self) {
        files::tidy(&self.dir, 0);
        files::tidy(&self.dir.join("store"), 2);
        files::tidy(&self.dir.join("runs"), 1);
        ArtifactKind::ALL.into_iter().for_each(|kind| files::tidy(&self.folder_of(kind), 0));
    }

    /// Leaves a token in the folder, by which another process can tell that it sees the same one.
    pub fn leave_token(&self) -> Result<Token> {
        let token = Token(
            std::path::absolute(self.inner(format!("token-{:016x}", fastrand::u64(..))))
                .context("no working directory")?,
        );
        files::mark(&token.0)?;
        Ok(token)
    }
}

/// A file that is removed when this is dropped.
pub struct Token(PathBuf);

impl Token {
    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
