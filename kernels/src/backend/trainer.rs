//! What a back end is asked for in training. The order of the data and the learning rates are the caller's.

use crate::Error;
use crate::network::{Adam, AdamState, StepSize};

/// Rows of samples. The columns of a row are those of a network's inputs, in order.
#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Dataset {
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }
}

/// One of the networks that are trained side by side.
pub(crate) struct Member<'a> {
    #[cfg_attr(not(feature = "torch"), expect(dead_code, reason = "the CPU back end reads the data where it lies"))]
    pub data: &'a Dataset,
    /// The most rows of an update.
    #[cfg_attr(not(feature = "torch"), expect(dead_code, reason = "the CPU back end takes any batch in blocks"))]
    pub batch: usize,
    pub optimizer: Adam,
    pub state: AdamState<Vec<f32>>,
}

/// Consecutive updates of one member.
pub(crate) struct UpdateChunk<'a> {
    /// The member's own data.
    pub data: &'a Dataset,
    pub updates: Vec<Update<'a>>,
}

/// One step of the optimizer, on a batch of rows.
pub(crate) struct Update<'a> {
    pub rows: &'a [u32],
    pub size: StepSize,
}

/// Networks in training, numbered as their [`Member`]s were.
pub(crate) trait Trainer {
    /// Makes each member's updates, and gives the mean loss of each batch. A member may have none to make.
    fn update(&mut self, chunks: &[UpdateChunk]) -> Result<Vec<Vec<f64>>, Error>;
    /// A member's mean loss over `data`.
    fn loss(&mut self, member: usize, data: &Dataset) -> Result<f64, Error>;
    fn state(&self, member: usize) -> Result<AdamState<Vec<f32>>, Error>;
}
