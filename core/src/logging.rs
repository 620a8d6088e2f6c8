//! Logs, on stderr and above any progress bar.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex};

use indicatif::MultiProgress;
use tracing::level_filters::LevelFilter;

/// The progress bars that logs make way for.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A log that cannot be written, as on a full disk, is no reason to stop.
        let _ = BARS.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Warns, unless this process has said so before: a folder's grids are each read more than once.
pub fn warn_once(warning: String) {
    static SAID: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    if SAID.lock().is_ok_and(|mut said| said.insert(warning.clone())) {
        tracing::warn!("{warning}");
    }
}

/// Starts logging. Lines in a job's log carry the time.
pub fn start(level: LevelFilter) {
    let logs = tracing_subscriber::fmt().with_writer(|| AboveBars).with_max_level(level).with_target(false);
    if io::stderr().is_terminal() { logs.without_time().init() } else { logs.with_ansi(false).init() }
}
