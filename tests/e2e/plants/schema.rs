//! The parameters, defaults and columns that plant files add to a grid.

use super::{SCALAR, UNFORCED, grid, with_plant};
use crate::common::{Sandbox, exits};

const QUICK: &str = "estimator = 'physics'\nepisodes = 4\nsteps = 10\nheldout_episodes = 4\n";

#[test]
fn files_and_built_in_plants_share_an_axis_and_each_row_has_its_own_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("grids/z.toml", SCALAR).write("plants/a.toml", UNFORCED);
    let text =
        format!("study = 'tracking'\n[grid]\nenv = ['z.toml', 'UAV', '../plants/a.toml']\ngain = [0.7, 0.9]\n{QUICK}");
    // The row of the drone is stored first, by a grid that has no column for the metric.
    sandbox
        .write("grids/drone.toml", format!("study = 'tracking'\n[grid]\n{QUICK}"))
        .ok("run grids/drone.toml --out out");
    sandbox.write("grids/mixed.toml", text).ok("run grids/mixed.toml --out out").says(&["to do: 0 models and 3 cells"]);
    let rows = sandbox.table("out/results.parquet");
    assert_eq!(rows.texts("env"), ["z.toml", "z.toml", "uav", "../plants/a.toml"]);
    assert_eq!(rows.optional("gain"), [Some(0.7), Some(0.9), None, None]);
    assert_eq!(rows.optional("a"), [Some(1.2), Some(1.2), None, Some(0.9)]);
    assert_eq!(rows.optional("train_noise_std"), [None, None, Some(0.15), None]);
    assert_eq!(rows.numbers("warmup_steps"), [100.0, 100.0, 400.0, 100.0]);
    assert_eq!(rows.texts("behaviour"), ["controller", "controller", "pd", "random"]);
    assert_eq!(rows.optional("power").iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, false, false]);
    let footer = rows.footer();
    assert_eq!(footer["units"]["sigma"], "m");
    assert_eq!(footer["meanings"]["sigma"], "Noise in a step.");
    assert_eq!(footer["lacking"], serde_json::json!({}));
    assert_eq!(sandbox.json("verify out")["recomputed"], 4);
    sandbox.ok("stats out --metric power --by env,gain");
}

#[test]
fn a_files_defaults_give_way_to_the_grid() {
    let sandbox = with_plant(&format!("{SCALAR}[defaults]\nPER = 0.2\nburst_factor = 2\nsteps = 30\nppo_steps = 5"));
    let arms =
        "estimator = 'physics'\nepisodes = 2\n[[arm]]\n[[arm]]\nburst_len = 4\nsteps = 20\n[[arm]]\nburst_len = 'iid'";
    let rows = sandbox.run(&grid("closed-loop", arms), "out");
    assert_eq!(rows.numbers("burst_len"), [2.5, 4.0, 0.0]);
    assert_eq!(rows.numbers("steps"), [30.0, 20.0, 30.0]);
    assert_eq!(rows.texts("channel_clock"), ["step", "step", "attempt"]);
    assert!(!rows.has("wind_amp"), "a grid of files alone has no column of the drone's");
}

#[test]
fn a_parameter_shadows_an_alias_and_a_setting_reaches_the_grids_that_have_it() {
    let sandbox = Sandbox::new();
    sandbox.write("all/plant.toml", UNFORCED.replace("a = ", "T = ").replace("a*x", "T*x"));
    sandbox.write("all/mine.toml", grid("tracking", QUICK));
    sandbox.write("all/other.toml", format!("study = 'tracking'\n[grid]\n{QUICK}"));
    sandbox.fails("run all/plant.toml", 2, &["this is a plant file", "`env`"]);
    sandbox.ok("run all/mine.toml --out out --set T=0.5");
    let rows = sandbox.table("out/results.parquet");
    assert_eq!([rows.numbers("T"), rows.numbers("period")], [[0.5], [1.0]]);
    sandbox.ok("run all --out out --set zeta=2");
    assert_eq!(sandbox.table("out/results.parquet").numbers("zeta"), [2.0]);
}

#[test]
fn the_drone_takes_either_word_for_its_controller() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&format!("study = 'tracking'\n[grid]\n{QUICK}behaviour = ['controller', 'pd']"), "out");
    assert_eq!(rows.texts("behaviour"), ["pd"]);
}

#[test]
fn values_that_make_no_plant_are_infeasible_rows_in_every_study() {
    let sandbox = with_plant(&SCALAR.replace("sigma*normal()", "sqrt(weight)*sigma*normal()"));
    for (study, lines) in [("closed-loop", ""), ("horizon", ""), ("uncertainty", "model = 'gaussian'"), ("policy", "")]
    {
        let rows = sandbox.run(&grid(study, &format!("weight = -1\n{lines}")), "out");
        assert_eq!(rows.texts("status"), ["infeasible"], "{study}");
        assert!(rows.texts("reason")[0].contains("not a finite number"));
    }
    assert!(sandbox.files("out/models").is_empty());

    // One column has the values of both plants, and each plant keeps its own range.
    sandbox.write("wide.toml", SCALAR.replace("min = 0", "min = -5"));
    let rows = sandbox.run(&grid("policy", "sigma = -1").replace("'plant.toml'", "['plant.toml', 'wide.toml']"), "out");
    assert_eq!(rows.texts("reason"), ["this plant's `sigma` must be from 0 up", ""]);
}

#[test]
fn the_command_that_continues_finds_a_plant_that_a_setting_named() {
    let sandbox = with_plant(SCALAR);
    sandbox.write("grid.toml", "study = 'policy'\n[grid]\nseed = [0, 1]").write("elsewhere/empty", "");
    sandbox.ok("run grid.toml --out out --set env=plant.toml --task 0/2");
    let command = sandbox.json("status out")["continue"].as_str().unwrap().to_owned();
    exits(sandbox.program("sh").current_dir(sandbox.path("elsewhere")).args(["-c", &command]), 0);
    assert_eq!(sandbox.table("out/results.parquet").texts("env"), ["plant.toml"; 2]);
}
