//! What the declarations of parameters need to know of the built-in plants.

use std::sync::{Arc, LazyLock};

use wmsweep_kernels::{BUILT_IN_PLANTS, DefaultValue, Plant};

/// A built-in plant.
pub struct Facts {
    /// Its name in a grid.
    pub name: &'static str,
    /// Its file.
    pub plant: Arc<Plant>,
    /// The names of its states.
    pub observation: Vec<&'static str>,
    /// The names of its inputs.
    pub action: Vec<&'static str>,
    /// Whether it has a controller.
    pub controlled: bool,
}

impl Facts {
    /// Every built-in plant.
    pub fn all() -> &'static [Facts] {
        static ALL: LazyLock<[Facts; 3]> = LazyLock::new(|| {
            BUILT_IN_PLANTS.map(|(name, _)| {
                let plant = Plant::named(name).expect("it is built in");
                let names = |names: &[String]| names.iter().map(|name| &*name.clone().leak()).collect();
                let controlled = plant.has_controller();
                Facts { name, observation: names(&plant.states), action: names(&plant.inputs), controlled, plant }
            })
        });
        &*ALL
    }

    /// The default of one of its own parameters.
    pub fn parameter(&self, name: &str) -> Option<f64> {
        self.plant.parameters.iter().find(|parameter| parameter.name == name).map(|parameter| parameter.default)
    }

    /// Its default for a number of episodes or steps.
    pub fn count(&self, name: &str, otherwise: i64) -> i64 {
        match self.plant.defaults.iter().find(|default| default.name == name).map(|default| &default.value) {
            Some(&DefaultValue::Integer(count)) => count,
            _ => otherwise,
        }
    }
}
