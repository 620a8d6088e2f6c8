//! PPO agents: each is trained once, stored beside the models, and shared by all cells and trainings that need it.
//!
//! An agent takes seconds, so it is no task of its own: the first thread that needs it trains it, and others wait.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow};
use tracing::{debug, warn};
use wmsweep_core::id::Id;
use wmsweep_core::store::{Artifact, ArtifactKind, Store};
use wmsweep_core::study::STORE_EVERY;
use wmsweep_kernels::{
    Agent, AgentCheckpoint, AgentCheckpoints, Env, Error, InstructionSet, Memo, NUMERICS_VERSION, Ppo, Stop,
};

use crate::params::Choice;

/// More than the threads of a node have in use at once.
static AGENTS: Memo<(Id, PathBuf), Agent> = Memo::new(1024);

/// An agent's file. It trains on the CPU under every back end, so the back end is no part of its identity.
pub fn artifact(ppo: &Ppo) -> Artifact {
    let training = ("stage:agent", NUMERICS_VERSION, ppo.seed, ppo.steps, ppo.activation.word());
    let Env { plant, parameters } = &ppo.env;
    // CartPole's agents were named when no other plant could have one.
    let id = if plant.built_in == Some("cartpole") {
        Id::of_json(&training)
    } else {
        let read = plant.parameters.iter().enumerate().filter(|&(index, _)| plant.reward_read(index));
        let values: BTreeMap<_, _> = read.map(|(index, parameter)| (&parameter.name, parameters[index])).collect();
        Id::of_json(&(training, Id::from(plant.reward_hash()), values))
    };
    Artifact { kind: ArtifactKind::Agent, id }
}

/// The agent, from memory or the store, or else trained now from its checkpoint. It has the same bits whoever trains it.
pub fn obtain(store: &Store, ppo: &Ppo, stop: &AtomicBool) -> Result<Arc<Agent>> {
    let artifact = artifact(ppo);
    let id = artifact.id;
    AGENTS.get((id, store.dir().to_owned()), || {
        if let Some(bytes) = store.artifact(artifact)? {
            return Agent::from_safetensors(ppo, &bytes).map_err(|error| anyhow!("agent {id} {error}"));
        }
        let resume = store.checkpoint(id, false)?.and_then(|bytes| AgentCheckpoint::from_bytes(ppo, &bytes).ok());
        debug!("{} agent {id}", if resume.is_some() { "resuming" } else { "training" });
        let save = |checkpoint: &AgentCheckpoint| {
            // The training can go on without it, and storing the agent reports a folder that stays unwritable.
            if let Err(error) = store.write_checkpoint(id, false, &checkpoint.to_bytes()) {
                warn!("{error:#}");
            }
        };
        let checkpoints = AgentCheckpoints { resume, every: STORE_EVERY, save: &save };
        let agent = Agent::train(ppo, InstructionSet::best(), Stop(stop), checkpoints)?;
        store.publish(artifact, false, &agent.to_safetensors())?;
        Ok(agent)
    })
}

/// [`obtain`] as an engine asks for it.
pub fn supplier<'a>(store: &'a Store, stop: &'a AtomicBool) -> impl Fn(&Ppo) -> Result<Arc<Agent>, Error> + Sync {
    |ppo| {
        obtain(store, ppo, stop)
            .map_err(|error| error.downcast().unwrap_or_else(|error| Error::Device(format!("{error:#}"))))
    }
}
