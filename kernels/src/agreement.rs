//! Whether an engine computes what the CPU back end does. The tests run these checks on every back end, and a user can
//! run them on a card.

use std::sync::Mutex;
use std::time::Duration;

use crate::closed_loop::{Extras, LoopCell, LoopGroup, LoopOutcome, Metrics, Mode};
use crate::horizon::{HorizonCell, HorizonGroup};
use crate::{
    Behaviour, Channel, Clock, Context, DelayMode, Engine, Env, Error, ErrorTarget, Estimator, Link, Model, ModelKind,
    Policy, Scenario, Timetable, TrainJob, Training, TrainingObserver, Trigger,
};

/// One comparison.
#[derive(Clone, Debug)]
pub struct Check {
    /// What was compared.
    pub name: String,
    /// The largest difference: relative, or in standard errors where the name says so.
    pub difference: f64,
    /// The most that is acceptable.
    pub limit: f64,
}

impl Check {
    /// A difference that is not a number fails.
    pub fn passed(&self) -> bool {
        self.difference <= self.limit
    }
}

/// An engine under test, and the one that it is held against.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    /// The one under test.
    pub engine: &'a Engine,
    /// The CPU back end.
    pub reference: &'a Engine,
}

fn check(name: &str, limit: f64, differences: impl IntoIterator<Item = f64>) -> Check {
    Check {
        name: name.to_owned(),
        difference: differences.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).map_or(f64::NAN, f64::abs),
        limit,
    }
}

/// ‖a − b‖/‖b‖.
pub(crate) fn distance<A: Copy + Into<f64>, B: Copy + Into<f64>>(a: &[A], b: &[B]) -> f64 {
    let squares = a.iter().zip(b).map(|(&a, &b)| ((a.into() - b.into()).powi(2), b.into().powi(2)));
    let (apart, size) = squares.fold((0.0, 0.0), |sums, squares| (sums.0 + squares.0, sums.1 + squares.1));
    if apart == 0.0 { 0.0 } else { (apart / size).sqrt() }
}

fn relative(a: Option<f64>, b: Option<f64>) -> f64 {
    match (a, b) {
        (None, None) => 0.0,
        // Errors that are nothing but rounding need not agree.
        (Some(a), Some(b)) => (a - b).abs() / b.abs().max(1e-6),
        _ => f64::INFINITY,
    }
}

/// The gradient of a training's first batch, which must be its whole data, read from Adam's first moment.
pub(crate) fn first_gradient(engine: &Engine, training: Training) -> Result<Vec<f32>, Error> {
    let gradient = Mutex::new(Vec::new());
    let keep = |_, checkpoint: &crate::Checkpoint| {
        *gradient.lock().expect("no panic while it is held") =
            checkpoint.state.mean.iter().map(|mean| mean * 10.0).collect();
    };
    let observer = TrainingObserver { checkpoint_every: Duration::ZERO, checkpoint: &keep, ..Default::default() };
    engine
        .train(&[Training { epochs: 2, grad_clip: 1e30, ..training }.into()], &Context::default(), &observer)
        .remove(0)?;
    Ok(gradient.into_inner().expect("no panic while it is held"))
}

pub(crate) fn models(engine: &Engine, trainings: &[Training]) -> Result<Vec<Model>, Error> {
    let jobs: Vec<TrainJob> = trainings.iter().cloned().map(TrainJob::from).collect();
    let trained = engine.train(&jobs, &Context::default(), &TrainingObserver::default());
    trained.into_iter().map(|trained| Ok(trained?.model)).collect()
}

fn windy() -> Env {
    Env::built_in("uav").with("wind_amp", 4.0)
}

fn short(env: Env, seed: u64) -> Scenario {
    let heldout_behaviour = if env.plant.has_controller() { Behaviour::Controller } else { Behaviour::Random };
    let warmup_steps = if env.plant.has_controller() { 60 } else { 0 };
    Scenario {
        seed,
        env,
        heldout_behaviour,
        warmup_steps,
        link_warmup_steps: 5,
        steps: 60,
        windows: 200,
        max_horizon: 20,
        ..Scenario::default()
    }
}

/// Links that between them use every part of the step, but for triggers.
fn links() -> Vec<Link> {
    let bursts = |clock| Channel { per: 0.3, burst_len: 3.0, clock };
    let lossy = Link { channel: bursts(Clock::Attempt), policy: Policy::periodic(2), ..Link::PERFECT };
    let feedback = Policy::Feedback { age_threshold: Some(3), trigger: None, ack_delay: 1, ack_per: 0.2 };
    vec![
        lossy,
        Link { channel: bursts(Clock::Step), phy_per: 0.2, bits: 12, ..lossy },
        Link { policy: Policy::Timetable(Timetable::Periodic { period: 5, phase: 1, jitter: 2, draw: 1 }), ..lossy },
        Link { policy: feedback, delay: 2, ..lossy },
        Link { delay: 3, delay_mode: DelayMode::Naive, ..lossy },
    ]
}

