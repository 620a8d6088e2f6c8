//! Choosing the instructions of a program, and their order. They name variables, which [`super::allocate`] then
//! puts in registers.

use super::bytecode::{Bytecode, Opcode};
use crate::program::{Binary, Input, Node, NodeId, Program, Unary};

/// A node's index, or a later number for a value that the program has no node for.
pub(super) type Variable = usize;

pub(super) enum Action {
    Compute {
        opcode: Opcode,
        immediate: u32,
    },
    /// The operands are the mask and then the inputs.
    Call {
        network: &'static str,
        depth: usize,
    },
}

pub(super) struct Statement {
    pub action: Action,
    pub results: Vec<Variable>,
    pub operands: Vec<Variable>,
}

/// A program as statements.
pub(super) struct Statements {
    pub variables: usize,
    pub inputs: Vec<(Input, Variable)>,
    pub prologue: Vec<Statement>,
    /// One step. A call comes after all that does not depend on it, so that calls are adjacent where they can be.
    pub body: Vec<Statement>,
    /// For each state: the variable that holds it, and that of its next value.
    pub states: Vec<(Variable, Variable)>,
    pub delays: Vec<usize>,
}

struct Lowering<'a> {
    program: &'a Program,
    constants: &'a [f32],
    elapsed: usize,
    invariant: Vec<bool>,
    /// How many calls, one after another, each node waits for.
    depth: Vec<usize>,
    /// How often each node is read.
    reads: Vec<usize>,
    /// For each node with several results, the variables of those that are read.
    outputs: Vec<Vec<Option<Variable>>>,
    statements: Statements,
}

impl Bytecode {
    pub fn new(program: &Program, constants: &[f32], elapsed: usize) -> Self {
        super::allocate::allocate(program, Lowering::new(program, constants, elapsed).lower())
    }
}

fn compute(opcode: Opcode, immediate: u32, results: Vec<Variable>, operands: Vec<Variable>) -> Statement {
    Statement { action: Action::Compute { opcode, immediate }, results, operands }
}

impl<'a> Lowering<'a> {
    fn new(program: &'a Program, constants: &'a [f32], elapsed: usize) -> Self {
        let count = program.nodes.len();
        let mut depth = vec![0; count];
        let mut reads = vec![0; count];
        let mut outputs = vec![Vec::new(); count];
        for (index, &node) in program.nodes.iter().enumerate() {
            for operand in program.operands(node).map(NodeId::index) {
                let after_call = usize::from(matches!(program.nodes[operand], Node::Call { .. }));
                depth[index] = depth[index].max(depth[operand] + after_call);
                reads[operand] += 1;
            }
            if let Node::Output(source, place) = node {
                let known = &mut outputs[source.index()];
                known.resize(known.len().max(place + 1), None);
                known[place] = Some(index);
            }
        }
        let states = program.states.iter().flat_map(|state| [&state.initial, &state.next]);
        states.chain(&program.sums).chain(&program.records).for_each(|result| reads[result.index()] += 1);
        let statements = Statements {
            variables: count,
            inputs: Vec::new(),
            prologue: Vec::new(),
            body: Vec::new(),
            states: Vec::new(),
            delays: Vec::new(),
        };
        Self { program, constants, elapsed, invariant: program.invariant_nodes(), depth, reads, outputs, statements }
    }

    fn new_variable(&mut self) -> Variable {
        self.statements.variables += 1;
        self.statements.variables - 1
    }

