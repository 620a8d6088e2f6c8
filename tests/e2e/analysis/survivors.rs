//! Failing early must not look good.

use serde_json::{Value as Json, json};

use super::{assert_rows, table, with_table};
use crate::common::Sandbox;

/// `frail` looks best because it loses 40% of its steps, and `poor` loses them and is worst even so.
fn models() -> Sandbox {
    let models = [("sturdy", 2.0, 0.99), ("frail", 1.0, 0.6), ("poor", 4.0, 0.6), ("close", 1.9, 0.97)];
    with_table(&table("net,mean_dist,measured_fraction,cost", 8, &models, |seed, (net, dist, share)| {
        let dist = dist * (1.0 + seed / 100.0);
        format!("{net},{dist},{share},{}", dist * share + 25.0 * (1.0 - share))
    }))
}

#[test]
fn a_side_that_lost_more_never_wins_a_comparison() {
    let sandbox = models();
    let command =
        |metric: &str, sides: &str| format!("compare t.csv --by none --metric {metric} --between net={sides}");
    let withheld = json!([{"n": 0, "withheld": 8, "p": null, "median_ratio": null, "median_diff": null}]);
    for metric in ["mean_dist", "1/mean_dist", "ln(mean_dist)"] {
        assert_rows(&sandbox.json(&command(metric, "sturdy,frail")), &withheld);
        assert_rows(&sandbox.json(&command(metric, "frail,sturdy")), &withheld);
        assert_rows(
            &sandbox.json(&command(metric, "sturdy,poor")),
            &json!([{"n": 8, "lost_v1": 0.01, "lost_v2": 0.4}]),
        );
    }
    let printed = sandbox.ok(&format!("{} --format csv", command("mean_dist", "sturdy,frail")));
    printed.says(&["net=frail lost 40% of its steps", "net=sturdy lost 1%", "use `cost`"]);

    let by_name = sandbox.json(&format!("{} --survivors", command("mean_dist", "sturdy,frail")));
    assert_rows(&by_name, &json!([{"lower": 8, "median_ratio": 0.5, "lost_v2": 0.4}]));
    assert_rows(&sandbox.json(&command("cost", "sturdy,frail")), &json!([{"higher": 8, "cut_short": 0}]));
    // A gap of 0.02, or the same loss on both sides, has no bearing on which is better.
    for sides in ["sturdy,close", "poor,frail"] {
        assert_rows(&sandbox.json(&command("mean_dist", sides)), &json!([{"lower": 8, "withheld": 0}]));
        assert!(!sandbox.ok(&command("mean_dist", sides)).stdout.contains("note:"));
    }
}

#[test]
fn a_candidate_that_lost_more_is_never_the_best() {
    let sandbox = models();
    let best = "best t.csv --by none --metric mean_dist --over net";
    assert_rows(&sandbox.json(best), &json!([{"net": "close", "agreement": 1, "passed_over": true}]));
    sandbox.ok(&format!("{best} --format csv")).says(&["40% at net=frail", "3% at net=close"]);
    assert_rows(&sandbox.json(&format!("{best} --survivors")), &json!([{"net": "frail", "passed_over": false}]));
    assert_rows(&sandbox.json(&format!("{best} --where net=poor,sturdy")), &json!([{"passed_over": false}]));

    let periods = [(1, 1.0, 1.0), (2, 1.1, 1.0), (4, 1.1, 0.5), (8, 9.0, 0.3)];
    let scan = with_table(&table("period,mean_dist,measured_fraction", 2, &periods, |_, (period, dist, share)| {
        format!("{period},{dist},{share}")
    }));
    let horizon = "best t.csv --by none --metric mean_dist --over period --within-ratio 1.2";
    assert_rows(&scan.json(horizon), &json!([{"period": 2, "agreement": 1}]));
    assert_rows(&scan.json(&format!("{horizon} --survivors")), &json!([{"period": 4}]));
}

#[test]
fn a_side_does_not_win_by_the_seeds_in_which_it_did_not_diverge() {
    let sandbox = with_table(&table("net,status,cost,measured_fraction", 8, &["a", "b"], |seed, &net| match net {
        "a" => "a,ok,2,1".to_owned(),
        _ if seed < 6.0 => "b,ok,1,1".to_owned(),
        _ => "b,diverged,,".to_owned(),
    }));
    let compared = sandbox.json("compare t.csv --by none --metric cost --between net=a,b");
    assert_rows(&compared, &json!([{"withheld": 6, "unpaired": 2, "lost_v2": 0.25}]));
    assert_rows(&sandbox.json("best t.csv --by none --metric cost --over net"), &json!([{"net": "a"}]));
}

