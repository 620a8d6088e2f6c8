//! Bad grids, weights files and output folders: a message that names the cause, and nothing harmed.

use std::fs;

use crate::common::{SMALL, Sandbox, WMSWEEP, exits};

const LINK: &str = "study = 'link'\n[grid]\nper = { from = 0, to = 0.9, step = 0.001 }\n";

/// Every file of a folder with its bytes.
fn snapshot(sandbox: &Sandbox, folder: &str) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
    sandbox.files(folder).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect()
}

#[test]
fn a_bad_grid_names_its_file_and_key_and_touches_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(LINK, "out");
    let before = snapshot(&sandbox, "out");
    let grid = |body: &str| format!("study = 'closed-loop'\n[grid]\n{body}");
    #[rustfmt::skip]
    let cases: &[(String, &[&str])] = &[
        (grid("perod = 2"), &["`perod`", "did you mean `period`"]),
        (grid("Seed = 2"), &["did you mean `seed`"]),
        (grid("altitude = 10"), &["unknown parameter `altitude`"]),
        (grid("per = 'high'"), &["`per`", "from 0 to 1", "high"]),
        (grid("per = '0.1'"), &["`per`", "without quotes"]),
        (grid("per = [0.1, 1.5]"), &["`per`", "1.5"]),
        (grid("per = nan"), &["`per`", "NaN"]),
        (grid("per = [[0.1]]"), &["`per`"]),
        (grid("per = true"), &["`per`", "true"]),
        (grid("per = []"), &["`per`", "empty"]),
        (grid("per = 0.1\nPER = 0.2"), &["`per` is given twice"]),
        (grid("bits = 4.5"), &["`bits`", "integer from 1 to 32"]),
        (grid("bits = 33"), &["`bits`", "33"]),
        (grid("period = 0"), &["`period`"]),
        (grid("seed = -1"), &["`seed`"]),
        (grid("burst_len = 0.5"), &["`burst_len`", "iid"]),
        (grid("burst_len = { from = 0, to = 4, step = 0.5 }"), &["`burst_len`", "0.5"]),
        (grid("burst_len = 2\nburst_factor = 2"), &["`burst_len` or `burst_factor`, not both"]),
        (grid("estimator = 'modle'"), &["`estimator`", "did you mean `model`"]),
        (grid("estimator = { from = 1, to = 2 }"), &["`estimator`", "not a range"]),
        (grid("model = 'lstm'"), &["`model`", "mlp"]),
        (grid("seed = { from = 3, to = 1 }"), &["`seed`", "empty"]),
        (grid("seed = { from = 0, too = 1 }"), &["`seed`", "too"]),
        (grid("seed = { from = 0, to = 3, step = 0 }"), &["`seed`", "`step`"]),
        (grid("seed = { from = 0, to = 3, step = 0.5 }"), &["`seed`", "0.5"]),
        (grid("per = { from = 0, to = 1, points = 3, scale = 'log' }"), &["`per`", "above 0"]),
        (grid("per = { from = 0, to = 1, points = 3, step = 0.1 }"), &["`per`", "not both"]),
        (grid("per = { from = 0, to = 1, step = 1e-300 }"), &["`per`"]),
        (grid("seed = { from = 0, to = 9223372036854775807 }"), &["`seed`", "100,000,000"]),
        (grid("seed = { from = 1, to = 100000 }\nperiod = { from = 1, to = 1001 }"), &["100,100,000 cells", "100,000,000"]),
        (grid("tables = ['episodes']"), &["`tables`", "top of the file"]),
        (grid("[[arm]]\nbits = 0"), &["[[arm]] 1", "`bits`"]),
        (grid("[arm]\nbits = 4"), &["[[arm]]"]),
        (grid("[[exclude]]"), &["[[exclude]] 1", "every cell"]),
        (grid("[[exclude]]\nbits = 32"), &["every cell"]),
        (grid("[[gate]]\nname = 'g'\nanalysis = 'stats'\nmetric = 'est_nmes'\nfield = 'mean'\nat_most = 1"), &["est_nmes"]),
        (grid("per = "), &["not valid TOML", "line 3"]),
        ("study = 'closed-loop'\nper = 0.1".to_owned(), &["`per`", "under [grid]"]),
        ("study = 'closed-loop'\ntabels = []".to_owned(), &["did you mean `tables`"]),
        ("study = 'closed-loop'\ntables = ['curves']".to_owned(), &["`curves`", "`episodes`"]),
        ("study = 'closed-loop'\nthreads = 0".to_owned(), &["`threads`"]),
        ("study = 'closed_loop'".to_owned(), &["did you mean `closed-loop`"]),
        ("study = 'link'\n[grid]\nseed = 1".to_owned(), &["link study does not use `seed`"]),
        (String::new(), &["is empty"]),
        ("[grid]".to_owned(), &["`study`"]),
        (format!("```toml\n{LINK}```"), &["Markdown"]),
        ("study = “link”".to_owned(), &["curly quotes"]),
    ];
    for (text, words) in cases {
        sandbox.write("bad.toml", text).fails("run bad.toml --out out", 2, words).says(&["bad.toml"]);
        sandbox.fails("plan bad.toml", 2, words);
    }
    sandbox.write("twice.json", r#"{"study": "link", "grid": {"per": 0.1, "per": 0.2}}"#);
    sandbox.write("twice.yaml", "study: link\ngrid:\n  per: 0.1\n  per: 0.2\n").write("grid.txt", LINK);
    sandbox.write("tabs.yaml", "study: link\ngrid:\n\tper: 0.1").write("noted.json", "// mine\n{}");
    sandbox.write("wide.toml", [0xff, 0xfe, b's', 0]);
    sandbox.write("huge.toml", grid("episodes = 10000000\nsteps = 4000000"));
    for (arguments, word) in [
        ("twice.json", "`per` appears twice"),
        ("twice.yaml", "`per` appears twice"),
        ("tabs.yaml", "indented with tabs"),
        ("noted.json", "has comments"),
        ("grid.txt", ".toml, .yaml"),
        ("wide.toml", "UTF-8"),
        ("absent.toml", "absent.toml"),
        ("huge.toml", "of memory, and this machine has"),
        ("grid.toml --set per", "NAME=VALUE"),
        ("grid.toml --set pre=0.1", "did you mean `per`"),
        ("grid.toml --set per=2", "--set per=2"),
        ("grid.toml --task 2/2", "I/N"),
        ("grid.toml --slurm-array", "sbatch --array"),
        ("grid.toml --backend cpu --device cuda", "cannot use a GPU"),
    ] {
        sandbox.fails(&format!("run {arguments} --out out"), 2, &[word]);
    }
    assert!(snapshot(&sandbox, "out") == before);
}

