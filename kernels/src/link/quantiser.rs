//! The uniform quantiser: 2^bits equal bins over a range, each sent as its centre.

use crate::lane::Lane;
use crate::simd::F32s;

/// The interval that one component is quantised over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub(super) fn bin_width(&self, bits: u32) -> f32 {
        ((self.high - self.low) / (1u64 << bits) as f64) as f32
    }
}

pub(super) fn last_bin(bits: u32) -> f32 {
    ((1u64 << bits) - 1) as f32
}

/// Quantises rows of observations as a link of `bits` bits does.
pub(crate) fn quantise_rows(rows: &mut [f32], bits: u32, ranges: &[Range]) {
    let lane = |value| F32s::splat(pulp::Scalar, value);
    for (value, range) in rows.iter_mut().zip(ranges.iter().cycle()).filter(|_| bits < 32) {
        *value = quantise(lane(*value), lane(range.low as f32), lane(range.bin_width(bits)), lane(last_bin(bits))).1;
    }
}

/// The centre of the bin that holds `value`. Values outside the range fall in the nearest bin.
#[inline(always)]
pub(super) fn quantise<L: Lane>(value: L, low: L, width: L, last_bin: L) -> L {
    let bin = ((value - low) / width).max(value.constant(0.0)).min(last_bin).whole();
    low + (bin + 0.5) * width
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_go_to_the_centre_of_their_bin_and_are_clamped() {
        let lane = |value| F32s::splat(pulp::Scalar, value);
        for (value, centre) in [(-9.0, -1.5), (-2.0, -1.5), (-1.0, -0.5), (0.99, 0.5), (2.0, 1.5), (9.0, 1.5)] {
            assert_eq!(quantise(lane(value), lane(-2.0), lane(1.0), lane(3.0)).1, centre);
        }
        assert_eq!(quantise(lane(4.0), lane(4.0), lane(0.0), lane(3.0)).1, 4.0, "a constant component");
    }
}
