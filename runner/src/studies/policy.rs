//! The `policy` study: how well a behaviour does its plant's task, with no world model.

use anyhow::Result;
use wmsweep_kernels::Hardware;
use wmsweep_kernels::policy::{self as kernel, PolicyOutcome};

use super::columns::Read::{Real, Text};
use super::columns::{self, Column, Heading, Named, STATUS};
use super::{Demand, Group, Study, Tools, specs};
use crate::agents;
use crate::params::{Cell, Param, Stage};

pub struct PolicyStudy;

struct Row {
    outcome: PolicyOutcome,
    agent_id: Option<String>,
}

#[rustfmt::skip]
const OUTCOME: &[Column<Row>] = &[
    Column("mean_return", "", Real(|r| r.outcome.mean_return), "Mean over episodes of the summed reward."),
    Column("sd_return", "", Real(|r| r.outcome.sd_return), "Its sample standard deviation."),
    Column("mean_length", "steps", Real(|r| r.outcome.mean_length), "Mean steps of an episode."),
    Column("late_return", "", Real(|r| r.outcome.late_return),
        "An agent's mean return over the last five evaluations of its training; from 450 on it has learned the task steadily."),
    Column("agent_id", "", Text(|r| r.agent_id.as_deref()), "The agent is `agents/ID.safetensors` in the results folder."),
];

fn task(cell: &Cell) -> kernel::PolicyCell {
    kernel::PolicyCell {
        seed: cell.int(Param::Seed),
        env: specs::env(cell),
        behaviour: specs::behaviour(cell, Param::Behaviour),
        episodes: cell.int(Param::Episodes),
        episode_steps: cell.int(Param::EpisodeSteps),
    }
}

impl Study for PolicyStudy {
    fn name(&self) -> &'static str {
        "policy"
    }

    fn help(&self) -> &'static str {
        "The return of a behaviour, with no world model. An agent is trained first, and then takes its likelier action."
    }

    fn uses(&self, param: Param) -> bool {
        use Param::*;
        matches!(param, Seed | Env | NoiseStd | WindAmp | WindPeriod | OmegaN | Zeta)
            || matches!(param, Behaviour | AgentSeed | PpoSteps | Activation | EpisodeSteps | Episodes)
    }

    fn outcome(&self) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME)].concat()
    }

    fn headline(&self) -> &'static str {
        "mean_return"
    }

    fn demand(&self, cell: &Cell, _: &[&'static str], _: Hardware) -> Demand {
        let (task, agent) = (task(cell), specs::agent(cell));
        Demand {
            stages: if agent.is_some() { &[Stage::Agent] } else { &[] },
            agent,
            own: Demand::BOOKKEEPING.own + task.cost(),
            episodes: Demand::ALONE,
            bytes: task.memory(),
            ..Demand::BOOKKEEPING
        }
    }

    fn probe(&self, cell: &Cell, _: bool) -> Cell {
        specs::capped(cell, &[(Param::Episodes, 256), (Param::EpisodeSteps, 2000)])
    }

    fn compute(&self, groups: &[Group], tools: &Tools) -> Result<Named> {
        let row = |cell| {
            let agent_id = specs::agent(cell).map(|ppo| agents::id(&ppo).to_string());
            Ok(Row { outcome: tools.engine.policy(&task(cell), tools.context)?, agent_id })
        };
        let rows: Vec<_> = groups.iter().flat_map(|group| group.cells).map(row).collect::<Result<_>>()?;
        let status = columns::arrays(STATUS, rows.iter().map(|row| &row.outcome.status));
        Ok([status, columns::arrays(OUTCOME, rows.iter())].concat())
    }
}
