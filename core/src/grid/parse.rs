//! From a document to a checked [`Grid`]. Every error names the key at fault.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::arm::Arm;
use super::axis::{Axes, Axis, MAX_CELLS};
use super::exclusions::Exclusions;
use super::{Grid, revision};
use crate::catalog::Catalog;
use crate::document;
use crate::schema::{Param, Schema, Value};
use crate::source::{FileOrigin, Files, GridSource};
use crate::study::Study;
use crate::words::{count, did_you_mean, listing};

/// The keys at the top of a grid file that say how to run it.
pub const OPTION_KEYS: [&str; 3] = ["threads", "backend", "device"];
/// Those that say what to do with its results.
pub(super) const RECIPE_KEYS: [&str; 3] = ["gate", "figure", "step"];

/// All keys at the top of a grid file.
pub(super) fn top_level_keys() -> impl Iterator<Item = &'static str> {
    ["study", "grid", "arm", "exclude", "tables"].into_iter().chain(RECIPE_KEYS).chain(OPTION_KEYS)
}

struct Parser<'a> {
    schema: &'a Schema,
    files: &'a Files,
    /// What `--set` replaces. The file's own value is not even read, so that a missing file can be replaced.
    replaced: Axes,
}

impl Grid {
    /// Checks a document and applies its settings (`name=value`) to it.
    pub(super) fn parse(mut source: GridSource, catalog: &dyn Catalog) -> Result<Grid> {
        let study = study(&mut source, catalog)?;
        Grid::of_study(study, source.document, source.settings, source.files)
    }

    fn of_study(
        study: Arc<dyn Study>,
        document: &Map<String, Json>,
        settings: &[String],
        files: Files,
    ) -> Result<Grid> {
        let mut parser = Parser { schema: study.schema(), files: &files, replaced: Axes::new() };
        // An earlier setting of the same name is replaced too, and the file that it names is not read.
        let name = |setting: &'_ String| setting.split('=').next().map(|name| name.trim().to_owned());
        let is_last =
            |&(index, setting): &(usize, &String)| settings[index + 1..].iter().all(|it| name(it) != name(setting));
        for (_, setting) in settings.iter().enumerate().filter(is_last) {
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
        let tables = extra_tables(&*study, document.get("tables")).context("`tables`")?;
        Ok(Grid { study, tables, files, arms, exclusions })
    }

    /// Reads what [`Grid::freeze`] wrote.
    pub fn thaw(frozen: &Json, catalog: &dyn Catalog) -> Result<Grid> {
        let marked = frozen.as_object().context("a frozen grid is a table")?;
        let mut source = GridSource::new(marked, &[], FileOrigin::Frozen(&frozen["files"]));
        let study = study(&mut source, catalog)?;
        let mut document = marked.clone();
        let marks = revision::take_frozen_marks(study.schema(), &mut document);
        let mut grid = Grid::of_study(study, &document, &[], source.files)?;
        for (arm, is_marked) in grid.arms.iter_mut().zip(marks) {
            arm.takes_revision = is_marked;
        }
        Ok(grid)
    }
}

impl Parser<'_> {
    fn replace(&mut self, setting: &str) -> Result<()> {
        let (key, text) = setting.split_once('=').context("write it as NAME=VALUE")?;
        let param = self.param(key.trim())?;
        let json = document::setting(text, self.schema[param].kind.takes_paths());
        let axis = self.axis(param, &json).with_context(|| format!("`{}`", key.trim()))?;
        self.replaced.insert(param, axis);
        Ok(())
    }

    fn param(&self, key: &str) -> Result<Param> {
        let names = || self.schema.parameters().iter().map(|&param| self.schema[param].name);
        match self.schema.find(key) {
            Some(param) if self.schema.uses(param) => Ok(param),
            Some(_) => {
                bail!("the {} study does not use `{key}`; its parameters are {}", self.schema.study, listing(names()))
            }
            None if top_level_keys().any(|known| known == key) => {
                bail!("`{key}` is not a parameter; it belongs at the top of the file, before the first table")
            }
            None => match did_you_mean(key, names()) {
                hint if hint.is_empty() => bail!("unknown parameter `{key}`; this study has {}", listing(names())),
                hint => bail!("unknown parameter `{key}`{hint}"),
            },
        }
    }

    fn axis(&self, param: Param, json: &Json) -> Result<Axis> {
        let file = |label: &str| self.files.id(label).map(Value::File).context("the study has not read this file");
        Axis::parse(&self.schema[param].kind, json, &file)
    }

    fn axes(&self, table: &Map<String, Json>, replaceable: bool) -> Result<Axes> {
        let mut axes = Axes::new();
        for (key, json) in table {
            let param = self.param(key)?;
            let axis = match self.replaced.get(&param) {
                Some(axis) if replaceable && self.schema[param].kind.takes_paths() => axis.clone(),
                _ => self.axis(param, json).with_context(|| format!("`{key}`"))?,
            };
            ensure!(
                axes.insert(param, axis).is_none(),
                "`{}` is given twice, once by its short name",
                self.schema[param].name
            );
        }
        Ok(axes)
    }

    fn arm(&self, table: &Map<String, Json>, shared: &Axes) -> Result<Arm> {
        let mut table = table.clone();
        let name = match table.remove("name") {
            None => None,
            Some(Json::String(name)) => Some(name),
            Some(other) => bail!("`name` must be text in quotes, not {other}"),
        };
        let mut axes = shared.clone();
        axes.extend(self.axes(&table, true)?);
        axes.extend(self.replaced.clone());
        Arm::new(self.schema, name, axes)
    }
}

/// The study that a grid names, set up for the grid's files.
pub(super) fn study(source: &mut GridSource, catalog: &dyn Catalog) -> Result<Arc<dyn Study>> {
    let known = catalog.studies();
    let names = || known.iter().copied();
    let name = source.document.get("study").and_then(Json::as_str);
    let name = name.ok_or_else(|| anyhow!("`study` must be given, as one of {}", listing(names())))?;
    let Some(found) = names().find(|study| study.eq_ignore_ascii_case(name)) else {
        bail!("`study`: there is no study \"{name}\", only {}{}", listing(names()), did_you_mean(name, names()))
    };
    catalog.configure(found, source)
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
        ensure!(!offered.is_empty(), "the {} study has no further tables", study.schema().study);
        bail!("the {} study has no table `{unknown}`, only {}", study.schema().study, listing(offered));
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
