//! A plant with a value for each of its parameters.

use std::sync::Arc;

use wmsweep_expression::Function;

use super::Plant;
use super::terms::{Term, TermId};

/// A plant with a value for each of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Env {
    /// The plant.
    pub plant: Arc<Plant>,
    /// In the order of [`Plant::parameters`].
    pub parameters: Arc<[f64]>,
}

impl Env {
    /// A plant at its defaults.
    pub fn new(plant: Arc<Plant>) -> Self {
        Self { parameters: plant.parameters.iter().map(|parameter| parameter.default).collect(), plant }
    }

    /// A built-in plant at its defaults.
    ///
    /// # Panics
    ///
    /// If there is none of that name.
    pub fn built_in(name: &str) -> Self {
        Self::new(Plant::named(name).expect("the name of a built-in plant"))
    }

    /// The same with one parameter changed.
    ///
    /// # Panics
    ///
    /// If the plant has no such parameter.
    #[must_use]
    pub fn with(mut self, name: &str, value: f64) -> Self {
        let index = self.plant.parameters.iter().position(|parameter| parameter.name == name);
        Arc::make_mut(&mut self.parameters)[index.expect("a parameter of the plant")] = value;
        self
    }

    pub(crate) fn states(&self) -> usize {
        self.plant.states.len()
    }

    pub(crate) fn inputs(&self) -> usize {
        self.plant.inputs.len()
    }

    fn constant_values(&self) -> Vec<f64> {
        self.plant.equations.terms.constant_values(&self.parameters)
    }

    /// The constants of a program that its [`super::Dynamics`] were added to.
    pub(crate) fn constants(&self) -> Vec<f32> {
        self.constant_values().into_iter().map(|value| value as f32).collect()
    }

    /// The cost of each step that an ended episode misses.
    pub fn end_cost(&self) -> f64 {
        let equations = &self.plant.equations;
        equations.end_cost.map_or(0.0, |term| equations.terms.value(term, &self.constant_values()))
    }

    /// The reward of each step that an ended episode misses: nothing, unless the reward is minus the cost.
    pub(crate) fn end_reward(&self) -> f64 {
        if self.plant.has_reward() { 0.0 } else { -self.end_cost() }
    }

    /// The rewards of `count` steps, from the values of [`super::Transition::reward_operands`] in them.
    pub(crate) fn rewards(&self, count: usize, operands: &[&[f32]]) -> Vec<f64> {
        let reward = self.plant.equations.reward.as_ref();
        reward.map_or_else(|| vec![f64::NAN; count], |reward| reward.evaluate(count, operands))
    }

    /// Why these values make no plant, if they make none.
    pub fn infeasible(&self) -> Option<String> {
        let equations = &self.plant.equations;
        let terms = &equations.terms;
        let constants = self.constant_values();
        let reversed = |&[low, high]: &[TermId; 2]| terms.value(low, &constants) > terms.value(high, &constants);
        let ranges = equations.limits.iter().zip(&equations.random_ranges);
        if let Some(index) = ranges.into_iter().position(|(limits, random)| limits.iter().chain([random]).any(reversed))
        {
            return Some(format!(
                "with these parameters, the lower limit of `{}` is above the upper one",
                self.plant.inputs[index]
            ));
        }
        let is_finite = |value: f64| (value as f32).is_finite();
        if constants.iter().copied().all(is_finite) {
            return None;
        }
        // What is not finite does no harm in a branch that these parameters never take.
        let operands = |id| match terms.get(id) {
            _ if terms.is_constant(id) => &[],
            Term::Call(Function::If, operands) if terms.is_constant(operands[0]) => {
                match terms.value(operands[0], &constants) {
                    0.0 => &operands[2..],
                    _ => &operands[..2],
                }
            }
            term => term.operands(),
        };
        let is_spoiled = |id| terms.constant_index(id).is_some_and(|index| !is_finite(constants[index]));
        let (name, _) =
            equations.roots.iter().find(|(_, root)| terms.reachable(&[*root], operands).into_iter().any(is_spoiled))?;
        Some(format!("with these parameters, a part of {name} is not a finite number"))
    }
}
