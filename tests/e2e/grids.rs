//! Which cells a grid file asks for, in which order.

use crate::common::{SMALL, Sandbox, exits, project};

const LINK: &str = "study = \"link\"\n[grid]\n";

#[test]
fn toml_yaml_and_json_give_one_table_however_they_were_saved() {
    let sandbox = Sandbox::new();
    let expected = sandbox
        .run(&format!("{LINK}per = [0.001, 0.3]\nburst_len = [\"iid\", 4]\nperiod = {{ from = 1, to = 3 }}"), "out");
    assert_eq!(expected.len(), 12);
    for (name, text) in [
        ("a.yaml", "study: link\ngrid:\n  T: {from: 1, to: 3}\n  PER: [1e-3, 0.3]\n  L: [iid, 4]\n"),
        ("b.YML", "\u{feff}study: Link\r\ngrid:\r\n  period: [1, 2, 3]\r\n  per: [0.001, .3]\r\n  L: [IID, 4.0]\r\n"),
        (
            "c.json",
            r#"{"grid": {"per": [1e-3, 0.3], "burst_len": [0, 4e0], "period": [1.0, 2, 3], "b": 32}, "study": "link"}"#,
        ),
        (
            "d.toml",
            "\u{feff}study = 'link'\r\n\r\n[grid]\r\nT = [1, 2, 3, 2]\r\nL = [0, 'iid', 4]\r\nper = [1e-3, 0.30]\r\n",
        ),
        ("e.toml", "# Old Mac line ends\rstudy = 'link'\r[grid]\rT = [1, 2, 3]\rL = [0, 4]\rper = [0.001, 0.3]\r"),
    ] {
        sandbox.write(name, text).ok(&format!("run {name} --out out")).says(&["collecting"]);
        assert_eq!(sandbox.table("out/results.parquet"), expected, "{name}");
    }
    assert_eq!(sandbox.files("out/store/parts").len(), 1, "no spelling makes a new cell");
}

#[test]
fn yaml_merge_keys_add_what_a_table_lacks() {
    let sandbox = Sandbox::new();
    let arms = "study: link\narm:\n  - &base {per: 0.1, period: 2}\n  - &late {per: 0.2, <<: *base, delay: 3}\n  \
        - <<: [{period: 5}, *late]\n";
    sandbox.write("grid.yaml", arms).ok("run grid.yaml --out out");
    let rows = sandbox.table("out/results.parquet");
    let found = ["per", "period", "delay"].map(|name| rows.numbers(name));
    assert_eq!(found, [[0.1, 0.2, 0.2], [2.0, 2.0, 5.0], [0.0, 3.0, 3.0]]);
    sandbox.write("grid.yaml", "study: link\ngrid: {<<: 3}").fails("plan grid.yaml", 2, &["`<<` merges a table"]);
}

#[test]
fn ranges_give_the_numbers_that_people_would_type() {
    let sandbox = Sandbox::new();
    let values = |name: &str, range: &str| sandbox.run(&format!("{LINK}{name} = {{ {range} }}"), "out").numbers(name);
    assert_eq!(values("per", "from = 0.1, to = 0.7, step = 0.1"), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]);
    assert_eq!(values("per", "from = 0.9, to = 0, step = -0.3"), [0.9, 0.6, 0.3, 0.0]);
    assert_eq!(values("per", "from = 0, to = 1, step = 0.4"), [0.0, 0.4, 0.8]);
    assert_eq!(values("per", "from = 0, to = 0.6, points = 4"), [0.0, 0.2, 0.4, 0.6]);
    assert_eq!(values("per", "from = 1e-4, to = 0.1, points = 4, scale = 'log'"), [1e-4, 1e-3, 1e-2, 0.1]);
    assert_eq!(values("period", "from = 1, to = 16, points = 5, scale = 'log'"), [1.0, 2.0, 4.0, 8.0, 16.0]);
    // 1, 1.3, 1.7, 2.3, 3 round to integers, and the duplicates collapse.
    assert_eq!(values("period", "from = 1, to = 3, points = 5, scale = 'log'"), [1.0, 2.0, 3.0]);
    let long = values("per", "from = 0, to = 1, step = 0.00001");
    assert!(long.len() == 100_001 && (0..).zip(long).all(|(index, per)| per == f64::from(index) / 1e5));
}

