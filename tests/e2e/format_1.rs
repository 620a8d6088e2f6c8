//! A results folder that version 0.1.0 wrote, which every later version must open whole. Never make it again.
//!
//! In `format-1/`, `stopped.toml` was run into `out` and stopped in its training; `finished.toml` then ran there as an
//! array of two tasks.

use crate::common::{Sandbox, exits, project};

/// A sandbox with a copy of the folder as `out`, and of its grids.
pub fn released_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    exits(sandbox.program("cp").arg("-RP").arg(project("tests/e2e/format-1/.")).arg("."), 0);
    sandbox
}

#[test]
fn its_finished_run_is_read_checked_and_collected_with_no_work() {
    let sandbox = released_folder();
    let tables =
        || ["results", "episodes", "by_age", "training"].map(|name| sandbox.table(&format!("out/{name}.parquet")));
    let old = tables();
    let stored = ["out/store/parts", "out/models"].map(|folder| sandbox.files(folder));
    let status = sandbox.json("status out");
    assert!(status["complete"] == true && status["done"] == 8 && status["models_done"] == 2, "{status}");
    let verified = sandbox.json("verify out --sample 8");
    assert!(verified["sound"] == true && verified["recomputed"] == 8, "{verified}");

    // With no loss, a period T has the ages 0 to T - 1 equally often.
    let stats = sandbox.json("stats out --metric mean_age --by period");
    assert_eq!([&stats[0]["mean"], &stats[1]["mean"], &stats[1]["n"]], [0.5, 1.5, 2.0]);
    let gate = &sandbox.json("verdict out")[0];
    assert!(gate["verdict"] == "SUPPORTED" && gate["post_hoc"] == false, "{gate}");
    sandbox.ok("report out");
    sandbox.ok(&format!("trace out {}", old[0].texts("cell_id")[0]));

    assert!(!sandbox.ok("run finished.toml --out out").stderr.contains("INFO to do:"));
    sandbox.ok("run finished.toml --out out --task 1/2").says(&["to do: 0 models and 0 cells"]);
    sandbox.ok("collect out");
    assert_eq!(["out/store/parts", "out/models"].map(|folder| sandbox.files(folder)), stored);
    // A later version may add columns.
    for (old, new) in old.iter().zip(tables()) {
        new.assert_keeps(old);
    }
}

#[test]
fn its_stopped_run_goes_on_from_its_checkpoint() {
    let sandbox = released_folder();
    let status = sandbox.json("status out --run stopped");
    let command = status["continue"].as_str().unwrap().strip_prefix("wmsweep ").unwrap();
    sandbox.ok(&format!("{command} --log debug")).says(&["resuming model"]);
    sandbox.ok("run stopped.toml --out fresh");
    assert_eq!(sandbox.table("out/results.parquet"), sandbox.table("fresh/results.parquet"));
}
