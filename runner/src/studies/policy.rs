//! The `policy` study: how well a behaviour does its plant's task, with no world model.

use anyhow::{Result, ensure};
use wmsweep_analysis::conventions::{Conventions, Role};
use wmsweep_core::cost::CellCost;
use wmsweep_core::schema::{Cell, Columns, Declaration, Heading, Stages};
use wmsweep_kernels::policy::{PolicyCell, PolicyOutcome};
use wmsweep_kernels::{Hardware, Status};

use super::columns::Read::{Real, Text};
use super::columns::{self, Column, STATUS};
use super::simulation::{CellGroup, OR_EXCLUDE, Simulation, Tools};
use crate::params::{param, stage};
use crate::plants::{PlantCell, Plants};
use crate::specs;
use crate::stages::Inputs;
use crate::stages::agents;

pub struct PolicyStudy;

struct PolicyRow {
    outcome: PolicyOutcome,
    agent_id: Option<String>,
}

#[rustfmt::skip]
const OUTCOME: &[Column<PolicyRow>] = &[
    Column("mean_return", "", Real(|r| r.outcome.mean_return), "Mean over episodes of the summed reward."),
    Column("sd_return", "", Real(|r| r.outcome.sd_return), "Its sample standard deviation."),
    Column("mean_length", "steps", Real(|r| r.outcome.mean_length), "Mean steps of an episode."),
    Column("late_return", "", Real(|r| r.outcome.late_return),
        "An agent's mean return over the last five evaluations of its training; from 450 on it has learned the task steadily."),
    Column("agent_id", "", Text(|r| r.agent_id.as_deref()), "The agent is `agents/ID.safetensors` in the results folder."),
];

fn task(cell: PlantCell) -> PolicyCell {
    PolicyCell {
        seed: cell.int(param::SEED),
        env: cell.env(),
        behaviour: specs::behaviour(cell, param::BEHAVIOUR),
        episodes: cell.int(param::EPISODES),
        episode_steps: cell.int(param::EPISODE_STEPS),
    }
}

impl Simulation for PolicyStudy {
    fn name(&self) -> &'static str {
        "policy"
    }

    fn help(&self) -> &'static str {
        "The return of a behaviour, with no world model. An agent is trained first, and then takes its likelier action."
    }

    fn uses(&self, declared: &Declaration) -> bool {
        matches!(declared.param, param::SEED | param::ENV)
            || matches!(
                declared.param,
                param::BEHAVIOUR
                    | param::AGENT_SEED
                    | param::PPO_STEPS
                    | param::ACTIVATION
                    | param::EPISODE_STEPS
                    | param::EPISODES
            )
    }

    fn check(&self, cell: PlantCell) -> Result<()> {
        ensure!(
            cell.plant.plant.has_reward() || cell.plant.plant.has_cost(),
            "the policy study needs a `reward` or a `cost` under [task], and `env` \"{}\" has neither; add one, {OR_EXCLUDE}",
            cell.plant.name
        );
        Ok(())
    }

    fn outcome(&self, _: &Plants) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME)].concat()
    }

    fn conventions(&self, _: &Plants) -> Conventions {
        Conventions::default()
            .with(["mean_return"], Role::Headline)
            .with(["mean_return", "late_return"], Role::HigherIsBetter)
    }

    fn cost(&self, cell: PlantCell, _: &[&'static str], _: Hardware) -> (Inputs, CellCost) {
        if cell.infeasible_plant().is_some() {
            return (Inputs::default(), CellCost::BOOKKEEPING);
        }
        let task = task(cell);
        let agent = specs::agent(cell);
        let cost = CellCost {
            stages: if agent.is_some() { stage::AGENT } else { Stages::NONE },
            own: CellCost::BOOKKEEPING.own + task.cost(),
            episodes: CellCost::ALONE,
            bytes: task.memory(),
            ..CellCost::BOOKKEEPING
        };
        (Inputs { model: false, agent }, cost)
    }

    fn probe(&self, cell: &Cell, _: bool) -> Cell {
        specs::capped(cell, &[(param::EPISODES, 256), (param::EPISODE_STEPS, 2000)])
    }

    fn compute(&self, groups: &[CellGroup], tools: &Tools) -> Result<Columns> {
        let row = |&cell: &PlantCell| {
            if let Some(reason) = cell.infeasible_plant() {
                let outcome = PolicyOutcome { status: Status::Infeasible(reason), ..PolicyOutcome::default() };
                return Ok(PolicyRow { outcome, agent_id: None });
            }
            let agent_id = specs::agent(cell).map(|ppo| agents::artifact(&ppo).id.to_string());
            Ok(PolicyRow { outcome: tools.engine.policy(&task(cell), tools.context)?, agent_id })
        };
        let rows: Vec<_> = groups.iter().flat_map(|group| &group.cells).map(row).collect::<Result<_>>()?;
        let status = columns::arrays(STATUS, rows.iter().map(|row| &row.outcome.status));
        Ok([status, columns::arrays(OUTCOME, rows.iter())].concat())
    }
}
