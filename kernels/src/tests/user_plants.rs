//! Plants of unusual shapes in the studies, and those that leave the range of f32.

use std::sync::Arc;

use super::{cpu, on_every_back_end};
use crate::closed_loop::{LoopCell, LoopGroup, LoopOutcome, Mode};
use crate::horizon::{HorizonCell, HorizonGroup};
use crate::policy::PolicyCell;
use crate::uncertainty::UncertaintyCell;
use crate::*;

on_every_back_end! {
    a_plant_without_inputs_is_learnt_stored_and_rolled_out,
    states_may_copy_each_other_a_constant_or_an_input,
    a_controller_of_one_hot_inputs_applies_its_largest_command,
    noise_that_rounding_swallows_is_noticed_however_it_arrives,
    a_plant_that_f32_can_simulate_raises_no_alarm,
}

/// A plant with these lines under `[states]` and `[next]`, and `more` sections.
fn env(states: &str, next: &str, more: &str) -> Env {
    let text = format!("[states]\n{states}\n[next]\n{next}\n{more}").replace("; ", "\n");
    Env::new(Arc::new(Plant::parse(&text).unwrap()))
}

fn scenario(env: Env, warmup_steps: usize, steps: usize) -> Scenario {
    Scenario { env, heldout_behaviour: Behaviour::Random, warmup_steps, steps, max_horizon: 8, ..Scenario::default() }
}

fn cell(episodes: usize, estimator: Estimator) -> LoopCell {
    LoopCell { episodes, estimator, link: Link { policy: Policy::periodic(2), ..Link::PERFECT }, forecast: false }
}

fn track(engine: &Engine, scenario: Scenario, model: Option<&Model>, cells: &[LoopCell]) -> Vec<LoopOutcome> {
    let group = LoopGroup { mode: Mode::Tracking, scenario, model, cells, ..LoopGroup::default() };
    engine.closed_loop(&[group], &Context::default()).unwrap().remove(0)
}

fn status(engine: &Engine, env: Env, steps: usize) -> Status {
    track(engine, scenario(env, 0, steps), None, &[cell(20, Estimator::Physics)]).remove(0).status
}

fn train(engine: &Engine, env: Env, episode_steps: usize) -> Model {
    let training = Training {
        env,
        behaviour: Behaviour::Random,
        model: ModelKind::Gaussian,
        episode_steps,
        hidden: 16,
        latent: 4,
        lr: 0.01,
        ..super::brief_training()
    };
    engine.train(&[training.into()], &Context::default(), &TrainingObserver::default()).remove(0).unwrap().model
}

#[track_caller]
fn assert_diverged(status: &Status, words: &str) {
    assert!(matches!(status, Status::Diverged(reason) if reason.contains(words)), "{status:?}");
}

fn a_plant_without_inputs_is_learnt_stored_and_rolled_out(engine: &Engine) {
    let env = env("x = 0", "x = '-0.8*x + normal()'", "");
    let model = Model::from_safetensors(&train(engine, env.clone(), 100).to_safetensors()).unwrap();
    let scenario = scenario(env, 20, 100);
    let cells = [Estimator::Physics, Estimator::Model].map(|estimator| cell(400, estimator));
    // Every other step has the error of one draw.
    for outcome in track(engine, scenario.clone(), Some(&model), &cells) {
        assert!((outcome.metrics.est_mse.value.unwrap() - 0.5).abs() < 0.04, "{outcome:?}");
    }
    let cells = [HorizonCell { estimator: Estimator::Model, bits: 32, reencode_every: 0, threshold: 0.5 }];
    let group = HorizonGroup { scenario: scenario.clone(), model: Some(&model), cells: &cells, curves: false };
    let first_nmse = engine.horizon(&group, &Context::default()).unwrap()[0].first_nmse.unwrap();
    assert!((first_nmse - (1.0 - 0.64)).abs() < 0.05, "{first_nmse}");
    let cell = UncertaintyCell { scenario, model: &model, threshold: 0.5, epsilon: 0.1 };
    assert_eq!(engine.uncertainty(&cell, &Context::default()).unwrap().status, Status::Ok);
}

/// The steps of one closed-loop episode on a perfect link.
fn trace(engine: &Engine, env: Env) -> Vec<closed_loop::TraceStep> {
    let cells = [LoopCell { link: Link::PERFECT, ..cell(1, Estimator::Physics) }];
    let group = LoopGroup { scenario: scenario(env, 0, 3), cells: &cells, ..LoopGroup::default() };
    engine.trace(&group, 0, &Context::default()).unwrap().unwrap()
}

fn states_may_copy_each_other_a_constant_or_an_input(engine: &Engine) {
    let env = env(
        "a = 1; b = 2; c = 3; d = 4; e = 5; f = 6; g = 7",
        "a = 'b'; b = 'a'; c = 'c'; d = 9; e = 'u'; f = 'e + f'; g = 'next.f'",
        "[inputs]; u = []; idle = [0, 1]; [controller]; u = 'a'; idle = 0",
    );
    let truths: Vec<Vec<f32>> = trace(engine, env).into_iter().map(|step| step.truth).collect();
    let expected = [[2, 1, 3, 9, 1, 11, 11], [1, 2, 3, 9, 2, 12, 12], [2, 1, 3, 9, 1, 14, 14]];
    assert_eq!(truths, expected.map(|state| state.map(|value| value as f32)));
}

