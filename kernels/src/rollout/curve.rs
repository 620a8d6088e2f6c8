//! The mean error of a roll-out at each step.

use super::RollOut;
use crate::Error;
use crate::backend::Stop;
use crate::engine::Engine;

/// Means over the windows, for each step from 0.
pub(crate) struct Curve {
    pub nmse: Vec<f64>,
    pub drift: Vec<f64>,
    /// The estimates in the first window.
    pub example: Vec<Vec<f32>>,
}

impl Curve {
    pub fn new(roll_out: &RollOut, obs_var: f64, engine: &Engine, stop: Stop) -> Result<Self, Error> {
        let starts = &roll_out.windows.starts;
        let steps = 0..=roll_out.windows.length;
        let components: Vec<usize> = (0..roll_out.env.states()).collect();
        let mut blocks = roll_out.run(engine, stop, |block| {
            let is_first = std::ptr::eq(&block.starts[0], &starts[0]);
            Self {
                nmse: steps.clone().map(|step| block.errors(step, &components).iter().sum()).collect(),
                drift: steps.clone().map(|step| block.drifts(step).map(f64::from).sum()).collect(),
                example: steps.clone().filter(|_| is_first).map(|step| block.first_estimate(step)).collect(),
            }
        })?;
        let mean = |part: fn(&Self) -> &[f64], step: usize| {
            blocks.iter().map(|block| part(block)[step]).sum::<f64>() / starts.len() as f64
        };
        Ok(Self {
            nmse: steps.clone().map(|step| mean(|block| &block.nmse, step) / obs_var).collect(),
            drift: steps.map(|step| mean(|block| &block.drift, step)).collect(),
            example: blocks.swap_remove(0).example,
        })
    }
}
