//! What an edit of a plant file computes again, and what it leaves.

use std::fs;

use super::{SCALAR, TINY_MODEL, grid, with_plant};
use crate::common::project;

#[test]
fn an_edit_changes_the_cell_and_the_model_only_if_it_can_change_their_numbers() {
    let sandbox = with_plant(SCALAR);
    let identities = |plant: &str, lines: &str| {
        let lines = format!("{TINY_MODEL}episodes = 2\nsteps = 10\n{lines}");
        let rows = sandbox.write("plant.toml", plant).run(&grid("closed-loop", &lines), "out");
        ["cell_id", "model_id"].map(|column| rows.texts(column)[0].to_owned())
    };
    let edited = |old: &str, new: &str| {
        assert!(SCALAR.contains(old));
        SCALAR.replace(old, new)
    };
    let with_default = |line: &str| format!("{SCALAR}[defaults]\n{line}");
    let [nothing, cell, both] = [[false, false], [true, false], [true, true]];
    let cases = [
        (format!("# A comment.\n{}", edited("a*x + u", "( a * x )+u")), "", nothing),
        (edited("Noise in a step.", "Other help."), "", nothing),
        (edited("a = 1.2\ngain = 0.8", "gain = 0.8\na = 1.2"), "", nothing),
        (edited("a = 1.2", "a = 0.5"), "a = 1.2", nothing),
        (
            with_default("per = 0.5\nmodel = 'gaussian'\nwarmup_steps = 7"),
            "per = 0\nmodel = 'mlp'\nwarmup_steps = 100",
            nothing,
        ),
        (SCALAR.to_owned(), "behaviour = 'PD'", nothing),
        (edited("x^2 + weight", "2*x^2 + weight"), "", cell),
        (edited("weight = 1", "weight = 2"), "", cell),
        (edited("power = \"u^2\"", "power = \"abs(u)\""), "", cell),
        (edited("power =", "effort ="), "", cell),
        (with_default("per = 0.5"), "", cell),
        (with_default("warmup_steps = 7"), "", cell),
        (edited("a*x + u", "a*x + 0.9*u"), "", both),
        (edited("-gain*x", "-gain*x - 0.1"), "", both),
        (edited("a = 1.2", "a = 1.1"), "", both),
        (edited("default = 1", "default = 2"), "", both),
        (with_default("lr = 0.01"), "", both),
        (with_default("behaviour = 'random'"), "a = 0.5", both),
    ];
    let first = identities(SCALAR, "");
    for (plant, lines, expected) in cases {
        let now = identities(&plant, lines);
        assert_eq!([now[0] != first[0], now[1] != first[1]], expected, "{plant}\n{lines}");
    }
}

#[test]
fn the_files_name_is_only_a_label_and_a_run_needs_the_file_no_more() {
    let sandbox = with_plant(SCALAR);
    let first = sandbox.run(&grid("closed-loop", &format!("{TINY_MODEL}seed = [0, 1]\nepisodes = 4")), "out");
    sandbox.write("other/renamed.toml", SCALAR).ok("run grid.toml --out out --set env=other/renamed.toml");
    let renamed = sandbox.table("out/results.parquet");
    assert_eq!(renamed.texts("env"), ["other/renamed.toml"; 2]);
    assert_eq!(renamed.texts("cell_id"), first.texts("cell_id"));

    sandbox.ok("run grid.toml --out array --task 0/2 --job a");
    fs::remove_file(sandbox.path("plant.toml")).unwrap();
    sandbox.ok("run grid.toml --out array --task 1/2 --job a");
    assert_eq!(sandbox.table("array/results.parquet"), first);
    assert_eq!(sandbox.json("verify array")["recomputed"], 2);
}

#[test]
fn an_agent_learns_in_a_users_plant_and_is_stored_under_its_equations() {
    let cartpole = fs::read_to_string(project("plants/cartpole.toml")).unwrap();
    let cartpole = format!("[parameters]\ngravity = 9.8\nscale = 1\n{}", cartpole.replace("9.8*", "gravity*"));
    let sandbox = with_plant(&cartpole);
    let policy = grid("policy", "behaviour = 'ppo'\nppo_steps = 1024\nepisodes = 8\n");
    let run = |plant: &str, grid: &str| sandbox.write("plant.toml", plant).run(grid, "out");
    let built_in = run(&cartpole, &policy.replace("plant.toml", "cartpole"));
    let copy = run(&cartpole, &policy);
    assert_eq!(copy.numbers("mean_return"), built_in.numbers("mean_return"));
    let measured = run(&format!("{cartpole}[metrics]\ntilt = 'scale*abs(theta)'"), &format!("{policy}scale = 2"));
    assert_eq!(measured.texts("agent_id"), copy.texts("agent_id"));
    run(&cartpole, &format!("{policy}gravity = 3"));
    run(&cartpole.replace("reward = 1", "reward = '1 - x^2'"), &policy);
    assert_eq!(sandbox.files("out/agents").len(), 4);
}
