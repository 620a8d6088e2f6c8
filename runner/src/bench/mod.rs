//! The benchmark's jobs. Each is timed whole, with its data, warm-up and statistics, and is counted by the
//! multiply-adds of its networks alone.

mod studies;

use std::time::Instant;

use anyhow::{Result, ensure};
use wmsweep_kernels::Precision::{F32, Int16};
use wmsweep_kernels::closed_loop::{LoopCell, LoopGroup};
use wmsweep_kernels::{
    Channel, Clock, Context, Engine, Env, Estimator, Link, Model, ModelKind, Policy, Precision, Status, Training,
    TrainingObserver,
};

use self::studies::training;
use crate::params::PolicyKind;

/// A job, made ready for an engine.
pub type Ready<'a> = Box<dyn Fn() -> Result<Done> + 'a>;

/// One thing to time.
pub struct Job {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it counts.
    pub unit: &'static str,
    /// The arithmetic of its model.
    pub precision: Precision,
    prepare: Prepare,
}

/// Makes a job ready for an engine.
type Prepare = for<'a> fn(&Rig<'a>) -> Result<Ready<'a>>;

const fn job(name: &'static str, unit: &'static str, prepare: Prepare) -> Job {
    Job { name, unit, precision: F32, prepare }
}

/// Every job. Those with no suffix are at the default sizes.
pub const JOBS: &[Job] = &[
    job("train", "updates", |rig| rig.train(sized(128))),
    job("train/hidden-64", "updates", |rig| rig.train(sized(64))),
    job("train/hidden-200", "updates", |rig| rig.train(sized(200))),
    job("train/hidden-256", "updates", |rig| rig.train(sized(256))),
    job("loop", "steps", |rig| rig.closed_loop(128, 128)),
    Job { precision: Int16, ..job("loop/int16", "steps", |rig| rig.closed_loop(128, 128)) },
    job("loop/episodes-30", "steps", |rig| rig.closed_loop(128, 30)),
    job("loop/hidden-64", "steps", |rig| rig.closed_loop(64, 256)),
    job("loop/hidden-200", "steps", |rig| rig.closed_loop(200, 64)),
    job("loop/hidden-256", "steps", |rig| rig.closed_loop(256, 48)),
    job("train/pendulum", "updates", |rig| rig.train(training(Env::built_in("pendulum"), ModelKind::Mlp))),
    job("train/cartpole", "updates", |rig| rig.train(training(Env::built_in("cartpole"), ModelKind::Mlp))),
    job("gaussian/uav", "updates", |rig| rig.train(training(Env::built_in("uav"), ModelKind::Gaussian))),
    job("gaussian/pendulum", "updates", |rig| rig.train(training(Env::built_in("pendulum"), ModelKind::Gaussian))),
    job("gaussian/cartpole", "updates", |rig| rig.train(training(Env::built_in("cartpole"), ModelKind::Gaussian))),
    job("horizon/uav", "steps", |rig| rig.horizon(Env::built_in("uav"), 1)),
    job("horizon/pendulum", "steps", |rig| rig.horizon(Env::built_in("pendulum"), 1)),
    job("horizon/cartpole", "steps", |rig| rig.horizon(Env::built_in("cartpole"), 1)),
    job("horizon/thresholds-20", "steps", |rig| rig.horizon(Env::built_in("uav"), 20)),
    job("tracking/uav", "steps", |rig| rig.tracking(Env::built_in("uav"), 0)),
    job("tracking/pendulum", "steps", |rig| rig.tracking(Env::built_in("pendulum"), 0)),
    job("tracking/cartpole", "steps", |rig| rig.tracking(Env::built_in("cartpole"), 0)),
    job("tracking/delay-5", "steps", |rig| rig.tracking(Env::built_in("uav"), 5)),
    job("policy/periodic", "steps", |rig| rig.policy(PolicyKind::Periodic)),
    job("policy/random", "steps", |rig| rig.policy(PolicyKind::Random)),
    job("policy/age", "steps", |rig| rig.policy(PolicyKind::Age)),
    job("policy/uncertainty", "steps", |rig| rig.policy(PolicyKind::Uncertainty)),
    job("policy/residual", "steps", |rig| rig.policy(PolicyKind::Residual)),
    job("policy/hybrid", "steps", |rig| rig.policy(PolicyKind::Hybrid)),
    job("policy/conformal", "steps", |rig| rig.policy(PolicyKind::Conformal)),
    job("policy/oracle", "steps", |rig| rig.policy(PolicyKind::Oracle)),
    job("ppo", "steps", |rig| rig.ppo()),
];

