//! A run stays within the memory that `plan` gives for it.

use super::*;

/// Runs `wmsweep`, and gives the most megabytes that it had resident when the kernel was last asked.
fn peak_megabytes(sandbox: &Sandbox, arguments: &str) -> f64 {
    let mut child = sandbox.command(arguments).stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak = kilobytes.map(|text| text.trim().parse::<f64>().unwrap() * 1024e-6).or(peak);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
    peak.unwrap()
}

#[track_caller]
fn assert_within_plan(sandbox: &Sandbox, settings: &str) {
    let arguments = format!("grid.toml --out out --threads 1 --log warn {settings}");
    let planned = sandbox.json(&format!("plan {arguments}"))["memory_mb"].as_f64().unwrap();
    let peak = peak_megabytes(sandbox, &format!("run {arguments}"));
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
