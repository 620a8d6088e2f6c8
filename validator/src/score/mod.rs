//! What a filter's decisions come to on the frames: pixel and component counts, and the utility gates.

pub mod comparators;
pub mod counts;
pub mod sweep;
pub mod utility;
