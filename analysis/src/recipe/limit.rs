//! What every gate comes down to: a value against its limits.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wording::{list, rounded};

/// The values that pass a gate, and those that narrowly miss it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, clap::Args)]
pub struct Limit {
    /// The least value that passes
    #[arg(long)]
    pub at_least: Option<f64>,
    /// The greatest value that passes
    #[arg(long)]
    pub at_most: Option<f64>,
    /// One beyond each limit, at most
    #[arg(long)]
    pub near_miss: Vec<f64>,
}

/// How a gate came out, in the order in which one row's outcome overrides another's.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Verdict {
    /// Within the limits.
    Supported,
    /// Beyond a limit, but not beyond its near-miss limit.
    NearMiss,
    /// There is no value to judge.
    NotEvaluable,
    /// Beyond a limit.
    NotSupported,
}

impl Verdict {
    /// How tables spell it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Supported => "SUPPORTED",
            Self::NearMiss => "NEAR_MISS",
            Self::NotEvaluable => "NOT_EVALUABLE",
            Self::NotSupported => "NOT_SUPPORTED",
        }
    }
}

impl Limit {
    pub(super) fn ends(&self) -> [f64; 2] {
        [self.at_least.unwrap_or(f64::NEG_INFINITY), self.at_most.unwrap_or(f64::INFINITY)]
    }

    /// The distance between two limits that differ.
    pub(super) fn width(&self) -> Option<f64> {
        Some(self.at_most? - self.at_least?).filter(|width| *width > 0.0)
    }

    /// Says what is wrong, if the limits make no sense together.
    pub fn check(&self) -> Result<(), String> {
        let [low, high] = self.ends();
        if !(low.is_finite() || high.is_finite()) {
            Err("it needs a limit: `at_least`, `at_most` or both".to_owned())
        } else if !low.le(&high) {
            Err(format!("no value is at least {low} and at most {high}"))
        } else if self.near_miss.iter().any(|near| !(*near <= low || *near >= high)) {
            Err("`near_miss` must lie beyond the limit, on the side that fails".to_owned())
        } else {
            Ok(())
        }
    }

    /// How far inside the limits `value` lies.
    pub fn margin(&self, value: f64) -> f64 {
        let [low, high] = self.ends();
        (value - low).min(high - value)
    }

    /// The outcome for `value`.
    pub fn judge(&self, value: f64) -> Verdict {
        let near = |near: &f64| if value < self.ends()[0] { *near <= value } else { value <= *near };
        match self.margin(value) {
            _ if value.is_nan() => Verdict::NotEvaluable,
            0.0.. => Verdict::Supported,
            _ if self.near_miss.iter().any(near) => Verdict::NearMiss,
            _ => Verdict::NotSupported,
        }
    }

    /// The outcome, if it is the same for every value from `least` to `most`.
    pub(super) fn judge_range(&self, [least, most]: [f64; 2]) -> Option<Verdict> {
        let [low, high] = self.ends().map(|end| end.max(least).min(most));
        let outcome = self.judge(least);
        [low, high, most].iter().all(|&value| self.judge(value) == outcome).then_some(outcome)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bounds = [(">=", self.at_least), ("<=", self.at_most)];
        let shown = |limit: f64| {
            // One that was written down keeps its digits, and one that was computed does not need them all.
            let exact = rounded(limit, 10);
            if exact == rounded(limit, 8) { exact } else { rounded(limit, 4) }
        };
        let known = bounds.into_iter().filter_map(|(sign, limit)| Some((sign, limit.filter(|x| !x.is_nan())?)));
        f.write_str(&list(known.map(|(sign, limit)| format!("{sign} {}", shown(limit)))))
    }
}