    fn lower(mut self) -> Statements {
        let program = self.program;
        let everywhere = self.new_variable();
        self.statements.prologue.push(compute(Opcode::Splat, u32::MAX, vec![everywhere], vec![]));
        let mut state_variables: Vec<Variable> = program.states.iter().map(|_| self.new_variable()).collect();

        // Each statement of the step, behind its depth, whether it is a call, and the node that it follows.
        let mut body: Vec<((usize, bool, usize), Statement)> = Vec::new();
        for (index, &node) in program.nodes.iter().enumerate() {
            if let Node::State(state) = node {
                state_variables[state] = index;
            }
            match self.select_instruction(index) {
                Some(statement) if self.invariant[index] => self.statements.prologue.push(statement),
                Some(statement) => {
                    body.push(((self.depth[index], matches!(node, Node::Call { .. }), index), statement))
                }
                None => {}
            }
        }
        let after = |node: NodeId| (self.depth[node.index()], false, node.index());
        for (sum, &node) in (0..).zip(&program.sums) {
            let operands = match self.absorbed(node) {
                Some(Node::Select(mask, value, zero)) if self.is_zero(zero) => vec![value.index(), mask.index()],
                _ => vec![node.index(), everywhere],
            };
            body.push((after(node), compute(Opcode::Sum, sum, vec![], operands)));
        }
        for (record, &node) in (0..).zip(&program.records) {
            body.push((after(node), compute(Opcode::Record, record, vec![], vec![node.index()])));
        }
        body.sort_by_key(|(place, _)| *place);
        self.statements.body = body.into_iter().map(|(_, statement)| statement).collect();

        for (state, variable) in program.states.iter().zip(state_variables) {
            self.statements.prologue.push(compute(Opcode::Copy, 0, vec![variable], vec![state.initial.index()]));
            let mut next = state.next.index();
            // A state that takes another's old value needs that kept apart, since the other changes too.
            if next != variable && matches!(program.nodes[next], Node::State(_)) {
                let copy = self.new_variable();
                self.statements.body.push(compute(Opcode::Copy, 0, vec![copy], vec![next]));
                next = copy;
            }
            self.statements.states.push((variable, next));
        }
        self.statements
    }

    /// The value of a node that is the same in all lanes and known now.
    fn scalar(&self, node: NodeId) -> Option<f32> {
        match self.program.nodes[node.index()] {
            Node::Literal(bits) => Some(f32::from_bits(bits)),
            Node::Input(Input::Constant(index)) => Some(self.constants[index]),
            Node::Input(Input::Elapsed) => Some(self.elapsed as f32),
            _ => None,
        }
    }

    fn is_zero(&self, node: NodeId) -> bool {
        self.scalar(node).is_some_and(|value| value.to_bits() == 0)
    }

    /// The operation of a node that its only reader may do itself. The node's own statement is then dropped as unread.
    fn absorbed(&self, node: NodeId) -> Option<Node> {
        (self.reads[node.index()] == 1 && !self.invariant[node.index()]).then(|| self.program.nodes[node.index()])
    }

    /// The other operand and the scalar, if either of two operands is one.
    fn with_scalar(&self, a: NodeId, b: NodeId) -> Option<(NodeId, f32)> {
        self.scalar(b).map(|scalar| (a, scalar)).or_else(|| self.scalar(a).map(|scalar| (b, scalar)))
    }

    /// The statement that computes a node, unless it is an input, a state or one result of another node.
    fn select_instruction(&mut self, index: usize) -> Option<Statement> {
        let node = self.program.nodes[index];
        let (opcode, immediate, operands) = match node {
            Node::Literal(_) | Node::Input(Input::Constant(_) | Input::Elapsed) => {
                (Opcode::Splat, self.scalar(NodeId::new(index))?.to_bits(), vec![])
            }
            Node::Input(input) => {
                self.statements.inputs.push((input, index));
                return None;
            }
            Node::State(_) | Node::Output(..) => return None,
            Node::Truth(holds) => (Opcode::Splat, if holds { u32::MAX } else { 0 }, vec![]),
            Node::Step => (Opcode::Step, 0, vec![]),
            Node::Unary(function, a) => (unary_opcode(function), 0, vec![a]),
            Node::Binary(operation, a, b) => self.select_binary(operation, a, b),
            Node::MulAdd(a, b, c) => (Opcode::MulAdd, 0, vec![a, b, c]),
            Node::Select(mask, yes, no) if self.is_zero(no) => (Opcode::And, 0, vec![yes, mask]),
            Node::Select(mask, yes, no) if self.is_zero(yes) => (Opcode::AndNot, 0, vec![no, mask]),
            Node::Select(mask, yes, no) => (Opcode::Select, 0, vec![mask, yes, no]),
            Node::LookUp { table, index } if self.program.nodes[index.index()] == Node::Step => {
                (Opcode::LookUpStep, table as u32, vec![])
            }
            Node::LookUp { table, index } => (Opcode::LookUp, table as u32, vec![index]),
            Node::Delayed { value, steps } => {
                self.statements.delays.push(steps);
                (Opcode::Delay, self.statements.delays.len() as u32 - 1, vec![value])
            }
            Node::Uniform { purpose, position, block } => (Opcode::Uniform(purpose), block, vec![position]),
            Node::Normal(a, b) => (Opcode::Normal, 0, vec![a, b]),
            Node::Call { index: call, .. } => {
                let call = &self.program.calls[call];
                let operands = self.program.operands(node).map(NodeId::index).collect();
                let results = self.several_results(index, call.outputs);
                return Some(Statement {
                    action: Action::Call { network: call.network, depth: self.depth[index] },
                    results,
                    operands,
                });
            }
        };
        let results = if opcode.results() == 1 { vec![index] } else { self.several_results(index, opcode.results()) };
        Some(compute(opcode, immediate, results, operands.into_iter().map(NodeId::index).collect()))
    }

