//! `sbatch slurm/sweep.sh`: single jobs, MPI jobs and arrays, and what a scheduler does to them.

use super::{Host, need_mpi, slow_grid};
use crate::common::{SMALL, Sandbox};
use crate::faults::{busy_grid, products, until};

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn jobs_and_arrays_of_any_shape_give_the_same_bits() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::with_slurm(&sandbox, 1, "");
    sandbox.run(&busy_grid(), "whole");
    let few = sandbox.write("few.toml", format!("{SMALL}epochs = 1\nperiod = [2, 4]")).ok("run few.toml --out few");
    assert!(few.stdout.contains("2 rows"));
    let shapes = [
        ("--cpus-per-task=2", "2 threads"),
        ("--ntasks=3", "3 MPI ranks"),
        ("--nodes=1 --ntasks=3 --ntasks-per-node=3", "3 MPI ranks"),
        ("--array=0-3", "4 of all 4"),
        ("--array=1-8%1", "8 of all 8"),
        ("--array=0-15:5", "4 of all 4"),
        ("--array=1,2,3,40", "4 of all 4"),
        ("--array=3,7 --ntasks=2", "2 MPI ranks"),
    ];
    for (index, (shape, said)) in shapes.into_iter().enumerate() {
        let jobs = ["grid", "few"].map(|grid| host.submit(&format!("{shape} $SWEEP {grid}.toml {grid}{index}")));
        jobs.iter().for_each(|job| host.completes(job));
        assert!(host.log(&jobs[0]).contains(said), "{}", host.log(&jobs[0]));
        assert!(products(&sandbox, &format!("grid{index}")) == products(&sandbox, "whole"), "{shape}");
        assert_eq!(
            sandbox.read(&format!("few{index}/results.parquet")),
            sandbox.read("few/results.parquet"),
            "{shape}"
        );
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn the_script_finds_its_defaults_and_takes_the_line_that_plan_prints() {
    let sandbox = Sandbox::new();
    let host = Host::with_slurm(&sandbox, 1, "");
    let grid = "study = 'link'\n[grid]\nperiod = [1, 2]";
    sandbox.write("checkout/grids/sweep.toml", grid).write("checkout/it's mine.toml", grid);
    host.exits("cd checkout; mkdir -p slurm target/release; cp $SWEEP slurm; ln -s $WMSWEEP target/release", 0);
    host.exits("unset WMSWEEP; sbatch --wait checkout/slurm/sweep.sh --set per=0.5", 0);
    assert_eq!(sandbox.table("results/sweep/results.parquet").numbers("per"), [0.5, 0.5]);

    let line =
        host.exits("cd checkout; $WMSWEEP plan it*.toml --set 'per=[0.1, 0.2]' | sed -n 's/^sbatch *sbatch//p'", 0);
    host.exits(&format!("cd checkout; unset WMSWEEP; sbatch --wait {}", line.stdout), 0);
    assert_eq!(sandbox.table("checkout/results/it's mine/results.parquet").len(), 4);
    host.exits("sbatch --wait $SWEEP absent.toml", 2);
    host.exits("sbatch --wait $SWEEP checkout/grids/sweep.toml --out flagged", 0);
    assert_eq!(sandbox.table("flagged/results.parquet").len(), 2);
    sandbox.write("large.toml", format!("{SMALL}estimator = 'hold'\nepisodes = 2000000"));
    for memory in ["--mem=600M", "--cpus-per-task=2 --mem-per-cpu=300M"] {
        let job = host.submit(&format!("{memory} $SWEEP large.toml"));
        assert!(host.ends(&job) == ["FAILED"] && host.log(&job).contains("has 629.15 MB"), "{}", host.log(&job));
    }

    // The GPU is not a real one, so a job that asks for it must fail rather than fall back.
    let gpu = "--gpus=1 $SWEEP checkout/grids/sweep.toml";
    let jobs = ["used", "idle --backend cpu"].map(|rest| host.submit(&format!("{gpu} {rest}")));
    assert!(host.ends(&jobs[0]) == ["FAILED"] && !sandbox.path("used").exists(), "{}", host.log(&jobs[0]));
    host.completes(&jobs[1]);
    assert!(host.log(&jobs[1]).contains("leaves 1 idle"));
}

#[test]
#[ignore = "needs root and Slurm"]
fn an_array_ignores_edits_and_a_cancelled_task_is_made_up_for() {
    let sandbox = Sandbox::new();
    let mut host = Host::with_slurm(&sandbox, 1, "");
    sandbox.run(&busy_grid(), "whole");
    let job = host.submit("--array=0-3 --hold $SWEEP grid.toml out");
    host.exits(&format!("scontrol release {job}_1"), 0);
    host.logs(&job, "1 of all 4");
    sandbox.write("grid.toml", "study = 'link'");
    host.exits(&format!("scancel {job}_2; scontrol release {job}_0,{job}_3"), 0);
    assert!(!host.ends(&job).contains(&"FAILED".to_owned()));
    let status = sandbox.json("status out");
    assert!(status["cells"] == 162 && status["missing"] != 0 && !sandbox.path("out/results.parquet").exists());

    sandbox.write("grid.toml", busy_grid());
    host.completes(&host.submit("--array=0-1 $SWEEP grid.toml out"));
    assert!(products(&sandbox, "out") == products(&sandbox, "whole"));

    // A cluster that has been set up anew hands out the same job id, which must not bring back the old grid.
    drop(host);
    std::fs::remove_dir_all(sandbox.path("slurm")).unwrap();
    host = Host::with_slurm(&sandbox, 1, "");
    sandbox.write("grid.toml", "study = 'link'");
    assert_eq!(host.submit("--array=0-3%1 $SWEEP grid.toml out"), job);
    host.completes(&job);
    assert_eq!(sandbox.table("out/results.parquet").len(), 1);
}

#[test]
#[ignore = "needs root, Slurm and Open MPI"]
fn a_requeued_job_goes_on_and_a_cancelled_one_stays_cancelled() {
    need_mpi();
    let sandbox = Sandbox::new();
    let host = Host::with_slurm(&sandbox, 1, "");
    let expected = sandbox.run(&slow_grid(), "whole");
    let cases = [
        // What Slurm sends shortly before the time limit.
        ("--ntasks=1", "scancel --batch --signal=USR1", "COMPLETED"),
        ("--ntasks=2", "scancel --batch --signal=USR1", "COMPLETED"),
        ("--array=5", "scancel --batch --signal=USR1", "COMPLETED"),
        // What pre-emption does.
        ("--ntasks=1", "scontrol requeue", "COMPLETED"),
        ("--ntasks=2", "scancel", "CANCELLED"),
        ("--array=5", "scancel", "CANCELLED"),
    ];
    for (index, (shape, blow, end)) in cases.into_iter().enumerate() {
        let job = host.submit(&format!("{shape} $SWEEP grid.toml out{index} --log debug"));
        host.logs(&job, "training model");
        host.exits(&format!("{blow} {job}"), 0);
        if end == "COMPLETED" {
            host.restarts(&job);
        }
        assert_eq!(host.ends(&job), [end], "{}", host.log(&job));
        let rest = sandbox.ok(&format!("run grid.toml --out out{index} --log debug"));
        assert!((host.log(&job) + &rest.stderr).contains("resuming model"), "{shape} {blow}: {}", host.log(&job));
        assert_eq!(rest.stderr.contains("nothing to do"), end == "COMPLETED");
        assert_eq!(sandbox.table(&format!("out{index}/results.parquet")), expected);
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_job_requeues_itself_at_its_real_time_limit() {
    let sandbox = Sandbox::new();
    let host = Host::with_slurm(&sandbox, 1, "");
    sandbox.write("grid.toml", format!("{SMALL}epochs = 100000000"));
    // The second job is as on a site that gives no warning but TERM. Its own is a signal that nobody minds.
    let jobs = [("", "warned"), ("--signal=B:URG@1", "unwarned")]
        .map(|(signal, out)| (host.submit(&format!("--time=1 {signal} $SWEEP grid.toml {out}")), out));
    for (job, out) in jobs {
        host.logs(&job, "requeueing job");
        until("the job is requeued", || (host.states(&job) == ["PENDING"]).then_some(()));
        assert_eq!(sandbox.files(&format!("{out}/store/checkpoints")).len(), 1);
        host.exits(&format!("scancel {job}"), 0);
    }
}
