//! PPO agents: each is trained once, stored beside the models, and shared by all cells and trainings that need it.
//!
//! An agent takes seconds, so it is no task of its own: the first thread that needs it trains it, and others wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use tracing::{debug, warn};
use wmsweep_kernels::{
    Activation, Agent, AgentCheckpoint, AgentCheckpoints, Error, InstructionSet, Memo, NUMERICS_VERSION, Ppo, Stop,
};

use crate::execute::STORE_EVERY;
use crate::identity::Id;
use crate::params::Param;
use crate::plan::Sweep;
use crate::store::Store;
use crate::studies::specs;

/// More than the threads of a node have in use at once.
static AGENTS: Memo<(Id, std::path::PathBuf), Agent> = Memo::new(1024);

/// An agent's identity. It trains on the CPU under every back end, so the back end is no part of it.
pub fn id(ppo: &Ppo) -> Id {
    let activation = if ppo.activation == Activation::Tanh { "tanh" } else { "relu" };
    Id::of_json(&("stage:agent", NUMERICS_VERSION, ppo.seed, ppo.steps, activation))
}

/// The agent, from memory or the store, or else trained now from its checkpoint. It has the same bits whoever trains it.
pub fn obtain(store: &Store, ppo: &Ppo, stop: &AtomicBool) -> Result<Arc<Agent>> {
    let id = id(ppo);
    AGENTS.get((id, store.dir().to_owned()), || {
        if let Some(bytes) = store.agent(id)? {
            return Agent::from_safetensors(ppo, &bytes).map_err(|error| anyhow!("agent {id} {error}"));
        }
        let resume = store.checkpoint(id, false)?.and_then(|bytes| AgentCheckpoint::from_bytes(ppo, &bytes).ok());
        debug!("{} agent {id}", if resume.is_some() { "resuming" } else { "training" });
        let save = |checkpoint: &AgentCheckpoint| {
            // The training can go on without it, and storing the agent reports a folder that stays unwritable.
            if let Err(error) = store.write_agent_checkpoint(id, &checkpoint.to_bytes()) {
                warn!("{error:#}");
            }
        };
        let checkpoints = AgentCheckpoints { resume, every: STORE_EVERY, save: &save };
        let agent = Agent::train(ppo, InstructionSet::best(), Stop(stop), checkpoints)?;
        store.publish_agent(id, &agent.to_safetensors())?;
        Ok(agent)
    })
}

/// The agent that acts in a cell of `sweep`, or that made the data of its model.
pub fn of_cell(sweep: &Sweep, cell: u32) -> Option<Ppo> {
    let is_trained = sweep.work.model_of(cell).is_some();
    let cell = sweep.experiment.grid.cell(sweep.cells.points[cell as usize]);
    let teacher = specs::agent(&cell).filter(|_| is_trained && cell.is(Param::Behaviour, "ppo"));
    sweep.experiment.demand(&cell).agent.or(teacher)
}

/// The agents that `cells` need, by identity.
pub fn needed(sweep: &Sweep, cells: impl Iterator<Item = u32>) -> BTreeMap<Id, Ppo> {
    let grid = &sweep.experiment.grid;
    if !grid.has_word(Param::Behaviour, "ppo") && !grid.has_word(Param::HeldoutBehaviour, "ppo") {
        return BTreeMap::new();
    }
    cells.filter_map(|cell| of_cell(sweep, cell)).map(|ppo| (id(&ppo), ppo)).collect()
}

/// Trains the agents of `sweep` that the store has lost since its cells were computed.
pub fn restore(store: &Store, sweep: &Sweep) -> Result<()> {
    let agents = needed(sweep, sweep.work.order.iter().copied());
    agents.into_values().collect::<Vec<_>>().par_iter().try_for_each(|ppo| {
        crate::signals::check()?;
        obtain(store, ppo, &AtomicBool::new(false)).map(drop)
    })
}

/// [`obtain`] as an engine asks for it.
pub fn supplier<'a>(store: &'a Store, stop: &'a AtomicBool) -> impl Fn(&Ppo) -> Result<Arc<Agent>, Error> + Sync {
    |ppo| {
        obtain(store, ppo, stop)
            .map_err(|error| error.downcast().unwrap_or_else(|error| Error::Device(format!("{error:#}"))))
    }
}
