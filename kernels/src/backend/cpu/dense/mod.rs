//! Dense layers on SIMD vectors.

mod gemm;
mod matrix;
mod quantised;
mod trained_layer;
mod weights;

pub(super) use gemm::{Epilogue, Start};
pub(super) use matrix::{ColumnSums, Matrix};
pub(super) use quantised::Quantised;
pub(super) use trained_layer::TrainedLayer;
pub(super) use weights::Weights;
