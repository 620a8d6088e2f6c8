//! From a cell to the kernels' descriptions that several studies share.

use wmsweep_kernels::{Behaviour, Channel, Clock, Env, Link, ModelKind, Policy, Schedule, Shape, Training, Uav};

use crate::params::{Cell, Param};

/// The plant as a cell is flown in it.
pub fn env(cell: &Cell) -> Env {
    env_in(cell, Param::NoiseStd, Param::WindAmp)
}

fn env_in(cell: &Cell, noise_std: Param, wind_amp: Param) -> Env {
    Env::Uav(Uav {
        noise_std: cell.real(noise_std),
        wind_amp: cell.real(wind_amp),
        wind_period: cell.real(Param::WindPeriod),
        omega_n: cell.real(Param::OmegaN),
        zeta: cell.real(Param::Zeta),
    })
}

/// The behaviour that `param` names.
pub fn behaviour(cell: &Cell, param: Param) -> Behaviour {
    if cell.word(param) == "random" { Behaviour::Random } else { Behaviour::Pd }
}

/// The sizes of a cell's model.
pub fn shape(cell: &Cell) -> Shape {
    Shape::new(&env(cell), ModelKind::Mlp, cell.int(Param::Hidden), cell.int(Param::Latent))
}

/// The training of a cell that has no `weights`.
pub fn training(cell: &Cell) -> Training {
    Training {
        seed: cell.int(Param::ModelSeed),
        env: env_in(cell, Param::TrainNoiseStd, Param::TrainWindAmp),
        behaviour: behaviour(cell, Param::Behaviour),
        train_episodes: cell.int(Param::TrainEpisodes),
        episode_steps: cell.int(Param::EpisodeSteps),
        val_fraction: cell.real(Param::ValFraction),
        train_transitions: cell.has(Param::TrainTransitions).then(|| cell.int(Param::TrainTransitions)),
        model: ModelKind::Mlp,
        hidden: cell.int(Param::Hidden),
        latent: cell.int(Param::Latent),
        epochs: cell.int(Param::Epochs),
        batch: cell.int(Param::Batch),
        lr: cell.real(Param::Lr),
        lr_schedule: if cell.word(Param::LrSchedule) == "constant" { Schedule::Constant } else { Schedule::Cosine },
        weight_decay: cell.real(Param::WeightDecay),
        grad_clip: cell.real(Param::GradClip),
    }
}

/// A cell's link.
pub fn link(cell: &Cell) -> Link {
    // A `burst_factor` at `per` = 1 gives no length: every packet is lost, as with independent losses.
    let burst_len = cell.shown(Param::BurstLen).as_real().unwrap_or(0.0);
    let clock = if cell.word(Param::ChannelClock) == "step" { Clock::Step } else { Clock::Attempt };
    Link {
        channel: Channel { per: cell.real(Param::Per), burst_len, clock },
        phy_per: cell.real(Param::PhyPer),
        bits: cell.int(Param::Bits),
        policy: Policy::periodic(cell.int(Param::Period)),
        ..Link::PERFECT
    }
}
