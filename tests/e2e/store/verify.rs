//! `verify` looks at every value that it recomputes, and at every file that the rows rest on.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, StructArray};
use arrow::datatypes::DataType;

use super::*;

/// Values of a column's type that no cell has all through.
fn wrong(column: &ArrayRef) -> ArrayRef {
    let rows = column.len();
    match column.data_type() {
        DataType::Float64 => Arc::new(Float64Array::from_value(-7.0, rows)),
        DataType::Int64 => Arc::new(Int64Array::from_value(-7, rows)),
        DataType::Boolean => {
            Arc::new(column.as_boolean().iter().map(|flag| Some(flag != Some(true))).collect::<BooleanArray>())
        }
        _ => Arc::new(StringArray::new_repeated("wrong", rows)),
    }
}

#[test]
fn a_wrong_value_in_any_column_of_any_table_is_found() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("tables = ['by_age']\n{}", grid("estimator = 'hold'\nperiod = 2")), "out");
    let part = sandbox.table(sandbox.files("out/store/parts")[0].to_str().unwrap()).0;
    let is_found = |column: &str, values: ArrayRef, words: &str| {
        rewrite_parts(&sandbox, |_| replaced(&part, column, Arc::clone(&values)));
        sandbox.fails("verify out", 1, &[words]);
    };
    for field in part.schema().fields().iter().filter(|field| !["cell_id", "by_age"].contains(&field.name().as_str())) {
        is_found(field.name(), wrong(&part[field.name().as_str()]), &format!("differs in `{}`", field.name()));
    }
    let (item, offsets, ages, _) = part["by_age"].as_list::<i32>().clone().into_parts();
    let ages = RecordBatch::from(ages.as_struct());
    for field in ages.schema().fields() {
        let rows = StructArray::from(replaced(&ages, field.name(), wrong(&ages[field.name().as_str()])));
        let lists = ListArray::new(Arc::clone(&item), offsets.clone(), Arc::new(rows), None);
        is_found("by_age", Arc::new(lists), &format!("differs in `{}` of `by_age`", field.name()));
    }
    rewrite_parts(&sandbox, |_| part.clone());
    let values = part.num_columns() - 2 + ages.num_columns() * ages.num_rows();
    assert_eq!(sandbox.json("verify out")["values_compared"], values);
}

#[test]
fn a_lost_agent_is_named_and_trained_again() {
    let agent = "env = 'cartpole'\nbehaviour = 'ppo'\nppo_steps = 2048\nepisodes = 2";
    let taught = "heldout_behaviour = 'random'\nhidden = 8\nlatent = 4\ntrain_episodes = 10\nepochs = 1\nsteps = 10";
    for (study, more) in [("policy", ""), ("tracking", taught)] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("study = '{study}'\n[grid]\n{agent}\n{more}"), "out");
        let path = sandbox.files("out/agents").remove(0);
        let bytes = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        let printed = sandbox.fails("verify out", 1, &["lacks 1 agent", "wmsweep run"]);
        assert!(printed.stdout.contains(path.file_name().unwrap().to_str().unwrap()) && !path.exists());
        sandbox.ok("run grid.toml --out out");
        assert_eq!(fs::read(&path).unwrap(), bytes);
        sandbox.ok("verify out");
    }
}

#[test]
fn lost_parts_and_damaged_records_are_not_sound() {
    for (harm, words) in [
        ("rm -r out/store/parts/*", "lacks 1 cell"),
        ("echo >> out/store/losses/$(ls out/store/losses)", "1 damaged file"),
        ("truncate -s 9 out/store/gates/*/*", "1 damaged file"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("tables = ['training']\n{}{GATE}", grid("")), "out");
        shell(&sandbox, harm);
        sandbox.fails("verify out", 1, &[words]);
        sandbox.ok("run grid.toml --out out");
        sandbox.ok("verify out");
    }
}
