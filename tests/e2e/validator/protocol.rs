//! The stages on synthetic scenes: their numbers, their verdicts, and what must not leak.

use super::*;
use crate::common::{exits, project};

fn numbers(value: &Json) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

#[test]
fn agrees_with_scipy_and_liblinear() {
    let sandbox = Sandbox::new();
    let printed = sandbox.json(&format!("validator synthetic {SMALL} --out out"));
    let expected: Json =
        serde_json::from_slice(&std::fs::read(project("validator/fixtures/scenes.json")).unwrap()).unwrap();
    let agree = |key: &str, found: Vec<f64>, tolerance: f64| {
        let expected = numbers(&expected[key]);
        assert_eq!(found.len(), expected.len(), "{key}");
        assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < tolerance), "{key}: {found:?}");
    };
    let models = stored(&sandbox, "out/evaluation/fold_models.json");
    let of_folds = |keys: &[&str]| {
        models["folds"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|fold| keys.iter().flat_map(|key| numbers(&fold[key])))
            .collect()
    };
    let table = sandbox.table("out/prepared/component_table.parquet");
    let mean = |name: &Json| table.numbers(name.as_str().unwrap()).iter().sum::<f64>() / table.len() as f64;
    agree("feature_means", models["folds"][0]["features"].as_array().unwrap().iter().map(mean).collect(), 1e-9);
    agree("weights", of_folds(&["coefficients", "intercept"]), 1e-5);
    agree("thresholds", of_folds(&["threshold"]), 1e-9);
    agree("p", sandbox.table("out/evaluation/held_out_predictions.parquet").numbers("p"), 1e-5);
    agree("gates", (0..9).flat_map(|gate| numbers(&printed["gates"][gate]["value"])).collect(), 1e-9);
}

#[test]
fn scenes_reach_each_verdict() {
    for (scenario, verdict) in [
        ("supported", "SUPPORTED"),
        ("near-miss", "NEAR_MISS_SINGLE_TRAINING_SUCCESSOR"),
        ("stop", "NOT_SUPPORTED_AND_GATING_STOP"),
    ] {
        let sandbox = Sandbox::new();
        let size = "--groups 6 --frames 30 --width 128 --height 128";
        let printed = sandbox.json(&format!("validator synthetic --scenario {scenario} {size} --out out"));
        assert_eq!(
            [&printed["verdict"], &stored(&sandbox, "out/validation.json")["verdict"]],
            [verdict; 2],
            "{printed:#}"
        );
        let page = String::from_utf8(sandbox.read("out/report.html")).unwrap();
        assert!([verdict, "synthetic scenes", "<svg", "data:image/png"].iter().all(|part| page.contains(part)));
    }
}

#[test]
fn stages_go_in_order_never_replace_and_ignore_the_thread_count() {
    let sandbox = scenes();
    sandbox.fails(&format!("validator evaluate {CONFIG} --out a"), 2, &["validator prepare"]);
    sandbox.ok(&format!("validator prepare {CONFIG} --check --out a"));
    assert!(!sandbox.path("a").exists());
    for stage in ["prepare", "evaluate", "benchmark"] {
        exits(sandbox.command(&format!("validator {stage} {CONFIG} --out a")).env("WMSWEEP_THREADS", "1"), 0);
        sandbox.fails(&format!("validator {stage} {CONFIG} --out a"), 2, &["never replaced"]);
    }
    assert_eq!(sandbox.json(&format!("validator validate {CONFIG} --out a"))["validation"], "VALID");
    exits(sandbox.command(&format!("validator all {CONFIG} --out b")).env("WMSWEEP_THREADS", "3"), 0);
    assert_eq!(sandbox.read("a/evaluation/result.json"), sandbox.read("b/evaluation/result.json"));
}

#[test]
fn a_held_out_groups_labels_change_nothing_in_its_fold() {
    let sandbox = scenes();
    sandbox.ok(&format!("validator all {CONFIG} --out a"));
    (0..8).for_each(|frame| repaint(&sandbox, &image(2, frame, "truth.png"), |class| [2, 0, 1, 0][usize::from(class)]));
    sandbox.ok(&format!("validator all {CONFIG} --out b"));
    let [a, b] = ["a", "b"].map(|out| stored(&sandbox, &format!("{out}/evaluation/fold_models.json")));
    assert_eq!([0, 1, 2, 3].map(|fold| a["folds"][fold] == b["folds"][fold]), [false, false, true, false]);
}

#[test]
fn a_later_frame_changes_no_earlier_feature() {
    let sandbox = scenes();
    sandbox.ok(&format!("validator prepare {CONFIG} --out a"));
    repaint(&sandbox, &image(0, 5, "mask.png"), |class| [0, 2, 1, 3][usize::from(class)]);
    sandbox.ok(&format!("validator prepare {CONFIG} --out b"));
    let [a, b] = ["a", "b"].map(|out| sandbox.table(&format!("{out}/prepared/component_table.parquet")));
    let features = |table: &crate::common::Rows, frame: usize| {
        let ids = table.texts("id");
        let id = format!("synthetic000-{frame:04}");
        let rows =
            ids.iter().position(|other| *other == id).unwrap()..ids.iter().rposition(|other| *other == id).unwrap() + 1;
        table.0.slice(rows.start, rows.len()).columns()[4..25].to_vec()
    };
    let same: Vec<bool> = (0..7).map(|frame| features(&a, frame) == features(&b, frame)).collect();
    assert_eq!(same, [true, true, true, true, true, false, false]);
}

#[test]
fn limits_are_settings_and_frozen_by_prepare() {
    let sandbox = scenes();
    sandbox.ok(&format!("validator prepare {CONFIG} --out a"));
    edit(&sandbox, CONFIG, |text| text + "[gates.retention]\nat_least = 0.5\n[engineering]\nmodel_bytes = 100\n");
    sandbox.fails(&format!("validator evaluate {CONFIG} --out a"), 1, &["another config", "at_least"]);
    let printed = sandbox.json(&format!("validator all {CONFIG} --out b"));
    assert_eq!(printed["gates"][1]["at_least"], 0.5);
    assert_eq!(
        [&printed["gates"][10]["verdict"], &printed["verdict"]],
        ["NOT_SUPPORTED", "NOT_SUPPORTED_AND_GATING_STOP"]
    );
}
