//! Nested leave-one-group-out cross-fitting, and the choice of each fold's threshold.
//!
//! The inner model of fold i that predicts group j is trained without both, as is that of fold j for group i, so one
//! fit serves the two. No fit starts from another's result, which would let a held-out group into its last bits.

use std::cmp::Ordering;
use std::sync::Mutex;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Model, Rows, Scratch};
use crate::error::{in_order, refuse};
use crate::verdict::Gate;
use crate::{Error, Result};

/// The candidates are k/20 for k = 1 to this.
pub const THRESHOLDS: usize = 19;

/// The number of fits grows with the square of this.
const MOST_GROUPS: usize = 1000;

fn threshold(index: usize) -> f64 {
    (index + 1) as f64 / (THRESHOLDS + 1) as f64
}

/// How decisions about rows become the values of gates.
pub trait Scoring: Sync {
    /// Counts that can be pooled over groups, in any order.
    type ArmCounts: Clone + Default + Send + for<'a> std::ops::AddAssign<&'a Self::ArmCounts>;

    /// The gates whose higher values win among thresholds of equal margin, in that order.
    const TIE_BREAKS: &'static [usize];

    /// A group's counts under each of `candidates` decisions. The kth keeps the rows whose levels are above k.
    fn tally(&self, group: usize, levels: &[u8], candidates: usize) -> Vec<Self::ArmCounts>;

    /// Each gate's value, or the denominator that is zero.
    fn values(tally: &Self::ArmCounts) -> std::result::Result<Vec<f64>, &'static str>;

    /// Each gate's value over all groups, when the rows that `keep` marks are kept.
    fn pooled(&self, rows: &Rows, keep: &[bool]) -> Result<Vec<f64>> {
        let mut pooled = Self::ArmCounts::default();
        self.by_group(rows, keep).iter().for_each(|tally| pooled += tally);
        Self::values(&pooled).map_err(|cause| zero_denominator(cause, "over all groups"))
    }

    /// Each group's counts, when the rows that `keep` marks are kept.
    fn by_group(&self, rows: &Rows, keep: &[bool]) -> Vec<Self::ArmCounts> {
        let levels: Vec<u8> = keep.iter().map(|&keep| keep.into()).collect();
        let groups = rows.groups.iter().enumerate();
        groups.flat_map(|(group, (_, rows))| self.tally(group, &levels[rows.clone()], 1)).collect()
    }
}

fn zero_denominator(cause: &str, place: &str) -> Error {
    Error::NotEvaluable(format!("a gate has a zero denominator {place}: {cause}; add data that has some"))
}

/// One threshold, as the inner predictions fare under it.
#[derive(Serialize)]
pub struct Candidate {
    pub threshold: f64,
    pub values: Vec<f64>,
    pub margins: Vec<f64>,
    pub least_margin: f64,
}

/// What was learned without one group.
pub struct Fold {
    pub model: Model,
    pub candidates: Vec<Candidate>,
    chosen: usize,
}

impl Fold {
    pub fn choice(&self) -> &Candidate {
        &self.candidates[self.chosen]
    }
}

/// Every fold, and each row's prediction by the fold that never saw its group.
pub struct CrossFit {
    pub folds: Vec<Fold>,
    pub p: Vec<f64>,
    pub keep: Vec<bool>,
    /// Each row's fold.
    pub fold_of: Vec<usize>,
}

/// The candidate with the largest least margin. Ties go to the higher values of `tie_breaks`, then to the first.
fn choose(candidates: &[Candidate], tie_breaks: &[usize]) -> usize {
    let rank = |candidate: &Candidate| {
        (candidate.least_margin, tie_breaks.iter().map(|&gate| candidate.values[gate]).collect::<Vec<_>>())
    };
    let better =
        |a: usize, b: usize| rank(&candidates[a]).partial_cmp(&rank(&candidates[b])) == Some(Ordering::Greater);
    (1..candidates.len()).fold(0, |best, next| if better(next, best) { next } else { best })
}

impl Rows {
    /// The pairs of groups that inner fits leave out, each checked to leave both labels.
    pub fn inner_splits(&self) -> Result<Vec<[usize; 2]>> {
        let groups = self.groups.len();
        if groups > MOST_GROUPS {
            refuse!("there are {groups} groups, and the limit is {MOST_GROUPS}; merge them into fewer");
        } else if groups < 3 {
            return Err(Error::NotEvaluable(format!("nested folds need at least 3 groups, not {groups}; add more")));
        }
        let splits: Vec<[usize; 2]> = (0..groups).flat_map(|a| (a + 1..groups).map(move |b| [a, b])).collect();
        for label in [false, true] {
            let has = |group: &usize| self.labels[self.groups[*group].1.clone()].contains(&label);
            let holders: Vec<usize> = (0..groups).filter(has).collect();
            if holders.len() < 3 {
                let place =
                    if holders.is_empty() { String::new() } else { format!(" outside {}", self.named(&holders)) };
                return Err(Error::NotEvaluable(format!(
                    "a fold has only one label to train on: no row{place} has label {}; each label must occur in at \
                     least 3 groups",
                    u8::from(label)
                )));
            }
        }
        Ok(splits)
    }

