//! The interpreter of programs.
//!
//! A program is lowered to instructions on registers of [`BLOCK_LANES`] lanes. A register is several vectors, so the
//! cost of dispatching an instruction is shared among them, and a block's registers stay in the first-level cache.

mod allocate;
mod block;
mod bytecode;
mod evaluator;
mod execute;
mod lower;
mod schedule;

pub(super) use block::{BLOCK_LANES, Block, Line, Register, STRIP_LANES, STRIPS};
pub(super) use bytecode::{Bytecode, CallSite};
pub(crate) use evaluator::Evaluator;
pub(super) use execute::StepContext;
