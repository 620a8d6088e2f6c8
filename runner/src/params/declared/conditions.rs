//! When a cell uses a parameter. Each test reads only parameters that no condition before it can make null.

use wmsweep_core::schema::{Cell, Condition, Param, Value};

use super::param;
use crate::params::choices::{BehaviourKind, Choose, PolicyKind};

type Used = Option<Condition>;

const fn when(text: &'static str, on: &'static [Param], holds: fn(&Cell) -> bool) -> Used {
    Some(Condition { text, on, holds })
}

macro_rules! under {
    ($first:ident $(, $policy:ident)*: $words:literal) => {
        when(concat!("under `policy` ", $words), &[param::POLICY], |cell| {
            matches!(cell.choice(param::POLICY), Some(PolicyKind::$first $(| PolicyKind::$policy)*))
        })
    };
}

pub const PERIODIC: Used = under!(Periodic: r#""periodic""#);
pub const TIMETABLE: Used = under!(Periodic, Random: r#""periodic", "random""#);
pub const FEEDBACK: Used = under!(Age, Uncertainty, Residual, Hybrid, Conformal, Oracle: r#""age", "uncertainty", "residual", "hybrid", "conformal", "oracle""#);
pub const BY_AGE: Used = under!(Age, Hybrid, Conformal, Oracle: r#""age", "hybrid", "conformal", "oracle""#);
pub const BY_UNCERTAINTY: Used = under!(Uncertainty: r#""uncertainty""#);
pub const BY_QUANTILE: Used = under!(Residual, Hybrid, Oracle: r#""residual", "hybrid", "oracle""#);
pub const BY_ERROR: Used = under!(Conformal, Oracle: r#""conformal", "oracle""#);
pub const CONFORMAL: Used = under!(Conformal: r#""conformal""#);

pub const LOADED: Used = when("with `weights`", &[param::WEIGHTS], |cell| cell.has(param::WEIGHTS));
pub const TRAINED: Used = when("without `weights`", &[param::WEIGHTS], |cell| !cell.has(param::WEIGHTS));
/// The cells that record training or calibration episodes.
pub const RECORDED: Used = when("without `weights`, or under a trigger", &[param::WEIGHTS], records);
pub const WITH_AGENT: Used =
    when("where a behaviour is \"ppo\"", &[param::BEHAVIOUR, param::HELDOUT_BEHAVIOUR], |cell| {
        [param::BEHAVIOUR, param::HELDOUT_BEHAVIOUR].iter().any(|&it| cell.choice(it) == Some(BehaviourKind::Ppo))
    });

pub const ROLLED_OUT: Used = when("with `forecast`, in the studies that have it", &[param::FORECAST], |cell| {
    cell[param::FORECAST] != Value::Flag(false)
});
pub const WITHOUT_FACTOR: Used = when("without `burst_factor`", &[], |cell| !cell.has(param::BURST_FACTOR));
pub const WITHOUT_SNR: Used = when("without `snr_db`", &[], |cell| !cell.has(param::SNR_DB));

/// Whether episodes are recorded for the model: to train it, or to calibrate its triggers.
fn records(cell: &Cell) -> bool {
    !cell.has(param::WEIGHTS) || cell.choice(param::POLICY).is_some_and(PolicyKind::is_calibrated)
}
