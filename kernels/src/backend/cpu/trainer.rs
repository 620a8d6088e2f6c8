//! Training on an objective: batches pass through the network and its losses in blocks of rows.

use super::backward::Backpropagation;
use super::dense::{ColumnSums, Matrix};
use super::interpreter::Evaluator;
use crate::Error;
use crate::backend::{Dataset, Member, Trainer, Update, UpdateChunk};
use crate::math::simd::InstructionSet;
use crate::network::{Adam, AdamState, Loss, Objective, Reduction};

/// A batch passes through in blocks of this many rows, so that their activations stay in cache. The loss is summed block
/// by block, so its bits depend on this number.
const BLOCK_ROWS: usize = 96;

/// Trains its members one after another.
pub(super) struct CpuTrainer(Vec<Trainee>);

/// One network in training.
struct Trainee {
    set: InstructionSet,
    optimizer: Adam,
    passes: Backpropagation,
    losses: Vec<CompiledLoss>,
}

struct CompiledLoss {
    loss: Loss,
    function: Evaluator,
    /// The loss of each element.
    elements: Matrix,
}

impl CpuTrainer {
    pub fn new(set: InstructionSet, objective: &Objective, members: Vec<Member>) -> Self {
        let compile = |loss: &Loss| CompiledLoss {
            loss: loss.clone(),
            function: Evaluator::new(set, &loss.function, &[], 0),
            elements: Matrix::zeros(BLOCK_ROWS, objective.network.width(loss.target)),
        };
        let trainee = |member: Member| Trainee {
            set,
            optimizer: member.optimizer,
            passes: Backpropagation::new(set, objective.network.clone(), &member.state, BLOCK_ROWS),
            losses: objective.losses.iter().map(compile).collect(),
        };
        Self(members.into_iter().map(trainee).collect())
    }
}

impl Trainee {
    /// The forward pass of a block. Gives its share of the mean loss of `batch` rows, and leaves that loss's gradients.
    fn forward(&mut self, data: &Dataset, rows: &[u32], batch: usize) -> f64 {
        // Shuffled rows miss the cache. Read all at once, they are waited for together.
        let ends =
            rows.iter().map(|&row| data.row(row as usize)).map(|row| row[0].to_bits() ^ row[row.len() - 1].to_bits());
        std::hint::black_box(ends.fold(0, |all, bits| all ^ bits));
        for (place, &row) in rows.iter().enumerate() {
            self.passes.set_inputs(place, data.row(row as usize));
        }
        self.passes.forward(rows.len());
        self.losses.iter_mut().map(|loss| loss.evaluate(self.set, &mut self.passes, rows.len(), batch)).sum()
    }

    /// Makes some updates, and gives the loss of each batch before its update.
    fn update(&mut self, UpdateChunk { data, updates }: &UpdateChunk) -> Vec<f64> {
        let update = |update: &Update| {
            let mut loss = 0.0;
            for (index, block) in update.rows.chunks(BLOCK_ROWS).enumerate() {
                loss += self.forward(data, block, update.rows.len());
                self.passes.backward(block.len(), index > 0);
            }
            self.passes.update(&self.optimizer, update.size);
            loss
        };
        updates.iter().map(update).collect()
    }
}

impl CompiledLoss {
    /// The share of `rows` rows in the loss of `batch`. The gradients go to the predictions.
    fn evaluate(&mut self, set: InstructionSet, passes: &mut Backpropagation, rows: usize, batch: usize) -> f64 {
        let Loss { predictions, target, reduction, weight, .. } = &self.loss;
        let count = batch as f64 * self.elements.columns() as f64;
        let inputs: Vec<&Matrix> =
            predictions.iter().chain([target]).map(|&tensor| passes.activations.get(tensor)).collect();
        let mut gradients: Vec<Matrix> = predictions
            .iter()
            .map(|tensor| passes.gradients[tensor.0].take().expect("a prediction is trained"))
            .collect();
        let mut outputs: Vec<&mut Matrix> = [&mut self.elements].into_iter().chain(&mut gradients).collect();
        self.function.fill(inputs.len(), (1.0 / count) as f32);
        self.function.map(rows, &inputs, &mut outputs);
        for (tensor, gradient) in predictions.iter().zip(gradients) {
            passes.gradients[tensor.0] = Some(gradient);
        }
        let total = match reduction {
            Reduction::Sum => ColumnSums::of_values(&self.elements, rows),
            Reduction::SumOfSquares => ColumnSums::of_squares(set, &self.elements, rows),
        };
        total.total() * weight / count
    }
}

impl Trainer for CpuTrainer {
    fn update(&mut self, chunks: &[UpdateChunk]) -> Result<Vec<Vec<f64>>, Error> {
        Ok(self.0.iter_mut().zip(chunks).map(|(trainee, chunk)| trainee.update(chunk)).collect())
    }

    fn loss(&mut self, member: usize, data: &Dataset) -> Result<f64, Error> {
        let rows: Vec<u32> = (0..data.len() as u32).collect();
        Ok(rows.chunks(BLOCK_ROWS).map(|block| self.0[member].forward(data, block, rows.len())).sum())
    }

    fn state(&self, member: usize) -> Result<AdamState<Vec<f32>>, Error> {
        Ok(self.0[member].passes.state())
    }
}