#[test]
fn the_rule_holds_through_per_seed_values_and_joins() {
    let sandbox = models();
    sandbox.ok("stats t.csv --metric mean_dist --by net --per-seed dist.parquet --as dist");
    let sides = "--between net=sturdy,frail --by none";
    assert_rows(&sandbox.json(&format!("compare dist.parquet --metric dist {sides}")), &json!([{"withheld": 8}]));
    sandbox.ok("stats t.csv --metric cost --by net --per-seed cost.parquet");
    let joined = format!("compare cost.parquet --join dist.parquet --metric dist {sides}");
    assert_rows(&sandbox.json(&joined), &json!([{"withheld": 8}]));
    sandbox.ok(&format!("compare t.csv --metric mean_dist {sides} --per-seed ratio.parquet"));
    assert_rows(&sandbox.json("stats ratio.parquet --metric ratio"), &json!([{"n": 0, "censored": 8}]));
}

#[test]
fn a_family_that_lost_more_at_equal_budget_never_wins() {
    let points = [1.0, 2.0, 4.0, 8.0].map(|knob| [("periodic", knob, 1.0, 1.0), ("age", knob, 0.5, 0.8)]).concat();
    let header = "policy,knob,attempt_rate,mean_dist,measured_fraction";
    let sandbox = with_table(&table(header, 6, &points, |_, (policy, knob, factor, share)| {
        format!("{policy},{knob},{},{},{share}", 1.0 / knob, factor * knob)
    }));
    let command = "compare t.csv --by none --metric mean_dist --between policy=periodic,age --along knob";
    assert_rows(&sandbox.json(command), &json!([{"withheld": 6, "outcome": null, "lost_v2": 0.2}]));
    assert_rows(&sandbox.json(&format!("{command} --survivors")), &json!([{"median_ratio": 0.5, "outcome": "gain"}]));
}

#[test]
fn a_gate_never_passes_because_drones_escaped() {
    let compare = "analysis = \"compare\"\nbetween = \"burst_len=2,32\"\nfield = \"median_ratio\"";
    let stats = "analysis = \"stats\"\nfield = \"mean\"";
    let gates = [
        (compare, "mean_dist", "at_most = 1", "NOT_EVALUABLE"),
        (compare, "mean_dist", "at_most = 1\nsurvivors = true", "SUPPORTED"),
        (compare, "cost", "at_most = 1", "NOT_SUPPORTED"),
        (stats, "mean_dist", "at_most = 24", "NOT_EVALUABLE"),
        (stats, "mean_dist", "at_most = 0.1", "NOT_SUPPORTED"),
        (stats, "mean_dist", "at_least = 0.1", "SUPPORTED"),
        ("analysis = \"stats\"\nfield = \"sd\"", "mean_dist", "at_most = 99", "NOT_EVALUABLE"),
    ];
    let mut grid = "study = \"closed-loop\"\n[grid]\nseed = [0, 1]\nestimator = \"hold\"\nper = 0.5\nperiod = 8\n\
        burst_len = [2, 32]\nchannel_clock = \"attempt\"\n"
        .to_owned();
    for (name, (analysis, metric, limit, _)) in gates.iter().enumerate() {
        grid += &format!("[[gate]]\nname = \"{name}\"\n{analysis}\nmetric = \"{metric}\"\n{limit}\n");
    }
    let sandbox = Sandbox::new();
    sandbox.run(&grid, "out");
    let verdicts = sandbox.json("verdict out");
    assert_rows(&verdicts, &gates.iter().map(|gate| json!({"verdict": gate.3})).collect::<Json>());
    assert_eq!(verdicts[0]["cause"], "median_ratio rests on the survivors alone");
    assert!(!sandbox.ok("stats out --metric cost").stdout.contains("Cut short"));
}

