//! The exact 95th percentile of a stream of distances, keeping only the largest twentieth of them.

const QUANTILE: f64 = 0.95;

/// The largest of the distances seen. The order in which they arrive does not matter.
pub(super) struct Largest {
    /// So many of the largest decide the percentile.
    needed: usize,
    /// As bits, which order like the non-negative floats that they stand for. Zeros are left out.
    kept: Vec<u32>,
    /// `needed` kept values are at least this large.
    floor: u32,
}

impl Largest {
    /// For at most `most` distances.
    pub fn new(most: usize) -> Self {
        Self { needed: ((1.0 - QUANTILE) * most as f64) as usize + 3, kept: Vec::new(), floor: 0 }
    }

    /// Adds distances. Zeros change nothing, so lanes that were not scored may hold them.
    pub fn add(&mut self, distances: &[f32]) {
        for block in distances.chunks(1024) {
            // Write every value and advance past the large ones: a branch here would often be mispredicted.
            let mut end = self.kept.len();
            self.kept.resize(end + block.len(), 0);
            for distance in block {
                self.kept[end] = distance.to_bits();
                end += usize::from(distance.to_bits() > self.floor);
            }
            self.kept.truncate(end);
            if end >= 2 * self.needed {
                self.floor = self.nth_largest(self.needed - 1).to_bits();
                self.kept.truncate(self.needed);
            }
        }
    }

    /// Counting from 0. Also moves the larger values in front of it.
    fn nth_largest(&mut self, n: usize) -> f32 {
        if n < self.kept.len() { f32::from_bits(*self.kept.select_nth_unstable_by(n, |a, b| b.cmp(a)).1) } else { 0.0 }
    }

    /// The 95th percentile, interpolated linearly, and the maximum, given that `count` distances were scored.
    pub fn percentile_and_max(&mut self, count: usize) -> (f64, f64) {
        let rank = QUANTILE * (count - 1) as f64;
        let from_top = count - 1 - rank as usize;
        let [below, above, max] = [from_top, from_top.saturating_sub(1), 0].map(|n| f64::from(self.nth_largest(n)));
        (below + (above - below) * rank.fract(), max)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Largest;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_agrees_with_sorting_everything(
            values in prop::collection::vec(0..50u8, 1..3000),
            unscored in 0..500usize,
            block in 1..700usize,
        ) {
            let mut values: Vec<f32> = values.into_iter().map(f32::from).collect();
            let mut largest = Largest::new(values.len() + unscored);
            largest.add(&vec![0.0; unscored]);
            values.chunks(block).for_each(|block| largest.add(block));
            values.sort_by(f32::total_cmp);
            let rank = 0.95 * (values.len() - 1) as f64;
            let [low, high] = [rank.floor(), rank.ceil()].map(|rank| f64::from(values[rank as usize]));
            let expected = (low + (high - low) * rank.fract(), f64::from(values[values.len() - 1]));
            prop_assert_eq!(largest.percentile_and_max(values.len()), expected);
        }
    }
}
