//! A user's plant in every study, against values that follow from its equations.

use super::{SCALAR, TINY_MODEL, UNFORCED, assert_estimates, decoupled, grid, moments, with_plant};
use crate::common::{Rows, Sandbox, exits, project};

const PHYSICS: &str = "estimator = 'physics'\nlink_warmup_steps = 20\nepisodes = 400\n";

#[test]
fn the_closed_loop_has_the_stationary_error_cost_and_metric() {
    let sandbox = with_plant(SCALAR);
    let rows = sandbox.run(&grid("closed-loop", &format!("{PHYSICS}a = [0.9, 1.2]\nper = [0.1, 0.2]")), "out");
    assert_eq!(rows.numbers("a"), [0.9, 0.9, 1.2, 1.2]);
    for (row, (a, per)) in rows.numbers("a").into_iter().zip(rows.numbers("per")).enumerate() {
        let expected = moments(a, 0.8, per);
        assert_estimates(&rows, row, "est_mse", expected.error);
        assert_estimates(&rows, row, "cost", expected.cost);
        assert_estimates(&rows, row, "power", expected.power);
    }
    assert_eq!(rows.texts("behaviour"), ["controller"; 4]);
    for column in ["mean_dist", "p95_dist", "max_dist", "mean_dist_tail", "baseline_dist"] {
        assert_eq!(rows.optional(column), [None; 4], "{column}");
    }
    sandbox.ok("verify out");
    sandbox.ok("report out");
}

#[test]
fn tracking_follows_a_plant_with_no_input() {
    let sandbox = with_plant(UNFORCED);
    let lines = "estimator = ['physics', 'hold', 'model']\nlink_warmup_steps = 20\nepisodes = 400\nper = 0.3";
    let rows = sandbox.run(&grid("tracking", &format!("{TINY_MODEL}{lines}")), "out");
    let expected = moments(0.9, 0.0, 0.3).error;
    assert_estimates(&rows, 0, "est_mse", expected);
    // A held state of age h is off by 2 (1 − a^h) times the variance, and h is geometric.
    assert_estimates(&rows, 1, "est_mse", 2.0 * (1.0 - 0.7 / (1.0 - 0.3 * 0.9)) / (1.0 - 0.81));
    assert!(rows.numbers("est_mse")[2] > expected, "no model beats the equations");
    assert_eq!(rows.texts("behaviour"), ["random"; 3]);
}

#[test]
fn forty_states_have_the_error_of_one_and_forty_times_its_cost() {
    let sandbox = with_plant(&decoupled(40));
    let lines = "estimator = ['physics', 'model']\nlink_warmup_steps = 20\nepisodes = 200\nper = 0.2";
    let rows = sandbox.run(&grid("closed-loop", &format!("{TINY_MODEL}{lines}")), "out");
    let expected = moments(1.2, 0.8, 0.2);
    assert_estimates(&rows, 0, "est_mse", expected.error);
    assert_estimates(&rows, 0, "cost", 40.0 * expected.cost);
    assert!(rows.optional("val_loss")[1].is_some_and(f64::is_finite));
}

#[test]
fn the_horizon_is_where_the_summed_noise_crosses_the_threshold() {
    let sandbox = with_plant(UNFORCED);
    let lines = "estimator = 'physics'\nsteps = 100\nheldout_episodes = 20000\nwindows = 20000\nthreshold = 0.5";
    let rows = sandbox.run(&format!("tables = ['curves']\n{}", grid("horizon", lines)), "out");
    assert_eq!(rows.numbers("max_horizon"), [100.0], "the default fits the steps");
    // The NMSE after h steps is 1 − a^2h.
    let curves = sandbox.table("out/curves.parquet");
    for (step, nmse) in curves.numbers("step").into_iter().zip(curves.numbers("nmse")) {
        assert!((nmse - (1.0 - 0.81f64.powf(step))).abs() < 0.05, "{nmse} after {step} steps");
    }
    assert!((rows.numbers("horizon")[0] - 0.5f64.ln() / 0.81f64.ln()).abs() < 0.25);
    assert!(curves.has("true_x") && curves.has("est_x") && !curves.has("true_vx"));
}

#[test]
fn the_return_is_minus_the_cost_with_full_information() {
    let rows = with_plant(SCALAR).run(&grid("policy", "episodes = 400\nepisode_steps = 1000"), "out");
    let per_step = -rows.numbers("mean_return")[0] / 1000.0;
    assert!((per_step / moments(1.2, 0.8, 0.0).cost - 1.0).abs() < 0.01, "{per_step}");
}

#[test]
fn a_gaussian_model_learns_the_size_of_the_noise_and_drives_a_trigger() {
    let sandbox = with_plant(SCALAR);
    let model = "model = 'gaussian'\nhidden = 16\nlatent = 1\ntrain_episodes = 40\nepisode_steps = 200\nepochs = 60\nlr = 0.01\n";
    let rows = sandbox.run(&grid("uncertainty", model), "out");
    assert!((rows.numbers("residual_std")[0] - 1.0).abs() < 0.15, "{:?}", rows.numbers("residual_std"));
    let rows =
        sandbox.run(&grid("closed-loop", &format!("{model}policy = ['conformal', 'oracle']\nepisodes = 16")), "out");
    assert_eq!(rows.texts("status"), ["ok", "ok"]);
}

