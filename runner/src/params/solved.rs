//! The parameters that are worked out from another one, which was given in their place.

use wmsweep_kernels::PhysicalLayer;

use super::{Cell, Param, Value};

/// Null at `per` = 1, where the burst never ends.
pub fn burst_len(cell: &Cell) -> Value {
    let length = cell.real(Param::BurstFactor) / (1.0 - cell.real(Param::Per));
    if length.is_finite() { Value::Real(length) } else { Value::Null }
}

/// Null where no constellation fits.
pub fn phy_per(cell: &Cell) -> Value {
    physical_layer(cell).map_or(Value::Null, |layer| Value::Real(layer.packet_error_rate(cell.real(Param::SnrDb))))
}

/// Null where no ratio gives the loss.
pub fn snr_db(cell: &Cell) -> Value {
    let solve = |loss| physical_layer(cell).ok()?.snr_db(loss);
    Some(cell.real(Param::PhyPer)).filter(|&loss| loss > 0.0).and_then(solve).map_or(Value::Null, Value::Real)
}

/// How the cell's packets are put on the air, or why they cannot be. A packet spreads over its period, if it has one.
pub fn physical_layer(cell: &Cell) -> Result<PhysicalLayer, String> {
    let slots = if cell.has(Param::Period) { cell.int(Param::Period) } else { 1 };
    PhysicalLayer::new(cell.plant().observation.len(), cell.int(Param::Bits), slots)
}
