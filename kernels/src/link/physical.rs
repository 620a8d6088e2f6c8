//! Square, Gray-coded QAM in white Gaussian noise, with the exact bit error rate (Cho and Yoon, 2002). The usual
//! nearest-neighbour approximation fails at a low signal-to-noise ratio.

/// How a packet is put on the air.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PhysicalLayer {
    packet_bits: usize,
    /// Half the bits of a symbol: those of its in-phase part.
    axis_bits: usize,
}

/// No packet error rate between 1e-300 and its limit needs a ratio outside these, in dB.
const SEARCH: (f64, f64) = (-400.0, 100.0);

impl PhysicalLayer {
    /// For `components` numbers of `bits` bits, each spread over `slots` symbols; or why no constellation fits.
    pub fn new(components: usize, bits: u32, slots: usize) -> Result<Self, String> {
        let axis_bits = bits as usize / (2 * slots);
        if axis_bits * 2 * slots != bits as usize || !(1..=8).contains(&axis_bits) {
            let each = f64::from(bits) / slots as f64;
            return Err(format!(
                "bits/period is {each:.3} bits a symbol; square QAM needs an even number from 2 to 16"
            ));
        }
        Ok(Self { packet_bits: components * bits as usize, axis_bits })
    }

    /// The bit error rate at a signal-to-noise ratio per symbol.
    pub fn bit_error_rate(&self, snr_db: f64) -> f64 {
        let levels = 1usize << self.axis_bits;
        let half_gap = (1.5 * libm::exp10(snr_db / 10.0) / (levels * levels - 1) as f64).sqrt();
        let mut sum = 0.0;
        // Term i is the chance that the noise crosses i + 1 boundaries; each bit k weighs it in its own way.
        for i in 0..levels - 1 {
            let weight = |k: usize| {
                let stretch = (i << k) / levels;
                let nearest = ((i << k) + levels / 2) / levels;
                let size = if i < levels - (levels >> (k + 1)) { (1usize << k) as f64 - nearest as f64 } else { 0.0 };
                if stretch.is_multiple_of(2) { size } else { -size }
            };
            let crossing = libm::erfc((2 * i + 1) as f64 * half_gap);
            if crossing <= sum * 1e-22 {
                break;
            }
            sum += crossing * (0..self.axis_bits).map(weight).sum::<f64>();
        }
        sum / (levels * self.axis_bits) as f64
    }

    /// 1 − (1 − BER) to the power of a packet's bits, without losing a tiny rate to rounding.
    pub fn packet_error_rate(&self, snr_db: f64) -> f64 {
        -libm::expm1(self.packet_bits as f64 * libm::log1p(-self.bit_error_rate(snr_db))) + 0.0
    }

    /// The ratio that gives a packet error rate, if one does: 0 needs infinite power, and even guessing gets some
    /// packets right.
    pub fn snr_db(&self, packet_error_rate: f64) -> Option<f64> {
        let wanted = -libm::expm1(libm::log1p(-packet_error_rate) / self.packet_bits as f64);
        (wanted > 0.0 && wanted < 0.5).then(|| {
            let (mut low, mut high) = SEARCH;
            while high - low > 1e-12 {
                let middle = (low + high) / 2.0;
                *(if self.bit_error_rate(middle) > wanted { &mut low } else { &mut high }) = middle;
            }
            (low + high) / 2.0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::{Purpose, Stream};

    #[test]
    fn only_an_even_number_of_bits_up_to_sixteen_makes_a_symbol() {
        for (bits, period) in [(3, 1), (6, 2), (32, 1), (4, 3), (2, 4)] {
            assert!(PhysicalLayer::new(6, bits, period).is_err());
        }
    }

    #[test]
    fn the_bit_error_rate_matches_a_simulated_constellation() {
        let stream = Stream { seed: 3, purpose: Purpose::PhysicalLayer };
        let symbols = 100_000u32;
        for (bits, snr_db) in [(2, 3.0), (4, -5.0), (4, 12.0), (6, 5.0), (8, 20.0), (16, 10.0)] {
            // The two axes are alike and independent, so one will do. Its levels lie 2 apart.
            let levels = 1u32 << (bits / 2);
            let sigma = (f64::from(levels * levels - 1) / 3.0 / 10f64.powf(snr_db / 10.0)).sqrt();
            let errors = (0..symbols).map(|i| {
                let sent = stream.index(99, i, levels as usize) as u32;
                let heard = f64::from(sent) + sigma / 2.0 * f64::from(stream.normal_at(bits, i));
                let heard = heard.round().clamp(0.0, f64::from(levels - 1)) as u32;
                f64::from(((sent ^ (sent >> 1)) ^ (heard ^ (heard >> 1))).count_ones()) / f64::from(bits / 2)
            });
            let errors: Vec<f64> = errors.collect();
            let exact = PhysicalLayer::new(6, bits, 1).unwrap().bit_error_rate(snr_db);
            let se = crate::math::stats::deviation(&errors) / f64::from(symbols).sqrt();
            assert!(
                (crate::math::stats::mean(&errors) - exact).abs() < 4.0 * se,
                "{bits} bits at {snr_db} dB: {exact}"
            );
        }
    }

    #[test]
    fn solving_for_the_ratio_returns_the_rate() {
        for bits in [2, 4, 10, 16] {
            let layer = PhysicalLayer::new(3, bits, 1).unwrap();
            for rate in [1e-300, 1e-40, 1e-6, 0.1, 0.5, 0.98] {
                assert!((layer.packet_error_rate(layer.snr_db(rate).unwrap()) / rate - 1.0).abs() < 1e-9);
            }
            assert_eq!((layer.snr_db(0.0), layer.snr_db(1.0)), (None, None));
        }
        assert_eq!(PhysicalLayer::new(3, 2, 1).unwrap().snr_db(0.99), None, "guessing gets 1 in 64 right");
    }
}
