//! Policies: degenerate settings are exact, and triggers do what their tables say.

use super::*;

const SHORT: &str = "model = 'gaussian'\nwind_amp = 4\nwarmup_steps = 30\nsteps = 90\nepisodes = 24\nbits = 6";

/// In both studies, all `policies` give the same row on each of the `links`, bit for bit.
#[track_caller]
fn assert_alike(links: &str, policies: &[&str]) {
    let arms: String = policies.iter().map(|policy| format!("[[arm]]\n{}\n", policy.replace(", ", "\n"))).collect();
    for (study, task) in [("closed-loop", "mean_dist_tail"), ("tracking", "est_nmse")] {
        let rows = run(study, &format!("{TINY}{SHORT}\n{links}\n{arms}"));
        for column in
            [task, "est_mse", "est_mse_se", "mean_age", "max_age", "attempt_rate", "delivery_rate", "quant_mse"]
        {
            let values = rows.numbers(column);
            for (policy, found) in policies.iter().zip(values.chunks(rows.len() / policies.len())) {
                assert_eq!(found, &values[..found.len()], "`{column}` of {policy} in {study}");
            }
        }
    }
}

#[test]
fn without_loss_an_age_threshold_is_the_next_period() {
    assert_alike("", &["period = [1,2,8]", "policy = 'age', age_threshold = [0,1,7]"]);
}

#[test]
fn a_trigger_that_never_fires_leaves_its_age_threshold() {
    let links = "per = 0.3\nburst_len = 3\nchannel_clock = ['attempt', 'step']\nsnr_db = 20\ndelay = [0, 2]\n\
        ack_delay = [0, 4]\nack_per = 0.2\nage_threshold = 3";
    let never = [
        "policy = 'hybrid', quantile = 1",
        "policy = 'oracle', quantile = 1",
        "policy = 'conformal', tolerance = 1e12",
    ];
    assert_alike(links, &[&["policy = 'age'"], &never[..]].concat());
}

#[test]
fn a_trigger_that_always_fires_is_period_one() {
    let always =
        ["'residual', quantile = 0", "'hybrid', quantile = 0", "'oracle', quantile = 0", "'conformal', tolerance = 0"];
    let always = always.map(|policy| format!("policy = {policy}"));
    let links = "per = 0.3\nburst_len = 3\nchannel_clock = ['attempt', 'step']\nphy_per = 0.1";
    assert_alike(links, &[&["period = 1"], &always.each_ref().map(String::as_str)[..]].concat());
}

#[test]
fn no_jitter_is_the_plain_timetable_and_all_timetables_attempt_as_often() {
    assert_alike("per = 0.3\nperiod = 8", &["policy = 'periodic'", "jitter = 0, draw = 5"]);
    let arms = "[[arm]]\nphase = [0, 3]\njitter = [0, 3]\n[[arm]]\npolicy = 'random'\ndraw = [0, 1]";
    let rows = run("tracking", &format!("estimator = 'hold'\nepisodes = 4\nperiod = 8\n{arms}"));
    assert_eq!(rows.numbers("attempt_rate"), [37.0 / 300.0; 6]);
    let cv = rows.numbers("interval_cv");
    // Two uniform shifts of up to 3 have a variance of 8, and random times have nearly geometric gaps.
    assert_eq!([cv[0], cv[2]], [0.0; 2]);
    assert_near(cv[1], 8f64.sqrt() / 8.0, 0.1);
    assert!(cv[4] != cv[5] && cv[4].min(cv[5]) > 0.6);
}

#[test]
fn a_row_has_the_parameters_and_the_columns_of_its_own_policy() {
    let policies = "policy = ['periodic', 'random', 'age', 'uncertainty', 'residual', 'hybrid', 'conformal', 'oracle']";
    let sandbox = Sandbox::new();
    sandbox.write(
        "grid.toml",
        grid("closed-loop", "", &format!("{TINY}{SHORT}\n{policies}\nper = 0.2\nperiod = 4\nquantile = 0.7")),
    );
    assert!(!sandbox.ok("run grid.toml --out out").stderr.contains("no effect"));
    let rows = sandbox.table("out/results.parquet");
    for (column, present) in [
        ("period", "xx......"),
        ("jitter", "x......."),
        ("interval_cv", "xx......"),
        ("age_threshold", "..x..xxx"),
        ("nominal_age", "...x...."),
        ("quantile", "....xx.x"),
        ("alpha", "......x."),
        ("ack_per", "..xxxxxx"),
        ("u_age_corr", "...xxxx."),
        ("active_share", "...xxxxx"),
        ("coverage", "......x."),
    ] {
        let found: String = rows.optional(column).iter().map(|value| if value.is_some() { 'x' } else { '.' }).collect();
        assert_eq!(found, present, "{column}");
    }
    sandbox.ok("verify out");
}