#[test]
fn a_bad_weights_file_is_refused_before_any_work() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&format!("{SMALL}epochs = 0"), "out");
    let model = sandbox.read(&format!("out/models/{}.safetensors", rows.texts("model_id")[0]));
    let replaced = |from: &[u8], to: &[u8]| {
        let at = model.windows(from.len()).position(|bytes| bytes == from).unwrap();
        [&model[..at], to, &model[at + to.len()..]].concat()
    };
    let not_finite = [&model[..model.len() - 4], &f32::NAN.to_le_bytes()].concat();
    fs::create_dir(sandbox.path("folder")).unwrap();
    for (bytes, word) in [
        (Vec::new(), "not a safetensors file"),
        (b"PK\x03\x04 a pickle".to_vec(), "not a safetensors file"),
        (model[..model.len() - 1].to_vec(), "not a safetensors file"),
        (replaced(b"decoder.2.bias", b"decoder.3.bias"), "decoder.2.bias"),
        (replaced(b"F32", b"I32"), "float32"),
        (replaced(b"[6,16]", b"[16,6]"), "shape"),
        (not_finite, "not finite"),
    ] {
        sandbox.write("w.safetensors", bytes);
        sandbox.fails("run grid.toml --out fresh --set weights=w.safetensors", 2, &["w.safetensors", word]);
    }
    sandbox.fails("run grid.toml --out fresh --set weights=absent", 2, &["absent", "cannot be read"]);
    sandbox.fails("run grid.toml --out fresh --set weights=folder", 2, &["not a file"]);
    assert!(!sandbox.path("fresh").exists());
}

