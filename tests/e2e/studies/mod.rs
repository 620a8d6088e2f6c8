//! The studies: identities, closed forms, edge cases and, in `full_size`, the figures that the docs give.

mod agents;
mod ages;
mod clock;
mod cost;
mod delay;
mod forecasts;
mod full_size;
mod horizon;
mod memory;
mod policies;
mod refusals;
mod trainer;
mod uncertainty;
mod weights;

use serde_json::Value as Json;

use crate::common::{Rows, Sandbox, exits, project};

/// A model that trains in milliseconds.
const TINY: &str = "hidden = 16\nlatent = 4\ntrain_episodes = 20\nepisode_steps = 100\nepochs = 30\nlr = 0.01\n";

fn grid(study: &str, tables: &str, lines: &str) -> String {
    format!("study = '{study}'\ntables = [{tables}]\n[grid]\n{lines}\n")
}

#[track_caller]
fn run(study: &str, lines: &str) -> Rows {
    Sandbox::new().run(&grid(study, "", lines), "out")
}

/// A copy of a folder that version 0.1.0 wrote for `bursts.toml` and then `loaded.toml`. Never make it again.
fn released_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    exits(sandbox.program("cp").arg("-RP").arg(project("tests/e2e/studies/released/.")).arg("."), 0);
    sandbox
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// A field of each row that a command printed.
#[track_caller]
fn field(rows: &Json, name: &str) -> Vec<f64> {
    let number = |row: &Json| row[name].as_f64().or(row[name].as_bool().map(f64::from));
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| number(row).unwrap_or_else(|| panic!("no `{name}` in {row}"))).collect()
}

/// The first episode of a row of the run in `out`.
fn trace(sandbox: &Sandbox, rows: &Rows, row: usize) -> Json {
    sandbox.json(&format!("trace out {}", rows.texts("cell_id")[row]))
}
