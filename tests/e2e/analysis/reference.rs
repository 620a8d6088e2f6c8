//! Every deterministic statistic against SciPy and lifelines, whose answers fixtures/make.py recorded.

use serde_json::{Map, Value as Json};

use super::{assert_rows, fixture};
use crate::common::{Sandbox, exits};

#[test]
fn statistics_match_scipy_and_lifelines() {
    let expected: Map<String, Json> =
        serde_json::from_slice(&std::fs::read(fixture("expected.json")).unwrap()).unwrap();
    assert!(expected.len() >= 14);
    for (command, rows) in &expected {
        println!("{command}");
        let printed = exits(Sandbox::new().command(&format!("{command} --format json")).current_dir(fixture("")), 0);
        assert_rows(&serde_json::from_str(&printed.stdout).unwrap(), rows);
    }
}

#[test]
fn answers_do_not_depend_on_the_number_of_threads() {
    let settings: Vec<u32> = (0..3000).collect();
    let csv =
        super::table("a,b,y", 7, &settings, |seed, k| format!("{},{},{}", k % 3, k / 3, (seed + f64::from(*k)).sin()));
    let sandbox = super::with_table(&csv);
    for command in ["stats t.csv --metric y --by a --bootstrap", "stats t.csv --metric y", "fit t.csv --y y+2 --x b"] {
        let with = |threads| {
            exits(sandbox.command(&format!("{command} --format csv")).env("WMSWEEP_THREADS", threads), 0).stdout
        };
        assert_eq!(with("1"), with("5"), "{command}");
    }
}
