//! Combinations of words that no study can mean. They are bad input, and stop a run before any work.

use anyhow::{Result, ensure};

use super::Study;
use crate::params::{Cell, Param};

/// What every such message ends on, since the cell may be one corner of a larger product.
pub const OR_EXCLUDE: &str = "or leave such cells out with [[arm]] or [[exclude]]";

/// Refuses a cell that breaks a rule.
pub fn check(study: &dyn Study, cell: &Cell) -> Result<()> {
    let plant = cell.plant();
    for param in [Param::Behaviour, Param::HeldoutBehaviour] {
        let (name, env) = (param.name(), plant.name);
        ensure!(
            plant.controlled || !cell.is(param, "pd"),
            "`{name}` \"pd\" needs a controller, and {env} has none; use \"random\", {OR_EXCLUDE}"
        );
        ensure!(
            env == "cartpole" || !cell.is(param, "ppo"),
            "`{name}` \"ppo\" is for cartpole alone, not {env}; use another behaviour, {OR_EXCLUDE}"
        );
    }
    // A study with no episodes has no model that a policy could read.
    let Some(policy) = cell[Param::Policy].as_word().filter(|_| study.uses(Param::Episodes)) else { return Ok(()) };
    ensure!(
        cell.is(Param::Model, "gaussian") || !matches!(policy, "uncertainty" | "residual" | "hybrid" | "conformal"),
        "`policy` \"{policy}\" reads the uncertainty of a Gaussian model; set `model` to \"gaussian\", {OR_EXCLUDE}"
    );
    Ok(())
}
