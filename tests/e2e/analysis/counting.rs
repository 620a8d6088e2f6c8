//! Nothing changes an answer silently: what is left out is counted, and what is assumed is said.

use serde_json::json;

use super::{assert_rows, fixture, table, with_table};
use crate::common::{SMALL, Sandbox};

#[test]
fn five_seeds_that_agree_are_not_enough() {
    let agreeing = |seeds| {
        with_table(&table("a,b,y", seeds, &[(1, 1), (1, 2), (2, 1), (2, 2)], |s, (a, b)| {
            format!("{a},{b},{}", s + f64::from(*a))
        }))
    };
    let command = "compare t.csv --metric y --between a=1,2";
    let five = agreeing(5);
    let rows = five.json(&format!("{command} --where b=1"));
    assert_eq!((&rows[0]["p"], &rows[0]["higher"]), (&json!(0.0625), &json!(5)));
    assert!(rows[0]["note"].as_str().unwrap().contains("more seeds are needed (at least 6)"));
    assert!(five.ok(command).stdout.contains("more seeds are needed"));

    // Six are enough for one row, but not after Holm's correction over two.
    let six = agreeing(6);
    assert_rows(&six.json(&format!("{command} --where b=1")), &json!([{"p": 0.03125, "note": null}]));
    assert!(six.ok(command).stdout.contains("p_holm cannot go below 0.0625"));
}

#[test]
fn unusable_rows_are_counted() {
    let sandbox = with_table(
        "seed,status,measured_fraction,y,escape_rate\n0,ok,1,1,0\n1,ok,0.5,3,0.5\n2,ok,1,,0\n3,diverged,0.1,1e9,1\n\
         4,infeasible,,,\n5,ok,1,inf,0\n,ok,1,50,0\n",
    );
    let counts = json!([{"n": 2, "mean": 2, "not_ok": 2, "missing": 2, "cut_short": 1}]);
    assert_rows(&sandbox.json("stats t.csv --metric y --by none"), &counts);
    let notes = ["1 diverged, 1 infeasible", "null or not finite", "Cut short", "having no seed: 1 row"];
    sandbox.ok("stats t.csv --metric y --by none --format csv").says(&notes);
    // Leaving the diverged cell out of an escape rate would hide the very thing that it measures.
    assert_rows(
        &sandbox.json("stats t.csv --metric escape_rate --by none"),
        &json!([{"n": 5, "mean": 0.3, "not_ok": 2}]),
    );
}

#[test]
fn censoring_is_followed_through_every_analysis() {
    let sandbox = with_table(
        "seed,k,horizon,censored,loss\n0,1,10,false,1\n0,2,190,true,1\n1,1,190,true,2\n1,2,190,true,2\n\
         2,1,30,false,3\n2,2,20,false,3\n3,1,50,false,4\n3,2,40,true,4\n0,4,80,false,1\n1,4,90,false,2\n",
    );
    let stats = |metric: &str| sandbox.json(&format!("stats t.csv --metric {metric} --by k --where k=1"));
    assert_rows(&stats("horizon"), &json!([{"mean": 70, "censored": 1, "mean_is_lower_bound": true, "km_median": 30}]));
    assert_rows(&stats("loss"), &json!([{"censored": 0}]));
    assert_rows(&stats("horizon>20"), &json!([{"mean": 0.75, "censored": 0}]));
    assert_rows(&stats("1/horizon"), &json!([{"n": 3, "censored": 1, "mean_is_lower_bound": false}]));
    let compared = json!([{"n": 2, "higher": 1, "lower": 1, "undecided": 2, "censored": 4}]);
    assert_rows(&sandbox.json("compare t.csv --metric horizon --between k=1,2 --by none"), &compared);
    assert_rows(
        &sandbox.json("fit t.csv --y horizon --x k --by none"),
        &json!([{"points": 1, "left_out": 2, "exponent": null}]),
    );
}

#[test]
fn rows_are_combined_within_a_seed_first() {
    let sandbox = with_table("seed,a,y\n0,1,1\n0,2,2\n0,3,6\n1,1,10\n");
    assert_rows(&sandbox.json("stats t.csv --metric y --by none"), &json!([{"n": 2, "mean": 6.5}]));
    assert!(
        sandbox
            .ok("stats t.csv --metric y --by none --reduce q50")
            .stdout
            .contains("within each seed first: the median")
    );
}

