//! A network as a graph of linear layers, elementwise programs, slices and joins.
//!
//! The graph is all that a back end knows of a network. Its layout in memory, its file and its cost follow from it too.

mod file;
mod layout;
mod loss;
mod optimizer;
mod state_dict;

use std::sync::Arc;

pub use file::WeightsError;
pub(crate) use file::{TensorFile, write_tensors};
pub(crate) use layout::{Head, LayerId, Layout, Linear};
pub(crate) use loss::{Loss, Objective, Reduction};
pub(crate) use optimizer::{Adam, AdamState, AdamStep, StepSize};

use crate::math::activation::{sigmoid, silu_and_slope};
use crate::math::lane::Bits;
use crate::program::Elementwise;

/// The arithmetic of a trained network's matrix products. Training is always in f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Fused multiply-adds of f32.
    F32,
    /// Both factors are rounded to 16-bit integers. Only the CPU back end has it.
    Int16,
}

/// The function that a layer applies to each of its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    /// x σ(x).
    Silu,
    /// max(0, x).
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// Its value and its derivative.
    #[inline(always)]
    pub(crate) fn value_and_slope<L: Bits>(self, x: L) -> (L, L) {
        let one = x.constant(1.0);
        match self {
            Self::Silu => silu_and_slope(x),
            Self::Relu => (x.max(x.constant(0.0)), one.masked(x.constant(0.0).lt(x))),
            Self::Tanh => {
                let value = sigmoid(x * 2.0) * 2.0 - one;
                (value, one - value * value)
            }
        }
    }
}

/// Names the result of one of a network's operators: a matrix with a row for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TensorId(pub usize);

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Input,
    /// As many of the layer's outputs as the result is wide.
    Linear {
        layer: LayerId,
        input: TensorId,
        activation: Option<Activation>,
    },
    /// The columns from `start` on.
    Slice {
        input: TensorId,
        start: usize,
    },
    /// Several tensors side by side.
    Join(Vec<TensorId>),
    /// A function of one number, applied to every element.
    Map {
        function: Arc<Elementwise>,
        input: TensorId,
    },
    /// The mean of each row, summed from left to right.
    RowMean(TensorId),
    /// The same values, through which no gradient flows.
    StopGradient(TensorId),
}

#[derive(Clone, Debug)]
pub(crate) struct Operator {
    pub operation: Operation,
    /// The columns of its result.
    pub width: usize,
}

impl Operator {
    pub fn operands(&self) -> &[TensorId] {
        match &self.operation {
            Operation::Input => &[],
            Operation::Join(parts) => parts,
            Operation::Linear { input, .. }
            | Operation::Slice { input, .. }
            | Operation::Map { input, .. }
            | Operation::RowMean(input)
            | Operation::StopGradient(input) => std::slice::from_ref(input),
        }
    }
}

/// A graph over a set of layers. Several graphs may share one [`Layout`], and so one set of parameters.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub layout: Layout,
    /// Each comes after its operands.
    pub operators: Vec<Operator>,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
}

/// A network with its parameters, under the name by which programs call it.
#[derive(Clone, Debug)]
pub(crate) struct TrainedNetwork {
    pub name: &'static str,
    pub network: Network,
    pub parameters: Arc<[f32]>,
    pub precision: Precision,
}

impl Network {
    /// A graph with no operators yet.
    pub fn new(layout: Layout) -> Self {
        Self { layout, operators: Vec::new(), inputs: Vec::new(), outputs: Vec::new() }
    }

    pub fn width(&self, tensor: TensorId) -> usize {
        self.operators[tensor.0].width
    }

    fn add(&mut self, operation: Operation, width: usize) -> TensorId {
        self.operators.push(Operator { operation, width });
        TensorId(self.operators.len() - 1)
    }

    pub fn input(&mut self, width: usize) -> TensorId {
        let input = self.add(Operation::Input, width);
        self.inputs.push(input);
        input
    }

