//! The register of gates: what counts as fixed in advance.

use wmsweep::results::open_results;

use super::*;
use crate::format_1::released_folder;

/// Runs a grid into `out`, and returns why its only gate is post hoc, or "" if it is not.
fn reason(sandbox: &Sandbox, file: &str, text: &str) -> String {
    sandbox.write(file, text).ok(&format!("run {file} --out out"));
    reason_of(sandbox, None)
}

fn reason_of(sandbox: &Sandbox, run: Option<&str>) -> String {
    let arguments = run.map_or("verdict out".to_owned(), |run| format!("verdict out --run {run}"));
    let printed = sandbox.ok(&arguments);
    let text = format!("{}{}", printed.stdout, printed.stderr);
    let reason = text.lines().find_map(|line| line.split_once("Post hoc: ")).map_or("", |(_, reason)| reason);
    assert_eq!(sandbox.json(&arguments)[0]["post_hoc"], !reason.is_empty());
    reason.to_owned()
}

fn seeds(seeds: &str) -> String {
    format!("{}{GATE}", grid(&format!("estimator = 'hold'\nperiod = 2\nseed = {seeds}")))
}

#[test]
fn a_gate_that_is_judged_on_other_cells_is_post_hoc_and_says_how() {
    let sandbox = Sandbox::new();
    assert_eq!(reason(&sandbox, "a.toml", &seeds("[0, 1, 2]")), "");
    assert_eq!(
        reason(&sandbox, "a.toml", &seeds("[0, 1, 2, 9, 10]")),
        "it was registered on 3 cells, and is judged with 2 added since. `seed` has gained 9, 10."
    );
    assert!(reason(&sandbox, "a.toml", &seeds("[0, 2]")).ends_with("1 removed since. `seed` has lost 1."));
    assert!(reason(&sandbox, "a.toml", &seeds("[3, 4, 5]")).contains("3 added and 3 removed"));
    // Neither another order nor a further table changes the cells.
    assert_eq!(reason(&sandbox, "a.toml", &format!("tables = ['episodes']\n{}", seeds("[2, 1, 0]"))), "");

    assert!(reason(&sandbox, "copy.toml", &seeds("[0, 1, 2, 6]")).contains("3 cells of the run `a`"));
    assert_eq!(reason(&sandbox, "fresh.toml", &seeds("[7, 8]")), "");
}

#[test]
fn a_grid_may_change_until_there_are_results() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", seeds("0"));
    let idle = (0..3).find(|task| {
        let _ = fs::remove_dir_all(sandbox.path("out"));
        sandbox.ok(&format!("run a.toml --out out --task {task}/3"));
        sandbox.files("out/store/parts").is_empty()
    });
    assert!(idle.is_some());
    assert_eq!(reason(&sandbox, "a.toml", &seeds("[0, 1]")), "");
}

#[test]
fn cells_that_swap_their_arms_are_other_cells() {
    let sandbox = Sandbox::new();
    let arms = |a, b| format!("{}[[arm]]\nname = 'a'\nper = {a}\n[[arm]]\nname = 'b'\nper = {b}\n", seeds("0"));
    assert_eq!(reason(&sandbox, "a.toml", &arms(0.1, 0.2)), "");
    assert!(reason(&sandbox, "a.toml", &arms(0.2, 0.1)).contains("2 added and 2 removed"));
}

#[test]
fn a_gate_that_reads_another_run_is_post_hoc_once_that_has_grown() {
    let sandbox = Sandbox::new();
    let other = |seeds: &str| {
        sandbox.write("other.toml", grid(&format!("estimator = 'hold'\nseed = {seeds}"))).ok("run other.toml --out out")
    };
    other("0");
    other("[0, 1]");
    assert_eq!(reason(&sandbox, "a.toml", &format!("{}run = 'other'\n", seeds("5"))), "");
    other("[0, 1, 2]");
    assert!(reason_of(&sandbox, Some("a")).contains("2 cells of the run `other`, and is judged with 1 added"));
}

#[test]
fn a_gate_of_a_released_folder_keeps_to_the_cells_of_its_first_run() {
    let sandbox = released_folder();
    sandbox.ok("run finished.toml --out out --set seed=[0,1,2]");
    assert!(reason_of(&sandbox, None).contains("`seed` has gained 2"));
    sandbox.ok("run finished.toml --out out");
    assert_eq!(reason_of(&sandbox, None), "");
}

#[test]
fn a_gate_added_or_changed_after_results_exist_is_post_hoc() {
    let sandbox = Sandbox::new();
    let gate = |name: &str, limit: &str| {
        format!(
            "[[gate]]\nname = '{name}'\nanalysis = 'stats'\nmetric = 'mean_age'\nfield = 'mean'\nat_most = {limit}\n"
        )
    };
    let run = |file: &str, periods: &str, gates: &[String]| {
        sandbox.write(file, format!("study = 'link'\n[grid]\nperiod = {periods}\n{}", gates.concat()));
        sandbox.ok(&format!("run {file} --out out"));
        let results = open_results(&sandbox.path("out"), None).unwrap().remove(0);
        (results.post_hoc.iter().map(Option::is_some).collect::<Vec<_>>(), results.withdrawn)
    };
    assert_eq!(run("a.toml", "1", &[gate("first", "2")]), (vec![false], vec![]));
    assert_eq!(run("a.toml", "1", &[gate("second", "3"), gate("first", "2.0")]).0, [true, false]);
    assert_eq!(run("a.toml", "[1, 2]", &[gate("first", "5")]).0, [true]);
    assert_eq!(run("a.toml", "[7, 8]", &[gate("second", "3")]), (vec![true], vec!["first".to_owned()]));
    assert_eq!(run("renamed.toml", "[7, 8]", &[gate("third", "3")]).0, [true]);
    assert_eq!(run("b.toml", "[8, 9]", &[gate("third", "3"), gate("fourth", "3")]).0, [true, false]);
    let names: Vec<_> =
        open_results(&sandbox.path("out"), Some("all")).unwrap().into_iter().map(|run| run.name).collect();
    assert_eq!(names, ["a", "b", "renamed"]);
}
