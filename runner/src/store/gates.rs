//! The register of gates, and a run as the analysis commands see it.
//!
//! A gate is registered under its grid's name the first time a run starts with it, and never again. The entry says
//! whether there were results to look at by then.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use wmsweep_analysis::{PostHoc, Recipe};

use super::{Frozen, RESULTS, Run, Store, Survey, files};
use crate::identity::Id;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The gate, then the steps that it builds on.
    definition: Vec<Json>,
    post_hoc: bool,
}

/// A finished run's tables, and what its grid says to do with them.
pub struct RunResults {
    /// The grid file's stem.
    pub name: String,
    /// The table with a row a cell.
    pub results: PathBuf,
    /// The further tables, by name.
    pub tables: Vec<(String, PathBuf)>,
    /// The gates, figures and steps of the grid as it was last started.
    pub recipe: Recipe,
    /// For each gate, whether it was added or changed after there were results.
    pub post_hoc: Vec<Option<PostHoc>>,
    /// The gates that were registered in time and have since been removed, by name.
    pub withdrawn: Vec<String>,
}

/// The same value with sorted keys and every number real, so that mere rewriting changes nothing.
fn canonical(json: &Json) -> Json {
    let mut json = match json {
        Json::Number(number) => number.as_f64().into(),
        Json::Array(items) => items.iter().map(canonical).collect(),
        Json::Object(table) => table.iter().map(|(key, value)| (key.clone(), canonical(value))).collect(),
        other => other.clone(),
    };
    json.sort_all_objects();
    json
}

/// Each gate of a recipe, followed by the steps that it names, and those that they name.
fn definitions(recipe: &Json) -> impl Iterator<Item = Vec<Json>> {
    let items = |key: &str| recipe[key].as_array().into_iter().flatten().map(canonical).collect::<Vec<_>>();
    let steps = items("step");
    items("gate").into_iter().map(move |gate| {
        let mut definition = vec![gate];
        let names = |item: &Json, step: &Json| {
            let values =
                item.as_object().into_iter().flatten().filter(|(key, _)| *key != "name").map(|(_, value)| value);
            values
                .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
                .any(|value| *value == step["name"])
        };
        while let Some(step) =
            steps.iter().find(|step| !definition.contains(step) && definition.iter().any(|item| names(item, step)))
        {
            definition.push(step.clone());
        }
        definition
    })
}

impl Store {
    fn register(&self, name: &str) -> PathBuf {
        self.inner("gates").join(Id::of(name.as_bytes()).short())
    }

    /// Registers the gates of the grid called `name` that are new. `all_stored` says that its cells all have results,
    /// under whatever name they were computed.
    pub fn register_gates(&self, frozen: &Frozen, recipe: &Json, survey: Option<&Survey>) -> Result<()> {
        let name = frozen.name.as_str();
        let all_stored = survey.is_some_and(|survey| survey.missing() == 0);
        for definition in definitions(recipe) {
            let path = self.register(name).join(format!("{}.json", Id::of_json(&definition)));
            if !path.exists() {
                let ran_before = self.runs()?.iter().any(|run| run.frozen.name == name);
                let post_hoc = all_stored || ran_before && self.has_parts()?;
                files::publish(&path, &files::json(&Entry { definition, post_hoc }))?;
            }
        }
        Ok(())
    }

    fn results_of(&self, run: &Run) -> Result<RunResults> {
        let (name, recipe) = (&run.frozen.name, &run.manifest.recipe);
        if !run.table_path(RESULTS).exists() {
            anyhow::bail!(
                "the run `{name}` in {} is not finished; `wmsweep collect --partial` writes the rows that it has, and \
                 this continues it:\n  {}",
                self.dir.display(),
                run.manifest.command
            );
        }
        let folder = self.register(name);
        // A gate whose entry is lost cannot show that it came first, and counts as post hoc.
        let entries =
            files::list(&folder)?.into_iter().filter_map(|file| files::read_json::<Entry>(&folder.join(file)).ok());
        let in_time: Vec<_> = entries.filter(|entry| !entry.post_hoc).map(|entry| entry.definition).collect();
        let current: Vec<_> = definitions(recipe).collect();
        let gate_name = |definition: &Vec<Json>| Some(definition.first()?["name"].as_str()?.to_owned());
        let mut withdrawn: Vec<_> = in_time.iter().filter_map(gate_name).collect();
        withdrawn.retain(|name| !current.iter().any(|gate| gate_name(gate).as_ref() == Some(name)));
        withdrawn.sort_unstable();
        withdrawn.dedup();
        Ok(RunResults {
            name: name.clone(),
            results: run.table_path(RESULTS),
            tables: run.frozen.tables().skip(1).map(|table| (table.to_owned(), run.table_path(table))).collect(),
            recipe: Recipe::deserialize(recipe)?,
            post_hoc: current
                .iter()
                .map(|definition| (!in_time.contains(definition)).then_some(PostHoc::Changed))
                .collect(),
            withdrawn,
        })
    }
}

/// The finished run of `dir` that was started last, or last under the name `run`. `all` gives one for each name.
pub fn open_results(dir: &Path, run: Option<&str>) -> Result<Vec<RunResults>> {
    let store = Store::existing(dir)?;
    if run != Some("all") {
        return Ok(vec![store.results_of(&store.run(run)?)?]);
    }
    // With no run at all, this says so.
    store.run(None)?;
    let latest: BTreeMap<_, _> = store.runs()?.into_iter().map(|run| (run.frozen.name.clone(), run)).collect();
    latest.values().map(|run| store.results_of(run)).collect()
}
