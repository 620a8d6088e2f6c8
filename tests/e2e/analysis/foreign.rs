//! Other programs' tables: folders of Parquet, JSON, stacked headers, their words for failure, and extreme sizes.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use serde_json::json;
use wmsweep_analysis::parquet_bytes;

use super::{assert_rows, table, with_table};
use crate::common::Sandbox;

/// A Parquet file of two seeds.
fn part(metric: &str, values: [f64; 2]) -> Vec<u8> {
    let seeds: ArrayRef = Arc::new(Int64Array::from(vec![0, 1]));
    let values: ArrayRef = Arc::new(Float64Array::from(values.to_vec()));
    parquet_bytes(&RecordBatch::try_from_iter([("seed", seeds), (metric, values)]).unwrap(), "other").unwrap()
}

#[test]
fn a_partitioned_folder_is_one_table() {
    let sandbox = Sandbox::new();
    sandbox.write("t/lr=0.5/net=a%2Fb/part-0.parquet", part("y", [1.0, 3.0]));
    sandbox.write("t/lr=10/net=a%2Fb/part-0.parquet", part("y", [5.0, 7.0]));
    sandbox.write("t/lr=2/net=__HIVE_DEFAULT_PARTITION__/000000_0", part("y", [2.0, 6.0]));
    sandbox.write("t/_SUCCESS", "").write("t/lr=10/net=a%2Fb/.part-0.parquet.crc", "PAR1");
    let rows = json!([
        {"lr": 0.5, "net": "a/b", "mean": 2}, {"lr": 2, "net": null, "mean": 4}, {"lr": 10, "net": "a/b", "mean": 6}
    ]);
    assert_rows(&sandbox.json("stats t --metric y --by lr,net"), &rows);

    sandbox.write("t/lr=3/net=c/part-0.parquet", part("z", [0.0, 0.0]));
    sandbox.fails("stats t --metric y", 2, &["lr=3/net=c/part-0.parquet have different columns"]);
    sandbox.write("t/lr=3/net=c/part-0.parquet", "");
    sandbox.fails("stats t --metric y", 2, &["not a whole Parquet file"]);
}

#[test]
fn json_lines_and_arrays_are_tables() {
    let records = [
        r#"{"seed": 0, "config": {"net": "NaN \"a\", b"}, "y": 1}"#,
        r#"{"y": 2.5, "seed": 1, "config": {"net": "NaN \"a\", b"}}"#,
        r#"{"seed": 2, "config": {"net": "NaN \"a\", b"}, "y": NaN}"#,
        r#"{"seed": 3, "config": {"net": "NaN \"a\", b"}}"#,
    ];
    for text in [records.join("\r\n\n"), format!("\u{feff}[\n  {}]", records.join(","))] {
        let rows = json!([{"config.net": "NaN \"a\", b", "mean": 1.75, "missing": 2}]);
        assert_rows(&with_table(&text).json("stats t.csv --metric y --by config.net"), &rows);
    }
    with_table(&format!("{}\n{{\"seed\": 1,", records[0])).fails("stats t.csv --metric y", 2, &["JSON", "line 2"]);
    with_table(&format!("# runs\n{}", records[0])).fails("stats t.csv --metric y", 2, &["JSON", "line 1"]);
}

#[test]
fn a_header_of_several_lines_is_named_as_the_cause() {
    let stacked = [
        ",,y,y\n,,mean,max\nseed,lr,,\n0,0.1,1.5,2.5\n1,0.1,1.5,2.5\n",
        ",,y,y\n,,mean,max\nseed,net,,\n0,a,1.5,2.5\n1,a,1.5,2.5\n",
        ",y,z\n,mean,mean\nseed,,\n0,1.5,2.5\n1,1.5,2.5\n",
        "seed,lr,y,y\n,,mean,max\n0,0.1,1.5,2.5\n",
    ];
    for text in stacked {
        with_table(text).fails("stats t.csv --metric y", 2, &["header takes several lines"]);
    }
    with_table("0,0.1,1.5\n1,0.1,2.5\n").fails("stats t.csv --metric y", 2, &["add a header line"]);
}

#[test]
fn a_run_that_crashed_is_left_out_and_counted() {
    for (column, good, bad) in [("State", "finished", "crashed"), ("status", "FINISHED", "KILLED")] {
        let sandbox = with_table(&table(&format!("lr,y,{column}"), 3, &[1.0, 2.0], |seed, lr| match seed + lr {
            4.0 => format!("{lr},99,{bad}"),
            y => format!("{lr},{},{good}", y + 0.25 * seed),
        }));
        let rows = json!([{"lr": 1, "mean": 2.25, "not_ok": 0}, {"lr": 2, "mean": 2.625, "not_ok": 1}]);
        assert_rows(&sandbox.json("stats t.csv --metric y"), &rows);
        sandbox.ok("stats t.csv --metric y --format csv").says(&[&format!("1 {bad}")]);
    }
    let gaits = with_table("seed,state,y\n0,running,1\n0,walking,2\n");
    assert_rows(&gaits.json("stats t.csv --metric y --by state"), &json!([{"mean": 1}, {"mean": 2}]));
}

#[test]
fn statistics_do_not_depend_on_the_scale() {
    for exponent in [-300, -170, -90, 0, 80, 170, 307] {
        let rows = [(1, 2), (2, 1), (3, 4), (4, 3), (9, 9)].map(|(x, y)| format!("{x},{x}e{exponent},{y}e{exponent}"));
        let sandbox = with_table(&format!("seed,x,y\n{}", rows.join("\n")));
        // Both have mean 3.8 and a sum of squares of 38.8 about it, and their products sum to 36.8.
        let correlation = sandbox.json("correlate t.csv --x x --y y --across-seeds --by none");
        assert_rows(&correlation, &json!([{"pearson": 36.8 / 38.8}]));
        assert_rows(&sandbox.json("stats t.csv --metric x --by none"), &json!([{"cv": 9.7_f64.sqrt() / 3.8}]));
    }
}

#[test]
fn the_parameter_of_a_wide_table_is_found_among_thousands_of_columns() {
    let header: Vec<String> = (0..3000).map(|column| format!("m{column}")).collect();
    let sandbox = with_table(&table(&format!("{},lr", header.join(",")), 4, &[0.5, 1.5], |seed, lr| {
        format!("{}{lr}", format!("{},", (seed + 0.5 + lr) % 4.0).repeat(header.len()))
    }));
    assert_rows(
        &sandbox.json("stats t.csv --metric M2999+lr"),
        &json!([{"lr": 0.5, "mean": 2}, {"lr": 1.5, "mean": 3}]),
    );
}
