//! The stationary age of the estimate, in closed form.
//!
//! After an arrival, the first attempt lands `first` steps later and each further one `retry` steps after that; both
//! are the period under the periodic policy. With q = `phy_per`, P the chain from attempt to attempt (good first),
//! F = diag(q, 1) P and v the first row of P, the attempts N up to the next arrival have P(N > j) = v Fʲ 1. The age
//! is h with a chance in proportion to that of no arrival within h steps.

use super::{Link, Policy, Timetable};

/// The long-run law of the steps since the last arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stationary {
    /// Its mean, in steps.
    pub mean: f64,
    /// Its variance.
    pub variance: f64,
    chain: Chain,
    first: f64,
    retry: f64,
    /// The mean steps between arrivals.
    gap: f64,
}

/// All entries of F and (I − F)⁻¹ are sums of positive terms, so small losses keep their digits.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Chain {
    /// P(good → bad), P(bad → good) and `phy_per`.
    a: f64,
    b: f64,
    q: f64,
}

impl Chain {
    /// v x.
    fn after_arrival(&self, [good, bad]: [f64; 2]) -> f64 {
        (1.0 - self.a) * good + self.a * bad
    }

    /// F x.
    fn fail(&self, x @ [good, bad]: [f64; 2]) -> [f64; 2] {
        [self.q * self.after_arrival(x), self.b * good + (1.0 - self.b) * bad]
    }

    /// (F + F² + …) x.
    fn fail_often(&self, [good, bad]: [f64; 2]) -> [f64; 2] {
        let Self { a, b, q } = *self;
        self.fail([b * good + q * a * bad, b * good + (1.0 - q + q * a) * bad].map(|entry| entry / (b * (1.0 - q))))
    }
}

impl Link {
    /// The steps from an arrival to the first landing time and between later ones, where they are fixed and the
    /// losses can be told from them.
    pub(super) fn gaps(&self) -> Option<(f64, f64)> {
        match self.policy {
            Policy::Timetable(Timetable::Periodic { period, jitter: 0, .. }) => Some((period as f64, period as f64)),
            Policy::Feedback { age_threshold: Some(threshold), trigger: None, ack_delay, ack_per: 0.0 }
                if self.channel.independent() =>
            {
                Some(((threshold.max(ack_delay) + 1 + self.delay) as f64, (ack_delay + 1 + self.delay) as f64))
            }
            _ => None,
        }
    }

    /// Whether it is known that, from some state, no packet ever arrives again.
    pub(crate) fn may_fall_silent(&self) -> bool {
        self.success() == 0.0 || self.gaps().is_some() && self.stationary().is_none()
    }

    /// The stationary age. There is none if the link may never deliver again, and no closed form for uneven
    /// timetables, for triggers, or for an age threshold with bursts or lost acknowledgements.
    pub fn stationary(&self) -> Option<Stationary> {
        let (first, retry) = self.gaps().filter(|_| self.infeasible().is_none())?;
        let (a, b) = self.channel.transitions_between_attempts(self.slots());
        let chain = Chain { a, b, q: self.phy_per };
        // With i = j − 1 from 0: Σ P(N > j), Σ i P(N > j) and Σ i (i − 1)/2 P(N > j).
        let once = chain.fail_often([1.0, 1.0]);
        let twice = chain.fail_often(once);
        let [count, linear, pairs] = [once, twice, chain.fail_often(twice)].map(|sum| chain.after_arrival(sum));
        // Ages below `first` always occur, and those from first + i · retry on, `retry` of them, if N > j.
        let middle = first + (retry - 1.0) / 2.0;
        let spread = (retry * retry - 1.0) / 12.0;
        let gap = first + retry * count;
        let mean = (first * (first - 1.0) / 2.0 + retry * (middle * count + retry * linear)) / gap;
        let later =
            (middle * middle + spread) * count + 2.0 * middle * retry * linear + retry * retry * (2.0 * pairs + linear);
        let variance = (first * (first - 1.0) * (2.0 * first - 1.0) / 6.0 + retry * later) / gap - mean * mean;
        variance.is_finite().then_some(Stationary { mean, variance: variance.max(0.0), chain, first, retry, gap })
    }
}

impl Stationary {
    /// P(age = h) for h = 0, 1, 2 and so on.
    pub fn law(&self) -> impl Iterator<Item = f64> + use<> {
        let Self { chain, first, retry, gap, .. } = *self;
        let failures = std::iter::successors(Some([1.0, 1.0]), move |&x| Some(chain.fail(x))).skip(1);
        let later = failures.flat_map(move |x| std::iter::repeat_n(chain.after_arrival(x) / gap, retry as usize));
        std::iter::repeat_n(1.0 / gap, first as usize).chain(later)
    }

