//! Output folders without links, on NFS, and shared with a colleague.

use super::*;
use crate::common::{WMSWEEP, project};
use crate::faults::Watched;

/// Makes `command` see the file system that shim.c knows by this name.
fn on(file_system: &str, sandbox: &Sandbox, mut command: Command) -> Command {
    if !sandbox.path("shim.so").exists() {
        exits(
            sandbox.program("cc").args(["-shared", "-fPIC", "-o", "shim.so"]).arg(project("tests/e2e/store/shim.c")),
            0,
        );
    }
    command.env("LD_PRELOAD", sandbox.path("shim.so")).env("FILE_SYSTEM", file_system);
    command
}

#[test]
fn a_folder_needs_no_links_even_for_the_rival_tasks_of_an_array() {
    let sandbox = Sandbox::new();
    let expected =
        sandbox.run(&format!("tables = ['episodes']\n{}{GATE}", grid("seed = [0, 1]\nperiod = [2, 4]")), "whole");
    for flags in ["-s", "-P"] {
        exits(on("no-links", &sandbox, sandbox.program("ln")).args([flags, "grid.toml", "link"]), 1);
    }
    let command = |arguments: &str| on("no-links", &sandbox, sandbox.command(arguments));
    let tasks =
        [0, 1, 2].map(|task| Watched::spawn(&mut command(&format!("run grid.toml --out out --task {task}/3 --job a"))));
    for mut task in tasks {
        assert!(task.ends().success());
    }
    assert_eq!(sandbox.table("out/results.parquet"), expected);
    assert_eq!(sandbox.read("out/episodes.parquet"), sandbox.read("whole/episodes.parquet"));
    for arguments in ["collect out --partial", "verify out", "verdict out", "report out", "init examples"] {
        exits(&mut command(arguments), 0);
    }
    assert!(sandbox.files("out").iter().all(|path| !path.to_string_lossy().contains(".wmsweep-tmp")));
    assert!(sandbox.files("whole").iter().all(|path| !path.is_symlink()));
}

#[test]
fn a_node_on_nfs_finds_a_model_that_it_once_missed_and_a_manifest_that_was_replaced() {
    let sandbox = Sandbox::new();
    sandbox.run(&grid("period = 2"), "out");
    exits(on("nfs", &sandbox, sandbox.program("cat")).arg(&sandbox.files("out/models")[0]), 1);
    let command = |arguments: &str| on("nfs", &sandbox, sandbox.command(arguments));
    exits(&mut command("status out"), 0);
    let printed = exits(&mut command("run grid.toml --out out --set period=3 --log debug"), 0);
    printed.says(&["to do: 0 models and 1 cell"]);
    assert!(!printed.stderr.contains("training model"));
}

#[test]
fn the_tasks_of_an_array_leave_the_manifest_in_place() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", links("[1, 2, 3]")).ok("run grid.toml --out out --task 0/3");
    let manifest = || fs::read(run_file(&sandbox, "manifest.json")).unwrap();
    let first = manifest();
    sandbox.ok("run grid.toml --out out --task 1/3");
    assert_eq!(manifest(), first);
}

#[test]
fn a_denied_permission_is_named_with_no_command_to_continue() {
    // The last hides a colleague's parts; the others cannot be written.
    let folders = ["store/losses", "store/gates/*", "runs/*", "store/arrays/*", "store/parts/*"];
    for (folder, mode) in folders.into_iter().zip(["555", "555", "555", "555", "000"]) {
        let sandbox = Sandbox::new();
        let text = format!("tables = ['training']\n{}{GATE}", grid("seed = [0, 1]"));
        sandbox.write("grid.toml", &text).ok("run grid.toml --out out --task 0/2");
        sandbox.write("grid.toml", text.replace("at_most = 9", "at_most = 8"));
        shell(&sandbox, &format!("cp '{WMSWEEP}' .; chmod -R a+rwX .; chmod {mode} out/{folder}"));
        let printed = exits(&mut unprivileged(&sandbox, "run grid.toml --out out --task 1/2"), 2);
        printed.says(&[&format!("out/{}", folder.trim_end_matches('*')), "ermission denied"]);
        assert!(!printed.stderr.contains("To continue"), "{}", printed.stderr);
        shell(&sandbox, "chmod 777 out/*/* out/store/*/*");
    }
}
