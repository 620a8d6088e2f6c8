//! The jobs of the studies beyond the periodic closed loop. Each counts all that its networks predict: calibrations
//! and packets under way too.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use wmsweep_kernels::Stop;
use wmsweep_kernels::closed_loop::{LoopCell, LoopGroup, Mode};
use wmsweep_kernels::{
    Activation, Agent, AgentCheckpoints, Behaviour, CalibrationData, Channel, Context, Env, ErrorTarget, Estimator,
    Link, ModelKind, Policy, Ppo, Scenario, Shape, Status, Timetable, Training, Trigger, horizon,
};

use super::{Done, Ready, Rig, sized, steps_and_deliveries};
use crate::params::{PolicyKind, param};
use crate::plants::default_count;

/// A plant's default training, but for fewer epochs.
pub fn training(env: Env, model: ModelKind) -> Training {
    Training {
        model,
        behaviour: scenario(env.clone()).heldout_behaviour,
        train_episodes: default_count(&env.plant, param::TRAIN_EPISODES),
        episode_steps: default_count(&env.plant, param::EPISODE_STEPS),
        env,
        ..sized(128)
    }
}

fn scenario(env: Env) -> Scenario {
    Scenario {
        heldout_behaviour: if env.plant.has_controller() { Behaviour::Controller } else { Behaviour::Random },
        heldout_episodes: default_count(&env.plant, param::HELDOUT_EPISODES),
        warmup_steps: default_count(&env.plant, param::WARMUP_STEPS),
        steps: default_count(&env.plant, param::STEPS),
        max_horizon: default_count(&env.plant, param::MAX_HORIZON),
        env,
        ..Scenario::default()
    }
}

/// One of eight operating points of a policy.
fn policy(kind: PolicyKind, point: usize) -> Policy {
    let level = [1, 2, 3, 4, 6, 8, 12, 16][point];
    let target = ErrorTarget::All;
    let backstop = Some(2 << (point / 2));
    let quantile = [0.7, 0.9][point % 2];
    let (age_threshold, trigger) = match kind {
        PolicyKind::Periodic => return Policy::periodic(level + 1),
        PolicyKind::Random => return Policy::Timetable(Timetable::Random { period: level + 1, draw: 0 }),
        PolicyKind::Age => (Some(level), None),
        PolicyKind::Uncertainty => (None, Some(Trigger::Uncertainty { nominal_age: level })),
        PolicyKind::Residual => (None, Some(Trigger::Residual { quantile: 0.55 + 0.05 * point as f64 })),
        PolicyKind::Hybrid => (backstop, Some(Trigger::Residual { quantile })),
        PolicyKind::Conformal => {
            (backstop, Some(Trigger::Conformal { tolerance: [0.1, 0.4][point % 2], alpha: 0.1, target }))
        }
        PolicyKind::Oracle => (backstop, Some(Trigger::Oracle { quantile, target })),
    };
    Policy::Feedback { age_threshold, trigger, ack_delay: 0, ack_per: 0.0 }
}

impl<'a> Rig<'a> {
    /// One default roll-out, read at some thresholds.
    pub(super) fn horizon(&self, env: Env, thresholds: usize) -> Result<Ready<'a>> {
        let engine = self.engine;
        let model = self.model(training(env.clone(), ModelKind::Mlp))?;
        let scenario = scenario(env);
        let cell = |i| horizon::HorizonCell {
            estimator: Estimator::Model,
            bits: 32,
            reencode_every: 1,
            threshold: 0.01 * i as f64,
        };
        let cells: Vec<_> = (1..=thresholds).map(cell).collect();
        Ok(Box::new(move || {
            let group =
                horizon::HorizonGroup { scenario: scenario.clone(), model: Some(&model), cells: &cells, curves: false };
            let status = engine.horizon(&group, &Context::default())?.remove(0).status;
            ensure!(status == Status::Ok, "a cell of the benchmark has no metrics: {status:?}");
            let count = (scenario.windows * scenario.max_horizon) as f64;
            Ok(Done { count, multiply_adds: count * model.shape().multiply_adds() as f64 })
        }))
    }

    /// Eight periods at four loss rates.
    pub(super) fn tracking(&self, env: Env, delay: usize) -> Result<Ready<'a>> {
        self.over_links(Mode::Tracking, training(env, ModelKind::Mlp), PolicyKind::Periodic, delay)
    }

    /// Eight operating points of a policy at four loss rates, with a Gaussian model in gusts.
    pub(super) fn policy(&self, kind: PolicyKind) -> Result<Ready<'a>> {
        self.over_links(
            Mode::ClosedLoop,
            Training { latent: 8, ..training(Env::built_in("uav").with("wind_amp", 4.0), ModelKind::Gaussian) },
            kind,
            0,
        )
    }

    fn over_links(&self, mode: Mode, training: Training, kind: PolicyKind, delay: usize) -> Result<Ready<'a>> {
        let engine = self.engine;
        let model = self.model(training.clone())?;
        let scenario = scenario(training.env.clone());
        let cell = |i: usize| {
            let channel = Channel { per: [0.0, 0.1, 0.3, 0.5][i / 8], ..Link::PERFECT.channel };
            let link = Link { channel, policy: policy(kind, i % 8), delay, ..Link::PERFECT };
            LoopCell {
                episodes: (engine.batch_limits().episodes / 32).max(128),
                link,
                estimator: Estimator::Model,
                forecast: false,
            }
        };
        let cells: Vec<LoopCell> = (0..32).map(cell).collect();
        let trigger = if let Policy::Feedback { trigger, .. } = cells[0].link.policy { trigger } else { None };
        // The head of log σ² is left out wherever U is not read.
        let mean_only = Shape { kind: ModelKind::Mlp, ..model.shape() };
        let on_link =
            if trigger.is_some_and(|trigger| trigger.reads_uncertainty()) { model.shape() } else { mean_only };
        Ok(Box::new(move || {
            // With a seed of its own, no round finds its calibration made.
            static ROUNDS: AtomicU64 = AtomicU64::new(0);
            let seed = ROUNDS.fetch_add(1, Ordering::Relaxed);
            let calibration =
                Some(CalibrationData { seed, env: training.env.clone(), behaviour: training.behaviour.clone() });
            let group = LoopGroup {
                mode,
                scenario: scenario.clone(),
                model: Some(&model),
                calibration,
                cells: &cells,
                ..LoopGroup::default()
            };
            let [steps, deliveries] = steps_and_deliveries(engine, group)?;
            let predictions = steps + deliveries * (delay as f64 - 1.0);
            let calibrating = trigger.map_or(0, |_| CalibrationData::PREDICTIONS * model.shape().multiply_adds());
            Ok(Done { count: steps, multiply_adds: predictions * on_link.multiply_adds() as f64 + calibrating as f64 })
        }))
    }

    /// An agent's training, which uses one thread of the CPU under any engine.
    pub(super) fn ppo(&self) -> Result<Ready<'a>> {
        let ppo = Ppo { env: Env::built_in("cartpole"), seed: 0, steps: 1 << 17, activation: Activation::Relu };
        let set = crate::backend::instruction_set()?;
        Ok(Box::new(move || {
            Agent::train(&ppo, set, Stop::never(), AgentCheckpoints::none())?;
            Ok(Done { count: ppo.steps as f64, multiply_adds: ppo.multiply_adds() })
        }))
    }
}
