//! The operations of a program.

use crate::math::random::Purpose;

/// The place of a node in its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(u32);

impl NodeId {
    pub fn new(index: usize) -> Self {
        Self(index.try_into().expect("a program has fewer than 2³² nodes"))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A number that a program is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// One for all episodes of a set, such as a constant of the plant.
    Constant(usize),
    /// The steps that the episodes of the set had taken before this program's first.
    Elapsed,
    /// One for each episode, such as a component of its first state.
    Start(usize),
    /// One for each episode and step, such as a recorded action.
    Feed(usize),
    /// One for each job, such as a link's loss rate. Jobs differ in these and in their tables alone.
    Parameter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Not,
    Abs,
    Sqrt,
    Floor,
    SinTurns,
    Sin,
    Cos,
    Exp,
    Ln,
    Tanh,
    /// The arc tangent of a number from 0 to 1.
    Atan,
    FastExp,
    Sigmoid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// The second operand if either is NaN, as is [`Binary::Max`].
    Min,
    Max,
    Lt,
    Le,
    And,
    Or,
}

/// One operation. Its result is a number or a condition in each lane, or several numbers that [`Node::Output`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// The bits of an f32.
    Literal(u32),
    Truth(bool),
    Input(Input),
    /// The number of the step, from 1.
    Step,
    /// A state's value before the step.
    State(usize),
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// a · b + c, rounded once.
    MulAdd(NodeId, NodeId, NodeId),
    /// The second operand where the first holds, and the third elsewhere.
    Select(NodeId, NodeId, NodeId),
    /// An entry of one of the job's tables. An index past the end reads the last entry.
    LookUp {
        table: usize,
        index: NodeId,
    },
    /// `value` as it was `steps` steps ago, and until then zero or false.
    Delayed {
        value: NodeId,
        steps: usize,
    },
    /// Four uniform draws of the episode. A position that depends on the job never exceeds the number of the step.
    Uniform {
        purpose: Purpose,
        position: NodeId,
        block: u32,
    },
    /// Two standard normal draws from two uniform ones.
    Normal(NodeId, NodeId),
    /// The outputs of one of the program's calls. They are unspecified in the lanes where `mask` does not hold.
    Call {
        index: usize,
        mask: NodeId,
    },
    /// One result of a node that has several.
    Output(NodeId, usize),
}

/// A pass through a network.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The name under which the set of episodes supplies the network.
    pub network: &'static str,
    /// The columns of all its inputs, in order.
    pub inputs: Vec<NodeId>,
    /// How many of the columns of all its outputs are read, from the first.
    pub outputs: usize,
}

impl Node {
    /// The same operation on other operands. A call's inputs are not among them.
    pub fn map_operands(self, mut map: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Literal(_) | Self::Truth(_) | Self::Input(_) | Self::Step | Self::State(_) => self,
            Self::Unary(operation, a) => Self::Unary(operation, map(a)),
            Self::Binary(operation, a, b) => Self::Binary(operation, map(a), map(b)),
            Self::MulAdd(a, b, c) => Self::MulAdd(map(a), map(b), map(c)),
            Self::Select(a, b, c) => Self::Select(map(a), map(b), map(c)),
            Self::LookUp { table, index } => Self::LookUp { table, index: map(index) },
            Self::Delayed { value, steps } => Self::Delayed { value: map(value), steps },
            Self::Uniform { purpose, position, block } => Self::Uniform { purpose, position: map(position), block },
            Self::Normal(a, b) => Self::Normal(map(a), map(b)),
            Self::Call { index, mask } => Self::Call { index, mask: map(mask) },
            Self::Output(node, index) => Self::Output(map(node), index),
        }
    }

    pub(super) fn direct_operands(self) -> impl Iterator<Item = NodeId> {
        let mut operands = [None; 3];
        let mut count = 0;
        self.map_operands(|operand| {
            operands[count] = Some(operand);
            count += 1;
            operand
        });
        operands.into_iter().flatten()
    }
}
