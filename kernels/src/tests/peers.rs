//! Plants and statistics against the answers of other programs, which fixtures/make.py has recorded.

use crate::backend::cpu::Cpu;
use crate::episodes::SingleSteps;
use crate::math::random::{Purpose, Stream};
use crate::math::stats;
use crate::{Env, InstructionSet};

fn cases<const N: usize>(fixture: &str) -> Vec<[Vec<f64>; N]> {
    let list = |text: &str| text.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let case = |line: &str| line.split('|').map(list).collect::<Vec<_>>().try_into().unwrap();
    let cases: Vec<_> = fixture.lines().skip(1).map(case).collect();
    assert!(cases.len() >= 10);
    cases
}

/// Gives the number of steps that ended their episode.
fn assert_steps(name: &str, fixture: &str) -> usize {
    let env = Env::built_in(name);
    let mut plant =
        SingleSteps::new(Cpu(InstructionSet::best()), &env, Stream { seed: 0, purpose: Purpose::Evaluation });
    let mut ends = |[obs, action, expected, rest]: &[Vec<f64>; 4]| {
        let [obs, action] = [obs, action].map(|values| values.iter().map(|&value| value as f32).collect::<Vec<_>>());
        let step = plant.step(0, 1, &obs, &action);
        let found = &step.next;
        let agrees = found.iter().zip(expected).all(|(&found, expected)| (f64::from(found) - expected).abs() < 1e-5);
        assert!(agrees, "from {obs:?} under {action:?}: {found:?} is not {expected:?}");
        assert!((plant.reward(&step) - rest[0]).abs() < 1e-5, "the reward at {obs:?}");
        assert_eq!(step.ended, rest[1] == 1.0, "the end at {found:?}");
        step.ended
    };
    cases(fixture).iter().filter(|case| ends(case)).count()
}

#[test]
fn the_pendulum_steps_like_gymnasiums() {
    assert_eq!(assert_steps("pendulum", include_str!("../../fixtures/pendulum.txt")), 0);
}

#[test]
fn the_cart_and_pole_steps_and_falls_like_gymnasiums() {
    assert!(assert_steps("cartpole", include_str!("../../fixtures/cartpole.txt")) >= 5);
}

#[test]
fn isotonic_fits_are_scikit_learns() {
    for [values, weights, expected] in cases(include_str!("../../fixtures/isotonic.txt")) {
        let fit = stats::isotonic(values.into_iter().zip(weights));
        assert_eq!(fit.len(), expected.len());
        assert!(fit.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-8), "{fit:?} is not {expected:?}");
    }
}

#[test]
fn areas_under_the_curve_are_scikit_learns() {
    for [scores, labels, expected] in cases(include_str!("../../fixtures/auc.txt")) {
        let cases = || scores.iter().zip(&labels).map(|(&score, &label)| (score, label == 1.0));
        assert!((stats::auc(cases(), 1).unwrap() - expected[0]).abs() < 1e-9);
        assert_eq!(stats::auc(cases(), labels.len() / 2 + 1), None, "one class is too small");
    }
}
