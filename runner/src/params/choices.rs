//! The parameters that choose among words. Each word stands for one variant of an enum, and the program does not
//! compile until every variant has its word and every `match` has an arm for it.

use wmsweep_core::schema::{Cell, Param};
use wmsweep_kernels::{Activation, Clock, DelayMode, ErrorTarget, Estimator, ModelKind, Precision, Schedule};

/// An enum whose variants a grid names by words.
pub trait Choice: Copy + 'static {
    /// The words, as grids, rows and identities have them.
    const WORDS: &'static [&'static str];
    /// The variant of each.
    const VARIANTS: &'static [Self];

    /// Its word, if a grid can choose it.
    fn word(self) -> Option<&'static str>;
}

/// Reading a choice from a cell.
pub trait Choose {
    /// The variant that `param` names, unless the cell has no use for it.
    fn choice<T: Choice>(&self, param: Param) -> Option<T>;

    /// The same for a parameter that the cell uses.
    ///
    /// # Panics
    ///
    /// If it doesn't.
    #[track_caller]
    fn chosen<T: Choice>(&self, param: Param) -> T {
        self.choice(param).expect("the cell has this choice")
    }
}

impl Choose for Cell {
    fn choice<T: Choice>(&self, param: Param) -> Option<T> {
        let word = self[param].as_word()?;
        let index = T::WORDS.iter().position(|&known| known == word).expect("a parameter is read as it is declared");
        Some(T::VARIANTS[index])
    }
}

macro_rules! choices {
    ($($choice:ident { $($word:literal => $variant:ident),* } $([$other:ident is no choice])?)*) => {$(
        impl Choice for $choice {
            const WORDS: &'static [&'static str] = &[$($word),*];
            const VARIANTS: &'static [Self] = &[$(Self::$variant),*];

            fn word(self) -> Option<&'static str> {
                match self {
                    $(Self::$variant => Some($word),)*
                    $(Self::$other => None,)?
                }
            }
        }
    )*};
}

choices! {
    Estimator { "model" => Model, "hold" => Hold, "physics" => Physics }
    ModelKind { "mlp" => Mlp, "gaussian" => Gaussian }
    Precision { "f32" => F32, "int16" => Int16 }
    Activation { "relu" => Relu, "tanh" => Tanh } [Silu is no choice]
    Schedule { "cosine" => Cosine, "constant" => Constant }
    Clock { "attempt" => Attempt, "step" => Step }
    DelayMode { "forward" => Forward, "naive" => Naive }
    ErrorTarget { "all" => All, "position" => Position }
    // Identities hold "pd", the drone's word for its controller. The rows of other plants show "controller".
    BehaviourKind { "pd" => Controller, "random" => Random, "ppo" => Ppo }
    PolicyKind {
        "periodic" => Periodic, "random" => Random, "age" => Age, "uncertainty" => Uncertainty,
        "residual" => Residual, "hybrid" => Hybrid, "conformal" => Conformal, "oracle" => Oracle
    }
}

/// What acts in episodes with full information.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BehaviourKind {
    /// The plant's controller.
    Controller,
    /// Uniform random inputs.
    Random,
    /// An agent.
    Ppo,
}

/// When the sender attempts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PolicyKind {
    /// Every so many steps.
    Periodic,
    /// On a random timetable.
    Random,
    /// Once the age has reached a threshold.
    Age,
    /// Once the model's uncertainty has reached a threshold.
    Uncertainty,
    /// Once the uncertainty is high for its age.
    Residual,
    /// The same, or at an age threshold.
    Hybrid,
    /// Once a conformal bound on the error has reached a tolerance.
    Conformal,
    /// Once the true error is high for its age.
    Oracle,
}

impl PolicyKind {
    /// Whether it has a trigger, which is calibrated on episodes of its own.
    pub fn is_calibrated(self) -> bool {
        match self {
            Self::Periodic | Self::Random | Self::Age => false,
            Self::Uncertainty | Self::Residual | Self::Hybrid | Self::Conformal | Self::Oracle => true,
        }
    }

    /// Whether it reads the uncertainty of a model.
    pub fn reads_uncertainty(self) -> bool {
        match self {
            Self::Periodic | Self::Random | Self::Age | Self::Oracle => false,
            Self::Uncertainty | Self::Residual | Self::Hybrid | Self::Conformal => true,
        }
    }
}
