//! What an installed program gives a user who has no checkout: the examples, and completions.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{Sandbox, exits, project};

#[test]
fn init_writes_every_example_and_keeps_what_the_user_changed() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ok("init new/study").stdout.contains("run grids/quickstart.toml"));
    let examples = ["grids", "plants", "slurm"].map(|folder| sandbox.files(project(folder).to_str().unwrap())).concat();
    assert_eq!(sandbox.files("new").len(), examples.len());
    for example in examples {
        let name = example.strip_prefix(project("")).unwrap().display();
        assert_eq!(sandbox.read(&format!("new/study/{name}")), fs::read(&example).unwrap(), "{name}");
    }
    let executable = |name| sandbox.path("new/study").join(name).metadata().unwrap().permissions().mode() & 0o100 != 0;
    assert!(executable("slurm/sweep.sh") && !executable("grids/link.toml"));

    fs::remove_file(sandbox.path("new/study/grids/link.toml")).unwrap();
    let again = sandbox.write("new/study/grids/sweep.toml", "mine").ok("init new/study").stdout;
    assert!(again.starts_with("kept your new/study/grids/sweep.toml") && again.contains("wrote 1 file in"), "{again}");
    assert_eq!((again.matches("kept").count(), sandbox.read("new/study/grids/sweep.toml")), (1, b"mine".to_vec()));
    sandbox.fails("init new/study/grids/sweep.toml", 2, &["cannot write new/study/grids/sweep.toml/"]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.ok("completions bash").stdout);
    let complete = "source ./completions; COMP_WORDS=(wmsweep \"$@\"); COMP_CWORD=$#; \
        _wmsweep wmsweep \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; echo ${COMPREPLY[*]}";
    for (typed, completed) in [("veri", "verify"), ("run --thr", "--threads"), ("run --backend t", "torch")] {
        let printed = exits(sandbox.program("bash").args(["-c", complete, "bash"]).args(typed.split(' ')), 0);
        assert_eq!(printed.stdout.trim(), completed);
    }
}
