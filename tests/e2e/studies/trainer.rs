//! Whole trainings against those of an independent trainer in PyTorch, whose figures `trainer.json` holds.

use serde_json::json;

use super::*;

const SEEDS: usize = 24;

/// For each figure, how many standard errors its mean log lies from the reference, with `settings` applied.
fn distances(settings: &str) -> Vec<f64> {
    let reference: Json = serde_json::from_str(include_str!("trainer.json")).unwrap();
    let arm = json!({ "seed": { "from": 1, "to": SEEDS }, "max_horizon": 1 });
    let sandbox = Sandbox::new();
    sandbox.write("grid.json", json!({ "study": "horizon", "grid": reference["grid"], "arm": [arm] }).to_string());
    sandbox.ok(&format!("run grid.json --out out {settings}"));
    let rows = sandbox.table("out/results.parquet");
    let distance = |name: &str| {
        let logs: Vec<f64> = rows.numbers(name).into_iter().map(f64::ln).collect();
        let theirs = &reference["logs"][name];
        let shares = 1.0 / SEEDS as f64 + 1.0 / reference["seeds"].as_f64().unwrap();
        (mean(&logs) - theirs["mean"].as_f64().unwrap()) / (theirs["sd"].as_f64().unwrap() * shares.sqrt())
    };
    ["val_loss", "first_nmse"].map(distance).into()
}

#[test]
fn small_models_are_as_good_as_those_of_an_independent_trainer() {
    let same = distances("");
    assert!(same.iter().all(|distance| distance.abs() < 3.0), "{same:?}");
    let shorter = distances("--set epochs=20");
    assert!(shorter.iter().all(|&distance| distance > 3.0), "half the training must show: {shorter:?}");
}
