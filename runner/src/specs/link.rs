//! From a cell to its link.

use wmsweep_core::schema::Value;
use wmsweep_kernels::{Channel, DelayMode, Link, PhysicalLayer, Policy, Timetable, Trigger};

use super::episodes::int_or;
use crate::params::{Choose, PolicyKind, param};
use crate::plants::PlantCell;

/// A cell's link, or why there is none.
pub fn link(cell: PlantCell) -> Result<Link, String> {
    // A `burst_factor` at `per` = 1 gives no length: every packet is lost, as with independent losses.
    let burst_len = burst_len(cell).unwrap_or(0.0);
    let clock = cell.chosen(param::CHANNEL_CLOCK);
    let link = Link {
        policy: policy(cell),
        channel: Channel { per: cell.real(param::PER), burst_len, clock },
        phy_per: match cell[param::SNR_DB] {
            Value::Real(snr_db) => physical_layer(cell)?.packet_error_rate(snr_db),
            _ => cell.real(param::PHY_PER),
        },
        bits: cell.int(param::BITS),
        delay: cell.int(param::DELAY),
        delay_mode: cell.choice(param::DELAY_MODE).unwrap_or(DelayMode::Forward),
    };
    link.infeasible().map_or(Ok(link), Err)
}

/// The mean length of a burst, however it is given. A `burst_factor` gives none at `per` = 1, where no burst ends.
pub(super) fn burst_len(cell: PlantCell) -> Option<f64> {
    let from_factor = || Some(cell[param::BURST_FACTOR].as_real()? / (1.0 - cell.real(param::PER)));
    cell[param::BURST_LEN].as_real().or_else(from_factor).filter(|length| length.is_finite())
}

/// How the cell's packets are put on the air, or why they cannot be. A packet spreads over its period, if it has one.
pub(super) fn physical_layer(cell: PlantCell) -> Result<PhysicalLayer, String> {
    PhysicalLayer::new(cell.plant.plant.states.len(), cell.int(param::BITS), int_or(cell, param::PERIOD, 1))
}

fn policy(cell: PlantCell) -> Policy {
    let period = || cell.int(param::PERIOD);
    let draw = int_or(cell, param::DRAW, 0) as u32;
    let quantile = || cell.real(param::QUANTILE);
    let target = || cell.chosen(param::ERROR_TARGET);
    let trigger = match cell.chosen(param::POLICY) {
        PolicyKind::Periodic => {
            let phase = int_or(cell, param::PHASE, 0);
            let jitter = int_or(cell, param::JITTER, 0);
            return Policy::Timetable(Timetable::Periodic { period: period(), phase, jitter, draw });
        }
        PolicyKind::Random => return Policy::Timetable(Timetable::Random { period: period(), draw }),
        PolicyKind::Age => None,
        PolicyKind::Uncertainty => Some(Trigger::Uncertainty { nominal_age: cell.int(param::NOMINAL_AGE) }),
        PolicyKind::Residual | PolicyKind::Hybrid => Some(Trigger::Residual { quantile: quantile() }),
        PolicyKind::Conformal => Some(Trigger::Conformal {
            tolerance: cell.real(param::TOLERANCE),
            alpha: cell.real(param::ALPHA),
            target: target(),
        }),
        PolicyKind::Oracle => Some(Trigger::Oracle { quantile: quantile(), target: target() }),
    };
    Policy::Feedback {
        age_threshold: cell.has(param::AGE_THRESHOLD).then(|| cell.int(param::AGE_THRESHOLD)),
        trigger,
        ack_delay: cell.int(param::ACK_DELAY),
        ack_per: cell[param::ACK_PER].as_real().unwrap_or(0.0),
    }
}
