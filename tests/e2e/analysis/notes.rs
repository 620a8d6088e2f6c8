//! Notes on what an experiment did besides what was asked, each only where it bears on the answer.

use super::{table, with_table};
use crate::common::{SMALL, Sandbox, exits, project};

const PHYSICS: &str = "study = \"closed-loop\"\n[grid]\nseed = [0, 1]\nestimator = \"physics\"\n";

fn says(sandbox: &Sandbox, command: &str, words: &str) -> bool {
    sandbox.ok(command).stdout.contains(words)
}

#[test]
fn an_age_far_from_the_stationary_one_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{PHYSICS}per = 0.3\nsteps = 40\nburst_len = [\"iid\", 2, 100]"), "out");
    let note = "mean_age is far from stationary_age";
    assert!(says(&sandbox, "stats out --metric cost", &format!("In 1 of 3 groups {note}")));
    assert!(says(&sandbox, "compare out --metric est_nmse --between burst_len=2,100", "against 30 at burst_len=100"));
    assert!(!says(&sandbox, "stats out --metric stationary_age", note));
    // Nor is the clock, which only bursts have, a second thing that changes.
    assert!(!says(&sandbox, "compare out --metric cost --between burst_len=iid,2", "channel_clock"));
    assert!(!says(&sandbox, "compare out --metric cost --between burst_len=iid,2", note));
}

#[test]
fn picking_the_lowest_of_a_metric_that_should_be_high_is_pointed_out() {
    let sandbox = super::with_table("seed,k,horizon\n0,1,10\n0,2,20\n");
    assert!(says(&sandbox, "best t.csv --metric horizon --over k --by none", "add --highest"));
    assert!(!says(&sandbox, "best t.csv --metric horizon --over k --by none --highest", "note"));
}

#[test]
fn a_column_that_stored_rows_predate_is_refused_with_the_way_to_get_it() {
    let sandbox = Sandbox::new();
    exits(sandbox.program("cp").arg("-a").arg(project("tests/e2e/format-1/out")).arg("out"), 0);
    sandbox.write("old.parquet", sandbox.read("out/results.parquet"));
    sandbox.fails("stats old.parquet --metric cost", 2, &["name its results folder"]);
    sandbox.ok("stats out --run finished --metric cost");
    for flags in ["--metric cost_se/cost", "--metric cost --where cost_se<1"] {
        sandbox.fails(&format!("stats out --run finished {flags}"), 2, &["`cost_se` is null", "--recompute"]);
    }
}

#[test]
fn clipping_by_the_quantiser_is_pointed_out() {
    let sandbox = Sandbox::new();
    let grid = PHYSICS.replace("physics", "hold");
    sandbox.run(&format!("{grid}per = 0.2\nperiod = [1, 12]\nbits = [4, 16, 31, 32]"), "out");
    let note = "leave the quantiser's range";
    assert!(says(&sandbox, "compare out --metric est_nmse --between bits=16,31 --where period=12", note));
    assert!(!says(&sandbox, "stats out --metric quant_mse --where period=1", note));
    assert!(!says(&sandbox, "stats out --metric quant_mse --where bits=32", note));
}

#[test]
fn a_parameter_that_changes_the_model_too_is_pointed_out() {
    let sandbox = Sandbox::new();
    let grid = format!("{SMALL}epochs = 1\nepisodes = 4\nwind_amp = [0, 4]\nestimator = [\"model\", \"physics\"]\n");
    let compare = "compare out --metric cost --between wind_amp=0,4";
    let note = "train_wind_amp follows wind_amp, so a change of wind_amp changes the model too";
    sandbox.run(&grid, "out");
    assert!(says(&sandbox, compare, note));
    assert!(says(&sandbox, "best out --metric cost --over wind_amp --by estimator", note));
    assert!(!says(&sandbox, &format!("{compare} --where estimator=physics"), note));
    sandbox.run(&format!("{grid}train_wind_amp = 0"), "out");
    assert!(!says(&sandbox, compare, note));
}

#[test]
fn a_mean_over_rows_that_repeat_one_value_needs_no_note() {
    let sandbox = with_table(&table("k,same,other", 5, &[1.0, 2.0], |seed, k| format!("{k},{seed},{}", seed + k)));
    let is_noted =
        |metric: &str| sandbox.ok(&format!("stats t.csv --by none --metric {metric}")).stdout.contains("combined");
    assert_eq!(["same", "other", "same --reduce sd"].map(is_noted), [false, true, true]);
}
