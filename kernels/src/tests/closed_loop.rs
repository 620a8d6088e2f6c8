//! The closed loop against known values, its own traces and its edge cases.

use super::reference::{forward, widen};
use super::{brief_training, cpu, on_every_back_end};
use crate::closed_loop::{Extras, LoopCell, LoopGroup, LoopOutcome};
use crate::math::stats;
use crate::*;

on_every_back_end! {
    the_known_values_hold,
    the_metrics_are_those_of_the_traces,
    links_that_never_deliver_are_simulated_like_any_other,
    cells_that_cannot_be_measured_say_why,
}

fn cell(episodes: usize, estimator: Estimator, period: usize) -> LoopCell {
    LoopCell { episodes, estimator, link: Link { policy: Policy::periodic(period), ..Link::PERFECT }, forecast: false }
}

fn simulate(engine: &Engine, group: LoopGroup) -> Vec<LoopOutcome> {
    engine.closed_loop(&[group], &Context::default()).unwrap().remove(0)
}

fn with_noise(noise_std: f64, wind_amp: f64) -> Scenario {
    Scenario {
        env: Env::built_in("uav").with("noise_std", noise_std).with("wind_amp", wind_amp),
        ..Scenario::default()
    }
}

#[track_caller]
fn assert_near(value: Option<f64>, expected: f64, tolerance: f64) {
    assert!((value.unwrap() - expected).abs() <= tolerance, "{value:?} is not {expected} ± {tolerance}");
}

/// The figures come from a float64 simulation with other random numbers.
fn the_known_values_hold(engine: &Engine) {
    let one =
        |scenario, cell| simulate(engine, LoopGroup { scenario, cells: &[cell], ..LoopGroup::default() })[0].metrics;
    let calm = one(with_noise(0.0, 0.0), cell(20, Estimator::Hold, 1));
    assert_near(calm.mean_dist_tail.value, 0.39329, 2e-5);
    assert_eq!((calm.baseline_dist, calm.est_mse.value), (calm.mean_dist_tail.value, Some(0.0)));
    assert_near(one(Scenario::default(), cell(4000, Estimator::Hold, 1)).mean_dist.value, 0.70, 0.01);

    let physics = one(Scenario::default(), cell(4000, Estimator::Physics, 8));
    assert_near(physics.mean_dist_tail.value, 0.82, 0.015 + 2.0 * physics.mean_dist_tail.se.unwrap());
    assert_near(physics.est_mse.value, 0.0242, 0.0002);
    assert_near(physics.mean_age.value, 3.48667, 1e-5);
    assert_near(physics.obs_var, 36.9, 0.2);

    let stormy = one(Scenario { steps: 1, ..with_noise(0.15, 16.0) }, cell(100_000, Estimator::Hold, 1));
    assert_near(stormy.warmup_escape_rate, 0.610, 0.002 + 3.0 * (0.61 * 0.39 / 1e5f64).sqrt());
}

