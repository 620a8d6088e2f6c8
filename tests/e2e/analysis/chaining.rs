//! One analysis feeding the next: `--per-seed`, `--join`, `--run` and `--table`.

use serde_json::json;

use super::{assert_rows, table, with_table};
use crate::common::{SMALL, Sandbox};

/// y = (seed + 1) · period^per.
fn powers() -> Sandbox {
    let settings: Vec<(f64, f64)> =
        [1.0, 2.0, 3.0].iter().flat_map(|&per| [1.0, 2.0, 4.0].map(|period| (per, period))).collect();
    with_table(&table("per,period,y", 4, &settings, |seed, (per, period)| {
        format!("{per},{period},{}", (seed + 1.0) * period.powf(*per))
    }))
}

#[test]
fn per_seed_values_are_a_table_in_either_format() {
    let sandbox = powers();
    for file in ["r.parquet", "r.csv"] {
        sandbox.ok(&format!("compare t.csv --metric y --between period=1,2 --per-seed {file}"));
        let median_over_per = sandbox.json(&format!("stats {file} --metric ratio --by none --reduce median"));
        assert_rows(&median_over_per, &json!([{"n": 4, "mean": 4, "sd": 0}]));
        assert_rows(
            &sandbox.json(&format!("compare {file} --metric ratio --between per=1,3")),
            &json!([{"median_ratio": 4}]),
        );
    }
    sandbox.ok("fit t.csv --y y --x period --per-seed r.parquet --as slope");
    assert_rows(&sandbox.json("stats r.parquet --metric slope/per --by none"), &json!([{"mean": 1}]));
    sandbox.ok("best t.csv --metric y --over period --within-ratio 4 --per-seed r.parquet");
    let horizons = json!([{"mean": 4, "censored": 4}, {"mean": 2, "censored": 0}, {"mean": 1}]);
    assert_rows(&sandbox.json("stats r.parquet --metric best_period"), &horizons);
}

#[test]
fn per_seed_replaces_nothing_but_its_own_kind() {
    let sandbox = powers();
    let before = sandbox.read("t.csv");
    for flags in ["--by per", ""] {
        sandbox.fails(&format!("stats t.csv --metric y {flags} --per-seed t.csv"), 2, &["t.csv"]);
    }
    assert_eq!(sandbox.read("t.csv"), before);
    for _ in 0..2 {
        sandbox.ok("stats t.csv --metric y --by per --per-seed s.csv");
    }
    let mine = "per,seed,y\n1,0,7\n1,1,8\n";
    sandbox.write("mine.csv", mine).fails("stats t.csv --metric y --by per --per-seed mine.csv", 2, &["mine.csv"]);
    assert_eq!(sandbox.read("mine.csv"), mine.as_bytes());
    sandbox.ok("stats t.csv --metric y --by per --per-seed s.parquet");
    for input in ["s.parquet", "t.csv --join s.parquet"] {
        sandbox.fails(&format!("stats {input} --metric y --per-seed ./s.parquet"), 2, &["this command reads"]);
    }
}

#[test]
fn per_seed_files_keep_their_caveats_and_fixed_parameters() {
    let sandbox = Sandbox::new();
    let results = |env: &str| {
        table("env,period,cell_id,model_id,measured_fraction,y", 3, &[1, 2], |seed, period| {
            format!("{env},{period},c{seed}{period},m,0.5,{period}")
        })
    };
    sandbox.write("uav.csv", results("uav")).write("pendulum.csv", results("pendulum"));
    sandbox.ok("stats uav.csv --metric y --per-seed a.parquet");
    sandbox.ok("stats a.parquet --metric y --as z --per-seed b.parquet");
    sandbox.ok("stats b.parquet --metric z --format csv").says(&["share one model", "Cut short"]);
    let joined = |tables: &str| sandbox.ok(&format!("stats {tables} --metric z/y --format csv"));
    joined("b.parquet --join pendulum.csv").says(&["env=pendulum throughout, and this one env=uav"]);
    joined("pendulum.csv --join b.parquet").says(&["env=uav throughout, and this one env=pendulum"]);
    assert!(!joined("b.parquet --join uav.csv").stderr.contains("throughout"));
}

#[test]
fn a_join_matches_on_shared_parameters() {
    let sandbox = powers();
    sandbox.ok("stats t.csv --metric y --where period=1 --where per<3 --per-seed base.parquet");
    let command = "stats t.csv --join base.parquet --metric y/joined_y --where period=4";
    assert_rows(&sandbox.json(command), &json!([{"mean": 4, "sd": 0}, {"mean": 16}, {"n": 0, "missing": 4}]));
    assert!(sandbox.ok(command).stdout.contains("12 rows had no match"));
    sandbox.fails("stats base.parquet --join t.csv --metric y", 2, &["differ in period", "--per-seed"]);
}

#[test]
fn a_folder_offers_its_earlier_runs_and_further_tables() {
    let sandbox = Sandbox::new();
    let grid = |estimator| {
        format!(
            "tables = [\"episodes\", \"by_age\"]\n{SMALL}seed = [0, 1]\nepisodes = 4\nperiod = [2, 4]\nestimator = \"{estimator}\""
        )
    };
    sandbox.write("hold.toml", grid("hold")).ok("run hold.toml --out out");
    sandbox.write("physics.toml", grid("physics")).ok("run physics.toml --out out");
    let mean = |flags: &str| {
        sandbox.json(&format!("stats out --where period=4 --where seed=1 {flags}"))[0]["mean"].as_f64().unwrap()
    };
    let hold = mean("--metric est_mse --run hold");
    let physics = mean("--metric est_mse");
    assert!(hold > physics);
    assert_eq!(mean("--metric joined_est_mse/est_mse --join hold"), hold / physics);
    // No episode escapes, so the mean over episodes is the mean over steps.
    assert!((mean("--metric est_mse --table episodes") / physics - 1.0).abs() < 1e-9);
    let ages = sandbox.json("stats out --table by_age --metric est_mse --by age --where period=2");
    assert_rows(&ages, &json!([{"age": 0, "n": 2, "mean": 0}, {"age": 1, "n": 2}]));
    sandbox.fails("stats out --table training --metric train_loss", 2, &["tables = [\"training\"]"]);
    sandbox.fails("stats out --run all --metric est_mse", 2, &["name one run"]);
}