#[test]
fn arms_unite_exclusions_drop_and_names_label() {
    let grid = format!(
        "{LINK}period = [2, 1]\nper = [0.1, 0.2]\n\
         [[arm]]\nname = 'wide'\n\
         [[arm]]\nname = 'narrow'\nper = [0.2, 0.3]\nperiod = 1\n\
         [[arm]]\nname = 'wide'\nper = 0.2\n\
         [[exclude]]\nper = 0.1\nperiod = {{ from = 2, to = 9 }}\nbits = 32"
    );
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&grid, "out");
    assert_eq!(rows.texts("arm"), ["wide", "wide", "wide", "narrow", "narrow"]);
    assert_eq!(rows.numbers("per"), [0.1, 0.2, 0.2, 0.2, 0.3]);
    assert_eq!(rows.numbers("period"), [1.0, 2.0, 1.0, 1.0, 1.0]);
    assert_eq!(rows.texts("cell_id")[2], rows.texts("cell_id")[3]);
    let plan = sandbox.json("plan grid.toml --out out");
    assert_eq!([&plan["rows"], &plan["cells"], &plan["done"]], [5, 4, 4]);
    assert!(!sandbox.run(&format!("{LINK}[[arm]]\nper = 0.1"), "out").has("arm"));
}

#[test]
fn set_replaces_an_axis_in_every_arm() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", format!("{LINK}per = [0.1, 0.2]\n[[arm]]\nperiod = 1\n[[arm]]\nperiod = 2\nper = 0.5"));
    for (setting, column, expected) in [
        ("per=1e-3", "per", &[0.001, 0.001][..]),
        ("PER=[0.3,0.4]", "per", &[0.3, 0.4, 0.3, 0.4]),
        ("per=.25,.5", "per", &[0.25, 0.5, 0.25, 0.5]),
        ("per={from=0,to=0.1,step=0.1}", "per", &[0.0, 0.1, 0.0, 0.1]),
        ("per=0 --set L=[iid,4]", "burst_len", &[0.0, 4.0, 0.0, 4.0]),
        ("per=0 --set channel_clock=step --set T=7", "period", &[7.0]),
    ] {
        sandbox.ok(&format!("run grid.toml --out out --set {setting}"));
        assert_eq!(sandbox.table("out/results.parquet").numbers(column), expected, "{setting}");
    }
}

#[test]
fn cells_share_a_model_unless_a_parameter_feeds_it() {
    let sandbox = Sandbox::new();
    let models = |axes: &str| {
        let plan = sandbox.write("grid.toml", format!("{SMALL}epochs = 1\n{axes}")).json("plan grid.toml");
        plan["models"].as_u64().unwrap()
    };
    assert_eq!(models("per = [0.1, 0.2]\nbits = [4, 8]\nepisodes = [2, 3]\nheldout_behaviour = ['pd', 'random']"), 1);
    assert_eq!(models("seed = [0, 1, 2]\nwind_amp = [0, 2]"), 6);
    assert_eq!(models("seed = [0, 1, 2]\nwind_amp = [0, 2]\nmodel_seed = 5\ntrain_wind_amp = 0"), 1);
    assert_eq!(models("seed = [0, 1]\nestimator = ['hold', 'physics']"), 0);
    assert_eq!(models("per = 0.9\nburst_len = 2"), 0, "an infeasible cell needs no model");
    assert!(!sandbox.path("results").exists(), "planning writes nothing");
}