/// Each column worked out from its definition, under noise that ends episodes in all three of their parts.
fn the_metrics_are_those_of_the_traces(engine: &Engine) {
    let scenario = Scenario { warmup_steps: 60, link_warmup_steps: 40, steps: 50, ..with_noise(0.15, 25.0) };
    let channel = Channel { per: 0.4, burst_len: 3.0, clock: Clock::Attempt };
    let cells = [LoopCell {
        link: Link { channel, bits: 7, policy: Policy::periodic(2), ..Link::PERFECT },
        ..cell(70, Estimator::Physics, 1)
    }];
    let group = LoopGroup {
        scenario,
        cells: &cells,
        extras: Extras { episodes: true, by_age: true, envelope: false },
        ..LoopGroup::default()
    };
    let LoopOutcome { metrics, episodes, by_age, .. } = simulate(engine, group.clone()).remove(0);

    let traces: Vec<_> =
        (0..70).filter_map(|episode| cpu().trace(&group, episode, &Context::default()).unwrap().ok()).collect();
    let scored: Vec<&[_]> =
        traces.iter().filter_map(|trace| trace.get(40..)).filter(|steps| !steps.is_empty()).collect();
    let escapes = traces.iter().filter(|trace| trace[trace.len() - 1].dist > 25.0).count();
    assert!(traces.len() < 70 && scored.len() < traces.len() && scored.iter().any(|steps| steps.len() < 50));
    let all: Vec<_> = scored.iter().copied().flatten().collect();
    let n = scored.len() as f64;
    let mean = |part: &dyn Fn(&closed_loop::TraceStep) -> f64| {
        all.iter().map(|step| part(step)).sum::<f64>() / all.len() as f64
    };
    let close = |value, expected: f64| assert_near(value, expected, 1e-4 * expected);

    close(metrics.warmup_escape_rate, 1.0 - traces.len() as f64 / 70.0);
    close(metrics.escape_rate.value, escapes as f64 / traces.len() as f64);
    close(metrics.measured_fraction, all.len() as f64 / (50 * traces.len()) as f64);
    let error = |step: &closed_loop::TraceStep| {
        step.truth.iter().zip(&step.estimate).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>() / 6.0
    };
    close(metrics.est_mse.value, mean(&error));
    close(metrics.est_nmse, mean(&error) / metrics.obs_var.unwrap());
    close(metrics.mean_age.value, mean(&|step| step.age as f64));
    close(metrics.attempt_rate, mean(&|step| f64::from(step.step % 2 == 0)));
    close(metrics.delivery_rate, mean(&|step| f64::from(step.age == 0)));
    close(metrics.quant_mse, mean(&|step| error(step) * f64::from(step.delivered)) / metrics.delivery_rate.unwrap());
    assert_near(metrics.saturation_rate, mean(&|step| f64::from(step.action[0].hypot(step.action[1]) > 2.9999)), 1e-3);
    assert_eq!(metrics.max_age, all.iter().map(|step| step.age).max());

    let distance =
        |step: &closed_loop::TraceStep| f64::from((step.truth[0] - step.truth[4]).hypot(step.truth[1] - step.truth[5]));
    let pooled = mean(&distance);
    let sum = |steps: &[closed_loop::TraceStep]| steps.iter().map(distance).sum::<f64>();
    close(metrics.mean_dist.value, pooled);
    let squares: f64 = scored.iter().map(|steps| (sum(steps) - pooled * steps.len() as f64).powi(2)).sum();
    close(metrics.mean_dist.se, (n / (n - 1.0) * squares).sqrt() / all.len() as f64);
    let tails = scored
        .iter()
        .map(|steps| (steps, steps.len().div_ceil(4)))
        .map(|(steps, k)| sum(&steps[steps.len() - k..]) / k as f64);
    close(metrics.mean_dist_tail.value, tails.sum::<f64>() / n);
    let sorted = stats::sorted(all.iter().map(|step| distance(step)));
    close(metrics.p95_dist, stats::quantile(&sorted, 0.95));
    close(metrics.max_dist, sorted[sorted.len() - 1]);

    assert_eq!(episodes.iter().filter(|episode| episode.escaped).count(), escapes);
    assert_eq!(by_age[3].steps, all.iter().filter(|step| step.age == 3).count() as u64);
    close(Some(by_age.iter().map(|row| row.share * row.est_mse).sum()), mean(&error));
}

