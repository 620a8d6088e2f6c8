//! The page says truly what it shows, and what its words mean.

use super::{Page, full_run};
use crate::analysis::{table, with_table};
use crate::common::{SMALL, Sandbox, project};

#[test]
fn gates_and_names_are_explained() {
    let page = Page::of(&full_run(), "out");
    page.section("Gates").says(&["metric est_nmse", "between period=1,8", "where per=0.3", "at_least 1"]);
    page.section("What was run").says(&["est_mse over obs_var", "Mean squared error of the estimate"]);
    page.section("What the statistics mean").says(&["p_holm p after Holm's correction", "median_ratio The median"]);
    let headings = &page.section("Paired comparisons").figures()[0].rows()[0];
    assert_eq!(headings[1..4], ["median_ratio", "ratio_ci_low", "ratio_ci_high"]);
}

#[test]
fn a_released_table_is_explained_too() {
    let sandbox = Sandbox::new();
    sandbox.write("old.parquet", std::fs::read(project("tests/e2e/format-1/out/results.parquet")).unwrap());
    let page = Page::of(&sandbox, "old.parquet");
    page.section("What was run").says(&["est_mse over obs_var"]);
    assert!(!page.has("is partial"));
    Page::of(sandbox.write("partial.parquet", sandbox.read("old.parquet")), "partial.parquet").says(&["is partial"]);
}

#[test]
fn where_reaches_the_figures_within_a_cell() {
    let axes = "seed = [0, 1]\nepochs = 2\nepisodes = 8\nper = [0.1, 0.5]\n";
    let sandbox = Sandbox::new();
    sandbox.run(&format!("tables = ['by_age', 'training']\n{SMALL}{axes}"), "out");
    // The chance of age 0 is that of an arrival. The second condition names a column that only the results have.
    for (condition, arrival) in [("per=0.1", 0.9), ("mean_age>0.5", 0.5)] {
        let within = Page::of(&sandbox, &format!("out --where {condition}")).section("Within a cell");
        let ages = within.figure("share and stationary_share against age");
        ages.svg().says(&[condition]);
        let law = ages.rows().into_iter().find(|row| row[..2] == ["stationary_share", "0"]).unwrap();
        assert_eq!(law[3], arrival.to_string());
    }
    let losses = Page::of(&sandbox, "out --where seed=1").figure("train_loss against epoch");
    assert_eq!(losses.column("n"), [1.0, 1.0]);
}

#[test]
fn a_partial_table_says_so_on_the_page_and_in_each_figure() {
    let sandbox = Sandbox::new();
    let grid = |periods| format!("study = 'link'\n[grid]\nper = [0.1, 0.3]\nperiod = {periods}\n");
    sandbox.run(&grid("[1, 2]"), "out");
    assert!(!Page::of(&sandbox, "out").has("is partial"));
    sandbox.write("grid.toml", grid("[1, 2, 4, 8]")).ok("run grid.toml --out out --task 0/100");
    sandbox.ok("collect out --partial");
    let rows = sandbox.table("out/partial.parquet").len();
    let page = Page::of(&sandbox, "out/partial.parquet");
    let words = format!("The table is partial: it has {rows} of its run's 8 rows.");
    page.parts("<article", "<h2")[0].says(&[&words]);
    assert!(!page.figures().is_empty());
    page.figures().iter().for_each(|figure| figure.svg().says(&[&words]));
}

#[test]
fn all_axes_are_listed_with_those_that_they_move_with() {
    let settings: Vec<_> = [1, 2, 4].into_iter().flat_map(|size| ["a", "b"].map(|kind| (size, kind))).collect();
    let sandbox = with_table(&table("size,kind,batch,cell_id,loss", 2, &settings, |seed, (size, kind)| {
        format!("{size},{kind},{},c,{}", 32 * size, seed + 0.5 * f64::from(*size))
    }));
    let axes = [["size", "1, 2, 4", "3", ""], ["kind", "a, b", "2", ""], ["batch", "32, 64, 128", "3", "size"]];
    let page = Page::of(&sandbox, "t.csv");
    assert_eq!(page.section("What was run").rows()[2..], axes);
    page.figure("loss against size").svg().says(&["batch moves with size."]);

    let page = Page::of(&sandbox, "t.csv --by kind");
    assert_eq!(page.section("What was run").rows()[2..], axes);
    page.figure("loss against kind").svg().says(&["a mean over size."]);
}

#[test]
fn sides_without_a_common_setting_blame_no_flag() {
    let settings = [("a", 1), ("a", 2), ("b", 3), ("b", 4), ("c", 1), ("c", 3), ("c", 4)];
    let sandbox = with_table(&table("kind,size,cell_id,loss", 2, &settings, |seed, (kind, size)| {
        format!("{kind},{size},c,{}", seed + 0.5 * f64::from(*size))
    }));
    let page = Page::of(&sandbox, "t.csv");
    page.figure("loss, paired on kind=a,b").says(&["Not evaluable: the two have values at no common setting"]);
    assert!(!page.has("--where") && !page.has("--by"));
}

#[test]
fn every_reason_is_listed_however_rare() {
    let cells: Vec<u32> = (0..400).collect();
    let sandbox = with_table(&table("size,cell_id,status,reason,loss", 1, &cells, |_, &cell| match cell {
        0..150 => format!("{cell},c,infeasible,per 0.9 needs longer bursts,"),
        150 => format!("{cell},c,infeasible,jitter 3 needs a longer period,"),
        151..351 => format!("{cell},c,diverged,it blew up in {cell} episodes,"),
        _ => format!("{cell},c,ok,,{cell}.5"),
    }));
    Page::of(&sandbox, "t.csv").section("Cells to know about").says(&[
        "150 cells: per 0.9 needs longer bursts",
        "1 cell: jitter 3 needs a longer period size = 150",
        "200 cells: it blew up in 151 episodes (and 199 reasons with other numbers)",
    ]);
}
