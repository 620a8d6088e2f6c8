//! A network in training: the forward pass, the backward pass over its graph, and the optimizer's update.
//!
//! There is no tape, and an update allocates no matrix.

use super::dense::{Epilogue, Matrix, Start, TrainedLayer};
use super::forward::Activations;
use crate::math::simd::InstructionSet;
use crate::network::{Adam, AdamState, AdamStep, Network, Operation, StepSize, TensorId};

pub(crate) struct Backpropagation {
    set: InstructionSet,
    network: Network,
    layers: Vec<TrainedLayer>,
    pub(super) activations: Activations,
    /// The gradient at each tensor that one reaches. That of a layer with an activation is taken before the activation,
    /// and holds the activation's slopes between the two passes.
    pub(super) gradients: Vec<Option<Matrix>>,
}

impl Backpropagation {
    /// Room for passes of `rows` rows.
    ///
    /// # Panics
    ///
    /// Unless each layer is trained in one place, and each activation in training is read by one layer alone.
    pub fn new(set: InstructionSet, network: Network, state: &AdamState<Vec<f32>>, rows: usize) -> Self {
        let widths = network.gradient_widths();
        let mut inputs_of_layers = vec![None; network.layout.layers.len()];
        for (index, operator) in network.operators.iter().enumerate().filter(|&(index, _)| widths[index] > 0) {
            let Operation::Linear { layer, input, activation } = operator.operation else { continue };
            assert!(inputs_of_layers[layer.0].replace(input).is_none(), "a layer is trained in one place");
            let readers: Vec<_> =
                network.operators.iter().filter(|other| other.operands().contains(&TensorId(index))).collect();
            let read_by_one_layer =
                matches!(readers[..], [reader] if matches!(reader.operation, Operation::Linear { .. }));
            assert!(activation.is_none() || read_by_one_layer, "an activation is read by one layer");
        }
        let layers = network.layout.layers.iter().zip(&inputs_of_layers);
        let layers =
            layers.map(|(layer, input)| TrainedLayer::new(set, layer, state, input.map_or(0, |input| widths[input.0])));
        Self {
            set,
            layers: layers.collect(),
            activations: Activations::new(set, &network, rows, |tensor| inputs_of_layers.contains(&Some(tensor))),
            gradients: widths.iter().map(|&width| (width > 0).then(|| Matrix::zeros(rows, width))).collect(),
            network,
        }
    }

    /// Makes `values` one row of the inputs.
    #[inline]
    pub fn set_inputs(&mut self, row: usize, mut values: &[f32]) {
        for &input in &self.network.inputs {
            let own = values.split_off(..self.network.width(input)).expect("a value for each column");
            self.activations.get_mut(input).row_mut(row)[..own.len()].copy_from_slice(own);
        }
    }

    pub fn forward(&mut self, rows: usize) {
        self.activations.forward(&self.network, |layer| &self.layers[layer.0].weights, rows, &mut self.gradients);
    }

    /// One row of the first output.
    pub fn output(&self, row: usize) -> &[f32] {
        self.activations.get(self.network.outputs[0]).row(row)
    }

    /// One row of the gradient at the first output, for the caller to fill in.
    pub fn output_gradient(&mut self, row: usize) -> &mut [f32] {
        self.gradients[self.network.outputs[0].0].as_mut().expect("the output is trained").row_mut(row)
    }

    /// From the gradients at the outputs to those of the parameters, which are replaced or, with `accumulate`, added to.
    pub fn backward(&mut self, rows: usize, accumulate: bool) {
        let set = self.set;
        let operators = &self.network.operators;
        let mut written = vec![false; operators.len()];
        self.network.outputs.iter().for_each(|output| written[output.0] = true);
        for (index, operator) in operators.iter().enumerate().rev() {
            let (earlier, [Some(gradient), ..]) = self.gradients.split_at_mut(index) else { continue };
            if let Operation::Linear { layer, input, .. } = operator.operation {
                let start = if accumulate { Start::Output } else { Start::Zero };
                self.layers[layer.0].accumulate(set, rows, self.activations.get(input), gradient, start);
            }
            let mut first_column = 0;
            for &operand in operator.operands() {
                let columns = first_column..first_column + self.network.width(operand);
                first_column = columns.end;
                let Some(at_operand) = &mut earlier[operand.0] else { continue };
                let adds = std::mem::replace(&mut written[operand.0], true);
                if !adds && !matches!(operator.operation, Operation::Linear { .. }) {
                    at_operand.values_mut().fill(0.0);
                }
                match operator.operation {
                    Operation::Linear { layer, .. } => {
                        let activated =
                            matches!(operators[operand.0].operation, Operation::Linear { activation: Some(_), .. });
                        let epilogue = if activated { Epilogue::Scale } else { Epilogue::Store };
                        let start = if adds { Start::Output } else { Start::Zero };
                        self.layers[layer.0].pass_back(set, rows, gradient, start, at_operand, epilogue);
                    }
                    Operation::Slice { start, .. } => {
                        at_operand.add_columns(set, rows, start, gradient, 0..operator.width)
                    }
                    Operation::Join(_) => at_operand.add_columns(set, rows, 0, gradient, columns),
                    ref other => unreachable!("no gradient flows through {other:?}"),
                }
            }
        }
    }

    /// Clips the gradient of all layers together, and updates them.
    pub fn update(&mut self, optimizer: &Adam, size: StepSize) {
        let norm = self.layers.iter().map(|layer| layer.gradient_squares(self.set)).sum::<f64>().sqrt();
        let step = AdamStep {
            clip: optimizer.clip(norm),
            weight_decay: optimizer.weight_decay as f32,
            epsilon: optimizer.epsilon as f32,
            rate: size.rate,
            debias: size.debias,
        };
        // The first layers last, so that they are still in cache when the next forward pass begins.
        self.layers.iter_mut().rev().for_each(|layer| layer.update(self.set, step));
    }

    pub fn state(&self) -> AdamState<Vec<f32>> {
        let mut state = AdamState::initial(Vec::new());
        self.layers.iter().for_each(|layer| layer.append_state(&mut state));
        state
    }
}