/// What one run of a job got through.
#[derive(Clone, Copy)]
pub struct Done {
    /// In the job's own unit.
    pub count: f64,
    /// Those that the networks needed.
    pub multiply_adds: f64,
}

/// The engine under test.
#[derive(Clone, Copy)]
pub struct Rig<'a> {
    engine: &'a Engine,
    precision: Precision,
}

fn sized(hidden: usize) -> Training {
    Training { hidden, epochs: (8 * 128 * 128 / (hidden * hidden)).max(3), ..Training::default() }
}

impl Job {
    /// What it gets through a second, in the median of some rounds.
    pub fn time(&self, engine: &Engine, rounds: usize) -> Result<Done> {
        let ready = (self.prepare)(&Rig { engine, precision: self.precision })?;
        let round = |_| {
            let started = Instant::now();
            let done = ready()?;
            let seconds = started.elapsed().as_secs_f64();
            Ok(Done { count: done.count / seconds, multiply_adds: done.multiply_adds / seconds })
        };
        let mut rates = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        rates.sort_by(|a, b| a.count.total_cmp(&b.count));
        Ok(rates[rounds / 2])
    }
}

impl<'a> Rig<'a> {
    /// Trains as many models as keep the engine busy, from data that no episode cuts short.
    fn train(&self, training: Training) -> Result<Ready<'a>> {
        let engine = self.engine;
        let limits = self.engine.batch_limits();
        let rows = 75_600;
        let models = limits.models * if limits.call_per_thread { rayon::current_num_threads() } else { 1 };
        Ok(Box::new(move || {
            let job = |seed| Training { seed, train_transitions: Some(rows), ..training.clone() }.into();
            for trained in engine.train(
                &(0..models as u64).map(job).collect::<Vec<_>>(),
                &Context::default(),
                &TrainingObserver::default(),
            ) {
                ensure!(!trained?.model.diverged(), "a training of the benchmark diverged");
            }
            let passes = (models * training.epochs) as f64;
            let multiply_adds = passes * (rows * training.shape().training_multiply_adds()) as f64;
            Ok(Done { count: passes * rows.div_ceil(training.batch) as f64, multiply_adds })
        }))
    }

    /// A model that is good enough for most episodes to last.
    fn model(&self, training: Training) -> Result<Model> {
        let job = Training { epochs: 4, ..training }.into();
        let trained = self.engine.train(&[job], &Context::default(), &TrainingObserver::default()).remove(0)?;
        Ok(trained.model.with_precision(self.precision))
    }

    /// 72 links: three loss rates, three burst lengths, two precisions and four periods.
    fn closed_loop(&self, hidden: usize, episodes: usize) -> Result<Ready<'a>> {
        let engine = self.engine;
        let model = self.model(sized(hidden))?;
        let episodes = episodes.max(engine.batch_limits().episodes / 72 * episodes / 128);
        let cell = |i: usize| {
            let channel =
                Channel { per: [0.1, 0.3, 0.5][i / 24], burst_len: [0.0, 2.5, 4.0][i / 8 % 3], clock: Clock::Attempt };
            let link =
                Link { channel, bits: [6, 8][i / 4 % 2], policy: Policy::periodic(1 << (i % 4)), ..Link::PERFECT };
            LoopCell { episodes, link, estimator: Estimator::Model, forecast: false }
        };
        let cells: Vec<LoopCell> = (0..72).map(cell).collect();
        Ok(Box::new(move || {
            let group = LoopGroup { model: Some(&model), cells: &cells, ..LoopGroup::default() };
            let [steps, deliveries] = steps_and_deliveries(engine, group)?;
            let predictions = steps - deliveries;
            Ok(Done { count: steps, multiply_adds: predictions * model.shape().multiply_adds() as f64 })
        }))
    }
}

/// Simulates `group`, and counts its measured steps and the packets that arrived in them.
fn steps_and_deliveries(engine: &Engine, group: LoopGroup) -> Result<[f64; 2]> {
    let mut steps = 0.0;
    let mut deliveries = 0.0;
    for outcome in engine.closed_loop(&[group], &Context::default())?.remove(0) {
        ensure!(outcome.status == Status::Ok, "a cell of the benchmark has no metrics: {:?}", outcome.status);
        let measured = outcome.metrics.measured_steps.unwrap_or(0) as f64;
        steps += measured;
        deliveries += measured * outcome.metrics.delivery_rate.unwrap_or(0.0);
    }
    Ok([steps, deliveries])
}
