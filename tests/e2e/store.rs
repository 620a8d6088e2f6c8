//! The store: only what is missing is done, and the table is always exactly the latest grid's.

mod columns;
mod copies;
mod file_systems;
mod gates;
mod verify;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use arrow::array::{ArrayRef, RecordBatch};
use wmsweep::catalog::BuiltIn;
use wmsweep_core::grid::Grid;
use wmsweep_core::schema::Unset;
use wmsweep_core::store::Store;

use crate::common::{SMALL, Sandbox, exits};

fn grid(axes: &str) -> String {
    format!("{SMALL}epochs = 2\nepisodes = 5\n{axes}\n")
}

const GATE: &str = "[[gate]]\nname = 'g'\nanalysis = 'stats'\nmetric = 'mean_age'\nfield = 'mean'\nat_most = 9\n";

/// A grid of closed forms, which takes no time.
fn links(periods: &str) -> String {
    format!("study = 'link'\n[grid]\nperiod = {periods}\n")
}

#[track_caller]
fn shell(sandbox: &Sandbox, line: &str) {
    exits(sandbox.program("sh").args(["-ec", line]), 0);
}

/// The copy of `wmsweep` in the sandbox, run by a user whom permissions bind.
fn unprivileged(sandbox: &Sandbox, arguments: &str) -> Command {
    const NOBODY: u32 = 65534;
    let mut command = sandbox.program(sandbox.path("wmsweep"));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(arguments.split_whitespace());
    command
}

/// The file of this name in the only run of `out`.
fn run_file(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.files("out/runs").into_iter().find(|path| path.ends_with(name)).unwrap()
}

