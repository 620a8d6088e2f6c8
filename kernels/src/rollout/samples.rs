//! The model's uncertainty and its true error, window by window.

use super::RollOut;
use crate::Error;
use crate::backend::Stop;
use crate::engine::Engine;

/// Each list has an entry for each step from 1, with a value for each window.
pub(crate) struct Samples {
    /// U = √(Σ of the mean σ² of the steps so far).
    pub uncertainty: Vec<Vec<f64>>,
    /// The mean squared error over all components, and over those of the position.
    pub errors: [Vec<Vec<f64>>; 2],
}

impl Samples {
    pub fn take(roll_out: RollOut, engine: &Engine, stop: Stop) -> Result<Self, Error> {
        let steps = roll_out.windows.length;
        let all: Vec<usize> = (0..roll_out.env.states()).collect();
        let components = [&all, &roll_out.env.plant.position];
        let blocks = RollOut { with_variance: true, ..roll_out }.run(engine, stop, |block| {
            // In f32, as the receiver adds it up.
            let mut squared = vec![0.0f32; block.starts.len()];
            let uncertainty = |step| {
                squared.iter_mut().zip(block.variances(step)).for_each(|(sum, term)| *sum += term);
                squared.iter().map(|sum| f64::from(sum.sqrt())).collect()
            };
            let errors = components.map(|components| (1..=steps).map(|step| block.errors(step, components)).collect());
            Self { uncertainty: (1..=steps).map(uncertainty).collect(), errors }
        })?;
        let empty = || vec![Vec::new(); steps];
        let mut samples = Self { uncertainty: empty(), errors: [empty(), empty()] };
        for block in blocks {
            let all = samples.uncertainty.iter_mut().chain(samples.errors.iter_mut().flatten());
            all.zip(block.uncertainty.into_iter().chain(block.errors.into_iter().flatten()))
                .for_each(|(all, own)| all.extend(own));
        }
        Ok(samples)
    }

    pub fn finite(&self) -> bool {
        self.errors[0].iter().chain(&self.uncertainty).flatten().all(|value| value.is_finite())
    }
}
