//! What the tests share: a scratch folder in which to run the binary, and a reader for its tables.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value as Json;
use tempfile::TempDir;

/// The binary under test.
pub const WMSWEEP: &str = env!("CARGO_BIN_EXE_wmsweep");

/// The start of a closed-loop grid whose models train, and whose cells fly, in milliseconds.
pub const SMALL: &str = "study = \"closed-loop\"\n[grid]\nhidden = 16\nlatent = 4\ntrain_episodes = 10\n\
    episode_steps = 100\nheldout_episodes = 4\nwarmup_steps = 20\nsteps = 40\n";

/// A file of the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A scratch folder, and the working directory of the commands run in it.
pub struct Sandbox(TempDir);

/// What a command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Any program, run here and untouched by the job or the settings that the tests themselves run under.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if ["WMSWEEP", "SLURM_", "OMPI_", "PMI"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.0.path());
        command
    }

    /// `wmsweep` with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(WMSWEEP);
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs `wmsweep`, which must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Printed {
        exits(&mut self.command(arguments), 0)
    }

    /// Runs `wmsweep`, and gives the most megabytes that it had resident when the kernel was last asked.
    pub fn peak_megabytes(&self, arguments: &str) -> f64 {
        let mut child = self.command(arguments).stdout(std::process::Stdio::null()).spawn().unwrap();
        let mut peak = None;
        while child.try_wait().unwrap().is_none() {
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
            peak = kilobytes.map(|text| text.trim().parse::<f64>().unwrap() * 1024e-6).or(peak);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        assert!(child.wait().unwrap().success());
        peak.unwrap()
    }

    /// Runs `wmsweep`, which must exit with `status` and say each of `words` on stderr.
    #[track_caller]
    pub fn fails(&self, arguments: &str, status: i32, words: &[&str]) -> Printed {
        let printed = exits(&mut self.command(arguments), status);
        printed.says(words);
        printed
    }

    /// What `wmsweep` prints with `--format json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Json {
        serde_json::from_str(&self.ok(&format!("{arguments} --format json")).stdout).unwrap()
    }

    /// Writes `grid` as grid.toml, runs it into `out`, and reads the results.
    #[track_caller]
    pub fn run(&self, grid: &str, out: &str) -> Rows {
        self.write("grid.toml", grid).ok(&format!("run grid.toml --out {out}"));
        self.table(&format!("{out}/results.parquet"))
    }

    #[track_caller]
    pub fn table(&self, name: &str) -> Rows {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(self.path(name)).unwrap()).unwrap();
        let schema = reader.schema().clone();
        Rows(concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect::<Vec<_>>()).unwrap())
    }

    /// Every file below a folder, sorted. Links are not followed.
    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut folders = vec![self.path(name)];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().unwrap().is_dir() { &mut folders } else { &mut files }.push(entry.path());
            }
        }
        files.sort();
        files
    }
}

/// Runs a command, which must exit with `status` and must not panic.
#[track_caller]
pub fn exits(command: &mut Command, status: i32) -> Printed {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let printed = Printed { stdout: text(&output.stdout), stderr: text(&output.stderr) };
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{}{}", printed.stdout, printed.stderr);
    assert!(!printed.stderr.contains("panicked"), "{command:?}\n{}", printed.stderr);
    printed
}

impl Printed {
    /// Each of `words` must be on stderr.
    #[track_caller]
    pub fn says(&self, words: &[&str]) {
        for word in words {
            assert!(self.stderr.contains(word), "`{word}` is not in:\n{}", self.stderr);
        }
    }
}

/// A whole table.
#[derive(Debug)]
pub struct Rows(pub RecordBatch);

impl Rows {
    pub fn len(&self) -> usize {
        self.0.num_rows()
    }

    pub fn has(&self, column: &str) -> bool {
        self.0.column_by_name(column).is_some()
    }

    /// A column of numbers that may have nulls.
    #[track_caller]
    pub fn optional(&self, column: &str) -> Vec<Option<f64>> {
        cast(&self.0[column], &DataType::Float64).unwrap().as_primitive::<Float64Type>().iter().collect()
    }

    /// A column of numbers that has no nulls.
    #[track_caller]
    pub fn numbers(&self, column: &str) -> Vec<f64> {
        self.optional(column).into_iter().collect::<Option<_>>().unwrap_or_else(|| panic!("`{column}` has a null"))
    }

    /// A column of text, with "" for null.
    #[track_caller]
    pub fn texts(&self, column: &str) -> Vec<&str> {
        self.0[column].as_string::<i32>().iter().map(Option::unwrap_or_default).collect()
    }

    /// Every column of `old` must be here, bit for bit.
    #[track_caller]
    pub fn assert_keeps(&self, old: &Rows) {
        for (field, column) in old.0.schema().fields().iter().zip(old.0.columns()) {
            assert_eq!(&self.0[field.name().as_str()], column, "{}", field.name());
        }
    }

    /// The JSON in the footer.
    pub fn footer(&self) -> Json {
        serde_json::from_str(&self.0.schema_ref().metadata()["wmsweep"]).unwrap()
    }
}

/// The same rows bit for bit, whatever the footers say.
impl PartialEq for Rows {
    fn eq(&self, other: &Rows) -> bool {
        self.0.schema_ref().fields() == other.0.schema_ref().fields() && self.0.columns() == other.0.columns()
    }
}