#[test]
fn followers_break_neither_groups_nor_pairs() {
    let sandbox = Sandbox::new();
    let arms = "[[arm]]\nestimator = \"hold\"\n[[arm]]\nname = \"perfect\"\nestimator = \"physics\"\n";
    sandbox.run(
        &format!(
            "{SMALL}seed = [0, 1, 2]\nepisodes = 4\nwind_amp = [0, 4]\nper = [0.2, 0.4]\nburst_factor = 2\n{arms}"
        ),
        "out",
    );
    let rows = sandbox.json("stats out --metric est_nmse");
    assert!(
        rows.as_array().unwrap().iter().all(|row| row["n"] == 3 && row.get("train_wind_amp").is_none()),
        "{rows:#}"
    );
    for between in ["wind_amp=0,4", "PER=0.2,0.4", "estimator=hold,physics", "arm=null,perfect"] {
        let paired = json!({"n": 3, "unpaired": 0});
        assert_rows(
            &sandbox.json(&format!("compare out --metric est_nmse --between {between}")),
            &json!([paired, paired, paired, paired]),
        );
    }
}

#[test]
fn a_shared_model_and_a_seedless_table_are_pointed_out() {
    let sandbox = Sandbox::new();
    for (model_seed, shared) in [("", false), ("model_seed = 0", true)] {
        sandbox.run(&format!("{SMALL}seed = [0, 1]\nepochs = 1\nepisodes = 4\n{model_seed}"), "out");
        assert_eq!(sandbox.json("stats out --metric mean_dist")[0]["shared_model"], shared);
        assert_eq!(sandbox.ok("stats out --metric mean_dist").stdout.contains("All seeds share one model"), shared);
    }
    sandbox.run("study = \"link\"\n[grid]\nper = 0.5\nburst_len = [2, 4, 8]\n", "link");
    assert_rows(
        &sandbox.json("fit link --y mean_age --x L"),
        &json!([{"coefficient": 0.5, "exponent": 1, "exponent_ci_low": null}]),
    );
    assert!(sandbox.ok("stats link --metric mean_age").stdout.contains("one exact replicate"));
}

#[test]
fn policies_are_compared_at_equal_budget_or_not_at_all() {
    let sandbox = Sandbox::new();
    sandbox.write("p.parquet", std::fs::read(fixture("policies.parquet")).unwrap());
    let command = "compare p.parquet --metric est_nmse --between policy";
    for by in ["", "--by per"] {
        sandbox.fails(&format!("{command}=periodic,age {by}"), 2, &["--at-equal delivery_rate"]);
    }
    let at_equal = "--at-equal delivery_rate --along period,age_threshold";
    let same = json!({"median_ratio": 1, "ties": 7, "outcome": "tie"});
    assert_rows(&sandbox.json(&format!("{command}=age,age {at_equal}")), &json!([same, same]));
    let rows = sandbox.json(&format!("{command}=periodic,age {at_equal} --where delivery_rate>0.2 --where per=0.5"));
    assert_rows(
        &rows,
        &json!([{"n": 0, "unpaired": 7, "p": null, "note": "Not evaluable: a family has fewer than 3 usable points."}]),
    );
}

#[test]
fn best_finds_task_horizons_and_agreement_between_metrics() {
    let curve = [(1, 0.05, 4), (2, 0.07, 3), (4, 0.3, 2), (8, 0.06, 1)];
    let sandbox = with_table(&table("period,y,z", 3, &curve, |seed, (period, y, z)| {
        format!("{period},{y},{}", f64::from(*z) + seed / 10.0)
    }));
    let best = |flags: &str| sandbox.json(&format!("best t.csv --metric y --over T --by none {flags}"));
    assert_rows(&best("--highest"), &json!([{"period": 4, "agreement": 1}]));
    assert_rows(&best("--within 0.02"), &json!([{"period": 2, "never_exceeded": false}]));
    assert_rows(&best("--within-ratio 1.2"), &json!([{"period": 1}]));
    assert_rows(&best("--within-ratio 10"), &json!([{"period": 8, "never_exceeded": true}]));
    assert_rows(&best("--against z"), &json!([{"period": 1, "against_period": 8, "same": false, "same_seeds": 0}]));
    assert_rows(&best("--against y^2"), &json!([{"same": true, "same_seeds": 1, "same_groups": 1}]));
}

