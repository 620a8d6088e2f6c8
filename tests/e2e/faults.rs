//! Kills, damage, rivals and failing shards: the finished table always equals the undisturbed one.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use wmsweep_core::store::Store;

use crate::common::{SMALL, Sandbox};

/// No healthy step of a test takes this long, however busy the machine is.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A grid whose training, flying and collecting each take a tenth of a second or more.
pub fn busy_grid() -> String {
    format!(
        "tables = ['episodes', 'training']\n{SMALL}seed = [0, 1, 2]\nepochs = 800\nepisodes = 700\nper = [0.1, 0.3, 0.6]\n\
         burst_len = ['iid', 1, 4]\nperiod = [1, 2, 4]\nestimator = ['model', 'hold']"
    )
}

/// The bytes of the tables and models in a folder.
pub fn products(sandbox: &Sandbox, out: &str) -> Vec<Vec<u8>> {
    let tables = ["results", "episodes", "training"].map(|table| sandbox.path(&format!("{out}/{table}.parquet")));
    let models = sandbox.files(&format!("{out}/models")).into_iter().filter(|path| path.extension().is_some());
    tables
        .into_iter()
        .chain(models)
        .map(|path| fs::read(&path).unwrap_or_else(|_| panic!("no {}", path.display())))
        .collect()
}

/// A process whose log is being read. It is killed when this is dropped.
pub struct Watched {
    pub child: Child,
    lines: Receiver<String>,
}

impl Watched {
    pub fn spawn(command: &mut Command) -> Watched {
        Watched::printing_to(Stdio::null(), command)
    }

    pub fn printing_to(stdout: impl Into<Stdio>, command: &mut Command) -> Watched {
        let mut child = command.env("WMSWEEP_LOG", "debug").stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
        let (log, (sender, lines)) = (BufReader::new(child.stderr.take().unwrap()), channel());
        std::thread::spawn(move || log.lines().map_while(Result::ok).for_each(|line| drop(sender.send(line))));
        Watched { child, lines }
    }

