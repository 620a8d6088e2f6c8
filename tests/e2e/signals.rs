//! The signals of a closed terminal, a scheduler and a limit on CPU time stop a run as TERM does.

use rustix::process::{Signal, kill_process};

use crate::common::{SMALL, Sandbox, WMSWEEP, exits};
use crate::faults::Watched;

fn with_endless_training() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", format!("{SMALL}epochs = 100000000"));
    sandbox
}

#[test]
fn each_signal_stores_the_training() {
    for signal in [Signal::HUP, Signal::USR2, Signal::XCPU] {
        let sandbox = with_endless_training();
        // The tests themselves may run under nohup.
        let mut command = sandbox.program("env");
        let mut run = Watched::spawn(command.args(["--default-signal=HUP", WMSWEEP, "run", "grid.toml", "--out=out"]));
        assert!(run.reaches("training model"));
        kill_process(run.pid(), signal).unwrap();
        assert!(run.reaches("To continue") && run.ends().code() == Some(1), "{signal:?}");
        assert_eq!(sandbox.files("out/store/checkpoints").len(), 1, "{signal:?}");
    }
}

#[test]
fn a_soft_limit_on_cpu_time_stores_the_training() {
    let sandbox = with_endless_training();
    let line = "ulimit -S -t 1; exec $0 run grid.toml --out out";
    exits(sandbox.program("bash").args(["-c", line, WMSWEEP]), 1).says(&["To continue"]);
    assert_eq!(sandbox.files("out/store/checkpoints").len(), 1);
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let sandbox = with_endless_training();
    let mut run = Watched::spawn(sandbox.program("nohup").args([WMSWEEP, "run", "grid.toml", "--set=epochs=3000"]));
    assert!(run.reaches("training model"));
    kill_process(run.pid(), Signal::HUP).unwrap();
    assert!(run.ends().success());
}
