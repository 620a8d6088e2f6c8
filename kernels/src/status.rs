//! Whether a cell has its metrics.

/// Whether a cell has its metrics, and if not, why.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    /// It has them.
    #[default]
    Ok,
    /// No such combination exists.
    Infeasible(String),
    /// The training, an estimate or the plant itself outgrew f32.
    Diverged(String),
    /// Too few episodes lasted until there was something to measure.
    NoSurvivors(String),
}

impl Status {
    pub(crate) fn too_few_episodes(lasted: &str, shorten: &str) -> Self {
        Self::NoSurvivors(format!("under 1 in 100 full-information episodes lasted {lasted}; shorten {shorten}"))
    }

    pub(crate) fn needs_gaussian_model() -> Self {
        Self::Infeasible(
            "only a Gaussian model has an uncertainty; use model \"gaussian\" and estimator \"model\"".to_owned(),
        )
    }
}
