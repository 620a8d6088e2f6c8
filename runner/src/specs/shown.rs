//! The values that a row shows in place of its cell's own, such as a parameter that is worked out from another.

use std::cell::RefCell;
use std::collections::HashMap;

use wmsweep_core::schema::{Param, Value};
use wmsweep_kernels::PhysicalLayer;

use super::link::{burst_len, physical_layer};
use crate::params::{BehaviourKind, Choose, param};
use crate::plants::PlantCell;

const MOST_SOLVED: usize = 1 << 14;

/// The value that a cell's row shows for `param`.
pub fn shown(cell: PlantCell, param: Param) -> Value {
    let real = |value: Option<f64>| value.map_or(Value::Null, Value::Real);
    match param {
        param::BURST_LEN => real(burst_len(cell)),
        param::PHY_PER if cell.has(param::SNR_DB) => {
            real(physical_layer(cell).ok().map(|layer| layer.packet_error_rate(cell.real(param::SNR_DB))))
        }
        param::SNR_DB if cell.has(param::PHY_PER) => real(snr_db(cell)),
        param::BEHAVIOUR | param::HELDOUT_BEHAVIOUR
            if cell.plant.plant.built_in.is_none() && cell.choice(param) == Some(BehaviourKind::Controller) =>
        {
            Value::Word("controller")
        }
        _ => cell[param],
    }
}

/// The ratio that gives the cell's `phy_per`, if one does.
fn snr_db(cell: PlantCell) -> Option<f64> {
    thread_local! {
        /// Solving takes longer than all else about a row of the `link` study, and a grid has few distinct cases.
        static SOLVED: RefCell<HashMap<(PhysicalLayer, u64), Option<f64>>> = RefCell::default();
    }
    let loss = Some(cell.real(param::PHY_PER)).filter(|&loss| loss > 0.0)?;
    let layer = physical_layer(cell).ok()?;
    SOLVED.with_borrow_mut(|solved| {
        if solved.len() == MOST_SOLVED {
            solved.clear();
        }
        *solved.entry((layer, loss.to_bits())).or_insert_with(|| layer.snr_db(loss))
    })
}
