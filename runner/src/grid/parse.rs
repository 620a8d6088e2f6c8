//! From a document to a checked [`Grid`]. Every error names the key at fault.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::{Arm, Axes, Axis, Exclusions, Grid, MAX_CELLS, WeightsFile, clock, document};
use crate::params::{Cell, Kind, Param, Unset, Value};
use crate::studies::{self, Study};
use crate::words::{count, did_you_mean, listing};

/// Where a path was written, which decides what it is relative to.
#[derive(Clone, Copy)]
pub enum Origin {
    File,
    Setting,
}

struct Parser<'a> {
    study: &'static dyn Study,
    inspect: &'a mut dyn FnMut(&str, Origin) -> Result<WeightsFile>,
    files: BTreeMap<String, WeightsFile>,
    /// What `--set` replaces. The file's own value is not even read, so that a missing file can be replaced.
    replaced: Axes,
}

impl Grid {
    /// Checks a document and applies `settings` (`name=value`) to it. `inspect` reads a weights file.
    pub(super) fn parse(
        document: &Map<String, Json>,
        settings: &[String],
        inspect: &mut dyn FnMut(&str, Origin) -> Result<WeightsFile>,
    ) -> Result<Grid> {
        let study = study(document.get("study"))?;
        let mut parser = Parser { study, inspect, files: BTreeMap::new(), replaced: Axes::new() };
        for setting in settings {
            parser.replace(setting).with_context(|| format!("--set {setting}"))?;
        }
        let shared = match document.get("grid") {
            None | Some(Json::Null) => Axes::new(),
            Some(Json::Object(table)) => parser.axes(table, true).context("in [grid]")?,
            Some(_) => bail!("`grid` must be a table of parameters, written [grid]"),
        };

        let mut arms = Vec::new();
        for (index, table) in tables(document, "arm")?.into_iter().enumerate() {
            arms.push(parser.arm(table, &shared).with_context(|| format!("in [[arm]] {}", index + 1))?);
        }
        if arms.is_empty() {
            arms.push(parser.arm(&Map::new(), &shared)?);
        }
        let points = number_points(&mut arms)?;

        let mut exclusions = Vec::new();
        for (index, table) in tables(document, "exclude")?.into_iter().enumerate() {
            ensure!(!table.is_empty(), "[[exclude]] {} has no keys, so it would drop every cell", index + 1);
            exclusions.push(parser.axes(table, false).with_context(|| format!("in [[exclude]] {}", index + 1))?);
        }
        let exclusions = Exclusions::new(exclusions, points);
        let tables = extra_tables(study, document.get("tables")).context("`tables`")?;
        let parameters = Param::ALL.into_iter().filter(|&param| study.uses(param)).collect();
        Ok(Grid { study, tables, files: parser.files, arms, exclusions, parameters })
    }

    /// Reads what [`Grid::freeze`] wrote.
    pub fn thaw(frozen: &Json) -> Result<Grid> {
        let mut document = frozen.as_object().context("a frozen grid is a table")?.clone();
        let step_clocks = clock::take_frozen_defaults(&mut document);
        let mut grid =
            Grid::parse(&document, &[], &mut |label, _| Ok(WeightsFile::deserialize(&frozen["files"][label])?))?;
        for (arm, step_clock) in grid.arms.iter_mut().zip(step_clocks) {
            arm.step_clock_with_bursts = step_clock;
        }
        Ok(grid)
    }
}

