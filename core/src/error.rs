//! How a command fails. Errors travel as [`anyhow::Error`]; those that the user can mend by changing what they
//! typed or wrote carry a [`BadInput`], which decides the exit status.

use std::process::ExitCode;

/// A fault in a grid, a flag, an input file or the output folder.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BadInput(anyhow::Error);

/// Marks an error as the input's fault.
pub fn bad_input(error: impl Into<anyhow::Error>) -> anyhow::Error {
    BadInput(error.into()).into()
}

/// Returns a [`BadInput`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::error::bad_input(anyhow::anyhow!($($message)*))) };
}
pub use refuse;

/// 2 for bad input, 1 for anything else.
pub fn exit_status(error: &anyhow::Error) -> ExitCode {
    ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
}
