//! `precision = "int16"` against f32.

use crate::common::{Rows, Sandbox};

const BRIEF: &str = "hidden = 40\nlatent = 18\ntrain_episodes = 30\nepisode_steps = 200\nepochs = 10\nlr = 0.003\n";

/// The values of `metric` under f32, then under int16.
fn sides(rows: &Rows, metric: &str) -> [Vec<f64>; 2] {
    let pairs = || rows.texts("precision").into_iter().zip(rows.numbers(metric));
    ["f32", "int16"].map(|side| pairs().filter(|pair| pair.0 == side).map(|pair| pair.1).collect())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[test]
fn each_precision_has_its_own_models_and_rows_which_nearly_agree() {
    let sandbox = Sandbox::new();
    let grid = |model: &str| format!("study = 'tracking'\n[grid]\nprecision = ['f32', 'int16']\nperiod = 4\n{model}");
    let trained = sandbox.run(&grid(BRIEF), "out");
    let models = trained.texts("model_id");
    assert_ne!(models[0], models[1]);
    let shared = sandbox.run(&grid(&format!("weights = 'out/models/{}.safetensors'", models[1])), "out");
    for (rows, metric, limit) in [(&trained, "val_loss", 0.05), (&shared, "est_mse", 0.01)] {
        let [exact, rounded] = sides(rows, metric).map(|values| values[0]);
        assert!(exact != rounded && (rounded / exact - 1.0).abs() < limit, "{metric}: {exact} and {rounded}");
    }
    assert_eq!(sides(&shared, "est_mse")[1], sides(&trained, "est_mse")[1], "a model's file flies as the model did");

    let steps = sandbox.json(&format!("trace out {}", shared.texts("cell_id")[1]));
    assert_ne!(steps, sandbox.json(&format!("trace out {}", shared.texts("cell_id")[0])));
    sandbox.ok("verify out");
}

#[test]
fn the_torch_back_end_refuses_it() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "study = 'closed-loop'\n[grid]\nprecision = 'int16'");
    sandbox.fails("run grid.toml --out out --backend torch", 2, &["int16", "cpu back end"]);
}

#[test]
#[ignore = "trains twenty default models, which takes minutes"]
fn full_size_int16_is_no_worse() {
    let sandbox = Sandbox::new();
    let out = std::env::var("WMSWEEP_TEST_STORE").unwrap_or_else(|_| sandbox.path("out").display().to_string());
    let head = "study = 'closed-loop'\n[grid]\nprecision = ['f32', 'int16']\n";
    let rows = sandbox.run(&format!("{head}seed = {{ from = 0, to = 9 }}\nperiod = 8\nepisodes = 400"), &out);
    for metric in ["val_loss", "est_mse", "mean_dist_tail"] {
        let [exact, rounded] = sides(&rows, metric);
        let logs: Vec<f64> = exact.iter().zip(&rounded).map(|(exact, rounded)| (rounded / exact).ln()).collect();
        let mean = logs.iter().sum::<f64>() / 10.0;
        let se = (logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / 90.0).sqrt();
        let [low, ratio, high] = [-2.262, 0.0, 2.262].map(|t| (mean + t * se).exp());
        println!("{metric}: int16 over f32 is {ratio:.3} ({low:.3} to {high:.3}) over 10 seeds");
        assert!(low <= 1.0, "{metric}");
    }

    let links =
        "per = [0.1, 0.3, 0.5]\nburst_len = ['iid', 2.5, 4]\nbits = [6, 8]\nperiod = [1, 2, 4, 8]\nepisodes = 256";
    let weights = format!("{out}/models/{}.safetensors", rows.texts("model_id")[0]);
    let rows = sandbox.run(&format!("{head}weights = '{weights}'\n{links}"), &out);
    for metric in ["est_mse", "mean_dist", "mean_dist_tail"] {
        let ([exact, rounded], [errors, _]) = (sides(&rows, metric), sides(&rows, &format!("{metric}_se")));
        let shift = median((0..exact.len()).map(|i| (rounded[i] - exact[i]).abs() / errors[i]).collect());
        println!("{metric}: with the same weights, the median shift is {shift:.3} standard errors");
        assert!(shift < 0.25, "{metric}");
    }
}
