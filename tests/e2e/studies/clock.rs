//! The channel's clock: "step" by default under bursts, and "attempt" in what version 0.1.0 stored.

use super::*;

#[test]
fn by_default_every_period_meets_the_same_channel() {
    let rows = run("link", "per = 0.2\nburst_len = 16\nperiod = [4, 12]");
    assert_eq!(rows.texts("channel_clock"), ["step"; 2]);
    // A bad state outlasts T steps with the chance per + (1 − per) λᵀ, and the age is T for each attempt that it loses.
    let lambda: f64 = 1.0 - 1.0 / 16.0 / 0.8;
    for (age, period) in rows.numbers("mean_age").into_iter().zip([4.0, 12.0]) {
        let stays = 0.2 + 0.8 * lambda.powf(period);
        assert_near(age, period * 0.2 / (1.0 - stays) + (period - 1.0) / 2.0, 1e-9);
    }
}

#[test]
fn only_cells_with_bursts_are_on_the_step_clock_under_any_policy() {
    let shared = "estimator = 'hold'\nepisodes = 4\nsteps = 30\nper = 0.3\nperiod = 3\npolicy = ['periodic', 'age']";
    for (bursts, clock) in [("burst_len = 4", "step"), ("burst_factor = 2", "step"), ("burst_len = 'iid'", "attempt")] {
        let unsaid = run("tracking", &format!("{shared}\n{bursts}"));
        assert_eq!(unsaid, run("tracking", &format!("{shared}\n{bursts}\nchannel_clock = '{clock}'")), "{bursts}");
    }
}

#[test]
fn a_grid_with_and_without_bursts_is_frozen_with_its_clocks_and_pairs_across_them() {
    let sandbox = Sandbox::new();
    let lines = "estimator = 'hold'\nepisodes = 4\nsteps = 30\nper = 0.3\nburst_len = ['iid', 4]\nseed = [0, 1]";
    let rows = sandbox.run(&grid("tracking", "", lines), "out");
    assert_eq!(rows.texts("channel_clock"), ["attempt", "step", "attempt", "step"]);
    sandbox.ok("collect out");
    assert_eq!(sandbox.table("out/results.parquet"), rows);
    assert_eq!(field(&sandbox.json("compare out --metric mean_age --between burst_len=0,4"), "n"), [2.0]);
}

#[test]
fn a_released_folder_keeps_its_clock_and_a_run_that_would_miss_its_cells_says_so() {
    let sandbox = released_folder();
    let parts = sandbox.files("out/store/parts");
    assert_eq!(sandbox.json("status out --run bursts")["done"], 4);
    assert_eq!(sandbox.json("verify out --run bursts")["recomputed"], 4);
    let runs = std::fs::read_dir(sandbox.path("out/runs")).unwrap().map(|entry| entry.unwrap().file_name());
    let name = runs.map(|name| name.into_string().unwrap()).find(|name| name.starts_with("bursts")).unwrap();
    sandbox.ok("collect out --run bursts");
    assert_eq!(sandbox.table(&format!("out/runs/{name}/results.parquet")).texts("channel_clock"), ["attempt"; 4]);

    let warning = ["2 cells with `channel_clock` \"attempt\"", "set channel_clock = \"attempt\""];
    sandbox.ok("plan bursts.toml --out out").says(&warning);
    sandbox.write("both/a.toml", grid("link", "", "")).write("both/bursts.toml", sandbox.read("bursts.toml"));
    sandbox.ok("plan both --out out").says(&warning);
    assert!(!sandbox.ok("plan bursts.toml --out out --set per=0.4").stderr.contains("clock"));
    assert!(!sandbox.ok("run bursts.toml --out out --set channel_clock=attempt").stderr.contains("clock"));
    assert_eq!(sandbox.files("out/store/parts"), parts);
    assert_eq!(sandbox.json("verdict out")[0]["post_hoc"], false);

    let log = sandbox.ok("run bursts.toml --out out").stderr;
    assert!(log.find(warning[0]).unwrap() < log.find("to do: 0 models and 2 cells").unwrap(), "{log}");
    assert!(!sandbox.ok("run bursts.toml --out out").stderr.contains("clock"), "nothing is missed any more");
}

#[test]
fn the_command_that_continues_a_released_run_keeps_its_clock() {
    let sandbox = released_folder();
    std::fs::remove_dir_all(sandbox.path("out/store/parts")).unwrap();
    let command = |run: &str| sandbox.json(&format!("status out --run {run}"))["continue"].as_str().unwrap().to_owned();
    assert!(!command("loaded").contains("channel_clock"));
    sandbox.ok(&format!("run {}", command("bursts").split_once(" run ").unwrap().1));
    assert_eq!(sandbox.table("out/results.parquet").texts("channel_clock"), ["attempt"; 4]);
}

#[test]
fn a_released_gate_stays_registered_when_it_spells_out_what_that_release_did() {
    let sandbox = released_folder();
    let released = String::from_utf8(sandbox.read("bursts.toml")).unwrap();
    for (change, is_post_hoc) in [("survivors = true", false), ("survivors = true\nnear_miss = 0.5", true)] {
        sandbox.write("bursts.toml", format!("{released}{change}\n"));
        sandbox.ok("run bursts.toml --out out --set channel_clock=attempt");
        assert_eq!(sandbox.json("verdict out")[0]["post_hoc"], is_post_hoc, "{change}");
    }

    // A gate of today was registered under the rule, so lifting the rule afterwards is a choice.
    sandbox.write("bursts.toml", &released);
    sandbox.ok("run bursts.toml --out new");
    sandbox.write("bursts.toml", format!("{released}survivors = true\n"));
    sandbox.ok("run bursts.toml --out new");
    assert_eq!(sandbox.json("verdict new")[0]["post_hoc"], true);
}
