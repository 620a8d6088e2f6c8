//! Gates and steps, on the `link` study, whose mean age at period 1 is `per` × `burst_len`.

use serde_json::json;

use super::assert_rows;
use crate::common::Sandbox;

const GRID: &str = "study = \"link\"\n[grid]\nper = [0.25, 0.5, 0.75]\nburst_len = [2, 4, 8]\n";

pub fn gate(name: &str, keys: &str) -> String {
    format!("[[gate]]\nname = \"{name}\"\n{}\n", keys.replace("; ", "\n"))
}

fn ratio_gate(name: &str, limits: &str) -> String {
    gate(
        name,
        &format!("analysis = 'compare'; metric = 'mean_age'; between = 'L=4,8'; field = 'median_ratio'; {limits}"),
    )
}

#[test]
fn every_verdict_comes_with_its_margin_or_cause() {
    let ages = "analysis = 'stats'; metric = 'mean_age'; field = 'mean'";
    let step = "[[step]]\nname = 'slopes'\nanalysis = 'fit'\ny = 'mean_age'\nx = 'burst_len'\n";
    let gates = [
        ratio_gate("holds", "at_least = 1.5; at_most = 2.25"),
        ratio_gate("nearly", "at_least = 2.5; near_miss = 1.9"),
        ratio_gate("fails", "at_most = 1; near_miss = 1.5"),
        gate("one row fails", &format!("{ages}; where = ['burst_len=8']; at_most = 5")),
        gate("infeasible", &format!("{ages}; at_most = 100")),
        gate("no such rows", &format!("{ages}; where = 'per=0.1'; at_most = 1")),
        gate(
            "chained",
            "table = 'slopes'; analysis = 'stats'; metric = 'coefficient/per'; by = []; field = 'mean'; at_least = 0.9",
        ),
    ];
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{GRID}{step}{}", gates.concat()), "out");
    let expected = json!([
        {"verdict": "SUPPORTED", "value": 2, "margin": 0.25, "rows": 3, "post_hoc": false},
        {"verdict": "NEAR_MISS", "margin": -0.5},
        {"verdict": "NOT_SUPPORTED", "margin": -1},
        {"verdict": "NOT_SUPPORTED", "value": 6, "cause": "1 of 3 rows fail, the worst at per=0.75"},
        {"verdict": "NOT_EVALUABLE", "cause": "mean is null at per=0.75, burst_len=2"},
        {"verdict": "NOT_EVALUABLE", "cause": "no row has per=0.1; it takes 0.25, 0.5, 0.75"},
        {"verdict": "SUPPORTED", "value": 1},
    ]);
    assert_rows(&sandbox.json("verdict out"), &expected);
}

#[test]
fn a_gate_changed_after_the_results_is_post_hoc() {
    let sandbox = Sandbox::new();
    let kept = ratio_gate("kept", "at_least = 1");
    let removed = ratio_gate("removed", "at_least = 9");
    sandbox.run(&format!("{GRID}{kept}{}{removed}", ratio_gate("moved", "at_least = 3")), "out");
    sandbox.run(&format!("{GRID}{kept}{}", ratio_gate("moved", "at_least = 1.5")), "out");
    assert_rows(
        &sandbox.json("verdict out --run all"),
        &json!([{"post_hoc": false}, {"post_hoc": true, "verdict": "SUPPORTED"}]),
    );
    assert!(sandbox.ok("verdict out").stdout.contains("\"removed\" was registered"));
}