    pub fn linear(&mut self, layer: LayerId, input: TensorId, activation: Option<Activation>) -> TensorId {
        assert_eq!(self.width(input), self.layout[layer].inputs);
        self.add(Operation::Linear { layer, input, activation }, self.layout[layer].outputs)
    }

    /// Layers one after the other, with `activation` between them.
    pub fn perceptron(&mut self, layers: &[LayerId], input: TensorId, activation: Activation) -> TensorId {
        let (&last, hidden) = layers.split_last().expect("a perceptron has a layer");
        let hidden = hidden.iter().fold(input, |input, &layer| self.linear(layer, input, Some(activation)));
        self.linear(last, hidden, None)
    }

    /// Leaves all but the first `width` outputs of a layer uncomputed. Nothing may have read it yet.
    pub fn narrow(&mut self, layer_output: TensorId, width: usize) {
        assert!(layer_output.0 + 1 == self.operators.len() && width <= self.width(layer_output));
        self.operators[layer_output.0].width = width;
    }

    pub fn slice(&mut self, input: TensorId, columns: std::ops::Range<usize>) -> TensorId {
        if columns == (0..self.width(input)) {
            return input;
        }
        self.add(Operation::Slice { input, start: columns.start }, columns.len())
    }

    pub fn join(&mut self, parts: &[TensorId]) -> TensorId {
        self.add(Operation::Join(parts.to_vec()), parts.iter().map(|&part| self.width(part)).sum())
    }

    pub fn map(&mut self, function: Arc<Elementwise>, input: TensorId) -> TensorId {
        self.add(Operation::Map { function, input }, self.width(input))
    }

    pub fn row_mean(&mut self, input: TensorId) -> TensorId {
        self.add(Operation::RowMean(input), 1)
    }

    pub fn stop_gradient(&mut self, input: TensorId) -> TensorId {
        self.add(Operation::StopGradient(input), self.width(input))
    }

    /// For each tensor, the last operator that reads it, or 0 if none does.
    pub fn last_readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.operators.len()];
        for (index, operator) in self.operators.iter().enumerate() {
            operator.operands().iter().for_each(|operand| readers[operand.0] = index);
        }
        readers
    }

    /// For each tensor, how many of its first columns a gradient from the outputs has to reach.
    pub fn gradient_widths(&self) -> Vec<usize> {
        let mut widths: Vec<usize> = Vec::with_capacity(self.operators.len());
        for operator in &self.operators {
            widths.push(match &operator.operation {
                Operation::Input | Operation::StopGradient(_) => 0,
                Operation::Linear { .. } => operator.width,
                Operation::Join(parts) => {
                    let constant_tail = parts.iter().rev().take_while(|part| widths[part.0] == 0);
                    operator.width - constant_tail.map(|&part| self.width(part)).sum::<usize>()
                }
                _ if widths[operator.operands()[0].0] == 0 => 0,
                _ => operator.width,
            });
        }
        let mut reached = vec![false; widths.len()];
        self.outputs.iter().for_each(|output| reached[output.0] = true);
        for (index, operator) in self.operators.iter().enumerate().rev() {
            if reached[index] && widths[index] > 0 {
                operator.operands().iter().for_each(|operand| reached[operand.0] = true);
            } else {
                widths[index] = 0;
            }
        }
        widths
    }

    /// The multiply-adds that one sample costs in training: the forward pass, and the gradients of weights and inputs.
    pub fn training_multiply_adds(&self) -> usize {
        let gradient_widths = self.gradient_widths();
        let cost = |(operator, &gradient_width): (&Operator, &usize)| match operator.operation {
            Operation::Linear { input, .. } => {
                self.width(input) * (operator.width + gradient_width) + gradient_widths[input.0] * gradient_width
            }
            _ => 0,
        };
        self.operators.iter().zip(&gradient_widths).map(cost).sum()
    }
}
