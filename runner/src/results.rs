//! A finished run as the analysis commands see it.

pub use crate::store::{RunResults, open_results};
