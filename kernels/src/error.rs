//! Why a call into the kernels gave no result.

/// Why a call gave no result. A model that diverges, or a cell without survivors, is a result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The [`crate::Stop`] flag was set.
    #[error("stopped")]
    Stopped,
    /// The inputs do not belong together.
    #[error("{0}")]
    Mismatch(String),
    /// Even the smallest batch does not fit in the device's memory.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The device is missing or failed, or the caller could not supply an agent.
    #[error("{0}")]
    Device(String),
}
