//! The systems that are modelled and steered. A plant is one file, one variant of [`Env`] and one arm of
//! `with_plant!`.

mod uav;

pub use uav::Uav;

use crate::lane::{Components, Lane};

/// A plant with its settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Env {
    /// A drone that follows a circling target through gusts.
    Uav(Uav),
}

/// Evaluates `$body` with `$plant` bound to the [`Plant`] of an [`Env`].
macro_rules! with_plant {
    ($env:expr, $plant:ident => $body:expr) => {
        match $env {
            $crate::plant::Env::Uav($plant) => $body,
        }
    };
}
pub(crate) use with_plant;

impl Env {
    /// The names of an observation's components.
    pub fn observation_names(&self) -> &'static [&'static str] {
        with_plant!(self, plant => plant.observation_names())
    }

    /// The names of an action's components.
    pub fn action_names(&self) -> &'static [&'static str] {
        with_plant!(self, plant => plant.action_names())
    }
}

/// What chooses the actions of recorded episodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// The plant's controller, with full information.
    Pd,
    /// Uniform over the plant's actions.
    Random,
}

/// Dynamics, written once for every [`Lane`] type.
///
/// Settings arrive as lanes too (`Constants`), so that one tensor can hold episodes in different weather.
pub(crate) trait Plant: Copy + Send + Sync {
    type Constants<T: Copy>: Components<T>;
    type State<T: Copy>: Components<T>;
    type Obs<T: Copy>: Components<T>;
    type Action<T: Copy>: Components<T>;
    /// What the controller keeps between calls.
    type Memory<T: Copy>: Components<T>;

    fn observation_names(&self) -> &'static [&'static str];
    fn action_names(&self) -> &'static [&'static str];
    fn constants(&self) -> Self::Constants<f32>;

    fn start<L: Lane>(uniform: [L; 4]) -> Self::State<L>;
    fn observe<L: Lane>(state: &Self::State<L>) -> Self::Obs<L>;
    fn step<L: Lane>(
        constants: &Self::Constants<L>,
        state: &Self::State<L>,
        action: &Self::Action<L>,
        normal: [L; 2],
    ) -> Self::State<L>;
    /// The next observation without noise: what a perfect model would say.
    fn predict<L: Lane>(obs: &Self::Obs<L>, action: &Self::Action<L>) -> Self::Obs<L>;
    /// How far the task is missed, and where that ends the episode.
    fn miss<L: Lane>(state: &Self::State<L>) -> (L, L::Mask);

    fn random_action<L: Lane>(uniform: [L; 2]) -> Self::Action<L>;
    fn first_memory<L: Lane>(obs: &Self::Obs<L>) -> Self::Memory<L>;
    /// The controller's action, and where it asked for more than the plant can give.
    fn control<L: Lane>(
        constants: &Self::Constants<L>,
        estimate: &Self::Obs<L>,
        memory: &mut Self::Memory<L>,
    ) -> (Self::Action<L>, L::Mask);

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
