//! The tables at the top of a folder: never another run's, never trusted once edited, and never lost.

use std::fs::File;
use std::sync::Arc;

use arrow::array::Float64Array;
use parquet::arrow::ArrowWriter;
use rustix::process::{Signal, kill_process};

use super::*;
use crate::faults::Watched;
use crate::format_1::released_folder;

/// Saves a table over itself with `mean_age` at 100, as pandas would, and returns the bytes.
fn edit(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    let rows = sandbox.table(name).0;
    let rows = replaced(&rows, "mean_age", Arc::new(Float64Array::from_value(100.0, rows.num_rows())));
    let mut writer = ArrowWriter::try_new(File::create(sandbox.path(name)).unwrap(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
    sandbox.read(name)
}

#[test]
fn an_edited_copy_reaches_no_gate_and_is_never_replaced() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(&format!("{}{GATE}", grid("estimator = 'hold'\nperiod = 2")), "out");
    let verdict = sandbox.json("verdict out");
    let edited = edit(&sandbox, "out/results.parquet");
    assert_eq!(sandbox.json("verdict out"), verdict);
    for command in ["verdict out", "report out", "stats out --metric mean_age"] {
        sandbox.ok(command).says(&["out/results.parquet has been edited"]);
    }
    assert_eq!(sandbox.json("stats out/results.parquet --metric mean_age")[0]["mean"], 100.0);
    sandbox.fails("verify out", 1, &["did not write out/results.parquet"]);
    for command in ["run grid.toml --out out", "run grid.toml --out out --set period=3", "collect out"] {
        sandbox.fails(command, 2, &["out/results.parquet", "rename it"]);
    }
    assert_eq!(sandbox.read("out/results.parquet"), edited);

    shell(&sandbox, "mv out/results.parquet out/mine.parquet");
    sandbox.ok("run grid.toml --out out");
    assert_eq!(sandbox.table("out/results.parquet"), expected);
    assert_eq!(sandbox.read("out/mine.parquet"), edited);
}

#[test]
fn a_runs_own_table_that_was_edited_reaches_no_gate_and_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{}{GATE}", grid("estimator = 'hold'\nperiod = 2")), "out");
    let verdict = sandbox.json("verdict out");
    let edited = edit(&sandbox, run_file(&sandbox, "results.parquet").to_str().unwrap());
    assert_eq!(sandbox.json("verdict out"), verdict);
    sandbox.ok("run grid.toml --out out").says(&["kept as out/edited/grid-results-"]);
    assert_eq!(fs::read(&sandbox.files("out/edited")[0]).unwrap(), edited);
}

#[test]
fn a_table_that_was_edited_through_a_released_folders_link_reaches_no_gate_and_is_kept() {
    for command in ["run finished.toml --out out", "run finished.toml --out out --set seed=0", "collect out"] {
        let sandbox = released_folder();
        let verdict = released_folder().json("verdict out");
        let edited = ["results", "episodes"].map(|table| edit(&sandbox, &format!("out/{table}.parquet")));
        assert_eq!(sandbox.json("verdict out"), verdict);
        assert_eq!(sandbox.json("stats out --table episodes --metric mean_age --by period")[0]["mean"], 0.5);
        sandbox.fails("verify out", 1, &["results.parquet has been edited"]);
        assert_eq!(sandbox.read("out/results.parquet"), edited[0]);

        sandbox.ok(command).says(&["kept as out/edited/finished-results-"]);
        let kept: Vec<_> = sandbox.files("out/edited").iter().rev().map(|path| fs::read(path).unwrap()).collect();
        assert_eq!(kept, edited);
        assert!(sandbox.table("out/results.parquet").numbers("mean_age").iter().all(|&age| age < 2.0));
    }
}

#[test]
fn a_copy_that_followed_the_links_keeps_no_table_of_an_earlier_grid() {
    let sandbox = released_folder();
    shell(&sandbox, "cp -rL out copy; cp copy/results.parquet copy/backup.parquet");
    sandbox.write("grid.toml", links("[1, 2]")).ok("run grid.toml --out copy");
    let tables = sandbox.files("copy").into_iter().filter(|path| path.parent() == Some(&sandbox.path("copy")));
    assert_eq!(
        tables.collect::<Vec<_>>(),
        ["backup", "results"].map(|name| sandbox.path(&format!("copy/{name}.parquet")))
    );
    assert_eq!(sandbox.table("copy/results.parquet").numbers("period"), [1.0, 2.0]);
}

#[test]
fn a_run_that_another_has_overtaken_points_to_its_own_table() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", format!("{SMALL}epochs = 8000\nepisodes = 5\nperiod = 2"));
    let stdout = File::create(sandbox.path("printed")).unwrap();
    let mut first = Watched::printing_to(stdout, &mut sandbox.command("run grid.toml --out out"));
    assert!(first.reaches("training model"));
    kill_process(first.pid(), Signal::STOP).unwrap();
    let second = sandbox.ok("run grid.toml --out out --set estimator=hold --set period=4").stdout;
    assert!(second.contains("1 row in out/results.parquet") && !second.contains("--run"), "{second}");
    kill_process(first.pid(), Signal::CONT).unwrap();
    assert!(first.ends().success());

    assert_eq!(sandbox.table("out/results.parquet").numbers("period"), [4.0]);
    let printed = String::from_utf8(sandbox.read("printed")).unwrap();
    let table = printed.lines().next().unwrap().strip_prefix("1 row in ").unwrap();
    assert_eq!(sandbox.table(table).numbers("period"), [2.0]);
    let (place, _) = printed.split_once(" stats ").unwrap().1.split_once(" --metric").unwrap();
    assert_eq!(sandbox.json(&format!("stats {place} --metric mean_age"))[0]["mean"], 0.5);
}

#[test]
fn rival_grids_leave_the_tables_of_the_one_that_counts_as_the_latest() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", links("1"));
    for round in 0..5 {
        let run = |period| {
            sandbox.command(&format!("run grid.toml --out out --threads 1 --set period={}", 4 * round + period))
        };
        for mut rival in [1, 2, 3, 4].map(|period| Watched::spawn(&mut run(period))) {
            assert!(rival.ends().success());
        }
        let own = sandbox.json("status out")["results"].as_str().unwrap().to_owned();
        assert!(sandbox.read("out/results.parquet") == sandbox.read(&own));
    }
}
