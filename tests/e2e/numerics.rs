//! The closed loop and its models against independent implementations, and against their own earlier bits.

use crate::common::{SMALL, Sandbox};

/// Means and standard errors of 3,000 episodes from a float64 NumPy simulation with other random numbers.
#[test]
fn cells_agree_with_an_independent_simulation() {
    const METRICS: [&str; 5] = ["est_mse", "mean_dist", "mean_dist_tail", "mean_age", "escape_rate"];
    #[rustfmt::skip]
    let known = [
        ("estimator = 'hold'\nperiod = 4\nper = 0.3",
         [(1.2986, 0.0087), (4.7867, 0.0229), (5.0341, 0.0312), (3.1929, 0.0086), (0.00033, 0.00033)]),
        ("estimator = 'hold'\nper = 0.5\nburst_len = 16\nwind_amp = 4",
         [(10.747, 0.156), (9.933, 0.0491), (13.218, 0.0846), (7.0877, 0.067), (0.452, 0.0091)]),
        ("estimator = 'physics'\nperiod = 8\nper = 0.1\nburst_len = 1\nwind_amp = 8",
         [(0.8056, 0.0038), (8.4788, 0.0489), (9.6634, 0.1061), (4.2653, 0.007), (0.1347, 0.0067)]),
        ("estimator = 'physics'\nperiod = 4\nper = 0.5\nburst_len = 8",
         [(0.2341, 0.0061), (1.3009, 0.0109), (1.4302, 0.0182), (15.78, 0.186), (0.0, 0.0)]),
    ];
    let sandbox = Sandbox::new();
    for (cell, figures) in known {
        let rows = sandbox.run(
            &format!("study = 'closed-loop'\n[grid]\nseed = 11\nepisodes = 4000\nchannel_clock = 'attempt'\n{cell}"),
            "out",
        );
        for (metric, (mean, se)) in METRICS.into_iter().zip(figures) {
            let ours = rows.numbers(metric)[0];
            let our_se = rows.numbers(&format!("{metric}_se"))[0];
            assert!((ours - mean).abs() <= 4.0 * our_se.hypot(se), "{cell}: {metric} is {ours}, not {mean}");
        }
    }
}

/// Medians over eight seeds of a trainer written in JAX.
#[test]
#[ignore = "trains four default models, which takes minutes"]
fn default_models_fly_as_those_of_an_independent_trainer_do() {
    let sandbox = Sandbox::new();
    let out = std::env::var("WMSWEEP_TEST_STORE").unwrap_or_else(|_| "out".to_owned());
    let rows = sandbox.run("study = 'closed-loop'\n[grid]\nseed = [0, 1, 2, 3]\nperiod = [2, 8]\nepisodes = 400", &out);
    let known = [
        (2.0, "est_mse", 0.0039),
        (2.0, "mean_dist_tail", 0.80),
        (8.0, "est_mse", 0.030),
        (8.0, "mean_dist_tail", 1.2),
    ];
    for (period, metric, expected) in known {
        let pairs = rows.numbers("period").into_iter().zip(rows.numbers(metric));
        let mut values: Vec<f64> = pairs.filter(|pair| pair.0 == period).map(|pair| pair.1).collect();
        values.sort_by(f64::total_cmp);
        let median = (values[1] + values[2]) / 2.0;
        println!("period {period}: {metric} {median:.4}, against {expected}");
        assert!((median / expected - 1.0).abs() <= 0.2, "{values:?}");
    }
}

/// Stored rows are reused by their identity alone. If one of these changes, raise `NUMERICS_VERSION`.
#[test]
fn the_numbers_are_those_of_their_version() {
    let brief =
        "[grid]\nhidden = 20\nlatent = 5\ntrain_episodes = 10\nepisode_steps = 100\nepochs = 3\nheldout_episodes = 6\n";
    let link = "per = 0.3\nburst_len = 3\nchannel_clock = 'step'\nphy_per = 0.1\nbits = 8\nepisodes = 20\n";
    let gaussian = "model = 'gaussian'\nwarmup_steps = 20\nsteps = 60\nwind_amp = 4\n";
    let golden = [
        (
            format!("{SMALL}epochs = 3\nwind_amp = 4\nperiod = 2\nestimator = ['model', 'hold', 'physics']\n{link}"),
            "est_nmse p95_dist mean_dist_tail val_loss",
            "7e0e413cb393",
        ),
        (
            format!(
                "study = 'closed-loop'\n{brief}{gaussian}{link}policy = 'conformal'\nage_threshold = 8\ntolerance = 0.5\ndelay = 1\nack_per = 0.2"
            ),
            "est_nmse coverage u_age_corr",
            "4d44bece8e76",
        ),
        (
            format!(
                "study = 'tracking'\n{brief}{link}env = 'pendulum'\nnoise_std = 0.1\nperiod = 4\njitter = 1\nforecast = true\nwindows = 50"
            ),
            "est_nmse forecast_measured_nmse snr_db",
            "271826a2285e",
        ),
        (
            format!("study = 'horizon'\n{brief}env = 'cartpole'\nreencode_every = [0, 1]\nwindows = 50"),
            "peak_nmse latent_drift",
            "5584be62bf0a",
        ),
        (
            format!("study = 'uncertainty'\n{brief}{gaussian}windows = 50"),
            "raw_corr temperature tv_mean",
            "2749340691c2",
        ),
        (
            "study = 'policy'\n[grid]\nenv = 'cartpole'\nbehaviour = 'ppo'\nppo_steps = 3000\nepisodes = 20".to_owned(),
            "mean_return sd_return",
            "78650e74b31a",
        ),
        (
            format!("study = 'tracking'\n{}{gaussian}{link}precision = 'int16'", brief.replace("= 5", "= 17")),
            "est_nmse val_loss",
            "7aa5f8fe7326",
        ),
    ];
    let sandbox = Sandbox::new();
    let hashes = golden.each_ref().map(|(grid, metrics, _)| {
        let rows = sandbox.run(grid, "out");
        assert!(rows.texts("status").iter().all(|&status| status == "ok"), "{grid}");
        let values: Vec<_> = metrics.split(' ').map(|metric| rows.optional(metric)).collect();
        blake3::hash(format!("{values:?}").as_bytes()).to_hex()[..12].to_owned()
    });
    assert_eq!((wmsweep_kernels::NUMERICS_VERSION, hashes), (1, golden.map(|(.., hash)| hash.to_owned())));
}
