//! The instructions that a program is lowered to.

use crate::math::random::Purpose;
use crate::program::Input;

/// What an instruction does. a, b and c are its operands, and k is its immediate. A condition is all ones or all zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Opcode {
    /// The bit pattern k.
    Splat,
    Step,
    Copy,
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Lt,
    Le,
    And,
    /// a and not b.
    AndNot,
    Or,
    Not,
    Select,
    /// a + k.
    Offset,
    /// a · k.
    Scale,
    /// a · b + c, rounded twice. It saves a dispatch and a trip through memory, and changes no bit.
    MulThenAdd,
    /// a · k + b, rounded twice.
    ScaleThenAdd,
    /// (a − b)² + c, rounded three times.
    SquaredDifferenceThenAdd,
    /// The smaller of c and the larger of a and b.
    MaxThenMin,
    /// a · b + c, rounded once.
    MulAdd,
    Abs,
    Sqrt,
    Floor,
    SinTurns,
    Sin,
    Cos,
    Exp,
    Ln,
    Tanh,
    Atan,
    FastExp,
    Sigmoid,
    /// Four draws of block k at position a.
    Uniform(Purpose),
    Normal,
    /// Entry a of table k.
    LookUp,
    /// The entry of table k at the number of the step, which is the same in all lanes of a job.
    LookUpStep,
    /// Puts a into delay line k, and gives what comes out.
    Delay,
    /// Adds a to sum k where b holds.
    Sum,
    /// Appends a to record k.
    Record,
}

impl Opcode {
    /// How many of an instruction's registers are its results. The operands follow them.
    pub(super) fn results(self) -> usize {
        match self {
            Self::Sum | Self::Record => 0,
            Self::Normal => 2,
            Self::Uniform(_) => 4,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::backend::cpu) struct Instruction {
    pub(super) opcode: Opcode,
    /// The offsets of its results and then of its operands, in numbers from the start of the first register.
    pub(super) offsets: [u32; 5],
    pub(super) immediate: u32,
}

/// A call of a network, with the registers that it reads and writes.
#[derive(Debug)]
pub(in crate::backend::cpu) struct CallSite {
    pub network: &'static str,
    /// How many calls, one after another, it waits for. Only calls of one depth can share a pass.
    pub depth: usize,
    pub mask: usize,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

/// Instructions, and then the calls that wait for them. Many blocks make those calls together.
#[derive(Debug, Default)]
pub(in crate::backend::cpu) struct Phase {
    pub(super) instructions: Vec<Instruction>,
    pub calls: Vec<CallSite>,
}

/// A lowered program. Its constants are part of its instructions.
#[derive(Debug, Default)]
pub(in crate::backend::cpu) struct Bytecode {
    /// No instruction names a register from this one on.
    pub(super) registers: usize,
    /// The registers that the caller fills: starts and parameters once, and feeds before each step.
    pub inputs: Vec<(Input, usize)>,
    /// What is computed once, the states' first values included.
    pub prologue: Phase,
    /// One step.
    pub phases: Vec<Phase>,
    pub(super) sums: usize,
    pub records: usize,
    /// The length of each delay line.
    pub(super) delays: Vec<usize>,
    /// The register of each state whose last value is kept, and whether it is a condition.
    pub lasts: Vec<(usize, bool)>,
    pub running: Option<usize>,
}

impl Bytecode {
    pub fn calls(&self) -> impl Iterator<Item = &CallSite> {
        self.phases.iter().flat_map(|phase| &phase.calls)
    }

    /// The numbers that a lane keeps over `steps` recorded steps.
    pub fn numbers_per_lane(&self, steps: usize) -> usize {
        self.registers + self.delays.iter().sum::<usize>() + self.records * steps
    }
}
