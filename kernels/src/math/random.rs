//! Counter-based random numbers: Philox-4×32-10 (Salmon, Moraes, Dror and Shaw, 2011).
//!
//! A draw is a function of (seed, purpose, episode, position, block) and of nothing else. Seeds therefore share no
//! episode, the cells of one seed see the same noise and losses, and any lane can be computed on its own.

use pulp::Simd;

use super::elementary::{ln_of_normal, sin_turns};
use super::lane::Bits;
use super::simd::F32s;

/// What a stream is for. The numbers are part of the results: never reuse or change one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    TrainingData = 0,
    InitialWeights = 1,
    Shuffle = 2,
    HeldOut = 3,
    Evaluation = 4,
    Channel = 5,
    PhysicalLayer = 6,
    Acknowledgement = 7,
    Timetable = 8,
    Windows = 9,
    Calibration = 10,
    CalibrationWindows = 11,
    TotalVariation = 12,
    AgentWeights = 13,
    AgentStarts = 14,
    AgentActions = 15,
    AgentShuffle = 16,
    AgentEvaluation = 17,
}

/// The draws of one seed for one purpose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub seed: u64,
    pub purpose: Purpose,
}

impl Stream {
    /// A whole number below `bound`, each as likely as the others.
    pub fn index(self, episode: u32, position: u32, bound: usize) -> usize {
        let [high, low, ..] = philox(pulp::Scalar, [self.purpose as u32, episode, position, 0], self.seed);
        (((u128::from(high) << 32 | u128::from(low)) * bound as u128) >> 64) as usize
    }

    /// The numbers below `count` in a random order (Fisher and Yates).
    pub fn shuffled(self, episode: u32, count: usize) -> Vec<u32> {
        let mut order: Vec<u32> = (0..count as u32).collect();
        for i in 1..count {
            order.swap(i, self.index(episode, i as u32, i + 1));
        }
        order
    }

    /// Four draws in each lane, uniform on the 2²³ midpoints of (0, 1). Each `block` has four more.
    #[inline(always)]
    pub fn uniform<S: Simd>(self, simd: S, episode: S::u32s, position: S::u32s, block: u32) -> [F32s<S>; 4] {
        let counter = [simd.splat_u32s(self.purpose as u32), episode, position, simd.splat_u32s(block)];
        let mut draws = [F32s::splat(simd, 0.0); 4];
        for (draw, word) in draws.iter_mut().zip(philox(simd, counter, self.seed)) {
            let fraction = simd.wrapping_dyn_shr_u32s(word, simd.splat_u32s(9));
            let one_to_two = F32s::from_bits(simd, simd.or_u32s(fraction, simd.splat_u32s(1f32.to_bits())));
            *draw = one_to_two + (f32::EPSILON / 2.0 - 1.0);
        }
        draws
    }

    /// The first four uniform draws of one episode at one position.
    pub fn uniform_at(self, episode: u32, position: u32) -> [f32; 4] {
        self.uniform(pulp::Scalar, episode, position, 0).map(|draw| draw.1)
    }

    /// The first standard normal draw of one episode at one position.
    pub fn normal_at(self, episode: u32, position: u32) -> f32 {
        let [first, second, ..] = self.uniform_at(episode, position).map(|draw| F32s::splat(pulp::Scalar128b, draw));
        normal(first, second)[0].lanes()[0]
    }
}

/// Two standard normal draws from two uniform ones (Box and Muller).
#[inline(always)]
pub(crate) fn normal<L: Bits>(first: L, second: L) -> [L; 2] {
    let radius = (ln_of_normal(first) * -2.0).sqrt();
    [radius * sin_turns(second + 0.25), radius * sin_turns(second)]
}

/// Episode numbers in lanes. Lanes past the end of `episodes` hold 0.
#[inline(always)]
pub(crate) fn episode_lanes<S: Simd>(simd: S, episodes: impl IntoIterator<Item = u32>) -> S::u32s {
    let mut vector = [simd.splat_u32s(0)];
    for (lane, episode) in bytemuck::cast_slice_mut(&mut vector).iter_mut().zip(episodes) {
        *lane = episode;
    }
    vector[0]
}

#[inline(always)]
fn philox<S: Simd>(simd: S, counter: [S::u32s; 4], key: u64) -> [S::u32s; 4] {
    let [mut a, mut b, mut c, mut d] = counter;
    let mut key_low = key as u32;
    let mut key_high = (key >> 32) as u32;
    for _ in 0..10 {
        let (a_low, a_high) = simd.widening_mul_u32s(a, simd.splat_u32s(0xD251_1F53));
        let (c_low, c_high) = simd.widening_mul_u32s(c, simd.splat_u32s(0xCD9E_8D57));
        a = simd.xor_u32s(simd.xor_u32s(c_high, b), simd.splat_u32s(key_low));
        c = simd.xor_u32s(simd.xor_u32s(a_high, d), simd.splat_u32s(key_high));
        b = c_low;
        d = a_low;
        key_low = key_low.wrapping_add(0x9E37_79B9);
        key_high = key_high.wrapping_add(0xBB67_AE85);
    }
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_known_answers_of_random123() {
        assert_eq!(philox(pulp::Scalar, [0; 4], 0), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(philox(pulp::Scalar, [!0; 4], !0), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        let pi = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344];
        let answer = [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1];
        assert_eq!(philox(pulp::Scalar, pi, 0x299f_31d0_a409_3822), answer);
    }

    #[test]
    fn normal_draws_have_the_moments_of_two_independent_normals() {
        let stream = Stream { seed: 7, purpose: Purpose::Evaluation };
        let n = 200_000;
        let mut sums = [0.0; 5];
        for position in 0..n {
            let [first, second, ..] = stream.uniform_at(3, position).map(|draw| F32s::splat(pulp::Scalar128b, draw));
            let [x, y] = normal(first, second).map(|draw| f64::from(draw.lanes()[0]));
            for (sum, term) in sums.iter_mut().zip([x, x * x, y * y, x * y, y.powi(4)]) {
                *sum += term;
            }
        }
        let mean_and_variance = [(0.0, 1.0), (1.0, 2.0), (1.0, 2.0), (0.0, 1.0), (3.0, 96.0)];
        for (sum, (mean, variance)) in sums.into_iter().zip(mean_and_variance) {
            assert!((sum / f64::from(n) - mean).abs() < 4.0 * (variance / f64::from(n)).sqrt(), "{sums:?}");
        }
    }

    #[test]
    fn every_order_is_equally_likely() {
        let mut counts: std::collections::HashMap<Vec<u32>, f64> = Default::default();
        for epoch in 0..24_000 {
            *counts.entry(Stream { seed: 5, purpose: Purpose::Shuffle }.shuffled(epoch, 4)).or_default() += 1.0;
        }
        let chi_square: f64 = counts.values().map(|count| (count - 1000.0).powi(2) / 1000.0).sum();
        assert_eq!(counts.len(), 24);
        assert!(chi_square < 49.7, "{chi_square} is past the 0.999 quantile for 23 degrees of freedom");
    }
}
