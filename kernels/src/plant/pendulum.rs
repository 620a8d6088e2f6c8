//! Gymnasium's Pendulum-v1, with optional noise on the angular velocity.

use std::f32::consts::TAU;

use super::{Defaults, Facts, Plant, Setting};
use crate::lane::Lane;

const DT: f32 = 0.05;
const MAX_TORQUE: f32 = 2.0;
const MAX_SPEED: f32 = 8.0;

/// The pendulum's noise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pendulum {
    /// Standard deviation of the noise on the angular velocity, in rad/s a step.
    pub noise_std: f64,
}

impl Plant for Pendulum {
    type Constants<T: Copy> = [T; 1];
    type Obs<T: Copy> = [T; 3];
    type Action<T: Copy> = [T; 1];
    type Memory<T: Copy> = [T; 0];

    const FACTS: Facts = Facts {
        name: "pendulum",
        settings: &[Setting::NoiseStd],
        defaults: Defaults {
            train_episodes: 300,
            episode_steps: 200,
            heldout_episodes: 300,
            warmup_steps: 0,
            steps: 200,
            max_horizon: 190,
            noise_std: 0.0,
        },
        observation: &["cos", "sin", "omega"],
        action: &["torque"],
        position: 2,
        controlled: false,
        discrete: false,
        random_lifetime: f64::INFINITY,
    };

    fn new(value: &dyn Fn(Setting) -> f64) -> Self {
        Self { noise_std: value(Setting::NoiseStd) }
    }

    fn constants(&self) -> [f32; 1] {
        [self.noise_std as f32]
    }

    #[inline(always)]
    fn start<L: Lane>([turns, speed, ..]: [L; 4]) -> [L; 3] {
        [turns.cos_turns(), turns.sin_turns(), (speed + -0.5) * 2.0]
    }

    #[inline(always)]
    fn noise<L: Lane>(&[noise_std]: &[L; 1], _: &[L; 3]) -> L {
        noise_std
    }

    /// ω′ = clip(ω + 0.05 (15 sin φ + 3 u) + ξ), φ′ = φ + 0.05 ω′.
    #[inline(always)]
    fn step<L: Lane>(&[cos, sin, omega]: &[L; 3], &[torque]: &[L; 1], [xi, _]: [L; 2]) -> [L; 3] {
        // Only the direction of (cos, sin) counts, so neither rounding nor a coarse packet leaves the circle.
        let length = (cos * cos + sin * sin).sqrt().max(cos.constant(1e-18));
        let (cos, sin) = (cos / length, sin / length);
        let omega = (omega + (sin * 15.0 + torque.clip(MAX_TORQUE) * 3.0) * DT + xi).clip(MAX_SPEED);
        let turns = omega * (DT / TAU);
        let (turn_cos, turn_sin) = (turns.cos_turns(), turns.sin_turns());
        [cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin, omega]
    }

    #[inline(always)]
    fn ended<L: Lane>(obs: &[L; 3]) -> L::Mask {
        obs[0].everywhere(false)
    }

    fn reward(obs: &[f32], action: &[f32], _: &[f32]) -> f64 {
        let (angle, omega) = (libm::atan2(obs[1].into(), obs[0].into()), f64::from(obs[2]));
        let torque = f64::from(action[0].clamp(-MAX_TORQUE, MAX_TORQUE));
        -(angle * angle + 0.1 * omega * omega + 0.001 * torque * torque)
    }

    #[inline(always)]
    fn random_action<L: Lane>([uniform, _]: [L; 2]) -> [L; 1] {
        [(uniform + -0.5) * (2.0 * MAX_TORQUE)]
    }
}
