//! The benchmark's jobs. Each is timed whole, with its data, warm-up and statistics, and is counted by the
//! multiply-adds of its networks alone.

mod studies;

use std::time::Instant;

use anyhow::{Result, ensure};
use wmsweep_kernels::Precision::{F32, Int16};
use wmsweep_kernels::closed_loop::{LoopCell, LoopGroup};
use wmsweep_kernels::{
    Channel, Clock, Context as EngineContext, Engine, Estimator, Link, Model, ModelKind, Policy, Precision, Status,
    Training,
};

use self::studies::{cartpole, pendulum, training, uav};

/// A job, made ready for an engine.
pub type Ready<'a> = Box<dyn Fn() -> Result<Done> + 'a>;

/// A job's name, what it counts, and how it is made ready.
pub struct Job(pub &'static str, pub &'static str, pub for<'a> fn(&Rig<'a>) -> Result<Ready<'a>>);

/// Every job. Those with no suffix are at the default sizes.
pub const JOBS: &[Job] = &[
    Job("train", "updates", |rig| rig.train(sized(128))),
    Job("train/hidden-64", "updates", |rig| rig.train(sized(64))),
    Job("train/hidden-200", "updates", |rig| rig.train(sized(200))),
    Job("train/hidden-256", "updates", |rig| rig.train(sized(256))),
    Job("loop", "steps", |rig| rig.closed_loop(128, 128, F32)),
    Job("loop/int16", "steps", |rig| rig.closed_loop(128, 128, Int16)),
    Job("loop/episodes-30", "steps", |rig| rig.closed_loop(128, 30, F32)),
    Job("loop/hidden-64", "steps", |rig| rig.closed_loop(64, 256, F32)),
    Job("loop/hidden-200", "steps", |rig| rig.closed_loop(200, 64, F32)),
    Job("loop/hidden-256", "steps", |rig| rig.closed_loop(256, 48, F32)),
    Job("train/pendulum", "updates", |rig| rig.train(training(pendulum(), ModelKind::Mlp))),
    Job("train/cartpole", "updates", |rig| rig.train(training(cartpole(), ModelKind::Mlp))),
    Job("gaussian/uav", "updates", |rig| rig.train(training(uav(), ModelKind::Gaussian))),
    Job("gaussian/pendulum", "updates", |rig| rig.train(training(pendulum(), ModelKind::Gaussian))),
    Job("gaussian/cartpole", "updates", |rig| rig.train(training(cartpole(), ModelKind::Gaussian))),
    Job("horizon/uav", "steps", |rig| rig.horizon(uav(), 1)),
    Job("horizon/pendulum", "steps", |rig| rig.horizon(pendulum(), 1)),
    Job("horizon/cartpole", "steps", |rig| rig.horizon(cartpole(), 1)),
    Job("horizon/thresholds-20", "steps", |rig| rig.horizon(uav(), 20)),
    Job("tracking/uav", "steps", |rig| rig.tracking(uav(), 0)),
    Job("tracking/pendulum", "steps", |rig| rig.tracking(pendulum(), 0)),
    Job("tracking/cartpole", "steps", |rig| rig.tracking(cartpole(), 0)),
    Job("tracking/delay-5", "steps", |rig| rig.tracking(uav(), 5)),
    Job("policy/periodic", "steps", |rig| rig.policy("periodic")),
    Job("policy/random", "steps", |rig| rig.policy("random")),
    Job("policy/age", "steps", |rig| rig.policy("age")),
    Job("policy/uncertainty", "steps", |rig| rig.policy("uncertainty")),
    Job("policy/residual", "steps", |rig| rig.policy("residual")),
    Job("policy/hybrid", "steps", |rig| rig.policy("hybrid")),
    Job("policy/conformal", "steps", |rig| rig.policy("conformal")),
    Job("policy/oracle", "steps", |rig| rig.policy("oracle")),
    Job("ppo", "steps", |rig| rig.ppo()),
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
pub struct Rig<'a>(pub &'a Engine);

fn sized(hidden: usize) -> Training {
    Training { hidden, epochs: (8 * 128 * 128 / (hidden * hidden)).max(3), ..Training::default() }
}

impl Job {
    /// What it gets through a second, in the median of some rounds.
    pub fn time(&self, engine: &Engine, rounds: usize) -> Result<Done> {
        let ready = self.2(&Rig(engine))?;
        let round = |_| {
            let (started, done) = (Instant::now(), ready()?);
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
        let (engine, limits, rows) = (self.0, self.0.batch_limits(), 75_600);
        let models = limits.models * if limits.call_per_thread { rayon::current_num_threads() } else { 1 };
        Ok(Box::new(move || {
            let job = |seed| Training { seed, train_transitions: Some(rows), ..training.clone() }.into();
            for trained in engine.train(
                &(0..models as u64).map(job).collect::<Vec<_>>(),
                &EngineContext::default(),
                &Default::default(),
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
        Ok(self
            .0
            .train(&[Training { epochs: 4, ..training }.into()], &EngineContext::default(), &Default::default())
            .remove(0)?
            .model)
    }

    /// 72 links: three loss rates, three burst lengths, two precisions and four periods.
    fn closed_loop(&self, hidden: usize, episodes: usize, precision: Precision) -> Result<Ready<'a>> {
        let (engine, model) = (self.0, self.model(sized(hidden))?.with_precision(precision));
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
            let (mut steps, mut predictions) = (0.0, 0.0);
            for outcome in engine.closed_loop(&[group], &EngineContext::default())?.remove(0) {
                ensure!(outcome.status == Status::Ok, "a cell of the benchmark has no metrics: {:?}", outcome.status);
                let measured = outcome.metrics.measured_steps.unwrap_or(0) as f64;
                steps += measured;
                predictions += measured * (1.0 - outcome.metrics.delivery_rate.unwrap_or(0.0));
            }
            Ok(Done { count: steps, multiply_adds: predictions * model.shape().multiply_adds() as f64 })
        }))
    }
}
