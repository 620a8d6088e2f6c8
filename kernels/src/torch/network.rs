//! A stack of models as batched products. Every tensor has the models as its first dimension.

use tch::{Device, Kind, TchError, Tensor};

use super::device::upload;
use crate::Error;
use crate::model::{LOG_VARIANCE_BOUND, Model, Shape};

pub(super) struct Networks {
    shape: Shape,
    /// Each layer's weights (models, outputs, inputs) and then its biases (models, 1, outputs), in the order of a
    /// model's parameters.
    pub tensors: Vec<Tensor>,
}

impl Networks {
    /// Views of `parameters`, which has a row for each model.
    pub fn new(shape: Shape, parameters: &Tensor) -> Result<Self, Error> {
        let mut tensors = Vec::new();
        for layer in shape.layers() {
            let (outputs, inputs) = (layer.outputs as i64, layer.inputs as i64);
            for (place, size) in [(layer.weights(), [-1, outputs, inputs]), (layer.biases(), [-1, 1, outputs])] {
                tensors.push(parameters.f_narrow(1, place.start as i64, place.len() as i64)?.f_view(size)?);
            }
        }
        Ok(Self { shape, tensors })
    }

    /// Models of one shape.
    pub fn of(models: &[&Model], device: Device) -> Result<Self, Error> {
        let parameters: Vec<f32> = models.iter().flat_map(|model| model.parameters()).copied().collect();
        Self::new(models[0].shape, &upload(&parameters, &[models.len(), models[0].shape.parameters()], device)?)
    }

    fn pass(&self, network: usize, input: &Tensor) -> Result<Tensor, TchError> {
        let mut values = input.shallow_clone();
        for (i, layer) in self.tensors[6 * network..][..6].chunks(2).enumerate() {
            values = layer[1].f_baddbmm(&values, &layer[0].f_transpose(1, 2)?, 1.0, 1.0)?;
            if i < 2 {
                values = if values.requires_grad() { values.f_silu()? } else { values.f_silu_()? };
            }
        }
        Ok(values)
    }

    pub fn encode(&self, obs: &Tensor) -> Result<Tensor, TchError> {
        self.pass(0, obs)
    }

    pub fn transition(&self, latent: &Tensor, action: &Tensor) -> Result<Moved, TchError> {
        let both = self.pass(1, &Tensor::f_cat(&[latent, action], 2)?)?;
        let width = self.shape.latent as i64;
        let second_head = both.size()[2] > width;
        let raw_log_variance = second_head.then(|| both.f_narrow(2, width, width)).transpose()?;
        Ok(Moved { mean: if second_head { both.f_narrow(2, 0, width)? } else { both }, raw_log_variance })
    }

    pub fn decode(&self, latent: &Tensor) -> Result<Tensor, TchError> {
        self.pass(2, latent)
    }
}

/// The next latent state.
pub(super) struct Moved {
    pub mean: Tensor,
    raw_log_variance: Option<Tensor>,
}

impl Moved {
    /// A Gaussian model's.
    pub fn log_variance(&self) -> Result<Option<Tensor>, TchError> {
        let bound = f64::from(LOG_VARIANCE_BOUND);
        self.raw_log_variance.as_ref().map(|raw| raw.f_clamp(-bound, bound)).transpose()
    }

    /// A Gaussian model's σ², as the mean over the components.
    pub fn mean_variance(&self) -> Result<Option<Tensor>, TchError> {
        self.log_variance()?.map(|log_variance| row_means(&log_variance.f_exp()?)).transpose()
    }
}

/// The mean over the components.
pub(super) fn row_means(values: &Tensor) -> Result<Tensor, TchError> {
    values.f_mean_dim(2, false, Kind::Float)
}
