//! Plants: the systems that are modelled and steered. Each is a file of equations, and the built-in ones are no different.
//!
//! [`file`] reads the sections, [`resolve`] turns their expressions into one graph of [`terms`], and [`Dynamics`] adds
//! those to a program.

mod draws;
mod dynamics;
mod env;
mod error;
mod file;
mod range_check;
mod resolve;
mod reward;
mod scope;
mod state_noise;
mod terms;

use std::sync::{Arc, LazyLock};

pub(crate) use draws::Noise;
pub(crate) use dynamics::{Dynamics, PlantState, Transition};
pub use env::Env;
pub use error::{Place, PlantError};
pub use file::{DefaultValue, PlantDefault, PlantParameter};
pub(crate) use range_check::RangeCheck;
use resolve::Equations;

/// The name and the file of each built-in plant.
pub const BUILT_IN_PLANTS: [(&str, &str); 3] = [
    ("uav", include_str!("../../plants/uav.toml")),
    ("pendulum", include_str!("../../plants/pendulum.toml")),
    ("cartpole", include_str!("../../plants/cartpole.toml")),
];

/// A plant file that has been read and checked.
#[derive(Debug)]
pub struct Plant {
    /// Its name, if it is built in.
    pub built_in: Option<&'static str>,
    /// Its parameters, in the order of the file.
    pub parameters: Vec<PlantParameter>,
    /// The names of its states, which are also what the sensor sends.
    pub states: Vec<String>,
    /// The names of its inputs.
    pub inputs: Vec<String>,
    /// The name of each further metric, and where it is declared.
    pub metrics: Vec<(String, Place)>,
    /// Its own defaults for the parameters of a study.
    pub defaults: Vec<PlantDefault>,
    /// The states that are its position: all of them unless the file names some.
    pub(crate) position: Vec<usize>,
    /// About how many steps it lasts under random inputs, for estimates of cost.
    pub(crate) random_lifetime: f64,
    equations: Equations,
}

impl Plant {
    /// Reads the text of a plant file.
    ///
    /// # Errors
    ///
    /// At the first mistake in it, or if it passes a limit of size.
    pub fn parse(text: &str) -> Result<Self, PlantError> {
        let file = file::PlantFile::parse(text)?;
        let equations = Equations::new(&file)?;
        let names = |entries: &[file::Entry]| entries.iter().map(|entry| entry.name.clone()).collect();
        Ok(Self {
            built_in: None,
            states: names(&file.states),
            inputs: file.inputs.iter().map(|input| input.name.clone()).collect(),
            metrics: file.metrics.iter().map(|metric| (metric.name.clone(), metric.place)).collect(),
            parameters: file.parameters,
            defaults: file.defaults,
            position: file.task.position,
            random_lifetime: file.task.random_lifetime,
            equations,
        })
    }

    /// The built-in plant of this name, in any letter case.
    pub fn named(name: &str) -> Option<Arc<Self>> {
        static PLANTS: [LazyLock<Arc<Plant>>; 3] =
            [LazyLock::new(|| built_in(0)), LazyLock::new(|| built_in(1)), LazyLock::new(|| built_in(2))];
        fn built_in(index: usize) -> Arc<Plant> {
            let (name, text) = BUILT_IN_PLANTS[index];
            Arc::new(Plant { built_in: Some(name), ..Plant::parse(text).expect("a built-in plant is valid") })
        }
        let index = BUILT_IN_PLANTS.iter().position(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(PLANTS[index].clone())
    }

    /// Whether it has a `[controller]`.
    pub fn has_controller(&self) -> bool {
        self.equations.commands.is_some()
    }

    /// Whether its task has a `cost`.
    pub fn has_cost(&self) -> bool {
        self.equations.cost.is_some()
    }

    /// Whether its task has a `reward`. Without one, the reward is minus the cost.
    pub fn has_reward(&self) -> bool {
        self.equations.reward.as_ref().is_some_and(|reward| !reward.is_minus_cost)
    }

    /// Whether its task has a `distance`.
    pub fn has_distance(&self) -> bool {
        self.equations.distance.is_some()
    }

    /// Whether its task names a `position` that is less than the whole state.
    pub fn has_position(&self) -> bool {
        self.position.len() < self.states.len()
    }

    /// Whether exactly one of its inputs is 1 in each step, and the others 0.
    pub fn has_one_hot_inputs(&self) -> bool {
        self.equations.one_hot
    }

    /// A hash of all that decides its episodes. Comments, spaces, the order of `[let]`, the cost and the metrics don't.
    pub fn dynamics_hash(&self) -> blake3::Hash {
        self.equations.dynamics_hash
    }

    /// A hash of all that decides its episodes and their `reward`, and so what an agent learns.
    pub fn reward_hash(&self) -> blake3::Hash {
        self.equations.reward_hash
    }

    /// A hash of all that decides a result, but for the values of parameters.
    pub fn hash(&self) -> blake3::Hash {
        self.equations.hash
    }

    /// Whether its episodes depend on the parameter at `index`. Otherwise only what is measured in them can.
    pub fn dynamics_read(&self, index: usize) -> bool {
        self.equations.dynamic_parameters.contains(&index)
    }

    /// Whether its episodes or their `reward` depend on the parameter at `index`.
    pub fn reward_read(&self, index: usize) -> bool {
        self.equations.reward_parameters.contains(&index)
    }

    /// About how many operations a step takes, for estimates of cost.
    pub(crate) fn size(&self) -> usize {
        self.equations.terms.len()
    }

    /// The bytes of a program with one of its steps, while that is built and run.
    pub(crate) fn program_memory(&self) -> f64 {
        1000.0 * self.size() as f64
    }

    /// How many numbers of each step its reward is computed from.
    pub(crate) fn reward_operands(&self) -> usize {
        self.equations.reward.as_ref().map_or(0, |reward| reward.operands.len())
    }
}

/// Plants are equal only if they are one and the same, which is all that a cache needs to know.
impl PartialEq for Plant {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