/// `rows` with other values in one column.
fn replaced(rows: &RecordBatch, column: &str, values: ArrayRef) -> RecordBatch {
    let columns = rows
        .schema_ref()
        .fields()
        .iter()
        .zip(rows.columns())
        .map(|(field, own)| (field.name(), if field.name() == column { &values } else { own }.clone(), true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// Replaces each part of `out` by an intact one with the rows that `change` makes of it.
fn rewrite_parts(sandbox: &Sandbox, change: impl Fn(RecordBatch) -> RecordBatch) {
    let store = Store::existing(&sandbox.path("out")).unwrap();
    for path in sandbox.files("out/store/parts") {
        let part = change(sandbox.table(path.to_str().unwrap()).0);
        fs::remove_file(path).unwrap();
        // Named to be read last, so that it is not its name that gives it precedence.
        store.write_part("zzz", &part).unwrap();
    }
}

#[test]
fn a_second_run_does_only_what_is_missing() {
    let sandbox = Sandbox::new();
    let run = |axes: &str| sandbox.write("grid.toml", grid(axes)).ok("run grid.toml --out out");
    let first = run("seed = [0, 1]\nperiod = [2, 4]");
    first.says(&["to do: 2 models and 4 cells"]);
    assert!(first.stdout.contains("4 rows in out/results.parquet") && first.stdout.contains("stats out --metric"));
    run("seed = [0, 1]\nperiod = [2, 4]").says(&["nothing to do"]);

    let grown = "seed = [2, 1, 0]\nperiod = [4, 3, 2]";
    let plan = sandbox.write("grid.toml", grid(grown)).json("plan grid.toml --out out");
    assert_eq!(["cells", "done", "missing", "models", "models_done"].map(|key| &plan[key]), [9, 4, 5, 3, 2]);
    run(grown).says(&["to do: 1 model and 5 cells"]);
    assert_eq!(sandbox.table("out/results.parquet"), sandbox.run(&grid(grown), "fresh"));

    let parts = sandbox.files("out/store/parts");
    assert!(!run("seed = 1\nperiod = 3").stderr.contains("to do:"));
    assert_eq!(sandbox.table("out/results.parquet").numbers("period"), [3.0]);
    assert_eq!((sandbox.files("out/store/parts"), sandbox.files("out/models").len()), (parts, 3));
}

/// Stored work is found by these. They may change only with the numerics version.
#[test]
fn identities_are_stable() {
    let rows = Sandbox::new().run(&grid("per = 0.25\nestimator = 'model'"), "out");
    assert_eq!(
        [rows.texts("cell_id")[0], rows.texts("model_id")[0]],
        ["fc3392a2f4343506e125109b990f6f83", "0a40fecf38fae5696c2fe12c8b3dd918"]
    );
}

/// A value at its default is left out of an identity, so a default that changed would pass for the old one.
#[test]
fn defaults_never_change() {
    let released = "seed=0 env=uav noise_std=0.15 wind_amp=0 wind_period=12 omega_n=2.5 zeta=1 model=mlp hidden=128 \
        latent=32 behaviour=pd train_episodes=120 episode_steps=700 val_fraction=0.1 epochs=150 batch=256 lr=0.001 \
        lr_schedule=cosine weight_decay=0 grad_clip=5 heldout_episodes=40 warmup_steps=400 link_warmup_steps=0 \
        steps=300 episodes=100 per=0 burst_len=0 channel_clock=attempt phy_per=0 bits=32 policy=periodic period=1 \
        estimator=model ppo_steps=500000 activation=relu forecast=false windows=2048 max_horizon=190 delay=0 \
        delay_mode=forward phase=0 jitter=0 draw=0 age_threshold=4 nominal_age=4 quantile=0.8 tolerance=0.1 alpha=0.1 \
        error_target=all ack_delay=0 ack_per=0 tail_age=40 reencode_every=1 epsilon=0.05 threshold=0.05 \
        trust_weights=false";
    let pendulum = "noise_std=0 behaviour=random train_episodes=300 episode_steps=200 heldout_episodes=300 \
        warmup_steps=0 steps=200 max_horizon=190";
    let cartpole = "behaviour=random train_episodes=600 episode_steps=500 heldout_episodes=200 warmup_steps=0 \
        steps=500 max_horizon=15";
    let grid = Grid::thaw(&serde_json::json!({ "study": "tracking" }), &BuiltIn).unwrap();
    for (plant, released) in grid.schema().variants.iter().zip([released, pendulum, cartpole]) {
        for (name, value) in released.split(' ').filter_map(|setting| setting.split_once('=')) {
            let Unset::Is(default) = plant[grid.schema().find(name).unwrap()].unset else {
                panic!("{name} has no default")
            };
            assert_eq!(default.to_string(), value, "{name} of {}", plant.word);
        }
    }
}

#[test]
fn tasks_of_any_count_in_any_order_give_the_same_table() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(&grid("seed = [0, 1, 2]\nperiod = [2, 4]\nestimator = ['model', 'hold']"), "whole");
    for count in [1, 3, 20] {
        for index in (0..count).rev() {
            assert!(!sandbox.path(&format!("out{count}/results.parquet")).exists());
            sandbox.ok(&format!("run grid.toml --out out{count} --task {index}/{count}"));
        }
        assert_eq!(sandbox.table(&format!("out{count}/results.parquet")), expected);
    }
    sandbox.ok("run grid.toml --out out3 --task 1/3").says(&["to do: 0 models and 0 cells"]);

    // Models that are all that is missing are shared out too.
    fs::remove_dir_all(sandbox.path("out1/models")).unwrap();
    for index in 0..3 {
        sandbox.ok(&format!("run grid.toml --out out1 --task {index}/3")).says(&["to do: 1 model and 0 cells"]);
    }

    // A task sees what other runs have done, before its array's plan was fixed and after.
    sandbox.ok("run grid.toml --out mixed --set seed=2");
    sandbox.ok("run grid.toml --out mixed --task 0/2");
    sandbox.ok("run grid.toml --out mixed --set seed=[0,1]");
    sandbox.ok("run grid.toml --out mixed --task 1/2").says(&["to do: 0 models and 0 cells"]);
    assert_eq!(sandbox.table("mixed/results.parquet"), expected);
}

#[test]
fn a_job_keeps_to_the_grid_that_its_first_task_found() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(&grid("seed = [0, 1, 2]"), "whole");
    sandbox.ok("run grid.toml --out out --task 1/3 --job a");
    sandbox.write("grid.toml", grid("seed = 7")).ok("run grid.toml --out out --task 0/3 --job a");
    sandbox.write("grid.toml", "half edited [").ok("run grid.toml --out out --task 2/3 --job a");
    assert_eq!(sandbox.table("out/results.parquet"), expected);
}

#[test]
fn an_unfinished_run_has_a_status_and_a_partial_table_but_no_results() {
    let sandbox = Sandbox::new();
    let old = sandbox.write("old.toml", grid("seed = 9"));
    old.ok("run old.toml --out out");
    sandbox.write("new.toml", grid("seed = [0, 1]\nperiod = [2, 4]")).ok("run new.toml --out out --task 0/2");
    assert!(!sandbox.path("out/results.parquet").exists(), "the old table must not pass for the new one");

    let status = sandbox.json("status out");
    assert_eq!(
        ["cells", "done", "missing", "failed", "models", "models_done"].map(|key| &status[key]),
        [4, 2, 2, 0, 2, 1]
    );
    assert!(status["complete"] == false && status["continue"].as_str().unwrap().contains("wmsweep run /"));
    assert_eq!(sandbox.json("status out --run old")["complete"], true);
    assert_eq!(sandbox.ok("status out --format csv").stdout.lines().count(), 2);
    sandbox.fails("status out --run odl", 2, &["`new`, `old`"]);

    sandbox.fails("collect out", 1, &["2 cells", "--partial", "wmsweep run"]);
    assert!(sandbox.ok("collect out --partial").stdout.contains("2 of 4 rows in out/partial.parquet"));
    assert_eq!(sandbox.table("out/partial.parquet").numbers("seed"), [0.0, 0.0]);
    assert!(!sandbox.path("out/results.parquet").exists());

    sandbox.ok("run new.toml --out out");
    let table = sandbox.read("out/results.parquet");
    fs::remove_file(sandbox.path(sandbox.json("status out")["results"].as_str().unwrap())).unwrap();
    fs::remove_file(sandbox.path("out/results.parquet")).unwrap();
    sandbox.ok("collect out");
    assert_eq!(sandbox.read("out/results.parquet"), table);
}

#[test]
fn the_command_that_continues_follows_a_folder_that_was_copied_or_moved() {
    let sandbox = Sandbox::new();
    sandbox.write("old/grid.toml", format!("backend = 'torch'\n{}", grid("seed = [0, 1]")));
    sandbox.ok("run old/grid.toml --out old/out --task 0/2 --backend cpu");
    let shell = |line: &str| exits(sandbox.program("sh").args(["-c", line]), 0);
    let continues = |out: &str| {
        let status = exits(sandbox.command("status --format json").arg(out), 0).stdout;
        shell(serde_json::from_str::<serde_json::Value>(&status).unwrap()["continue"].as_str().unwrap())
            .says(&["to do: 1 model and 1 cell"]);
        assert_eq!(sandbox.table(&format!("{out}/results.parquet")).len(), 2);
    };
    shell("cp -RP old/out 'a copy'");
    continues("a copy");
    shell("mv old new");
    continues("new/out");
    assert!(!sandbox.path("old").exists());
}

#[test]
fn further_tables_add_up_to_the_rows_and_cost_only_what_lacks_them() {
    let sandbox = Sandbox::new();
    let axes = grid("seed = [0, 1]\nper = 0.6\nburst_len = [1, 4]\nperiod = 2\nestimator = ['model', 'hold']");
    let rows = sandbox.run(&axes, "out");
    let run =
        |tables: &str| sandbox.write("grid.toml", format!("tables = [{tables}]\n{axes}")).ok("run grid.toml --out out");
    run("'training'").says(&["to do: 2 models and 0 cells"]);
    run("'episodes'").says(&["to do: 0 models and 8 cells"]);
    run("'by_age'").says(&["to do: 0 models and 8 cells"]);
    assert!(!sandbox.path("out/episodes.parquet").exists(), "the copies are those of the latest grid");
    assert!(!run("'training', 'by_age', 'episodes'").stderr.contains("to do:"));
    assert_eq!(sandbox.table("out/results.parquet"), rows);

    for (table, steps) in [("episodes", "measured_steps"), ("by_age", "steps")] {
        let table = sandbox.table(&format!("out/{table}.parquet"));
        let ids = table.texts("cell_id");
        let steps = table.numbers(steps);
        let errors = table.numbers("est_mse");
        for (id, mse) in rows.texts("cell_id").into_iter().zip(rows.optional("est_mse")) {
            let own = (0..table.len()).filter(|&row| ids[row] == id);
            let (sum, count) =
                own.fold((0.0, 0.0), |(sum, count), row| (sum + steps[row] * errors[row], count + steps[row]));
            assert!(mse.map_or(count == 0.0, |mse| (sum / count / mse - 1.0).abs() < 1e-5), "{id}");
        }
    }
    assert_eq!(sandbox.table("out/episodes.parquet").numbers("episode"), [0.0, 1.0, 2.0, 3.0, 4.0].repeat(4));
    let training = sandbox.table("out/training.parquet");
    assert_eq!(training.numbers("epoch"), [1.0, 2.0, 1.0, 2.0]);
    assert_eq!(training.texts("model_id")[3], rows.texts("model_id")[6]);
    assert_eq!(Some(training.numbers("val_loss")[3]), rows.optional("val_loss")[6]);
}

#[test]
fn a_trace_is_the_episode_that_was_scored() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&format!("tables = ['episodes']\n{}", grid("per = 0.3\nperiod = 2")), "out");
    let id = rows.texts("cell_id")[0];
    let episodes = sandbox.table("out/episodes.parquet");
    sandbox.write("link.toml", "study = 'link'").ok("run link.toml --out out");

    let steps = sandbox.json(&format!("trace out {} --episode 3", &id[..8]));
    let column =
        |name: &str| steps.as_array().unwrap().iter().map(|step| step[name].as_f64().unwrap()).collect::<Vec<_>>();
    assert_eq!(column("step"), (1..=40).map(f64::from).collect::<Vec<_>>());
    for (traced, scored) in [("dist", "mean_dist"), ("est_mse", "est_mse"), ("age", "mean_age")] {
        let mean = column(traced).iter().sum::<f64>() / 40.0;
        assert!((mean / episodes.numbers(scored)[3] - 1.0).abs() < 1e-5, "{traced}");
    }
    let distance = (column("x")[9] - column("tx")[9]).hypot(column("y")[9] - column("ty")[9]);
    assert!((distance - column("dist")[9]).abs() < 1e-4);

    sandbox.ok(&format!("trace out {id} --episode 3 --picture flight.svg"));
    let picture = String::from_utf8(sandbox.read("flight.svg")).unwrap();
    assert!(picture.contains("<svg") && picture.contains("Episode 3"));
    sandbox.ok(&format!("trace out {id} --picture flight.svg"));
    sandbox.write("mine.svg", "<svg/>").fails(
        &format!("trace out {id} --picture mine.svg"),
        2,
        &["not a wmsweep figure"],
    );
    assert_eq!(sandbox.read("mine.svg"), b"<svg/>");
    sandbox.fails(&format!("trace out {id} --picture out/results.parquet"), 2, &[".svg"]);
    sandbox.fails(&format!("trace out {id} --episode 5"), 2, &["0 to 4"]);
    sandbox.fails("trace out nonsense", 2, &["`nonsense`", "cell_id"]);
    sandbox.fails(
        &format!("trace out {}", sandbox.table("out/results.parquet").texts("cell_id")[0]),
        2,
        &["link study"],
    );
}