fn a_controller_of_one_hot_inputs_applies_its_largest_command(engine: &Engine) {
    let env = env(
        "t = 0",
        "t = 't + 1'",
        "[inputs]; a = 'one-hot'; b = 'one-hot'; c = 'one-hot'; [controller]; a = '1 - 5*t'; b = 1; c = 't'",
    );
    let actions: Vec<Vec<f32>> = trace(engine, env).into_iter().map(|step| step.action).collect();
    assert_eq!(actions, [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
}

fn noise_that_rounding_swallows_is_noticed_however_it_arrives(engine: &Engine) {
    for next in [
        "x = '1.2*x + normal()'; y = 0; z = 0",
        "x = '1.2*x + next.y'; y = 'normal()'; z = 0",
        "x = '1.2*x + y'; y = '0.5*y + z'; z = 'uniform(-1, 1)'",
        "x = '1.2*x + sign(normal())'; y = 0; z = 0",
        "x = '1.2*x + y'; y = 'if(uniform(0, 1) < 0.3, 1, -1)'; z = 0",
    ] {
        let env = env("x = 0; y = 0; z = 0", next, "");
        assert_eq!(status(engine, env.clone(), 30), Status::Ok, "{next}");
        assert_diverged(&status(engine, env, 120), "`x` grew so large");
    }
}

fn a_plant_that_f32_can_simulate_raises_no_alarm(engine: &Engine) {
    let far_position = env("x = 100; v = 0", "x = 'x + 0.01*next.v'; v = '0.9*v + 0.01*normal()'", "");
    let large_units = env("x = 1e7; v = 0", "x = 'x + 1e5*v'; v = '0.9*v + 0.01*normal()'", "");
    let sudden_end = env("x = 0", "x = 'if(x > 0.02, 1e9, 0) + 0.01*normal()'", "[task]; ends = 'x > 1'");
    for env in [far_position, large_units, sudden_end] {
        assert_eq!(status(engine, env, 100), Status::Ok);
    }
}

/// Its state turns NaN in one step of 2000, which `ends` takes for an ordinary end.
fn now_and_then_nan() -> Env {
    env("x = 0", "x = 'sqrt(uniform(-1, 1999))'", "[task]; ends = 'not x < 100'; reward = 1")
}

#[test]
fn a_state_that_is_not_finite_in_the_warm_up_does_not_just_shrink_the_sample() {
    let scenario = Scenario { heldout_episodes: 1, ..scenario(now_and_then_nan(), 10, 1) };
    let outcomes = track(&cpu(), scenario, None, &[cell(1, Estimator::Hold), cell(1000, Estimator::Hold)]);
    assert_eq!(outcomes[0].status, Status::Ok, "a cell does not depend on the episodes of another");
    assert_diverged(&outcomes[1].status, "stopped being finite");
}

#[test]
fn a_state_that_is_not_finite_spoils_a_return_that_does_not_read_it() {
    let cell = PolicyCell {
        seed: 0,
        env: now_and_then_nan(),
        behaviour: Behaviour::Random,
        episodes: 100,
        episode_steps: 200,
    };
    assert_diverged(&cpu().policy(&cell, &Context::default()).unwrap().status, "stopped being finite");
}

#[test]
fn no_model_is_learnt_from_data_whose_noise_was_lost() {
    let env = env("x = 1", "x = '1.02*x + 1e-4*normal()'", "");
    let model = train(&cpu(), env.clone(), 200);
    let cells = [Estimator::Physics, Estimator::Model].map(|estimator| cell(10, estimator));
    let outcomes = track(&cpu(), scenario(env, 0, 20), Some(&model), &cells);
    assert_eq!(outcomes[0].status, Status::Ok);
    assert_diverged(&outcomes[1].status, "outgrew f32 in the training data");
}

#[test]
fn a_plant_that_never_varies_has_no_scale_for_its_errors() {
    let scenario = scenario(env("x = 0.1", "x = 'x'", ""), 0, 77);
    let metrics = track(&cpu(), scenario, None, &[cell(2, Estimator::Hold)])[0].metrics;
    assert_eq!(metrics.obs_var, Some(0.0));
    assert_eq!(metrics.est_nmse, None);
}

#[test]
fn the_largest_dense_plant_has_the_error_of_its_noise() {
    let lines = |line: &dyn Fn(usize) -> String| (0..256).map(line).collect::<Vec<_>>().join("\n");
    let mixed = |row: usize, of: &str| {
        (0..256).map(|column| format!("{}e-6*{of}{column}", 1 + row + column)).collect::<Vec<_>>().join(" + ")
    };
    let noise = lines(&|row| format!("w{row} = 'normal()'\ny{row} = 'tanh(x{row} + w{row})'"));
    let next = lines(&|row| format!("x{row} = 'w{row} + 0*({})'", mixed(row, "y")));
    let env = env(&lines(&|row| format!("x{row} = 0")), &next, &format!("[let]\n{noise}"));
    let scenario = Scenario { heldout_episodes: 1, ..scenario(env, 0, 8) };
    let outcome = track(&cpu(), scenario, None, &[cell(16, Estimator::Physics)]).remove(0);
    assert!((outcome.metrics.est_mse.value.unwrap() - 0.5).abs() < 0.02, "{outcome:?}");
}
