//! The stationary age of the estimate under the periodic policy, in closed form.
//!
//! With q = `phy_per`, P the chain from attempt to attempt (good first), F = diag(q, 1) P and v the first row of P,
//! the attempts N between arrivals have P(N > j) = v Fʲ 1. The age is T J + U, where P(J = j) = P(N > j)/E[N] and
//! U is uniform on 0..T.

use super::Link;

/// The law of the steps since the last arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StationaryAge {
    /// Its mean, in steps.
    pub mean: f64,
    /// Its variance.
    pub variance: f64,
}

impl Link {
    /// The stationary age, unless the link is infeasible or may never deliver again.
    pub fn stationary_age(&self) -> Option<StationaryAge> {
        let (a, b) = self.channel.transitions_between_attempts(self.period);
        let (q, period) = (self.phy_per, self.period as f64);
        let determinant = b * (1.0 - q);
        if self.channel.infeasible().is_some() || determinant <= 0.0 {
            return None;
        }
        // All entries of F and (I − F)⁻¹ are sums of positive terms, so small losses keep their digits.
        let fail = |[good, bad]: [f64; 2]| [q * ((1.0 - a) * good + a * bad), b * good + (1.0 - b) * bad];
        let resolve = |[good, bad]: [f64; 2]| {
            [(b * good + q * a * bad) / determinant, (b * good + (1.0 - q + q * a) * bad) / determinant]
        };
        let from_arrival = |[good, bad]: [f64; 2]| (1.0 - a) * good + a * bad;

        let zeroth = resolve([1.0, 1.0]); // Σ Fʲ 1
        let first = fail(resolve(zeroth)); // Σ j Fʲ 1
        let second = fail(resolve(first)); // Σ j (j − 1)/2 Fʲ 1
        let mean = from_arrival(first) / from_arrival(zeroth);
        let variance = 2.0 * from_arrival(second) / from_arrival(zeroth) + mean - mean * mean;
        let age = StationaryAge {
            mean: period * mean + (period - 1.0) / 2.0,
            variance: period * period * variance + (period * period - 1.0) / 12.0,
        };
        age.variance.is_finite().then_some(age)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{Channel, Clock};

    fn link(per: f64, burst_len: f64, phy_per: f64, period: usize, clock: Clock) -> Link {
        Link { channel: Channel { per, burst_len, clock }, phy_per, bits: 32, period }
    }

    #[test]
    fn mean_ages_have_their_known_values() {
        let known = [
            (0.5, 8.0, 0.0, 1, 4.0),
            (0.3, 0.0, 0.0, 4, 3.214286),
            (0.3, 4.0, 0.0, 4, 6.3),
            (0.3, 4.0, 0.2, 2, 3.614286),
        ];
        for (per, burst_len, phy_per, period, mean) in known {
            let age = link(per, burst_len, phy_per, period, Clock::Attempt).stationary_age().unwrap();
            assert!((age.mean - mean).abs() < 1e-6, "{age:?} is not {mean}");
        }
    }

    #[test]
    fn independent_losses_give_the_geometric_law_on_both_clocks() {
        for clock in [Clock::Attempt, Clock::Step] {
            let age = link(0.3, 0.0, 0.2, 5, clock).stationary_age().unwrap();
            let (lost, kept) = (0.44, 0.56);
            assert!((age.mean - (5.0 * lost / kept + 2.0)).abs() < 1e-12);
            assert!((age.variance - (25.0 * lost / (kept * kept) + 2.0)).abs() < 1e-12);
        }
    }

    /// Carries the joint law of the chain and the age forward, one step at a time.
    #[test]
    fn moments_match_a_law_that_is_iterated_to_its_limit() {
        for (clock, burst_len) in [(Clock::Attempt, 4.0), (Clock::Step, 4.0), (Clock::Step, 1.0)] {
            let (per, phy_per, period) = (0.3, 0.1, 3);
            let (alpha, beta) = (per / burst_len / (1.0 - per), 1.0 / burst_len);
            let (mut law, mut moments) = (vec![[1.0 - per, per]], [0.0; 2]);
            for t in 1..=900 {
                let attempt = t % period == 0;
                let mut arrived = 0.0;
                for [good, bad] in &mut law {
                    if attempt || clock == Clock::Step {
                        (*good, *bad) = (*good * (1.0 - alpha) + *bad * beta, *good * alpha + *bad * (1.0 - beta));
                    }
                    if attempt {
                        arrived += *good * (1.0 - phy_per);
                        *good *= phy_per;
                    }
                }
                law.insert(0, [arrived, 0.0]);
                for (age, [good, bad]) in law.iter().enumerate().filter(|_| t > 900 - period) {
                    moments[0] += (good + bad) * age as f64 / period as f64;
                    moments[1] += (good + bad) * (age * age) as f64 / period as f64;
                }
            }
            let age = link(per, burst_len, phy_per, period, clock).stationary_age().unwrap();
            assert!((age.mean - moments[0]).abs() < 1e-9, "{age:?} {moments:?}");
            assert!((age.variance - (moments[1] - moments[0] * moments[0])).abs() < 1e-8, "{age:?} {moments:?}");
        }
    }

    #[test]
    fn a_link_that_may_never_deliver_has_no_stationary_age() {
        assert_eq!(link(1.0, 0.0, 0.0, 1, Clock::Attempt).stationary_age(), None);
        assert_eq!(link(0.0, 0.0, 1.0, 1, Clock::Attempt).stationary_age(), None);
        assert_eq!(link(0.5, 1.0, 0.0, 2, Clock::Step).stationary_age(), None);
        assert_eq!(link(0.9, 2.0, 0.0, 1, Clock::Attempt).stationary_age(), None);
        assert!(link(0.5, 1.0, 0.0, 3, Clock::Step).stationary_age().is_some());
    }
}
