//! Models as safetensors, with PyTorch's names and (out, in) shapes.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{Linear, Model, ModelKind, Precision, Shape, state_dict};

/// The one key of the header's metadata. Several would be written in a random order.
const NOTE_KEY: &str = "wmsweep";

/// Why bytes are not a usable model. Each message completes "the weights file …".
#[derive(Debug, thiserror::Error)]
pub enum WeightsError {
    /// Another format, or a damaged file.
    #[error("is not a safetensors file ({0}); save the state_dict with safetensors.torch.save_file")]
    NotSafetensors(String),
    /// A layer is absent.
    #[error(
        "has no tensor `{0}`; a model has encoder, transition and decoder, each with layers 0, 2 and 4 (a Gaussian one has mu_head and logvar_head for transition.4)"
    )]
    Missing(String),
    /// A tensor would be ignored, so the file holds some other kind of model.
    #[error(
        "has a tensor `{0}`, which is no part of a model here: three networks of Linear and SiLU layers, on unscaled observations and actions. Without it the model may predict something else, so fold any normalisation into the first and last layers before you leave it out"
    )]
    Unexpected(String),
    /// Two names differ only in their wrappers.
    #[error("has the tensor `{0}` twice, under different wrappers; save one copy of the model")]
    Repeated(String),
    /// A tensor is not of a float type that can be read.
    #[error("holds `{name}` as {found}; convert the model to float32")]
    NotFloat {
        /// The tensor.
        name: String,
        /// Its type.
        found: String,
    },
    /// The layers do not fit together.
    #[error("holds `{name}` with shape {found:?} where {wanted} is needed; weights are (outputs, inputs)")]
    WrongShape {
        /// The tensor.
        name: String,
        /// Its shape.
        found: Vec<usize>,
        /// What would fit.
        wanted: String,
    },
    /// The model was made for another plant.
    #[error(
        "models {} observed components and {} of action, but this plant has {} and {}; use a model of this plant",
        found.obs, found.action, wanted.obs, wanted.action
    )]
    OtherPlant {
        /// The model's sizes.
        found: Shape,
        /// The plant's.
        wanted: Shape,
    },
    /// What wmsweep noted in the header does not parse.
    #[error("has a damaged `{NOTE_KEY}` entry in its header; save it again without metadata")]
    DamagedNote,
}

impl Model {
    /// The model as a safetensors file. Equal models give equal bytes.
    pub fn to_safetensors(&self) -> Vec<u8> {
        let losses = [("train_loss", self.train_loss), ("val_loss", self.val_loss)];
        let note: Vec<String> = losses.iter().filter_map(|(name, loss)| Some(format!("{name}={}", (*loss)?))).collect();
        write_tensors(&self.shape.layers(), &[("", &self.parameters)], note.join(" "))
    }

    /// Reads a safetensors file, and takes the kind and sizes from it. It may hold a model that has [`Model::diverged`].
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self, WeightsError> {
        let file = TensorFile::new(bytes)?;
        let shape = file.model_shape()?;
        let ([parameters], note) = file.read(&shape.layers(), [""])?;
        let loss = |name: &str| {
            let text = note.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
            text.map(str::parse).transpose().map_err(|_| WeightsError::DamagedNote)
        };
        Ok(Self {
            shape,
            parameters,
            precision: Precision::F32,
            train_loss: loss("train_loss")?,
            val_loss: loss("val_loss")?,
        })
    }
}

/// The name, shape and place of each tensor of some layers.
fn tensors(layers: &[Linear], prefix: &str) -> Vec<(String, Vec<usize>, std::ops::Range<usize>)> {
    let mut tensors = Vec::new();
    for layer in layers {
        for (name, weights, biases) in layer.heads() {
            tensors.push((format!("{prefix}{name}.weight"), vec![biases.len(), layer.inputs], weights));
            tensors.push((format!("{prefix}{name}.bias"), vec![biases.len()], biases));
        }
    }
    tensors
}

