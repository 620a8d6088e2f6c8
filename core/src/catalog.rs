//! How the runner finds the study that a grid names.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Map, Value as Json};

use crate::identity::Numerics;
use crate::placement::Device;
use crate::source::GridSource;
use crate::study::Study;

/// The studies and back ends that a program has.
pub trait Catalog: Sync {
    /// The names of its studies.
    fn studies(&self) -> Vec<&'static str>;

    /// Sets up one of [`Catalog::studies`] for a grid, and reads the files that the grid names.
    fn configure(&self, study: &str, source: &mut GridSource) -> Result<Arc<dyn Study>>;

    /// Whether some study has a parameter of this name, whatever its grid.
    fn is_parameter(&self, name: &str) -> bool;

    /// If `document` is no grid but a file that grids name, what it is and how to use it, as a sentence.
    fn explain_input(&self, document: &Map<String, Json>) -> Option<&'static str>;

    /// Refuses gates, figures and steps that cannot be worked out from results with these columns and
    /// [conventions](Study::conventions).
    fn check_recipe(&self, recipe: Json, columns: &[String], conventions: Json) -> Result<()>;

    /// The kind of device that `numerics` run on, unless this program no longer has them.
    fn device_for(&self, numerics: &Numerics) -> Result<Device>;
}
