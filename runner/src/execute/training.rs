//! A training task: from checkpoints, to checkpoints and published models.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use tracing::debug;
use wmsweep_kernels::{Behaviour, Checkpoint, Context as EngineContext, Stop, TrainJob, Trained, TrainingObserver};

use super::{Executor, STORE_EVERY};
use crate::agents;
use crate::identity::Id;
use crate::params::Cell;
use crate::studies::specs;

impl Executor {
    /// Trains the model of each cell, from its checkpoint if it has one.
    pub(super) fn train(&self, cells: &[Cell], stop: &AtomicBool, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        let by_epoch = self.experiment.wants_losses();
        let (mut ids, mut jobs) = (Vec::new(), Vec::new());
        for cell in cells {
            let id =
                self.experiment.model_id(cell, &self.experiment.demand(cell)).context("the cell needs no model")?;
            // Another run, or another task of the array, may have trained it since the plan was made.
            if self.store.has_model(id, by_epoch)? {
                continue;
            }
            let resume = self.store.checkpoint(id, by_epoch)?.and_then(|bytes| Checkpoint::from_bytes(&bytes).ok());
            debug!("{} model {id}", if resume.is_some() { "resuming" } else { "training" });
            ids.push(id);
            let training = specs::training(cell);
            if let Behaviour::Ppo(ppo) = &training.behaviour {
                agents::obtain(&self.store, ppo, stop)?;
            }
            jobs.push(TrainJob { training, resume, validate_every_epoch: by_epoch });
        }

        let unstorable = Mutex::new(Ok(()));
        let keep = |stored: Result<()>| {
            if let Err(error) = stored {
                *unstorable.lock().expect("no panic while it is held") = Err(error);
                stop.store(true, Ordering::Relaxed);
            }
        };
        let checkpoint =
            |job: usize, state: &Checkpoint| keep(self.store.write_checkpoint(ids[job], by_epoch, &state.to_bytes()));
        // At once, since the other models of a stack may have long to go.
        let trained = |job: usize, trained: &Trained| keep(self.publish(ids[job], trained));
        let progress = |job: usize, share: f64| {
            // A stack's models advance together, and its first is the last to end.
            if job == 0 {
                progress(share)
            }
        };
        let context = EngineContext { stop: Stop(stop), agent: &agents::supplier(&self.store, stop) };
        let observer = TrainingObserver {
            checkpoint_every: STORE_EVERY,
            checkpoint: &checkpoint,
            trained: &trained,
            progress: &progress,
        };
        let ending =
            self.engine.train(&jobs, &context, &observer).into_iter().try_for_each(|trained| trained.map(drop));
        unstorable.into_inner().expect("no panic while it is held")?;
        Ok(ending?)
    }

    fn publish(&self, id: Id, trained: &Trained) -> Result<()> {
        let by_epoch = self.experiment.wants_losses();
        if by_epoch {
            let losses = trained.epochs.iter().map(|epoch| [Some(epoch.train_loss), epoch.val_loss]);
            self.store.write_losses(id, &losses.collect::<Vec<_>>())?;
        }
        self.store.publish_model(id, &trained.model.to_safetensors())?;
        self.store.remove_checkpoint(id, by_epoch);
        Ok(())
    }
}