/// Writes sets of parameters, each under its prefix, with a note in the header.
pub(crate) fn write_tensors(layers: &[Linear], sets: &[(&str, &[f32])], note: String) -> Vec<u8> {
    let views = sets.iter().flat_map(|&(prefix, values)| {
        tensors(layers, prefix).into_iter().map(move |(name, size, place)| {
            let view = TensorView::new(Dtype::F32, size, bytemuck::cast_slice(&values[place]));
            (name, view.expect("a layer's place matches its shape"))
        })
    });
    safetensors::serialize(views, Some(HashMap::from([(NOTE_KEY.to_owned(), note)]))).expect("writing to memory")
}

/// A safetensors file that is being read.
pub(crate) struct TensorFile<'a> {
    tensors: BTreeMap<String, TensorView<'a>>,
    note: String,
}

impl<'a> TensorFile<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, WeightsError> {
        let unreadable = |error: safetensors::SafeTensorError| WeightsError::NotSafetensors(error.to_string());
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let note = header.metadata().as_ref().and_then(|entries| entries.get(NOTE_KEY)).cloned().unwrap_or_default();
        let tensors = state_dict::unwrapped(SafeTensors::deserialize(bytes).map_err(unreadable)?.tensors())?;
        Ok(Self { tensors, note })
    }

    /// The reverse of [`write_tensors`].
    pub fn read<const N: usize>(
        mut self,
        layers: &[Linear],
        prefixes: [&str; N],
    ) -> Result<([Vec<f32>; N], String), WeightsError> {
        let mut sets = prefixes.map(|_| vec![0.0; layers.last().map_or(0, |layer| layer.biases().end)]);
        for (prefix, values) in prefixes.into_iter().zip(&mut sets) {
            for (name, size, place) in tensors(layers, prefix) {
                let tensor = self.find(&name)?;
                let Some(numbers) = state_dict::to_f32(tensor) else {
                    return Err(WeightsError::NotFloat { name, found: format!("{:?}", tensor.dtype()) });
                };
                if tensor.shape() != size {
                    let (found, wanted) = (tensor.shape().into(), format!("{size:?}"));
                    return Err(WeightsError::WrongShape { name, found, wanted });
                }
                values[place].copy_from_slice(&numbers);
                self.tensors.remove(&name);
            }
        }
        match self.tensors.into_keys().next() {
            Some(name) => Err(WeightsError::Unexpected(name)),
            None => Ok((sets, self.note)),
        }
    }

    fn find(&self, name: &str) -> Result<&TensorView<'a>, WeightsError> {
        self.tensors.get(name).ok_or_else(|| WeightsError::Missing(name.to_owned()))
    }

    /// The kind and sizes of the world model that it holds.
    pub fn model_shape(&self) -> Result<Shape, WeightsError> {
        let matrix = |name: &str, inputs: std::ops::RangeInclusive<usize>| match *self.find(name)?.shape() {
            [rows, columns] if (1..=Shape::MAX_WIDTH).contains(&rows) && inputs.contains(&columns) => {
                Ok((rows, columns))
            }
            ref found => Err(WeightsError::WrongShape {
                name: name.to_owned(),
                found: found.into(),
                wanted: format!("[1 to {}, {} to {}]", Shape::MAX_WIDTH, inputs.start(), inputs.end()),
            }),
        };
        let (hidden, obs) = matrix("encoder.0.weight", 1..=Shape::MAX_WIDTH)?;
        let (latent, _) = matrix("encoder.4.weight", 1..=Shape::MAX_WIDTH)?;
        let (_, joined) = matrix("transition.0.weight", latent + 1..=latent + Shape::MAX_WIDTH)?;
        let kind = if self.find("mu_head.weight").is_ok() { ModelKind::Gaussian } else { ModelKind::Mlp };
        Ok(Shape { kind, obs, action: joined - latent, hidden, latent })
    }
}