    pub fn cross_fit<S: Scoring>(&self, scoring: &S, gates: &[Gate]) -> Result<CrossFit> {
        let pools: Vec<_> = self.groups.iter().map(|_| Mutex::new(vec![S::ArmCounts::default(); THRESHOLDS])).collect();
        let thresholds: [f64; THRESHOLDS] = std::array::from_fn(threshold);
        in_order(self.inner_splits()?.par_iter().map_init(Scratch::default, |scratch, &[a, b]| {
            let model = self.fit(&[a, b], scratch)?;
            for (outer, inner) in [(a, b), (b, a)] {
                let level = |p: f64| thresholds.iter().map(|&threshold| u8::from(p >= threshold)).sum();
                let levels: Vec<u8> = self.predict(&model, inner).map(level).collect();
                let tallies = scoring.tally(inner, &levels, THRESHOLDS);
                let mut pool = pools[outer].lock().expect("adding counts does not panic");
                pool.iter_mut().zip(&tallies).for_each(|(pooled, tally)| *pooled += tally);
            }
            Ok(())
        }))?;

        let folds =
            in_order(pools.into_par_iter().enumerate().map_init(Scratch::default, |scratch, (outer, pool)| {
                let candidate = |(tally, threshold): (&S::ArmCounts, f64)| {
                    let values = S::values(tally)
                        .map_err(|cause| zero_denominator(cause, &format!("without {}", self.named(&[outer]))))?;
                    let margins: Vec<f64> =
                        gates.iter().zip(&values).map(|(gate, &value)| gate.margin(value)).collect();
                    let least_margin = margins.iter().copied().fold(f64::INFINITY, f64::min);
                    Ok(Candidate { threshold, values, margins, least_margin })
                };
                let pool = pool.into_inner().expect("adding counts does not panic");
                let candidates = pool.iter().zip(thresholds).map(candidate).collect::<Result<Vec<_>>>()?;
                Ok(Fold { model: self.fit(&[outer], scratch)?, chosen: choose(&candidates, S::TIE_BREAKS), candidates })
            }))?;

        let p: Vec<f64> = folds.iter().enumerate().flat_map(|(group, fold)| self.predict(&fold.model, group)).collect();
        if p.iter().any(|p| p.is_nan()) {
            return Err(Error::NotEvaluable("a held-out score is not finite; rescale the features".into()));
        }
        let fold_of: Vec<usize> =
            self.groups.iter().enumerate().flat_map(|(at, (_, rows))| vec![at; rows.len()]).collect();
        let keep = p.iter().zip(&fold_of).map(|(&p, &fold)| p >= folds[fold].choice().threshold).collect();
        Ok(CrossFit { folds, p, keep, fold_of })
    }
}

impl CrossFit {
    pub fn threshold(&self, row: usize) -> f64 {
        self.folds[self.fold_of[row]].choice().threshold
    }

    /// All that a running system needs of a fold.
    pub fn deployed(&self, rows: &Rows, fold: usize) -> Json {
        let mut record = json!(self.folds[fold].model);
        record["features"] = json!(rows.names);
        record["threshold"] = json!(self.folds[fold].choice().threshold);
        record
    }

    /// Each fold's groups, model and candidates. Nothing in a fold's entry but its name depends on its own group.
    pub fn record(&self, rows: &Rows, gates: &[Gate]) -> Json {
        let fold = |(outer, fold): (usize, &Fold)| {
            let weights = rows.weights(&[outer]);
            let others = || rows.groups.iter().enumerate().filter(move |(at, _)| *at != outer).map(|(_, group)| group);
            let split = |(name, inner): &(String, std::ops::Range<usize>)| json!({ "held_out": name, "training_rows": weights.len() - inner.len() });
            let mut record = self.deployed(rows, outer);
            record["held_out"] = json!(rows.groups[outer].0);
            record["training_groups"] = others().map(|(name, _)| name.as_str()).collect();
            record["training_rows"] = json!(weights.len());
            record["weights"] = json!({
                "least": weights.iter().copied().reduce(f64::min),
                "greatest": weights.iter().copied().reduce(f64::max),
            });
            record["inner_splits"] = others().map(split).collect();
            record["candidates"] = json!(fold.candidates);
            record
        };
        json!({
            "gates": gates.iter().map(|gate| gate.name).collect::<Vec<_>>(),
            "folds": self.folds.par_iter().enumerate().map(fold).collect::<Vec<_>>(),
        })
    }

    /// One feature's coefficient in each fold.
    pub fn coefficients(&self, feature: usize) -> Vec<f64> {
        self.folds.iter().map(|fold| fold.model.coefficients[feature]).collect()
    }

    /// Each feature's coefficients over the folds: their mean, range and signs.
    pub fn stability(&self, rows: &Rows) -> Json {
        let feature = |(index, name): (usize, &String)| {
            let values = self.coefficients(index);
            json!({
                "feature": name,
                "mean": values.iter().sum::<f64>() / values.len() as f64,
                "least": values.iter().copied().reduce(f64::min),
                "greatest": values.iter().copied().reduce(f64::max),
                "positive": values.iter().filter(|&&value| value > 0.0).count(),
                "negative": values.iter().filter(|&&value| value < 0.0).count(),
            })
        };
        rows.names.iter().enumerate().map(feature).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_least_margin_wins_and_ties_go_in_order() {
        let chosen = |all: &[(f64, f64, f64)]| {
            let candidate = |&(least_margin, first, third): &(f64, f64, f64)| Candidate {
                threshold: 0.0,
                values: vec![first, 0.0, third],
                margins: Vec::new(),
                least_margin,
            };
            choose(&all.iter().map(candidate).collect::<Vec<_>>(), &[2, 0])
        };
        assert_eq!(chosen(&[(-0.3, 1.0, 1.0), (-0.1, 0.0, 0.0), (-0.2, 1.0, 1.0)]), 1);
        assert_eq!(chosen(&[(0.1, 0.9, 0.5), (0.1, 0.1, 0.6)]), 1);
        assert_eq!(chosen(&[(0.1, 0.1, 0.5), (0.1, 0.2, 0.5), (0.1, 0.2, 0.5)]), 1);
        assert_eq!([0, 2, 18].map(threshold), [0.05, 0.15, 0.95]);
    }
}
