//! The interpreter's loop.
#![allow(unsafe_code, reason = "registers are checked once a phase, not in each instruction")]

use super::bytecode::{Instruction, Opcode, Phase};
use super::{BLOCK_LANES, Block, Bytecode, Register, STRIP_LANES, STRIPS};
use crate::math::lane::{Bits, Lane};
use crate::math::random::{Stream, normal};
use crate::math::simd::{F32s, InstructionSet, Isa, with_isa};
use crate::math::{activation, elementary};

/// What instructions read beside their block.
#[derive(Clone, Copy, Default)]
pub(in crate::backend::cpu) struct StepContext<'a> {
    pub seed: u64,
    pub step: usize,
    pub recording: bool,
    /// The tables of each strip's job. A strip without a job has none.
    pub tables: [&'a [Vec<f32>]; STRIPS],
}

impl Bytecode {
    /// Computes what is the same at every step, and gives the states their first values.
    pub fn start(&self, set: InstructionSet, block: &mut Block, context: &StepContext) {
        self.execute(set, &self.prologue, block, context);
    }

    /// Runs the instructions of one phase of a step.
    pub fn run_phase(&self, set: InstructionSet, phase: usize, block: &mut Block, context: &StepContext) {
        self.execute(set, &self.phases[phase], block, context);
    }

    fn execute(&self, set: InstructionSet, phase: &Phase, block: &mut Block, context: &StepContext) {
        assert!(block.registers.len() >= self.registers);
        // SAFETY: the phase is one of this bytecode's, so it names no register past those of the block.
        with_isa!(set, simd => unsafe { execute(simd, &phase.instructions, block, context) });
    }
}

/// # Safety
/// The block must have every register that an instruction names.
#[inline(never)]
unsafe fn execute<S: Isa>(simd: S, instructions: &[Instruction], block: &mut Block, context: &StepContext) {
    simd.compiled(
        #[inline(always)]
        || {
            for instruction in instructions {
                // SAFETY: as the caller has promised.
                unsafe { dispatch(simd, instruction, block, context) };
            }
        },
    );
}

