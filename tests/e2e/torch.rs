//! The torch back end through the binary, on libtorch's CPU device.

use crate::common::{SMALL, Sandbox, exits, project};

#[test]
#[cfg(not(feature = "torch"))]
fn a_build_without_torch_says_how_to_get_one() {
    let sandbox = Sandbox::new();
    for flags in ["--backend torch", "--device cuda"] {
        sandbox.write("grid.toml", SMALL).fails(
            &format!("run grid.toml --out out {flags}"),
            2,
            &[if cfg!(feature = "mpi") { "`scripts/build-torch --features mpi`" } else { "`scripts/build-torch`" }],
        );
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
#[cfg(not(feature = "torch"))]
fn an_installed_program_says_how_to_install_another() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.write("grid.toml", SMALL).program("sh");
    shell.args(["-c", "mkdir bin && cp \"$0\" bin && bin/wmsweep run grid.toml --device cuda", crate::common::WMSWEEP]);
    exits(&mut shell, 2).says(&["scripts/build-torch install --locked --path ."]);
}

#[test]
fn the_build_script_hands_cargo_an_absolute_libtorch_and_both_features() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/torch/version.py", "__version__ = '2.11.0+cu130'");
    let mut shell = sandbox.write("bin/cargo", "#!/bin/sh\necho \"$LIBTORCH\" \"$@\"").program("sh");
    shell.args(["-c", "chmod +x bin/cargo && PATH=$PWD/bin:$PATH LIBTORCH=mine/torch \"$0\" --features mpi"]);
    let torch = sandbox.path("mine/torch").canonicalize().unwrap();
    assert_eq!(
        exits(shell.arg(project("scripts/build-torch")), 0).stdout,
        format!("{} build --features torch --release --features mpi\n", torch.display())
    );
}

#[cfg(feature = "torch")]
pub mod built {
    use rustix::process::{Signal, kill_process};

    use super::*;
    use crate::common::Rows;
    use crate::faults::{Watched, until};
    use crate::plants::{self, SCALAR, TINY_MODEL, UNFORCED, assert_estimates, decoupled, moments, with_plant};

    pub fn grid() -> String {
        format!(
            "{SMALL}seed = [0, 1, 2]\nepochs = 30\nepisodes = 200\nper = [0.1, 0.5]\nperiod = [1, 3]\nestimator = ['model', 'hold']"
        )
    }

    /// Under torch the last digits depend on what a cell was batched with, and a training amplifies them.
    #[track_caller]
    pub fn assert_agree(rows: &Rows, expected: &Rows) {
        assert_eq!(rows.texts("cell_id"), expected.texts("cell_id"));
        assert!(rows.texts("backend").iter().all(|backend| backend.starts_with("torch")));
        for metric in ["est_mse", "mean_dist", "mean_age"] {
            let errors = expected.numbers(&format!("{metric}_se"));
            for ((ours, theirs), se) in rows.numbers(metric).into_iter().zip(expected.numbers(metric)).zip(errors) {
                assert!((ours - theirs).abs() <= se, "{metric}: {ours} against {theirs} ± {se}");
            }
        }
    }

    pub fn undisturbed(sandbox: &Sandbox) -> Rows {
        sandbox.write("grid.toml", grid()).ok("run grid.toml --out whole --backend torch");
        sandbox.table("whole/results.parquet")
    }

    #[test]
    fn it_runs_with_no_library_path_and_keeps_its_rows_apart() {
        let sandbox = Sandbox::new();
        let on_cpu = sandbox.run(&grid(), "out");
        exits(sandbox.command("run grid.toml --out out --backend torch").env_remove("LD_LIBRARY_PATH"), 0);
        let on_torch = sandbox.table("out/results.parquet");
        assert!(on_torch.texts("cell_id").iter().all(|id| !on_cpu.texts("cell_id").contains(id)));
        assert_eq!(on_torch.numbers("mean_age"), on_cpu.numbers("mean_age"), "both take the same draws");
        sandbox.ok("verify out --sample 6");
    }

