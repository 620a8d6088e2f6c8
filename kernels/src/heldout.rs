//! The held-out set: fresh episodes that give the scale of all errors and the quantiser's range.

use crate::closed_loop::Scenario;
use crate::episodes::Recorder;
use crate::link::Range;
use crate::random::{Purpose, Stream};
use crate::simd::InstructionSet;
use crate::{Control, Error};

/// At most this many episodes are drawn for each one that must outlast the warm-up.
pub(crate) const DRAWS_PER_EPISODE: usize = 100;
/// The range is widened by this share of its span on each side.
const MARGIN: f64 = 0.05;

pub(crate) struct HeldOut {
    /// One variance over all components of the observations after the warm-up.
    pub obs_var: f64,
    /// Each component's range over all steps, widened.
    pub ranges: Vec<Range>,
}

impl HeldOut {
    /// `None` if too few episodes outlast the warm-up.
    pub fn fly(scenario: &Scenario, set: InstructionSet, control: &Control) -> Result<Option<Self>, Error> {
        let Scenario { seed, env, heldout_behaviour, heldout_episodes, warmup_steps, steps, .. } = *scenario;
        let stream = Stream { seed, purpose: Purpose::HeldOut };
        let mut recorder = Recorder::new(set, env, heldout_behaviour, stream, warmup_steps + steps);
        let width = env.observation_names().len();
        let mut ranges = vec![Range { low: f64::INFINITY, high: f64::NEG_INFINITY }; width];
        let (mut kept, mut count, mut sum, mut squares) = (0, 0.0, 0.0, 0.0);
        for _ in 0..heldout_episodes * DRAWS_PER_EPISODE {
            control.check()?;
            let episode = recorder.next_episode();
            if episode.steps <= warmup_steps {
                continue;
            }
            for obs in episode.observations.chunks(width) {
                for (range, &value) in ranges.iter_mut().zip(obs) {
                    *range = Range { low: range.low.min(value.into()), high: range.high.max(value.into()) };
                }
            }
            for value in episode.observations[warmup_steps * width..].iter().map(|&value| f64::from(value)) {
                (count, sum, squares) = (count + 1.0, sum + value, squares + value * value);
            }
            kept += 1;
            if kept == heldout_episodes {
                for range in &mut ranges {
                    let margin = MARGIN * (range.high - range.low);
                    *range = Range { low: range.low - margin, high: range.high + margin };
                }
                let mean = sum / count;
                return Ok(Some(Self { obs_var: squares / count - mean * mean, ranges }));
            }
        }
        Ok(None)
    }
}
