//! Walking a program over tensors. A number or a condition is a tensor with an entry for each lane, or with no
//! dimensions if it is the same in all of them.

use std::f64::consts::TAU;

use tch::{Device, Kind, TchError, Tensor};

use crate::Error;
use crate::program::{Binary, Elementwise, Input, Node, NodeId, Program, Unary};

/// The values of a program's nodes.
pub(super) struct Walker {
    program: Program,
    device: Device,
    invariant: Vec<bool>,
    /// For each node, those that nothing reads after it.
    freed: Vec<Vec<usize>>,
    /// For each node, its results.
    values: Vec<Vec<Tensor>>,
}

/// Gives the results of a node that reads something outside the program, from its place and its operands.
pub(super) type Outside<'a> = &'a mut dyn FnMut(usize, Node, &[&Tensor]) -> Result<Vec<Tensor>, Error>;

impl Walker {
    /// Computes the nodes that are the same at every step.
    pub fn new(program: &Program, device: Device, outside: Outside) -> Result<Self, Error> {
        let invariant = program.invariant_nodes();
        let mut last_reader: Vec<Option<usize>> = vec![None; program.nodes.len()];
        for (index, &node) in program.nodes.iter().enumerate() {
            program.operands(node).for_each(|operand| last_reader[operand.index()] = Some(index));
        }
        let results = program.states.iter().map(|state| &state.next).chain(&program.sums).chain(&program.records);
        results.for_each(|result| last_reader[result.index()] = None);
        let mut freed = vec![Vec::new(); program.nodes.len()];
        for (index, reader) in last_reader.into_iter().enumerate().filter(|&(index, _)| !invariant[index]) {
            reader.into_iter().for_each(|reader| freed[reader].push(index));
        }
        let values = program.nodes.iter().map(|_| Vec::new()).collect();
        let mut walker = Self { program: program.clone(), device, invariant, freed, values };
        walker.walk(true, outside)?;
        Ok(walker)
    }

    /// Computes the nodes of a step.
    pub fn step(&mut self, outside: Outside) -> Result<(), Error> {
        self.walk(false, outside)
    }

    /// The value of a node that is invariant, or one of the program's results.
    pub fn get(&self, node: NodeId) -> &Tensor {
        &self.values[node.index()][0]
    }

    fn walk(&mut self, invariant: bool, outside: Outside) -> Result<(), Error> {
        for index in (0..self.values.len()).filter(|&index| self.invariant[index] == invariant) {
            let node = self.program.nodes[index];
            let get = |node| self.get(node);
            self.values[index] = match node {
                Node::Literal(bits) => {
                    vec![Tensor::f_scalar_tensor(f64::from(f32::from_bits(bits)), (Kind::Float, self.device))?]
                }
                Node::Truth(holds) => vec![Tensor::f_scalar_tensor(i64::from(holds), (Kind::Bool, self.device))?],
                Node::Unary(function, a) => vec![unary(function, get(a))?],
                Node::Binary(operation, a, b) => vec![binary(operation, get(a), get(b))?],
                Node::MulAdd(a, b, c) => vec![get(c).f_addcmul(get(a), get(b))?],
                Node::Select(mask, yes, no) => vec![get(yes).f_where_self(get(mask), get(no))?],
                Node::Normal(first, second) => {
                    let radius = get(first).f_log()?.f_mul_scalar(-2.0)?.f_sqrt()?;
                    let angle = get(second).f_mul_scalar(TAU)?;
                    vec![angle.f_cos()?.f_mul(&radius)?, angle.f_sin()?.f_mul(&radius)?]
                }
                Node::Output(source, place) => vec![self.values[source.index()][place].shallow_clone()],
                _ => outside(index, node, &self.program.operands(node).map(get).collect::<Vec<_>>())?,
            };
            for &unread in &self.freed[index] {
                self.values[unread].clear();
            }
        }
        Ok(())
    }
}

fn unary(function: Unary, a: &Tensor) -> Result<Tensor, TchError> {
    match function {
        Unary::Not => a.f_bitwise_not(),
        Unary::Abs => a.f_abs(),
        Unary::Sqrt => a.f_sqrt(),
        Unary::Floor => a.f_floor(),
        Unary::SinTurns => a.f_mul_scalar(TAU)?.f_sin(),
        Unary::Sin => a.f_sin(),
        Unary::Cos => a.f_cos(),
        Unary::Exp | Unary::FastExp => a.f_exp(),
        Unary::Ln => a.f_log(),
        Unary::Tanh => a.f_tanh(),
        Unary::Atan => a.f_atan(),
        Unary::Sigmoid => a.f_sigmoid(),
    }
}

fn binary(operation: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor, TchError> {
    match operation {
        Binary::Add => a.f_add(b),
        Binary::Sub => a.f_sub(b),
        Binary::Mul => a.f_mul(b),
        Binary::Div => a.f_div(b),
        // libtorch's own minimum and maximum treat a NaN alike in both operands, and a program's do not.
        Binary::Min => a.f_where_self(&a.f_lt_tensor(b)?, b),
        Binary::Max => a.f_where_self(&b.f_lt_tensor(a)?, b),
        Binary::Lt => a.f_lt_tensor(b),
        Binary::Le => a.f_le_tensor(b),
        Binary::And => a.f_bitwise_and_tensor(b),
        Binary::Or => a.f_bitwise_or_tensor(b),
    }
}

/// An [`Elementwise`] function on tensors that broadcast against each other.
pub(super) struct TensorFunction {
    walker: Walker,
    outputs: Vec<NodeId>,
}

impl TensorFunction {
    pub fn new(function: &Elementwise, device: Device) -> Result<Self, Error> {
        let walker =
            Walker::new(&function.program, device, &mut |_, node, _| unreachable!("{node:?} is not elementwise"))?;
        Ok(Self { walker, outputs: function.outputs.iter().map(|record| function.program.records[record.0]).collect() })
    }

    pub fn apply(&mut self, inputs: &[&Tensor]) -> Result<Vec<Tensor>, Error> {
        self.walker.step(&mut |_, node, _| match node {
            Node::Input(Input::Feed(index)) => Ok(vec![inputs[index].shallow_clone()]),
            _ => unreachable!("{node:?} is not elementwise"),
        })?;
        Ok(self.outputs.iter().map(|&output| self.walker.get(output).shallow_clone()).collect())
    }
}
