//! Triggers: sending when the model is unsure, or wrong.
//!
//! Each compares one signal, the model's uncertainty U or the true error, with a threshold that depends on the age.
//! A calibration on full-information episodes turns a trigger's parameters into that table of thresholds.

/// Tables are read at the age, clamped to 1 and this.
pub(crate) const AGES: usize = 32;

/// Which components an error is taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorTarget {
    /// All.
    All = 0,
    /// Those of the position.
    Position = 1,
}

/// When a trigger fires. z(x) = (x − median)/MAD*, both taken at the current age, and τ is the `quantile` of z in the
/// calibration: at 0 the trigger always fires, and at 1 never.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// U has reached its median at `nominal_age`.
    Uncertainty {
        /// From 1 to 32.
        nominal_age: usize,
    },
    /// z(U) ≥ τ.
    Residual {
        /// From 0 to 1.
        quantile: f64,
    },
    /// The conformal bound on the NMSE, given the age and U, has reached `tolerance`.
    Conformal {
        /// At 0 it always fires.
        tolerance: f64,
        /// The share of errors that may lie above the bound.
        alpha: f64,
        /// The error that is bounded.
        target: ErrorTarget,
    },
    /// z(true error) ≥ τ.
    Oracle {
        /// From 0 to 1.
        quantile: f64,
        /// The error that is read.
        target: ErrorTarget,
    },
}

/// What a trigger reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Uncertainty,
    Error(ErrorTarget),
}

impl Trigger {
    pub(crate) fn signal(&self) -> Signal {
        if let Self::Oracle { target, .. } = *self { Signal::Error(target) } else { Signal::Uncertainty }
    }

    /// Whether it reads U, which only a Gaussian model has.
    pub fn reads_uncertainty(&self) -> bool {
        self.signal() == Signal::Uncertainty
    }
}
