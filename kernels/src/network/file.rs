//! Parameters as safetensors, with PyTorch's names and (out, in) shapes.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{AdamState, Head, Layout, state_dict};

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
        found[0], found[1], wanted[0], wanted[1]
    )]
    OtherPlant {
        /// The model's numbers of states and inputs.
        found: [usize; 2],
        /// The plant's.
        wanted: [usize; 2],
    },
    /// What wmsweep noted in the header does not parse.
    #[error("has a damaged `{NOTE_KEY}` entry in its header; save it again without metadata")]
    DamagedNote,
}

/// The name, shape and place of each tensor of some layers.
fn tensors(layout: &Layout, prefix: &str) -> Vec<(String, Vec<usize>, std::ops::Range<usize>)> {
    let mut tensors = Vec::new();
    for layer in &layout.layers {
        for Head { name, weights, biases } in layer.heads() {
            tensors.push((format!("{prefix}{name}.weight"), vec![biases.len(), layer.inputs], weights));
            tensors.push((format!("{prefix}{name}.bias"), vec![biases.len()], biases));
        }
    }
    tensors
}

/// Writes sets of parameters, each under its prefix, with a note in the header.
pub(crate) fn write_tensors(layout: &Layout, sets: &[(&str, &[f32])], note: String) -> Vec<u8> {
    let views = sets.iter().flat_map(|&(prefix, values)| {
        tensors(layout, prefix).into_iter().map(move |(name, size, place)| {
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
        layout: &Layout,
        prefixes: [&str; N],
    ) -> Result<([Vec<f32>; N], String), WeightsError> {
        let mut sets = prefixes.map(|_| vec![0.0; layout.parameters()]);
        for (prefix, values) in prefixes.into_iter().zip(&mut sets) {
            for (name, size, place) in tensors(layout, prefix) {
                let tensor = self.find(&name)?;
                let Some(numbers) = state_dict::to_f32(tensor) else {
                    return Err(WeightsError::NotFloat { name, found: format!("{:?}", tensor.dtype()) });
                };
                if tensor.shape() != size {
                    let wanted = format!("{size:?}");
                    return Err(WeightsError::WrongShape { name, found: tensor.shape().into(), wanted });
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

    pub fn shape(&self, name: &str) -> Result<&[usize], WeightsError> {
        Ok(self.find(name)?.shape())
    }
}

/// The prefixes of the tensors that hold the parameters and Adam's two moments.
const STATE_PREFIXES: [&str; 3] = ["", "adam_mean.", "adam_square."];

impl AdamState<Vec<f32>> {
    /// A checkpoint: the state as a safetensors file, with some numbers in its header.
    pub fn to_bytes(&self, layout: &Layout, numbers: impl Iterator<Item = f64>) -> Vec<u8> {
        let note: Vec<String> = numbers.map(|number| number.to_string()).collect();
        let sets: Vec<(&str, &[f32])> = STATE_PREFIXES.into_iter().zip(self.each_ref().map(Vec::as_slice)).collect();
        write_tensors(layout, &sets, note.join(" "))
    }

    /// The reverse of [`AdamState::to_bytes`].
    pub fn from_file(file: TensorFile, layout: &Layout) -> Result<(Self, Vec<f64>), WeightsError> {
        let (sets, note) = file.read(layout, STATE_PREFIXES)?;
        let numbers =
            note.split(' ').map(str::parse).collect::<Result<_, _>>().map_err(|_| WeightsError::DamagedNote)?;
        Ok((Self::from_array(sets), numbers))
    }
}
