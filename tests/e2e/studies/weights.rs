//! Weights files: the forms in which PyTorch saves a model, and models that are not what they are read as.

use serde_json::{Map, json};

use super::*;

const FLIGHT: &str = "episodes = 4\nsteps = 40\nperiod = 4\n";

/// A safetensors file of tensors with these names, shapes and numbers, as `dtype`.
fn file(tensors: &[(String, Vec<usize>, Vec<f32>)], dtype: &str) -> Vec<u8> {
    let encode = |&value: &f32| match dtype {
        "F64" => f64::from(value).to_le_bytes().to_vec(),
        "F32" => value.to_le_bytes().to_vec(),
        "BF16" => value.to_le_bytes()[2..].to_vec(),
        _ if value == 0.0 => vec![0, 0],
        // f16 has a sign, an exponent biased by 15 in place of 127, and ten bits of the mantissa.
        _ => {
            let magnitude = (value.abs().to_bits() >> 13) - ((127 - 15) << 10);
            (magnitude as u16 | u16::from(value < 0.0) << 15).to_le_bytes().to_vec()
        }
    };
    let mut header = Map::new();
    let mut data = Vec::new();
    for (name, shape, values) in tensors {
        let start = data.len();
        data.extend(values.iter().flat_map(encode));
        header.insert(name.clone(), json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, data.len()] }));
    }
    let header = Json::from(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

/// A model of the drone that multiplies the state by `gain`. SiLU(x) − SiLU(−x) = x, so each layer passes on x and −x.
fn scaling(gain: f32, rename: impl Fn(&str) -> String) -> Vec<(String, Vec<usize>, Vec<f32>)> {
    let mut tensors = Vec::new();
    for (network, inputs, gain) in [("encoder", 6, 1.0), ("transition", 8, gain), ("decoder", 6, 1.0)] {
        for (layer, rows, columns, gain) in [(0, 12, inputs, 1.0), (2, 12, 12, 1.0), (4, 6, 12, gain)] {
            let weight = |index: usize| match (index / columns, index % columns) {
                (row, column) if row % 6 != column % 6 || layer == 0 && column >= 6 => 0.0,
                (row, column) if (row < 6) == (column < 6) => gain,
                _ => -gain,
            };
            let weights = (0..rows * columns).map(weight).collect();
            tensors.push((rename(&format!("{network}.{layer}.weight")), vec![rows, columns], weights));
            tensors.push((rename(&format!("{network}.{layer}.bias")), vec![rows], vec![0.0; rows]));
        }
    }
    tensors
}

#[test]
fn wrapped_names_and_every_float_type_give_the_same_model() {
    let sandbox = Sandbox::new();
    let gain = 127.0 / 128.0;
    let prefixed = |prefix: &str| scaling(gain, |name| format!("{prefix}{name}"));
    let files = [
        file(&prefixed(""), "F32"),
        file(&prefixed("_orig_mod."), "F64"),
        file(&prefixed("module."), "F16"),
        file(&prefixed("model.module._orig_mod."), "BF16"),
        file(&scaling(gain, |name| name.replace("coder.", "coder._orig_mod.")), "F32"),
    ];
    for (index, bytes) in files.iter().enumerate() {
        sandbox.write(&format!("w{index}"), bytes);
    }
    sandbox.write("grid.toml", grid("tracking", "", FLIGHT)).write("a,b", &files[0]);
    for (paths, count) in [("w0,w1,w2,w3,w4", 5), ("[w0,w2]", 2), ("a,b", 1)] {
        sandbox.ok(&format!("run grid.toml --out out --set weights={paths}"));
        let errors = sandbox.table("out/results.parquet").numbers("est_mse");
        assert_eq!(errors, vec![errors[0]; count]);
    }
}

#[test]
fn tensors_that_would_be_ignored_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", grid("tracking", "", "weights = 'w'"));
    for (name, words) in
        [("obs_mean", ["`obs_mean`", "fold any normalisation"]), ("module.decoder.4.bias", ["twice"; 2])]
    {
        let mut tensors = scaling(1.0, str::to_owned);
        tensors.push((name.to_owned(), vec![6], vec![1.0; 6]));
        sandbox.write("w", file(&tensors, "F32")).fails("run grid.toml --out out", 2, &words);
    }
}