    fn several_results(&mut self, index: usize, count: usize) -> Vec<Variable> {
        let read = std::mem::take(&mut self.outputs[index]);
        (0..count).map(|place| read.get(place).copied().flatten().unwrap_or_else(|| self.new_variable())).collect()
    }

    fn select_binary(&self, operation: Binary, a: NodeId, b: NodeId) -> (Opcode, u32, Vec<NodeId>) {
        // The later operand first, since absorbing the earlier one would keep its operands alive for longer.
        let either_order = if a.index() < b.index() { [(b, a), (a, b)] } else { [(a, b), (b, a)] };
        match (operation, self.with_scalar(a, b)) {
            (Binary::Add, Some((other, term))) => return (Opcode::Offset, term.to_bits(), vec![other]),
            (Binary::Mul, Some((other, factor))) => return (Opcode::Scale, factor.to_bits(), vec![other]),
            _ => {}
        }
        for (first, second) in either_order {
            match (operation, self.absorbed(first)) {
                (Binary::Add, Some(Node::Binary(Binary::Mul, x, y))) => {
                    return match (self.with_scalar(x, y), self.program.nodes[x.index()]) {
                        (Some((other, factor)), _) => (Opcode::ScaleThenAdd, factor.to_bits(), vec![other, second]),
                        (_, Node::Binary(Binary::Sub, p, q)) if x == y && self.reads[x.index()] == 2 => {
                            (Opcode::SquaredDifferenceThenAdd, 0, vec![p, q, second])
                        }
                        _ => (Opcode::MulThenAdd, 0, vec![x, y, second]),
                    };
                }
                (Binary::Min, Some(Node::Binary(Binary::Max, x, y))) if first == a => {
                    return (Opcode::MaxThenMin, 0, vec![x, y, b]);
                }
                (Binary::Sub, Some(Node::Binary(Binary::Mul, x, y))) if first == b => {
                    if let Some((other, factor)) = self.with_scalar(x, y) {
                        return (Opcode::ScaleThenAdd, (-factor).to_bits(), vec![other, a]);
                    }
                }
                _ => {}
            }
            if let (Binary::And, Node::Unary(Unary::Not, opposite)) = (operation, self.program.nodes[first.index()]) {
                return (Opcode::AndNot, 0, vec![second, opposite]);
            }
        }
        let opcode = match operation {
            Binary::Add => Opcode::Add,
            Binary::Sub => Opcode::Sub,
            Binary::Mul => Opcode::Mul,
            Binary::Div => Opcode::Div,
            Binary::Min => Opcode::Min,
            Binary::Max => Opcode::Max,
            Binary::Lt => Opcode::Lt,
            Binary::Le => Opcode::Le,
            Binary::And => Opcode::And,
            Binary::Or => Opcode::Or,
        };
        (opcode, 0, vec![a, b])
    }
}

fn unary_opcode(function: Unary) -> Opcode {
    match function {
        Unary::Not => Opcode::Not,
        Unary::Abs => Opcode::Abs,
        Unary::Sqrt => Opcode::Sqrt,
        Unary::Floor => Opcode::Floor,
        Unary::SinTurns => Opcode::SinTurns,
        Unary::Sin => Opcode::Sin,
        Unary::Cos => Opcode::Cos,
        Unary::Exp => Opcode::Exp,
        Unary::Ln => Opcode::Ln,
        Unary::Tanh => Opcode::Tanh,
        Unary::Atan => Opcode::Atan,
        Unary::FastExp => Opcode::FastExp,
        Unary::Sigmoid => Opcode::Sigmoid,
    }
}
