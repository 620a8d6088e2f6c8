//! The warm-up: the steps with full information that bring episodes to where a link starts.

use std::ops::Range;
use std::sync::Arc;

use super::{Actor, ActorKind, KEPT_PROGRAMS, ReferenceEpisodes};
use crate::Error;
use crate::backend::{Backend, EpisodeSet, Job, Stop, Threads};
use crate::math::random::{Purpose, Stream};
use crate::memo::Memo;
use crate::plant::{Dynamics, Env, Plant};
use crate::program::{Builder, Last, Program};

struct WarmUp {
    program: Program,
    /// The states, and then the controller's memory.
    ends: Vec<Last>,
    alive: Last,
}

/// The episodes among `numbers` that outlast `steps` steps, in order, ready for [`Dynamics::resumed`].
pub(crate) fn warm_up(
    backend: &dyn Backend,
    env: &Env,
    actor: &Actor,
    stream: Stream,
    numbers: Range<u32>,
    steps: usize,
    stop: Stop,
) -> Result<EpisodeSet, Error> {
    static PROGRAMS: Memo<(Arc<Plant>, ActorKind, Purpose), WarmUp> = Memo::new(KEPT_PROGRAMS);
    let warm_up = PROGRAMS.get_or_make((env.plant.clone(), actor.kind, stream.purpose), || {
        let builder = Builder::default();
        let episodes =
            ReferenceEpisodes::new(Dynamics { builder: &builder, plant: &env.plant }, actor.kind, stream.purpose);
        let ends = episodes.state.iter().chain(&episodes.memory).map(|state| builder.last(state)).collect();
        WarmUp { ends, alive: builder.last(&episodes.alive), program: builder.finish() }
    });
    let all = actor.episode_set(env, stream.seed, numbers);
    let mut numbers = Vec::new();
    let mut starts = vec![Vec::new(); warm_up.ends.len()];
    for results in backend.collect(Job::new(&warm_up.program, &all, steps), Threads::Pool, stop)? {
        for lane in (0..results.lanes()).filter(|&lane| results.held(warm_up.alive, lane)) {
            numbers.push(all.numbers[results.episodes.start + lane]);
            starts.iter_mut().zip(&warm_up.ends).for_each(|(values, &end)| values.push(results.last(end, lane)));
        }
    }
    Ok(EpisodeSet { numbers, starts, elapsed: steps, ..all })
}
