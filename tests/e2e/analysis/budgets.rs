//! Policies are compared at equal attempts, and an outcome needs its interval.

use serde_json::json;

use super::{assert_rows, table, with_table};
use crate::common::Sandbox;

const COMPARE: &str = "compare t.csv --by none --metric error --between policy=periodic,age";

/// The error is `factor` over the deliveries for `age`, which needs three attempts for each, and 1 over them otherwise.
fn policies(factor: impl Fn(f64) -> f64) -> Sandbox {
    let points = [1.0, 2.0, 4.0, 8.0, 16.0].map(|gap| [("periodic", gap), ("age", gap)]).concat();
    with_table(&table("policy,gap,attempt_rate,delivery_rate,error", 8, &points, |seed, &(policy, gap)| {
        let [attempts, factor] = if policy == "age" { [3.0, factor(seed)] } else { [1.0, 1.0] };
        format!("{policy},{gap},{},{},{}", attempts / gap, 1.0 / gap, factor * gap)
    }))
}

#[test]
fn retries_are_charged_unless_another_budget_is_named() {
    let sandbox = policies(|_| 0.5);
    sandbox.fails(&format!("{COMPARE} --where gap=2"), 2, &["attempt_rate 0.5 and 1.5", "--at-equal attempt_rate"]);
    assert_rows(&sandbox.json(&format!("{COMPARE} --along gap")), &json!([{"median_ratio": 1.5, "outcome": "harm"}]));
    let named = format!("{COMPARE} --along gap --at-equal delivery_rate");
    assert_rows(&sandbox.json(&named), &json!([{"median_ratio": 0.5, "outcome": "gain"}]));
    sandbox.ok(&format!("{named} --format csv")).says(&["policy=age has 3 times the attempt_rate"]);
}

#[test]
fn an_outcome_is_what_the_interval_says() {
    let cases = [(0.97, 0.02, "inconclusive"), (1.01, 0.02, "harm"), (0.85, 0.02, "gain"), (0.99, 0.002, "tie")];
    for (first, step, outcome) in cases {
        let rows =
            policies(|seed| first + step * seed).json(&format!("{COMPARE} --along gap --at-equal delivery_rate"));
        assert_rows(&rows, &json!([{"ratio_ci_low": first, "ratio_ci_high": first + 7.0 * step, "outcome": outcome}]));
    }
    let inverse = COMPARE.replace("error", "1/error");
    assert_rows(&policies(|_| 0.1).json(&format!("{inverse} --along gap")), &json!([{"higher": 8, "outcome": "gain"}]));
}

#[test]
fn a_report_falls_back_on_deliveries_as_compare_does() {
    let points = [1.0, 2.0, 4.0, 8.0].map(|period| [("periodic", period, 1.0), ("age", period, 0.5)]).concat();
    let sandbox =
        with_table(&table("policy,period,delivery_rate,est_nmse", 6, &points, |seed, (policy, period, factor)| {
            format!("{policy},{period},{},{}", (1.0 + seed / 1e3) / period, factor * period * (0.01 + seed / 1e4))
        }));
    sandbox.ok("report t.csv --by policy,period");
    let page = String::from_utf8(sandbox.read("t.html")).unwrap();
    assert!(page.contains("Policies at equal budget") && page.contains("at equal delivery_rate"));
}
