//! Output folders on file systems that are really full, or really read-only.

use crate::common::{Printed, Sandbox, WMSWEEP, exits};
use crate::faults::{busy_grid, products};

/// Runs a script in a mount namespace with a small file system at `disk`.
fn on_disk(sandbox: &Sandbox, size: &str, script: &str) -> Printed {
    let script = format!("mkdir -p disk; mount -t tmpfs -o size={size} none disk\n{script}");
    exits(sandbox.program("unshare").args(["--mount", "bash", "-ec", &script]).env("WMSWEEP", WMSWEEP), 0)
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&busy_grid(), "whole");
    let parts: u64 = sandbox.files("whole/store/parts").iter().map(|path| path.metadata().unwrap().len()).sum();
    // It fills at the start, at the first model, among the parts, and in the collection.
    for (size, path) in
        [(4096, "out/runs/"), (16_384, "out/"), (parts / 2, "out/store/parts/"), (parts * 5 / 4, "out/runs/")]
    {
        let script = "$WMSWEEP run grid.toml --out disk/out && exit 9 || test $? = 1
            test ! -e disk/out/results.parquet
            mount -o remount,size=100M disk
            $WMSWEEP run grid.toml --out disk/out
            rm -rf out; cp -a disk/out out";
        on_disk(&sandbox, &size.to_string(), script).says(&[
            &format!("cannot write disk/{path}"),
            "No space left",
            "To continue",
        ]);
        assert!(products(&sandbox, "out") == products(&sandbox, "whole"), "{size}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_read_only_folder_is_refused_but_can_be_read() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "study = 'link'");
    let script = "$WMSWEEP run grid.toml --out disk/out
        mount -o remount,ro disk
        $WMSWEEP run grid.toml --out disk/out --set per=0.1 && exit 9 || test $? = 2
        $WMSWEEP status disk/out; $WMSWEEP verify disk/out; $WMSWEEP plan grid.toml --out disk/out";
    on_disk(&sandbox, "1M", script).says(&["cannot write disk/out", "read-only"]);
}
