//! The return of reference episodes: each one's summed reward.

use std::sync::{Arc, Mutex};

use super::{Actor, ActorKind, KEPT_PROGRAMS, ReferenceEpisodes};
use crate::Error;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Job, Results, Stop, Threads};
use crate::math::random::{Purpose, Stream};
use crate::memo::Memo;
use crate::plant::{Dynamics, Env, Plant, RangeCheck};
use crate::program::{Builder, Program, Record, Sum};

/// Episodes are simulated in batches of at most this many.
const BATCH_EPISODES: u32 = 1 << 14;

struct Scoring {
    program: Program,
    reward_operands: Vec<Record>,
    steps: Sum,
    range_check: RangeCheck,
}

/// The first episodes of a stream, in order.
#[derive(Default)]
pub(crate) struct Returns {
    pub returns: Vec<f64>,
    /// The steps of all of them.
    pub steps: usize,
    /// Why they mean nothing, if one has left the range that f32 can simulate.
    pub out_of_range: Option<String>,
}

impl Returns {
    /// Simulates `episodes` episodes of at most `steps` steps on the calling thread.
    pub fn new(
        host: Cpu,
        env: &Env,
        actor: &Actor,
        stream: Stream,
        episodes: usize,
        steps: usize,
        stop: Stop,
    ) -> Result<Self, Error> {
        static PROGRAMS: Memo<(Arc<Plant>, ActorKind, Purpose), Scoring> = Memo::new(KEPT_PROGRAMS);
        let scoring = PROGRAMS.get_or_make((env.plant.clone(), actor.kind, stream.purpose), || {
            let builder = Builder::default();
            let dynamics = Dynamics { builder: &builder, plant: &env.plant };
            let episodes = ReferenceEpisodes::new(dynamics, actor.kind, stream.purpose);
            Scoring {
                reward_operands: builder.records(&episodes.transition.reward_operands()),
                steps: builder.sum(episodes.alive.value.to_number()),
                range_check: episodes.check_range(dynamics),
                program: builder.finish(),
            }
        });
        let end_reward = env.end_reward();
        let all = Mutex::new(Self { returns: vec![0.0; episodes], ..Self::default() });
        for first in (0..episodes as u32).step_by(BATCH_EPISODES as usize) {
            let set = actor.episode_set(env, stream.seed, first..(first + BATCH_EPISODES).min(episodes as u32));
            let add = |_, results: Results| {
                let lanes = results.lanes();
                let lengths: Vec<usize> = (0..lanes).map(|lane| results.sum(scoring.steps, lane) as usize).collect();
                let count = lanes * lengths.iter().max().unwrap_or(&0);
                let operands: Vec<&[f32]> =
                    scoring.reward_operands.iter().map(|&record| &results.record(record)[..count]).collect();
                let rewards = env.rewards(count, &operands);
                let all = &mut *all.lock().expect("no panic while it is held");
                for (lane, length) in lengths.into_iter().enumerate() {
                    let earned: f64 = rewards.iter().skip(lane).step_by(lanes).take(length).sum();
                    all.returns[first as usize + results.episodes.start + lane] =
                        earned + end_reward * (steps - length) as f64;
                    all.steps += length;
                    if all.out_of_range.is_none() {
                        all.out_of_range = scoring.range_check.failure(&env.plant, |last| results.last(last, lane));
                    }
                }
            };
            host.run(&[Job::new(&scoring.program, &set, steps)], Threads::Caller, stop, &add)?;
        }
        Ok(all.into_inner().expect("no panic while it was held"))
    }
}
