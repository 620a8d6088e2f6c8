//! Running a program without memory or networks, one block at a time, for callers that make very many small calls.

use super::{BLOCK_LANES, Block, Bytecode, STRIP_LANES, STRIPS, StepContext};
use crate::backend::cpu::dense::Matrix;
use crate::math::simd::InstructionSet;
use crate::program::{Elementwise, Input, Record};

/// An [`Elementwise`] function, ready to run.
pub(crate) struct Evaluator {
    set: InstructionSet,
    code: Bytecode,
    block: Block,
    context: StepContext<'static>,
    /// The register of each input that the function reads.
    inputs: Vec<Option<usize>>,
    outputs: Vec<Record>,
}

impl Evaluator {
    /// `constants` and `seed` serve a function that has constants or draws.
    pub fn new(set: InstructionSet, function: &Elementwise, constants: &[f32], seed: u64) -> Self {
        let code = Bytecode::new(&function.program, constants, 0);
        let mut inputs = Vec::new();
        for &(input, register) in &code.inputs {
            let Input::Feed(index) = input else { unreachable!("an elementwise function reads feeds alone") };
            inputs.resize(inputs.len().max(index + 1), None);
            inputs[index] = Some(register);
        }
        let context = StepContext { seed, recording: true, ..StepContext::default() };
        let mut block = Block::new(&code, STRIPS, 1);
        code.start(set, &mut block, &context);
        Self { set, code, block, context, inputs, outputs: function.outputs.clone() }
    }

    /// Gives an input the same value in every lane.
    pub fn fill(&mut self, input: usize, value: f32) {
        if let Some(&Some(register)) = self.inputs.get(input) {
            *self.block.registers[register].lanes_mut() = [value; BLOCK_LANES];
        }
    }

    /// The outputs for one set of `inputs`, with the draws of `episode`.
    pub fn evaluate(&mut self, episode: u32, inputs: impl IntoIterator<Item = f32>) -> impl Iterator<Item = f32> {
        self.block.episodes.lanes_mut()[0] = f32::from_bits(episode);
        inputs.into_iter().enumerate().for_each(|(input, value)| self.fill(input, value));
        self.run();
        self.outputs.iter().map(|output| self.block.records[output.0][0][0][0])
    }

    fn run(&mut self) {
        self.block.clear_records();
        self.code.run_phase(self.set, 0, &mut self.block, &self.context);
    }

    /// Applies the function to each element of the first `rows` rows of matrices of one width. Inputs past those of
    /// `inputs` keep what they were [filled](Self::fill) with.
    pub(in crate::backend::cpu) fn map(&mut self, rows: usize, inputs: &[&Matrix], outputs: &mut [&mut Matrix]) {
        let columns = inputs[0].columns();
        for column in (0..columns).step_by(STRIP_LANES) {
            for first_row in (0..rows).step_by(STRIPS) {
                let rows = first_row..rows.min(first_row + STRIPS);
                for (matrix, register) in inputs.iter().zip(&self.inputs) {
                    let Some(register) = *register else { continue };
                    for (strip, row) in self.block.registers[register].0.iter_mut().zip(rows.clone()) {
                        strip.copy_from_slice(&matrix.row(row)[column..][..STRIP_LANES]);
                    }
                }
                self.run();
                for (matrix, output) in outputs.iter_mut().zip(&self.outputs) {
                    for (strip, row) in self.block.records[output.0].iter().zip(rows.clone()) {
                        matrix.row_mut(row)[column..][..STRIP_LANES].copy_from_slice(&strip[0]);
                    }
                }
            }
        }
        outputs.iter_mut().for_each(|matrix| matrix.clear_padding(rows));
    }
}
