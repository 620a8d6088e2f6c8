//! The state of a training between two updates.

use super::EpochLoss;
use crate::model::{Model, Shape};
use crate::network::{AdamState, TensorFile, WeightsError};

/// All that a training needs to go on, with the same bits, from where it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub(crate) shape: Shape,
    pub(crate) state: AdamState<Vec<f32>>,
    pub(crate) progress: Progress,
}

/// How far a training has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    pub epochs: Vec<EpochLoss>,
    /// Updates made in the current epoch, and the sum of their losses over its transitions.
    pub updates: usize,
    pub loss_sum: f64,
}

impl Checkpoint {
    pub(crate) fn initial(shape: Shape, seed: u64) -> Self {
        let state = AdamState::initial(Model::initial(shape, seed).parameters.to_vec());
        Self { shape, state, progress: Progress::default() }
    }

    /// Whether every finished epoch has a validation loss, as one that resumes with
    /// [`crate::TrainJob::validate_every_epoch`] needs.
    pub(crate) fn validated_throughout(&self) -> bool {
        self.progress.epochs.iter().all(|epoch| epoch.val_loss.is_some())
    }

    /// The checkpoint as a safetensors file. It has no checksum of its own.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Progress { epochs, updates, loss_sum } = &self.progress;
        let losses = epochs.iter().flat_map(|epoch| [epoch.train_loss, epoch.val_loss.unwrap_or(f64::NAN)]);
        self.state.to_bytes(&self.shape.layout(), [*updates as f64, *loss_sum].into_iter().chain(losses))
    }

    /// The reverse of [`Checkpoint::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, WeightsError> {
        let file = TensorFile::new(bytes)?;
        let shape = Shape::of_file(&file)?;
        let (state, numbers) = AdamState::from_file(file, &shape.layout())?;
        let ([[updates, loss_sum], losses @ ..], []) = numbers.as_chunks() else {
            return Err(WeightsError::DamagedNote);
        };
        let epoch = |&[train_loss, val]: &[f64; 2]| EpochLoss { train_loss, val_loss: (!val.is_nan()).then_some(val) };
        let epochs = losses.iter().map(epoch).collect();
        Ok(Self { shape, state, progress: Progress { epochs, updates: *updates as usize, loss_sum: *loss_sum } })
    }
}
