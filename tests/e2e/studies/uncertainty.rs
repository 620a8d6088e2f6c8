//! The uncertainty study.

use super::*;

#[test]
fn a_trained_sigma_has_about_the_right_size_and_bounds_the_safe_horizon() {
    let lines = "env = 'pendulum'\nnoise_std = 0.3\nmodel = 'gaussian'\nhidden = 32\nlatent = 3\ntrain_episodes = 100\n\
        epochs = [0, 40]\nlr = 0.005\nepsilon = 0.2";
    let rows = run("uncertainty", lines);
    // An untrained model says σ = 1 everywhere.
    assert_eq!((rows.texts("u_verdict")[0], rows.texts("sigma_verdict")[0]), ("undecided", "too cautious"));
    assert_near(rows.numbers("step_cv")[0], 0.0, 1e-9);
    assert_eq!(rows.optional("calibration_corr"), [None; 2], "the pendulum's noise is the same everywhere");

    let at = |column| rows.numbers(column)[1];
    assert_near(at("residual_std"), 1.0, 0.1);
    assert_near(at("temperature"), 1.0, 0.1);
    assert_near(at("scaled_coverage_68"), 0.6827, 0.04);
    assert_near(at("scaled_coverage_95"), 0.95, 0.02);
    assert!(at("tv_gap") < 0.02 && at("tv_median") < at("tv_max") && at("tv_max") < rows.numbers("tv_max")[0]);
    for (horizon, variation) in [("safe_horizon", "tv_max"), ("safe_horizon_median", "tv_median")] {
        // H is the larger root of δ (H − 1)(H − ε) = ε.
        assert_near(at(variation) * (at(horizon) - 1.0) * (at(horizon) - 0.2), 0.2, 1e-12);
    }
}

#[test]
fn a_plant_without_noise_allows_no_more_than_one_step_and_the_margin() {
    let rows = run("uncertainty", &format!("{TINY}env = 'pendulum'\nmodel = 'gaussian'"));
    assert_near(rows.numbers("tv_median")[0], 1.0, 1e-4);
    assert_near(rows.numbers("safe_horizon")[0], 1.05, 1e-4);
}
