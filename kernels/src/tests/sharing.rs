//! Roll-outs that several cells need are made once. A back end that counts its predictions shows it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Job, Member, Sink, Threads, Trainer};
use crate::network::Objective;
use crate::*;

/// Counts the steps of the jobs that are fed recorded actions.
struct Counting(Cpu, Arc<AtomicUsize>);

impl Backend for Counting {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn batch_limits(&self) -> BatchLimits {
        self.0.batch_limits()
    }

    fn run(&self, jobs: &[Job], threads: Threads, stop: Stop, sink: Sink) -> Result<(), Error> {
        let roll_outs = jobs.iter().filter(|job| !job.set.feeds.is_empty());
        self.1.fetch_add(roll_outs.map(|job| job.episodes * job.steps).sum(), Ordering::Relaxed);
        self.0.run(jobs, threads, stop, sink)
    }

    fn trainer(&self, objective: &Objective, members: Vec<Member>) -> Result<Box<dyn Trainer>, Error> {
        self.0.trainer(objective, members)
    }
}

/// The predictions of the roll-outs in `work`, whose curves take 300 × 20.
fn predictions(work: impl Fn(&Engine, Scenario, &Model)) -> usize {
    let scenario = Scenario { warmup_steps: 10, steps: 40, windows: 300, max_horizon: 20, ..Scenario::default() };
    let set = InstructionSet::best();
    let count = Arc::default();
    let model = Model::initial(Shape::new(&scenario.env, ModelKind::Gaussian, 8, 4), 0);
    work(&Engine::new(set, Counting(Cpu(set), Arc::clone(&count))), scenario, &model);
    count.load(Ordering::Relaxed)
}

/// Each link has a call of its own.
fn simulate(engine: &Engine, scenario: Scenario, model: &Model, link: Link, forecast: bool) {
    let cells = [closed_loop::LoopCell { episodes: 2, link, estimator: Estimator::Model, forecast }];
    let group = closed_loop::LoopGroup { scenario, model: Some(model), cells: &cells, ..Default::default() };
    assert_eq!(engine.closed_loop(&[group], &Context::default()).unwrap()[0][0].status, Status::Ok);
}

#[test]
fn twenty_thresholds_take_one_roll_out() {
    let cell =
        |i| horizon::HorizonCell { estimator: Estimator::Model, bits: 32, reencode_every: 1, threshold: f64::from(i) };
    let cells: Vec<_> = (1..=20).map(cell).collect();
    let count = predictions(|engine, scenario, model| {
        let group = horizon::HorizonGroup { scenario, model: Some(model), cells: &cells, curves: false };
        assert_eq!(engine.horizon(&group, &Context::default()).unwrap().len(), 20);
    });
    assert_eq!(count, 300 * 20);
}

#[test]
fn forecasts_take_one_curve_for_each_precision() {
    let count = predictions(|engine, scenario, model| {
        for (period, bits) in (1..5).flat_map(|period| [(period, 4), (period, 32)]) {
            simulate(
                engine,
                scenario.clone(),
                model,
                Link { policy: Policy::periodic(period), bits, ..Link::PERFECT },
                true,
            );
        }
    });
    assert_eq!(count, 2 * 300 * 20);
}

#[test]
fn all_triggers_of_a_model_take_one_calibration() {
    let target = ErrorTarget::Position;
    let quantile = 0.8;
    let count = predictions(|engine, scenario, model| {
        for trigger in [
            Trigger::Uncertainty { nominal_age: 3 },
            Trigger::Residual { quantile },
            Trigger::Conformal { tolerance: 0.1, alpha: 0.2, target },
            Trigger::Oracle { quantile, target },
        ] {
            let policy = Policy::Feedback { age_threshold: None, trigger: Some(trigger), ack_delay: 0, ack_per: 0.0 };
            simulate(engine, scenario.clone(), model, Link { policy, ..Link::PERFECT }, false);
        }
    });
    assert_eq!(count, CalibrationData::PREDICTIONS);
}
