//! Blocks that run one program in step, and make their calls of networks together.

use std::ops::Range;

use super::forward::{Inference, PackedNetwork};
use super::interpreter::{BLOCK_LANES, Block, Bytecode, CallSite, Line, STRIP_LANES, STRIPS, StepContext};
use crate::Error;
use crate::backend::{EpisodeSet, Results, Sink, Stop};
use crate::math::simd::InstructionSet;
use crate::program::{Arguments, Input, Program};

/// A program that is ready to run on a set of episodes.
pub(super) struct Executable<'a> {
    instruction_set: InstructionSet,
    episodes: &'a EpisodeSet,
    pub code: Bytecode,
    /// The networks that it calls, by name.
    networks: Vec<(&'static str, PackedNetwork<'a>)>,
}

impl<'a> Executable<'a> {
    pub fn new(instruction_set: InstructionSet, program: &Program, episodes: &'a EpisodeSet) -> Self {
        let code = Bytecode::new(program, &episodes.constants, episodes.elapsed);
        let called = episodes.networks.iter().filter(|network| code.calls().any(|call| call.network == network.name));
        let networks = called.map(|network| (network.name, PackedNetwork::new(instruction_set, network))).collect();
        Self { instruction_set, episodes, code, networks }
    }

    pub fn has_calls(&self) -> bool {
        !self.networks.is_empty()
    }
}

/// Up to [`STRIP_LANES`] consecutive episodes of one job.
#[derive(Clone)]
pub(super) struct Strip<'a> {
    pub job: usize,
    pub episodes: Range<usize>,
    pub arguments: &'a Arguments,
}

/// A block with the strips that it holds.
struct Occupied<'a> {
    block: Block,
    strips: &'a [Strip<'a>],
    context: StepContext<'a>,
    /// A bit for each lane that holds an episode, and none once all of those have ended.
    lanes: u64,
}

/// What one strip of a register is fed at each of some steps.
struct Feed<'f> {
    register: usize,
    place: usize,
    steps: &'f [Line],
}

/// Some of a block's lanes, as consecutive rows of a network's input.
struct Rows<'a> {
    block: usize,
    call: &'a CallSite,
    lanes: [u8; BLOCK_LANES],
    count: usize,
}

pub(super) struct Batch<'a> {
    executable: &'a Executable<'a>,
    blocks: Vec<Occupied<'a>>,
    /// The feeds that the program reads, each with its register.
    feeds: Vec<(usize, usize)>,
    /// One for each of the executable's networks.
    inferences: Vec<Inference<'a>>,
    /// The rows that wait for a pass through a network.
    waiting: Vec<Rows<'a>>,
}

impl<'a> Batch<'a> {
    /// Gives the states their first values, with room to record `steps` steps.
    pub fn new(executable: &'a Executable, strips: &'a [Strip], steps: usize) -> Self {
        let Executable { instruction_set, episodes, code, networks } = executable;
        let occupy = |strips: &'a [Strip]| {
            let mut block = Block::new(code, strips.len(), steps);
            let mut context = StepContext { seed: episodes.seed, ..StepContext::default() };
            let mut lanes = 0;
            for (place, strip) in strips.iter().enumerate() {
                let used = strip.episodes.len();
                lanes |= ((1 << used) - 1) << (place * STRIP_LANES);
                context.tables[place] = &strip.arguments.tables;
                block.episodes.0[place][..used]
                    .copy_from_slice(bytemuck::cast_slice(&episodes.numbers[strip.episodes.clone()]));
                for &(input, register) in &code.inputs {
                    let values = &mut block.registers[register].0[place];
                    match input {
                        Input::Start(start) => {
                            values[..used].copy_from_slice(&episodes.starts[start][strip.episodes.clone()])
                        }
                        Input::Parameter(parameter) => values.fill(strip.arguments.numbers[parameter]),
                        Input::Feed(_) | Input::Constant(_) | Input::Elapsed => {}
                    }
                }
            }
            code.start(*instruction_set, &mut block, &context);
            Occupied { block, strips, context, lanes }
        };
        let feed = |&(input, register)| if let Input::Feed(feed) = input { Some((feed, register)) } else { None };
        Self {
            executable,
            blocks: strips.chunks(STRIPS).map(occupy).collect(),
            feeds: code.inputs.iter().filter_map(feed).collect(),
            inferences: networks.iter().map(|(_, network)| Inference::new(network)).collect(),
            waiting: Vec::new(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.blocks.iter().all(|block| block.lanes == 0)
    }

    /// Takes `steps`. `feed` gives the lanes of one feed at each of them, for the strip at a place in the batch.
    pub fn advance<'f>(
        &mut self,
        steps: Range<usize>,
        unrecorded_steps: usize,
        stop: Stop,
        feed: impl Fn(usize, usize) -> &'f [Line],
    ) -> Result<(), Error> {
        let feeds = self.blocks.iter().enumerate().map(|(block, occupied)| {
            let places = (0..occupied.strips.len()).flat_map(|place| self.feeds.iter().map(move |&feed| (place, feed)));
            places
                .map(|(place, (index, register))| Feed { register, place, steps: feed(block * STRIPS + place, index) })
                .collect()
        });
        let feeds: Vec<Vec<Feed>> = feeds.collect();
        let Executable { instruction_set, code, .. } = self.executable;
        // Without calls, a block takes all the steps before the next one begins.
        let together = if self.executable.has_calls() { self.blocks.len() } else { 1 };
        for first in (0..self.blocks.len()).step_by(together) {
            let blocks = first..first + together;
            for step in steps.clone() {
                stop.check()?;
                for (index, phase) in code.phases.iter().enumerate() {
                    let fed = self.blocks[blocks.clone()].iter_mut().zip(&feeds[blocks.clone()]);
                    for (occupied, feeds) in fed.filter(|(occupied, _)| occupied.lanes != 0) {
                        if index == 0 {
                            occupied.context.step = step;
                            occupied.context.recording = step > unrecorded_steps;
                            for feed in feeds {
                                occupied.block.registers[feed.register].0[feed.place] = feed.steps[step - steps.start];
                            }
                        }
                        code.run_phase(*instruction_set, index, &mut occupied.block, &occupied.context);
                    }
                    for calls in phase.calls.chunk_by(|a, b| a.network == b.network && a.depth == b.depth) {
                        self.call(calls);
                    }
                }
                if let Some(running) = code.running {
                    self.blocks[blocks.clone()].iter_mut().for_each(|block| block.end_unless(running));
                }
            }
        }
        Ok(())
    }

