//! What can go wrong, and whether the input is to blame.

use std::path::{Path, PathBuf};

/// The result of everything in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// An error whose message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An option or a table asks for something that cannot be done.
    #[error("{0}")]
    Input(String),
    /// A file is missing, damaged or not a table.
    #[error("cannot read {path}: {cause}")]
    Read {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A file could not be written.
    #[error("cannot write {path}")]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// Arrow refused an operation that should have been valid.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
}

impl Error {
    /// Whether the user's input is at fault, which a command reports with exit status 2.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Input(_) | Self::Read { .. })
    }

    pub(crate) fn read(path: &Path, cause: impl ToString) -> Self {
        Self::Read { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Returns early with [`Error::Input`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Input(format!($($message)*))) };
}
pub(crate) use refuse;
