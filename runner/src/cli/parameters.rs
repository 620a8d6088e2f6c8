//! `wmsweep parameters`: the reference page, from the declarations of parameters and columns.

use std::io::Write;

use anyhow::Result;
use wmsweep_core::schema::{Declaration, Heading, Kind, Param, Schema, Stages, Unset, Value};
use wmsweep_core::study::Study;
use wmsweep_core::words::listing;

use crate::params::stage;
use crate::studies;
use crate::sweep::PlantStudy;

const INTRODUCTION: &str = "\
# Parameters and columns

`wmsweep parameters` prints this page from the program's own declarations.

## Parameters

Any parameter can be an axis of a [grid](grids.md). Rows come in the order of this table, the last parameter varying
fastest. Cells that agree on every parameter that feeds a stage share its work: the PPO *agent*, the trained *model*,
the *scenario* (warm-up and held-out set) and, if they share those too, the error *curve* and the triggers'
*calibration*. A parameter that a cell does not use is null in its row.

A [plant file](plants.md) adds its own parameters after `env`, as the built-in plants do here, and may have its own
default for any other. Where it has none, the default marked (a file) holds.

| Name | Values | Default | Unit | Feeds | Meaning |
|---|---|---|---|---|---|";

pub fn run() -> Result<()> {
    let mut page = Vec::new();
    writeln!(page, "{INTRODUCTION}")?;
    let studies: Vec<_> = studies::ALL.iter().map(|&it| (it.help(), PlantStudy::with_built_in_plants(it))).collect();
    // The studies differ only in which of the declared parameters they use.
    let declared = studies[0].1.schema();
    let mut all: Vec<_> = declared.declarations().iter().map(|it| it.param).collect();
    all.sort_unstable();
    for &param in &all {
        writeln!(page, "{}", row(declared, param))?;
    }
    for (help, study) in &studies {
        let schema = study.schema();
        writeln!(page, "\n## The `{}` study\n\n{help}\n", schema.study)?;
        let (used, unused): (Vec<_>, Vec<_>) = all.iter().partition(|&&param| schema.uses(param));
        let names = |params: Vec<Param>| listing(params.into_iter().map(|param| schema[param].name));
        let used =
            if 2 * unused.len() < used.len() { format!("all parameters but {}", names(unused)) } else { names(used) };
        writeln!(page, "It takes {used}.")?;
        columns(&mut page, &study.outcome())?;
        for (table, headings) in study.cell_tables() {
            writeln!(page, "\n### Its `{table}` table\n\nKeyed by `cell_id`.")?;
            columns(&mut page, &headings)?;
        }
    }
    Ok(std::io::stdout().write_all(&page)?)
}

fn row(schema: &Schema, param: Param) -> String {
    let declared = &schema[param];
    let alias = declared.alias.map_or(String::new(), |alias| format!(" (`{alias}`)"));
    let plants: Vec<_> = schema.variants.iter().filter(|plant| plant[param].applies).collect();
    let is_of_all = plants.len() == schema.variants.len();
    let mut defaults: Vec<_> =
        plants.iter().map(|plant| (plant.word, default(schema, param, plant[param].unset))).collect();
    if is_of_all {
        let general = match declared.unset {
            Unset::Absent if plants[0][param].unset != Unset::Absent => {
                r#""controller" if it has one, else "random""#.to_owned()
            }
            unset => default(schema, param, unset),
        };
        defaults.push(("a file", general));
    }
    let default = if defaults.iter().all(|(_, default)| *default == defaults[0].1) {
        defaults.swap_remove(0).1
    } else {
        defaults.iter().map(|(plant, default)| format!("{default} ({plant})")).collect::<Vec<_>>().join(", ")
    };
    let feeds = plants.iter().fold(Stages::NONE, |feeds, plant| feeds.and(plant[param].feeds));
    let feeds: Vec<_> = stage::NAMED.iter().filter(|(stage, _)| stage.overlaps(feeds)).map(|&(_, name)| name).collect();
    let owners = plants.iter().map(|plant| plant.word).collect::<Vec<_>>().join(" and ");
    let owners = if is_of_all { String::new() } else { format!(" For {owners}.") };
    let used = declared.used.map_or(String::new(), |used| format!(" Used {}.", used.text));
    let Declaration { name, kind, unit, help, .. } = declared;
    format!("| `{name}`{alias} | {kind} | {default} | {unit} | {} | {help}{owners}{used} |", feeds.join(", "))
}

fn default(schema: &Schema, param: Param, unset: Unset) -> String {
    let revision = schema.revision.filter(|revision| revision.param == param);
    match (unset, &schema[param].kind, revision) {
        (Unset::Is(value), _, Some(revision)) => format!("\"{}\" {}, else \"{value}\"", revision.word, revision.when),
        (Unset::Is(value), Kind::Real { words: [(word, number)], .. }, _) if value == Value::Real(*number) => {
            format!("\"{word}\"")
        }
        (Unset::Is(Value::Word(word)), ..) => format!("\"{word}\""),
        (Unset::Is(value), ..) => value.to_string(),
        (Unset::AtMost(most, bound), ..) => format!("{most}, or `{}` if that is less", schema[bound].name),
        (Unset::Follows(source), ..) => format!("= `{}`", schema[source].name),
        (Unset::Absent, ..) => "none".to_owned(),
    }
}

fn columns(page: &mut Vec<u8>, headings: &[Heading]) -> std::io::Result<()> {
    writeln!(page, "\n| Column | Unit | Meaning |\n|---|---|---|")?;
    headings.iter().try_for_each(|Heading { name, unit, help, .. }| writeln!(page, "| `{name}` | {unit} | {help} |"))
}
