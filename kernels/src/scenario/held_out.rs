//! The held-out set: fresh episodes that give the scale of all errors, the quantiser's range and the windows.

use std::sync::Arc;

use super::Scenario;
use crate::backend::cpu::Cpu;
use crate::context::Context;
use crate::episodes::{Recorder, Windows};
use crate::link::{Quantiser, Range};
use crate::math::random::Purpose;
use crate::{Error, Status};

/// The range is widened by this share of its span on each side.
const MARGIN: f64 = 0.05;

pub(crate) struct HeldOut {
    /// One variance over all components of the observations after the warm-up.
    pub obs_var: f64,
    /// Each component's range over all steps, widened.
    ranges: Arc<[Range]>,
}

impl Scenario {
    /// The held-out episodes, from the first.
    fn held_out_recorder<'a>(&'a self, host: Cpu, context: &Context<'a>) -> Result<Recorder<'a>, Error> {
        let actor = self.heldout_behaviour.actor(&self.env, context)?;
        let steps = self.warmup_steps + self.steps;
        Ok(Recorder::new(host, &self.env, actor, self.stream(Purpose::HeldOut), steps, context.stop))
    }

    /// The held-out windows of `length` steps, or why there are none.
    pub(crate) fn held_out_windows(
        &self,
        length: usize,
        host: Cpu,
        context: &Context,
    ) -> Result<Result<Windows, Status>, Error> {
        let mut recorder = self.held_out_recorder(host, context)?;
        let mut windows = Windows::new(&self.env, length);
        let take = |episode| windows.add(&episode, self.warmup_steps);
        let lasting = recorder.take_lasting(self.heldout_episodes, self.warmup_steps + length, take)?;
        Ok(match (lasting, recorder.out_of_range) {
            (_, Some(reason)) => Err(Status::Diverged(reason)),
            (Some(_), None) => Ok(windows.draw(self.windows, self.stream(Purpose::Windows), 0)),
            (None, None) => Err(Status::too_few_episodes(
                &format!("{length} steps past the warm-up"),
                "max_horizon or warmup_steps",
            )),
        })
    }
}

impl HeldOut {
    /// The set, or why there is none.
    pub fn new(scenario: &Scenario, host: Cpu, context: &Context) -> Result<Result<Self, Status>, Error> {
        let width = scenario.env.states();
        // Several observations side by side, so that the extremes are found a vector at a time.
        let mut lows = vec![f32::INFINITY; 16 * width];
        let mut highs = vec![f32::NEG_INFINITY; 16 * width];
        let mut count = 0.0;
        let mut sum = 0.0;
        let mut squares = 0.0;
        let mut recorder = scenario.held_out_recorder(host, context)?;
        let lasting = recorder.take_lasting(scenario.heldout_episodes, scenario.warmup_steps + 1, |episode| {
            for observations in episode.observations.chunks(lows.len()) {
                for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(observations) {
                    *low = if value < *low { value } else { *low };
                    *high = if value > *high { value } else { *high };
                }
            }
            let values = &episode.observations[scenario.warmup_steps * width..];
            count += values.len() as f64;
            let add = |(sum, squares), value: f64| (sum + value, squares + value * value);
            (sum, squares) = values.iter().map(|&value| f64::from(value)).fold((sum, squares), add);
        })?;
        let widened = |component: usize| {
            let low = f64::from(lows[component..].iter().step_by(width).copied().fold(f32::INFINITY, f32::min));
            let high = f64::from(highs[component..].iter().step_by(width).copied().fold(f32::NEG_INFINITY, f32::max));
            let margin = MARGIN * (high - low);
            Range { low: low - margin, high: high + margin }
        };
        let ranges: Arc<[Range]> = (0..width).map(widened).collect();
        // Where all values are equal, rounding would leave a variance of either sign in place of zero.
        let all_equal = ranges.iter().all(|range| range.low == range.high && range.low == ranges[0].low);
        let obs_var = if all_equal { 0.0 } else { (squares / count - (sum / count) * (sum / count)).max(0.0) };
        let overflow = "the plant's own states stopped being finite in the held-out episodes; check its equations, \
                        or stabilise it";
        Ok(match (lasting, recorder.out_of_range) {
            (_, Some(reason)) => Err(Status::Diverged(reason)),
            (None, None) => Err(Status::too_few_episodes("the warm-up", "warmup_steps")),
            _ if !squares.is_finite() => Err(Status::Diverged(overflow.to_owned())),
            _ => Ok(Self { obs_var, ranges }),
        })
    }

    pub fn quantiser(&self, bits: u32) -> Quantiser {
        Quantiser { bits, ranges: self.ranges.clone() }
    }
}
