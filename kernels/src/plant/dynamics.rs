//! Adding a plant's equations to a program.

use super::resolve::Equations;
use super::scope::Scope;
use super::terms::TermId;
use super::{Noise, Plant};
use crate::math::lane::Lane;
use crate::program::{Builder, Condition, Input, Unary, Value};

/// A plant in a program under construction. The program's constants are those of [`super::Env::constants`].
#[derive(Clone, Copy)]
pub(crate) struct Dynamics<'b> {
    pub builder: &'b Builder,
    pub plant: &'b Plant,
}

/// A plant's states, and its controller's memory.
pub(crate) struct PlantState<'b> {
    pub state: Vec<Value<'b>>,
    pub memory: Vec<Value<'b>>,
}

/// What the controller does in a step.
pub(crate) struct Command<'b> {
    /// Within the inputs' limits, or one-hot.
    pub input: Vec<Value<'b>>,
    pub memory: Vec<Value<'b>>,
    /// Where it asked for more than the plant can give.
    pub saturated: Condition<'b>,
}

/// One step of the plant.
pub(crate) struct Transition<'b> {
    pub(super) equations: &'b Equations,
    pub(super) scope: Scope<'b>,
    pub next: Vec<Value<'b>>,
}

impl<'b> Dynamics<'b> {
    fn equations(self) -> &'b Equations {
        &self.plant.equations
    }

    fn scope(self, state: &[Value<'b>], input: &[Value<'b>], noise: Option<Noise<'b>>) -> Scope<'b> {
        Scope {
            builder: self.builder,
            terms: &self.equations().terms,
            state: state.to_vec(),
            input: input.to_vec(),
            memory: Vec::new(),
            noise,
        }
    }

    /// The start of an episode.
    pub fn start(self, noise: Noise<'b>) -> PlantState<'b> {
        let scope = self.scope(&[], &[], Some(noise));
        PlantState {
            state: scope.numbers(&self.equations().starts),
            memory: scope.numbers(&self.equations().memory_starts),
        }
    }

    /// Where episodes go on from: the starts of their set, which hold the states and then the memory.
    pub fn resumed(self) -> PlantState<'b> {
        let states = self.plant.states.len();
        let memories = self.equations().memory_starts.len();
        PlantState {
            state: self.builder.inputs(Input::Start, 0..states),
            memory: self.builder.inputs(Input::Start, states..states + memories),
        }
    }

    /// The controller's step.
    ///
    /// # Panics
    ///
    /// If the plant has no controller.
    pub fn control(self, estimate: &[Value<'b>], memory: &[Value<'b>], noise: Noise<'b>) -> Command<'b> {
        let equations = self.equations();
        let mut scope = Scope { memory: memory.to_vec(), ..self.scope(estimate, &[], Some(noise)) };
        let wanted = scope.numbers(equations.commands.as_ref().expect("the plant has a controller"));
        scope.input = if equations.one_hot { one_hot_of_largest(&wanted) } else { self.limited(&wanted) };
        let clipped =
            |any, (&wanted, &applied): (&Value<'b>, &Value<'b>)| any | wanted.lt(applied) | applied.lt(wanted);
        let saturated = match equations.saturated {
            Some(term) => scope.condition(term),
            None if equations.one_hot => self.builder.truth(false),
            None => wanted.iter().zip(&scope.input).fold(self.builder.truth(false), clipped),
        };
        Command { memory: scope.numbers(&equations.memory_next), input: scope.input, saturated }
    }

    /// Inputs that are uniform over their ranges, or one of the one-hot inputs.
    pub fn random_input(self, noise: Noise<'b>) -> Vec<Value<'b>> {
        let count = self.plant.inputs.len();
        if self.plant.has_one_hot_inputs() {
            let chosen = (noise.for_input(self.builder, 0) * count as f32).apply(Unary::Floor);
            let chosen = chosen.min(chosen.constant(count as f32 - 1.0));
            return (0..count).map(|index| chosen.equals(chosen.constant(index as f32)).to_number()).collect();
        }
        let ranges = self.scope(&[], &[], None).numbers(self.equations().random_ranges.as_flattened());
        let draw = |(index, &[low, high]): (usize, &[Value<'b>; 2])| {
            (noise.for_input(self.builder, index) - 0.5) * (high - low) + (low + high) * 0.5
        };
        self.limited(&ranges.as_chunks().0.iter().enumerate().map(draw).collect::<Vec<_>>())
    }

    /// An input as the actuator applies it: within its limits.
    pub fn limited(self, input: &[Value<'b>]) -> Vec<Value<'b>> {
        let scope = self.scope(&[], &[], None);
        let limit = |(&value, limits): (&Value<'b>, &Option<[TermId; 2]>)| match limits {
            // In this order a NaN stays one.
            Some([low, high]) => scope.number(*high).min(scope.number(*low).max(value)),
            None => value,
        };
        input.iter().zip(&self.equations().limits).map(limit).collect()
    }

    /// A step under `noise`. Without that it is what a perfect model would predict.
    pub fn step(self, state: &[Value<'b>], input: &[Value<'b>], noise: Option<Noise<'b>>) -> Transition<'b> {
        let scope = self.scope(state, input, noise);
        Transition { next: scope.numbers(&self.equations().next), equations: self.equations(), scope }
    }
}

/// 1 for the first of the largest commands and 0 for the others, or NaN for all if a command is NaN.
fn one_hot_of_largest<'b>(commands: &[Value<'b>]) -> Vec<Value<'b>> {
    let first = commands[0];
    let largest = commands.iter().fold(first, |largest, &command| largest.max(command));
    let valid = commands.iter().fold(first.le(first), |valid, &command| valid & command.le(command));
    let mut open = valid;
    let choose = |&command: &Value<'b>| {
        let chosen = open & largest.le(command);
        open = open & !chosen;
        Value::select(valid, chosen.to_number(), first.constant(f32::NAN))
    };
    commands.iter().map(choose).collect()
}

impl<'b> Transition<'b> {
    /// Where the episode ends with this step.
    pub fn ended(&self) -> Condition<'b> {
        self.equations.ends.map_or(self.scope.builder.truth(false), |term| self.scope.condition(term))
    }

    pub fn cost(&self) -> Option<Value<'b>> {
        self.equations.cost.map(|term| self.scope.number(term))
    }

    /// How far the plant is from its target after the step.
    pub fn distance(&self) -> Option<Value<'b>> {
        self.equations.distance.map(|term| self.scope.number(term).abs())
    }

    pub fn metrics(&self) -> Vec<Value<'b>> {
        self.scope.numbers(&self.equations.metrics)
    }

    /// What [`super::Env::rewards`] computes the reward from.
    pub fn reward_operands(&self) -> Vec<Value<'b>> {
        let operands = self.equations.reward.iter().flat_map(|reward| &reward.operands);
        self.scope.numbers(&operands.map(|&(_, term)| term).collect::<Vec<_>>())
    }
}