fn links_that_never_deliver_are_simulated_like_any_other(engine: &Engine) {
    let base = cell(5, Estimator::Physics, 1);
    let lost = Link { channel: Channel { per: 1.0, ..base.link.channel }, ..base.link };
    let cells = [
        lost,
        Link { phy_per: 1.0, ..base.link },
        Link { delay: 31, ..base.link },
        cell(5, Estimator::Physics, 31).link,
    ];
    let cells = cells.map(|link| LoopCell { link, ..base });
    let outcomes = simulate(
        engine,
        LoopGroup { scenario: Scenario { steps: 30, ..Scenario::default() }, cells: &cells, ..LoopGroup::default() },
    );
    for LoopOutcome { status, metrics, .. } in &outcomes {
        assert_eq!((status, metrics.delivery_rate, metrics.quant_mse), (&Status::Ok, Some(0.0), None));
        assert_eq!((metrics.mean_age.value, metrics.max_age), (Some(15.5), Some(30)));
        assert_near(metrics.est_mse.value, outcomes[0].metrics.est_mse.value.unwrap(), 1e-6);
    }
    assert_eq!((outcomes[0].metrics.stationary_age, outcomes[1].metrics.stationary_age), (None, None));
}

fn cells_that_cannot_be_measured_say_why(engine: &Engine) {
    let base = cell(8, Estimator::Model, 4);
    let scenario = Scenario { steps: 30, ..Scenario::default() };
    let mut exploding = Model::initial(brief_training().shape(), 0);
    exploding.parameters = exploding.parameters.iter().map(|value| value * 1e4).collect();
    let impossible = Link { channel: Channel { per: 0.9, burst_len: 2.0, clock: Clock::Step }, ..base.link };
    let cells = [base, LoopCell { link: impossible, ..base }, cell(8, Estimator::Model, 1)];
    let outcomes = simulate(
        engine,
        LoopGroup { scenario: scenario.clone(), model: Some(&exploding), cells: &cells, ..LoopGroup::default() },
    );
    let metrics = outcomes[0].metrics;
    assert!(matches!(outcomes[0].status, Status::Diverged(_)) && matches!(outcomes[1].status, Status::Infeasible(_)));
    assert_eq!(
        (metrics.diverged_episodes, metrics.escape_rate.value, metrics.mean_dist.value),
        (Some(8), Some(1.0), None)
    );
    assert_eq!(outcomes[2].status, Status::Ok, "a model that is never asked does no harm");

    let one =
        |scenario, cell| simulate(engine, LoopGroup { scenario, cells: &[cell], ..LoopGroup::default() }).remove(0);
    let swept_away =
        one(Scenario { heldout_episodes: 1, warmup_steps: 2000, ..with_noise(50.0, 0.0) }, cell(8, Estimator::Hold, 1));
    assert!(matches!(swept_away.status, Status::NoSurvivors(_)));
    assert_eq!((swept_away.metrics.warmup_escape_rate, swept_away.metrics.escape_rate.value), (Some(1.0), None));
    let lost_early = one(Scenario { link_warmup_steps: 300, ..scenario.clone() }, cell(8, Estimator::Hold, 1000));
    assert!(matches!(lost_early.status, Status::NoSurvivors(_)));
    assert_eq!((lost_early.metrics.warmup_escape_rate, lost_early.metrics.escape_rate.value), (Some(0.0), Some(1.0)));
    assert_eq!(one(scenario, cell(1, Estimator::Hold, 2)).metrics.est_mse.se, None);
}

#[test]
fn between_packets_the_estimate_is_the_models_prediction() {
    let shape = Shape::new(&Scenario::default().env, ModelKind::Mlp, 50, 7);
    let model = Model::initial(shape, 3);
    let cells = [cell(1, Estimator::Model, 3)];
    let group = LoopGroup { model: Some(&model), cells: &cells, ..LoopGroup::default() };
    let trace = cpu().trace(&group, 21, &Context::default()).unwrap().unwrap();
    let parameters = widen(model.parameters());
    for [before, step] in trace.windows(2).map(|pair| [&pair[0], &pair[1]]) {
        let latent = forward(shape, &parameters, 0, &widen(&before.estimate)).output;
        let moved = forward(shape, &parameters, 1, &[latent, widen(&step.action)].concat()).output;
        let expected =
            if step.step % 3 == 0 { widen(&step.truth) } else { forward(shape, &parameters, 2, &moved).output };
        assert!(crate::agreement::distance(&step.estimate, &expected) < 1e-5, "step {}", step.step);
    }
}
