//! Noticing that f32 has stopped resolving a plant's noise.
//!
//! An unstable state outgrows f32 within a hundred steps. Its noise is then lost in rounding, and every error that is
//! measured comes out too small. The built-in plants are bounded, and are not watched.

use super::{Dynamics, Plant, Transition};
use crate::math::lane::Lane;
use crate::program::{Condition, Last};

/// A state's last place may be this share of its noise's standard deviation.
const MAX_SHARE: f32 = 0.01;

/// What a program keeps of each noisy state: its greatest magnitude, and the greatest variance of its noise.
#[derive(Debug, Default)]
pub(crate) struct NoiseResolution(Vec<Watched>);

#[derive(Debug)]
struct Watched {
    state: usize,
    magnitude: Last,
    variance: Last,
}

impl NoiseResolution {
    /// Watches the steps that are taken where `alive` holds.
    pub fn watch<'b>(dynamics: Dynamics<'b>, transition: &Transition<'b>, alive: Condition<'b>) -> Self {
        let builder = dynamics.builder;
        if dynamics.plant.built_in.is_some() {
            return Self::default();
        }
        let greatest = |value: crate::program::Value<'b>| {
            let greatest = builder.state(builder.literal(0.0));
            greatest.set(value.masked(alive).max(greatest.value));
            builder.last(&greatest)
        };
        let watched = transition.noise_variances().into_iter().enumerate().filter_map(|(state, variance)| {
            Some(Watched { state, variance: greatest(variance?), magnitude: greatest(transition.next[state].abs()) })
        });
        Self(watched.collect())
    }

    /// Why an episode's numbers mean nothing, if its noise was lost. `last` reads what the program has kept of it.
    pub fn lost(&self, plant: &Plant, last: impl Fn(Last) -> f32) -> Option<String> {
        self.0.iter().find_map(|watched| {
            let magnitude = last(watched.magnitude).min(f32::MAX / 2.0);
            let deviation = last(watched.variance).sqrt();
            (deviation > 0.0 && magnitude.next_up() - magnitude > MAX_SHARE * deviation).then(|| {
                format!(
                    "`{}` grew so large that f32 lost its noise in rounding; stabilise the plant, shorten its episodes, \
                     or measure the state from its operating point",
                    plant.states[watched.state]
                )
            })
        })
    }
}
