//! A plant's defaults for the parameters of a study.

use serde_json::Value as Json;
use wmsweep_core::schema::{Declaration, Omitted, Param, Unset, Value, Variant};
use wmsweep_core::words::did_you_mean;
use wmsweep_kernels::{DefaultValue, Plant, PlantDefault, PlantError};

use crate::params::{BehaviourKind, Choice, DECLARATIONS, param};

/// Gives `variant` the defaults of `plant`. `declarations` are those that `[defaults]` may name.
///
/// A built-in plant's defaults never change, so identities leave them out. A user's file can be edited, so what its
/// identities leave out does not depend on it.
pub(super) fn apply(plant: &Plant, declarations: &[&Declaration], variant: &mut Variant) -> Result<(), PlantError> {
    let behaviour = if plant.has_controller() { BehaviourKind::Controller } else { BehaviourKind::Random };
    variant[param::BEHAVIOUR].unset = behaviour.word().map_or(Unset::Absent, |word| Unset::Is(Value::Word(word)));
    for default in &plant.defaults {
        let (param, value) = read(default, declarations)?;
        if variant[param].has_own_default {
            return Err(default.place.error(format!("`{}` is given twice, once by its short name", default.name)));
        }
        variant[param].unset = Unset::Is(value);
        variant[param].has_own_default = true;
    }
    for (default, declared) in plant.defaults.iter().flat_map(|it| Some((it, find(&it.name, declarations)?))) {
        if let Some(other) = declared.alternative.filter(|&other| variant[other].has_own_default) {
            let other = DECLARATIONS[other.index()].name;
            return Err(default.place.error(format!("give `{}` or `{other}`, not both", declared.name)));
        }
    }
    if plant.built_in.is_some() {
        for declared in declarations {
            if let Unset::Is(value) = variant[declared.param].unset {
                variant[declared.param].omitted = Omitted::At(value);
            }
        }
    }
    Ok(())
}

fn find<'a>(name: &str, declarations: &[&'a Declaration]) -> Option<&'a Declaration> {
    declarations.iter().copied().find(|it| it.name == name || it.alias == Some(name))
}

fn read(default: &PlantDefault, declarations: &[&Declaration]) -> Result<(Param, Value), PlantError> {
    let PlantDefault { name, place, value } = default;
    let Some(declared) = find(name, declarations) else {
        let hint = match did_you_mean(name, declarations.iter().map(|it| it.name)) {
            hint if hint.is_empty() => "; the default of a plant's own goes under [parameters]".to_owned(),
            hint => hint,
        };
        return Err(place.error(format!("`{name}` is no parameter of a study{hint}")));
    };
    if declared.kind.takes_paths() {
        return Err(place.error(format!("a plant cannot choose `{name}`; set it in the grid")));
    }
    let json: Json = match value {
        DefaultValue::Integer(integer) => (*integer).into(),
        DefaultValue::Real(real) => (*real).into(),
        DefaultValue::Flag(flag) => (*flag).into(),
        DefaultValue::Text(text) => text.as_str().into(),
    };
    let value =
        declared.kind.scalar(&json).ok_or_else(|| place.error(format!("`{name}` must be {}", declared.kind)))?;
    Ok((declared.param, value))
}

/// The default that a built-in plant has for a number of episodes or steps.
///
/// # Panics
///
/// If `param` is no such number.
pub fn default_count(plant: &Plant, param: Param) -> usize {
    let mut variant = Variant::new("", &*DECLARATIONS);
    apply(plant, &DECLARATIONS.each_ref(), &mut variant).expect("a built-in plant is valid");
    let Unset::Is(Value::Int(count)) = variant[param].unset else { panic!("the default is no count") };
    count as usize
}
