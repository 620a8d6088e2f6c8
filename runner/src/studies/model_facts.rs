//! What a row says of its world model, and the check of a model that came from a weights file.
//!
//! A file does not say which activation or scaling its networks were trained with. Read as another kind than it is, a
//! model predicts far worse than no model, so its error after one step is held against that of holding the state.

use anyhow::Result;
use wmsweep_core::schema::{Cell, Columns, Derivation, Derived, StoredRow, Value};
use wmsweep_kernels::one_step::OneStepErrors;
use wmsweep_kernels::{Model, Scenario};

use super::columns::Read::{Count, Real};
use super::columns::{self, Column};
use super::simulation::{CellGroup, Tools};
use crate::params::param;
use crate::plants::PlantCell;
use crate::specs;

/// A loaded model is trusted up to this multiple of the error of holding.
const TRUSTED_RATIO: f64 = 2.0;
/// The check draws so many steps, from at most so many held-out episodes of at most so many steps.
const DRAWS: usize = 2048;
const EPISODES: usize = 40;
const STEPS: usize = 300;

/// The last columns of every outcome that has a world model.
#[rustfmt::skip]
pub(super) const MODEL: &[Column<ModelFacts>] = &[
    Column("train_loss", "", Real(|m| m.train_loss), "The model's mean loss over its last epoch."),
    Column("val_loss", "", Real(|m| m.val_loss), "Its loss on the validation episodes."),
    Column("model_parameters", "", Count(|m| m.parameters), "Its weights and biases."),
    Column("one_step_mse", "", Real(|m| Some(m.one_step?.model)),
        "With `weights`: the model's mean squared error after one held-out step, per component."),
    Column("one_step_hold_mse", "", Real(|m| Some(m.one_step?.hold)), "With `weights`: that error of holding the state."),
];

/// Only the one-step errors of a loaded model cannot be told from a row that was stored without them.
pub(super) const DERIVATIONS: [Derivation; 2] = [
    Derivation { column: "one_step_mse", value: null_unless_loaded },
    Derivation { column: "one_step_hold_mse", value: null_unless_loaded },
];

fn null_unless_loaded(cell: &Cell, row: &StoredRow) -> Derived {
    let has_model = row.outcomes["model_parameters"].is_valid(row.row);
    if has_model && cell.has(param::WEIGHTS) { Derived::Unknown } else { Derived::Known(None) }
}

/// What a row says of its world model, if it has one.
#[derive(Clone, Copy, Default)]
pub(super) struct ModelFacts {
    parameters: Option<u64>,
    train_loss: Option<f64>,
    val_loss: Option<f64>,
    one_step: Option<OneStepErrors>,
}

impl ModelFacts {
    /// Those of `model` in the scenario of `cell`.
    pub fn new(cell: PlantCell, model: Option<&Model>, tools: &Tools) -> Result<ModelFacts> {
        let Some(model) = model else { return Ok(ModelFacts::default()) };
        Ok(ModelFacts {
            parameters: Some(model.shape().parameters() as u64),
            train_loss: model.train_loss,
            val_loss: model.val_loss,
            one_step: if cell.has(param::WEIGHTS) { one_step_errors(cell, model, tools)? } else { None },
        })
    }

    /// Those of each of `groups`, whose cells share their scenario.
    pub fn of_groups(groups: &[CellGroup], tools: &Tools) -> Result<Vec<ModelFacts>> {
        groups.iter().map(|group| ModelFacts::new(group.cells[0], group.model, tools)).collect()
    }

    /// The columns, with each group's `facts` in the row of each of its cells.
    pub fn arrays(facts: &[ModelFacts], groups: &[CellGroup]) -> Columns {
        let rows = facts.iter().zip(groups).flat_map(|(facts, group)| std::iter::repeat_n(facts, group.cells.len()));
        columns::arrays(MODEL, rows)
    }

    /// Refuses a loaded model that is too poor for `cell` to trust, with the reason that its row gives.
    pub fn check(&self, cell: PlantCell) -> Result<(), String> {
        let is_poor = self.one_step.is_some_and(|errors| errors.model > TRUSTED_RATIO * errors.hold);
        if is_poor && cell[param::TRUST_WEIGHTS] != Value::Flag(true) {
            return Err(
                "the weights predict one step with over twice the error of holding (`one_step_mse`), so they may \
                be of another kind of network than Linear and SiLU layers on unscaled inputs; to use them as they \
                are, set trust_weights = true"
                    .to_owned(),
            );
        }
        Ok(())
    }
}

/// `None` if the scenario has no held-out steps, which the study itself then reports.
fn one_step_errors(cell: PlantCell, model: &Model, tools: &Tools) -> Result<Option<OneStepErrors>> {
    let own = specs::scenario(cell);
    let scenario = Scenario {
        heldout_episodes: own.heldout_episodes.min(EPISODES),
        steps: own.steps.min(STEPS),
        windows: DRAWS,
        max_horizon: 1,
        ..own
    };
    Ok(tools.engine.one_step_errors(&scenario, model, tools.context)?)
}
