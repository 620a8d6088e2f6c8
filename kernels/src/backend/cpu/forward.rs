//! A network's forward pass, over a block of rows.

use super::dense::{Epilogue, Matrix, Quantised, Weights};
use super::interpreter::{BLOCK_LANES, Evaluator, Register};
use crate::math::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::network::{Activation, LayerId, Network, Operation, TensorId, TrainedNetwork};

/// The tensors of one pass.
pub(super) struct Activations {
    set: InstructionSet,
    /// A tensor that is read no more leaves its matrix to a later one of its width.
    matrices: Vec<Matrix>,
    matrix_of: Vec<usize>,
    /// For each operator that is a map, its function.
    functions: Vec<Option<Evaluator>>,
    /// The rounded input of an int16 layer.
    scratch: Quantised,
}

impl Activations {
    /// Room for `rows` rows. The inputs, the outputs and the tensors that `kept` names last through the pass.
    pub fn new(set: InstructionSet, network: &Network, rows: usize, kept: impl Fn(TensorId) -> bool) -> Self {
        let last_read = network.last_readers();
        let lasts = |tensor| network.inputs.contains(&tensor) || network.outputs.contains(&tensor) || kept(tensor);
        let mut matrices: Vec<Matrix> = Vec::new();
        let mut matrix_of: Vec<usize> = Vec::new();
        let mut free: Vec<usize> = Vec::new();
        for (index, operator) in network.operators.iter().enumerate() {
            let is_input = matches!(operator.operation, Operation::Input);
            let reusable = free.iter().rposition(|&matrix| !is_input && matrices[matrix].columns() == operator.width);
            matrix_of.push(reusable.map(|place| free.remove(place)).unwrap_or_else(|| {
                matrices.push(Matrix::zeros(rows, operator.width));
                matrices.len() - 1
            }));
            for &operand in operator.operands() {
                if last_read[operand.0] == index && !lasts(operand) && !free.contains(&matrix_of[operand.0]) {
                    free.push(matrix_of[operand.0]);
                }
            }
        }
        let functions = network.operators.iter().map(|operator| match &operator.operation {
            Operation::Map { function, .. } => Some(Evaluator::new(set, function, &[], 0)),
            _ => None,
        });
        Self { set, matrices, matrix_of, functions: functions.collect(), scratch: Quantised::default() }
    }

    pub fn get(&self, tensor: TensorId) -> &Matrix {
        &self.matrices[self.matrix_of[tensor.0]]
    }

    pub fn get_mut(&mut self, tensor: TensorId) -> &mut Matrix {
        &mut self.matrices[self.matrix_of[tensor.0]]
    }

    /// Passes the first `rows` rows of the inputs through the network. A layer that has a matrix in `slopes`, at the
    /// index of its operator, leaves its activation's derivatives there.
    pub fn forward<'w>(
        &mut self,
        network: &Network,
        weights: impl Fn(LayerId) -> &'w Weights,
        rows: usize,
        slopes: &mut [Option<Matrix>],
    ) {
        let set = self.set;
        for (index, operator) in network.operators.iter().enumerate() {
            let mut out = std::mem::take(self.get_mut(TensorId(index)));
            let tensor = |tensor: TensorId| &self.matrices[self.matrix_of[tensor.0]];
            match operator.operation {
                Operation::Input => {}
                Operation::Linear { layer, input, activation } => {
                    let slopes = slopes.get_mut(index).and_then(Option::as_mut);
                    let mut apply = |out: &mut Matrix, epilogue: Epilogue| {
                        weights(layer).apply(set, rows, tensor(input), out, epilogue, &mut self.scratch);
                    };
                    match (activation, slopes) {
                        (None, _) => apply(&mut out, Epilogue::Store),
                        (Some(Activation::Silu), None) => apply(&mut out, Epilogue::Silu),
                        (Some(Activation::Silu), Some(slopes)) => apply(&mut out, Epilogue::SiluAndSlope(slopes)),
                        (Some(activation), slopes) => {
                            apply(&mut out, Epilogue::Store);
                            with_isa!(set, simd => activate(simd, activation, rows, &mut out, slopes));
                        }
                    }
                }
                Operation::Slice { input, start } => {
                    out.copy_columns(set, rows, 0, tensor(input), start..start + operator.width)
                }
                Operation::StopGradient(input) => out.copy_columns(set, rows, 0, tensor(input), 0..operator.width),
                Operation::Join(ref parts) => {
                    let mut first = 0;
                    for &part in parts {
                        out.copy_columns(set, rows, first, tensor(part), 0..network.width(part));
                        first += network.width(part);
                    }
                }
                Operation::Map { input, .. } => {
                    let function = self.functions[index].as_mut().expect("a map has its function");
                    function.map(rows, &[tensor(input)], &mut [&mut out]);
                }
                Operation::RowMean(input) => {
                    let width = network.width(input);
                    for row in 0..rows {
                        out.row_mut(row)[0] = tensor(input).row(row)[..width].iter().sum::<f32>() / width as f32;
                    }
                }
            }
            *self.get_mut(TensorId(index)) = out;
        }
    }
}

