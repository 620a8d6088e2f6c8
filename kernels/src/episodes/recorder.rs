//! Recorded episodes, one after another.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Actor, ActorKind, KEPT_PROGRAMS, ReferenceEpisodes};
use crate::Error;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Job, Results, Stop, Threads};
use crate::math::random::{Purpose, Stream};
use crate::memo::Memo;
use crate::plant::{Dynamics, Env, Plant, RangeCheck};
use crate::program::{Builder, Last, Program, Record, Sum};

/// At most this many episodes are drawn for each one that must last.
const DRAWS_PER_EPISODE: usize = 100;
/// Episodes are simulated in batches of about this many numbers, but of at least one episode for each lane of a vector.
const BATCH_NUMBERS: usize = 1 << 19;

/// A recorded episode. The step that ends it counts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Episode {
    pub steps: usize,
    /// `steps` + 1 observations.
    pub observations: Vec<f32>,
    pub actions: Vec<f32>,
}

struct Recording {
    program: Program,
    start: Vec<Last>,
    next: Vec<Record>,
    input: Vec<Record>,
    steps: Sum,
    range_check: RangeCheck,
}

impl Recording {
    fn new(plant: &Plant, actor: ActorKind, purpose: Purpose) -> Self {
        let builder = Builder::default();
        let dynamics = Dynamics { builder: &builder, plant };
        let episodes = ReferenceEpisodes::new(dynamics, actor, purpose);
        Self {
            start: episodes.state.iter().map(|state| builder.last(&builder.state(state.initial()))).collect(),
            next: builder.records(&episodes.transition.next),
            input: builder.records(&episodes.input),
            steps: builder.sum(episodes.alive.value.to_number()),
            range_check: episodes.check_range(dynamics),
            program: builder.finish(),
        }
    }

    fn episode(&self, results: &Results, lane: usize) -> Episode {
        let steps = results.sum(self.steps, lane) as usize;
        let rows = |first: Vec<f32>, records: &[Record]| {
            let skipped = first.len();
            let mut rows = first;
            rows.resize(skipped + steps * records.len(), 0.0);
            for (column, &record) in records.iter().enumerate() {
                for (row, lanes) in rows[skipped..]
                    .chunks_exact_mut(records.len())
                    .zip(results.record(record).chunks_exact(results.lanes()))
                {
                    row[column] = lanes[lane];
                }
            }
            rows
        };
        let start = self.start.iter().map(|&start| results.last(start, lane)).collect();
        Episode { steps, observations: rows(start, &self.next), actions: rows(Vec::new(), &self.input) }
    }
}

/// The endless sequence of a stream's episodes. They are simulated on the calling thread.
pub(crate) struct Recorder<'a> {
    host: Cpu,
    recording: Arc<Recording>,
    env: &'a Env,
    actor: Actor,
    seed: u64,
    steps: usize,
    stop: Stop<'a>,
    /// The episodes that have been simulated, and those of them that have been handed out.
    simulated: u32,
    taken: u32,
    ready: VecDeque<Results>,
    /// Why the episodes so far mean nothing, if one has left the range that f32 can simulate.
    pub out_of_range: Option<String>,
}

impl<'a> Recorder<'a> {
    /// Episodes of at most `steps` steps.
    pub fn new(host: Cpu, env: &'a Env, actor: Actor, stream: Stream, steps: usize, stop: Stop<'a>) -> Self {
        static PROGRAMS: Memo<(Arc<Plant>, ActorKind, Purpose), Recording> = Memo::new(KEPT_PROGRAMS);
        let key = (env.plant.clone(), actor.kind, stream.purpose);
        let recording = PROGRAMS.get_or_make(key, || Recording::new(&env.plant, actor.kind, stream.purpose));
        let ready = VecDeque::new();
        Self {
            host,
            recording,
            env,
            actor,
            seed: stream.seed,
            steps,
            stop,
            simulated: 0,
            taken: 0,
            ready,
            out_of_range: None,
        }
    }

    /// The bytes that a recorder of such episodes holds, at most.
    pub fn memory(env: &Env, steps: usize) -> f64 {
        let episode = ((env.states() + env.inputs()) * steps) as f64;
        4.0 * (18.0 * episode).max(2.0 * BATCH_NUMBERS as f64) + env.plant.program_memory()
    }

    /// The next episode. `wanted` is about how many more will be asked for.
    pub fn next_episode(&mut self, wanted: usize) -> Result<Episode, Error> {
        if self.ready.is_empty() {
            let fitting = BATCH_NUMBERS / (self.steps * self.recording.program.records.len()).max(1);
            let count = wanted.next_multiple_of(64).min(fitting / 16 * 16).max(16) as u32;
            let set = self.actor.episode_set(self.env, self.seed, self.simulated..self.simulated + count);
            let job = Job::new(&self.recording.program, &set, self.steps);
            self.ready = self.host.collect(job, Threads::Caller, self.stop)?.into();
            self.simulated += count;
            self.taken = 0;
        }
        let results = &self.ready[0];
        let lane = self.taken as usize - results.episodes.start;
        let episode = self.recording.episode(results, lane);
        if self.out_of_range.is_none() {
            self.out_of_range = self.recording.range_check.failure(&self.env.plant, |last| results.last(last, lane));
        }
        self.taken += 1;
        if lane + 1 == results.lanes() {
            self.ready.pop_front();
        }
        Ok(episode)
    }

    /// Hands the next `count` episodes of at least `steps` steps to `take`. Gives the share of the episodes drawn that
    /// lasted so long, or nothing if too few did.
    pub fn take_lasting(
        &mut self,
        count: usize,
        steps: usize,
        mut take: impl FnMut(Episode),
    ) -> Result<Option<f64>, Error> {
        let mut kept = 0;
        let most = if steps <= self.steps { count * DRAWS_PER_EPISODE } else { 0 };
        for drawn in 1..=most {
            let episode = self.next_episode(count - kept)?;
            if episode.steps >= steps {
                take(episode);
                kept += 1;
            }
            if kept == count {
                return Ok(Some(count as f64 / drawn as f64));
            }
        }
        Ok(None)
    }
}
