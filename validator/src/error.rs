//! The ways in which the protocol ends without a verdict.

use std::path::Path;

/// The result of everything in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// An error whose message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or an option is at fault.
    #[error("{0}")]
    Input(String),
    /// The input is well formed, but the protocol cannot be carried out on it.
    #[error("NOT_EVALUABLE: {0}")]
    NotEvaluable(String),
    /// A stored output is not what the inputs give.
    #[error("NOT_EVALUABLE: {0}")]
    Invalid(String),
    /// A table could not be read, or a file written.
    #[error(transparent)]
    Table(#[from] wmsweep_analysis::Error),
}

impl Error {
    /// Whether the user's input is at fault, which a command reports with exit status 2.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Input(_) | Self::NotEvaluable(_) => true,
            Self::Invalid(_) => false,
            Self::Table(error) => error.is_bad_input(),
        }
    }

    /// Says in which file, or at which row, a fault of the input lies.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(cause) | Self::Table(wmsweep_analysis::Error::Input(cause)) => {
                Self::Input(format!("{place}: {cause}"))
            }
            other => other,
        }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| wmsweep_analysis::Error::Write { path: path.to_owned(), source }.into()
    }
}

/// Returns early with [`Error::Input`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Input(format!($($message)*))) };
}
pub(crate) use refuse;

/// The results of parallel work, or its first error in order, whichever thread was faster.
pub(crate) fn in_order<T: Send>(work: impl rayon::iter::ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    work.collect::<Vec<_>>().into_iter().collect()
}
