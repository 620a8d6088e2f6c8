//! Models as safetensors, with PyTorch's names and (out, in) shapes.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{Model, Shape};

/// The one key of the header's metadata. Several would be written in a random order.
const NOTE_KEY: &str = "wmsweep";

/// Why bytes are not a usable model. Each message completes "the weights file …".
#[derive(Debug, thiserror::Error)]
pub enum WeightsError {
    /// Another format, or a damaged file.
    #[error("is not a safetensors file ({0}); save the state_dict with safetensors.torch.save_file")]
    NotSafetensors(String),
    /// A layer is absent.
    #[error("has no tensor `{0}`; a model has encoder, transition and decoder, each with layers 0, 2 and 4")]
    Missing(String),
    /// A tensor would be ignored, so the file holds some other kind of model.
    #[error("has a tensor `{0}`, which is no part of an mlp model; save the three networks alone")]
    Unexpected(String),
    /// A tensor is not f32.
    #[error("holds `{name}` as {found}; convert the model to float32")]
    NotF32 {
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
        write_tensors(self.shape, &[("", &self.parameters)], note.join(" "))
    }

    /// Reads a safetensors file, and takes the sizes from it. It may hold a model that has [`Model::diverged`].
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self, WeightsError> {
        let (shape, [parameters], note) = read_tensors(bytes, [""])?;
        let loss = |name: &str| {
            let text = note.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
            text.map(str::parse).transpose().map_err(|_| WeightsError::DamagedNote)
        };
        Ok(Self { shape, parameters, train_loss: loss("train_loss")?, val_loss: loss("val_loss")? })
    }
}

/// The name, shape and place of each tensor of a model.
fn tensors(shape: Shape, prefix: &str) -> impl Iterator<Item = (String, Vec<usize>, std::ops::Range<usize>)> {
    shape.layers().into_iter().flat_map(move |layer| {
        [
            (format!("{prefix}{}.weight", layer.name), vec![layer.outputs, layer.inputs], layer.weights()),
            (format!("{prefix}{}.bias", layer.name), vec![layer.outputs], layer.biases()),
        ]
    })
}

/// Writes sets of parameters, each under its prefix, with a note in the header.
pub(crate) fn write_tensors(shape: Shape, sets: &[(&str, &[f32])], note: String) -> Vec<u8> {
    let views = sets.iter().flat_map(|&(prefix, values)| {
        tensors(shape, prefix).map(move |(name, size, place)| {
            let view = TensorView::new(Dtype::F32, size, bytemuck::cast_slice(&values[place]));
            (name, view.expect("a layer's place matches its shape"))
        })
    });
    safetensors::serialize(views, Some(HashMap::from([(NOTE_KEY.to_owned(), note)]))).expect("writing to memory")
}

/// The reverse of [`write_tensors`].
pub(crate) fn read_tensors<const N: usize>(
    bytes: &[u8],
    prefixes: [&str; N],
) -> Result<(Shape, [Vec<f32>; N], String), WeightsError> {
    let unreadable = |error: safetensors::SafeTensorError| WeightsError::NotSafetensors(error.to_string());
    let file = SafeTensors::deserialize(bytes).map_err(unreadable)?;
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
    let shape = infer_shape(&file)?;

    let mut unread = file.names();
    let mut sets = prefixes.map(|_| Vec::with_capacity(shape.parameters()));
    for (prefix, values) in prefixes.into_iter().zip(&mut sets) {
        for (name, size, _) in tensors(shape, prefix) {
            let tensor = find(&file, &name)?;
            if tensor.dtype() != Dtype::F32 {
                return Err(WeightsError::NotF32 { name, found: format!("{:?}", tensor.dtype()) });
            }
            if tensor.shape() != size {
                return Err(WeightsError::WrongShape {
                    name,
                    found: tensor.shape().into(),
                    wanted: format!("{size:?}"),
                });
            }
            values.extend(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
            unread.retain(|other| *other != name);
        }
    }
    if let Some(name) = unread.into_iter().min() {
        return Err(WeightsError::Unexpected(name.to_owned()));
    }
    let note = header.metadata().as_ref().and_then(|entries| entries.get(NOTE_KEY)).cloned();
    Ok((shape, sets, note.unwrap_or_default()))
}

fn find<'a>(file: &SafeTensors<'a>, name: &str) -> Result<TensorView<'a>, WeightsError> {
    file.tensor(name).map_err(|_| WeightsError::Missing(name.to_owned()))
}

fn infer_shape(file: &SafeTensors) -> Result<Shape, WeightsError> {
    let matrix = |name: &str, inputs: std::ops::RangeInclusive<usize>| match *find(file, name)?.shape() {
        [rows, columns] if (1..=Shape::MAX_WIDTH).contains(&rows) && inputs.contains(&columns) => Ok((rows, columns)),
        ref found => Err(WeightsError::WrongShape {
            name: name.to_owned(),
            found: found.into(),
            wanted: format!("[1 to {}, {} to {}]", Shape::MAX_WIDTH, inputs.start(), inputs.end()),
        }),
    };
    let (hidden, obs) = matrix("encoder.0.weight", 1..=Shape::MAX_WIDTH)?;
    let (latent, _) = matrix("encoder.4.weight", 1..=Shape::MAX_WIDTH)?;
    let (_, joined) = matrix("transition.0.weight", latent + 1..=latent + Shape::MAX_WIDTH)?;
    Ok(Shape { obs, action: joined - latent, hidden, latent })
}
