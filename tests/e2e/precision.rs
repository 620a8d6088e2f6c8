//! `precision = "int16"` against f32.

use crate::common::{Rows, Sandbox, project};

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
fn both_precisions_use_one_model_and_nearly_agree() {
    let sandbox = Sandbox::new();
    let rows =
        sandbox.run(&format!("study = 'tracking'\n[grid]\nprecision = ['f32', 'int16']\nperiod = 4\n{BRIEF}"), "out");
    let models = rows.texts("model_id");
    let cells = rows.texts("cell_id");
    assert!(models[0] == models[1] && cells[0] != cells[1]);
    let [exact, rounded] = sides(&rows, "est_mse").map(|values| values[0]);
    assert!(exact != rounded && (rounded / exact - 1.0).abs() < 0.01, "{exact} and {rounded}");
    assert_ne!(sandbox.json(&format!("trace out {}", cells[0])), sandbox.json(&format!("trace out {}", cells[1])));
    sandbox.ok("verify out");
}

#[test]
fn the_torch_back_end_refuses_it() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "study = 'closed-loop'\n[grid]\nprecision = 'int16'");
    sandbox.fails("run grid.toml --out out --backend torch", 2, &["int16", "cpu back end"]);
}

#[test]
#[ignore = "trains a default model, which takes half a minute"]
fn full_size_int16_shifts_metrics_by_little_of_their_errors() {
    let grid = std::fs::read_to_string(project("benches/loop.toml")).unwrap();
    let rows = Sandbox::new().run(&format!("{grid}precision = ['f32', 'int16']"), "out");
    for metric in ["est_mse", "mean_dist", "mean_dist_tail"] {
        let ([exact, rounded], [errors, _]) = (sides(&rows, metric), sides(&rows, &format!("{metric}_se")));
        let shift = median((0..exact.len()).map(|i| (rounded[i] - exact[i]).abs() / errors[i]).collect());
        println!("{metric}: the median shift is {shift:.3} standard errors");
        assert!(shift < 0.25, "{metric}");
    }
}

#[test]
fn a_cell_keeps_its_precision_beside_one_of_the_other() {
    let sandbox = Sandbox::new();
    let grid = |precision| {
        format!(
            "study = 'uncertainty'\nthreads = 1\n[grid]\nmodel = 'gaussian'\nwindows = 64\nprecision = {precision}\n{BRIEF}"
        )
    };
    let together = sandbox.run(&grid("['f32', 'int16']"), "together").numbers("raw_corr");
    assert_ne!(together[0], together[1]);
    assert_eq!(sandbox.run(&grid("'int16'"), "alone").numbers("raw_corr"), [together[1]]);
}