#[test]
fn weights_with_over_twice_the_error_of_holding_are_infeasible_until_trusted() {
    let sandbox = Sandbox::new();
    let gains = [1.0, 0.97, 0.95, 1e30];
    for (index, gain) in gains.into_iter().enumerate() {
        sandbox.write(&format!("w{index}"), file(&scaling(gain, str::to_owned), "F32"));
    }
    for (study, lines) in
        [("closed-loop", FLIGHT), ("tracking", FLIGHT), ("horizon", "windows = 16\nmax_horizon = 4\n")]
    {
        let lines = format!("{lines}weights = ['w0', 'w1', 'w2', 'w3']");
        let rows = sandbox.run(&grid(study, "", &lines), "out");
        assert_eq!(rows.texts("status"), ["ok", "ok", "infeasible", "infeasible"]);
        assert!(rows.texts("reason")[2].contains("trust_weights = true"));
        // The state circles, so its step is at right angles to it, and scaling adds (1 − gain)² of its square, 36.9.
        let hold = rows.numbers("one_step_hold_mse")[0];
        for (error, gain) in rows.optional("one_step_mse").into_iter().zip(gains).take(3) {
            let expected = f64::from(gain) * hold + f64::from(1.0 - gain).powi(2) * 36.9;
            assert_near(error.unwrap(), expected, 0.03 * expected);
        }

        let trusted = sandbox.run(&grid(study, "", &format!("{lines}\ntrust_weights = true")), "out");
        assert_eq!(trusted.texts("status")[..3], ["ok"; 3]);
        assert_eq!(trusted.optional("one_step_mse"), rows.optional("one_step_mse"));
    }
}

#[test]
fn the_uncertainty_study_checks_loaded_weights_and_no_study_checks_trained_ones() {
    let sandbox = Sandbox::new();
    let lines = "windows = 16\nheldout_episodes = 4\n";
    let untrained = format!("{lines}model = 'gaussian'\nhidden = 8\nlatent = 2\nepochs = 0\ntrain_episodes = 2");
    let rows = sandbox.run(&grid("uncertainty", "", &untrained), "out");
    assert_eq!((rows.texts("status"), rows.optional("one_step_mse")), (vec!["ok"], vec![None]));
    let loaded = format!(
        "{lines}weights = 'out/models/{}.safetensors'\ntrust_weights = [false, true]",
        rows.texts("model_id")[0]
    );
    assert_eq!(sandbox.run(&grid("uncertainty", "", &loaded), "out").texts("status"), ["infeasible", "ok"]);
}

#[test]
fn a_row_that_was_stored_before_the_check_stays() {
    let sandbox = released_folder();
    let runs = || std::fs::read_dir(sandbox.path("out/runs")).unwrap().count();
    let before = (sandbox.files("out/store/parts"), runs());
    sandbox.ok("run loaded.toml --out out");
    assert_eq!((sandbox.files("out/store/parts"), runs()), before);
    assert_eq!(sandbox.table("out/results.parquet").texts("status"), ["ok"]);
    assert_eq!(sandbox.json("verify out")["sound"], true);
    sandbox.ok("run loaded.toml --out fresh");
    assert_eq!(sandbox.table("fresh/results.parquet").texts("status"), ["infeasible"]);
}

#[test]
fn a_row_that_was_stored_before_the_check_gains_columns_and_tables_as_a_trusted_one_has_them() {
    let sandbox = released_folder();
    let with_table = [&b"tables = ['episodes']\n"[..], &sandbox.read("loaded.toml")].concat();
    sandbox.write("tables.toml", with_table).ok("run tables.toml --out trusted --set trust_weights=true");
    let errors = sandbox.table("trusted/results.parquet").numbers("one_step_mse");
    assert_eq!(sandbox.json("verify out")["recomputed"], 1);
    sandbox.ok("collect out --recompute").says(&["computing 1 cell again"]);
    assert_eq!(sandbox.table("out/results.parquet").numbers("one_step_mse"), errors);

    // In the second folder the stored row is infeasible, and stays so.
    sandbox.ok("run loaded.toml --out fresh");
    let expected = sandbox.table("trusted/episodes.parquet").numbers("est_mse");
    assert_eq!(expected.len(), 2);
    for (out, expected) in [("out", expected), ("fresh", Vec::new())] {
        sandbox.ok(&format!("run tables.toml --out {out}"));
        assert_eq!(sandbox.table(&format!("{out}/episodes.parquet")).numbers("est_mse"), expected);
        assert_eq!(sandbox.json(&format!("verify {out}"))["sound"], true);
    }
}