#[test]
fn rows_show_followed_solved_and_unused_parameters() {
    let sandbox = Sandbox::new();
    let grid = format!(
        "{SMALL}epochs = 1\nseed = 3\nwind_amp = 2\nper = 0.5\nburst_factor = [0.25, 2]\nestimator = ['model', 'hold']"
    );
    let rows = sandbox.run(&grid, "out");
    assert_eq!(rows.texts("status"), ["infeasible", "infeasible", "ok", "ok"]);
    assert_eq!(rows.numbers("burst_len"), [0.5, 0.5, 4.0, 4.0]);
    assert_eq!((rows.numbers("model_seed"), rows.numbers("train_wind_amp")), (vec![3.0; 4], vec![2.0; 4]));
    assert_eq!(rows.numbers("epochs"), [1.0; 4], "hold rows pair with model rows");
    assert_eq!(
        rows.optional("train_loss").iter().map(Option::is_some).collect::<Vec<_>>(),
        [false, false, true, false]
    );
    let footer = rows.footer();
    assert_eq!([&footer["follows"]["model_seed"], &footer["follows"]["burst_len"]], ["seed", "burst_factor"]);
    assert_eq!(
        [&footer["study"], &footer["parameters"][0], &footer["units"]["mean_dist"]],
        ["closed-loop", "seed", "m"]
    );

    // The trained model as a weights file: its sizes replace the grid's, and its path is relative to the grid.
    let model = sandbox.read(&format!("out/models/{}.safetensors", rows.texts("model_id")[2]));
    let grid = grid
        .replace("hidden = 16", "weights = 'mine.safetensors'\ntrust_weights = true")
        .replace("epochs = 1", "epochs = [1, 2]");
    sandbox.write("sub/mine.safetensors", &model).write("sub/given.toml", grid).write("copy.safetensors", &model);
    sandbox.ok("run sub/given.toml --out given").says(&["`epochs` has no effect", "0 models"]);
    let given = sandbox.table("given/results.parquet");
    assert_eq!((given.optional("epochs"), given.numbers("hidden")), (vec![None; 4], vec![16.0; 4]));
    assert_eq!(given.optional("est_mse"), rows.optional("est_mse"));
    assert_eq!(sandbox.read(&format!("given/models/{}.safetensors", given.texts("model_id")[2])), model);

    std::fs::remove_file(sandbox.path("sub/mine.safetensors")).unwrap();
    let printed = sandbox.ok("run sub/given.toml --out given --set weights=copy.safetensors");
    assert!(!printed.stderr.contains("to do:"), "content, not the path, identifies a file");
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", format!("threads = 3\n{LINK}")).ok("run grid.toml").says(&["3 threads"]);
    assert!(sandbox.path("results/grid/results.parquet").exists());
    exits(sandbox.command("run grid.toml").env("WMSWEEP_THREADS", "4"), 0).says(&["4 threads"]);
    exits(sandbox.command("run grid.toml --threads 5").env("WMSWEEP_THREADS", "4"), 0).says(&["5 threads"]);
    exits(sandbox.command("run grid.toml").env("WMSWEEP_THREADS", "many"), 2).says(&["WMSWEEP_THREADS"]);
    exits(sandbox.command("run grid.toml").env("WMSWEEP_SIMD", "mmx"), 2).says(&["WMSWEEP_SIMD", "mmx"]);
}

#[test]
fn the_link_study_gives_the_closed_forms() {
    let sandbox = Sandbox::new();
    let arms = "[[arm]]\nper = 0.5\nL = 8\n[[arm]]\nper = 0.3\nT = 4\nL = ['iid', 4]\n\
        [[arm]]\nper = 0.2\nphy_per = 0.5\nT = 3\n[[arm]]\nper = 1\nL = ['iid', 2]";
    let rows = sandbox.run(&format!("{LINK}channel_clock = 'attempt'\n{arms}"), "out");
    assert_eq!(rows.texts("status"), ["ok", "ok", "ok", "ok", "ok", "infeasible"]);
    // Independent loss q at period T: mean T q/(1 − q) + (T − 1)/2, variance T² q/(1 − q)² + (T² − 1)/12.
    // Bursts: mean T per burst_len + (T − 1)/2.
    let expected = [4.0, 4.0 * 0.3 / 0.7 + 1.5, 4.0 * 0.3 * 4.0 + 1.5, 3.0 * 0.6 / 0.4 + 1.0];
    let mean = rows.optional("mean_age");
    let close = |a: Option<f64>, b: f64| (a.unwrap() - b).abs() < 1e-9;
    assert!(mean.iter().zip(expected).all(|(&mean, expected)| close(mean, expected)), "{mean:?}");
    assert!(close(rows.optional("age_var")[3], 9.0 * 0.6 / 0.16 + 8.0 / 12.0));
    assert!(close(rows.optional("delivery_rate")[3], 0.4 / 3.0) && close(rows.optional("attempt_rate")[3], 1.0 / 3.0));
    assert_eq!((&mean[4..], rows.optional("delivery_rate")[4]), (&[None, None][..], Some(0.0)));
    assert!(!rows.has("seed") && !rows.texts("reason")[5].is_empty());
}

#[test]
fn the_projects_grids_are_valid() {
    let sandbox = Sandbox::new();
    let paths = std::fs::read_dir(project("grids")).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.is_file()) {
        let mut plan = sandbox.command("plan --format json");
        let plan: serde_json::Value = serde_json::from_str(&exits(plan.arg(path), 0).stdout).unwrap();
        assert!(plan["core_hours"].as_f64().unwrap() > 0.0 && plan["sbatch"].as_str().unwrap().starts_with("sbatch "));
    }
}

#[test]
fn the_reference_page_is_current() {
    let page = std::fs::read_to_string(project("docs/parameters.md")).unwrap();
    assert!(Sandbox::new().ok("parameters").stdout == page, "run `wmsweep parameters > docs/parameters.md`");
}
