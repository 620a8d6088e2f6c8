//! Gates and steps, on the `link` study, whose mean age at period 1 is `per` × `burst_len`.

use serde_json::json;

use super::assert_rows;
use crate::common::Sandbox;

const GRID: &str = "study = \"link\"\n[grid]\nper = [0.25, 0.5, 0.75]\nburst_len = [2, 4, 8]\n";

fn gate(name: &str, keys: &str) -> String {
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
    let (kept, removed) = (ratio_gate("kept", "at_least = 1"), ratio_gate("removed", "at_least = 9"));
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
        (good.repeat(2), "two gates"),
        ("[[figure]]\nmetric = 'mean_age'\nx = 'burst'".to_owned(), "did you mean `burst_len`"),
    ];
    for (entry, words) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("g.toml", format!("{GRID}{entry}")).fails("run g.toml --out out", 2, &["g.toml", words]);
        assert!(!sandbox.path("out").exists());
    }
}
