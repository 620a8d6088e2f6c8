//! Which candidates `best` weighs.

use serde_json::json;

use super::{assert_rows, fixture, table, with_table};
use crate::common::Sandbox;

#[test]
fn a_scan_passes_over_infeasible_settings_and_ends_at_diverged_ones() {
    for (failed, status, period, never_exceeded) in [
        (3, "infeasible", 4, false),
        (1, "infeasible", 4, false),
        (8, "infeasible", 4, true),
        (3, "diverged", 2, false),
    ] {
        let sandbox = with_table(&table("period,status,y", 2, &[1, 2, 3, 4, 8], |_, &period| match period == failed {
            true => format!("{period},{status},"),
            false => format!("{period},ok,{}", period / 8),
        }));
        let expected = json!([{"period": period, "never_exceeded": never_exceeded, "agreement": 1}]);
        assert_rows(&sandbox.json("best t.csv --metric y --over period --by none --within 0.5"), &expected);
    }
}

#[test]
fn one_candidate_is_no_winner() {
    let sandbox =
        with_table(&table("per,method,y", 2, &["0.1,a,2", "0.1,b,1", "0.3,a,5"], |_, line| (*line).to_owned()));
    let command = "best t.csv --metric y --over method --by per";
    assert_rows(
        &sandbox.json(command),
        &json!([{"method": "b", "n": 2}, {"method": null, "mean": null, "incomplete": 0}]),
    );
    assert!(sandbox.ok(command).stdout.contains("In 1 group too few candidates"));
    sandbox.fails(&format!("{command} --per-seed p.parquet"), 2, &["`method` are names", "drop --per-seed"]);
}

#[test]
fn policies_are_not_ranked_at_unequal_budgets() {
    let sandbox = Sandbox::new();
    sandbox.write("p.parquet", std::fs::read(fixture("policies.parquet")).unwrap());
    for over in ["policy", "policy --by per", "policy,period,age_threshold"] {
        sandbox.fails(&format!("best p.parquet --metric est_nmse --over {over}"), 2, &["--at-equal delivery_rate"]);
    }
    sandbox.ok("best p.parquet --metric est_nmse --over period");
}
