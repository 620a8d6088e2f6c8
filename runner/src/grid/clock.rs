//! The default of `channel_clock`, which is "step" in cells with bursts and was "attempt" in version 0.1.0.
//!
//! A frozen arm that has today's default says so. One that says nothing was frozen by 0.1.0, or has no bursts.

use serde_json::{Map, Value as Json, json};

use super::{Axes, Expansion, Grid};
use crate::identity::Numerics;
use crate::params::{Cell, Param, Value};

const INDEPENDENT: Value = Value::Real(0.0);

/// Whether an arm with these axes has cells with bursts, and leaves their clock unsaid.
pub(super) fn is_unsaid(axes: &Axes) -> bool {
    let has_lengths = |axis: &super::Axis| axis.values().any(|value| value != INDEPENDENT);
    let has_bursts = axes.contains_key(&Param::BurstFactor) || axes.get(&Param::BurstLen).is_some_and(has_lengths);
    has_bursts && !axes.contains_key(&Param::ChannelClock)
}

/// Whether a cell's channel is given bursts.
pub(super) fn has_bursts(cell: &Cell) -> bool {
    cell.has(Param::BurstFactor) || cell[Param::BurstLen] != INDEPENDENT
}

/// What a frozen arm holds as its `channel_clock` if it has today's default. Version 0.1.0 refuses it.
pub(super) fn frozen_default() -> Json {
    json!({ "with_bursts": "step" })
}

/// Takes that out of a frozen grid, and says for each arm whether it was there.
pub(super) fn take_frozen_defaults(frozen: &mut Map<String, Json>) -> Vec<bool> {
    let name = Param::ChannelClock.name();
    let take = |arm: &mut Map<String, Json>| arm.get(name) == Some(&frozen_default()) && arm.remove(name).is_some();
    let arms = frozen.get_mut("arm").and_then(Json::as_array_mut).into_iter().flatten();
    arms.map(|arm| arm.as_object_mut().is_some_and(take)).collect()
}

impl Grid {
    /// Whether some cell is on the step clock by default.
    pub fn defaults_to_step_clock(&self) -> bool {
        self.arms.iter().any(|arm| arm.step_clock_with_bursts)
    }

    /// Whether it was frozen by version 0.1.0 with bursts, and no arm names a clock.
    pub fn rests_on_former_clock(&self) -> bool {
        let has_former_default = |arm: &super::Arm| is_unsaid(&arm.axes) && !arm.step_clock_with_bursts;
        !self.sets(Param::ChannelClock) && self.arms.iter().any(has_former_default)
    }

    /// Those of the cells at `points` that are on the step clock by default, each moved to the attempt clock.
    pub fn on_attempt_clock(&self, points: &[u32], numerics: &Numerics) -> Expansion {
        let identify = |index: u32| {
            let point = points[index as usize];
            let mut cell = self.cell(point);
            if !self.arms[self.arm_index(point)].step_clock_with_bursts || !has_bursts(&cell) {
                return None;
            }
            cell[Param::ChannelClock] = Value::Word("attempt");
            Some((point, numerics.cell_id(self.study.name(), &cell)))
        };
        Expansion::of(self, points.len() as u32, identify)
    }
}
