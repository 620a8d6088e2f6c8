//! The grids of grids/replication, at toy size.

use crate::common::{Sandbox, exits, project};

const TOY: &str = "seed=0,1 hidden=16 train_episodes=6 episode_steps=100 lr=0.01 train_transitions=512 \
    episodes=8 heldout_episodes=4 ppo_steps=20000";

#[test]
fn every_gate_and_figure_finds_its_rows() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.command("run --out out");
    run.arg(project("grids/replication")).args(TOY.split_whitespace().flat_map(|setting| ["--set", setting]));
    exits(&mut run, 0);

    let verdicts = sandbox.json("verdict out --run all --rows");
    let verdicts = verdicts.as_array().unwrap();
    for verdict in verdicts {
        // A toy model may leave a value null or censored. Any other cause is a mistake in the grid.
        let cause = verdict["cause"].as_str();
        assert!(
            cause.is_none_or(|cause| cause.ends_with("is null") || cause.ends_with("censored values")),
            "{verdict}"
        );
        assert!(verdict["run"] != "trigger-closed-forms" || verdict["verdict"] == "SUPPORTED", "{verdict}");
    }
    let manual = std::fs::read_to_string(project("docs/replication.md")).unwrap();
    for entry in std::fs::read_dir(project("grids/replication")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        assert!(
            verdicts.iter().any(|verdict| verdict["run"] == name.as_str() && verdict["value"].is_number()),
            "{name}"
        );
        assert!(manual.contains(&name), "docs/replication.md lacks {name}");
    }

    sandbox.ok("report out --run all");
    assert!(!String::from_utf8(sandbox.read("out/report.html")).unwrap().contains("Not drawn"));
}

#[test]
fn every_grid_with_bursts_names_the_published_clock() {
    for entry in std::fs::read_dir(project("grids/replication")).unwrap() {
        let path = entry.unwrap().path();
        let grid = std::fs::read_to_string(&path).unwrap();
        let sets = |start: &str| grid.lines().any(|line| line.starts_with(start));
        assert_eq!(sets("burst_"), sets("channel_clock = \"attempt\""), "{}", path.display());
    }
}
