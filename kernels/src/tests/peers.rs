//! Plants and statistics against the answers of other programs, which fixtures/make.py has recorded.

use crate::math::simd::F32s;
use crate::plant::Plant;
use crate::{CartPole, Pendulum, stats};

fn cases<const N: usize>(fixture: &str) -> Vec<[Vec<f64>; N]> {
    let list = |text: &str| text.split_whitespace().map(|number| number.parse().unwrap()).collect();
    let case = |line: &str| line.split('|').map(list).collect::<Vec<_>>().try_into().unwrap();
    let cases: Vec<_> = fixture.lines().skip(1).map(case).collect();
    assert!(cases.len() >= 10);
    cases
}

/// Gives the number of steps that ended their episode.
fn assert_steps<P: Plant>(fixture: &str) -> usize {
    let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<_>>();
    let ends = |[obs, action, expected, rest]: &[Vec<f64>; 4]| {
        let (obs, action) = (narrow(obs), narrow(action));
        let lanes: P::Obs<_> = F32s::gather(pulp::Scalar, std::iter::once(&obs[..]));
        let next = P::predict(&lanes, &F32s::gather(pulp::Scalar, std::iter::once(&action[..])));
        let found: Vec<f32> = F32s::lane_of(next.as_ref(), 0).collect();
        let agrees = found.iter().zip(expected).all(|(&found, expected)| (f64::from(found) - expected).abs() < 1e-5);
        assert!(agrees, "from {obs:?} under {action:?}: {found:?} is not {expected:?}");
        assert!((P::reward(&obs, &action, &found) - rest[0]).abs() < 1e-5, "the reward at {obs:?}");
        assert_eq!(P::ended(&next).any(), rest[1] == 1.0, "the end at {found:?}");
        rest[1] == 1.0
    };
    cases(fixture).iter().filter(|case| ends(case)).count()
}

#[test]
fn the_pendulum_steps_like_gymnasiums() {
    assert_eq!(assert_steps::<Pendulum>(include_str!("../../fixtures/pendulum.txt")), 0);
}

#[test]
fn the_cart_and_pole_steps_and_falls_like_gymnasiums() {
    assert!(assert_steps::<CartPole>(include_str!("../../fixtures/cartpole.txt")) >= 5);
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
