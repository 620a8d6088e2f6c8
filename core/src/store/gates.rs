//! The register of gates.
//!
//! A gate is registered under its grid's name the first time a run starts with it on some cells, and never again. The
//! entry says which cells, and whether there were results to look at by then.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::runs::now;
use super::{Frozen, Store, StoreIndex, files};
use crate::id::Id;

/// A gate, then the steps that it builds on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition(Vec<Json>);

/// One entry of the register.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    /// What was registered.
    pub definition: Definition,
    /// Whether there were results to look at.
    pub post_hoc: bool,
    /// The grid whose cells it was registered on. It is unknown only for an entry of version 0.1.0 whose run is gone.
    pub registered_on: Option<Frozen>,
    /// When, in seconds since 1970.
    #[serde(default)]
    pub registered_at: f64,
    /// Whether version 0.1.0 made the entry.
    #[serde(skip)]
    is_of_first_release: bool,
}

impl Registration {
    /// Whether this entry is of `gate`. Version 0.1.0 judged every gate as `survivors = true` does today, so spelling
    /// that out changes nothing that it registered.
    pub fn covers(&self, gate: &Definition) -> bool {
        let unsaid = |item: &Json| {
            let mut item = item.clone();
            item.as_object_mut()
                .into_iter()
                .for_each(|keys| keys.retain(|key, value| key != "survivors" || *value != true));
            canonical(&item)
        };
        self.definition == *gate
            || (self.is_of_first_release && gate.0.iter().map(unsaid).eq(self.definition.0.iter().cloned()))
    }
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

/// The items of a list, or else the value alone.
fn items_of(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Definition {
    /// Each gate of a recipe, followed by the steps that it names, and those that they name.
    pub fn all_in(recipe: &Json) -> Vec<Definition> {
        let items = |key: &str| recipe[key].as_array().into_iter().flatten().map(canonical).collect::<Vec<_>>();
        let steps = items("step");
        let names = |item: &Json, step: &Json| {
            let values = item.as_object().into_iter().flatten().filter(|(key, _)| *key != "name");
            values.flat_map(|(_, value)| items_of(value)).any(|value| *value == step["name"])
        };
        let define = |gate: Json| {
            let mut items = vec![gate];
            while let Some(step) =
                steps.iter().find(|&step| !items.contains(step) && items.iter().any(|item| names(item, step)))
            {
                items.push(step.clone());
            }
            Definition(items)
        };
        items("gate").into_iter().map(define).collect()
    }

    /// The gate's name.
    pub fn name(&self) -> Option<&str> {
        self.0.first()?["name"].as_str()
    }

    /// What it reads beside its own run and its steps: the names of other runs, or of further tables.
    pub fn other_inputs(&self) -> impl Iterator<Item = &str> {
        let inputs = self.0.iter().flat_map(|item| [&item["run"], &item["join"]]).flat_map(items_of);
        inputs.filter(|&input| self.0.iter().skip(1).all(|step| step["name"] != *input)).filter_map(Json::as_str)
    }
}

impl Store {
    fn register(&self, name: &str) -> PathBuf {
        self.inner("gates").join(Id::of(name.as_bytes()).short())
    }

    /// Registers the gates of `recipe` that are new on this grid. `stored` says which of its cells have results, under
    /// whatever name they were computed.
    pub fn register_gates(&self, frozen: &Frozen, recipe: &Json, stored: Option<&StoreIndex>) -> Result<()> {
        let grid_id = Id::of_json(frozen).short();
        for definition in Definition::all_in(recipe) {
            let path = self.register(&frozen.name).join(format!("{}-{grid_id}.json", Id::of_json(&definition)));
            if !files::exists(&path)? {
                files::publish(&path, &files::json(&self.new_registration(definition, frozen, stored)?))?;
            }
        }
        Ok(())
    }

    fn new_registration(
        &self,
        definition: Definition,
        frozen: &Frozen,
        stored: Option<&StoreIndex>,
    ) -> Result<Registration> {
        let has_own_results = self.has_parts()? && !self.runs_named(&frozen.name)?.is_empty();
        if !has_own_results && stored.is_some_and(|stored| stored.stored_rows().any(|is_stored| is_stored)) {
            // A copy of a grid under a new name is no fresh start for its gates.
            let mut names: Vec<_> = self.runs()?.into_iter().map(|run| run.frozen.name).collect();
            names.sort_unstable();
            names.dedup();
            let registers: Vec<_> = names.iter().map(|name| self.registrations(name)).collect::<Result<_>>()?;
            let earlier = registers.into_iter().flatten().filter(|entry| entry.definition == definition);
            if let Some(entry) = earlier.min_by_key(|entry| entry.post_hoc) {
                return Ok(entry);
            }
        }
        let is_all_stored = stored.is_some_and(|stored| stored.stored_rows().all(|is_stored| is_stored));
        let post_hoc = has_own_results || is_all_stored;
        Ok(Registration {
            definition,
            post_hoc,
            registered_on: Some(frozen.clone()),
            registered_at: now(),
            is_of_first_release: false,
        })
    }

    /// The entries under a grid's name. One that is damaged is left out, so that its gate counts as post hoc.
    pub fn registrations(&self, name: &str) -> Result<Vec<Registration>> {
        let mut entries = Vec::new();
        for path in self.entry_paths(name)? {
            let Some(mut entry) = read_entry(&path)? else { continue };
            entry.is_of_first_release = entry.registered_on.is_none();
            if entry.is_of_first_release {
                // Version 0.1.0 recorded no cells. They are those of the first run with the gate that gave results.
                let mut runs = self.runs_named(name)?;
                runs.retain(|run| Definition::all_in(&run.manifest.recipe).contains(&entry.definition));
                runs.sort_by(|a, b| a.manifest.first_start().total_cmp(&b.manifest.first_start()));
                if let Some(first) = runs.iter().find(|run| run.has_finished()).or(runs.first()) {
                    entry.registered_on = Some(first.frozen.clone());
                    entry.registered_at = first.manifest.first_start();
                }
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    /// The entries under a grid's name that cannot be read.
    pub fn damaged_registrations(&self, name: &str) -> Result<Vec<PathBuf>> {
        let damaged = |path: PathBuf| Ok(read_entry(&path)?.is_none().then_some(path));
        let damaged: Vec<_> =
            self.entry_paths(name)?.into_iter().map(damaged).filter_map(Result::transpose).collect::<Result<_>>()?;
        damaged.iter().for_each(|path| self.report_damage(path));
        Ok(damaged)
    }

    fn entry_paths(&self, name: &str) -> Result<Vec<PathBuf>> {
        let folder = self.register(name);
        let names = files::list(&folder)?;
        Ok(names
            .iter()
            .filter(|name| name.ends_with(".json") && !name.starts_with('.'))
            .map(|name| folder.join(name))
            .collect())
    }
}

fn read_entry(path: &Path) -> Result<Option<Registration>> {
    Ok(files::read(path)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}
