//! The parameters that are worked out from another one, which was given in their place.

use std::cell::RefCell;
use std::collections::HashMap;

use wmsweep_kernels::PhysicalLayer;

use super::{Cell, Param, Value};

const MOST_SOLVED: usize = 1 << 14;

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
    thread_local! {
        /// Solving takes longer than all else about a row of the `link` study, and a grid has few distinct cases.
        static SOLVED: RefCell<HashMap<(PhysicalLayer, u64), Option<f64>>> = RefCell::default();
    }
    let solve = |loss: f64| {
        let layer = physical_layer(cell).ok()?;
        SOLVED.with_borrow_mut(|solved| {
            if solved.len() == MOST_SOLVED {
                solved.clear();
            }
            *solved.entry((layer, loss.to_bits())).or_insert_with(|| layer.snr_db(loss))
        })
    };
    Some(cell.real(Param::PhyPer)).filter(|&loss| loss > 0.0).and_then(solve).map_or(Value::Null, Value::Real)
}

/// How the cell's packets are put on the air, or why they cannot be. A packet spreads over its period, if it has one.
pub fn physical_layer(cell: &Cell) -> Result<PhysicalLayer, String> {
    let slots = if cell.has(Param::Period) { cell.int(Param::Period) } else { 1 };
    PhysicalLayer::new(cell.plant().observation.len(), cell.int(Param::Bits), slots)
}
