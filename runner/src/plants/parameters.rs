//! The grid parameters that plants declare.

use wmsweep_core::schema::{Declaration, Kind, Param, Unset, Value, intern};
use wmsweep_kernels::{Plant, PlantParameter};

use crate::params::{DECLARATIONS, RECORDED, param, stage};

/// The parameters P for which `train_P` gives another value in the training and calibration episodes.
const WITH_TRAINING_VALUE: [&str; 2] = ["noise_std", "wind_amp"];

/// The grid parameters that give one parameter of a plant its value.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub value: Param,
    pub in_training: Option<Param>,
}

/// Adds the parameters of `plant` to `declarations`, which come after the studies' own. Plants that have a parameter of
/// the same name share its column, whose range then covers those of both.
pub(super) fn declare(plant: &Plant, declarations: &mut Vec<Declaration>) -> Vec<Binding> {
    let mut bind = |parameter: &PlantParameter| {
        let name = intern(&parameter.name);
        let value = merge(declarations, param::ENV, parameter, |param, kind| Declaration {
            unit: intern(&parameter.unit),
            help: intern(&parameter.help),
            ..Declaration::new(param, name, kind)
        });
        // Exclusions see this value in the cells of a plant that lacks the parameter, as they did in version 0.1.0.
        if plant.built_in.is_some() {
            declarations[value.index() - DECLARATIONS.len()].unset = Unset::Is(Value::Real(parameter.default));
        }
        let in_training = WITH_TRAINING_VALUE.contains(&name).then(|| {
            merge(declarations, param::ACTIVATION, parameter, |param, kind| Declaration {
                unset: Unset::Follows(value),
                feeds: stage::MODEL.and(stage::CALIBRATION),
                used: RECORDED,
                help: intern(&format!("`{name}` in the training and calibration episodes.")),
                ..Declaration::new(param, intern(&format!("train_{name}")), kind)
            })
        });
        Binding { value, in_training }
    };
    plant.parameters.iter().map(&mut bind).collect()
}

/// The names of the parameters that plants add beside their own.
pub(super) fn training_names() -> impl Iterator<Item = String> {
    WITH_TRAINING_VALUE.iter().map(|name| format!("train_{name}"))
}

/// Adds what `declaration` gives, with its column after that of `anchor`, or widens the one of that name.
fn merge(
    declarations: &mut Vec<Declaration>,
    anchor: Param,
    &PlantParameter { min, max, .. }: &PlantParameter,
    declaration: impl FnOnce(Param, Kind) -> Declaration,
) -> Param {
    let new = declaration(anchor.followed_by(DECLARATIONS.len() + declarations.len()), real(min, max));
    let Some(known) = declarations.iter_mut().find(|known| known.name == new.name) else {
        let param = new.param;
        declarations.push(new);
        return param;
    };
    if let Kind::Real { min: known_min, max: known_max, .. } = known.kind {
        known.kind = real(min.min(known_min), max.max(known_max));
    }
    if known.unit != new.unit {
        known.unit = "";
    }
    known.param
}

fn real(min: f64, max: f64) -> Kind {
    Kind::Real { range: intern(&range(min, max)), min, max, words: &[] }
}

/// A range in words, or nothing if it holds every number.
pub(super) fn range(min: f64, max: f64) -> String {
    let text = |x: f64| if x == 0.0 || (1e-4..1e6).contains(&x.abs()) { x.to_string() } else { format!("{x:e}") };
    match (min.is_finite(), max.is_finite()) {
        (true, true) => format!("from {} to {}", text(min), text(max)),
        (true, false) => format!("from {} up", text(min)),
        (false, true) => format!("up to {}", text(max)),
        (false, false) => String::new(),
    }
}