    /// Waits until the log says `text`, and tells whether it did before it ended.
    pub fn reaches(&self, text: &str) -> bool {
        std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok()).any(|line| line.contains(text))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn ends(&mut self) -> ExitStatus {
        until("the process ends", || self.child.try_wait().unwrap())
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Waits for something that must happen.
#[track_caller]
pub fn until<T>(what: &str, mut happened: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = happened() {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Kills runs of [`busy_grid`] until `kills` have been cut short, at seeded moments in every phase. `command` runs
/// grid.toml into `out`; `victim` picks the process to signal.
pub fn survives_kills(
    sandbox: &Sandbox,
    kills: usize,
    command: impl Fn() -> Command,
    victim: impl Fn(&Watched, &mut fastrand::Rng) -> Option<Pid>,
) {
    const PHASES: [&str; 4] = ["cells, 3 models", "training model", "computing a shard", "collecting"];
    sandbox.run(&busy_grid(), "whole");
    let expected = products(sandbox, "whole");
    let mut random = fastrand::Rng::with_seed(kills as u64);
    let mut undisturbed = Watched::spawn(&mut command());
    let marks = [&PHASES[1..], &["done in"]]
        .concat()
        .into_iter()
        .map(|text| undisturbed.reaches(text).then(Instant::now).unwrap());
    let marks: Vec<_> = marks.collect();
    let lengths = [Duration::from_millis(3), marks[1] - marks[0], marks[2] - marks[1], marks[3] - marks[2]];
    assert!(undisturbed.ends().success());
    fs::remove_dir_all(sandbox.path("out")).unwrap();

    let mut landed = 0;
    for _ in 0..20 * kills {
        let phase = landed % 4;
        let signal = [Signal::KILL, Signal::TERM][landed / 4 % 2];
        let mut run = Watched::spawn(&mut command());
        if run.reaches(PHASES[phase]) {
            sleep(lengths[phase].mul_f64(random.f64()));
            victim(&run, &mut random).map(|pid| kill_process(pid, signal));
        }
        let finished = run.ends().success();
        landed += usize::from(!finished);
        let table = fs::read(sandbox.path("out/results.parquet")).ok();
        assert!(table.as_ref().is_none_or(|table| *table == expected[0]), "a table is whole or absent");
        // Some folders are finished at once, and some are struck again first.
        if finished || landed == kills || random.bool() {
            assert!(Watched::spawn(&mut command()).ends().success());
            assert!(products(sandbox, "out") == expected, "after {landed} kills");
            fs::remove_dir_all(sandbox.path("out")).unwrap();
        }
        if landed == kills {
            return;
        }
    }
    panic!("only {landed} of {kills} signals came in time");
}

fn threads_survive(kills: usize) {
    let sandbox = Sandbox::new();
    survives_kills(
        &sandbox,
        kills,
        || sandbox.command("run grid.toml --out out --threads 2"),
        |run, _| Some(run.pid()),
    );
}

#[test]
fn kills_in_every_phase_change_nothing() {
    threads_survive(8);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_kills_change_nothing() {
    threads_survive(100);
}

#[test]
fn a_stopped_training_goes_on_from_its_checkpoint() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(&format!("{SMALL}epochs = 15000\nperiod = 2"), "whole");
    for signal in [Signal::TERM, Signal::INT, Signal::USR1] {
        let mut run = Watched::spawn(&mut sandbox.command("run grid.toml --out out"));
        assert!(run.reaches(if signal == Signal::TERM { "training model" } else { "resuming model" }));
        assert_eq!(sandbox.json("status out")["missing"], 1);
        sleep(Duration::from_millis(30));
        kill_process(run.pid(), signal).unwrap();
        assert!(run.reaches("To continue") && run.ends().code() == Some(1));
    }
    sandbox.ok("run grid.toml --out out --log debug").says(&["resuming model"]);
    assert_eq!(sandbox.table("out/results.parquet"), expected);
    assert!(sandbox.files("out/store/checkpoints").is_empty());
}

#[test]
fn a_damaged_file_of_any_kind_is_named_and_made_again() {
    let sandbox = Sandbox::new();
    let grid =
        format!("tables = ['episodes', 'training']\n{SMALL}seed = [0, 1]\nepochs = 2\nepisodes = 5\nperiod = [2, 4]");
    sandbox.run(&grid, "out");
    let expected = products(&sandbox, "out");
    let mut random = fastrand::Rng::with_seed(1);
    let first = |folder: &str, name: &str| -> PathBuf {
        let files = sandbox.files(&format!("out/{folder}")).into_iter();
        files.into_iter().find(|path| path.to_string_lossy().ends_with(name)).unwrap()
    };
    let kinds = [
        ("store/parts", "parquet"),
        ("models", ""),
        ("runs", "results.parquet"),
        ("store/losses", ""),
        ("runs", "json"),
    ];
    for round in 0..6 {
        for (kind, (folder, name)) in kinds.into_iter().enumerate() {
            let path = first(folder, name);
            let mut bytes = fs::read(&path).unwrap();
            // The headers at the start of a file are as much at risk as the data behind them.
            let at = random.usize(..bytes.len().min(if round < 3 { 200 } else { usize::MAX }));
            match round % 3 {
                0 => bytes.truncate(at),
                _ => bytes[at] ^= 1 << random.u32(..8),
            }
            fs::write(&path, bytes).unwrap();
            let name = path.file_name().unwrap().to_str().unwrap();
            match (kind, round % 2) {
                (..3, 0) => drop(sandbox.fails("verify out", 1, &[name, "damaged", "wmsweep run"])),
                (..2, _) => sandbox.ok("run grid.toml --out out").says(&[name, "set aside"]),
                _ => {}
            }
            sandbox.ok("run grid.toml --out out");
            assert!(products(&sandbox, "out") == expected, "{}", path.display());
            assert_eq!(sandbox.json("verify out --sample 100")["recomputed"], 4);
        }
    }
}

#[test]
fn verify_finds_a_cell_that_was_computed_wrongly() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&format!("{SMALL}estimator = 'hold'\nperiod = 2"), "out");
    let path = sandbox.files("out/store/parts").remove(0);
    let part = sandbox.table(path.to_str().unwrap()).0;
    let mut columns = part.columns().to_vec();
    columns[part.schema().index_of("mean_dist").unwrap()] =
        Arc::new(arrow::array::Float64Array::from(vec![rows.numbers("mean_dist")[0].next_up()]));
    fs::remove_file(path).unwrap();
    let store = Store::existing(&sandbox.path("out")).unwrap();
    store.write_part("wrong", &arrow::array::RecordBatch::try_new(part.schema(), columns).unwrap()).unwrap();
    sandbox.fails("verify out", 1, &[rows.texts("cell_id")[0], "`mean_dist`"]);
}

#[test]
fn verify_misses_a_model_that_a_row_names() {
    let sandbox = Sandbox::new();
    let grid = format!("{SMALL}epochs = 1");
    let file = |id: &str| format!("out/models/{id}.safetensors");
    let trained = file(sandbox.run(&grid, "out").texts("model_id")[0]);
    sandbox.write("given.safetensors", sandbox.read(&trained));
    for id in sandbox.run(&format!("{grid}\n[[arm]]\n[[arm]]\nweights = 'given.safetensors'"), "out").texts("model_id")
    {
        fs::remove_file(sandbox.path(&file(id))).unwrap();
        assert!(sandbox.fails("verify out", 1, &["lacks 1 model", "wmsweep run"]).stdout.contains(&file(id)));
        sandbox.ok("run grid.toml --out out");
        assert_eq!(sandbox.json("verify out")["sound"], true);
    }
}

#[test]
fn runs_on_one_folder_at_once_neither_corrupt_nor_duplicate() {
    let sandbox = Sandbox::new();
    sandbox.run(&busy_grid(), "whole");
    let rivals = ["--threads 1", "--threads 2", "--task 0/2", "--task 1/2"];
    let rivals =
        rivals.map(|options| Watched::spawn(&mut sandbox.command(&format!("run grid.toml --out out {options}"))));
    for mut rival in rivals {
        assert!(rival.ends().success());
    }
    assert!(products(&sandbox, "out") == products(&sandbox, "whole"));
}

#[test]
fn a_failed_task_is_recorded_blocks_no_other_and_is_tried_again() {
    let sandbox = Sandbox::new();
    let grid = format!("{SMALL}seed = [0, 1, 2]\nepochs = 1\nperiod = [2, 4]");
    let model = sandbox.run(&grid, "first").texts("model_id")[2].to_owned();
    sandbox.write("given.safetensors", sandbox.read(&format!("first/models/{model}.safetensors")));
    let expected = sandbox.run(&format!("{grid}\n[[arm]]\n[[arm]]\nweights = 'given.safetensors'"), "whole");

    // One training cannot read its checkpoint, and the cells of the second arm lose their weights.
    let task = "run grid.toml --out out --task 0/1 --job a";
    sandbox.write(&format!("out/store/checkpoints/{model}/in-the-way"), "");
    sandbox.fails(task, 1, &["1 task failed", "seed=1", "Is a directory", "To continue"]);
    assert_eq!(["done", "failed"].map(|key| sandbox.json("status out")[key].clone()), [10, 2]);
    fs::remove_dir_all(sandbox.path("out/store/parts")).unwrap();
    fs::remove_file(sandbox.path(&format!("out/models/{}.safetensors", expected.texts("model_id")[6]))).unwrap();
    sandbox.fails(task, 1, &["tasks failed"]);

    let status = sandbox.json("status out");
    assert_eq!([&status["done"], &status["failed"]], [4, 8]);
    let causes = status["failures"].to_string();
    assert!(causes.contains("Is a directory") && causes.contains("copy of the weights file"), "{causes}");
    fs::remove_dir_all(sandbox.path("out/store/checkpoints")).unwrap();
    sandbox.ok("run grid.toml --out out").says(&["to do: 1 model and 8 cells"]);
    assert_eq!(sandbox.table("out/results.parquet"), expected);
    assert_eq!(sandbox.json("status out")["failed"], 0);
}