    /// P(age > `age`).
    pub fn tail(&self, age: usize) -> f64 {
        let Self { chain, first, retry, gap, .. } = *self;
        let past_first = (age as f64 + 1.0 - first).max(0.0);
        let failed = (0..(past_first / retry) as usize).fold([1.0, 1.0], |x, _| chain.fail(x));
        let later = retry * chain.after_arrival(chain.fail_often(failed));
        ((first - age as f64 - 1.0).max(0.0) + later - past_first % retry * chain.after_arrival(chain.fail(failed)))
            / gap
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{Channel, Clock};

    fn link(per: f64, burst_len: f64, phy_per: f64, period: usize, clock: Clock) -> Link {
        Link { channel: Channel { per, burst_len, clock }, phy_per, policy: Policy::periodic(period), ..Link::PERFECT }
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
            let age = link(per, burst_len, phy_per, period, Clock::Attempt).stationary().unwrap();
            assert!((age.mean - mean).abs() < 1e-6, "{age:?} is not {mean}");
        }
    }

    #[test]
    fn independent_losses_give_the_geometric_law_on_both_clocks() {
        for clock in [Clock::Attempt, Clock::Step] {
            let age = link(0.3, 0.0, 0.2, 5, clock).stationary().unwrap();
            let lost = 0.44;
            let kept = 0.56;
            assert!((age.mean - (5.0 * lost / kept + 2.0)).abs() < 1e-12);
            assert!((age.variance - (25.0 * lost / (kept * kept) + 2.0)).abs() < 1e-12);
        }
    }

    /// Carries the joint law of the chain and the age forward, one step at a time.
    #[test]
    fn moments_match_a_law_that_is_iterated_to_its_limit() {
        for (clock, burst_len) in [(Clock::Attempt, 4.0), (Clock::Step, 4.0), (Clock::Step, 1.0)] {
            let per = 0.3;
            let phy_per = 0.1;
            let period = 3;
            let alpha = per / burst_len / (1.0 - per);
            let beta = 1.0 / burst_len;
            let mut law = vec![[1.0 - per, per]];
            let mut moments = [0.0; 2];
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
            let age = link(per, burst_len, phy_per, period, clock).stationary().unwrap();
            assert!((age.mean - moments[0]).abs() < 1e-9, "{age:?} {moments:?}");
            assert!((age.variance - (moments[1] - moments[0] * moments[0])).abs() < 1e-8, "{age:?} {moments:?}");
        }
    }

    fn threshold(per: f64, age_threshold: usize) -> Link {
        let policy = Policy::Feedback { age_threshold: Some(age_threshold), trigger: None, ack_delay: 0, ack_per: 0.0 };
        Link { policy, ..link(per, 0.0, 0.0, 1, Clock::Attempt) }
    }

    #[test]
    fn the_least_age_ratios_are_the_published_ones() {
        for (cap, least, at) in [(32, 0.5459, 44), (64, 0.5304, 46), (200, 0.5152, 48)] {
            let scan = (1..50)
                .flat_map(|i| (1..=cap).map(move |k| (threshold(f64::from(i) * 0.02, k).age_ratio().unwrap(), i)));
            let (ratio, i) = scan.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            assert!((ratio - least).abs() < 6e-5 && i == at, "{ratio} at {i}");
        }
    }

    #[test]
    fn the_law_has_the_moments_and_the_tails_of_the_formulas() {
        let late = Policy::Feedback { age_threshold: Some(2), trigger: None, ack_delay: 3, ack_per: 0.0 };
        let late = Link { policy: late, delay: 2, ..threshold(0.4, 0) };
        for link in [threshold(0.5, 8), threshold(0.0, 3), late, link(0.3, 4.0, 0.2, 3, Clock::Step)] {
            let stationary = link.stationary().unwrap();
            let moment =
                |power| stationary.law().take(4000).zip(0..).map(|(p, h)| p * f64::from(h).powi(power)).sum::<f64>();
            assert!((moment(0) - 1.0).abs() < 1e-12 && (moment(1) - stationary.mean).abs() < 1e-10);
            assert!((moment(2) - moment(1).powi(2) - stationary.variance).abs() < 1e-8);
        }
        let q = 0.7f64;
        let s = 0.3;
        assert!((threshold(q, 8).stationary().unwrap().tail(40) - q.powi(33) / (s * 8.0 + 1.0)).abs() < 1e-15);
        let periodic = s / 6.0 * q.powi(6) * (7.0 * 6.0 - 41.0) + q.powi(7);
        assert!((link(q, 0.0, 0.0, 6, Clock::Attempt).stationary().unwrap().tail(40) - periodic).abs() < 1e-15);
    }

    #[test]
    fn a_link_that_may_never_deliver_has_no_stationary_age() {
        assert_eq!(link(1.0, 0.0, 0.0, 1, Clock::Attempt).stationary(), None);
        assert_eq!(link(0.0, 0.0, 1.0, 1, Clock::Attempt).stationary(), None);
        assert_eq!(link(0.5, 1.0, 0.0, 2, Clock::Step).stationary(), None);
        assert_eq!(link(0.9, 2.0, 0.0, 1, Clock::Attempt).stationary(), None);
        assert!(link(0.5, 1.0, 0.0, 3, Clock::Step).stationary().is_some());
    }
}
