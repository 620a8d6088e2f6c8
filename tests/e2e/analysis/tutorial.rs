//! Runs docs/tutorial.md, and checks that it shows what the commands print and draw.
//!
//! After a change to the numbers, `UPDATE_TUTORIAL=1 cargo test --release tutorial` rewrites the page and its figure.

use std::fs;
use std::path::Path;

use crate::common::{Sandbox, WMSWEEP, exits, project};

/// The figure that the tutorial makes, and the copy that it and the README show.
const FIGURE: [&str; 2] = ["figures/tutorial-bursts-at-equal-loss.svg", "docs/figures/bursts.svg"];

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let sandbox = Sandbox::new();
    let grid = fs::read_to_string(project("grids/tutorial.toml")).unwrap();
    sandbox.write("grids/tutorial.toml", &grid);
    let path = format!("{}:{}", Path::new(WMSWEEP).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let run = |command: &str| exits(sandbox.program("sh").args(["-c", command]).env("PATH", &path), 0).stdout;

    let page = fs::read_to_string(project("docs/tutorial.md")).unwrap();
    // Text and fenced blocks alternate. An `sh` block shows commands; a `console` block shows their output too.
    let replay = |part: &str| match part.split_once('\n') {
        Some(("sh", commands)) => {
            run(&format!("set -e\n{commands}"));
            part.to_owned()
        }
        Some(("console", session)) => {
            let commands = session.lines().filter_map(|line| line.strip_prefix("$ "));
            commands.fold("console\n".to_owned(), |session, command| format!("{session}$ {command}\n{}", run(command)))
        }
        Some(("toml", excerpt)) => {
            assert!(grid.contains(excerpt), "grids/tutorial.toml lacks:\n{excerpt}");
            part.to_owned()
        }
        _ => part.to_owned(),
    };
    let replayed = page.split("```").map(replay).collect::<Vec<_>>().join("```");

    for (file, made) in [("docs/tutorial.md", replayed.into_bytes()), (FIGURE[1], sandbox.read(FIGURE[0]))] {
        if std::env::var_os("UPDATE_TUTORIAL").is_some() {
            fs::write(project(file), &made).unwrap();
        }
        assert!(fs::read(project(file)).unwrap() == made, "{file} is out of date; see the top of {}", file!());
    }
}
