//! The forms that PyTorch gives to the state dict of one and the same model: wrapped names, and other float types.

use std::collections::BTreeMap;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::WeightsError;

/// What `torch.compile` and `DataParallel` add to the names below the module that they wrap.
const WRAPPERS: [&str; 2] = ["_orig_mod", "module"];

/// The tensors by the names that the bare model gives them: without wrappers, and without a prefix that all share.
pub(super) fn unwrapped(
    tensors: Vec<(String, TensorView<'_>)>,
) -> Result<BTreeMap<String, TensorView<'_>>, WeightsError> {
    let paths: Vec<Vec<&str>> =
        tensors.iter().map(|(name, _)| name.split('.').filter(|part| !WRAPPERS.contains(part)).collect()).collect();
    // A network, a layer and `weight` or `bias` are the model's own.
    let is_shared = |&depth: &usize| {
        paths.iter().any(|path| depth + 3 < path.len())
            && paths.iter().all(|path| depth + 1 < path.len() && path[depth] == paths[0][depth])
    };
    let shared = (0..paths.first().map_or(0, Vec::len)).take_while(is_shared).count();
    let mut named = BTreeMap::new();
    for (path, (_, tensor)) in paths.iter().zip(&tensors) {
        let name = path[shared..].join(".");
        if named.insert(name.clone(), tensor.clone()).is_some() {
            return Err(WeightsError::Repeated(name));
        }
    }
    Ok(named)
}

/// A tensor's numbers, unless they are of another type than f16, bf16, f32 and f64. Only f64 is rounded.
pub(super) fn to_f32(tensor: &TensorView) -> Option<Vec<f32>> {
    fn convert<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes.as_chunks().0.iter().copied().map(read).collect()
    }
    match tensor.dtype() {
        Dtype::F16 => Some(convert(tensor.data(), |bytes| f16::from_le_bytes(bytes).to_f32())),
        Dtype::BF16 => Some(convert(tensor.data(), |bytes| bf16::from_le_bytes(bytes).to_f32())),
        Dtype::F32 => Some(convert(tensor.data(), f32::from_le_bytes)),
        Dtype::F64 => Some(convert(tensor.data(), |bytes| f64::from_le_bytes(bytes) as f32)),
        _ => None,
    }
}
