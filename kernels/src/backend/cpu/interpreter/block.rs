//! The memory of one block of lanes.

use bytemuck::{Pod, Zeroable};

use super::Bytecode;
use crate::math::simd::MAX_LANES;

/// The lanes of a strip: consecutive episodes of one job.
pub(in crate::backend::cpu) const STRIP_LANES: usize = MAX_LANES;
/// The strips of a block, which may belong to different jobs.
pub(in crate::backend::cpu) const STRIPS: usize = 4;
pub(in crate::backend::cpu) const BLOCK_LANES: usize = STRIPS * STRIP_LANES;

/// One number in each lane of a strip.
pub(in crate::backend::cpu) type Line = [f32; STRIP_LANES];

/// One number in each lane of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(in crate::backend::cpu) struct Register(pub [Line; STRIPS]);

impl Register {
    #[inline(always)]
    pub fn lanes(&self) -> &[f32; BLOCK_LANES] {
        bytemuck::cast_ref(&self.0)
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [f32; BLOCK_LANES] {
        bytemuck::cast_mut(&mut self.0)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(in crate::backend::cpu) struct Sums(pub [f64; BLOCK_LANES]);

pub(in crate::backend::cpu) struct Block {
    pub registers: Vec<Register>,
    /// The number of each lane's episode, as a bit pattern.
    pub episodes: Register,
    pub sums: Vec<Sums>,
    /// For each record and each strip in use, its lanes at each step.
    pub records: Vec<Vec<Vec<Line>>>,
    /// Each is a ring, in which the number of the step says where to read and write.
    pub(super) delays: Vec<Vec<Register>>,
}

impl Block {
    /// All zeros, with room to record `steps` steps of the first `strips` strips.
    pub fn new(code: &Bytecode, strips: usize, steps: usize) -> Self {
        let zeros = |count| vec![Register::zeroed(); count];
        Self {
            registers: zeros(code.registers),
            episodes: Register::zeroed(),
            sums: vec![Sums::zeroed(); code.sums],
            records: (0..code.records).map(|_| (0..strips).map(|_| Vec::with_capacity(steps)).collect()).collect(),
            delays: code.delays.iter().copied().map(zeros).collect(),
        }
    }

    pub fn clear_records(&mut self) {
        self.records.iter_mut().flatten().for_each(Vec::clear);
    }
}
