//! A conformal bound on the error, given the age h and the uncertainty U: Ê = g(h, U) + S(h) Q.
//!
//! The fit set gives g, a rising curve through bins of U, and S, the spread about it. The quantile set, of other
//! episodes, gives Q, the ⌈(n + 1)(1 − α)⌉-th smallest of its n scores (e − g)/S. The test set gives the coverage.

use crate::link::ErrorTarget;
use crate::math::stats;
use crate::rollout::Samples;

const BINS: usize = 8;
const LEAST_IN_BIN: usize = 3;
const LEAST_SPREAD: f64 = 1e-12;

/// How often the bound holds on episodes that had no part in making it.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    /// The share of windows and ages with e ≤ Ê.
    pub coverage: f64,
    /// The median of that share over the ages.
    pub median: f64,
    /// Its minimum over the ages.
    pub min: f64,
    /// 1 − α − 3 √(α (1 − α)/episodes). Windows of one episode are not independent, so episodes are the unit.
    pub floor: f64,
    /// Whether α is too small for so few scores, so that Q is only their maximum.
    pub capped: bool,
    /// If asked for: the knots of every age.
    pub rows: Vec<EnvelopeRow>,
}

/// One knot of the envelope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EnvelopeRow {
    /// Steps since the last arrival.
    pub age: u64,
    /// The mean U of the bin.
    pub uncertainty: f64,
    /// g there, as an NMSE.
    pub fitted_nmse: f64,
    /// Ê there, as an NMSE.
    pub bound_nmse: f64,
    /// The coverage at this age.
    pub coverage: f64,
}

/// g and S at one age.
struct AgeFit {
    /// (U, e), both rising.
    knots: Vec<(f64, f64)>,
    spread: f64,
}

impl AgeFit {
    fn new(uncertainty: &[f64], errors: &[f64]) -> Self {
        let ordered = stats::sorted(uncertainty.iter().copied());
        let mut edges: Vec<f64> = (0..=BINS).map(|i| stats::quantile(&ordered, i as f64 / BINS as f64)).collect();
        edges.dedup();
        let inner = edges.get(1..edges.len() - 1).unwrap_or_default();
        let mut bins = vec![(0, 0.0, 0.0); inner.len() + 1];
        for (&u, &e) in uncertainty.iter().zip(errors) {
            let bin = &mut bins[inner.partition_point(|&edge| edge <= u)];
            *bin = (bin.0 + 1, bin.1 + u, bin.2 + e);
        }
        bins.retain(|bin| bin.0 >= LEAST_IN_BIN);
        let rising = stats::isotonic(bins.iter().map(|&(n, _, e)| (e / n as f64, n as f64)));
        let mut knots: Vec<_> = bins.iter().zip(rising).map(|(&(n, u, _), e)| (u / n as f64, e)).collect();
        if knots.len() < 2 {
            knots = vec![(stats::mean(uncertainty), stats::mean(errors))];
        }
        let unit = Self { knots, spread: 1.0 };
        let spread = stats::centre_and_spread(&unit.scores(uncertainty, errors).collect::<Vec<_>>()).1;
        Self { spread: spread.max(LEAST_SPREAD), ..unit }
    }

    fn at(&self, uncertainty: f64) -> f64 {
        let above = self.knots.partition_point(|knot| knot.0 <= uncertainty);
        let [(u0, e0), (u1, e1)] = [above.saturating_sub(1), above.min(self.knots.len() - 1)].map(|i| self.knots[i]);
        if u1 > u0 { e0 + (e1 - e0) * (uncertainty - u0) / (u1 - u0) } else { e0 }
    }

    fn scores(&self, uncertainty: &[f64], errors: &[f64]) -> impl Iterator<Item = f64> {
        uncertainty.iter().zip(errors).map(|(&u, e)| (e - self.at(u)) / self.spread)
    }
}

pub(super) struct Envelope {
    curves: Vec<AgeFit>,
    /// In rising order: those of the quantile set, and for each age those of the test set.
    scores: Vec<f64>,
    test_scores: Vec<Vec<f64>>,
}

impl Envelope {
    pub fn new([fit, quantile, test]: &[Samples; 3], target: ErrorTarget) -> Self {
        fn by_age(set: &Samples, target: ErrorTarget) -> impl Iterator<Item = (&Vec<f64>, &Vec<f64>)> {
            set.uncertainty.iter().zip(&set.errors[target as usize])
        }
        let curves: Vec<AgeFit> = by_age(fit, target).map(|(u, e)| AgeFit::new(u, e)).collect();
        let scores = |set| curves.iter().zip(by_age(set, target)).map(|(curve, (u, e))| curve.scores(u, e));
        let test_scores = scores(test).map(stats::sorted).collect();
        let scores = stats::sorted(scores(quantile).flatten());
        Self { curves, scores, test_scores }
    }

    /// Q, and whether it is only the largest score.
    fn quantile(&self, alpha: f64) -> (f64, bool) {
        let rank = ((self.scores.len() + 1) as f64 * (1.0 - alpha)).ceil() as usize;
        (self.scores[rank.clamp(1, self.scores.len()) - 1], rank > self.scores.len())
    }

    /// The least U at which the bound of one age reaches `error`. No error is negative, so 0 is always reached.
    pub fn least_uncertainty(&self, index: usize, alpha: f64, error: f64) -> f64 {
        let AgeFit { knots, spread } = &self.curves[index];
        let needed = error - spread * self.quantile(alpha).0;
        match knots.iter().position(|knot| knot.1 >= needed) {
            _ if error <= 0.0 => f64::NEG_INFINITY,
            None => f64::INFINITY,
            Some(0) => f64::NEG_INFINITY,
            Some(i) => {
                let (u0, e0) = knots[i - 1];
                let (u1, e1) = knots[i];
                u0 + (u1 - u0) * (needed - e0) / (e1 - e0)
            }
        }
    }

    pub fn coverage(&self, alpha: f64, episodes: usize, obs_var: f64, with_rows: bool) -> Coverage {
        let (quantile, capped) = self.quantile(alpha);
        let share = |scores: &Vec<f64>| scores.partition_point(|&score| score <= quantile) as f64 / scores.len() as f64;
        let by_age: Vec<f64> = self.test_scores.iter().map(share).collect();
        let rows = (1..).zip(&self.curves).zip(&by_age).filter(|_| with_rows).flat_map(|((age, curve), &coverage)| {
            curve.knots.iter().map(move |&(uncertainty, error)| EnvelopeRow {
                age,
                uncertainty,
                fitted_nmse: error / obs_var,
                bound_nmse: (error + curve.spread * quantile) / obs_var,
                coverage,
            })
        });
        let ordered = stats::sorted(by_age.iter().copied());
        Coverage {
            coverage: stats::mean(&by_age),
            median: stats::quantile(&ordered, 0.5),
            min: ordered[0],
            floor: 1.0 - alpha - 3.0 * (alpha * (1.0 - alpha) / episodes as f64).sqrt(),
            capped,
            rows: rows.collect(),
        }
    }
}
