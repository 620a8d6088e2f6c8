//! The state of a training between two updates.

use super::EpochLoss;
use crate::model::{Model, Shape, TensorFile, WeightsError, write_tensors};

/// The prefixes of the tensors that hold the parameters and Adam's two moments.
pub(crate) const STATE_PREFIXES: [&str; 3] = ["", "adam_mean.", "adam_square."];

/// All that a training needs to go on, with the same bits, from where it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub(crate) shape: Shape,
    /// The parameters and Adam's two moments.
    pub(crate) state: [Vec<f32>; 3],
    pub(crate) record: Record,
}

/// How far a training has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub epochs: Vec<EpochLoss>,
    /// Updates made in the current epoch, and the sum of their losses over its transitions.
    pub updates: usize,
    pub loss_sum: f64,
}

impl Checkpoint {
    pub(crate) fn initial(shape: Shape, seed: u64) -> Self {
        let zeros = vec![0.0; shape.parameters()];
        Self { shape, state: [Model::initial(shape, seed).parameters, zeros.clone(), zeros], record: Record::default() }
    }

    /// Whether every finished epoch has a validation loss, as one that resumes with
    /// [`crate::TrainJob::validate_every_epoch`] needs.
    pub(crate) fn validated_throughout(&self) -> bool {
        self.record.epochs.iter().all(|epoch| epoch.val_loss.is_some())
    }

    /// The checkpoint as a safetensors file. It has no checksum of its own.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Record { epochs, updates, loss_sum } = &self.record;
        let losses = epochs.iter().flat_map(|epoch| [epoch.train_loss, epoch.val_loss.unwrap_or(f64::NAN)]);
        let note: Vec<String> = [*updates as f64, *loss_sum].into_iter().chain(losses).map(|x| x.to_string()).collect();
        let sets: Vec<(&str, &[f32])> = STATE_PREFIXES.into_iter().zip(self.state.iter().map(Vec::as_slice)).collect();
        write_tensors(&self.shape.layers(), &sets, note.join(" "))
    }

    /// The reverse of [`Checkpoint::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, WeightsError> {
        let file = TensorFile::new(bytes)?;
        let shape = file.model_shape()?;
        let (state, note) = file.read(&shape.layers(), STATE_PREFIXES)?;
        let numbers: Vec<f64> =
            note.split(' ').map(str::parse).collect::<Result<_, _>>().map_err(|_| WeightsError::DamagedNote)?;
        let ([[updates, loss_sum], losses @ ..], []) = numbers.as_chunks() else {
            return Err(WeightsError::DamagedNote);
        };
        let epoch = |&[train_loss, val]: &[f64; 2]| EpochLoss { train_loss, val_loss: (!val.is_nan()).then_some(val) };
        let epochs = losses.iter().map(epoch).collect();
        Ok(Self { shape, state, record: Record { epochs, updates: *updates as usize, loss_sum: *loss_sum } })
    }
}
