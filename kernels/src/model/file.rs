//! Models as safetensors files.

use std::ops::RangeInclusive;

use super::{Model, ModelKind, Shape};
use crate::network::{Precision, TensorFile, WeightsError, write_tensors};

impl Model {
    /// The model as a safetensors file. Equal models give equal bytes.
    pub fn to_safetensors(&self) -> Vec<u8> {
        let losses = [("train_loss", self.train_loss), ("val_loss", self.val_loss)];
        let note: Vec<String> = losses.iter().filter_map(|(name, loss)| Some(format!("{name}={}", (*loss)?))).collect();
        write_tensors(&self.shape.layout(), &[("", &self.parameters)], note.join(" "))
    }

    /// Reads a safetensors file, and takes the kind and sizes from it. It may hold a model that has [`Model::diverged`].
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self, WeightsError> {
        let file = TensorFile::new(bytes)?;
        let shape = Shape::of_file(&file)?;
        let ([parameters], note) = file.read(&shape.layout(), [""])?;
        let loss = |name: &str| {
            let text = note.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
            text.map(str::parse).transpose().map_err(|_| WeightsError::DamagedNote)
        };
        Ok(Self {
            shape,
            parameters: parameters.into(),
            precision: Precision::F32,
            train_loss: loss("train_loss")?,
            val_loss: loss("val_loss")?,
        })
    }
}

impl Shape {
    /// The kind and sizes of the world model that a file holds.
    pub(crate) fn of_file(file: &TensorFile) -> Result<Self, WeightsError> {
        let matrix = |name: &str, inputs: RangeInclusive<usize>| match *file.shape(name)? {
            [rows, columns] if (1..=Self::MAX_WIDTH).contains(&rows) && inputs.contains(&columns) => {
                Ok((rows, columns))
            }
            ref found => Err(WeightsError::WrongShape {
                name: name.to_owned(),
                found: found.into(),
                wanted: format!("[1 to {}, {} to {}]", Self::MAX_WIDTH, inputs.start(), inputs.end()),
            }),
        };
        let (hidden, obs) = matrix("encoder.0.weight", 1..=Self::MAX_WIDTH)?;
        let (latent, _) = matrix("encoder.4.weight", 1..=Self::MAX_WIDTH)?;
        let (_, joined) = matrix("transition.0.weight", latent..=latent + Self::MAX_WIDTH)?;
        let kind = if file.shape("mu_head.weight").is_ok() { ModelKind::Gaussian } else { ModelKind::Mlp };
        Ok(Self { kind, obs, action: joined - latent, hidden, latent })
    }
}
