//! Replay, delay and forecasts.

use super::*;

#[test]
fn a_lossless_link_changes_no_trajectory() {
    let lines =
        format!("{TINY}wind_amp = 2\nwarmup_steps = 30\nsteps = 60\nepisodes = 20\nestimator = ['model', 'hold']");
    let [steered, replayed] = [Sandbox::new(), Sandbox::new()];
    let flown = steered.run(&grid("closed-loop", "", &lines), "out");
    assert_eq!(flown.numbers("est_mse"), [0.0; 2]);
    assert_eq!(flown.numbers("mean_dist_tail"), flown.numbers("baseline_dist"));

    // Under replay, not even a bad link does.
    let tracked = replayed.run(&grid("tracking", "", &format!("{lines}\nper = 0.8\nbits = 3")), "out");
    assert!(!tracked.has("mean_dist") && tracked.numbers("est_mse")[0] > 0.0);
    let first = trace(&steered, &flown, 0);
    let second = trace(&replayed, &tracked, 0);
    for name in ["x", "vy", "tx", "ax", "dist"] {
        assert_eq!(field(&first, name), field(&second, name), "{name}");
    }
}

#[test]
fn the_error_of_a_naive_delay_is_the_lagged_difference_of_the_data() {
    let sandbox = Sandbox::new();
    let lines = "env = 'pendulum'\nnoise_std = 0.1\nepisodes = 1\nlink_warmup_steps = 12\ndelay = [1, 5, 12]\n\
        delay_mode = 'naive'\nestimator = ['model', 'physics']";
    let rows = sandbox.run(&grid("tracking", "", &format!("{TINY}{lines}")), "out");
    let steps = trace(&sandbox, &rows, 0);
    let components = ["cos", "sin", "omega"].map(|name| field(&steps, name));
    for (error, delay) in rows.numbers("est_mse").into_iter().zip(rows.numbers("delay")) {
        let squares = components.iter().flat_map(|o| (12..212).map(move |t| (o[t] - o[t - delay as usize]).powi(2)));
        assert_near(error / mean(&squares.collect::<Vec<_>>()), 1.0, 1e-5);
    }
    assert_eq!((rows.numbers("mean_age"), rows.numbers("mean_generation_age")), (vec![0.0; 6], rows.numbers("delay")));
}

#[test]
fn without_noise_the_physics_makes_up_for_any_delay() {
    let lines = "noise_std = 0\nestimator = 'physics'\nper = 0.4\nperiod = [1, 3]\ndelay = [1, 7, 5000]\nepisodes = 20";
    let tracked = run("tracking", &format!("env = ['uav', 'pendulum', 'cartpole']\n{lines}"));
    assert_eq!(tracked.numbers("est_mse"), [0.0; 18]);
    let steered = run("closed-loop", lines);
    assert_eq!(steered.numbers("mean_dist_tail"), steered.numbers("baseline_dist"));
    assert_eq!(steered.numbers("delivery_rate")[4..], [0.0; 2], "no packet lands after the end");
}

#[test]
fn a_packet_that_is_advanced_through_the_model_has_the_error_of_its_curve() {
    let lines = format!("{TINY}env = 'pendulum'\nbits = 5\nmax_horizon = 8\nwindows = 20000\nsteps = 400");
    let sandbox = Sandbox::new();
    sandbox.run(&grid("horizon", "'curves'", &lines), "out");
    let curve = sandbox.table("out/curves.parquet").numbers("nmse");
    let delays = "forecast = true\nlink_warmup_steps = 8\nepisodes = 300\ndelay = [0, 1, 3, 8]";
    let rows = sandbox.run(&grid("tracking", "", &format!("{lines}\n{delays}")), "out");
    for (row, delay) in [0, 1, 3, 8].into_iter().enumerate() {
        assert_eq!(rows.numbers("forecast_nmse")[row], curve[delay]);
        assert_near(rows.numbers("est_nmse")[row] / curve[delay], 1.0, 0.15);
    }
}

#[test]
fn forecasts_of_holding_foretell_the_simulation_and_need_the_bursts() {
    let lines = "estimator = 'hold'\nforecast = true\nlink_warmup_steps = 100\nepisodes = 400\nper = 0.4\n\
        burst_len = ['iid', 6]\nbits = [4, 32]\nperiod = [1, 2]\n[[arm]]\n[[arm]]\ndelay = 3\n[[arm]]\ndelay = 3\ndelay_mode = 'naive'";
    let rows = run("tracking", lines);
    for row in 0..16 {
        let at = |column| rows.optional(column)[row].unwrap();
        assert_near(at("forecast_nmse") / at("est_nmse"), 1.0, 0.1);
        assert_near(at("forecast_measured_nmse") / at("est_nmse"), 1.0, 0.03);
        assert_eq!(at("forecast_iid_nmse") < at("forecast_nmse"), at("burst_len") > 0.0);
        assert!(at("jensen_gap") > 0.0, "the error of holding grows with the square of the age");
    }
    assert_eq!(rows.optional("forecast_nmse")[16..], [None; 8]);
}
