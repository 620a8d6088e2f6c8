//! The systems that are modelled and steered. A plant is one file and one line of `plants!`.

mod cartpole;
mod facts;
mod pendulum;
mod uav;

pub use cartpole::CartPole;
pub use facts::{Defaults, Facts, Setting};
pub use pendulum::Pendulum;
pub(crate) use uav::ESCAPE_RADIUS;
pub use uav::Uav;

use crate::episodes::Behaviour;
use crate::lane::{Components, Lane};

/// Declares [`Env`], and `with_plant!(env, plant => body)`, which evaluates `body` with `plant` bound to its [`Plant`].
macro_rules! plants {
    ($dollar:tt $($(#[$doc:meta])* $plant:ident,)*) => {
        /// A plant with its settings.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Env {
            $($(#[$doc])* $plant($plant),)*
        }

        impl Env {
            /// Every plant.
            pub const ALL: &[Facts] = &[$($plant::FACTS,)*];

            /// The plant of this name, with the `value` of each of its settings.
            pub fn named(name: &str, value: &dyn Fn(Setting) -> f64) -> Option<Self> {
                None$(.or_else(|| (name == $plant::FACTS.name).then(|| Self::$plant($plant::new(value)))))*
            }
        }

        macro_rules! with_plant {
            ($dollar env:expr, $dollar name:ident => $dollar body:expr) => {
                match $dollar env {
                    $($crate::plant::Env::$plant($dollar name) => $dollar body,)*
                }
            };
        }
        pub(crate) use with_plant;
    };
}

plants! { $
    /// A drone that follows a circling target through gusts.
    Uav,
    /// A pendulum under a limited torque.
    Pendulum,
    /// A pole on a cart that is pushed left or right.
    CartPole,
}

impl Env {
    /// What is known of it without its settings.
    pub fn facts(&self) -> Facts {
        fn facts<P: Plant>(_: &P) -> Facts {
            P::FACTS
        }
        with_plant!(self, plant => facts(plant))
    }

    /// The names of an observation's components.
    pub fn observation_names(&self) -> &'static [&'static str] {
        self.facts().observation
    }

    /// The names of an action's components.
    pub fn action_names(&self) -> &'static [&'static str] {
        self.facts().action
    }

    /// Whether it has a controller, which [`Behaviour::Pd`] and the closed loop need.
    pub fn has_controller(&self) -> bool {
        self.facts().controlled
    }

    /// Whether its action is one of two, which [`Behaviour::Ppo`] needs.
    pub fn has_discrete_action(&self) -> bool {
        self.facts().discrete
    }

    /// About how many of `limit` steps an episode lasts.
    pub(crate) fn typical_steps(&self, behaviour: Behaviour, limit: usize) -> f64 {
        (limit as f64).min(if behaviour == Behaviour::Random { self.facts().random_lifetime } else { f64::INFINITY })
    }
}

/// Dynamics, written once for every [`Lane`] type. The observation is the whole state.
///
/// Settings arrive as lanes too (`Constants`), so that one tensor can hold episodes in different weather.
pub(crate) trait Plant: Copy + Send + Sync {
    type Constants<T: Copy>: Components<T>;
    type Obs<T: Copy>: Components<T>;
    type Action<T: Copy>: Components<T>;
    /// What the controller keeps between calls.
    type Memory<T: Copy>: Components<T>;

    const FACTS: Facts;

    /// Asks for the `value` of each of [`Facts::settings`].
    fn new(value: &dyn Fn(Setting) -> f64) -> Self;
    fn constants(&self) -> Self::Constants<f32>;
    fn start<L: Lane>(uniform: [L; 4]) -> Self::Obs<L>;
    /// The standard deviation of the disturbance in the next step.
    fn noise<L: Lane>(constants: &Self::Constants<L>, obs: &Self::Obs<L>) -> L;
    fn step<L: Lane>(obs: &Self::Obs<L>, action: &Self::Action<L>, disturbance: [L; 2]) -> Self::Obs<L>;
    /// Where the episode ends with this observation.
    fn ended<L: Lane>(obs: &Self::Obs<L>) -> L::Mask;
    fn reward(obs: &[f32], action: &[f32], next: &[f32]) -> f64;
    fn random_action<L: Lane>(uniform: [L; 2]) -> Self::Action<L>;

    /// How far the controller misses its task.
    #[inline(always)]
    fn distance<L: Lane>(obs: &Self::Obs<L>) -> L {
        obs.as_ref()[0].constant(0.0)
    }

    #[inline(always)]
    fn first_memory<L: Lane>(obs: &Self::Obs<L>) -> Self::Memory<L> {
        Components::filled(obs.as_ref()[0])
    }

    /// The controller's action, and where it asked for more than the plant can give.
    fn control<L: Lane>(
        _: &Self::Constants<L>,
        _: &Self::Obs<L>,
        _: &mut Self::Memory<L>,
    ) -> (Self::Action<L>, L::Mask) {
        unreachable!("a plant without a controller is refused before it flies")
    }

    /// A step under the plant's own noise, from standard normal draws.
    #[inline(always)]
    fn noisy_step<L: Lane>(
        constants: &Self::Constants<L>,
        obs: &Self::Obs<L>,
        action: &Self::Action<L>,
        [first, second]: [L; 2],
    ) -> Self::Obs<L> {
        let sigma = Self::noise(constants, obs);
        Self::step(obs, action, [first * sigma, second * sigma])
    }

    /// A step without noise: what a perfect model would say.
    #[inline(always)]
    fn predict<L: Lane>(obs: &Self::Obs<L>, action: &Self::Action<L>) -> Self::Obs<L> {
        Self::step(obs, action, [obs.as_ref()[0].constant(0.0); 2])
    }

    /// The settings in every lane. `like` only says where the lanes live.
    #[inline(always)]
    fn constant_lanes<L: Lane>(&self, like: L) -> Self::Constants<L> {
        let mut lanes = Self::Constants::<L>::filled(like);
        for (lane, &value) in lanes.as_mut().iter_mut().zip(self.constants().as_ref()) {
            *lane = like.constant(value);
        }
        lanes
    }
}
