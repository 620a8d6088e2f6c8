//! A run stays within the memory that `plan` gives for it.

use super::*;

#[track_caller]
fn assert_within_plan(sandbox: &Sandbox, settings: &str) {
    let arguments = format!("grid.toml --out out --threads 1 --log warn {settings}");
    let planned = sandbox.json(&format!("plan {arguments}"))["memory_mb"].as_f64().unwrap();
    let peak = sandbox.peak_megabytes(&format!("run {arguments}"));
    assert!(peak <= planned, "{peak} MB, where the plan has {planned}");
}

#[test]
fn cheap_cells_of_many_models_do_not_load_them_all_at_once() {
    let sandbox = Sandbox::new();
    let lines = "hidden = 512\nepochs = 0\ntrain_episodes = 1\nepisode_steps = 1\nheldout_episodes = 1\n\
        warmup_steps = 0\nsteps = 1\nepisodes = 1\nseed = { from = 1, to = 50 }";
    sandbox.run(&grid("closed-loop", "", lines), "out");
    assert_within_plan(&sandbox, "--set per=0.5");
    let files: Vec<_> = sandbox.files("out/models").iter().map(|path| path.display().to_string()).collect();
    assert_within_plan(&sandbox, &format!("--set seed=1 --set weights={}", files.join(",")));
}

#[test]
fn cheap_cells_with_long_curves_are_stored_a_few_at_a_time() {
    let sandbox = Sandbox::new();
    let lines = "estimator = 'hold'\nheldout_episodes = 1\nwarmup_steps = 0\nsteps = 5000\nmax_horizon = 5000\n\
        windows = 1\nthreshold = { from = 0.01, to = 1, points = 120 }";
    sandbox.write("grid.toml", grid("horizon", "'curves'", lines));
    assert_within_plan(&sandbox, "");
    assert_eq!(sandbox.files("out/store/parts").len(), 5, "600,000 rows, in parts of about 2¹⁷");
}
