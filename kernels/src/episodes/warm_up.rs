//! The warm-up: the steps with full information that bring episodes to where a link starts.

use std::ops::Range;
use std::sync::Arc;

use super::{Actor, ActorKind, KEPT_PROGRAMS, ReferenceEpisodes};
use crate::Error;
use crate::backend::{Backend, EpisodeSet, Job, Stop, Threads};
use crate::math::random::{Purpose, Stream};
use crate::memo::Memo;
use crate::plant::{Dynamics, Env, Plant, RangeCheck};
use crate::program::{Builder, Last, Program};

struct WarmUpProgram {
    program: Program,
    /// The states, and then the controller's memory.
    ends: Vec<Last>,
    alive: Last,
    range_check: RangeCheck,
}

/// What became of some episodes in the warm-up.
pub(crate) struct WarmUp {
    /// Those that outlasted it, in order, ready for [`Dynamics::resumed`].
    pub survivors: EpisodeSet,
    /// The number of the first that left the range that f32 can simulate, and how it did.
    pub out_of_range: Option<(u32, String)>,
}

/// Simulates the first `steps` steps of the episodes with these `numbers`.
pub(crate) fn warm_up(
    backend: &dyn Backend,
    env: &Env,
    actor: &Actor,
    stream: Stream,
    numbers: Range<u32>,
    steps: usize,
    stop: Stop,
) -> Result<WarmUp, Error> {
    static PROGRAMS: Memo<(Arc<Plant>, ActorKind, Purpose), WarmUpProgram> = Memo::new(KEPT_PROGRAMS);
    let warm_up = PROGRAMS.get_or_make((env.plant.clone(), actor.kind, stream.purpose), || {
        let builder = Builder::default();
        let dynamics = Dynamics { builder: &builder, plant: &env.plant };
        let episodes = ReferenceEpisodes::new(dynamics, actor.kind, stream.purpose);
        let ends = episodes.state.iter().chain(&episodes.memory).map(|state| builder.last(state)).collect();
        WarmUpProgram {
            ends,
            alive: builder.last(&episodes.alive),
            range_check: episodes.check_range(dynamics),
            program: builder.finish(),
        }
    });
    let all = actor.episode_set(env, stream.seed, numbers);
    let mut numbers = Vec::new();
    let mut starts = vec![Vec::new(); warm_up.ends.len()];
    let mut out_of_range = None;
    for results in backend.collect(Job::new(&warm_up.program, &all, steps), Threads::Pool, stop)? {
        let failure = |lane| {
            let reason = warm_up.range_check.failure(&env.plant, |last| results.last(last, lane))?;
            Some((all.numbers[results.episodes.start + lane], reason))
        };
        out_of_range = out_of_range.or_else(|| (0..results.lanes()).find_map(failure));
        for lane in (0..results.lanes()).filter(|&lane| results.held(warm_up.alive, lane)) {
            numbers.push(all.numbers[results.episodes.start + lane]);
            starts.iter_mut().zip(&warm_up.ends).for_each(|(values, &end)| values.push(results.last(end, lane)));
        }
    }
    Ok(WarmUp { survivors: EpisodeSet { numbers, starts, elapsed: steps, ..all }, out_of_range })
}
