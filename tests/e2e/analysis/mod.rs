//! The analysis commands.

mod best;
mod browser;
mod budgets;
mod censoring;
mod chaining;
mod conditions;
mod conventions;
mod counting;
mod coverage;
mod files;
mod foreign;
mod gates;
mod notes;
mod reference;
mod report;
mod survivors;
mod tutorial;

use std::path::PathBuf;

use serde_json::Value as Json;

use crate::common::{Sandbox, project};

fn fixture(name: &str) -> PathBuf {
    project("tests/e2e/analysis/fixtures").join(name)
}

/// A sandbox that holds `csv` as t.csv.
fn with_table(csv: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", csv);
    sandbox
}

/// CSV text with a line for each of `seeds` seeds and each of `settings`.
fn table<T>(header: &str, seeds: u32, settings: &[T], line: impl Fn(f64, &T) -> String) -> String {
    let lines = (0..seeds).flat_map(|seed| settings.iter().map(move |setting| (seed, setting)));
    format!(
        "seed,{header}\n{}",
        lines.map(|(seed, setting)| format!("{seed},{}\n", line(seed.into(), setting))).collect::<String>()
    )
}

/// Asserts that `rows` has exactly as many rows as `expected`, and in them the fields that those have, to 1e-9.
#[track_caller]
fn assert_rows(rows: &Json, expected: &Json) {
    assert_eq!(rows.as_array().unwrap().len(), expected.as_array().unwrap().len(), "{rows:#}");
    for (row, expected) in rows.as_array().unwrap().iter().zip(expected.as_array().unwrap()) {
        for (field, wanted) in expected.as_object().unwrap() {
            let found = row.get(field).unwrap_or_else(|| panic!("no `{field}` in {row}"));
            let close =
                found.as_f64().zip(wanted.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * b.abs() + 1e-15);
            assert!(close || found == wanted, "`{field}` should be {wanted} in {row}");
        }
    }
}
