//! The optimizer: Adam (Kingma and Ba, 2015) on a clipped gradient, written once for every back end.

use crate::math::lane::Lane;

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;
/// Added to the gradient's norm before `grad_clip` is divided by it.
const CLIP_EPSILON: f64 = 1e-6;

/// Smaller gradients and moments become zero. They would move no weight, but would end as subnormal numbers, which
/// many processors are slow at.
const TINY_GRADIENT: f32 = 1e-16;
const TINY_MEAN: f32 = 1e-24;
const TINY_SQUARE: f32 = 1e-36;

/// The settings that hold throughout a training.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Adam {
    /// The longest gradient, over all parameters together.
    pub grad_clip: f64,
    /// The L2 penalty, added to the clipped gradient.
    pub weight_decay: f64,
    /// The term that keeps the quotient of the moments finite.
    pub epsilon: f64,
}

/// The parameters, and the running means of their gradients and of the squares of those.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AdamState<T> {
    pub parameters: T,
    pub mean: T,
    pub square: T,
}

/// The learning rate of one update, with the bias of the moments undone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepSize {
    pub rate: f32,
    /// The factor on √square.
    pub debias: f32,
}

/// The numbers of one update: w ← w − `rate` · mean/(√square · `debias` + `epsilon`).
#[derive(Clone, Copy)]
pub(crate) struct AdamStep<L> {
    /// The factor on the gradient.
    pub clip: L,
    pub weight_decay: L,
    pub epsilon: L,
    pub rate: L,
    pub debias: L,
}

impl Adam {
    /// The factor that shortens a gradient of this norm to `grad_clip`, if it is longer.
    pub fn clip(&self, norm: f64) -> f32 {
        (self.grad_clip / (norm + CLIP_EPSILON)).min(1.0) as f32
    }

    /// [`Adam::clip`] in f32, for a back end that keeps the norm on its device.
    #[cfg(feature = "torch")]
    pub fn clip_in_lanes<L: Lane>(grad_clip: L, norm: L) -> L {
        (grad_clip / (norm + CLIP_EPSILON as f32)).min(norm.constant(1.0))
    }
}

impl StepSize {
    /// At update number `count`, from 1.
    pub fn new(learning_rate: f64, count: f64) -> Self {
        let filled = |beta| 1.0 - libm::pow(beta, count);
        Self { rate: (learning_rate / filled(BETA_1)) as f32, debias: (1.0 / filled(BETA_2).sqrt()) as f32 }
    }
}

impl<L: Lane> AdamStep<L> {
    /// With `FLUSH`, tiny gradients and moments become zero, which is part of the CPU back end's bits.
    #[inline(always)]
    pub fn apply<const FLUSH: bool>(&self, state: AdamState<L>, gradient: L) -> AdamState<L> {
        let gradient = gradient.mul_add(self.clip, state.parameters * self.weight_decay);
        let gradient = flush::<L, FLUSH>(gradient, gradient.abs(), TINY_GRADIENT);
        let mean = state.mean.mul_add(gradient.constant(BETA_1 as f32), gradient * (1.0 - BETA_1) as f32);
        let mean = flush::<L, FLUSH>(mean, mean.abs(), TINY_MEAN);
        let square = (gradient * (1.0 - BETA_2) as f32).mul_add(gradient, state.square * BETA_2 as f32);
        let square = flush::<L, FLUSH>(square, square, TINY_SQUARE);
        let scale = square.sqrt().mul_add(self.debias, self.epsilon);
        AdamState { parameters: (mean / scale).mul_add(self.rate * -1.0, state.parameters), mean, square }
    }
}

/// `value`, or zero where its `magnitude` is below `tiny`.
#[inline(always)]
fn flush<L: Lane, const FLUSH: bool>(value: L, magnitude: L, tiny: f32) -> L {
    if FLUSH { value.masked(!magnitude.lt(value.constant(tiny))) } else { value }
}

impl AdamState<Vec<f32>> {
    /// Before the first update.
    pub fn initial(parameters: Vec<f32>) -> Self {
        Self { mean: vec![0.0; parameters.len()], square: vec![0.0; parameters.len()], parameters }
    }
}

impl<T> AdamState<T> {
    pub fn from_array([parameters, mean, square]: [T; 3]) -> Self {
        Self { parameters, mean, square }
    }

    pub fn each_ref(&self) -> [&T; 3] {
        [&self.parameters, &self.mean, &self.square]
    }
}
