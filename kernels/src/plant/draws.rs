//! Where each of a plant's random draws lies in an episode's stream. The places are part of the results.
//!
//! Position 0 holds the draws of the start, and position t those of step t. Block 0 of a step serves the first two normal
//! draws and the first two random inputs, so most plants need no other block.

use crate::math::random::Purpose;
use crate::program::{Builder, Value};

/// The first block of each further kind of draw. No kind has enough draws to reach the next.
const NORMAL_BLOCKS: u32 = 1 << 16;
const UNIFORM_BLOCKS: u32 = 2 << 16;
const INPUT_BLOCKS: u32 = 3 << 16;

/// One `normal()` or `uniform(a, b)` in a plant file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Draw {
    pub at_start: bool,
    /// Whether it is standard normal. Otherwise it is uniform from 0 to 1.
    pub normal: bool,
    /// Its number among the draws of its kind, in the order in which the equations first need them.
    pub index: usize,
}

/// The draws of one step, or of the start.
#[derive(Clone, Copy)]
pub(crate) struct Noise<'b> {
    pub purpose: Purpose,
    pub position: Value<'b>,
}

impl<'b> Noise<'b> {
    /// Those of each step of a program, which goes on from the steps that its episodes have taken.
    pub fn of_step(builder: &'b Builder, purpose: Purpose) -> Self {
        Self { purpose, position: builder.step() + builder.input(crate::program::Input::Elapsed) }
    }

    fn uniform(self, builder: &'b Builder, first_block: u32, index: usize) -> Value<'b> {
        builder.uniform(self.purpose, self.position, first_block + index as u32 / 4)[index % 4]
    }

    pub(super) fn draw(self, builder: &'b Builder, draw: Draw) -> Value<'b> {
        let Draw { at_start, normal, index } = draw;
        if !normal {
            return self.uniform(builder, if at_start { 0 } else { UNIFORM_BLOCKS }, index);
        }
        let first_block = if !at_start && index < 2 { 0 } else { NORMAL_BLOCKS };
        let [first, second] = [index & !1, index | 1].map(|index| self.uniform(builder, first_block, index));
        builder.normal(first, second)[index % 2]
    }

    /// The uniform draw from which the input at `index` is chosen.
    pub fn for_input(self, builder: &'b Builder, index: usize) -> Value<'b> {
        if index < 2 { self.uniform(builder, 0, 2 + index) } else { self.uniform(builder, INPUT_BLOCKS, index) }
    }
}