/// Applies an activation that the matrix product does not apply itself.
fn activate<S: Isa>(
    simd: S,
    activation: Activation,
    rows: usize,
    values: &mut Matrix,
    mut slopes: Option<&mut Matrix>,
) {
    simd.compiled(
        #[inline(always)]
        || {
            for row in 0..rows {
                for column in (0..values.columns()).step_by(F32s::<S>::LANES) {
                    let place = &mut values.row_mut(row)[column..];
                    let (value, slope) = activation.value_and_slope(F32s::load(simd, place));
                    value.store(place);
                    if let Some(slopes) = &mut slopes {
                        slope.store(&mut slopes.row_mut(row)[column..]);
                    }
                }
            }
        },
    );
}

/// A trained network with its weights laid out for the matrix product. Threads can share it.
pub(crate) struct PackedNetwork<'a> {
    set: InstructionSet,
    network: &'a Network,
    /// One for each layer that the graph uses.
    weights: Vec<Option<Weights>>,
}

impl<'a> PackedNetwork<'a> {
    pub fn new(set: InstructionSet, trained: &'a TrainedNetwork) -> Self {
        let TrainedNetwork { network, parameters, precision, .. } = trained;
        let mut weights: Vec<Option<Weights>> = network.layout.layers.iter().map(|_| None).collect();
        for operator in &network.operators {
            if let Operation::Linear { layer, .. } = operator.operation {
                let pack = || Matrix::of_layer(&network.layout[layer], operator.width, parameters);
                weights[layer.0].get_or_insert_with(|| Weights::new(set, pack(), *precision));
            }
        }
        Self { set, network, weights }
    }
}

/// One thread's passes through a [`PackedNetwork`].
pub(crate) struct Inference<'a> {
    packed: &'a PackedNetwork<'a>,
    activations: Activations,
}

impl<'a> Inference<'a> {
    /// The most rows of a pass: whole tiles of the product, and few enough to stay in the second-level cache.
    pub(super) const ROWS: usize = 144;

    pub fn new(packed: &'a PackedNetwork) -> Self {
        Self { packed, activations: Activations::new(packed.set, packed.network, Self::ROWS, |_| false) }
    }

    /// Fills the inputs' rows from `first_row` on with the given lanes of each of their columns.
    pub(super) fn gather<'c>(
        &mut self,
        first_row: usize,
        lanes: &[u8],
        mut columns: impl Iterator<Item = &'c [f32; BLOCK_LANES]>,
    ) {
        for &input in &self.packed.network.inputs {
            let matrix = self.activations.get_mut(input);
            for (column, values) in (0..matrix.columns()).zip(&mut columns) {
                let places = matrix.column_mut(first_row, column);
                lanes.iter().zip(places).for_each(|(&lane, place)| *place = values[usize::from(lane) % BLOCK_LANES]);
            }
        }
    }

    pub(super) fn forward(&mut self, rows: usize) {
        let weights = |layer: LayerId| self.packed.weights[layer.0].as_ref().expect("a layer in use is packed");
        self.activations.forward(self.packed.network, weights, rows, &mut []);
    }

    /// Copies the outputs' rows from `first_row` on to the given lanes. The first columns go to `targets`.
    pub(super) fn scatter(&self, first_row: usize, lanes: &[u8], registers: &mut [Register], mut targets: &[usize]) {
        for &output in &self.packed.network.outputs {
            let matrix = self.activations.get(output);
            let own = targets.split_off(..matrix.columns().min(targets.len())).unwrap_or_default();
            for (&lane, row) in lanes.iter().zip(matrix.values()[first_row * matrix.stride()..].chunks(matrix.stride()))
            {
                for (&target, &value) in own.iter().zip(row) {
                    registers[target].lanes_mut()[usize::from(lane) % BLOCK_LANES] = value;
                }
            }
        }
    }

    /// Each output for `count` samples, row by row, from each input in the same form.
    pub fn evaluate(&mut self, count: usize, inputs: &[&[f32]]) -> Vec<Vec<f32>> {
        let network = self.packed.network;
        let mut outputs = vec![Vec::new(); network.outputs.len()];
        for first in (0..count).step_by(Self::ROWS) {
            let rows = Self::ROWS.min(count - first);
            for (&input, values) in network.inputs.iter().zip(inputs) {
                let width = network.width(input);
                for row in 0..rows {
                    self.activations.get_mut(input).row_mut(row)[..width]
                        .copy_from_slice(&values[(first + row) * width..][..width]);
                }
            }
            self.forward(rows);
            for (&output, values) in network.outputs.iter().zip(&mut outputs) {
                (0..rows)
                    .for_each(|row| values.extend(&self.activations.get(output).row(row)[..network.width(output)]));
            }
        }
        outputs
    }
}
