//! `validate` against altered outputs and inputs.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch};
use sha2::{Digest, Sha256};

use super::*;

const VALIDATE: &str = "validator validate synthetic/config.toml --out out";

fn finished() -> Sandbox {
    let sandbox = scenes();
    sandbox.ok(&format!("validator all {CONFIG} --out out"));
    sandbox
}

#[test]
fn any_altered_or_missing_output_is_named() {
    let sandbox = finished();
    let files = sandbox.files("out");
    assert_eq!(files.len(), 11);
    for path in files {
        let name = path.file_name().unwrap().to_str().unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        for altered in [flipped, [&bytes[..], b"\n"].concat()] {
            std::fs::write(&path, altered).unwrap();
            sandbox.fails(VALIDATE, 1, &["NOT_EVALUABLE", name]);
        }
        std::fs::remove_file(&path).unwrap();
        if name != "validation.json" {
            sandbox.fails(VALIDATE, 1, &[name]);
        }
        std::fs::write(&path, bytes).unwrap();
    }
    sandbox.ok(VALIDATE);
    assert!(!sandbox.path("out/not_evaluable.json").exists());
    repaint(&sandbox, &image(1, 3, "truth.png"), |_| 0);
    sandbox.fails(VALIDATE, 1, &["inputs.parquet", "truth_sha256"]);
}

/// Changes a stage's record, and makes all its hashes right again.
fn reseal(sandbox: &Sandbox, name: &str, change: impl FnOnce(&mut Json)) {
    let hash = |bytes: &[u8]| Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut record = stored(sandbox, name);
    change(&mut record);
    for (file, entry) in record["files"].as_object_mut().unwrap() {
        entry["sha256"] = hash(&sandbox.read(&format!("out/{file}"))).into();
    }
    record.as_object_mut().unwrap().shift_remove("sha256");
    record["sha256"] = hash(format!("{record:#}\n").as_bytes()).into();
    record.sort_all_objects();
    sandbox.write(name, format!("{record:#}\n"));
}

fn set_column(sandbox: &Sandbox, file: &str, name: &str) {
    let table = sandbox.table(file).0;
    let others = table.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(table.columns().to_vec());
    let column: ArrayRef = Arc::new(Float64Array::from(vec![0.5; table.num_rows()]));
    let batch = RecordBatch::try_from_iter(others.filter(|(other, _)| *other != name).chain([(name, column)])).unwrap();
    sandbox.write(file, wmsweep_analysis::parquet_bytes(&batch, "validator").unwrap());
}

#[test]
fn changes_with_matching_hashes_are_found_by_computing_again() {
    let sandbox = finished();
    // From the last stage to the first, since the earliest fault is the one named.
    reseal(&sandbox, "out/benchmark/report.json", |record| record["verdict"] = "FINE".into());
    sandbox.fails(VALIDATE, 1, &["report.json", "/verdict"]);

    set_column(&sandbox, "out/evaluation/held_out_predictions.parquet", "p");
    reseal(&sandbox, "out/evaluation/result.json", |_| ());
    sandbox.fails(VALIDATE, 1, &["held_out_predictions.parquet", "`p` in row 1"]);

    let mut models = stored(&sandbox, "out/evaluation/fold_models.json");
    models["folds"][1]["candidates"][4]["values"][0] = 0.123.into();
    sandbox.write("out/evaluation/fold_models.json", models.to_string());
    reseal(&sandbox, "out/evaluation/result.json", |_| ());
    sandbox.fails(VALIDATE, 1, &["fold_models.json", "/folds/1/candidates/4/values/0"]);

    set_column(&sandbox, "out/prepared/component_table.parquet", "next_frame_iou");
    reseal(&sandbox, "out/prepared/prepare_receipt.json", |_| ());
    sandbox.fails(VALIDATE, 1, &["component_table.parquet", "`next_frame_iou` is forbidden"]);
}
