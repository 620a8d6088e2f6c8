//! Combinations that cannot work: bad input where their words say so, and rows with a reason where their numbers do.

use super::*;

#[test]
fn words_that_cannot_go_together_stop_the_run() {
    let sandbox = Sandbox::new();
    for (study, lines, words) in [
        ("closed-loop", "env = ['uav', 'pendulum']", &["env=pendulum", "needs a controller", "tracking"][..]),
        ("tracking", "env = 'cartpole'\nheldout_behaviour = 'pd'", &["`heldout_behaviour`", "cartpole has none"]),
        ("policy", "behaviour = 'ppo'", &["as cartpole has and uav has not"]),
        ("closed-loop", "behaviour = 'ppo'", &["as cartpole has and uav has not"]),
        ("closed-loop", "policy = ['age', 'conformal']", &["policy=conformal", "\"gaussian\""]),
        ("uncertainty", "", &["\"gaussian\""]),
        ("link", "policy = 'oracle'", &["no closed form"]),
        ("link", "snr_db = 10\nphy_per = 0.1", &["`snr_db` or `phy_per`, not both"]),
        ("horizon", "per = 0.1", &["does not use `per`"]),
        ("tracking", "forecast = 1", &["true or false"]),
        ("tracking", "policy = 'conformal'\nalpha = 0", &["`alpha`", "above 0"]),
    ] {
        sandbox
            .write("grid.toml", grid(study, "", lines))
            .fails("run grid.toml --out out", 2, words)
            .says(&["grid.toml"]);
        assert!(!sandbox.path("out").exists());
    }
    let excluded = "estimator = 'hold'\nenv = ['uav', 'pendulum']\nper = [0, 0.5]\n[[exclude]]\nenv = 'pendulum'";
    assert_eq!(run("closed-loop", excluded).len(), 2);
    sandbox
        .write("grid.toml", grid("link", "", "age_threshold = 3"))
        .ok("plan grid.toml")
        .says(&["`age_threshold` has no effect"]);
}

#[test]
fn numbers_that_do_not_fit_give_a_row_with_the_reason() {
    let gaussian = format!("{TINY}model = 'gaussian'\n");
    for (study, lines, status, reason) in [
        ("link", "snr_db = 10\nbits = [3, 18, 32]", "infeasible", "even number from 2 to 16"),
        ("tracking", "snr_db = 10\nbits = 6\nperiod = [2, 4]", "infeasible", "even number from 2 to 16"),
        ("link", "policy = 'age'\nper = 0.3\nburst_len = 4", "infeasible", "no closed form"),
        ("tracking", "period = 4\nphase = 4", "infeasible", "phase 4"),
        ("tracking", "period = 4\njitter = 2", "infeasible", "jitter 2"),
        ("horizon", "max_horizon = [301, 4000000]", "infeasible", "longer than the 300 steps"),
        ("closed-loop", "forecast = true\nsteps = 100", "infeasible", "max_horizon 190"),
        ("horizon", "train_episodes = 10000000", "infeasible", "lower train_episodes"),
        ("uncertainty", "model = 'gaussian'\nsteps = 31", "infeasible", "raise steps"),
        ("tracking", "model = 'gaussian'\npolicy = 'hybrid'\nestimator = 'hold'", "infeasible", "estimator \"model\""),
        ("horizon", "env = 'cartpole'\nestimator = 'hold'\nmax_horizon = 400", "no_survivors", "shorten max_horizon"),
        (
            "tracking",
            "env = 'cartpole'\nestimator = 'hold'\nwarmup_steps = 400",
            "no_survivors",
            "shorten warmup_steps",
        ),
        (
            "tracking",
            "env = 'cartpole'\nestimator = 'hold'\nwarmup_steps = 50\npolicy = 'oracle'\nepisodes = 2000",
            "no_survivors",
            "calibrated",
        ),
        ("horizon", &TINY.replace("0.01", "1e12"), "diverged", "lower lr"),
        ("uncertainty", &gaussian.replace("0.01", "1e12"), "diverged", "lower lr"),
    ] {
        let rows = run(study, lines);
        for (found, why) in rows.texts("status").into_iter().zip(rows.texts("reason")) {
            assert!(found == status && why.contains(reason), "{study} with {lines}: {found}, {why}");
        }
    }
}

#[test]
fn the_ends_of_every_range_run() {
    let model = "model = 'gaussian'\nhidden = 1\nlatent = 1\ntrain_episodes = 1\nepisode_steps = 1\nepochs = 1\n\
        heldout_episodes = 1\nwarmup_steps = 0\nwindows = 1\nenv = ['uav', 'pendulum', 'cartpole']\nnoise_std = [0, 1e12]";
    let link = "forecast = true\nmax_horizon = 1\nsteps = [1, 3]\nepisodes = 1\nbits = 1\ndelay = [0, 2, 4000000]\n\
        period = [1, 4000000]\nage_threshold = [0, 4000000]\nack_delay = [0, 4000000]\nnominal_age = 32\nalpha = 0.999999999\n\
        policy = ['periodic', 'random', 'age', 'uncertainty', 'residual', 'conformal', 'oracle']";
    for (study, tables, lines) in [
        ("tracking", "'episodes', 'by_age', 'envelope'", format!("{model}\n{link}")),
        (
            "horizon",
            "'curves'",
            format!("{model}\nsteps = 1\nmax_horizon = 1\nbits = 1\nreencode_every = [0, 4000000]"),
        ),
        ("uncertainty", "", format!("{model}\nsteps = 32\nepsilon = [0, 1]")),
        (
            "policy",
            "",
            "env = 'cartpole'\nbehaviour = 'ppo'\nppo_steps = [0, 1]\nepisodes = 1\nepisode_steps = 1".to_owned(),
        ),
        (
            "link",
            "",
            "snr_db = [-200, 200]\nbits = [2, 16]\nper = [0, 1]\ntail_age = [0, 10000]\npolicy = ['periodic', 'age']"
                .to_owned(),
        ),
    ] {
        let rows = Sandbox::new().run(&grid(study, tables, &lines), "out");
        assert!(rows.texts("status").contains(&"ok"), "{study}");
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "grid.toml",
        grid("horizon", "", "heldout_episodes = 100\nsteps = 4000000\nmax_horizon = 4000000\nwindows = 10000000"),
    );
    sandbox.fails("run grid.toml --out out", 2, &["of memory"]);
}