#[test]
fn the_knee_is_where_the_error_saturates() {
    let periods = [1.0, 2.0, 4.0, 8.0, 16.0, 64.0];
    let sandbox = with_table(&table("period,y", 3, &periods, |seed, t: &f64| {
        format!("{t},{}", (t - 1.0).min(7.0) * (seed + 1.0))
    }));
    let command = "best t.csv --metric y --over period --by none --knee";
    assert_rows(&sandbox.json(command), &json!([{"period": 8, "agreement": 1}]));
    assert!(sandbox.ok(command).stdout.contains("not being positive: 1 point"));
}

#[test]
fn a_million_rows_are_summed_and_counted_like_a_few() {
    let rows = [(1, "ok", "1"), (1, "ok", "2.5"), (1, "diverged", "9"), (2, "ok", ""), (2, "ok", "4"), (3, "ok", "7")];
    let few = table("a,status,y", 3, &rows, |seed, (a, status, y)| {
        format!("{a},{status},{}{y}", if y.is_empty() { String::new() } else { seed.to_string() })
    });
    let (header, body) = few.split_once('\n').unwrap();
    let command = "stats t.csv --metric y --by a --where a<3";
    let mut expected = with_table(&few).json(command);
    expected[0]["not_ok"] = json!(180_000);
    expected[1]["missing"] = json!(180_000);
    let many = with_table(&format!("{header}\n{}", body.repeat(60_000)));
    assert_rows(&many.json(command), &expected);
    assert_rows(&many.json(&command.replace("metric y", "metric y+0")), &expected);
}

#[test]
fn mistakes_are_named() {
    let sandbox = with_table(&table("per,estimator,est_nmse", 2, &["0.1,hold", "0.3,hold", "0.1,model"], |seed, s| {
        format!("{s},{}", seed + s.len() as f64)
    }));
    let cases: [(&str, &[&str]); 10] = [
        ("stats t.csv --metric est_nsme", &["did you mean `est_nmse`"]),
        ("stats t.csv --metric ln(est_nmse --by per", &["expected `)`"]),
        ("stats t.csv --metric est_nmse --by estimater", &["did you mean `estimator`"]),
        ("stats t.csv --metric estimator", &["not numeric", "`hold`"]),
        ("stats t.csv --metric est_nmse --where estimator=modle", &["did you mean `model`"]),
        ("stats t.csv --metric est_nmse --where per=0.2", &["it takes 0.1, 0.3"]),
        ("stats t.csv --metric est_nmse --where per>1", &["no row meets"]),
        ("compare t.csv --metric est_nmse --between per=0.1", &["two of its values"]),
        ("fit t.csv --y est_nmse --x per --by per", &["take it out of --by"]),
        ("stats absent.csv --metric y", &["absent.csv"]),
    ];
    for (command, words) in cases {
        sandbox.fails(command, 2, words);
    }
}

#[test]
fn a_median_is_a_bound_only_if_a_censored_seed_could_raise_it() {
    let line = |seed: f64, &top: &f64| format!("{top},{},{}", seed.min(top), seed > top);
    let sandbox = with_table(&table("top,horizon,censored", 7, &[2.5, 4.5], line));
    let expected =
        json!([{"median": 2.5, "median_is_lower_bound": true}, {"median": 3, "median_is_lower_bound": false}]);
    assert_rows(&sandbox.json("stats t.csv --metric horizon --by top --median-interval"), &expected);
}

#[test]
fn a_difference_to_a_bound_stays_a_bound_in_the_next_analysis() {
    let line = |seed: f64, &side: &f64| format!("{side},{},{}", 1.0 + side + seed, side > 0.0 && seed > 0.0);
    let sandbox = with_table(&table("side,horizon,censored", 3, &[0.0, 5.0], line));
    sandbox.ok("compare t.csv --metric horizon --between side=0,5 --by none --per-seed pairs.parquet");
    for (metric, censored) in [("ratio", 2), ("diff", 2), ("v1", 0), ("v2", 2)] {
        assert_rows(&sandbox.json(&format!("stats pairs.parquet --metric {metric}")), &json!([{"censored": censored}]));
    }
}