#[test]
fn a_fit_or_a_correlation_of_the_survivors_is_only_a_bound() {
    let line = |short: u32| {
        move |seed: f64, &period: &u32| {
            format!("{period},{},{}", f64::from(period).powi(2) * (1.0 + seed), if period == short { 0.5 } else { 1.0 })
        }
    };
    for (short, bound) in [(8, json!("lower")), (1, json!("upper")), (0, Json::Null)] {
        let sandbox = with_table(&table("period,error,measured_fraction", 3, &[1, 2, 4, 8], line(short)));
        let fit = "fit t.csv --y error --x period --by none";
        assert_rows(
            &sandbox.json(&format!("{fit} --per-seed fit.parquet")),
            &json!([{"exponent": 2, "survivors_bound": bound}]),
        );
        assert_rows(&sandbox.json("stats fit.parquet --metric exponent"), &json!([{"survivors_bound": bound}]));
        assert_rows(&sandbox.json(&format!("{fit} --survivors")), &json!([{"survivors_bound": null}]));

        let unknown = json!([{"survivors_bound": bound.as_str().map(|_| "unknown")}]);
        assert_rows(&sandbox.json("correlate t.csv --x period --y error --per-seed r.parquet"), &unknown);
        assert_rows(&sandbox.json("stats r.parquet --metric pearson"), &unknown);
        assert_rows(
            &sandbox.json("best t.csv --metric error --over period --knee --by none --per-seed knee.parquet"),
            &unknown,
        );
        assert_rows(&sandbox.json("stats knee.parquet --metric best_period"), &unknown);
        assert_rows(&sandbox.json("stats t.csv --metric error --by none --reduce sd --per-seed sd.parquet"), &unknown);
        assert_rows(&sandbox.json("stats sd.parquet --metric error"), &unknown);
    }
}

#[test]
fn a_ratio_stays_a_bound_in_a_table_of_per_seed_values() {
    let sandbox = models();
    for (sides, bound) in [("sturdy,poor", json!("lower")), ("poor,sturdy", json!("upper")), ("poor,frail", Json::Null)]
    {
        sandbox
            .ok(&format!("compare t.csv --by none --metric mean_dist --between net={sides} --per-seed ratio.parquet"));
        assert_rows(
            &sandbox.json("stats ratio.parquet --metric ln(ratio)"),
            &json!([{"n": 8, "survivors_bound": bound}]),
        );
    }
}

#[test]
fn gates_on_fits_and_correlations_do_not_rest_on_the_survivors() {
    let fit = "analysis = 'fit'\nx = 'period'\ny = 'mean_dist'";
    let correlate = "analysis = 'correlate'\nx = 'period'\ny = 'mean_dist'";
    let gates = [
        (fit, "field = 'exponent'\nat_most = 9", "NOT_EVALUABLE"),
        (fit, "field = 'exponent'\nat_least = -9", "SUPPORTED"),
        (fit, "field = 'r2'\nat_least = 0.01", "NOT_EVALUABLE"),
        (fit, "field = 'points'\nat_least = 3", "SUPPORTED"),
        (fit, "field = 'exponent'\nat_most = 9\nsurvivors = true", "SUPPORTED"),
        (correlate, "field = 'pearson'\nat_least = 0", "NOT_EVALUABLE"),
        (correlate, "field = 'pearson'\nat_least = 0\nsurvivors = true", "SUPPORTED"),
    ];
    let mut grid =
        "study = 'closed-loop'\n[grid]\nseed = [0, 1]\nestimator = 'hold'\nper = 0.3\nperiod = [1, 2, 32]\n".to_owned();
    for (name, (analysis, claim, _)) in gates.iter().enumerate() {
        grid += &format!("[[gate]]\nname = '{name}'\n{analysis}\n{claim}\n");
    }
    let sandbox = Sandbox::new();
    sandbox.run(&grid, "out");
    assert_rows(&sandbox.json("verdict out"), &gates.iter().map(|gate| json!({"verdict": gate.2})).collect::<Json>());
}

#[test]
fn ratios_are_compared_by_the_way_in_which_each_is_a_bound() {
    // Only `a` in wind loses steps, so there the ratio of `b` to `a` is too high.
    for (error, withheld) in [(1.0, 0), (3.0, 6)] {
        let cells = [(0, "a", 4.0, 1.0), (0, "b", 2.0, 1.0), (1, "a", 4.0, 0.5), (1, "b", error, 1.0)];
        let sandbox =
            with_table(&table("wind,net,error,measured_fraction", 6, &cells, |_, (wind, net, error, share)| {
                format!("{wind},{net},{error},{share}")
            }));
        sandbox.ok("compare t.csv --metric error --between net=a,b --by wind --per-seed ratio.parquet");
        for metric in ["ratio", "1/ratio"] {
            let compared = sandbox.json(&format!("compare ratio.parquet --metric {metric} --between wind=0,1"));
            assert_rows(&compared, &json!([{"withheld": withheld}]));
        }
    }
}
