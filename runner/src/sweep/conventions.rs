//! What the columns that several studies share mean to an analysis.

use wmsweep_analysis::About;
use wmsweep_analysis::conventions::{Conventions, Curve, Role};
use wmsweep_core::schema::{Declaration, Unset};
use wmsweep_core::study::{Study, TRAINING};

use super::PlantStudy;
use crate::params::stage;
use crate::studies;

/// The conventions for a table whose footer has none: those of its study, or in a copy that names none, those of all.
pub fn assumed_conventions(about: &About) -> Conventions {
    let own = studies::ALL.iter().find(|study| about.study.as_deref() == Some(study.name()));
    let studies = own.map_or(studies::ALL, std::slice::from_ref);
    let declared = studies.iter().map(|&study| PlantStudy::with_built_in_plants(study).all_conventions());
    declared.fold(Conventions::default(), Conventions::and)
}

/// The conventions that `study` has by sharing a parameter, a metric or a table with others.
pub(super) fn shared(study: &PlantStudy) -> Conventions {
    let schema = study.schema();
    let parameters: Vec<&Declaration> = schema.parameters().iter().map(|&param| &schema[param]).collect();
    let mut conventions = of_link().and(of_models());
    let outcome = study.outcome().into_iter().map(|heading| heading.name);
    let columns: Vec<&str> = parameters.iter().map(|declared| declared.name).chain(outcome).collect();
    conventions.roles.retain(|(column, _)| columns.contains(&column.as_str()));

    for declared in parameters {
        let alias = declared.alias.filter(|alias| !columns.contains(alias)).map(|alias| Role::Alias(alias.into()));
        conventions.roles.extend(alias.into_iter().chain(changes(declared)).map(|role| (declared.name.into(), role)));
    }
    study.extra_tables().into_iter().fold(conventions, |conventions, table| {
        let losses = ["train_loss", "val_loss"].map(|loss| Curve::new(&[loss], "epoch"));
        conventions.with_table(table, losses.into_iter().filter(|_| table == TRAINING))
    })
}

/// What changes along with the parameter that this one follows.
fn changes(declared: &Declaration) -> Option<Role> {
    if !matches!(declared.unset, Unset::Follows(_)) {
        None
    } else if declared.feeds.overlaps(stage::MODEL) {
        Some(Role::Changes { what: "the model".into(), unless_null: Some("model_id".into()) })
    } else if declared.feeds.overlaps(stage::SCENARIO) {
        Some(Role::Changes { what: "the held-out episodes".into(), unless_null: None })
    } else {
        None
    }
}

fn of_link() -> Conventions {
    Conventions::default()
        .with(["burst_len"], Role::ZeroLabel("iid".into()))
        .with(["channel_clock"], Role::SwitchedOffBy("burst_len".into()))
        // A quantiser's error falls exponentially with its bits, and a phase or a draw is no size.
        .with(["bits", "phase", "draw"], Role::NoPowerLaw)
        .with(["delivery_rate"], Role::HigherIsBetter)
        .with(["policy"], Role::Policy)
        // Retries are attempts too, so deliveries alone would make them free.
        .with(["attempt_rate", "delivery_rate"], Role::Budget)
        .with(["period", "age_threshold", "nominal_age", "quantile", "tolerance"], Role::SetsRate)
        .with(["per"], Role::GroupsPolicies)
        .with(["mean_age"], Role::DivergedAbove(40.0))
}

fn of_models() -> Conventions {
    let columns = ["train_loss", "val_loss", "model_parameters", "one_step_mse", "one_step_hold_mse", "obs_var"];
    Conventions::default().with(columns, Role::Unmeasured)
}
