//! Whether U says more about the error than the age does. Both grow with the age, so only figures taken at one age
//! at a time can tell.

use crate::episodes::{SingleSteps, Windows};
use crate::math::stats;
use crate::rollout::Samples;

/// An age's AUC needs so many windows that are wrong, and so many that are not.
const LEAST_IN_CLASS: usize = 5;

/// U against the error e of roll-outs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Probe {
    /// Pearson(U, e) over all windows and ages.
    pub raw_corr: Option<f64>,
    /// Pearson(U, age) over the same.
    pub u_age_corr: Option<f64>,
    /// The coefficient of variation of U over the same.
    pub u_cv: Option<f64>,
    /// The median over ages of Pearson(U, e).
    pub conditional_corr: Option<f64>,
    /// The median over ages of the AUC of U for e above the threshold.
    pub conditional_auc: Option<f64>,
    /// The median over ages of U's coefficient of variation.
    pub conditional_cv: Option<f64>,
    /// U's coefficient of variation after one step.
    pub step_cv: Option<f64>,
    /// That of the plant's true noise at the starts.
    pub true_sigma_cv: Option<f64>,
    /// Pearson(U after one step, the true noise), unless that is constant.
    pub calibration_corr: Option<f64>,
    /// `informative`, `age proxy`, `undecided`, or `void` if U hardly varies.
    pub verdict: Option<&'static str>,
}

impl Probe {
    /// `wrong` is the threshold as a mean squared error.
    pub(super) fn new(samples: &Samples, plant: &mut SingleSteps, windows: &Windows, wrong: f64) -> Self {
        let by_age = || samples.uncertainty.iter().zip(&samples.errors[0]);
        let all_u = samples.uncertainty.concat();
        let all_e = samples.errors[0].concat();
        let ages: Vec<f64> = (0..all_u.len()).map(|i| (i / windows.starts.len()) as f64).collect();
        let auc =
            |(u, e): (&Vec<f64>, &Vec<f64>)| stats::auc(u.iter().zip(e).map(|(&u, &e)| (u, e > wrong)), LEAST_IN_CLASS);
        let noise =
            |&start: &u32| f64::from(plant.step(start, 1, windows.obs(start, 0), windows.action(start, 0)).noise_level);
        let noise: Vec<f64> = windows.starts.iter().map(noise).collect();

        let u_cv = stats::cv(&all_u);
        let conditional_auc = stats::median(by_age().filter_map(auc));
        let conditional_corr = stats::median(by_age().filter_map(|(u, e)| stats::correlation(u, e)));
        let verdict = match (u_cv, conditional_corr, conditional_auc) {
            (None | Some(..0.01), ..) => "void",
            (_, Some(0.3..), Some(0.6..)) => "informative",
            (_, Some(rho), Some(..0.6)) if rho.abs() < 0.1 => "age proxy",
            _ => "undecided",
        };
        Self {
            raw_corr: stats::correlation(&all_u, &all_e),
            u_age_corr: stats::correlation(&all_u, &ages),
            u_cv,
            conditional_corr,
            conditional_auc,
            conditional_cv: stats::median(samples.uncertainty.iter().filter_map(|u| stats::cv(u))),
            step_cv: stats::cv(&samples.uncertainty[0]),
            true_sigma_cv: stats::cv(&noise),
            calibration_corr: stats::correlation(&samples.uncertainty[0], &noise),
            verdict: Some(verdict),
        }
    }
}
