//! Rows that were stored before some of today's columns existed.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array, ListArray, StructArray};
use arrow::datatypes::Field;
use serde_json::json;

use super::*;
use crate::common::WMSWEEP;
use crate::format_1::released_folder;

#[test]
fn a_released_table_gains_the_new_columns_when_it_is_opened_or_run() {
    for command in ["stats out --metric cost --by period", "run finished.toml --out out"] {
        let sandbox = released_folder();
        let old = sandbox.table("out/results.parquet");
        let parts = sandbox.files("out/store/parts");
        sandbox.ok(command);
        let new = sandbox.table("out/results.parquet");
        new.assert_keeps(&old);
        let shares = old.numbers("mean_dist").into_iter().zip(old.numbers("measured_fraction"));
        let costs: Vec<_> = shares.map(|(distance, share)| distance * share + 25.0 * (1.0 - share)).collect();
        assert_eq!(new.numbers("cost"), costs);
        assert_eq!(new.optional("cost_se"), [None; 8]);
        assert_eq!(new.footer()["lacking"], json!({ "cost_se": 8 }));
        assert_eq!(sandbox.files("out/store/parts"), parts);
        assert!(sandbox.files("out").iter().all(|path| !path.is_symlink()));
        assert_eq!(sandbox.json("verdict out")[0]["post_hoc"], false);
    }
}

#[test]
fn a_released_folder_that_cannot_be_written_opens_with_the_new_columns() {
    let sandbox = released_folder();
    let expected = released_folder().ok("stats out --metric cost").stdout;
    shell(&sandbox, &format!("cp '{WMSWEEP}' .; chmod -R a+rX,a-w .; chmod u+w .; mkdir -m 777 scratch"));
    let before = sandbox.files("out");
    let command = |arguments| exits(unprivileged(&sandbox, arguments).env("TMPDIR", sandbox.path("scratch")), 0);
    assert_eq!(command("stats out --metric cost").stdout, expected);
    for arguments in ["verdict out", "stats out --table episodes --metric mean_age", "verify out", "status out"] {
        command(arguments);
    }
    assert_eq!(sandbox.files("out"), before);
    assert!(sandbox.files("scratch").is_empty());
    shell(&sandbox, "chmod -R u+w out");
}

#[test]
fn a_released_folder_without_its_parts_keeps_its_tables() {
    let sandbox = released_folder();
    fs::remove_dir_all(sandbox.path("out/store/parts")).unwrap();
    assert_eq!(sandbox.json("verdict out")[0]["verdict"], "SUPPORTED");
}

#[test]
fn only_the_cells_that_lack_a_column_are_computed_again() {
    let sandbox = released_folder();
    let grown = "finished.toml --set period=[2,3,4]";
    sandbox.ok(&format!("run {grown} --out out")).says(&["to do: 0 models and 4 cells"]);
    assert_eq!(sandbox.table("out/results.parquet").footer()["lacking"], json!({ "cost_se": 8 }));
    assert_eq!(sandbox.json("verify out --sample 12")["recomputed"], 12);
    sandbox.fails("stats out --metric cost_se", 2, &["8 rows", "collect", "--recompute"]);

    sandbox.ok("collect out --recompute").says(&["computing 8 cells again"]);
    sandbox.ok(&format!("run {grown} --out fresh"));
    for table in ["results", "episodes", "by_age"] {
        assert!(
            sandbox.read(&format!("out/{table}.parquet")) == sandbox.read(&format!("fresh/{table}.parquet")),
            "{table}"
        );
    }
    sandbox.ok("collect out --recompute").says(&["computing 0 cells again"]);
    sandbox.ok("verify out --sample 12");
}

/// A list column without one of its rows' columns, and with `changed` in place of another.
fn without(lists: &ArrayRef, dropped: &str, changed: &str) -> ArrayRef {
    let (_, offsets, rows, _) = lists.as_list::<i32>().clone().into_parts();
    let mut batch = RecordBatch::from(rows.as_struct());
    batch.remove_column(batch.schema().index_of(dropped).unwrap());
    let batch = replaced(&batch, changed, Arc::new(Float64Array::from_value(7.0, batch.num_rows())));
    let rows: ArrayRef = Arc::new(StructArray::from(batch));
    Arc::new(ListArray::new(Arc::new(Field::new_list_field(rows.data_type().clone(), false)), offsets, rows, None))
}

/// On a back end whose bits vary, a cell that is computed again comes out a little differently. Here it does so a lot.
#[test]
fn computing_a_cell_again_changes_no_stored_value() {
    let sandbox = Sandbox::new();
    let fresh = sandbox.run(&format!("tables = ['episodes']\n{}", grid("estimator = 'hold'\nperiod = [2, 3]")), "out");
    let episodes = sandbox.table("out/episodes.parquet");
    rewrite_parts(&sandbox, |mut part| {
        part.remove_column(part.schema().index_of("max_dist").unwrap());
        let part = replaced(&part, "p95_dist", Arc::new(Float64Array::from_value(7.0, part.num_rows())));
        replaced(&part, "episodes", without(&part["episodes"], "mean_age", "est_mse"))
    });
    sandbox.ok("collect out");
    assert_eq!(sandbox.table("out/results.parquet").optional("max_dist"), [None; 2]);
    assert_eq!(sandbox.table("out/episodes.parquet").footer()["lacking"], json!({ "mean_age": 10 }));

    sandbox.ok("collect out --recompute");
    let rows = sandbox.table("out/results.parquet");
    assert_eq!(rows.numbers("max_dist"), fresh.numbers("max_dist"));
    assert_eq!(rows.numbers("p95_dist"), [7.0; 2]);
    let rows = sandbox.table("out/episodes.parquet");
    assert_eq!(rows.numbers("mean_age"), episodes.numbers("mean_age"));
    assert_eq!(rows.numbers("est_mse"), [7.0; 10]);
}
