//! A program without memory: a function from some numbers to others, for networks, losses and the optimizer.

use super::{Builder, Input, Program, Record, Value};

/// Its inputs are the program's feeds, and its outputs are records.
#[derive(Debug)]
pub(crate) struct Elementwise {
    pub program: Program,
    pub outputs: Vec<Record>,
}

impl Elementwise {
    /// The function of `inputs` numbers that `formula` describes.
    pub fn new(inputs: usize, formula: impl for<'b> FnOnce(&'b Builder, &[Value<'b>]) -> Vec<Value<'b>>) -> Self {
        let builder = Builder::default();
        Self::of(&builder, &formula(&builder, &builder.inputs(Input::Feed, 0..inputs)))
    }

    /// The function from the feeds of `builder` to `outputs`.
    pub fn of(builder: &Builder, outputs: &[Value]) -> Self {
        Self { outputs: builder.records(outputs), program: builder.finish() }
    }
}