#[test]
fn a_packet_of_the_link_study_has_the_plants_states() {
    let lines = "bits = 4\nsnr_db = 8";
    let sandbox = with_plant(&decoupled(6));
    let rows = sandbox.run(&grid("link", lines).replace("'plant.toml'", "['plant.toml', 'uav', 'pendulum']"), "out");
    let loss = rows.numbers("phy_per");
    assert!(loss[0] == loss[1] && loss[0] != loss[2], "{loss:?}");
}

/// Every column of `original` that has values and does not name the plant must be in `copy`, bit for bit.
#[track_caller]
fn assert_same_numbers(copy: &Rows, original: &Rows) {
    let labels = ["env", "behaviour", "heldout_behaviour", "cell_id", "model_id", "agent_id"];
    for name in original.0.schema_ref().fields().iter().map(|field| field.name().as_str()) {
        match copy.0.column_by_name(name) {
            Some(column) => assert!(labels.contains(&name) || **column == *original.0[name], "{name}"),
            None => assert_eq!(original.0[name].null_count(), original.len(), "{name} is another plant's"),
        }
    }
}

#[test]
fn a_copy_of_a_built_in_plant_gives_its_numbers() {
    let gusty = "wind_amp = 2\ntrain_noise_std = 0.2\nheldout_episodes = 8\nmodel = 'gaussian'\n";
    let links = "steps = 40\nepisodes = 20\nper = 0.3\nbits = 8\nestimator = ['model', 'physics']\npolicy = ['periodic', 'oracle']";
    let cases = [
        ("uav", "closed-loop", format!("{TINY_MODEL}{gusty}{links}")),
        ("uav", "tracking", format!("{TINY_MODEL}{gusty}{links}")),
        ("uav", "horizon", format!("{TINY_MODEL}{gusty}windows = 64")),
        ("uav", "uncertainty", format!("{TINY_MODEL}{gusty}windows = 64")),
        ("uav", "policy", "episodes = 20".to_owned()),
        ("pendulum", "horizon", format!("{TINY_MODEL}noise_std = 0.1\nheldout_episodes = 8\nwindows = 64")),
    ];
    for (name, study, lines) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("plant.toml", std::fs::read(project(&format!("plants/{name}.toml"))).unwrap());
        let original = sandbox.run(&grid(study, &lines).replace("plant.toml", name), "original");
        assert!(original.texts("status").iter().all(|&status| status == "ok"));
        assert_same_numbers(&sandbox.run(&grid(study, &lines), "copy"), &original);
    }
}

#[test]
fn an_unstable_plant_whose_noise_f32_would_lose_is_diverged() {
    let sandbox = with_plant(UNFORCED);
    let rows = sandbox
        .run(&grid("tracking", "estimator = 'hold'\na = [0.9, 1.2]\nper = 0.2\nepisodes = 16\nsteps = 50"), "out");
    assert_eq!(rows.texts("status"), ["ok", "diverged"]);
    assert!(
        rows.texts("reason")[1].contains("noise") && rows.optional("est_mse")[1].is_none(),
        "{:?}",
        rows.texts("reason")
    );
}

#[test]
fn every_instruction_set_and_thread_count_gives_the_same_bits() {
    let curved = SCALAR.replace("a*x + u", "a*tanh(x) + sin(x)*exp(-abs(u)) + atan2(x, 2) + ln(1 + x^2) + u");
    let sandbox = with_plant(&curved);
    let lines = "seed = [0, 1]\nepisodes = 70\nper = 0.3\ndelay = [0, 2]\nestimator = ['model', 'physics']";
    let expected = sandbox.run(&grid("closed-loop", &format!("{TINY_MODEL}{lines}")), "best");
    assert_eq!(expected.texts("status"), ["ok"; 8]);
    for (set, threads) in wmsweep_kernels::InstructionSet::available().into_iter().zip([1, 3, 2].into_iter().cycle()) {
        let mut run = sandbox.command(&format!("run grid.toml --out {set} --threads {threads}"));
        exits(run.env("WMSWEEP_SIMD", set.to_string()), 0);
        assert_eq!(sandbox.table(&format!("{set}/results.parquet")), expected, "{set}");
    }
}

#[test]
fn a_trace_has_the_plants_own_names_and_follows_its_equations() {
    let sandbox = with_plant(
        &SCALAR
            .replace('x', "dist")
            .replace("nedistt", "next")
            .replace("\nu =", "\ndelivered =")
            .replace("u^2", "delivered^2")
            .replace("+ u", "+ delivered"),
    );
    let rows = sandbox.run(&grid("closed-loop", "estimator = 'physics'\nper = 0.5\nsteps = 20"), "out");
    std::fs::remove_file(sandbox.path("plant.toml")).unwrap();
    let steps = sandbox.json(&format!("trace out {}", rows.texts("cell_id")[0]));
    let steps = steps.as_array().unwrap();
    assert_eq!(steps.len(), 20);
    for pair in steps.windows(2) {
        // The input is named like a column of every trace, so its own has an underscore.
        let input = pair[1]["delivered_"].as_f64().unwrap();
        assert!((input + 0.8 * pair[0]["est_dist"].as_f64().unwrap()).abs() < 1e-5);
        assert_eq!(pair[1]["delivered"] == true, pair[1]["dist"] == pair[1]["est_dist"]);
    }
}
