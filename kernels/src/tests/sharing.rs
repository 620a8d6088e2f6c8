//! Roll-outs that several cells need are made once. A back end that counts its predictions shows it.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::closed_loop::{self, Flights};
use crate::engine::{Backend, Host};
use crate::rollout::{Predictions, RollOut};
use crate::*;

struct Counting(CpuEngine, AtomicUsize);

impl Backend for Counting {
    fn host(&self) -> &Host {
        self.0.host()
    }

    fn train(&self, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>> {
        Backend::train(&self.0, jobs, control)
    }

    fn fly(&self, cells: &[&Flights], control: &Control) -> Result<(), Error> {
        self.0.fly(cells, control)
    }

    fn predict(&self, roll_out: &RollOut, control: &Control) -> Result<Predictions, Error> {
        self.1.fetch_add(roll_out.starts.len() * roll_out.windows.length, Ordering::Relaxed);
        self.0.predict(roll_out, control)
    }
}

/// The predictions of the roll-outs in `work`, whose curves take 300 × 20.
fn predictions(work: impl Fn(&dyn Engine, Scenario, &Model)) -> usize {
    let scenario = Scenario { warmup_steps: 10, steps: 40, windows: 300, max_horizon: 20, ..Scenario::default() };
    let engine = Counting(super::cpu(), AtomicUsize::new(0));
    work(&engine, scenario, &Model::initial(Shape::new(&scenario.env, ModelKind::Gaussian, 8, 4), 0));
    engine.1.into_inner()
}

/// Each link has a call of its own.
fn fly(engine: &dyn Engine, scenario: Scenario, model: &Model, link: Link, forecast: bool) {
    let cells = [closed_loop::Cell { episodes: 2, link, estimator: Estimator::Model, forecast }];
    let group = closed_loop::Group { scenario, model: Some(model), cells: &cells, ..Default::default() };
    assert_eq!(engine.closed_loop(&[group], &Control::none()).unwrap()[0][0].status, Status::Ok);
}

#[test]
fn twenty_thresholds_take_one_roll_out() {
    let cell = |i| horizon::Cell { estimator: Estimator::Model, bits: 32, reencode_every: 1, threshold: f64::from(i) };
    let cells: Vec<_> = (1..=20).map(cell).collect();
    let count = predictions(|engine, scenario, model| {
        let group = horizon::Group { scenario, model: Some(model), cells: &cells, curves: false };
        assert_eq!(engine.horizon(&group, &Control::none()).unwrap().len(), 20);
    });
    assert_eq!(count, 300 * 20);
}

#[test]
fn forecasts_take_one_curve_for_each_precision() {
    let count = predictions(|engine, scenario, model| {
        for (period, bits) in (1..5).flat_map(|period| [(period, 4), (period, 32)]) {
            fly(engine, scenario, model, Link { policy: Policy::periodic(period), bits, ..Link::PERFECT }, true);
        }
    });
    assert_eq!(count, 2 * 300 * 20);
}

#[test]
fn all_triggers_of_a_model_take_one_calibration() {
    let (target, quantile) = (ErrorTarget::Position, 0.8);
    let count = predictions(|engine, scenario, model| {
        for trigger in [
            Trigger::Uncertainty { nominal_age: 3 },
            Trigger::Residual { quantile },
            Trigger::Conformal { tolerance: 0.1, alpha: 0.2, target },
            Trigger::Oracle { quantile, target },
        ] {
            let policy = Policy::Feedback { age_threshold: None, trigger: Some(trigger), ack_delay: 0, ack_per: 0.0 };
            fly(engine, scenario, model, Link { policy, ..Link::PERFECT }, false);
        }
    });
    assert_eq!(count, CalibrationData::PREDICTIONS);
}
