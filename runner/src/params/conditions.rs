//! When a cell uses a parameter. Each test reads only parameters that no condition before it can make null.

use super::{Cell, Condition, Param, Value};

type Used = Option<Condition>;

const fn when(text: &'static str, on: &'static [Param], holds: fn(&Cell) -> bool) -> Used {
    Some(Condition { text, on, holds })
}

macro_rules! under {
    ($first:literal $(, $policy:literal)*) => {
        when(concat!("under `policy` \"", $first, "\"" $(, ", \"", $policy, "\"")*), &[Param::Policy], |cell| {
            matches!(cell[Param::Policy], Value::Word($first $(| $policy)*))
        })
    };
}

pub const PERIODIC: Used = under!("periodic");
pub const TIMETABLE: Used = under!("periodic", "random");
pub const FEEDBACK: Used = under!("age", "uncertainty", "residual", "hybrid", "conformal", "oracle");
pub const BY_AGE: Used = under!("age", "hybrid", "conformal", "oracle");
pub const BY_UNCERTAINTY: Used = under!("uncertainty");
pub const BY_QUANTILE: Used = under!("residual", "hybrid", "oracle");
pub const BY_ERROR: Used = under!("conformal", "oracle");
pub const CONFORMAL: Used = under!("conformal");

pub const NOISY: Used = when("on a plant with noise", &[Param::Env], |cell| has(cell, "noise_std"));
pub const GUSTY: Used = when("on a plant with gusts", &[Param::Env], |cell| has(cell, "wind_amp"));
pub const TUNED: Used = when("on a plant with a PD controller", &[Param::Env], |cell| has(cell, "omega_n"));

pub const LOADED: Used = when("with `weights`", &[Param::Weights], |cell| cell.has(Param::Weights));
pub const TRAINED: Used = when("without `weights`", &[Param::Weights], |cell| !cell.has(Param::Weights));
pub const RECORDED: Used = when("without `weights`, or under a trigger", &[Param::Weights], records);
pub const RECORDED_NOISY: Used = when("on a plant with noise, without `weights` or under a trigger", &[], |cell| {
    records(cell) && has(cell, "noise_std")
});
pub const RECORDED_GUSTY: Used = when("on a plant with gusts, without `weights` or under a trigger", &[], |cell| {
    records(cell) && has(cell, "wind_amp")
});
pub const WITH_AGENT: Used =
    when("where a behaviour is \"ppo\"", &[Param::Behaviour, Param::HeldoutBehaviour], |cell| {
        cell.is(Param::Behaviour, "ppo") || cell.is(Param::HeldoutBehaviour, "ppo")
    });

pub const ROLLED_OUT: Used = when("with `forecast`, in the studies that have it", &[Param::Forecast], |cell| {
    cell[Param::Forecast] != Value::Flag(false)
});
pub const WITHOUT_FACTOR: Used = when("without `burst_factor`", &[], |cell| !cell.has(Param::BurstFactor));
pub const WITHOUT_SNR: Used = when("without `snr_db`", &[], |cell| !cell.has(Param::SnrDb));

fn has(cell: &Cell, parameter: &str) -> bool {
    cell.plant().parameter(parameter).is_some()
}

/// Whether episodes are recorded for the model: to train it, or to calibrate its triggers.
fn records(cell: &Cell) -> bool {
    !cell.has(Param::Weights)
        || !matches!(cell[Param::Policy], Value::Null | Value::Word("periodic" | "random" | "age"))
}