#[test]
fn someone_elses_table_is_never_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", LINK).write("theirs/results.parquet", "theirs");
    sandbox.fails("run grid.toml --out theirs", 2, &["theirs/results.parquet", "never replaced"]);
    assert_eq!(snapshot(&sandbox, "theirs"), [(sandbox.path("theirs/results.parquet"), Some(b"theirs".to_vec()))]);

    fs::create_dir(sandbox.path("linked")).unwrap();
    std::os::unix::fs::symlink("../elsewhere.parquet", sandbox.path("linked/results.parquet")).unwrap();
    sandbox.fails("run grid.toml --out linked", 2, &["never replaced"]);

    // A copy of our own table, as `cp -L` leaves it, may go; an edited one may not.
    sandbox
        .write("out/notes.txt", "mine")
        .write("out/models/mine.safetensors", "mine")
        .write("out/episodes.parquet", "mine");
    sandbox.ok("run grid.toml --out out");
    let table = sandbox.read("out/results.parquet");
    for (bytes, status) in [(table.clone(), 0), ([&table[..], b"edited"].concat(), 2)] {
        fs::remove_file(sandbox.path("out/results.parquet")).unwrap();
        sandbox.write("out/results.parquet", &bytes).fails("run grid.toml --out out", status, &[]);
        sandbox.fails("collect out", status, &[]);
        assert_eq!(sandbox.read("out/results.parquet"), bytes);
    }
    for name in ["notes.txt", "models/mine.safetensors", "episodes.parquet"] {
        assert_eq!(sandbox.read(&format!("out/{name}")), b"mine");
    }
}

#[test]
fn an_unusable_folder_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", LINK).write("file", "").write("newer/store/format-2", "").write("blocked/runs", "");
    sandbox.fails("run grid.toml --out file", 2, &["file is not a folder"]);
    sandbox.fails("run grid.toml --out file/below", 2, &["cannot write file/below"]);
    sandbox.fails("run grid.toml --out blocked", 2, &["cannot write blocked/runs"]);
    for command in ["run grid.toml --out newer", "plan grid.toml --out newer", "status newer", "collect newer"] {
        sandbox.fails(command, 2, &["format 2", "upgrade"]);
    }
    assert_eq!(sandbox.files("newer").len(), 1);
    for command in ["status", "collect", "verify"] {
        sandbox.fails(&format!("{command} absent"), 2, &["absent holds no wmsweep run"]);
        sandbox.fails(&format!("{command} grid.toml"), 2, &["give the output folder"]);
    }
}

#[test]
fn a_write_that_fails_stops_the_run_with_the_path_and_the_command() {
    let sandbox = Sandbox::new();
    let expected = sandbox.run(LINK, "whole");
    let mut limited = sandbox.program("bash");
    limited.args(["-c", "ulimit -f 8; exec \"$0\" run grid.toml --out 'my results'", WMSWEEP]);
    let printed = exits(&mut limited, 1);
    printed.says(&["cannot write my results/store/parts/", "To continue"]);
    assert!(!sandbox.path("my results/results.parquet").exists());
    exits(sandbox.program("sh").args(["-c", printed.stderr.lines().last().unwrap()]).current_dir("/"), 0);
    assert_eq!(sandbox.table("my results/results.parquet"), expected);
}

#[test]
#[cfg(not(feature = "mpi"))]
fn a_build_without_mpi_refuses_to_run_under_mpirun() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.write("grid.toml", LINK).command("run grid.toml --out out");
    let build = if cfg!(feature = "torch") { "scripts/build-torch" } else { "cargo build --release" };
    exits(command.env("OMPI_COMM_WORLD_SIZE", "2"), 2).says(&[&format!("{build} --features mpi")]);
    assert!(!sandbox.path("out").exists());
}
