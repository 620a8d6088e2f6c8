//! The plants of a grid: the built-in ones and the files that `env` names, and what they add to a study's schema.

mod defaults;
mod file;
mod parameters;
mod set;

pub use defaults::default_count;
pub use set::{PlantCell, Plants};
