//! A study of plants as the core sees it: set up for the files of one grid, and then opened on a back end.

mod conventions;
mod evaluator;
mod rules;
mod study;
mod timing;

pub use conventions::assumed_conventions;
pub use study::PlantStudy;
