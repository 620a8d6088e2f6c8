//! A folder of grids, run into one store.

use rustix::process::{Signal, kill_process};

use crate::common::{SMALL, Sandbox};
use crate::faults::Watched;

const GATE: &str = "[[gate]]\nname = 'g'\nanalysis = 'stats'\nmetric = 'est_nmse'\nfield = 'mean'\nat_least = 0\n";

/// Three grids with two models in all. The cells of `b` are among those of `a`, and `c` has no seed.
pub fn with_grids() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("set/a.toml", format!("{SMALL}epochs = 2\nseed = [0, 1]\nperiod = [2, 4]"));
    sandbox.write("set/b.toml", format!("{SMALL}epochs = 2\nseed = [0, 1]\nperiod = 4\n{GATE}"));
    sandbox.write("set/c.yaml", "study: link\ngrid: { period: [1, 2, 3] }");
    sandbox.write("set/notes.txt", "no grid").write("set/._a.toml", [0xff]).write("set/old/d.toml", "no grid");
    sandbox
}

fn counts(sandbox: &Sandbox, arguments: &str) -> [u64; 5] {
    let plan = sandbox.json(&format!("plan {arguments}"));
    ["rows", "cells", "missing", "models", "models_done"].map(|key| plan[key].as_u64().unwrap())
}

#[test]
fn the_grids_share_their_work_and_register_their_gates_first() {
    let sandbox = with_grids();
    assert_eq!(counts(&sandbox, "set"), [9, 7, 7, 2, 0]);
    let printed = sandbox.ok("run set/ --log debug");
    assert_eq!(printed.stderr.matches("training model").count(), 2);
    assert!(printed.stdout.contains("b: 2 rows") && printed.stdout.contains("verdict results/set --run all"));
    assert_eq!(counts(&sandbox, "set"), [9, 7, 0, 2, 2]);

    let verdict = &sandbox.json("verdict results/set --run all")[0];
    assert_eq!((&verdict["verdict"], &verdict["post_hoc"]), (&"SUPPORTED".into(), &false.into()));
    sandbox.ok("run set/b.toml --out alone");
    let stats = |place: &str| sandbox.json(&format!("stats {place} --metric est_nmse"));
    assert_eq!(stats("results/set --run b"), stats("alone"));
    assert_eq!(sandbox.ok("run set").stderr.matches("nothing to do").count(), 3);
}

#[test]
fn each_grid_is_expanded_once_and_reads_only_the_parts_that_can_hold_its_cells() {
    let sandbox = Sandbox::new();
    // Each grid has a cell of its own, and one that all share.
    for period in 2..10 {
        sandbox.write(&format!("set/{period}.toml"), format!("study = 'link'\n[grid]\nperiod = [1, {period}]"));
    }
    for computed in [7, 0] {
        let log = sandbox.ok("run set --log debug").stderr;
        assert_eq!(log.matches("expanding").count(), 8);
        assert_eq!(log.matches("to do: 0 models and 1 cell").count(), computed, "{log}");
        let read = log.lines().filter_map(|line| line.split_once("folders of parts to read: ")?.1.parse().ok());
        assert_eq!(read.max(), Some(if computed > 0 { 1 } else { 2 }), "{log}");
    }
    assert_eq!(sandbox.json("status results/set --run 9")["done"], 2);
}

#[test]
fn a_folder_says_that_its_cells_are_stored_on_the_other_clock() {
    let sandbox = Sandbox::new();
    sandbox.write("set/a.toml", "study = 'link'\n[grid]\nper = 0.3\nburst_len = 4\nperiod = 2");
    sandbox.ok("run set --set channel_clock=attempt");
    sandbox.ok("run set").says(&["1 cell with `channel_clock` \"attempt\""]);
}

#[test]
fn a_setting_goes_to_the_grids_whose_study_has_it() {
    let sandbox = with_grids();
    assert_eq!(counts(&sandbox, "set --set seed=5 --set T=4"), [3, 2, 2, 1, 0]);
    assert_eq!(sandbox.ok("run set --set alpha=0.2").stderr.matches("a.toml: `alpha` has no effect").count(), 1);
    sandbox.fails("run set --set epsilon=0.1", 2, &["does not use `epsilon`"]);
    sandbox.fails("run set --set sead=1", 2, &["did you mean `seed`"]);
}

#[test]
fn a_stopped_folder_names_the_command_for_all_of_it() {
    let sandbox = with_grids();
    let mut run = Watched::spawn(&mut sandbox.command("run set --out out --set epochs=100000000"));
    assert!(run.reaches("training model"));
    kill_process(run.pid(), Signal::TERM).unwrap();
    let [set, out] = ["set", "out"].map(|name| sandbox.path(name).display().to_string());
    let command = format!("run {set} --out {out} --set epochs=100000000");
    assert!(run.reaches(&command));
    assert_eq!(run.ends().code(), Some(1));
    assert_eq!(sandbox.json("status out --run c")["missing"], 3);
    sandbox.fails("verdict out --run all", 1, &["not finished", &command]);
}

#[test]
fn a_fault_anywhere_stops_the_folder_before_any_work() {
    let cases = [
        ("set/z.toml", "study = 'link'\n[grid]\nper = 2", "run set", "z.toml"),
        ("set/a.json", "{}", "run set", "the same name"),
        ("set/z.toml", "study = 'link'\nbackend = 'torch'", "run set", "different back ends"),
        ("empty/notes.txt", "", "run empty", "holds no grid"),
        ("set/notes.txt", "", "run set --task 0/2", "one array a grid"),
    ];
    for (file, content, command, words) in cases {
        let sandbox = with_grids();
        sandbox.write(file, content).fails(command, 2, &[words]);
        assert!(!sandbox.path("results").exists());
    }
}
