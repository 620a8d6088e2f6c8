//! Noticing that a plant has left the range in which f32 can simulate it.
//!
//! An unstable state outgrows f32 within a hundred steps. Its noise is then lost in rounding, and every error that is
//! measured comes out too small. Later it overflows. The built-in plants are bounded, and are not checked.

use super::{Dynamics, Plant, Transition};
use crate::math::lane::Lane;
use crate::program::{Condition, Last, Value};

/// A state's last place may be this share of its noise's standard deviation.
const MAX_SHARE: f32 = 0.01;

/// What a program keeps of each episode for the check.
#[derive(Debug, Default)]
pub(crate) struct RangeCheck {
    /// Zero as long as all states have been finite, and then NaN.
    finite: Option<Last>,
    noisy: Vec<NoisyState>,
}

/// A state that noise reaches, with its greatest magnitude and the greatest variance of its noise.
#[derive(Debug)]
struct NoisyState {
    index: usize,
    /// Whether a draw enters its own equation, and not only that of a state which it follows.
    direct: bool,
    magnitude: Last,
    variance: Last,
}

impl RangeCheck {
    /// Checks the steps that are taken where `alive` holds.
    pub fn new<'b>(dynamics: Dynamics<'b>, transition: &Transition<'b>, alive: Condition<'b>) -> Self {
        let builder = dynamics.builder;
        if dynamics.plant.built_in.is_some() {
            return Self::default();
        }
        let zero = builder.literal(0.0);
        let finite = builder.state(zero);
        let checked = transition.next.iter().fold(finite.value, |sum, &state| state * 0.0 + sum);
        finite.set(Value::select(alive, checked, finite.value));

        let greatest = |value: Value<'b>, counts| {
            let greatest = builder.state(zero);
            greatest.set(value.masked(counts).max(greatest.value));
            builder.last(&greatest)
        };
        // No noise is ever added to the state that ends an episode, so that may be of any size.
        let goes_on = alive & !transition.ended();
        let noisy = transition.state_noise().into_iter().enumerate().filter_map(|(index, noise)| {
            let noise = noise?;
            Some(NoisyState {
                index,
                direct: noise.direct,
                magnitude: greatest(transition.next[index].abs(), goes_on),
                variance: greatest(noise.variance, alive),
            })
        });
        Self { noisy: noisy.collect(), finite: Some(builder.last(&finite)) }
    }

    /// Why an episode's numbers mean nothing, if it left the range. `last` reads what the program has kept of it.
    pub fn failure(&self, plant: &Plant, last: impl Fn(Last) -> f32) -> Option<String> {
        let deviation = |state: &NoisyState| last(state.variance).sqrt();
        // A state that only follows others, as a position follows a velocity, may get very little noise in one step.
        // Its rounding then still does no harm until it shows beside the noise of those others.
        let largest = self.noisy.iter().filter(|state| state.direct).map(deviation).fold(0.0, f32::max);
        let lost_noise = self.noisy.iter().find(|state| {
            let magnitude = last(state.magnitude).min(f32::MAX / 2.0);
            let scale = if state.direct { deviation(state) } else { deviation(state).max(largest) };
            deviation(state) > 0.0 && magnitude.next_up() - magnitude > MAX_SHARE * scale
        });
        if let Some(state) = lost_noise {
            return Some(format!(
                "`{}` grew so large that f32 lost its noise in rounding; stabilise the plant, shorten its episodes, \
                 or measure the state from its operating point",
                plant.states[state.index]
            ));
        }
        let overflow = "the plant's own states stopped being finite; check its equations, or stabilise it";
        last(self.finite?).is_nan().then(|| overflow.to_owned())
    }
}
