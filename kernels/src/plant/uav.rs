//! A point-mass drone that follows a circling target through gusts, and its PD controller.

use super::{Defaults, Facts, Plant, Setting};
use crate::lane::Lane;

const DT: f32 = 0.1;
const DRAG: f32 = 0.5;
const MAX_ACCELERATION: f32 = 3.0;
const MAX_SPEED: f32 = 8.0;
const ORBIT_RADIUS: f32 = 10.0;
const START_RADIUS: f32 = 5.0;
pub(crate) const ESCAPE_RADIUS: f32 = 25.0;
/// The target turns by 0.04 rad a step. cos − 1 keeps more digits than cos, so the orbit does not spiral.
const TURN_SIN: f32 = 0.039_989_334;
const TURN_COS_MINUS_ONE: f32 = -7.998_933e-4;

/// The drone's weather and the gains of its controller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uav {
    /// Standard deviation of the velocity noise in calm air, in m/s a step.
    pub noise_std: f64,
    /// The noise is up to 1 + `wind_amp` times as strong in a gust.
    pub wind_amp: f64,
    /// Wavelength of the gust field, in metres.
    pub wind_period: f64,
    /// The controller's natural frequency, in rad/s.
    pub omega_n: f64,
    /// The controller's damping ratio.
    pub zeta: f64,
}

impl Default for Uav {
    fn default() -> Self {
        Self { noise_std: 0.15, wind_amp: 0.0, wind_period: 12.0, omega_n: 2.5, zeta: 1.0 }
    }
}

impl Plant for Uav {
    type Constants<T: Copy> = [T; 5];
    type Obs<T: Copy> = [T; 6];
    type Action<T: Copy> = [T; 2];
    /// The target as estimated at the previous call.
    type Memory<T: Copy> = [T; 2];

    const FACTS: Facts = Facts {
        name: "uav",
        settings: &[Setting::NoiseStd, Setting::WindAmp, Setting::WindPeriod, Setting::OmegaN, Setting::Zeta],
        defaults: Defaults {
            train_episodes: 120,
            episode_steps: 700,
            heldout_episodes: 40,
            warmup_steps: 400,
            steps: 300,
            max_horizon: 190,
            noise_std: 0.15,
        },
        observation: &["x", "y", "vx", "vy", "tx", "ty"],
        action: &["ax", "ay"],
        position: 2,
        controlled: true,
        discrete: false,
        random_lifetime: 200.0,
    };

    fn new(value: &dyn Fn(Setting) -> f64) -> Self {
        Self {
            noise_std: value(Setting::NoiseStd),
            wind_amp: value(Setting::WindAmp),
            wind_period: value(Setting::WindPeriod),
            omega_n: value(Setting::OmegaN),
            zeta: value(Setting::Zeta),
        }
    }

    fn constants(&self) -> [f32; 5] {
        let (kp, kd) = (self.omega_n * self.omega_n, 2.0 * self.zeta * self.omega_n - f64::from(DRAG));
        // σ = noise_std (1 + wind_amp (1 + sin kx sin ky)/2) = mean_noise + gust_noise sin kx sin ky
        let gust_noise = self.noise_std * self.wind_amp / 2.0;
        [self.noise_std + gust_noise, gust_noise, 1.0 / self.wind_period, kp, kd].map(|value| value as f32)
    }

    #[inline(always)]
    fn start<L: Lane>([radius, bearing, phase, _]: [L; 4]) -> [L; 6] {
        let [x, y] = polar(radius * START_RADIUS, bearing);
        let [tx, ty] = polar(radius.constant(ORBIT_RADIUS), phase);
        let rest = radius.constant(0.0);
        [x, y, rest, rest, tx, ty]
    }

    #[inline(always)]
    fn noise<L: Lane>(constants: &[L; 5], obs: &[L; 6]) -> L {
        let [mean_noise, gust_noise, turns_per_metre, ..] = *constants;
        mean_noise + gust_noise * ((obs[0] * turns_per_metre).sin_turns() * (obs[1] * turns_per_metre).sin_turns())
    }

    #[inline(always)]
    fn step<L: Lane>(&[x, y, vx, vy, tx, ty]: &[L; 6], &[ax, ay]: &[L; 2], [wx, wy]: [L; 2]) -> [L; 6] {
        let (ax, ay, keep) = (ax.clip(MAX_ACCELERATION), ay.clip(MAX_ACCELERATION), 1.0 - DRAG * DT);
        let ([vx, vy], _) = limit([vx * keep + ax * DT + wx, vy * keep + ay * DT + wy], MAX_SPEED);
        let (dx, dy) = (tx * TURN_COS_MINUS_ONE - ty * TURN_SIN, ty * TURN_COS_MINUS_ONE + tx * TURN_SIN);
        [x + vx * DT, y + vy * DT, vx, vy, tx + dx, ty + dy]
    }

    #[inline(always)]
    fn distance<L: Lane>(&[x, y, _, _, tx, ty]: &[L; 6]) -> L {
        length([x - tx, y - ty])
    }

    #[inline(always)]
    fn ended<L: Lane>(obs: &[L; 6]) -> L::Mask {
        !Self::distance(obs).at_most(obs[0].constant(ESCAPE_RADIUS))
    }

    fn reward(_: &[f32], _: &[f32], next: &[f32]) -> f64 {
        -libm::hypot((next[0] - next[4]).into(), (next[1] - next[5]).into())
    }

    #[inline(always)]
    fn random_action<L: Lane>([x, y]: [L; 2]) -> [L; 2] {
        [(x + -0.5) * (2.0 * MAX_ACCELERATION), (y + -0.5) * (2.0 * MAX_ACCELERATION)]
    }

    #[inline(always)]
    fn first_memory<L: Lane>(obs: &[L; 6]) -> [L; 2] {
        [obs[4], obs[5]]
    }

    /// a = kp (target − p) + kd (u − v), with u the estimated target's velocity.
    #[inline(always)]
    fn control<L: Lane>(constants: &[L; 5], estimate: &[L; 6], memory: &mut [L; 2]) -> ([L; 2], L::Mask) {
        let ([.., kp, kd], [x, y, vx, vy, tx, ty]) = (*constants, *estimate);
        let (ux, uy) = ((tx - memory[0]) * (1.0 / DT), (ty - memory[1]) * (1.0 / DT));
        *memory = [tx, ty];
        limit([kp * (tx - x) + kd * (ux - vx), kp * (ty - y) + kd * (uy - vy)], MAX_ACCELERATION)
    }
}

/// Scales a vector down to length `most`, and says where it was longer.
#[inline(always)]
fn limit<L: Lane>([x, y]: [L; 2], most: f32) -> ([L; 2], L::Mask) {
    let (length, most) = (length([x, y]), x.constant(most));
    let longer = most.below(length);
    let scale = most / L::select(longer, length, most);
    ([x * scale, y * scale], longer)
}

#[inline(always)]
fn length<L: Lane>([x, y]: [L; 2]) -> L {
    (x * x + y * y).sqrt()
}

#[inline(always)]
fn polar<L: Lane>(radius: L, turns: L) -> [L; 2] {
    [radius * turns.cos_turns(), radius * turns.sin_turns()]
}
