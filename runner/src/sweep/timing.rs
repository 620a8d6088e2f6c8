//! Timing a moment's work on an engine, for the estimates of `plan`.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::Result;
use wmsweep_core::cost::{CellCost, NOMINAL_RATE, Pace};
use wmsweep_kernels::{Behaviour, Context, Engine, Memo, Ppo, Stop, TrainJob, Training, TrainingObserver};

const _: () = assert!(NOMINAL_RATE == wmsweep_kernels::NOMINAL_RATE, "the kernels count work in the core's unit");

/// How long a training is watched, and how long its data may take before that.
const WATCH: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);
/// The most steps that an agent is trained for.
const STAND_IN_STEPS: usize = 300_000;
/// The least and the most seconds of a timed call, at the nominal rate.
const CALL_SECONDS: [f64; 2] = [0.04, 0.5];

/// The seconds of the stacks that have been timed, by their training and size.
pub type TrainingTimes = Memo<(Training, usize), Option<f64>>;

/// One agent stands in for all: what matters here is that its episodes last.
fn context() -> Context<'static> {
    Context {
        agent: &|ppo| (Context::default().agent)(&Ppo { seed: 0, steps: ppo.steps.min(STAND_IN_STEPS), ..ppo.clone() }),
        ..Context::default()
    }
}

/// Seconds for a stack of such models. Those that differ only in their seeds are timed once.
pub fn time_training(known: &TrainingTimes, engine: &Engine, training: Training, stack: usize) -> Option<f64> {
    let training = Training { seed: 0, ..training };
    let Ok(seconds) = known.get((training.clone(), stack), || Ok::<_, Infallible>(watch(engine, training, stack)));
    *seconds
}

/// Seconds for a stack of such models, from the pace of its first updates.
fn watch(engine: &Engine, training: Training, stack: usize) -> Option<f64> {
    if let Behaviour::Ppo(ppo) = &training.behaviour {
        (context().agent)(ppo).ok()?;
    }
    let stop = AtomicBool::new(false);
    let marks = Mutex::new(Vec::new());
    let began = Instant::now();
    let progress = |job: usize, share: f64| {
        let mut marks = marks.lock().expect("no panic while it is held");
        if job == 0 {
            let seconds = began.elapsed().as_secs_f64();
            marks.push((seconds, share));
            stop.fetch_or(seconds - marks[0].0 > WATCH.as_secs_f64(), Ordering::Relaxed);
        }
    };
    let (ended, waiting) = channel::<()>();
    std::thread::scope(|scope| {
        let stop = &stop;
        scope.spawn(move || {
            let _ = waiting.recv_timeout(PATIENCE);
            stop.store(true, Ordering::Relaxed);
        });
        let observer = TrainingObserver { progress: &progress, ..TrainingObserver::default() };
        engine.train(&vec![TrainJob::from(training); stack], &Context { stop: Stop(stop), ..context() }, &observer);
        drop(ended);
    });
    let marks = marks.into_inner().ok()?;
    let &(first_time, first_share) = marks.first()?;
    let &(last_time, last_share) = marks.last()?;
    let rest =
        if last_share < 1.0 { (1.0 - last_share) * (last_time - first_time) / (last_share - first_share) } else { 0.0 };
    Some(last_time + rest).filter(|seconds| seconds.is_finite())
}

/// The pace of a cell with this cost, of which `compute` computes so many copies in one call.
pub fn time_cells(cost: &CellCost, engine: &Engine, compute: impl Fn(usize, &Context) -> Result<()>) -> Result<Pace> {
    let time = |copies: usize| {
        let began = Instant::now();
        compute(copies, &context()).map(|()| began.elapsed().as_secs_f64())
    };
    let [least, most] = CALL_SECONDS.map(|seconds| ((seconds * NOMINAL_RATE / cost.own) as usize).clamp(1, 2048));
    let copies = (engine.batch_limits().episodes / cost.episodes.max(1)).clamp(least, most);
    let one = time(1)?.min(time(1)?);
    let own = (time(1 + copies)? - one).max(0.0) / copies as f64;
    Ok(Pace {
        own: own / cost.own,
        shared: (one - own).max(0.0) / cost.shared.max(1.0),
        overall: one / (cost.own + cost.shared),
    })
}
