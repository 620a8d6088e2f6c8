//! Building a program.

use std::cell::RefCell;
use std::collections::HashMap;

use super::value::Handle;
use super::{Call, Condition, Input, Node, NodeId, Program, Recurrence, Value};
use crate::math::random::Purpose;

/// A program under construction. Equal operations on equal operands become one node.
#[derive(Default)]
pub(crate) struct Builder {
    program: RefCell<Program>,
    known: RefCell<HashMap<Node, NodeId>>,
}

/// A number or a condition that is carried from each step to the next.
#[derive(Clone, Copy)]
pub(crate) struct State<T> {
    index: usize,
    /// Its value before the step.
    pub value: T,
}

/// Names one of a program's sums.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sum(pub usize);

/// Names one of a program's records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record(pub usize);

/// Names one of the states whose last value a program keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Last(pub usize);

impl Builder {
    pub(super) fn add<'b, T: Handle<'b>>(&'b self, node: Node) -> T {
        let nodes = &mut self.program.borrow_mut().nodes;
        let id = *self.known.borrow_mut().entry(node).or_insert_with(|| {
            nodes.push(node);
            NodeId::new(nodes.len() - 1)
        });
        T::new(self, id)
    }

    pub(super) fn node(&self, id: NodeId) -> Node {
        self.program.borrow().nodes[id.index()]
    }

    pub fn literal(&self, value: f32) -> Value<'_> {
        self.add(Node::Literal(value.to_bits()))
    }

    pub fn truth(&self, holds: bool) -> Condition<'_> {
        self.add(Node::Truth(holds))
    }

    pub fn input(&self, input: Input) -> Value<'_> {
        self.add(Node::Input(input))
    }

    /// The inputs of one kind with these indices.
    pub fn inputs(&self, kind: fn(usize) -> Input, indices: std::ops::Range<usize>) -> Vec<Value<'_>> {
        indices.map(|index| self.input(kind(index))).collect()
    }

    /// The number of the step, from 1.
    pub fn step(&self) -> Value<'_> {
        self.add(Node::Step)
    }

    /// A state that keeps the value `initial` unless [`State::set`] gives it another.
    pub fn state<'b, T: Handle<'b>>(&'b self, initial: T) -> State<T> {
        let index = self.program.borrow().states.len();
        let value: T = self.add(Node::State(index));
        self.program.borrow_mut().states.push(Recurrence { initial: initial.id(), next: value.id() });
        State { index, value }
    }

    pub fn states<'b>(&'b self, initial: &[Value<'b>]) -> Vec<State<Value<'b>>> {
        initial.iter().map(|&value| self.state(value)).collect()
    }

    /// Four uniform draws of each lane's episode. Each `block` has four more.
    pub fn uniform<'b>(&'b self, purpose: Purpose, position: Value<'b>, block: u32) -> [Value<'b>; 4] {
        let draws: Value = self.add(Node::Uniform { purpose, position: position.id(), block });
        std::array::from_fn(|index| self.add(Node::Output(draws.id(), index)))
    }

    /// Two standard normal draws from two uniform ones.
    pub fn normal<'b>(&'b self, first: Value<'b>, second: Value<'b>) -> [Value<'b>; 2] {
        let draws: Value = self.add(Node::Normal(first.id(), second.id()));
        std::array::from_fn(|index| self.add(Node::Output(draws.id(), index)))
    }

    /// `value` as it was `steps` steps ago, and until then zero or false.
    pub fn delayed<'b, T: Handle<'b>>(&'b self, value: T, steps: usize) -> T {
        if steps == 0 { value } else { self.add(Node::Delayed { value: value.id(), steps }) }
    }

    /// `value` as it was in the previous step, and zero in the first.
    pub fn previous<'b>(&'b self, value: Value<'b>) -> Value<'b> {
        let state = self.state(self.literal(0.0));
        state.set(value);
        state.value
    }

    /// Passes `inputs` through a network in the lanes where `mask` holds. Elsewhere the outputs are unspecified.
    pub fn call<'b>(
        &'b self,
        network: &'static str,
        mask: Condition<'b>,
        inputs: &[Value<'b>],
        outputs: usize,
    ) -> Vec<Value<'b>> {
        let index = self.program.borrow().calls.len();
        let inputs = inputs.iter().map(|input| input.id()).collect();
        self.program.borrow_mut().calls.push(Call { network, inputs, outputs });
        let call: Value = self.add(Node::Call { index, mask: mask.id() });
        (0..outputs).map(|output| self.add(Node::Output(call.id(), output))).collect()
    }

    /// Sums `value` over the steps.
    pub fn sum(&self, value: Value) -> Sum {
        let sums = &mut self.program.borrow_mut().sums;
        Sum(place_in(sums, value.id()))
    }

    /// Keeps `value` at every step.
    pub fn record(&self, value: Value) -> Record {
        let records = &mut self.program.borrow_mut().records;
        Record(place_in(records, value.id()))
    }

    pub fn records(&self, values: &[Value]) -> Vec<Record> {
        values.iter().map(|&value| self.record(value)).collect()
    }

    /// Keeps the value that `state` has when the program stops.
    pub fn last<T>(&self, state: &State<T>) -> Last {
        let lasts = &mut self.program.borrow_mut().lasts;
        Last(place_in(lasts, state.index))
    }

    /// Lets a back end stop once `state` holds in no lane. From then on, nothing that is read may change.
    pub fn run_while(&self, state: &State<Condition>) {
        self.program.borrow_mut().running = Some(state.index);
    }

    /// The program, without what none of its results depends on.
    pub fn finish(&self) -> Program {
        self.program.borrow().pruned()
    }
}

/// The index of `item`, which is added if it is new.
fn place_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl<'b, T: Handle<'b>> State<T> {
    /// Gives the state its value after the step.
    pub fn set(&self, next: T) {
        next.builder().program.borrow_mut().states[self.index].next = next.id();
    }

    /// Its value before the first step.
    pub fn initial(&self) -> T {
        let builder = self.value.builder();
        T::new(builder, builder.program.borrow().states[self.index].initial)
    }

    /// The values of several states before the step.
    pub fn values(states: &[Self]) -> Vec<T> {
        states.iter().map(|state| state.value).collect()
    }

    pub fn set_all(states: &[Self], next: &[T]) {
        assert_eq!(states.len(), next.len());
        states.iter().zip(next).for_each(|(state, &next)| state.set(next));
    }
}
