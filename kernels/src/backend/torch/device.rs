//! Finding a card, saying what is missing if there is none, and moving numbers to and from a device.
#![allow(unsafe_code, reason = "tch cannot tell a card's name or free memory, so the CUDA runtime is asked")]

use std::ffi::{CStr, c_int};

use libloading::os::unix::Library;
use tch::kind::Element;
use tch::{Cuda, Device, Kind, Tensor};

use crate::Error;

/// Which of the visible cards to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    /// The one with this index.
    Exactly(usize),
    /// The one that this local rank takes: ranks go round the cards.
    ForRank(usize),
}

pub(super) struct Card {
    pub index: usize,
    pub name: String,
    pub free_bytes: usize,
}

impl Gpu {
    /// Its index among `count` cards, which is at least 1.
    fn among(self, count: usize) -> Result<usize, Error> {
        match self {
            Self::ForRank(rank) => Ok(rank % count),
            Self::Exactly(index) if index < count => Ok(index),
            Self::Exactly(index) => Err(Error::Device(format!(
                "there is no cuda:{index}: the visible GPUs are 0 to {}; use --device cuda to pick one by local rank",
                count - 1
            ))),
        }
    }

    pub(super) fn open(self) -> Result<Card, Error> {
        if !tch::utils::has_cudart() {
            let advice =
                "unset LIBTORCH and build as before with scripts/build-torch, which installs PyTorch with CUDA";
            return Err(Error::Device(format!("this libtorch has no CUDA libraries; {advice}")));
        }
        let count = Cuda::device_count() as usize;
        let index = if count == 0 { 0 } else { self.among(count)? };
        if let Err(error) = Tensor::f_zeros([1], (Kind::Float, Device::Cuda(index))) {
            let cause = Error::from(error).to_string();
            let advice = if cause.contains("driver") {
                "CUDA 13 needs NVIDIA's driver 580 or later, which `nvidia-smi` shows; on a cluster, run on a GPU node \
                 with `sbatch --gpus=1 slurm/sweep.sh`"
            } else {
                "`nvidia-smi` lists the cards, and CUDA_VISIBLE_DEVICES may hide them; on a cluster, ask for one with \
                 `sbatch --gpus=1 slurm/sweep.sh`"
            };
            let cause = cause.trim_start_matches("Internal torch error: ").split(". ").next().unwrap_or_default();
            return Err(Error::Device(format!("cannot use a GPU: {cause}. {advice}")));
        }
        ask_runtime(index).map_err(|cause| Error::Device(format!("cannot ask CUDA about cuda:{index}: {cause}")))
    }
}

/// libtorch has loaded the CUDA runtime, so its functions are among the process's own.
fn ask_runtime(index: usize) -> Result<Card, Box<dyn std::error::Error>> {
    let process = Library::this();
    let device = index as c_int;
    let mut free_bytes = 0;
    let mut total = 0;
    // cudaDeviceProp begins with the name, and takes about a quarter of this.
    let mut properties = [0u64; 512];
    // SAFETY: the signatures are those of cuda_runtime_api.h in CUDA 13, and each pointer has room for what is written.
    let statuses = unsafe {
        [
            process.get::<unsafe extern "C" fn(c_int) -> c_int>(b"cudaSetDevice")?(device),
            process.get::<unsafe extern "C" fn(*mut usize, *mut usize) -> c_int>(b"cudaMemGetInfo")?(
                &mut free_bytes,
                &mut total,
            ),
            process.get::<unsafe extern "C" fn(*mut u64, c_int) -> c_int>(b"cudaGetDeviceProperties")?(
                properties.as_mut_ptr(),
                device,
            ),
        ]
    };
    if let Some(status) = statuses.into_iter().find(|&status| status != 0) {
        return Err(format!("CUDA error {status}").into());
    }
    let name = CStr::from_bytes_until_nul(bytemuck::cast_slice(&properties))?.to_string_lossy().into_owned();
    Ok(Card { index, name, free_bytes })
}

/// TF32 is off by default, but some containers force it on, and it would cost 13 of an f32's 23 bits.
pub(super) fn check_true_f32(device: Device) -> Result<(), Error> {
    let options = (Kind::Float, device);
    let fine = 1.0 + f64::from(f32::EPSILON);
    let identity = Tensor::f_eye(256, options)?.f_repeat([2, 1, 1])?;
    let product = Tensor::f_full([2, 256, 256], fine, options)?.f_bmm(&identity)?;
    if download::<f32>(&product)?.iter().all(|&value| f64::from(value) == fine) {
        return Ok(());
    }
    let advice = "run `unset TORCH_ALLOW_TF32_CUBLAS_OVERRIDE; export NVIDIA_TF32_OVERRIDE=0` first";
    Err(Error::Device(format!("this environment makes libtorch multiply in TF32, not f32; {advice}")))
}

pub(super) fn upload<T: Element>(values: &[T], shape: &[usize], device: Device) -> Result<Tensor, Error> {
    let shape: Vec<i64> = shape.iter().map(|&size| size as i64).collect();
    Ok(Tensor::f_from_slice(values)?.f_view(shape.as_slice())?.f_to_device(device)?)
}

/// All elements in row-major order. This waits for the device.
pub(super) fn download<T: Element + Copy>(tensor: &Tensor) -> Result<Vec<T>, Error> {
    Ok(Vec::try_from(tensor.f_to_device(Device::Cpu)?.f_flatten(0, -1)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without libtorch_cuda the complaint would be that PyTorch is not linked with support for CUDA.
    #[test]
    fn the_cuda_half_of_libtorch_is_linked() {
        match Gpu::ForRank(0).open() {
            Ok(card) => assert!(card.free_bytes > 0 && !card.name.is_empty()),
            Err(error) => assert!(error.to_string().contains("Found no NVIDIA driver"), "{error}"),
        }
    }

    /// Without a card it can only refuse, but that shows that all three functions are found and can be called.
    #[test]
    fn the_cuda_runtime_answers() {
        assert!(ask_runtime(0).err().is_none_or(|error| error.to_string().starts_with("CUDA error")));
    }

    #[test]
    fn ranks_go_round_the_cards_and_a_named_card_must_exist() {
        assert_eq!([0, 1, 2, 5].map(|rank| Gpu::ForRank(rank).among(2).unwrap()), [0, 1, 0, 1]);
        assert_eq!(Gpu::Exactly(1).among(2).unwrap(), 1);
        assert!(Gpu::Exactly(2).among(2).unwrap_err().to_string().contains("0 to 1"));
    }
}
