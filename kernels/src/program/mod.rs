//! A step as a program: a straight-line graph of exact operations, run in many lanes at once, with an episode in each.
//!
//! Plants, links and estimators build programs with a [`Builder`], and back ends run them without knowing what they
//! describe. Passes may share, drop and schedule operations, but never reassociate or fuse them, so no pass changes a bit.
//!
//! A program reads numbers of several kinds ([`Input`]), carries states from step to step, and may call networks. It
//! leaves sums over the steps, records of every step, and the last value of some states.

mod builder;
mod derivative;
mod elementwise;
mod node;
mod parameters;
mod prune;
mod split;
mod value;

pub(crate) use builder::{Builder, Last, Record, State, Sum};
pub(crate) use derivative::{derivatives, variances};
pub(crate) use elementwise::Elementwise;
pub(crate) use node::{Binary, Call, Input, Node, NodeId, Unary};
pub(crate) use parameters::{Arguments, Parameters};
pub(crate) use value::{Condition, Value};

/// One step, ready for a back end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    /// Each comes after its operands.
    pub nodes: Vec<Node>,
    pub calls: Vec<Call>,
    /// The states that [`Node::State`] reads.
    pub states: Vec<Recurrence>,
    /// What is summed over the steps, in f64 and in the order of the steps.
    pub sums: Vec<NodeId>,
    /// What is kept of every step.
    pub records: Vec<NodeId>,
    /// The states whose last value is kept. A condition is kept as 1 or 0.
    pub lasts: Vec<usize>,
    /// A state that holds where the episode goes on. Once it holds in no lane, a back end may stop.
    pub running: Option<usize>,
}

/// How a state starts and changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recurrence {
    /// Its value before the first step, which depends on no step.
    pub initial: NodeId,
    /// Its value after a step.
    pub next: NodeId,
}

impl Program {
    /// The nodes that `node` reads in the same step.
    pub fn operands(&self, node: Node) -> impl Iterator<Item = NodeId> {
        let call_inputs = if let Node::Call { index, .. } = node { &self.calls[index].inputs[..] } else { &[] };
        node.direct_operands().chain(call_inputs.iter().copied())
    }

    /// For each node, whether it is the same at every step, and so need be computed only once.
    pub fn invariant_nodes(&self) -> Vec<bool> {
        let mut invariant: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            let moves = matches!(
                node,
                Node::Step | Node::State(_) | Node::Input(Input::Feed(_)) | Node::Delayed { .. } | Node::Call { .. }
            );
            invariant.push(!moves && self.operands(node).all(|operand| invariant[operand.index()]));
        }
        invariant
    }

    /// For each node, whether it is a condition and not a number.
    pub fn condition_nodes(&self) -> Vec<bool> {
        let mut condition: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            condition.push(match node {
                Node::Truth(_) | Node::Unary(Unary::Not, _) => true,
                Node::Binary(operation, ..) => matches!(operation, Binary::Lt | Binary::Le | Binary::And | Binary::Or),
                Node::State(index) => condition[self.states[index].initial.index()],
                Node::Delayed { value, .. } => condition[value.index()],
                _ => false,
            });
        }
        condition
    }
}
