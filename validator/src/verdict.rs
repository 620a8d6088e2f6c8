//! Gates with their normalised margins, and the verdict that they add up to.

use serde::{Deserialize, Serialize};
use wmsweep_analysis::output::{Builder, Output};
use wmsweep_analysis::{Limit, Verdict};

use crate::error::refuse;
use crate::{Error, Result};

/// A named limit on one side.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    pub name: &'static str,
    #[serde(flatten)]
    pub limit: Limit,
}

/// A gate, and how a value fared at it.
#[derive(Clone, Debug, Serialize)]
pub struct Judged {
    #[serde(flatten)]
    pub gate: Gate,
    pub value: f64,
    pub margin: f64,
    pub verdict: &'static str,
    /// Whether the limit itself fails.
    #[serde(skip)]
    strict: bool,
}

impl Gate {
    pub fn at_least(name: &'static str, limit: f64, near_miss: &[f64]) -> Self {
        Self { name, limit: Limit { at_least: Some(limit), at_most: None, near_miss: near_miss.into() } }
    }

    pub fn at_most(name: &'static str, limit: f64, near_miss: &[f64]) -> Self {
        Self { name, limit: Limit { at_least: None, at_most: Some(limit), near_miss: near_miss.into() } }
    }

    fn level(&self) -> f64 {
        self.limit.at_least.or(self.limit.at_most).unwrap_or(f64::NAN)
    }

    pub fn check(&self) -> Result<()> {
        if !(self.level() >= 1e-9 && self.level().is_finite()) {
            refuse!("gate `{}`: its limit must be above 0, since margins are shares of it", self.name);
        }
        self.limit.check().map_err(|cause| Error::Input(format!("gate `{}`: {cause}", self.name)))
    }

    /// How far inside the limit `value` lies, as a share of the limit.
    pub fn margin(&self, value: f64) -> f64 {
        self.limit.margin(value) / self.level()
    }

    pub fn judge(&self, value: f64) -> Judged {
        Judged {
            gate: self.clone(),
            value,
            margin: self.margin(value),
            verdict: self.limit.judge(value).word(),
            strict: false,
        }
    }

    /// Like [`Self::judge`], but the limit itself fails.
    pub fn judge_strictly(&self, value: f64) -> Judged {
        let judged = Judged { strict: true, ..self.judge(value) };
        if judged.margin == 0.0 { Judged { verdict: Verdict::NotSupported.word(), ..judged } } else { judged }
    }
}

impl Judged {
    pub fn passes(&self) -> bool {
        self.verdict == Verdict::Supported.word()
    }
}

pub fn judge(gates: &[Gate], values: &[f64]) -> Vec<Judged> {
    gates.iter().zip(values).map(|(gate, &value)| gate.judge(value)).collect()
}

/// The gates as a table.
pub fn table(gates: &[Judged]) -> Result<Output> {
    let mut table = Builder::new(gates);
    table.text("name", |row| Some(row.gate.name.into())).text("verdict", |row| Some(row.verdict.into()));
    table
        .float("value", |row| row.value)
        .text("limit", |row| Some(row.gate.limit.to_string().replacen('=', "", row.strict.into())));
    table.float("near_miss", |row| row.gate.limit.near_miss.first().copied().unwrap_or(f64::NAN)).if_any();
    Ok(Output::new(table.float("margin", |row| row.margin).finish()?))
}

/// The part of the false area kept that stable, confident components hold, and the groups in which they are found.
/// As a setting, it is the least that a near miss needs.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct NearMiss {
    pub tagged_share: f64,
    pub tagged_groups: usize,
}

impl Default for NearMiss {
    fn default() -> Self {
        Self { tagged_share: 0.5, tagged_groups: 5 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Supported,
    NearMiss,
    Stop,
}

impl Decision {
    pub fn of(utility: &[Judged], engineering: &[Judged], found: NearMiss, needed: NearMiss) -> Self {
        let explained = found.tagged_share >= needed.tagged_share && found.tagged_groups >= needed.tagged_groups;
        match utility.iter().filter(|gate| !gate.passes()).collect::<Vec<_>>()[..] {
            _ if !engineering.iter().all(Judged::passes) => Self::Stop,
            [] => Self::Supported,
            [only] if only.verdict == Verdict::NearMiss.word() && explained => Self::NearMiss,
            _ => Self::Stop,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Supported => "SUPPORTED",
            Self::NearMiss => "NEAR_MISS_SINGLE_TRAINING_SUCCESSOR",
            Self::Stop => "NOT_SUPPORTED_AND_GATING_STOP",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Supported => "Every gate passes. That permits only designing a test on unseen data.",
            Self::NearMiss => {
                "One gate is narrowly missed, and the false area kept is mostly stable and confident. That permits \
                 only designing a training protocol."
            }
            Self::Stop => "A gate fails. Do not retune on the same data.",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_are_shares_of_the_limit() {
        assert_eq!(Gate::at_least("a", 0.5, &[]).margin(0.75), 0.5);
        assert_eq!(Gate::at_most("b", 4.0, &[]).margin(5.0), -0.25);
        assert!(Gate::at_most("b", 3.0, &[]).judge(3.0).passes());
        assert!(!Gate::at_most("b", 3.0, &[]).judge_strictly(3.0).passes());
    }

    #[test]
    fn a_near_miss_needs_every_condition() {
        let gate = |value| Gate::at_least("a", 0.9, &[0.85]).judge(value);
        let verdict = |utility: [f64; 2], engineering, tagged_share, tagged_groups| {
            let found = NearMiss { tagged_share, tagged_groups };
            Decision::of(&utility.map(gate), &[gate(engineering)], found, NearMiss::default())
        };
        assert_eq!(verdict([0.9, 1.0], 1.0, 0.0, 0), Decision::Supported);
        assert_eq!(verdict([0.85, 1.0], 1.0, 0.5, 5), Decision::NearMiss);
        for stop in [
            verdict([0.9, 1.0], 0.89, 0.5, 5),
            verdict([0.84, 1.0], 1.0, 0.5, 5),
            verdict([0.85, 0.85], 1.0, 0.5, 5),
            verdict([0.85, 1.0], 1.0, 0.49, 5),
            verdict([0.85, 1.0], 1.0, 0.5, 4),
        ] {
            assert_eq!(stop, Decision::Stop);
        }
    }
}
