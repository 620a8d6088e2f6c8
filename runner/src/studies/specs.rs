//! From a cell to the kernels' descriptions that several studies share.

use wmsweep_kernels::{
    Activation, Behaviour, CalibrationData, Channel, Clock, DelayMode, Env, ErrorTarget, Estimator, Link, ModelKind,
    Policy, Ppo, Precision, Scenario, Schedule, Shape, Timetable, Training, Trigger,
};

use crate::params::{Cell, Param, Value, physical_layer};

/// The kernels number the rows of recorded episodes in 32 bits.
const MOST_ROWS: f64 = 4e9;

/// The plant as a cell is simulated in it.
pub fn env(cell: &Cell) -> Env {
    env_with(cell, |name| name)
}

/// The plant in the weather of the training and calibration data.
fn training_env(cell: &Cell) -> Env {
    env_with(cell, |name| match name {
        "noise_std" => "train_noise_std",
        "wind_amp" => "train_wind_amp",
        other => other,
    })
}

fn env_with(cell: &Cell, source: fn(&str) -> &str) -> Env {
    let plant = cell.plant().plant.clone();
    let value = |name| cell.real(Param::named(source(name)).expect("a built-in plant's parameters are declared"));
    let parameters = plant.parameters.iter().map(|parameter| value(&parameter.name)).collect();
    Env { plant, parameters }
}

/// The agent that one of a cell's behaviours is.
pub fn agent(cell: &Cell) -> Option<Ppo> {
    cell.has(Param::PpoSteps).then(|| Ppo {
        env: env(cell),
        seed: cell.int(Param::AgentSeed),
        steps: cell.int(Param::PpoSteps),
        activation: if cell.is(Param::Activation, "tanh") { Activation::Tanh } else { Activation::Relu },
    })
}

/// The behaviour that `param` names.
pub fn behaviour(cell: &Cell, param: Param) -> Behaviour {
    match (cell.word(param), agent(cell)) {
        ("ppo", Some(ppo)) => Behaviour::Ppo(ppo),
        ("pd", _) => Behaviour::Controller,
        _ => Behaviour::Random,
    }
}

/// The agent that a cell needs once its model is trained.
pub fn acting_agent(cell: &Cell) -> Option<Ppo> {
    agent(cell).filter(|_| cell.is(Param::HeldoutBehaviour, "ppo"))
}

/// What fills a cell's gaps.
pub fn estimator(cell: &Cell) -> Estimator {
    match cell[Param::Estimator] {
        Value::Word("hold") => Estimator::Hold,
        Value::Word("physics") => Estimator::Physics,
        _ => Estimator::Model,
    }
}

fn kind(cell: &Cell) -> ModelKind {
    if cell.is(Param::Model, "gaussian") { ModelKind::Gaussian } else { ModelKind::Mlp }
}

/// The arithmetic that a cell's model predicts in.
pub fn precision(cell: &Cell) -> Precision {
    if cell.is(Param::Precision, "int16") { Precision::Int16 } else { Precision::F32 }
}

/// The sizes of a cell's model.
pub fn shape(cell: &Cell) -> Shape {
    Shape::new(&env(cell), kind(cell), cell.int(Param::Hidden), cell.int(Param::Latent))
}

/// The bytes that a cell's model takes in a call: its parameters, and the back end's copy of them.
pub fn model_bytes(cell: &Cell) -> f64 {
    2.0 * (size_of::<f32>() * shape(cell).parameters()) as f64
}

/// The training of a cell that has no `weights`.
pub fn training(cell: &Cell) -> Training {
    let CalibrationData { seed, env, behaviour } = calibration(cell);
    Training {
        seed,
        env,
        behaviour,
        train_episodes: cell.int(Param::TrainEpisodes),
        episode_steps: cell.int(Param::EpisodeSteps),
        val_fraction: cell.real(Param::ValFraction),
        train_transitions: cell.has(Param::TrainTransitions).then(|| cell.int(Param::TrainTransitions)),
        model: kind(cell),
        hidden: cell.int(Param::Hidden),
        latent: cell.int(Param::Latent),
        epochs: cell.int(Param::Epochs),
        batch: cell.int(Param::Batch),
        lr: cell.real(Param::Lr),
        lr_schedule: if cell.is(Param::LrSchedule, "constant") { Schedule::Constant } else { Schedule::Cosine },
        weight_decay: cell.real(Param::WeightDecay),
        grad_clip: cell.real(Param::GradClip),
    }
}

/// What the triggers of a cell's model are calibrated on: fresh episodes of the kind that it was trained on.
pub fn calibration(cell: &Cell) -> CalibrationData {
    CalibrationData {
        seed: cell.int(Param::ModelSeed),
        env: training_env(cell),
        behaviour: behaviour(cell, Param::Behaviour),
    }
}

