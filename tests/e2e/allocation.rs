//! What a job has been given: memory and GPUs, as Slurm's variables tell them.

use crate::common::{SMALL, Sandbox, exits, project};

#[test]
fn slurms_memory_counts_without_a_control_group() {
    let sandbox = Sandbox::new();
    sandbox.write("large.toml", format!("{SMALL}estimator = 'hold'\nepisodes = 2000000"));
    for given in [
        &[("SLURM_MEM_PER_NODE", "600")][..],
        &[("SLURM_MEM_PER_CPU", "200"), ("SLURM_CPUS_ON_NODE", "3")],
        &[("SLURM_MEM_PER_GPU", "300"), ("SLURM_GPUS_ON_NODE", "2")],
    ] {
        exits(sandbox.command("run large.toml").envs(given.iter().copied()), 2).says(&["has 629.15 MB"]);
    }
    let mut run =
        sandbox.write("small.toml", format!("{SMALL}estimator = 'hold'")).command("run small.toml --threads 4");
    exits(run.env("SLURM_MEM_PER_NODE", "60"), 0).says(&["holds only 2 tasks"]);
    assert!(!exits(run.env("SLURM_MEM_PER_NODE", "0"), 0).stderr.contains("holds only"));
}

#[test]
fn the_job_scripts_gpu_yields_to_any_choice_and_an_idle_one_is_named() {
    let sandbox = Sandbox::new();
    let job = |top: &str, flags: &str, gpus: &str, status| {
        let mut script =
            sandbox.write("grid.toml", format!("{top}\nstudy = 'link'")).program(project("slurm/sweep.sh"));
        script.args(["grid.toml", "out"]).args(flags.split_whitespace()).env("WMSWEEP", crate::common::WMSWEEP);
        exits(script.env("SLURM_GPUS_ON_NODE", gpus).env("CUDA_VISIBLE_DEVICES", ""), status)
    };
    // The card is not there, so a job that takes it fails.
    assert!(!job("", "", "1", 2).stderr.contains("idle"));
    job("", "", "4", 2).says(&["4 GPUs", "leaves 3 idle", "as many tasks as GPUs"]);
    job("backend = 'torch'", "", "1", 2);
    for (top, flags) in [("backend = 'cpu'", ""), ("device = 'cpu'", ""), ("", "--backend cpu"), ("", "--device cpu")] {
        job(top, flags, "1", 0).says(&["1 GPU", "leaves 1 idle"]);
    }
}

#[test]
fn a_login_node_without_a_card_plans_a_gpu_job() {
    let sandbox = Sandbox::new();
    let mut plan = sandbox.command("plan --device cuda --format json");
    let printed = exits(plan.arg(project("grids/sweep.toml")).env("CUDA_VISIBLE_DEVICES", ""), 0);
    printed.says(&["assumed card"]);
    let plan: serde_json::Value = serde_json::from_str(&printed.stdout).unwrap();
    let line = plan["sbatch"].as_str().unwrap();
    assert!(
        line.contains("--gpus=1") && line.ends_with("--device cuda") && plan["gpu_hours"].as_f64() > Some(0.0),
        "{plan}"
    );
}

#[test]
fn a_cell_too_long_to_lose_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "study = 'closed-loop'\n[grid]\nperiod = 8\nepisodes = [100, 1000000]");
    sandbox.ok("plan grid.toml").says(&["one cell (episodes=1000000)", "starts afresh"]);
    assert!(!sandbox.ok("plan grid.toml --set episodes=100").stderr.contains("afresh"));
}