    #[test]
    fn a_users_plant_has_its_known_values_and_the_draws_of_the_cpu_back_end() {
        let links = "per = 0.2\nlink_warmup_steps = 20\nestimator = ['physics', 'model']";
        let cases = [
            (SCALAR.to_owned(), "closed-loop", 400, moments(1.2, 0.8, 0.2)),
            (UNFORCED.to_owned(), "tracking", 400, moments(0.9, 0.0, 0.2)),
            (decoupled(40), "closed-loop", 200, moments(1.2, 0.8, 0.2)),
        ];
        for (plant, study, episodes, expected) in cases {
            let sandbox = with_plant(&plant);
            let on_cpu =
                sandbox.run(&plants::grid(study, &format!("{TINY_MODEL}episodes = {episodes}\n{links}")), "cpu");
            sandbox.ok("run grid.toml --out torch --backend torch");
            let on_torch = sandbox.table("torch/results.parquet");
            assert_estimates(&on_torch, 0, "est_mse", expected.error);
            for metric in ["est_mse", "cost", "power"].into_iter().filter(|metric| on_cpu.has(metric)) {
                let [ours, theirs] = [&on_torch, &on_cpu].map(|rows| rows.optional(metric)[0].unwrap());
                assert!((ours / theirs - 1.0).abs() < 1e-4, "{metric}: {ours} against {theirs}");
            }
            let [ours, theirs] = [&on_torch, &on_cpu].map(|rows| rows.optional("val_loss")[1].unwrap());
            assert!((ours / theirs - 1.0).abs() < 1e-2, "val_loss: {ours} against {theirs}");
        }
    }

    #[test]
    fn a_users_plant_runs_in_the_other_studies() {
        let sandbox = with_plant(SCALAR);
        let model = format!("{TINY_MODEL}model = 'gaussian'\nwindows = 64");
        for (study, lines, metric) in [
            ("horizon", &*model, "first_nmse"),
            ("uncertainty", &*model, "residual_std"),
            ("policy", "", "mean_return"),
        ] {
            let theirs = sandbox.run(&plants::grid(study, lines), "cpu").numbers(metric)[0];
            sandbox.ok("run grid.toml --out torch --backend torch");
            let ours = sandbox.table("torch/results.parquet").numbers(metric)[0];
            assert!((ours / theirs - 1.0).abs() < 1e-2, "{metric}: {ours} against {theirs}");
        }
    }

    #[test]
    fn a_killed_run_resumes() {
        let sandbox = Sandbox::new();
        let expected = undisturbed(&sandbox);
        let command = "run grid.toml --out out --backend torch --threads 1";
        for (phase, signal) in
            [("training model", Signal::KILL), ("training model", Signal::TERM), ("computing a shard", Signal::KILL)]
        {
            let mut run = Watched::spawn(&mut sandbox.command(command));
            assert!(run.reaches(phase));
            kill_process(run.pid(), signal).unwrap();
            assert!(!run.ends().success() && !sandbox.path("out/results.parquet").exists());
        }
        sandbox.ok(command);
        assert_agree(&sandbox.table("out/results.parquet"), &expected);
    }

    #[test]
    fn a_model_is_stored_while_the_rest_of_its_stack_still_trains() {
        let sandbox = Sandbox::new();
        sandbox.write("grid.toml", format!("{SMALL}epochs = [1, 1000000]"));
        let _run = Watched::spawn(&mut sandbox.command("run grid.toml --out out --backend torch --threads 1"));
        until("a model is stored", || sandbox.files("out/models").into_iter().find(|path| path.extension().is_some()));
    }

    #[test]
    fn a_gpu_that_is_not_there_is_an_error_before_any_work() {
        let sandbox = Sandbox::new();
        let mut command = sandbox.write("grid.toml", SMALL).command("run grid.toml --out out --device cuda");
        exits(command.env("CUDA_VISIBLE_DEVICES", ""), 2).says(&["cannot use a GPU", "nvidia-smi", "--gpus=1"]);
        assert!(!sandbox.path("out").exists());
    }

    #[test]
    fn the_check_passes() {
        let checks = Sandbox::new().json("check --quick --backend torch");
        assert!(
            checks
                .as_array()
                .is_some_and(|checks| checks.len() == 6 && checks.iter().all(|check| check["passed"] == true))
        );
    }
}
