//! A column means what its table's footer says, and nothing by its name alone.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::{Value as Json, json};

use super::{assert_rows, table, with_table};
use crate::common::{Sandbox, project};
use crate::plants::{SCALAR, grid, with_plant};

/// Writes six seeds at `burst_len` 0 and 1, under column names that the built-in studies also have.
fn write_namesakes(sandbox: &Sandbox, name: &str, conventions: Option<Json>) {
    let column = |value: fn(f64, f64) -> f64| {
        Arc::new((0..12).map(|row| value((row / 2).into(), (row % 2).into())).collect::<Float64Array>()) as ArrayRef
    };
    let policies: StringArray = (0..12).map(|row| Some(["a", "b"][row % 2])).collect();
    let columns = [
        ("seed", column(|seed, _| seed)),
        ("T", column(|_, _| 5.0)),
        ("burst_len", column(|_, side| side)),
        ("policy", Arc::new(policies) as ArrayRef),
        ("horizon", column(|_, side| 1.0 + side)),
        ("attempt_rate", column(|_, side| 1.0 + side)),
        ("measured_fraction", column(|_, side| 1.0 - side / 2.0)),
        ("score", column(|seed, side| 10.0 + seed - side)),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let parameters = ["seed", "T", "burst_len", "policy"];
    let footer = json!({"study": "mine", "parameters": parameters, "conventions": conventions});
    let footer = KeyValue::new("wmsweep".to_owned(), footer.to_string());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![footer])).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    sandbox.write(name, writer.into_inner().unwrap());
}

#[test]
fn a_study_that_declares_nothing_gets_no_conventions_even_through_chains() {
    let sandbox = Sandbox::new();
    write_namesakes(&sandbox, "t.parquet", Some(json!({})));
    let compared = sandbox.json("compare t.parquet --metric score --between policy=a,b --by none");
    assert_rows(&compared, &json!([{"lower": 6, "withheld": 0}]));
    let fitted = sandbox.json("fit t.parquet --y horizon --x attempt_rate --by none");
    assert_rows(&fitted, &json!([{"exponent": 1, "clamped": 0}]));
    assert!(!sandbox.ok("best t.parquet --metric horizon --over policy --by none").stdout.contains("--highest"));

    sandbox.ok("stats t.parquet --metric score --by T,burst_len --per-seed seeds.parquet");
    for table in ["t.parquet", "seeds.parquet", "seeds.parquet --join t.parquet"] {
        let stats = format!("stats {table} --metric score --by burst_len");
        assert!(!sandbox.ok(&stats).stdout.contains("iid"));
        sandbox.fails(&format!("{stats} --where burst_len=iid"), 2, &["no row has"]);
        sandbox.fails(&format!("{stats} --where L=0"), 2, &["no column `L`"]);
        sandbox.fails(&format!("{stats} --where period=5"), 2, &["no column `period`"]);
    }
}

#[test]
fn a_footer_without_conventions_gets_those_of_the_built_in_studies() {
    let sandbox = Sandbox::new();
    write_namesakes(&sandbox, "t.parquet", None);
    sandbox.fails("compare t.parquet --metric score --between policy=a,b --by none", 2, &["different budgets"]);
    let printed = sandbox.ok("stats t.parquet --metric score --by L --where period=5 --where L=iid");
    assert!(printed.stdout.contains("iid"));

    let released = project("tests/e2e/studies/released/out/runs/bursts-c36c109d6212/results.parquet");
    sandbox.write("old.parquet", std::fs::read(released).unwrap());
    let compared = sandbox.json("compare old.parquet --metric mean_age --between L=iid,8 --where T=3 --survivors");
    assert_rows(&compared, &json!([{"higher": 2}]));
    sandbox.fails("stats old.parquet --metric cost", 2, &["name its results folder"]);
}

#[test]
fn declared_roles_hold_under_any_names_and_survive_renaming() {
    let sandbox = Sandbox::new();
    let roles = json!([
        ["burst_len", {"alias": "k"}],
        ["burst_len", {"zero_label": "off"}],
        ["score", "higher_is_better"],
        ["score", {"of_a_later_version": 1}],
        ["score", "headline"],
    ]);
    write_namesakes(&sandbox, "t.parquet", Some(json!({"roles": roles})));
    sandbox.ok("stats t.parquet --metric score --by k --per-seed seeds.parquet --as points");
    let tables = [("t.parquet", "score"), ("seeds.parquet", "points"), ("t.parquet --join t.parquet", "joined_score")];
    for (table, metric) in tables {
        let best = format!("best {table} --metric {metric} --over k --where k=off,1 --by none");
        assert!(sandbox.ok(&best).stdout.contains("add --highest"), "{table}");
        assert!(sandbox.ok(&format!("{best} --highest")).stdout.contains("off"), "{table}");
    }
    sandbox.ok("report t.parquet");
    let page = String::from_utf8(sandbox.read("t.html")).unwrap();
    assert!(page.contains("score against") && !page.contains("horizon against"));
}

#[test]
fn a_copy_without_a_footer_may_spell_its_columns_otherwise() {
    let settings = ["iid", "\"2,5\"", "8"];
    let sandbox = with_table(&table("Burst_Len,T,error", 2, &settings, |_, burst| format!("{burst},4,1")));
    let rows = sandbox.json("stats t.csv --metric error --by L --where period=4 --where burst_len>iid");
    assert_rows(&rows, &json!([{"Burst_Len": 2.5}, {"Burst_Len": 8}]));
}

#[test]
fn a_plant_keeps_the_names_that_it_takes() {
    let plant = SCALAR.replace("gain", "T").replace("power", "coverage_of_u");
    let sandbox = with_plant(&plant.replace("[task]", "[task]\nends = 'abs(x) > 3'\nend_cost = 100"));
    let lines = "estimator = 'hold'\nseed = [0, 1]\nepisodes = 20\nwarmup_steps = 0\nsteps = 50\nT = [0.7, 0.8]\nperiod = [1, 2]";
    let rows = sandbox.run(&grid("closed-loop", lines), "out");
    let roles = &rows.footer()["conventions"]["roles"];
    assert!(roles.as_array().unwrap().contains(&json!(["per", {"alias": "PER"}])), "{roles}");

    let stats = "stats out --metric coverage_of_u --by T";
    assert_rows(&sandbox.json(stats), &json!([{"T": 0.7, "survivors_bound": "lower"}, {"T": 0.8}]));
    sandbox.ok(&format!("{stats} --per-seed gains.parquet"));
    sandbox.fails("stats gains.parquet --metric coverage_of_u --by period", 2, &["no column `period`"]);
    sandbox.ok("stats out --metric cost --by period --per-seed periods.parquet");
    sandbox.fails("stats periods.parquet --metric cost --by T", 2, &["no column `T`"]);
}

#[test]
fn a_parameter_that_another_switches_off_moves_with_that_one() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "study = 'link'\n[[arm]]\nper = 0.1\nburst_len = 'iid'\n[[arm]]\nper = [0.2, 0.3]\nburst_len = 4\n",
        "out",
    );
    sandbox.ok("report out");
    let page = String::from_utf8(sandbox.read("out/report.html")).unwrap();
    let row = page.split("</tr>").find(|row| row.contains(">channel_clock<") && row.contains("attempt, step")).unwrap();
    assert!(row.contains(">burst_len<") && !row.contains(">per<"), "{row}");
}
