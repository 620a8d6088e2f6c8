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

#[test]
fn processes_that_would_each_do_all_the_work_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "study = 'link'\n[grid]\nperiod = [1, 2]");
    let mut cases = vec![
        ("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=1", "srun started 4 tasks without MPI"),
        ("SLURM_ARRAY_TASK_COUNT=2 SLURM_ARRAY_TASK_ID=0", "add --slurm-array"),
    ];
    // A build with MPI would start it, which only the cluster tests may do.
    if !cfg!(feature = "mpi") {
        let launches = [
            "SLURM_STEP_NUM_TASKS=1 PMI_SIZE=4 PMI_RANK=1",
            "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=1 PMIX_NAMESPACE=prterun-node-7@1",
            "SLURM_STEP_NUM_TASKS=4 PMIX_RANK=1 SLURM_PROCID=1 SLURM_PTY_PORT=1",
            "SLURM_STEP_NUM_TASKS=2 PMI_SIZE=2 PMI_RANK=0 MPI_LOCALNRANKS=2 SLURM_PTY_PORT=1",
            "MPI_LOCALNRANKS=2 PMI_ID=0",
        ];
        cases.extend(launches.map(|variables| (variables, "built without MPI")));
    }
    for (variables, advice) in cases {
        let run = |flags: &str, status| {
            let variables = variables.split(' ').filter_map(|variable| variable.split_once('='));
            exits(sandbox.command(&format!("run grid.toml --out out {flags}")).envs(variables), status)
        };
        run("", 2).says(&[advice, "--alone"]);
        assert!(!sandbox.path("out").exists());
        run("--alone", 0);
        assert_eq!(sandbox.table("out/results.parquet").len(), 2);
        std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}

/// Whatever the limit, a cell is either computed or refused.
#[test]
fn a_limit_on_the_address_space_refuses_a_cell_before_it_aborts() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "study = 'closed-loop'\n[grid]\nestimator = 'hold'\nsteps = 1\nwarmup_steps = 0");
    let run = |limit: &str, episodes: usize| {
        let line = format!(
            "ulimit {limit}; exec $0 run grid.toml --threads 500 --set 'period=[1, 2]' --set episodes={episodes}"
        );
        let output = sandbox.program("bash").args(["-c", &line, crate::common::WMSWEEP]).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(
            output.status.success() || output.status.code() == Some(2) && log.contains("of memory"),
            "{line}\n{log}"
        );
        output.status.success()
    };
    assert!(!run("-v 1000000", 3_000_000));
    for limit in ["-v 300000", "-d 200000"] {
        // From too many episodes down to the first number that is let through.
        let computed = (1..=16).rev().find(|step| run(limit, 50_000 * step));
        assert!(matches!(computed, Some(2..16)), "{limit}: {computed:?}");
    }
}

#[test]
fn a_grid_beyond_a_limit_on_the_address_space_names_the_limit() {
    let sandbox = Sandbox::new();
    let grid = "study = 'link'\n[grid]\nperiod = { from = 1, to = 10000 }\nper = { from = 0, to = 0.9, points = 9000 }";
    let mut plan = sandbox.program("bash");
    plan.args(["-c", "ulimit -v 300000; exec $0 plan grid.toml", crate::common::WMSWEEP]);
    sandbox.write("grid.toml", grid);
    exits(&mut plan, 2).says(&["90,000,000 cells", "`ulimit"]);
    // How many cells exclusions leave is not known in advance.
    sandbox.write("grid.toml", format!("{grid}\n[[exclude]]\nperiod = 1"));
    exits(&mut plan, 1).says(&["more memory than `ulimit -v`"]);
}