#[test]
fn a_bad_entry_stops_the_run_before_any_work() {
    let good = ratio_gate("g", "at_least = 1");
    let cases = [
        (good.replace("between", "betwen"), "did you mean `between`"),
        (good.replace("'compare'", "'comapre'"), "did you mean `compare`"),
        (good.replace("mean_age", "mean_aeg"), "did you mean `mean_age`"),
        (good.replace("median_ratio", "median_ration"), "did you mean `median_ratio`"),
        (good.replace("at_least = 1", ""), "needs a limit"),
        (good.replace("at_least = 1", "at_least = 'much'"), "`at_least` cannot be `much`"),
        (good.replace("metric = 'mean_age'", ""), "needs `metric`"),
        (format!("{good}near_miss = 2"), "beyond the limit"),
        (format!("{good}where = ['pre=0.5']"), "did you mean `per`"),
        (format!("{good}table = 'nowhere'"), "no earlier step"),
        (format!("{good}each = 'pre'"), "did you mean `per`"),
        (format!("{good}expected = [1, 2]"), "a table that names each row"),
        (format!("{good}expected = 2\nfactor = 2"), "cannot be used with"),
        (good.replace("at_least = 1", "factor = 2"), "needs `expected`"),
        (good.replace("at_least = 1", "expected = 2\nfactor = 0.5"), "from 1 up"),
        (good.replace("at_least = 1", "expected = 2\nfactor = 2\nnear_miss = 1.5"), "one wider factor"),
        (good.replace("at_least = 1", "expected = 2\nfactor = 2\nscale = 'odds'"), "between -1 and 1"),
        (good.repeat(2), "two gates"),
        ("[[figure]]\nmetric = 'mean_age'\nx = 'burst'".to_owned(), "did you mean `burst_len`"),
    ];
    for (entry, words) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("g.toml", format!("{GRID}{entry}")).fails("run g.toml --out out", 2, &["g.toml", words]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn limits_follow_from_an_expected_value() {
    let around = |name, keys: &str| {
        let age = "analysis = 'stats'; where = ['per=0.5', 'L=4']; field = 'mean'";
        gate(name, &format!("{age}; {keys}"))
    };
    let gates = [
        around("plain", "metric = 'mean_age'; expected = 3; factor = 2"),
        around("negative", "metric = '-mean_age'; expected = -5; factor = 2; near_miss = 3"),
        around("above 1", "metric = 'mean_age'; expected = 1.25; scale = 'ratio'; factor = 2; near_miss = 3"),
        around("below 1", "metric = '1/mean_age'; expected = 0.5; scale = 'ratio'; factor = 4"),
        around("share", "metric = 'per'; expected = 0.8; scale = 'odds'; factor = 2; near_miss = 5"),
        around("tolerance", "metric = 'mean_age'; expected = 2.5; tolerance = 0.25; near_miss = 1"),
        around("only shown", "metric = 'mean_age'; expected = 7; at_most = 3"),
    ];
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{GRID}{}", gates.concat()), "out");
    let expected = json!([
        {"verdict": "SUPPORTED", "value": 2, "expected": 3, "limit": ">= 1.5, <= 6"},
        {"verdict": "NEAR_MISS", "limit": ">= -10, <= -2.5"},
        {"verdict": "NOT_SUPPORTED", "limit": ">= 1.125, <= 1.5"},
        {"verdict": "SUPPORTED", "limit": ">= 0.2, <= 0.8"},
        {"verdict": "NEAR_MISS", "limit": ">= 0.6667, <= 0.8889", "margin": 0.5 - 2.0 / 3.0},
        {"verdict": "NEAR_MISS", "limit": ">= 2.25, <= 2.75"},
        {"verdict": "SUPPORTED", "expected": 7, "limit": "<= 3"},
    ]);
    assert_rows(&sandbox.json("verdict out"), &expected);
}

#[test]
fn a_gate_is_judged_for_each_value_and_expects_a_value_a_row() {
    let keys = "analysis = 'stats'; metric = 'mean_age'; field = 'mean'; where = 'per<0.7'; factor = 1.5";
    let gates = [
        gate("each", &format!("{keys}; each = 'per'; expected = {{ 8 = 4, 2 = 1 }}")),
        gate("two keys", &format!("{keys}; expected = {{ '0.50, 4' = 2, '0.5, 16' = 8 }}")),
    ];
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{GRID}{}", gates.concat()), "out");
    let by_gate = json!([
        {"at": "per=0.25", "verdict": "NOT_SUPPORTED", "rows": 2},
        {"at": "per=0.5", "verdict": "SUPPORTED", "rows": 2},
        {"at": null, "verdict": "NOT_EVALUABLE", "cause": "no row has burst_len=16; it takes 2, 4, 8"},
    ]);
    assert_rows(&sandbox.json("verdict out"), &by_gate);
    let mut rows = sandbox.json("verdict out --rows");
    rows.as_array_mut().unwrap().sort_by_key(|row| (row["name"].to_string(), row["at"].to_string()));
    let by_row = json!([
        {"at": "per=0.25, burst_len=2", "value": 0.5, "expected": 1},
        {"at": "per=0.25, burst_len=8", "value": 2, "expected": 4},
        {"at": "per=0.5, burst_len=2", "value": 1, "expected": 1},
        {"at": "per=0.5, burst_len=8", "value": 4, "expected": 4},
        {"at": "per=0.5, burst_len=4", "verdict": "SUPPORTED"},
        {"verdict": "NOT_EVALUABLE", "expected": 8},
    ]);
    assert_rows(&rows, &by_row);
}

#[test]
fn a_verdict_has_the_interval_of_its_field() {
    let median = "analysis = 'stats'; metric = 'mean_return'; at_least = 0; field = 'median'";
    let grid = "study = 'policy'\n[grid]\nenv = 'cartpole'\nseed = { from = 0, to = 9 }\n";
    let sandbox = Sandbox::new();
    let gates = gate("median", median) + &gate("mean", &median.replace("median", "mean"));
    let mut returns = sandbox.run(&format!("{grid}{gates}"), "out").numbers("mean_return");
    returns.sort_by(f64::total_cmp);
    let stats = &sandbox.json("stats out --metric mean_return")[0];
    // Of ten values, the second and the ninth hold the median with probability 1 − 2 × 11/1024.
    let expected = json!([
        {"ci_low": returns[1], "ci_high": returns[8]},
        {"ci_low": stats["ci_low"], "ci_high": stats["ci_high"]},
    ]);
    assert_rows(&sandbox.json("verdict out"), &expected);
}
