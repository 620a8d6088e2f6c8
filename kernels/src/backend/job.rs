//! A program with all that it reads, and what it leaves.

use std::ops::Range;

use crate::network::TrainedNetwork;
use crate::program::{Arguments, Last, Program, Record, Sum};

/// Episodes that several jobs can run, with all that those jobs have in common.
#[derive(Clone, Debug, Default)]
pub(crate) struct EpisodeSet {
    pub seed: u64,
    /// The number of each episode, which decides its draws.
    pub numbers: Vec<u32>,
    /// The steps that they have taken already.
    pub elapsed: usize,
    pub constants: Vec<f32>,
    /// For each start, its value in each episode.
    pub starts: Vec<Vec<f32>>,
    /// For each feed, its values step by step, and within a step episode by episode.
    pub feeds: Vec<Vec<f32>>,
    pub networks: Vec<TrainedNetwork>,
}

/// A program to run on some episodes.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub program: &'a Program,
    pub set: &'a EpisodeSet,
    /// It runs the first so many of the set.
    pub episodes: usize,
    pub arguments: Arguments,
    pub steps: usize,
    /// Records leave out the first so many steps.
    pub unrecorded_steps: usize,
}

impl<'a> Job<'a> {
    /// A program without parameters, on all episodes of the set.
    pub fn new(program: &'a Program, set: &'a EpisodeSet, steps: usize) -> Self {
        Self { program, set, episodes: set.numbers.len(), arguments: Arguments::default(), steps, unrecorded_steps: 0 }
    }
}

/// Receives the index of a job and the results of some of its episodes.
pub(crate) type Sink<'a> = &'a (dyn Fn(usize, Results) + Sync);

/// What a program left in some consecutive episodes, one in each lane.
pub(crate) struct Results {
    /// Their places in the set.
    pub episodes: Range<usize>,
    /// Sum by sum, and within a sum lane by lane.
    pub(super) sums: Vec<f64>,
    /// In the same order.
    pub(super) lasts: Vec<f32>,
    /// For each record, its values step by step, and within a step lane by lane.
    pub(super) records: Vec<Vec<f32>>,
}

impl Results {
    pub fn lanes(&self) -> usize {
        self.episodes.len()
    }

    pub fn sum(&self, sum: Sum, lane: usize) -> f64 {
        self.sums[sum.0 * self.lanes() + lane]
    }

    pub fn last(&self, last: Last, lane: usize) -> f32 {
        self.last_row(last)[lane]
    }

    /// A state's last value in each lane.
    pub fn last_row(&self, last: Last) -> &[f32] {
        &self.lasts[last.0 * self.lanes()..][..self.lanes()]
    }

    /// Whether a condition held at the end.
    pub fn held(&self, last: Last, lane: usize) -> bool {
        self.last(last, lane) != 0.0
    }

    /// A record's values, step by step and within a step lane by lane. It may end once no episode goes on.
    pub fn record(&self, record: Record) -> &[f32] {
        &self.records[record.0]
    }

    /// A record's value in each lane, at one of the recorded steps, counted from 0.
    #[inline]
    pub fn row(&self, record: Record, step: usize) -> &[f32] {
        &self.records[record.0][step * self.lanes()..][..self.lanes()]
    }
}
