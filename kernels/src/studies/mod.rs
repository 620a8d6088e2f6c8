//! The studies: each turns cells into outcomes, on any back end. A figure that does not exist is `None`.

pub mod closed_loop;
pub mod horizon;
pub mod policy;
pub mod uncertainty;

/// Whether a cell has its metrics, and if not, why.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    /// It has.
    #[default]
    Ok,
    /// No such combination exists.
    Infeasible(String),
    /// The training, or an estimate, stopped being finite.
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