/// An integer parameter, or `otherwise` if the cell or its study has no use for it.
fn int_or(cell: &Cell, param: Param, otherwise: usize) -> usize {
    if cell.has(param) { cell.int(param) } else { otherwise }
}

/// The conditions that a cell's estimator is tested in.
pub fn scenario(cell: &Cell) -> Scenario {
    Scenario {
        seed: cell.int(Param::Seed),
        env: env(cell),
        heldout_behaviour: behaviour(cell, Param::HeldoutBehaviour),
        heldout_episodes: cell.int(Param::HeldoutEpisodes),
        warmup_steps: cell.int(Param::WarmupSteps),
        link_warmup_steps: int_or(cell, Param::LinkWarmupSteps, 0),
        steps: cell.int(Param::Steps),
        windows: int_or(cell, Param::Windows, 1),
        max_horizon: int_or(cell, Param::MaxHorizon, 1),
    }
}

/// Why the episodes that a cell records cannot serve it, if they cannot.
pub fn unrecordable(cell: &Cell) -> Option<String> {
    let (steps, horizon) = (cell.int::<usize>(Param::Steps), int_or(cell, Param::MaxHorizon, 1));
    let rows = |episodes, steps| int_or(cell, episodes, 0) as f64 * (int_or(cell, steps, 0) + 1) as f64;
    if horizon > steps {
        Some(format!(
            "max_horizon {horizon} is longer than the {steps} steps of an episode; shorten it, or raise steps"
        ))
    } else if cell.has(Param::Windows) && rows(Param::HeldoutEpisodes, Param::Steps) > MOST_ROWS {
        Some("the held-out set would have over 4 billion steps; lower heldout_episodes".to_owned())
    } else if !cell.has(Param::TrainTransitions) && rows(Param::TrainEpisodes, Param::EpisodeSteps) > MOST_ROWS {
        Some("the training data would have over 4 billion steps; lower train_episodes".to_owned())
    } else {
        None
    }
}

/// A cell's link, or why there is none.
pub fn link(cell: &Cell) -> Result<Link, String> {
    // A `burst_factor` at `per` = 1 gives no length: every packet is lost, as with independent losses.
    let burst_len = cell.shown(Param::BurstLen).as_real().unwrap_or(0.0);
    let clock = if cell.is(Param::ChannelClock, "step") { Clock::Step } else { Clock::Attempt };
    let link = Link {
        policy: policy(cell),
        channel: Channel { per: cell.real(Param::Per), burst_len, clock },
        phy_per: match cell[Param::SnrDb] {
            Value::Real(snr_db) => physical_layer(cell)?.packet_error_rate(snr_db),
            _ => cell.real(Param::PhyPer),
        },
        bits: cell.int(Param::Bits),
        delay: cell.int(Param::Delay),
        delay_mode: if cell.is(Param::DelayMode, "naive") { DelayMode::Naive } else { DelayMode::Forward },
    };
    link.infeasible().map_or(Ok(link), Err)
}

fn policy(cell: &Cell) -> Policy {
    let (period, draw) = (|| cell.int(Param::Period), int_or(cell, Param::Draw, 0) as u32);
    let target = if cell.is(Param::ErrorTarget, "position") { ErrorTarget::Position } else { ErrorTarget::All };
    let trigger = match cell.word(Param::Policy) {
        "periodic" => {
            let (phase, jitter) = (int_or(cell, Param::Phase, 0), int_or(cell, Param::Jitter, 0));
            return Policy::Timetable(Timetable::Periodic { period: period(), phase, jitter, draw });
        }
        "random" => return Policy::Timetable(Timetable::Random { period: period(), draw }),
        "uncertainty" => Some(Trigger::Uncertainty { nominal_age: cell.int(Param::NominalAge) }),
        "residual" | "hybrid" => Some(Trigger::Residual { quantile: cell.real(Param::Quantile) }),
        "conformal" => {
            Some(Trigger::Conformal { tolerance: cell.real(Param::Tolerance), alpha: cell.real(Param::Alpha), target })
        }
        "oracle" => Some(Trigger::Oracle { quantile: cell.real(Param::Quantile), target }),
        _ => None,
    };
    Policy::Feedback {
        age_threshold: cell.has(Param::AgeThreshold).then(|| cell.int(Param::AgeThreshold)),
        trigger,
        ack_delay: cell.int(Param::AckDelay),
        ack_per: cell[Param::AckPer].as_real().unwrap_or(0.0),
    }
}

/// `cell` with each of these parameters, where it has them, lowered to a bound.
pub fn capped(cell: &Cell, bounds: &[(Param, i64)]) -> Cell {
    let mut capped = cell.clone();
    for &(param, most) in bounds.iter().filter(|(param, _)| cell.has(*param)) {
        capped[param] = Value::Int(cell.int::<i64>(param).min(most));
    }
    capped
}
