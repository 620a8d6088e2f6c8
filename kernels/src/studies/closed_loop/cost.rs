//! The cost of a step in the closed loop, which an episode cannot improve by ending early.

/// The mean cost of a step, from that of the measured steps, their share of all, and the cost of each of the others.
///
/// For the drone the first is `mean_dist`, so a row that was stored without a cost gets the same bits.
pub fn mean_cost(measured_cost: Option<f64>, measured_fraction: Option<f64>, end_cost: f64) -> Option<f64> {
    let measured = measured_fraction?;
    if measured == 0.0 { Some(end_cost) } else { Some(measured_cost? * measured + end_cost * (1.0 - measured)) }
}
