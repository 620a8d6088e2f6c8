//! The cost of a step in the closed loop, which an episode cannot improve by ending early.

use crate::plant::ESCAPE_RADIUS;

/// What each step costs that an escaped drone misses: no less than a step that it survives.
pub(super) const END_COST: f64 = ESCAPE_RADIUS as f64;

/// The mean cost of a step: the distance after it, or 25 m if the drone has escaped before it.
///
/// It is computed from these two metrics alone, so that a row that was stored without it gets the same bits.
pub fn mean_cost(mean_dist: Option<f64>, measured_fraction: Option<f64>) -> Option<f64> {
    let measured = measured_fraction?;
    if measured == 0.0 { Some(END_COST) } else { Some(mean_dist? * measured + END_COST * (1.0 - measured)) }
}