#[test]
fn the_oracle_fires_on_the_share_of_steps_that_its_quantile_leaves() {
    // With the threshold at 2, the trigger decides once between arrivals: at age 1, on one step's noise.
    let lines = "estimator = 'physics'\npolicy = 'oracle'\nage_threshold = 2\nquantile = [0.5, 0.8, 1]\nepisodes = 200";
    let rows = run("tracking", lines);
    for (share, quantile) in rows.numbers("active_share").into_iter().zip(rows.numbers("quantile")) {
        assert_near(share, 1.0 - quantile, 0.04);
    }
    // A trigger that fires leaves only the small errors to grow older, so only an idle one sees what it was
    // calibrated on. In air twice as rough it sees four times that.
    assert_near(rows.numbers("transfer")[2], 1.0, 0.08);
    assert_near(run("tracking", &format!("{lines}\ntrain_noise_std = 0.075")).numbers("transfer")[2], 4.0, 0.32);
}

#[test]
fn an_uncertainty_that_is_the_same_everywhere_is_the_age_by_another_name() {
    // An untrained model has σ = 1, so U is the root of the age.
    let lines = "model = 'gaussian'\nhidden = 8\nepochs = 0\nenv = 'pendulum'\nper = 0.3\npolicy = ['age', 'uncertainty']\n\
        age_threshold = [1, 6, 32]\nnominal_age = [1, 6, 32]";
    let rows = run("tracking", lines);
    for column in ["est_mse", "mean_age", "attempt_rate"] {
        assert_eq!(rows.numbers(column)[..3], rows.numbers(column)[3..], "{column}");
    }
    assert_eq!(rows.optional("transfer")[3..], [Some(1.0); 3]);
    assert!(rows.optional("u_age_corr")[3..].iter().all(|&correlation| correlation > Some(0.9)));
}

#[test]
fn the_conformal_bound_covers_what_it_promises() {
    let sandbox = Sandbox::new();
    let lines = "policy = 'conformal'\nalpha = [1e-9, 0.1, 0.4]\nerror_target = ['all', 'position']";
    let rows = sandbox.run(&grid("closed-loop", "'envelope'", &format!("{TINY}{SHORT}\n{lines}")), "out");
    assert_eq!(rows.numbers("bound_capped"), [1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    let knots = sandbox.table("out/envelope.parquet");
    for (row, alpha) in rows.numbers("alpha").into_iter().enumerate().skip(2) {
        let tolerance = 3.0 * (alpha * (1.0 - alpha) / 64.0).sqrt();
        assert_near(rows.numbers("coverage")[row], 1.0 - alpha, tolerance);
        assert_near(rows.numbers("coverage_floor")[row], 1.0 - alpha - tolerance, 1e-12);

        let (ids, [ages, fitted, coverage]) =
            (knots.texts("cell_id"), ["age", "fitted_nmse", "coverage"].map(|name| knots.numbers(name)));
        let own: Vec<_> = (0..knots.len()).filter(|&knot| ids[knot] == rows.texts("cell_id")[row]).collect();
        let curves: Vec<_> = own.chunk_by(|&a, &b| ages[a] == ages[b]).collect();
        assert!(curves.len() == 32 && curves.iter().all(|curve| curve.is_sorted_by_key(|&knot| fitted[knot])));
        assert_near(
            mean(&curves.iter().map(|curve| coverage[curve[0]]).collect::<Vec<_>>()),
            rows.numbers("coverage")[row],
            1e-12,
        );
    }
}

#[test]
fn at_equal_budget_a_policy_ties_with_itself_and_the_age_threshold_beats_the_period() {
    let sandbox = Sandbox::new();
    let lines = "seed = [0, 1, 2]\nestimator = 'physics'\nepisodes = 32\nper = [0.3, 0.5]\npolicy = ['periodic', 'age']\n\
        period = [2, 4, 8]\nage_threshold = [1, 4, 8, 16]";
    sandbox.run(&grid("closed-loop", "", lines), "out");
    let ratios = |between: &str| {
        let along = "--at-equal delivery_rate --along period,age_threshold";
        field(
            &sandbox.json(&format!("compare out --metric est_nmse --between policy={between} {along}")),
            "median_ratio",
        )
    };
    assert_eq!(ratios("age,age"), [1.0; 2]);
    assert!(matches!(ratios("periodic,age")[..], [..0.9, ..0.8]));
}

#[test]
fn a_gaussian_weights_file_flies_like_the_model_that_it_holds() {
    let sandbox = Sandbox::new();
    let policy = "policy = 'hybrid'\nper = 0.2";
    let trained = sandbox.run(&grid("closed-loop", "", &format!("{TINY}{SHORT}\n{policy}")), "out");
    let weights = format!("weights = 'out/models/{}.safetensors'\ntrust_weights = true", trained.texts("model_id")[0]);
    let given = sandbox.run(
        &grid("closed-loop", "", &format!("{}\n{policy}", SHORT.replace("model = 'gaussian'", &weights))),
        "given",
    );
    assert_eq!(given.texts("model"), ["gaussian"]);
    for column in ["est_mse", "active_share", "transfer", "latent"] {
        assert_eq!(given.numbers(column), trained.numbers(column));
    }
    sandbox.write("other.toml", grid("tracking", "", &format!("{weights}\nenv = 'pendulum'")));
    sandbox.fails("run other.toml --out other", 2, &["models 6 observed components", "pendulum has 3"]);
}
