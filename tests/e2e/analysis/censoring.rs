//! A value that is only a bound is never judged or fitted as if it were exact.

use serde_json::json;

use super::gates::gate;
use super::{assert_rows, table, with_table};
use crate::common::Sandbox;

#[test]
fn compare_says_what_kind_of_bound_its_medians_are() {
    // Each side has the horizons 10, 20 and 30 times its number. Side 2 is censored, and so is one seed of 3 and 4.
    let sandbox = with_table(&table("side,horizon,censored", 3, &[1.0, 2.0, 3.0, 4.0], |seed, &side: &f64| {
        format!("{side},{},{}", 10.0 * (seed + 1.0) * side, side == 2.0 || (side > 2.0 && seed == 0.0))
    }));
    let compare =
        |sides: &str| sandbox.json(&format!("compare t.csv --metric horizon --by none --between side={sides}"));
    let lower =
        json!([{"median_ratio": 2, "ratio_bound": "lower", "median_ratio_least": 2, "median_ratio_most": null}]);
    assert_rows(&compare("1,2"), &lower);
    assert_rows(&compare("2,1"), &json!([{"median_ratio": 0.5, "ratio_bound": "upper", "diff_bound": "upper"}]));
    // The ratios are 3 or more, 3 and 3; the differences 20 or more, 40 and 60.
    assert_rows(&compare("1,3"), &json!([{"ratio_bound": null, "diff_bound": "lower", "median_diff_most": 60}]));
    // The differences are anything, 20 and 30.
    let either = json!([{"undecided": 1, "diff_bound": "unknown", "median_diff_least": 20, "median_diff_most": 30}]);
    assert_rows(&compare("3,4"), &either);
}

#[test]
fn a_gate_on_a_bound_has_a_verdict_only_if_the_bound_decides() {
    // `physics` never crosses the threshold, and `hold` does so within 1 to 10 steps: their ratio is at least 1 to 10.
    let grid = "study = 'horizon'\n[grid]\nseed = { from = 0, to = 5 }\nenv = 'pendulum'\n\
        estimator = ['hold', 'physics']\nmax_horizon = 10\nwindows = 16\nheldout_episodes = 4\n";
    let pair = |sides: &str| format!("analysis = 'compare'; metric = 'horizon'; between = 'estimator={sides}'");
    let up = pair("hold,physics");
    let down = pair("physics,hold");
    let stats =
        |metric: &str| format!("analysis = 'stats'; metric = '{metric}'; where = 'estimator=physics'; field = 'mean'");
    let step = format!("[[step]]\nname = 'down'\n{}\n", down.replace("; ", "\n"));
    let cases = [
        (format!("{up}; field = 'median_ratio'; at_least = 1"), "SUPPORTED"),
        (format!("{up}; field = 'median_ratio'; at_most = 1"), "NOT_SUPPORTED"),
        (format!("{up}; field = 'median_ratio'; at_most = 10"), "NOT_EVALUABLE"),
        (format!("{up}; field = 'median_ratio'; at_least = 20"), "NOT_EVALUABLE"),
        (format!("{up}; field = 'median_ratio'; at_most = 1; near_miss = 10"), "NOT_EVALUABLE"),
        (format!("{up}; field = 'ratio_ci_low'; at_least = 1"), "SUPPORTED"),
        (format!("{up}; field = 'ratio_ci_high'; at_most = 10"), "NOT_EVALUABLE"),
        (format!("{up}; field = 'median_diff'; at_most = 10"), "NOT_EVALUABLE"),
        (format!("{up}; field = 'p'; at_most = 0.05"), "SUPPORTED"),
        (format!("{down}; field = 'median_ratio'; at_most = 1"), "SUPPORTED"),
        (format!("{down}; field = 'median_ratio'; at_least = 0.05"), "NOT_EVALUABLE"),
        // 0.01^(1/11) is 0.658.
        (format!("{}; at_least = 0.6", stats("tolerable_loss")), "SUPPORTED"),
        (format!("{}; at_least = 0.8", stats("tolerable_loss")), "NOT_EVALUABLE"),
        (
            "analysis = 'stats'; metric = '1/horizon'; by = []; field = 'mean'; at_least = 0.1".to_owned(),
            "NOT_EVALUABLE",
        ),
        (
            "analysis = 'best'; metric = 'horizon'; over = 'estimator'; highest = true; field = 'mean'; at_most = 11"
                .to_owned(),
            "NOT_EVALUABLE",
        ),
    ];
    let gates: String = cases.iter().enumerate().map(|(at, (keys, _))| gate(&at.to_string(), keys)).collect();
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{grid}{step}{gates}"), "out");
    assert_rows(&sandbox.json("verdict out"), &cases.iter().map(|(_, verdict)| json!({"verdict": verdict})).collect());
    assert_rows(&sandbox.json("stats out --table down --metric ratio"), &json!([{"n": 0, "censored": 6}]));
}

#[test]
fn a_fit_leaves_out_horizons_clamped_at_one() {
    let sandbox = with_table(&table("threshold,horizon,other", 2, &[0.5, 1.0, 4.0, 16.0], |seed, &x: &f64| {
        let horizon = (x * (1.0 + seed)).max(1.0);
        format!("{x},{horizon},{horizon}")
    }));
    let fit = |y: &str| sandbox.json(&format!("fit t.csv --y {y} --x threshold --by none"));
    assert_rows(
        &fit("horizon"),
        &json!([{"points": 2, "left_out": 2, "clamped": 2, "exponent": 1, "coefficient": 1.5}]),
    );
    assert_rows(&fit("other"), &json!([{"points": 4, "clamped": 0}]));
}
