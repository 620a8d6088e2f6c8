//! The held-out set: fresh episodes that give the scale of all errors, the quantiser's range and the windows.

use super::{Actor, Recorder, Scenario, Windows};
use crate::link::Range;
use crate::random::Purpose;
use crate::simd::InstructionSet;
use crate::{Control, Error, Status};

/// The range is widened by this share of its span on each side.
const MARGIN: f64 = 0.05;

pub(crate) struct HeldOut {
    /// One variance over all components of the observations after the warm-up.
    pub obs_var: f64,
    /// Each component's range over all steps, widened.
    pub ranges: Vec<Range>,
}

impl Scenario {
    /// The held-out episodes, from the first.
    pub(crate) fn held_out_recorder(&self, set: InstructionSet, control: &Control) -> Result<Recorder, Error> {
        let actor = Actor::new(&self.env, self.heldout_behaviour, control)?;
        Ok(Recorder::new(set, self.env, actor, self.stream(Purpose::HeldOut), self.warmup_steps + self.steps))
    }

    /// The held-out windows of `length` steps, or why there are none.
    pub(crate) fn held_out_windows(
        &self,
        length: usize,
        set: InstructionSet,
        control: &Control,
    ) -> Result<Result<Windows, Status>, Error> {
        let (mut recorder, mut windows) = (self.held_out_recorder(set, control)?, Windows::new(&self.env, length));
        let (warmup, take) = (self.warmup_steps, |episode| windows.add(&episode, self.warmup_steps));
        Ok(match recorder.lasting(self.heldout_episodes, warmup + length, control, take)? {
            Some(_) => Ok(windows.draw(self.windows, self.stream(Purpose::Windows), 0)),
            None => Err(Status::too_few_episodes(
                &format!("{length} steps past the warm-up"),
                "max_horizon or warmup_steps",
            )),
        })
    }
}

impl HeldOut {
    /// The set, or why there is none.
    pub fn fly(scenario: &Scenario, set: InstructionSet, control: &Control) -> Result<Result<Self, Status>, Error> {
        let (width, warmup) = (scenario.env.observation_names().len(), scenario.warmup_steps);
        let mut ranges = vec![Range { low: f64::INFINITY, high: f64::NEG_INFINITY }; width];
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        let mut recorder = scenario.held_out_recorder(set, control)?;
        let lasting = recorder.lasting(scenario.heldout_episodes, warmup + 1, control, |episode| {
            for obs in episode.observations.chunks(width) {
                for (range, &value) in ranges.iter_mut().zip(obs) {
                    *range = Range { low: range.low.min(value.into()), high: range.high.max(value.into()) };
                }
            }
            for value in episode.observations[warmup * width..].iter().map(|&value| f64::from(value)) {
                (count, sum, squares) = (count + 1.0, sum + value, squares + value * value);
            }
        })?;
        for range in &mut ranges {
            let margin = MARGIN * (range.high - range.low);
            *range = Range { low: range.low - margin, high: range.high + margin };
        }
        let obs_var = squares / count - (sum / count) * (sum / count);
        Ok(lasting
            .map(|_| Self { obs_var, ranges })
            .ok_or_else(|| Status::too_few_episodes("the warm-up", "warmup_steps")))
    }
}
