//! The weights files that a grid names. Each is read when it is needed and never kept, since a grid may name hundreds.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use wmsweep_kernels::{Model, ModelKind, Shape};

use super::WeightsFile;
use crate::identity::Id;

/// Far more than the largest model takes.
const MAX_BYTES: u64 = 1 << 28;

/// A weights file that has been found to hold a model.
pub struct WeightsSource {
    path: PathBuf,
    /// What it held then.
    pub file: WeightsFile,
}

impl WeightsSource {
    /// Reads the file, and refuses one that holds no usable model.
    pub(super) fn inspect(path: &Path) -> Result<WeightsSource> {
        let file = read(path).and_then(|bytes| describe(&bytes)).map_err(|error| at_fault(path, error))?;
        Ok(WeightsSource { path: path.to_owned(), file })
    }

    /// The file's bytes, which must still be those that were inspected.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let bytes = read(&self.path).map_err(|error| at_fault(&self.path, error))?;
        ensure!(
            Id::of(&bytes) == self.file.id,
            "the weights file {} has changed since the grid was read; start again once it is written",
            self.path.display()
        );
        Ok(bytes)
    }
}

/// `error` completes "the weights file …", as those of [`read`] and [`describe`] do.
fn at_fault(path: &Path, error: anyhow::Error) -> anyhow::Error {
    anyhow!("the weights file {} {error:#}", path.display())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = "cannot be read (a path in a grid is relative to the grid, one in --set to the working directory)";
    let metadata = path.metadata().context(unreadable)?;
    ensure!(metadata.is_file(), "is not a file");
    ensure!(metadata.len() <= MAX_BYTES, "is larger than any model that wmsweep has");
    std::fs::read(path).context(unreadable)
}

fn describe(bytes: &[u8]) -> Result<WeightsFile> {
    let model = Model::from_safetensors(bytes)?;
    ensure!(!model.diverged(), "holds numbers that are not finite; train the model again");
    let Shape { kind, obs, action, hidden, latent } = model.shape();
    Ok(WeightsFile {
        id: Id::of(bytes),
        gaussian: kind == ModelKind::Gaussian,
        components: [obs, action],
        hidden: hidden as i64,
        latent: latent as i64,
    })
}
