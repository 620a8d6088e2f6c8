//! The terms of the training loss, each with its gradient. They give the share of `rows` rows in the mean over a
//! batch of `batch`.

use crate::dense::activation::exp;
use crate::dense::{Matrix, SquareSum};
use crate::lane::Lane;
use crate::model::LOG_VARIANCE_BOUND;
use crate::simd::{F32s, Isa, MAX_LANES};

/// mean((predicted − target)²).
pub(super) fn squared_error<S: Isa>(
    simd: S,
    (rows, batch): (usize, usize),
    [predicted, target]: [&Matrix; 2],
    gradient: &mut Matrix,
) -> f64 {
    let terms = batch as f64 * predicted.columns() as f64;
    simd.compiled(
        #[inline(always)]
        || {
            let (lanes, mut squares) = (F32s::<S>::LANES, SquareSum::default());
            for row in 0..rows {
                let (predicted, target, gradient) = (predicted.row(row), target.row(row), gradient.row_mut(row));
                for at in (0..gradient.len()).step_by(lanes) {
                    (F32s::load(simd, &predicted[at..]) - F32s::load(simd, &target[at..])).store(&mut gradient[at..]);
                }
                squares.add(simd, gradient);
                for difference in gradient.chunks_exact_mut(lanes) {
                    (F32s::load(simd, difference) * (2.0 / terms) as f32).store(difference);
                }
            }
            squares.total() / terms
        },
    )
}

/// ½ mean((μ − target)²/σ² + log σ²), where a row of `predicted` holds μ and then log σ², which is clamped.
pub(super) fn gaussian<S: Isa>(
    simd: S,
    (rows, batch): (usize, usize),
    [predicted, target]: [&Matrix; 2],
    gradient: &mut Matrix,
) -> f64 {
    let latent = target.columns();
    let terms = batch as f64 * latent as f64;
    simd.compiled(
        #[inline(always)]
        || {
            let mut parts = [0.0; MAX_LANES];
            for row in 0..rows {
                let ((mean, log_variance), target) = (predicted.row(row).split_at(latent), target.row(row));
                let (at_mean, at_log_variance) = gradient.row_mut(row).split_at_mut(latent);
                // The heads do not begin on a vector's edge, hence the partial loads. Absent lanes add a loss of zero.
                for at in (0..latent).step_by(F32s::<S>::LANES) {
                    let raw = F32s::load_some(simd, &log_variance[at..latent]);
                    let miss = F32s::load_some(simd, &mean[at..]) - F32s::load_some(simd, &target[at..latent]);
                    let inside = !raw.constant(LOG_VARIANCE_BOUND).below(raw.abs());
                    let clamped = F32s::select(inside, raw, raw.clip(LOG_VARIANCE_BOUND));
                    let weighted = miss * exp(clamped * -1.0);
                    let part = &mut parts[at % MAX_LANES..];
                    (F32s::load(simd, part) + weighted.mul_add(miss, clamped)).store(part);
                    (weighted * (1.0 / terms) as f32).store_some(&mut at_mean[at..]);
                    let slope = (raw.constant(1.0) - weighted * miss) * (0.5 / terms) as f32;
                    slope.only(inside).store_some(&mut at_log_variance[at..latent]);
                }
            }
            parts.iter().map(|&part| f64::from(part)).sum::<f64>() * 0.5 / terms
        },
    )
}
