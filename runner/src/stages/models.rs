//! World models: a task trains a stack of them, from checkpoints, to checkpoints and published files.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result, anyhow, bail};
use tracing::debug;
use wmsweep_core::id::Id;
use wmsweep_core::schema::Value;
use wmsweep_core::store::{Artifact, Store};
use wmsweep_core::study::{STORE_EVERY, TRAINING, TaskContext};
use wmsweep_kernels::{Behaviour, Checkpoint, Context, Engine, Model, Stop, TrainJob, Trained, TrainingObserver};

use super::{Naming, agents};
use crate::params::{BehaviourKind, Choose, param, stage};
use crate::plants::PlantCell;
use crate::specs;

/// The identity of a cell's model: the hash of its weights file, or that of its training.
pub fn id(cell: PlantCell, Naming { schema, numerics }: Naming) -> Id {
    if let Value::File(id) = cell[param::WEIGHTS] {
        return id;
    }
    let has_agent = cell.choice(param::BEHAVIOUR) == Some(BehaviourKind::Ppo);
    numerics.stage_id(
        "stage:model",
        if has_agent { stage::MODEL.and(stage::AGENT) } else { stage::MODEL },
        schema,
        &cell,
    )
}

/// A stored model, unless it is missing or damaged.
pub fn stored(store: &Store, id: Id) -> Result<Option<Model>> {
    let decode = |bytes: Vec<u8>| Model::from_safetensors(&bytes).map_err(|error| anyhow!("model {id} {error}"));
    store.artifact(Artifact::model(id))?.map(decode).transpose()
}

/// `model` as `cell` predicts with it. This is the one place where a model is given its precision.
pub fn for_cell(model: Model, cell: PlantCell) -> Model {
    model.with_precision(cell.chosen(param::PRECISION))
}

/// A cell's model, always from the store, so that every process uses the same one even on a back end whose bits vary.
pub fn obtain(cell: PlantCell, naming: Naming, engine: &Engine, context: &TaskContext) -> Result<Model> {
    let id = id(cell, naming);
    if let Some(model) = stored(context.store, id)? {
        return Ok(model);
    }
    if cell.has(param::WEIGHTS) {
        bail!("the copy of the weights file, models/{id}.safetensors, is missing or damaged");
    }
    train(&[cell], naming, engine, context)?;
    stored(context.store, id)?.with_context(|| format!("model {id} vanished as soon as it was stored"))
}

/// Trains the model of each cell that the store lacks, from its checkpoint if it has one.
pub(super) fn train(cells: &[PlantCell], naming: Naming, engine: &Engine, context: &TaskContext) -> Result<()> {
    let TaskContext { store, stop, .. } = *context;
    let by_epoch = context.tables.contains(&TRAINING);
    let mut ids = Vec::new();
    let mut jobs = Vec::new();
    for &cell in cells {
        let id = id(cell, naming);
        // Another run, or another task of the array, may have trained it since the plan was made.
        if store.has_model(id, by_epoch)? {
            continue;
        }
        let resume = store.checkpoint(id, by_epoch)?.and_then(|bytes| Checkpoint::from_bytes(&bytes).ok());
        debug!("{} model {id}", if resume.is_some() { "resuming" } else { "training" });
        let training = specs::training(cell);
        if let Behaviour::Ppo(ppo) = &training.behaviour {
            agents::obtain(store, ppo, stop)?;
        }
        ids.push(id);
        jobs.push(TrainJob { training, resume, validate_every_epoch: by_epoch });
    }

    let unstorable = Mutex::new(Ok(()));
    let keep = |stored: Result<()>| {
        if let Err(error) = stored {
            *unstorable.lock().expect("no panic while it is held") = Err(error);
            stop.store(true, Ordering::Relaxed);
        }
    };
    let observer = TrainingObserver {
        checkpoint_every: STORE_EVERY,
        checkpoint: &|job, state| keep(store.write_checkpoint(ids[job], by_epoch, &state.to_bytes())),
        // At once, since the other models of a stack may have long to go.
        trained: &|job, trained| keep(publish(store, ids[job], by_epoch, trained)),
        // A stack's models advance together, and its first is the last to end.
        progress: &|job, share| {
            if job == 0 {
                (context.progress)(share);
            }
        },
    };
    let endings = engine.train(&jobs, &Context { stop: Stop(stop), agent: &agents::supplier(store, stop) }, &observer);
    unstorable.into_inner().expect("no panic while it is held")?;
    Ok(endings.into_iter().try_for_each(|trained| trained.map(drop))?)
}

fn publish(store: &Store, id: Id, by_epoch: bool, trained: &Trained) -> Result<()> {
    if by_epoch {
        let losses = trained.epochs.iter().map(|epoch| [Some(epoch.train_loss), epoch.val_loss]);
        store.write_losses(id, &losses.collect::<Vec<_>>())?;
    }
    store.publish(Artifact::model(id), by_epoch, &trained.model.to_safetensors())
}
