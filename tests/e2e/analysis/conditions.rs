//! `--where`: ranges, logic, and columns and values with odd names.

use serde_json::json;

use super::{assert_rows, table, with_table};
use crate::common::{Sandbox, exits};

/// The last column tells which rows were kept.
const ROWS: [&str; 5] = ["0.1,age,1,0,1", "0.3,age,2,1,2", "0.5,a b,3,1,4", "0.7,timer,4,0,8", "0.9,timer,,0,16"];

fn sandbox() -> Sandbox {
    with_table(&table("per,rule,val/loss,pi,id", 1, &ROWS, |_, row| (*row).to_owned()))
}

#[test]
fn a_condition_keeps_the_rows_that_it_describes() {
    let cases: [(&str, &[u32]); 13] = [
        ("0.2<per<0.6", &[2, 4]),
        ("0.7 >= per > 0.3", &[4, 8]),
        ("per<0.2 or per>0.8", &[1, 16]),
        ("rule=timer and per<0.8", &[8]),
        ("per!=0.1 and rule!=timer", &[2, 4]),
        ("not (rule=age or rule=`a b`)", &[8, 16]),
        ("rule=a b,age", &[1, 2, 4]),
        ("val/loss>=2*pi+1", &[1, 4, 8]),
        ("val/loss=null", &[16]),
        ("1<`val/loss`<4", &[2, 4]),
        ("`val/loss`<2 or per>0.8", &[1, 16]),
        ("id=2*pi", &[2]),
        ("not pi", &[1, 8, 16]),
    ];
    let sandbox = sandbox();
    for (condition, ids) in cases {
        let mut command = sandbox.command("stats t.csv --metric id --by id --format json --where");
        let rows: serde_json::Value = serde_json::from_str(&exits(command.arg(condition), 0).stdout).unwrap();
        assert_rows(&rows, &ids.iter().map(|id| json!({"id": id})).collect());
    }
}

#[test]
fn a_condition_that_cannot_be_read_is_refused() {
    let cases = [
        ("per", "is not a condition"),
        ("per!=0.1 and ruel=age", "did you mean `rule`?"),
        ("rule!=age,timer and per<1", "a --where of its own"),
        ("per<normal()", "`normal` is a random draw"),
        ("per<0.5 & id>1", "logic is written `and`"),
    ];
    let sandbox = sandbox();
    for (condition, words) in cases {
        exits(sandbox.command("stats t.csv --metric id --by id --where").arg(condition), 2).says(&[words]);
    }
}

#[test]
fn a_gate_is_judged_on_the_range_that_it_names() {
    let sandbox = Sandbox::new();
    let gate = "[[gate]]\nname = \"low\"\nanalysis = \"stats\"\nmetric = \"per\"\nwhere = [\"0.2<per<0.6\"]\n\
        field = \"mean\"\nat_most = 0.15";
    sandbox.run(&format!("{}estimator = \"hold\"\nper = [0.1, 0.4, 0.8]\n{gate}", crate::common::SMALL), "out");
    assert_rows(&sandbox.json("verdict out"), &json!([{"verdict": "NOT_SUPPORTED", "value": 0.4, "rows": 1}]));
}
