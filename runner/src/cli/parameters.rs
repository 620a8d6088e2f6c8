//! `wmsweep parameters`: the reference page, from the declarations of parameters and columns.

use std::io::Write;

use anyhow::Result;

use crate::params::Facts;
use crate::params::{Kind, Param, Unset, Value};
use crate::studies::{self, Heading};
use crate::words::listing;

const INTRODUCTION: &str = "\
# Parameters and columns

`wmsweep parameters` prints this page from the program's own declarations.

## Parameters

Any parameter can be an axis of a [grid](grids.md). Rows come in the order of this table, the last parameter varying
fastest. Cells that agree on every parameter that feeds a stage share its work: the PPO *agent*, the trained *model*,
the *scenario* (warm-up and held-out set) and, if they share those too, the error *curve* and the triggers'
*calibration*. A parameter that a cell does not use is null in its row.

| Name | Values | Default | Unit | Feeds | Meaning |
|---|---|---|---|---|---|";

pub fn run() -> Result<()> {
    let mut page = Vec::new();
    writeln!(page, "{INTRODUCTION}")?;
    for param in Param::ALL {
        writeln!(page, "{}", row(param))?;
    }
    for study in studies::ALL {
        writeln!(page, "\n## The `{}` study\n\n{}\n", study.name(), study.help())?;
        let (used, unused): (Vec<_>, Vec<_>) = Param::ALL.into_iter().partition(|&param| study.uses(param));
        let names = |params: Vec<Param>| listing(params.into_iter().map(Param::name));
        let used =
            if 2 * unused.len() < used.len() { format!("all parameters but {}", names(unused)) } else { names(used) };
        writeln!(page, "It takes {used}.")?;
        columns(&mut page, &study.outcome())?;
        for (table, headings) in study.cell_tables(&Facts::all().iter().collect::<Vec<_>>()) {
            writeln!(page, "\n### Its `{table}` table\n\nKeyed by `cell_id`.")?;
            columns(&mut page, &headings)?;
        }
    }
    Ok(std::io::stdout().write_all(&page)?)
}

fn row(param: Param) -> String {
    let declared = param.declaration();
    let alias = declared.alias.map_or(String::new(), |alias| format!(" (`{alias}`)"));
    let default = match (declared.unset, declared.kind) {
        (Unset::Is(value), Kind::Real { words: [(word, number)], .. }) if value == Value::Real(*number) => {
            format!("\"{word}\"")
        }
        (Unset::Is(Value::Word(word)), _) => format!("\"{word}\""),
        (Unset::Is(value), _) => value.to_string(),
        (Unset::ByPlant(default), _) => Facts::all()
            .iter()
            .map(|plant| format!("{} ({})", default(plant), plant.name))
            .collect::<Vec<_>>()
            .join(", "),
        (Unset::ByBursts { with, without }, _) => format!("\"{with}\" with bursts, else \"{without}\""),
        (Unset::Follows(source), _) => format!("= `{}`", source.name()),
        (Unset::Absent, _) => "none".to_owned(),
    };
    let feeds: Vec<_> = declared.feeds.iter().map(|stage| format!("{stage:?}").to_lowercase()).collect();
    let used = declared.used.map_or(String::new(), |used| format!(" Used {}.", used.text));
    let (name, kind, unit, help) = (declared.name, declared.kind, declared.unit, declared.help);
    format!("| `{name}`{alias} | {kind} | {default} | {unit} | {} | {help}{used} |", feeds.join(", "))
}

fn columns(page: &mut Vec<u8>, headings: &[Heading]) -> std::io::Result<()> {
    writeln!(page, "\n| Column | Unit | Meaning |\n|---|---|---|")?;
    headings.iter().try_for_each(|Heading { name, unit, help, .. }| writeln!(page, "| `{name}` | {unit} | {help} |"))
}
