//! Gymnasium's CartPole-v1.

use std::f32::consts::TAU;

use super::{Defaults, Facts, Plant, Setting};
use crate::lane::Lane;

const DT: f32 = 0.02;
const GRAVITY: f32 = 9.8;
const POLE_MASS: f32 = 0.1;
const TOTAL_MASS: f32 = 1.1;
const HALF_LENGTH: f32 = 0.5;
const FORCE: f32 = 10.0;
const TRACK_END: f32 = 2.4;
const FALLEN: f32 = 12.0 * TAU / 360.0;

/// The cart and pole, which have no settings.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CartPole;

impl Plant for CartPole {
    type Constants<T: Copy> = [T; 0];
    type Obs<T: Copy> = [T; 4];
    type Action<T: Copy> = [T; 2];
    type Memory<T: Copy> = [T; 0];

    const FACTS: Facts = Facts {
        name: "cartpole",
        settings: &[],
        defaults: Defaults {
            train_episodes: 600,
            episode_steps: 500,
            heldout_episodes: 200,
            warmup_steps: 0,
            steps: 500,
            max_horizon: 15,
            noise_std: 0.0,
        },
        observation: &["x", "v", "theta", "omega"],
        action: &["left", "right"],
        position: 1,
        controlled: false,
        discrete: true,
        random_lifetime: 22.0,
    };

    fn new(_: &dyn Fn(Setting) -> f64) -> Self {
        Self
    }

    fn constants(&self) -> [f32; 0] {
        []
    }

    #[inline(always)]
    fn start<L: Lane>([a, b, c, d]: [L; 4]) -> [L; 4] {
        [(a + -0.5) * 0.1, (b + -0.5) * 0.1, (c + -0.5) * 0.1, (d + -0.5) * 0.1]
    }

    #[inline(always)]
    fn noise<L: Lane>(_: &[L; 0], obs: &[L; 4]) -> L {
        obs[0].constant(0.0)
    }

    /// One step of explicit Euler.
    #[inline(always)]
    fn step<L: Lane>(&[x, v, theta, omega]: &[L; 4], &[left, right]: &[L; 2], _: [L; 2]) -> [L; 4] {
        let turns = theta * (1.0 / TAU);
        let (cos, sin, lever) = (turns.cos_turns(), turns.sin_turns(), POLE_MASS * HALF_LENGTH / TOTAL_MASS);
        let push = (right - left) * (FORCE / TOTAL_MASS) + omega * omega * sin * lever;
        let angular = (sin * GRAVITY - cos * push) / (cos * cos * -lever + HALF_LENGTH * 4.0 / 3.0);
        let linear = push - angular * cos * lever;
        [x + v * DT, v + linear * DT, theta + omega * DT, omega + angular * DT]
    }

    #[inline(always)]
    fn ended<L: Lane>(&[x, _, theta, _]: &[L; 4]) -> L::Mask {
        !(x.max(x * -1.0).at_most(x.constant(TRACK_END)) & theta.max(theta * -1.0).at_most(x.constant(FALLEN)))
    }

    fn reward(_: &[f32], _: &[f32], _: &[f32]) -> f64 {
        1.0
    }

    #[inline(always)]
    fn random_action<L: Lane>([uniform, _]: [L; 2]) -> [L; 2] {
        let (one, left) = (uniform.constant(1.0), uniform.below(uniform.constant(0.5)));
        [one.only(left), one.only(!left)]
    }
}