    /// Makes some calls of one network, in all blocks.
    fn call(&mut self, calls: &'a [CallSite]) {
        let network = self.executable.networks.iter().position(|(name, _)| *name == calls[0].network);
        let network = network.expect("a set has the networks that its jobs call");
        let mut filled = 0;
        for call in calls {
            for block in 0..self.blocks.len() {
                let mut needed = self.blocks[block].lanes_where(call.mask);
                while needed != 0 {
                    let count = (needed.count_ones() as usize).min(Inference::ROWS - filled);
                    let mut lanes = [0; BLOCK_LANES];
                    for lane in &mut lanes[..count] {
                        *lane = needed.trailing_zeros() as u8;
                        needed &= needed - 1;
                    }
                    let registers = &self.blocks[block].block.registers;
                    let columns = call.inputs.iter().map(|&register| registers[register].lanes());
                    self.inferences[network].gather(filled, &lanes[..count], columns);
                    self.waiting.push(Rows { block, call, lanes, count });
                    filled += count;
                    if filled == Inference::ROWS {
                        self.pass(network, std::mem::take(&mut filled));
                    }
                }
            }
        }
        if filled > 0 {
            self.pass(network, filled);
        }
    }

    /// Passes the waiting rows through a network, and hands its outputs back to their lanes.
    fn pass(&mut self, network: usize, rows: usize) {
        let inference = &mut self.inferences[network];
        inference.forward(rows);
        let mut first_row = 0;
        for Rows { block, call, lanes, count } in self.waiting.drain(..) {
            let registers = &mut self.blocks[block].block.registers;
            inference.scatter(first_row, &lanes[..count], registers, &call.outputs);
            first_row += count;
        }
    }

    pub fn clear_records(&mut self) {
        self.blocks.iter_mut().for_each(|occupied| occupied.block.clear_records());
    }

    /// What the strip at `place` has recorded at each step since the records were cleared.
    pub fn recorded(&self, place: usize, record: usize) -> &[Line] {
        &self.blocks[place / STRIPS].block.records[record][place % STRIPS]
    }

    /// Hands each strip's results to `sink`.
    pub fn finish(self, sink: Sink) {
        for Occupied { mut block, strips, .. } in self.blocks {
            for (place, strip) in strips.iter().enumerate() {
                let used = strip.episodes.len();
                let last = |&(register, is_condition): &(usize, bool)| {
                    let number = move |&value: &f32| if is_condition { f32::from(value.to_bits() != 0) } else { value };
                    block.registers[register].0[place][..used].iter().map(number)
                };
                let record = |strips: &mut Vec<Vec<Line>>| match std::mem::take(&mut strips[place]) {
                    steps if used == STRIP_LANES => steps.into_flattened(),
                    steps => steps.iter().map(|lanes| &lanes[..used]).collect::<Vec<_>>().concat(),
                };
                let results = Results {
                    episodes: strip.episodes.clone(),
                    sums: block.sums.iter().flat_map(|sums| &sums.0[place * STRIP_LANES..][..used]).copied().collect(),
                    lasts: self.executable.code.lasts.iter().flat_map(last).collect(),
                    records: block.records.iter_mut().map(record).collect(),
                };
                sink(strip.job, results);
            }
        }
    }
}

impl Occupied<'_> {
    /// A bit for each lane that holds an episode, and in which the condition in `register` holds.
    fn lanes_where(&self, register: usize) -> u64 {
        // A condition is all ones or all zeros, so each lane can give its own bit.
        let of_strip =
            |strip: &Line| (0..).zip(strip).fold(0, |bits, (lane, value)| bits | value.to_bits() & 1 << lane);
        let strips = self.block.registers[register].0.iter().rev();
        self.lanes & strips.fold(0, |bits, strip| bits << STRIP_LANES | u64::from(of_strip(strip)))
    }

    /// Ends the block if the condition in `register` holds in none of its episodes.
    fn end_unless(&mut self, register: usize) {
        let mut conditions = self.block.registers[register].lanes().iter().enumerate();
        if !conditions.any(|(lane, value)| self.lanes >> lane & u64::from(value.to_bits()) & 1 != 0) {
            self.lanes = 0;
        }
    }
}
