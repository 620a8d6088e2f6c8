//! Cutting jobs into tiles, and running one.
//!
//! A tile is the strips, of any jobs with one program and one set of episodes, that a thread steps together. What the
//! jobs have in common is computed once for all of them. At each step, the lanes of a tile that need a network are
//! packed into its rows, so no multiply-add goes to a lane that does not need it.

use std::ops::Range;

use rayon::prelude::*;

use super::batch::{Batch, Executable, Strip};
use super::interpreter::{BLOCK_LANES, Line, STRIP_LANES, STRIPS};
use crate::Error;
use crate::backend::{EpisodeSet, Job, Sink, Stop, Threads, classes};
use crate::math::simd::InstructionSet;

/// The lanes of a full tile whose program calls a network. Without one, more lanes share what is common.
pub(super) const LANES_WITH_CALLS: usize = 512;
const LANES_WITHOUT_CALLS: usize = 1024;
/// Tiles of long episodes or large programs are narrower, so that they keep no more than this many numbers.
const TILE_NUMBERS: usize = 1 << 20;
/// The shared part runs this many steps ahead, so that a block can take as many without leaving the cache.
const STEPS_AHEAD: usize = 32;

pub(super) fn run(set: InstructionSet, jobs: &[Job], threads: Threads, stop: Stop, sink: Sink) -> Result<(), Error> {
    let key = |&index: &usize| {
        let job = &jobs[index];
        (std::ptr::from_ref(job.program), std::ptr::from_ref(job.set), job.steps, job.unrecorded_steps)
    };
    let alike = classes(0..jobs.len(), key);
    let episodes: usize = jobs.iter().map(|job| job.episodes).sum();
    // A few tiles for each thread even out their lengths.
    let fair_lanes = match (threads, rayon::current_num_threads()) {
        (Threads::Caller, _) | (_, 1) => usize::MAX,
        (Threads::Pool, count) => episodes / (4 * count),
    };
    for_each(threads, &alike, |members| {
        let tiles = Tiles::new(set, jobs, members);
        let strips = tiles.strips(members);
        let count = strips.len().div_ceil(tiles.blocks(fair_lanes) * STRIPS).max(1);
        let size = strips.len().div_ceil(count).next_multiple_of(STRIPS).max(1);
        for_each(threads, &strips.chunks(size).collect::<Vec<_>>(), |strips| tiles.run(strips, stop, sink))
    })
}

fn for_each<T: Sync>(
    threads: Threads,
    items: &[T],
    work: impl Fn(&T) -> Result<(), Error> + Send + Sync,
) -> Result<(), Error> {
    match threads {
        Threads::Caller => items.iter().try_for_each(work),
        Threads::Pool => items.par_iter().with_max_len(1).try_for_each(work),
    }
}

/// What the tiles of some jobs with one program and one set of episodes have in common.
struct Tiles<'a> {
    jobs: &'a [Job<'a>],
    /// Any of them.
    first: &'a Job<'a>,
    own: Executable<'a>,
    /// What feeds `own`, if there are jobs to share it.
    shared: Option<Executable<'a>>,
}

impl<'a> Tiles<'a> {
    fn new(set: InstructionSet, jobs: &'a [Job<'a>], members: &[usize]) -> Self {
        let first = &jobs[members[0]];
        let executable = |program| Executable::new(set, program, first.set);
        match (members.len() > 1).then(|| first.program.split()) {
            Some(split) => Self { jobs, first, own: executable(&split.own), shared: Some(executable(&split.shared)) },
            None => Self { jobs, first, own: Executable::new(set, first.program, first.set), shared: None },
        }
    }

    /// The strips of all members, with those of the same episodes close together.
    fn strips(&self, members: &[usize]) -> Vec<Strip<'a>> {
        let of_job = |&job: &usize| {
            let Job { episodes, ref arguments, .. } = self.jobs[job];
            let strip = move |first| Strip { job, episodes: first..episodes.min(first + STRIP_LANES), arguments };
            (0..episodes).step_by(STRIP_LANES).map(strip)
        };
        let mut strips: Vec<Strip> = members.iter().flat_map(of_job).collect();
        strips.sort_by_key(|strip| strip.episodes.start / BLOCK_LANES);
        strips
    }

    fn recorded_steps(&self) -> usize {
        self.first.steps - self.first.unrecorded_steps
    }

    /// The blocks of a full tile.
    fn blocks(&self, fair_lanes: usize) -> usize {
        let most = if self.own.has_calls() { LANES_WITH_CALLS } else { LANES_WITHOUT_CALLS };
        let own = self.own.code.numbers_per_lane(self.recorded_steps());
        let shared = self.shared.as_ref().map_or(0, |shared| shared.code.numbers_per_lane(STEPS_AHEAD));
        let fitting = TILE_NUMBERS / own.max(shared).max(1);
        (most.min(fair_lanes).min(fitting) / BLOCK_LANES).max(1)
    }

    fn run(&self, strips: &[Strip], stop: Stop, sink: Sink) -> Result<(), Error> {
        let Job { set, steps, unrecorded_steps, .. } = *self.first;
        let mut own = Batch::new(&self.own, strips, self.recorded_steps());
        let mut distinct: Vec<Strip> = strips.to_vec();
        distinct.sort_by_key(|strip| (strip.episodes.start, std::cmp::Reverse(strip.episodes.end)));
        distinct.dedup_by_key(|strip| strip.episodes.start);
        let place_among_distinct =
            |strip: &Strip| distinct.partition_point(|other| other.episodes.start < strip.episodes.start);
        let sources: Vec<usize> = strips.iter().map(place_among_distinct).collect();
        let mut shared = self.shared.as_ref().map(|shared| Batch::new(shared, &distinct, STEPS_AHEAD));

        for first in (1..=steps).step_by(STEPS_AHEAD) {
            let ahead = first..(first + STEPS_AHEAD).min(steps + 1);
            let fed: Vec<Vec<Vec<Line>>> = distinct.iter().map(|strip| feeds(set, strip, ahead.clone())).collect();
            match &mut shared {
                None => own.advance(ahead, unrecorded_steps, stop, |place, feed| &fed[sources[place]][feed])?,
                Some(shared) => {
                    shared.clear_records();
                    shared.advance(ahead.clone(), 0, stop, |place, feed| &fed[place][feed])?;
                    own.advance(ahead, unrecorded_steps, stop, |place, feed| shared.recorded(sources[place], feed))?;
                }
            }
            if own.has_ended() {
                break;
            }
        }
        own.finish(sink);
        Ok(())
    }
}

/// For each of a set's feeds, a strip's lanes at some steps.
fn feeds(set: &EpisodeSet, strip: &Strip, steps: Range<usize>) -> Vec<Vec<Line>> {
    let line = |values: &[f32]| {
        let values = &values[strip.episodes.clone()];
        values.try_into().unwrap_or_else(|_| std::array::from_fn(|lane| values.get(lane).copied().unwrap_or_default()))
    };
    let of_feed =
        |feed: &Vec<f32>| feed.chunks(set.numbers.len()).skip(steps.start - 1).take(steps.len()).map(line).collect();
    set.feeds.iter().map(of_feed).collect()
}
