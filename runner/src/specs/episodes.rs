//! From a cell to the kernels' descriptions of its agent, its model and its episodes.

use wmsweep_core::schema::{Cell, Param, Value};
use wmsweep_kernels::{Behaviour, CalibrationData, Ppo, Scenario, Shape, Training};

use crate::params::{BehaviourKind, Choose, param};
use crate::plants::PlantCell;

/// The kernels number the rows of recorded episodes in 32 bits.
const MOST_ROWS: f64 = 4e9;

/// The agent that one of a cell's behaviours is.
pub fn agent(cell: PlantCell) -> Option<Ppo> {
    cell.has(param::PPO_STEPS).then(|| Ppo {
        env: cell.env(),
        seed: cell.int(param::AGENT_SEED),
        steps: cell.int(param::PPO_STEPS),
        activation: cell.chosen(param::ACTIVATION),
    })
}

/// The behaviour that `param` names.
pub fn behaviour(cell: PlantCell, param: Param) -> Behaviour {
    match cell.chosen(param) {
        BehaviourKind::Controller => Behaviour::Controller,
        BehaviourKind::Random => Behaviour::Random,
        BehaviourKind::Ppo => Behaviour::Ppo(agent(cell).expect("a cell with this behaviour has an agent")),
    }
}

/// The agent that a cell needs once its model is trained.
pub fn acting_agent(cell: PlantCell) -> Option<Ppo> {
    agent(cell).filter(|_| cell.choice(param::HELDOUT_BEHAVIOUR) == Some(BehaviourKind::Ppo))
}

/// The sizes of a cell's model.
pub fn shape(cell: PlantCell) -> Shape {
    Shape::new(&cell.env(), cell.chosen(param::MODEL), cell.int(param::HIDDEN), cell.int(param::LATENT))
}

/// The bytes that a cell's model takes in a call: its parameters, and the back end's copy of them.
pub fn model_bytes(cell: PlantCell) -> f64 {
    2.0 * (size_of::<f32>() * shape(cell).parameters()) as f64
}

/// The training of a cell that has no `weights`.
pub fn training(cell: PlantCell) -> Training {
    let CalibrationData { seed, env, behaviour } = calibration(cell);
    Training {
        seed,
        env,
        behaviour,
        train_episodes: cell.int(param::TRAIN_EPISODES),
        episode_steps: cell.int(param::EPISODE_STEPS),
        val_fraction: cell.real(param::VAL_FRACTION),
        train_transitions: cell.has(param::TRAIN_TRANSITIONS).then(|| cell.int(param::TRAIN_TRANSITIONS)),
        model: cell.chosen(param::MODEL),
        hidden: cell.int(param::HIDDEN),
        latent: cell.int(param::LATENT),
        epochs: cell.int(param::EPOCHS),
        batch: cell.int(param::BATCH),
        lr: cell.real(param::LR),
        lr_schedule: cell.chosen(param::LR_SCHEDULE),
        weight_decay: cell.real(param::WEIGHT_DECAY),
        grad_clip: cell.real(param::GRAD_CLIP),
    }
}

/// What the triggers of a cell's model are calibrated on: fresh episodes of the kind that it was trained on.
pub fn calibration(cell: PlantCell) -> CalibrationData {
    CalibrationData {
        seed: cell.int(param::MODEL_SEED),
        env: cell.training_env(),
        behaviour: behaviour(cell, param::BEHAVIOUR),
    }
}

/// An integer parameter, or `otherwise` if the cell or its study has no use for it.
pub(super) fn int_or(cell: PlantCell, param: Param, otherwise: usize) -> usize {
    if cell.has(param) { cell.int(param) } else { otherwise }
}

/// The conditions that a cell's estimator is tested in.
pub fn scenario(cell: PlantCell) -> Scenario {
    Scenario {
        seed: cell.int(param::SEED),
        env: cell.env(),
        heldout_behaviour: behaviour(cell, param::HELDOUT_BEHAVIOUR),
        heldout_episodes: cell.int(param::HELDOUT_EPISODES),
        warmup_steps: cell.int(param::WARMUP_STEPS),
        link_warmup_steps: int_or(cell, param::LINK_WARMUP_STEPS, 0),
        steps: cell.int(param::STEPS),
        windows: int_or(cell, param::WINDOWS, 1),
        max_horizon: int_or(cell, param::MAX_HORIZON, 1),
    }
}

/// Why the episodes that a cell records cannot serve it, if they cannot.
pub fn unrecordable(cell: PlantCell) -> Option<String> {
    let steps = cell.int::<usize>(param::STEPS);
    let horizon = int_or(cell, param::MAX_HORIZON, 1);
    let rows = |episodes, steps| int_or(cell, episodes, 0) as f64 * (int_or(cell, steps, 0) + 1) as f64;
    if horizon > steps {
        Some(format!(
            "max_horizon {horizon} is longer than the {steps} steps of an episode; shorten it, or raise steps"
        ))
    } else if cell.has(param::WINDOWS) && rows(param::HELDOUT_EPISODES, param::STEPS) > MOST_ROWS {
        Some("the held-out set would have over 4 billion steps; lower heldout_episodes".to_owned())
    } else if !cell.has(param::TRAIN_TRANSITIONS) && rows(param::TRAIN_EPISODES, param::EPISODE_STEPS) > MOST_ROWS {
        Some("the training data would have over 4 billion steps; lower train_episodes".to_owned())
    } else {
        cell.infeasible_plant()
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