impl Parser<'_> {
    fn replace(&mut self, setting: &str) -> Result<()> {
        let (key, text) = setting.split_once('=').context("write it as NAME=VALUE")?;
        let param = self.param(key.trim())?;
        let json = document::setting(text, matches!(param.declaration().kind, Kind::File));
        let axis = self.axis(param, &json, Origin::Setting).with_context(|| format!("`{}`", key.trim()))?;
        self.replaced.insert(param, axis);
        Ok(())
    }

    fn param(&self, key: &str) -> Result<Param> {
        let names = || Param::ALL.into_iter().filter(|&param| self.study.uses(param)).map(Param::name);
        match Param::named(key) {
            Some(param) if self.study.uses(param) => Ok(param),
            Some(_) => {
                bail!("the {} study does not use `{key}`; its parameters are {}", self.study.name(), listing(names()))
            }
            None if super::file::top_level_keys().any(|known| known == key) => {
                bail!("`{key}` is not a parameter; it belongs at the top of the file, before the first table")
            }
            None => match did_you_mean(key, names()) {
                hint if hint.is_empty() => bail!("unknown parameter `{key}`; this study has {}", listing(names())),
                hint => bail!("unknown parameter `{key}`{hint}"),
            },
        }
    }

    fn axis(&mut self, param: Param, json: &Json, origin: Origin) -> Result<Axis> {
        Axis::parse(param.declaration().kind, json, &mut |label| {
            let file = (self.inspect)(label, origin)?;
            let known = self.files.entry(label.to_owned()).or_insert(file);
            ensure!(known.id == file.id, "`{label}` is one file in the grid and another in --set; give a full path");
            Ok(Value::File(file.id))
        })
    }

    fn axes(&mut self, table: &Map<String, Json>, replaceable: bool) -> Result<Axes> {
        let mut axes = Axes::new();
        for (key, json) in table {
            let param = self.param(key)?;
            let axis = match self.replaced.get(&param) {
                Some(axis) if replaceable && matches!(param.declaration().kind, Kind::File) => axis.clone(),
                _ => self.axis(param, json, Origin::File).with_context(|| format!("`{key}`"))?,
            };
            ensure!(axes.insert(param, axis).is_none(), "`{}` is given twice, once by its short name", param.name());
        }
        Ok(axes)
    }

    fn arm(&mut self, table: &Map<String, Json>, shared: &Axes) -> Result<Arm> {
        let mut table = table.clone();
        let name = match table.remove("name") {
            None => None,
            Some(Json::String(name)) => Some(name),
            Some(other) => bail!("`name` must be text in quotes, not {other}"),
        };
        let mut axes = shared.clone();
        axes.extend(self.axes(&table, true)?);
        axes.extend(self.replaced.clone());

        let (mut base, mut by_plant, mut followers) = (Cell::EMPTY, Vec::new(), Vec::new());
        for param in Param::ALL.into_iter().filter(|&param| self.study.uses(param)) {
            let declaration = param.declaration();
            if let Some(other) = declaration.alternative.filter(|other| axes.contains_key(&other.given)) {
                ensure!(!axes.contains_key(&param), "give `{}` or `{}`, not both", param.name(), other.given.name());
            }
            match (axes.get(&param), declaration.unset) {
                (Some(axis), _) => base[param] = axis.get(0),
                (None, Unset::Is(default) | Unset::ByBursts { without: default, .. }) => base[param] = default,
                (None, Unset::ByPlant(default)) => by_plant.push((param, default)),
                (None, Unset::Follows(_)) => followers.extend(source(self.study, param).map(|source| (param, source))),
                (None, Unset::Absent) => {}
            }
        }
        let step_clock_with_bursts = clock::is_unsaid(&axes);
        Ok(Arm { name, axes, base, by_plant, followers, step_clock_with_bursts, end: 0 })
    }
}

/// The parameter that `param` follows. One that the study lacks is passed over for the one that it follows itself.
pub(super) fn source(study: &dyn Study, param: Param) -> Option<Param> {
    let Unset::Follows(next) = param.declaration().unset else { return None };
    if study.uses(next) { Some(next) } else { source(study, next) }
}

pub(super) fn study(json: Option<&Json>) -> Result<&'static dyn Study> {
    let names = || studies::ALL.iter().map(|study| study.name());
    let name =
        json.and_then(Json::as_str).ok_or_else(|| anyhow!("`study` must be given, as one of {}", listing(names())))?;
    let found = studies::ALL.iter().find(|study| study.name().eq_ignore_ascii_case(name));
    found.copied().ok_or_else(|| {
        anyhow!("`study`: there is no study \"{name}\", only {}{}", listing(names()), did_you_mean(name, names()))
    })
}

fn tables<'a>(document: &'a Map<String, Json>, key: &str) -> Result<Vec<&'a Map<String, Json>>> {
    let tables = match document.get(key) {
        None => Some(Vec::new()),
        Some(json) => json.as_array().and_then(|items| items.iter().map(Json::as_object).collect()),
    };
    tables.with_context(|| format!("`{key}` must be a list of tables, each written [[{key}]]"))
}

fn extra_tables(study: &dyn Study, json: Option<&Json>) -> Result<Vec<&'static str>> {
    let asked = match json {
        None => Vec::new(),
        Some(json) => Vec::<String>::deserialize(json).ok().context("must be a list of names")?,
    };
    let offered = study.extra_tables();
    if let Some(unknown) = asked.iter().find(|name| !offered.contains(&name.as_str())) {
        ensure!(!offered.is_empty(), "the {} study has no further tables", study.name());
        bail!("the {} study has no table `{unknown}`, only {}", study.name(), listing(offered));
    }
    Ok(offered.into_iter().filter(|table| asked.iter().any(|name| name == table)).collect())
}

/// Gives each arm its run of points and says how many there are, unless they are too many.
fn number_points(arms: &mut [Arm]) -> Result<u32> {
    let size = |arm: &Arm| arm.axes.values().fold(1u128, |size, axis| size.saturating_mul(axis.size() as u128));
    let total = arms.iter().map(size).fold(0, u128::saturating_add);
    ensure!(
        total <= MAX_CELLS.into(),
        "the grid has {} cells, and the limit is {}; shorten an axis, or split it into several grids",
        count(total),
        count(MAX_CELLS)
    );
    let mut end = 0;
    for arm in arms {
        end += size(arm) as u32;
        arm.end = end;
    }
    Ok(end)
}
