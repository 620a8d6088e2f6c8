//! This program's studies and back ends, as the core looks them up.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use wmsweep_analysis::Recipe;
use wmsweep_core::catalog::Catalog;
use wmsweep_core::identity::Numerics;
use wmsweep_core::placement::Device;
use wmsweep_core::source::GridSource;
use wmsweep_core::study::Study;

use crate::backend::Backend;
use crate::params::DECLARATIONS;
use crate::plants::Plants;
use crate::studies;
use crate::sweep::PlantStudy;

/// The studies and back ends that are built in.
pub struct BuiltIn;

impl Catalog for BuiltIn {
    fn studies(&self) -> Vec<&'static str> {
        studies::ALL.iter().map(|study| study.name()).collect()
    }

    fn configure(&self, study: &str, source: &mut GridSource) -> Result<Arc<dyn Study>> {
        let simulation = studies::ALL.iter().find(|it| it.name() == study).context("there is no such study")?;
        Ok(Arc::new(PlantStudy::for_grid(*simulation, source)?))
    }

    fn is_parameter(&self, name: &str) -> bool {
        DECLARATIONS.iter().any(|it| it.name == name || it.alias == Some(name))
            || Plants::built_in().declarations.iter().any(|it| it.name == name)
    }

    fn explain_input(&self, document: &Map<String, Json>) -> Option<&'static str> {
        let is_plant = document.contains_key("states") && !document.contains_key("study");
        is_plant.then_some("this is a plant file and no grid; give its path as `env` under [grid] in a grid file")
    }

    fn check_recipe(&self, recipe: Json, columns: &[String], conventions: Json) -> Result<()> {
        Ok(Recipe::deserialize(recipe)?.check(columns, serde_json::from_value(conventions)?)?)
    }

    fn device_for(&self, numerics: &Numerics) -> Result<Device> {
        Ok(Backend::of(numerics)?.device())
    }
}