impl Pair<'_> {
    fn both<T>(&self, work: impl Fn(&Engine) -> Result<T, Error>) -> Result<(T, T), Error> {
        Ok((work(self.engine)?, work(self.reference)?))
    }

    /// A gradient, ten updates, and a stack of unlike trainings against each of them alone.
    pub fn updates(&self) -> Result<Vec<Check>, Error> {
        let small = Training {
            train_episodes: 10,
            episode_steps: 100,
            epochs: 2,
            train_transitions: Some(1200),
            ..Training::default()
        };
        let awkward =
            Training { model: ModelKind::Gaussian, hidden: 50, latent: 7, weight_decay: 0.01, ..small.clone() };
        let mut gradients = Vec::new();
        for training in [&small, &awkward] {
            let (ours, theirs) = self
                .both(|engine| first_gradient(engine, Training { train_transitions: Some(200), ..training.clone() }))?;
            gradients.push(distance(&ours, &theirs));
        }
        let unlike = [
            small.clone(),
            Training { seed: 1, lr: 0.002, grad_clip: 0.5, weight_decay: 0.1, ..small.clone() },
            Training { seed: 2, env: windy(), train_transitions: Some(300), epochs: 5, ..small.clone() },
            awkward.clone(),
            Training { seed: 3, train_transitions: Some(100), epochs: 10, ..awkward.clone() },
        ];
        let (stacked, theirs) = self.both(|engine| models(engine, &unlike))?;
        let alone = unlike
            .iter()
            .map(|training| Ok(models(self.engine, std::slice::from_ref(training))?.remove(0)))
            .collect::<Result<Vec<_>, Error>>()?;
        let apart = |(a, b): (&Model, &Model)| {
            [
                distance(a.parameters(), b.parameters()),
                relative(a.train_loss, b.train_loss),
                relative(a.val_loss, b.val_loss),
            ]
        };
        Ok(vec![
            check("a gradient", 1e-4, gradients),
            check("ten updates", 1e-4, stacked.iter().zip(&theirs).flat_map(apart)),
            check("a model in a stack against itself alone", 1e-4, stacked.iter().zip(&alone).flat_map(apart)),
        ])
    }

    fn metrics(&self, groups: &[LoopGroup]) -> Result<Vec<(Metrics, Metrics)>, Error> {
        let (ours, theirs) = self.both(|engine| engine.closed_loop(groups, &Context::default()))?;
        let measured = |outcome: LoopOutcome| match outcome.status {
            crate::Status::Ok => Ok(outcome.metrics),
            status => Err(Error::Mismatch(format!("a cell of the check has no metrics: {status:?}"))),
        };
        ours.into_iter()
            .flatten()
            .zip(theirs.into_iter().flatten())
            .map(|(a, b)| Ok((measured(a)?, measured(b)?)))
            .collect()
    }

    /// `hold` and `physics` cells without gusts, in closed loop and tracking every plant.
    pub fn cells_without_a_model(&self) -> Result<Vec<Check>, Error> {
        let cell = |(link, estimator)| LoopCell { episodes: 37, link, estimator, forecast: false };
        let cells: Vec<_> = links()
            .into_iter()
            .flat_map(|link| [(link, Estimator::Hold), (link, Estimator::Physics)])
            .map(cell)
            .collect();
        let uav = Env::built_in("uav");
        let worlds = [
            (Mode::ClosedLoop, uav.clone(), 0),
            (Mode::ClosedLoop, uav.clone().with("noise_std", 0.3), 1),
            (Mode::Tracking, uav, 2),
            (Mode::Tracking, Env::built_in("pendulum").with("noise_std", 0.1), 2),
            (Mode::Tracking, Env::built_in("cartpole"), 2),
        ];
        let groups = worlds.map(|(mode, env, seed)| LoopGroup {
            mode,
            scenario: short(env, seed),
            cells: &cells,
            ..LoopGroup::default()
        });
        let figures = |m: Metrics| {
            let estimates = [m.est_mse, m.cost, m.mean_dist, m.mean_dist_tail, m.mean_age, m.escape_rate]
                .map(|estimate| [estimate.value, estimate.se]);
            let others = [
                m.p95_dist,
                m.max_dist,
                m.baseline_dist,
                m.attempt_rate,
                m.delivery_rate,
                m.quant_mse,
                m.measured_fraction,
            ];
            estimates.into_iter().flatten().chain(others).chain([m.max_age.map(|age| age as f64)])
        };
        let differences = self
            .metrics(&groups)?
            .into_iter()
            .flat_map(|(a, b)| figures(a).zip(figures(b)).map(|(a, b)| relative(a, b)));
        Ok(vec![check("hold and physics cells", 1e-3, differences)])
    }

    /// Cells of two models in one call, with gusts and triggers; and their horizons.
    pub fn cells_with_a_model(&self) -> Result<Vec<Check>, Error> {
        let small = Training {
            env: windy(),
            model: ModelKind::Gaussian,
            hidden: 32,
            latent: 8,
            train_episodes: 40,
            episode_steps: 200,
            epochs: 30,
            lr: 0.01,
            ..Training::default()
        };
        let models = models(self.reference, &[small.clone(), Training { seed: 1, ..small.clone() }])?;
        let target = ErrorTarget::Position;
        let triggers = [
            Trigger::Residual { quantile: 0.7 },
            Trigger::Conformal { tolerance: 0.01, alpha: 0.1, target },
            Trigger::Oracle { quantile: 0.7, target },
        ];
        let triggered = triggers.map(|trigger| Policy::Feedback {
            age_threshold: Some(6),
            trigger: Some(trigger),
            ack_delay: 0,
            ack_per: 0.0,
        });
        let links = links().into_iter().chain(triggered.map(|policy| Link { policy, ..Link::PERFECT }));
        let cells: Vec<_> =
            links.map(|link| LoopCell { episodes: 50, link, estimator: Estimator::Model, forecast: true }).collect();
        let extras = Extras { by_age: true, ..Extras::default() };
        let group = |(seed, model)| LoopGroup {
            scenario: short(windy(), seed),
            model: Some(model),
            cells: &cells[seed as usize..],
            extras,
            ..LoopGroup::default()
        };
        let metrics = self.metrics(&(0..).zip(&models).map(group).collect::<Vec<_>>())?;
        let errors = metrics
            .iter()
            .flat_map(|(a, b)| [(a.est_mse, b.est_mse), (a.mean_dist, b.mean_dist), (a.mean_age, b.mean_age)]);
        let in_errors = errors.map(|(a, b)| {
            a.value.zip(b.value).map_or(f64::NAN, |(a, value)| (a - value) / b.se.unwrap_or(0.0).max(1e-9))
        });

        let cells = [0, 1, 3].map(|reencode_every| HorizonCell {
            estimator: Estimator::Model,
            bits: 10,
            reencode_every,
            threshold: 0.02,
        });
        let group = HorizonGroup { scenario: short(windy(), 0), model: Some(&models[0]), cells: &cells, curves: false };
        let (ours, theirs) = self.both(|engine| engine.horizon(&group, &Context::default()))?;
        let horizons = ours
            .iter()
            .zip(&theirs)
            .flat_map(|(a, b)| [(a.horizon, b.horizon), (a.peak_nmse, b.peak_nmse), (a.latent_drift, b.latent_drift)]);
        let forecasts = metrics.iter().map(|(a, b)| (a.forecast.nmse, b.forecast.nmse));
        Ok(vec![
            check("model cells, in standard errors", 1.0, in_errors),
            check("horizons and forecasts", 1e-3, horizons.chain(forecasts).map(|(a, b)| relative(a, b))),
        ])
    }

    /// The losses that a short training ends on. Rounding alone moves one seed's log loss by a standard deviation of
    /// about 0.1, so the limit is three standard errors of the mean over forty seeds.
    pub fn early_loss(&self, training: Training) -> Result<Vec<Check>, Error> {
        self.losses(&(0..40).map(|seed| Training { seed, ..training.clone() }).collect::<Vec<_>>(), 0.05)
    }

    /// The losses that default trainings end on. Rounding alone sends two of them down paths whose log losses differ by
    /// a standard deviation of about 0.13, so the limit is three standard errors of the mean over four seeds.
    pub fn final_loss(&self) -> Result<Vec<Check>, Error> {
        self.losses(&[0, 1, 2, 3].map(|seed| Training { seed, ..Training::default() }), 0.2)
    }

    fn losses(&self, trainings: &[Training], limit: f64) -> Result<Vec<Check>, Error> {
        let (ours, theirs) = self.both(|engine| models(engine, trainings))?;
        let mean_log = |models: &[Model], loss: fn(&Model) -> Option<f64>| {
            models.iter().map(|model| loss(model).map_or(f64::NAN, f64::ln)).sum::<f64>() / models.len() as f64
        };
        let apart = |loss| (mean_log(&ours, loss) - mean_log(&theirs, loss)).abs();
        let differences = [apart(|model| model.train_loss), apart(|model| model.val_loss)];
        Ok(vec![check(&format!("the log loss after {} epochs", trainings[0].epochs), limit, differences)])
    }
}
