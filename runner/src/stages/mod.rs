//! The stages whose results are stored. Each is trained once, from a checkpoint if there is one, and is then shared by
//! all cells that need it.

pub mod agents;
pub mod models;

use anyhow::Result;
use wmsweep_core::cost::{Need, Supply};
use wmsweep_core::identity::Numerics;
use wmsweep_core::schema::{Schema, Value};
use wmsweep_core::store::{Artifact, ArtifactKind};
use wmsweep_core::study::TaskContext;
use wmsweep_kernels::{Engine, Ppo};

use crate::params::{BehaviourKind, Choose, param};
use crate::plants::PlantCell;
use crate::specs;

/// The stored stages that a cell reads once its model is trained.
#[derive(Default)]
pub struct Inputs {
    /// Whether it reads a world model.
    pub model: bool,
    /// The agent that acts in it.
    pub agent: Option<Ppo>,
}

/// What names the work of a grid.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    /// The grid's parameters.
    pub schema: &'a Schema,
    /// What computes its numbers.
    pub numerics: &'a Numerics,
}

/// The artifacts that a cell with these inputs rests on.
pub fn needs(cell: PlantCell, Inputs { model, agent }: Inputs, naming: Naming) -> Vec<Need> {
    let model = model.then(|| Need {
        artifact: Artifact::model(models::id(cell, naming)),
        supply: if let Value::File(_) = cell[param::WEIGHTS] { Supply::File } else { Supply::Task },
        bytes: specs::model_bytes(cell),
    });
    let work = agent.as_ref().map_or(0.0, Ppo::cost);
    let gathers_data = model.is_some_and(|need| need.supply == Supply::Task)
        && cell.choice(param::BEHAVIOUR) == Some(BehaviourKind::Ppo);
    let agent = agent.or_else(|| specs::agent(cell).filter(|_| gathers_data));
    let agent =
        agent.map(|ppo| Need { artifact: agents::artifact(&ppo), supply: Supply::OnDemand { work }, bytes: 0.0 });
    model.into_iter().chain(agent).collect()
}

/// Makes and stores the artifact of this kind that each of `cells` needs, unless it is stored.
pub fn make(
    kind: ArtifactKind,
    cells: &[PlantCell],
    naming: Naming,
    engine: &Engine,
    context: &TaskContext,
) -> Result<()> {
    match kind {
        ArtifactKind::Model => models::train(cells, naming, engine, context),
        ArtifactKind::Agent => {
            let mut wanted = cells.iter().filter_map(|&cell| specs::agent(cell));
            wanted.try_for_each(|ppo| agents::obtain(context.store, &ppo, context.stop).map(drop))
        }
    }
}
