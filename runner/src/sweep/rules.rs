//! Combinations of words that no study can mean. They are bad input, and stop a run before any work.

use anyhow::{Result, ensure};
use wmsweep_kernels::{ErrorTarget, Hardware, ModelKind, Ppo};

use crate::backend;
use crate::params::{BehaviourKind, Choose, DECLARATIONS, PolicyKind, param};
use crate::plants::PlantCell;
use crate::studies::OR_EXCLUDE;

/// Refuses a cell that breaks a rule.
pub fn check(cell: PlantCell, hardware: Hardware) -> Result<()> {
    let env = cell.plant.name;
    let plant = &cell.plant.plant;
    for param in [param::BEHAVIOUR, param::HELDOUT_BEHAVIOUR] {
        let name = DECLARATIONS[param.index()].name;
        match cell.choice(param) {
            Some(BehaviourKind::Controller) => ensure!(
                plant.has_controller(),
                "`{name}` \"controller\" or \"pd\" needs a controller, and {env} has none; use \"random\", {OR_EXCLUDE}"
            ),
            Some(BehaviourKind::Ppo) => {
                ensure!(
                    Ppo::suits(plant),
                    "`{name}` \"ppo\" needs a plant with a `reward` and two \"one-hot\" inputs, as cartpole has and {env} \
                     has not; use another behaviour, {OR_EXCLUDE}"
                );
                ensure!(
                    cell.has(param::PPO_STEPS),
                    "this study has no agent for `{name}` \"ppo\"; use another, {OR_EXCLUDE}"
                );
            }
            Some(BehaviourKind::Random) | None => {}
        }
    }
    ensure!(
        plant.has_position() || cell.choice(param::ERROR_TARGET) != Some(ErrorTarget::Position),
        "`error_target` \"position\" needs a `position` under [task] that names some of the states, and {env} has none; \
         use \"all\", {OR_EXCLUDE}"
    );
    // A study with no model has none that a policy could read.
    if let (Some(policy), Some(model)) =
        (cell.choice::<PolicyKind>(param::POLICY), cell.choice::<ModelKind>(param::MODEL))
    {
        ensure!(
            model.has_variance() || !policy.reads_uncertainty(),
            "`policy` \"{}\" reads the uncertainty of a Gaussian model; set `model` to \"gaussian\", {OR_EXCLUDE}",
            cell[param::POLICY]
        );
    }
    ensure!(
        cell.choice(param::PRECISION).is_none_or(|precision| backend::supports(hardware, precision)),
        "`precision` \"int16\" needs the cpu back end; use \"f32\", or leave out --backend and --device"
    );
    Ok(())
}