/// # Safety
/// As for [`execute`].
#[inline(always)]
unsafe fn dispatch<S: Isa>(simd: S, instruction: &Instruction, block: &mut Block, context: &StepContext) {
    let first: *mut f32 = block.registers.as_mut_ptr().cast();
    let immediate = instruction.immediate;
    // SAFETY: each offset is that of a register, which is aligned and has `BLOCK_LANES` numbers. Results may be
    // operands too, so registers are read and written through pointers, a vector or a whole register at a time.
    unsafe {
        let register = |slot: usize| first.add(instruction.offsets[slot] as usize);
        // For each vector: loads the operands, which follow the results, and stores what `$formula` makes of them.
        macro_rules! each {
            ([$($result:literal),*] = |$at:ident $(, $operand:ident: $slot:literal)*| $formula:expr) => {{
                let results = [$(register($result)),*];
                $(let $operand = register($slot);)*
                for $at in (0..BLOCK_LANES).step_by(F32s::<S>::LANES) {
                    $(let $operand = F32s(simd, *$operand.add($at).cast());)*
                    let values = $formula;
                    $(*results[$result].add($at).cast() = values[$result].1;)*
                }
            }};
            (|$($operand:ident: $slot:literal),*| $formula:expr) => {
                each!([0] = |_at $(, $operand: $slot)*| [$formula])
            };
        }
        match instruction.opcode {
            Opcode::Splat => *register(0).cast() = Register([[f32::from_bits(immediate); STRIP_LANES]; STRIPS]),
            Opcode::Step => *register(0).cast() = Register([[context.step as f32; STRIP_LANES]; STRIPS]),
            Opcode::Copy => each!(|a: 1| a),
            Opcode::Add => each!(|a: 1, b: 2| a + b),
            Opcode::Sub => each!(|a: 1, b: 2| a - b),
            Opcode::Mul => each!(|a: 1, b: 2| a * b),
            Opcode::Div => each!(|a: 1, b: 2| a / b),
            Opcode::Min => each!(|a: 1, b: 2| a.min(b)),
            Opcode::Max => each!(|a: 1, b: 2| a.max(b)),
            Opcode::Lt => each!(|a: 1, b: 2| ones(a).masked(a.lt(b))),
            Opcode::Le => each!(|a: 1, b: 2| ones(a).masked(a.le(b))),
            Opcode::And => each!(|a: 1, b: 2| a.and(b)),
            Opcode::AndNot => each!(|a: 1, b: 2| a.and(b.xor(ones(b)))),
            Opcode::Or => each!(|a: 1, b: 2| a.or(b)),
            Opcode::Not => each!(|a: 1| a.xor(ones(a))),
            Opcode::Select => each!(|mask: 1, yes: 2, no: 3| yes.xor(no).and(mask).xor(no)),
            Opcode::Offset => each!(|a: 1| a + f32::from_bits(immediate)),
            Opcode::Scale => each!(|a: 1| a * f32::from_bits(immediate)),
            Opcode::MulThenAdd => each!(|a: 1, b: 2, c: 3| a * b + c),
            Opcode::ScaleThenAdd => each!(|a: 1, b: 2| a * f32::from_bits(immediate) + b),
            Opcode::SquaredDifferenceThenAdd => each!(|a: 1, b: 2, c: 3| (a - b) * (a - b) + c),
            Opcode::MaxThenMin => each!(|a: 1, b: 2, c: 3| a.max(b).min(c)),
            Opcode::MulAdd => each!(|a: 1, b: 2, c: 3| a.mul_add(b, c)),
            Opcode::Abs => each!(|a: 1| a.abs()),
            Opcode::Sqrt => each!(|a: 1| a.sqrt()),
            Opcode::Floor => each!(|a: 1| F32s(simd, simd.floor(a.1))),
            Opcode::SinTurns => each!(|a: 1| elementary::sin_turns(a)),
            Opcode::Sin => each!(|a: 1| elementary::sin(a)),
            Opcode::Cos => each!(|a: 1| elementary::cos(a)),
            Opcode::Exp => each!(|a: 1| elementary::exp(a)),
            Opcode::Ln => each!(|a: 1| elementary::ln(a)),
            Opcode::Tanh => each!(|a: 1| elementary::tanh(a)),
            Opcode::Atan => each!(|a: 1| elementary::atan_of_fraction(a)),
            Opcode::FastExp => each!(|a: 1| activation::fast_exp(a)),
            Opcode::Sigmoid => each!(|a: 1| activation::sigmoid(a)),
            Opcode::Uniform(purpose) => each!([0, 1, 2, 3] = |at, position: 4| {
                let episodes = F32s::load(simd, &block.episodes.lanes()[at..]).to_bits();
                Stream { seed: context.seed, purpose }.uniform(simd, episodes, position.to_integers(), immediate)
            }),
            Opcode::Normal => each!([0, 1] = |_at, first: 2, second: 3| normal(first, second)),
            Opcode::LookUp => {
                let mut entries: Register = *register(1).cast();
                for (strip, tables) in entries.0.iter_mut().zip(context.tables) {
                    strip.iter_mut().for_each(|entry| *entry = look_up(tables, immediate, *entry as u32 as usize));
                }
                *register(0).cast() = entries;
            }
            Opcode::LookUpStep => {
                for (strip, tables) in context.tables.into_iter().enumerate() {
                    *register(0).add(strip * STRIP_LANES).cast() =
                        [look_up(tables, immediate, context.step); STRIP_LANES];
                }
            }
            Opcode::Delay => {
                let line = &mut block.delays[immediate as usize];
                let place = context.step % line.len();
                *register(0).cast() = std::mem::replace(&mut line[place], *register(1).cast());
            }
            Opcode::Sum => {
                let values: &[u32; BLOCK_LANES] = &*register(0).cast();
                let mask: &[u32; BLOCK_LANES] = &*register(1).cast();
                add_masked(&mut block.sums[immediate as usize].0, values, mask);
            }
            Opcode::Record if context.recording => {
                let values: &Register = &*register(0).cast();
                for (steps, strip) in block.records[immediate as usize].iter_mut().zip(&values.0) {
                    steps.push(*strip);
                }
            }
            Opcode::Record => {}
        }
    }
}

/// The bit pattern of a condition that holds.
#[inline(always)]
fn ones<L: Lane>(like: L) -> L {
    like.constant(f32::from_bits(u32::MAX))
}

#[inline(always)]
fn look_up(tables: &[Vec<f32>], table: u32, index: usize) -> f32 {
    tables.get(table as usize).map_or(0.0, |table| table[index.min(table.len() - 1)])
}

#[inline(always)]
fn add_masked(sums: &mut [f64; BLOCK_LANES], values: &[u32; BLOCK_LANES], mask: &[u32; BLOCK_LANES]) {
    for ((sum, value), mask) in sums.iter_mut().zip(values).zip(mask) {
        *sum += f64::from(f32::from_bits(value & mask));
    }
}
