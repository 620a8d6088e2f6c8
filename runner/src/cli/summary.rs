//! The end of a run: a glimpse of its results, and what to type next.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use wmsweep_analysis::output::{Format, Output};
use wmsweep_analysis::{Analysis, Scope, Stats, Table};

use wmsweep_core::launch::Finished;
use wmsweep_core::store::{RESULTS, Store};
use wmsweep_core::words::{counted, program, quoted};

/// The most lines of statistics.
const GROUPS: usize = 16;
/// Larger tables are not read again just for a glimpse.
const ROWS: usize = 1_000_000;

fn has_gates(finished: &Finished) -> bool {
    finished.run.manifest.recipe["gate"].as_array().is_some_and(|gates| !gates.is_empty())
}

/// The arguments by which a command finds this run in `store`. Another may have been started there since.
fn place(finished: &Finished, store: &Store) -> Result<String> {
    let dir = quoted(store.dir());
    let run = &finished.run;
    Ok(if store.is_latest(run)? { dir } else { format!("{dir} --run {}", quoted(run.frozen.folder_name())) })
}

/// The commands that look at the runs in `place`, with these arguments for `stats` if that is one of them.
fn suggest(text: &mut Vec<u8>, place: &str, stats: Option<&str>, has_gates: bool) -> Result<()> {
    let program = program();
    writeln!(text, "  {program} report {place}")?;
    if let Some(arguments) = stats {
        writeln!(text, "  {program} stats {place} {arguments}")?;
    }
    if has_gates {
        writeln!(text, "  {program} verdict {place}")?;
    }
    Ok(())
}

/// The end of a folder of grids.
pub fn list(runs: &[Finished], out: &Path) -> Result<()> {
    let mut text = Vec::new();
    writeln!(text, "{} in {}", counted(runs.len(), "run"), out.display())?;
    for finished in runs {
        writeln!(text, "  {}: {}", finished.run.frozen.name, counted(finished.rows, "row"))?;
    }
    let store = Store::look(out)?;
    let latest: HashMap<_, _> = store.runs()?.into_iter().map(|run| (run.frozen.name.clone(), run.frozen)).collect();
    let is_in_all = |finished: &Finished| latest.get(&finished.run.frozen.name) == Some(&finished.run.frozen);
    writeln!(text, "\nNext:")?;
    if runs.iter().all(is_in_all) {
        suggest(&mut text, &format!("{} --run all", quoted(out)), None, runs.iter().any(has_gates))?;
    } else {
        for finished in runs {
            suggest(&mut text, &place(finished, &store)?, None, has_gates(finished))?;
        }
    }
    Ok(std::io::stdout().write_all(&text)?)
}

/// The end of one grid.
pub fn print(finished: &Finished, out: &Path) -> Result<()> {
    let grid = &finished.experiment.grid;
    let mut text = Vec::new();
    let metric = grid.study.headline();
    let store = Store::look(out)?;
    writeln!(text, "{} in {}", counted(finished.rows, "row"), store.results_path(&finished.run)?.display())?;

    // The policy, since a mean over policies describes none; then the fastest-varying parameters that fit.
    let mut varying: Vec<_> =
        grid.varying().into_iter().map(|(param, values)| (grid.schema()[param].name, values)).collect();
    varying.sort_by_key(|&(name, _)| name == "policy");
    let mut by = Vec::new();
    let mut groups = 1;
    for (name, values) in varying.into_iter().rev().filter(|&(name, _)| name != "seed") {
        if groups * values <= GROUPS {
            by.insert(0, name.to_owned());
            groups *= values;
        }
    }
    by.sort_by_key(|name| name != "policy");
    let results = (finished.rows <= ROWS).then(|| Table::open(&finished.run.table_path(RESULTS))).transpose()?;
    let has_seeds = grid.schema().find("seed").is_some_and(|seed| grid.schema().uses(seed));
    if let Some(table) = results.as_ref().filter(|_| has_seeds) {
        let scope = Scope { by: Some(by.clone()), ..Scope::default() };
        let Output { table, notes } = Stats { metric: metric.to_owned(), scope, ..Stats::default() }.run(table)?;
        let shown = by.iter().map(String::as_str).chain(["n", "mean", "ci_low", "ci_high"]);
        let table = table.project(&shown.filter_map(|name| table.schema().index_of(name).ok()).collect::<Vec<_>>())?;
        writeln!(text, "\n{metric}: the mean over seeds, with its 95% interval")?;
        Output { table, notes }.write(Format::Table, &mut text)?;
    }
    if let Some((reason, rows)) = results.map(|table| table.commonest_reason()).transpose()?.flatten() {
        writeln!(text, "\nThe commonest reason why a row is not ok, in {}: {reason}", counted(rows, "row"))?;
    }

    let by = if by.is_empty() { String::new() } else { format!(" --by {}", by.join(",")) };
    writeln!(text, "\nNext:")?;
    suggest(&mut text, &place(finished, &store)?, Some(&format!("--metric {metric}{by}")), has_gates(finished))?;
    Ok(std::io::stdout().write_all(&text)?)
}
