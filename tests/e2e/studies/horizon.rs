//! The horizon study, and the plants' own defaults.

use super::*;

#[test]
fn each_plant_brings_its_defaults_and_its_size_of_model() {
    let rows = run("horizon", "env = ['uav', 'pendulum', 'cartpole']\nepochs = 0\nwindows = 4");
    assert_eq!(rows.texts("behaviour"), ["pd", "random", "random"]);
    assert_eq!(rows.optional("noise_std"), [Some(0.15), Some(0.0), None]);
    assert_eq!(rows.optional("wind_amp"), [Some(0.0), None, None]);
    assert_eq!(rows.numbers("max_horizon"), [190.0, 190.0, 15.0]);
    assert_eq!(rows.numbers("model_parameters")[1..], [67_267.0, 67_652.0]);
    assert_near(rows.numbers("obs_var")[0], 36.9, 0.3);
    assert_near(rows.numbers("obs_var")[1], 4.5, 0.5);
}

#[test]
fn a_horizon_is_where_its_curve_crosses_the_threshold() {
    let sandbox = Sandbox::new();
    let lines = format!("{TINY}env = 'pendulum'\nmax_horizon = 40\nwindows = 300\nthreshold = [1e-9, 0.3, 1e9]");
    let rows = sandbox.run(&grid("horizon", "'curves'", &lines), "out");
    let curves = sandbox.table("out/curves.parquet");
    assert!(curves.len() == 3 * 41 && curves.has("est_omega") && !curves.has("est_x"));
    let nmse = &curves.numbers("nmse")[..41];
    let horizons = rows.numbers("horizon");
    let after = nmse.iter().position(|&error| error > 0.3).unwrap();
    assert_near(horizons[1], after as f64 - (nmse[after] - 0.3) / (nmse[after] - nmse[after - 1]), 1e-12);
    assert_eq!((horizons[0], horizons[2], rows.numbers("censored")), (1.0, 40.0, vec![0.0, 0.0, 1.0]));
    assert_near(rows.numbers("tolerable_loss")[1].powf(horizons[1] + 1.0), 0.01, 1e-12);
    assert_near(curves.optional("running_nmse")[40].unwrap(), mean(&nmse[1..]), 1e-12);
}

#[test]
fn the_example_is_the_error_of_a_single_window_on_any_plant() {
    let sandbox = Sandbox::new();
    let lines = format!("{TINY}env = ['pendulum', 'cartpole']\nmax_horizon = 9\nwindows = 1\nbits = 4");
    let rows = sandbox.run(&grid("horizon", "'curves'", &lines), "out");
    let curves = sandbox.table("out/curves.parquet");
    for (row, nmse) in curves.numbers("nmse").into_iter().enumerate() {
        let at = |column: String| curves.optional(&column)[row];
        let square = |name: &&str| Some((at(format!("est_{name}"))? - at(format!("true_{name}"))?).powi(2));
        let squares: Vec<_> = ["cos", "sin", "omega", "x", "v", "theta"].iter().filter_map(square).collect();
        assert_eq!(squares.len(), 3 + row / 10);
        assert_near(mean(&squares) / rows.numbers("obs_var")[row / 10] / nmse, 1.0, 1e-5);
    }
}

#[test]
fn encoding_again_too_late_is_never_encoding_again() {
    let rows = run(
        "horizon",
        &format!("{TINY}env = 'pendulum'\nmax_horizon = 12\nwindows = 200\nreencode_every = [0, 12, 11, 1]"),
    );
    let drift = rows.numbers("latent_drift");
    assert!(drift[0] == drift[1] && drift[1] != drift[2] && drift[2] != drift[3], "{drift:?}");
    assert_eq!(rows.numbers("first_nmse"), [rows.numbers("first_nmse")[0]; 4]);
}

#[test]
fn the_physics_errs_by_the_noise_alone() {
    let rows = run("horizon", "estimator = 'physics'\nnoise_std = [0, 0.15]\nwindows = 8000\nmax_horizon = 5");
    assert_eq!((rows.numbers("peak_nmse")[0], rows.numbers("censored")[0]), (0.0, 1.0));
    // In one step the noise moves two velocities, and two positions by a tenth as much.
    assert_near(rows.numbers("first_nmse")[1] * rows.numbers("obs_var")[1] / (0.15 * 0.15 * 2.02 / 6.0), 1.0, 0.05);
}

#[test]
fn the_thresholds_of_a_roll_out_stay_in_one_shard() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", grid("horizon", "", "windows = 1000000\nestimator = 'physics'\nbits = [4, 8, 32]\nthreshold = { from = 0.01, to = 0.2, step = 0.01 }"));
    let [many, one] =
        ["", "--set threshold=0.05"].map(|set| sandbox.json(&format!("plan grid.toml --threads 8 {set}")));
    assert_eq!((&many["cells"], &many["shards"]), (&60.into(), &one["shards"]));
}
