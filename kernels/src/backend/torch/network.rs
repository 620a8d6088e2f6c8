//! A network's graph on tensors, for a stack of parameter sets. Every tensor has the stack as its first dimension.

use tch::{Kind, Tensor};

use super::walker::TensorFunction;
use crate::Error;
use crate::network::{Activation, Network, Operation, TensorId};

pub(super) struct StackedNetwork {
    network: Network,
    /// For each layer, its weights (stack, outputs, inputs) and then its biases (stack, 1, outputs).
    pub parameters: Vec<Tensor>,
    /// For each operator that is a map, its function.
    functions: Vec<Option<TensorFunction>>,
    /// For each operator, whether a gradient can reach it.
    trained: Vec<bool>,
    /// For each operator, the last one that reads it.
    last_reader: Vec<usize>,
}

impl StackedNetwork {
    /// With views of `parameters`, which has a row for each member of the stack.
    pub fn new(network: &Network, parameters: &Tensor) -> Result<Self, Error> {
        let mut views = Vec::new();
        for layer in &network.layout.layers {
            let [outputs, inputs] = [layer.outputs, layer.inputs].map(|size| size as i64);
            for (place, size) in [(layer.weights(), [-1, outputs, inputs]), (layer.biases(), [-1, 1, outputs])] {
                views.push(parameters.f_narrow(1, place.start as i64, place.len() as i64)?.f_view(size)?);
            }
        }
        let functions = network.operators.iter().map(|operator| match &operator.operation {
            Operation::Map { function, .. } => TensorFunction::new(function, parameters.device()).map(Some),
            _ => Ok(None),
        });
        Ok(Self {
            network: network.clone(),
            parameters: views,
            functions: functions.collect::<Result<_, _>>()?,
            trained: network.gradient_widths().iter().map(|&width| width > 0).collect(),
            last_reader: network.last_readers(),
        })
    }

    /// The network's outputs, from rows that hold the columns of all its inputs. Other tensors are not kept.
    pub fn forward(&mut self, rows: &Tensor) -> Result<impl Fn(TensorId) -> Tensor + use<>, Error> {
        let network = &self.network;
        let widths: Vec<i64> = network.inputs.iter().map(|&input| network.width(input) as i64).collect();
        let mut inputs = rows.f_split_with_sizes(widths, 2)?.into_iter();
        let mut values: Vec<Tensor> = Vec::new();
        for (index, operator) in network.operators.iter().enumerate() {
            let _no_gradient = (!self.trained[index]).then(tch::no_grad_guard);
            let value = |tensor: &TensorId| &values[tensor.0];
            let width = operator.width as i64;
            let result = match &operator.operation {
                Operation::Input => inputs.next().expect("a part of the rows for each input"),
                Operation::Linear { layer, input, activation } => {
                    let mut weights = self.parameters[2 * layer.0].f_transpose(1, 2)?;
                    let mut biases = self.parameters[2 * layer.0 + 1].shallow_clone();
                    if operator.width < network.layout[*layer].outputs {
                        weights = weights.f_narrow(2, 0, width)?;
                        biases = biases.f_narrow(2, 0, width)?;
                    }
                    let mut sums = biases.f_baddbmm(value(input), &weights, 1.0, 1.0)?;
                    match activation {
                        None => sums,
                        Some(Activation::Silu) if sums.requires_grad() => sums.f_silu()?,
                        Some(Activation::Silu) => sums.f_silu_()?,
                        Some(Activation::Relu) => sums.f_relu_()?,
                        Some(Activation::Tanh) => sums.f_tanh_()?,
                    }
                }
                Operation::Slice { input, start } => value(input).f_narrow(2, *start as i64, width)?,
                Operation::Join(parts) => Tensor::f_cat(&parts.iter().map(value).collect::<Vec<_>>(), 2)?,
                Operation::Map { input, .. } => {
                    self.functions[index].as_mut().expect("a map has its function").apply(&[value(input)])?.remove(0)
                }
                Operation::RowMean(input) => value(input).f_mean_dim(2, true, Kind::Float)?,
                Operation::StopGradient(input) => value(input).f_detach()?,
            };
            for operand in operator.operands() {
                if self.last_reader[operand.0] == index && !network.outputs.contains(operand) {
                    values[operand.0] = Tensor::new();
                }
            }
            values.push(result);
        }
        Ok(move |tensor: TensorId| values[tensor.0].shallow_clone())
    }
}
