//! Training many models to their ends, with checkpoints.

use std::time::Instant;

use rayon::prelude::*;

use super::run::TrainingRun;
use super::{TrainJob, Trained, TrainingObserver};
use crate::Error;
use crate::backend::{UpdateChunk, classes, halving};
use crate::context::Context;
use crate::engine::Engine;

/// A job, with its index and the place for its result.
type Slot<'a> = (usize, &'a TrainJob, &'a mut Option<Result<Trained, Error>>);

impl Engine {
    /// Trains each job's model. A job that is stopped has been checkpointed first, and one that has finished keeps its
    /// result whatever becomes of the others.
    pub fn train(
        &self,
        jobs: &[TrainJob],
        context: &Context,
        observer: &TrainingObserver,
    ) -> Vec<Result<Trained, Error>> {
        let mut results = vec![None; jobs.len()];
        let slots = jobs.iter().zip(&mut results).enumerate().map(|(index, (job, result))| (index, job, result));
        let train = |mut slots: Vec<Slot>| {
            let ending =
                halving(0..slots.len(), &mut |range| self.train_side_by_side(&mut slots[range], context, observer));
            if let Err(error) = ending {
                slots.into_iter().for_each(|(.., result)| _ = result.get_or_insert(Err(error.clone())));
            }
        };
        if self.batch_limits().models == 1 {
            slots.collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(|slot| train(vec![slot]));
        } else {
            classes(slots, |(_, job, _)| job.training.stack_key()).into_iter().for_each(train);
        }
        results.into_iter().flatten().collect()
    }

    /// Trains the jobs that have no result yet. They have one shape.
    fn train_side_by_side(
        &self,
        slots: &mut [Slot],
        context: &Context,
        observer: &TrainingObserver,
    ) -> Result<(), Error> {
        let mut open: Vec<&mut Slot> = slots.iter_mut().filter(|(.., result)| result.is_none()).collect();
        let start = |(index, job, _): &&mut Slot| TrainingRun::new(*index, (*job).clone(), self.host, context);
        let (mut runs, states): (Vec<_>, Vec<_>) =
            open.par_iter().map(start).collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
        let Some(first) = runs.first() else { return Ok(()) };
        let members = runs.iter().zip(states).map(|(run, state)| run.member(state)).collect();
        let mut trainer = self.device.trainer(&first.training.shape().objective(), members)?;

        let mut saved_at = Instant::now();
        while open.iter().any(|(.., result)| result.is_none()) {
            let chunks: Vec<UpdateChunk> =
                runs.iter().zip(&open).map(|(run, (.., result))| run.next_chunk(result.is_none())).collect();
            // The shuffles of many models take as long as a card takes for the epoch, so other threads make them meanwhile.
            let losses = rayon::in_place_scope(|scope| {
                for run in runs.iter().filter(|run| chunks.len() > 1 && !run.has_shuffled_ahead()) {
                    scope.spawn(|_| run.shuffle_ahead());
                }
                trainer.update(&chunks)
            })?;
            let going_on = context.stop.check();
            let saves = going_on.is_err() || saved_at.elapsed() >= observer.checkpoint_every;
            for (member, (run, (.., result))) in runs.iter_mut().zip(&mut open).enumerate() {
                if result.is_some() {
                    continue;
                }
                if let Some(trained) = run.advance(&losses[member], &mut *trainer, member)? {
                    (observer.trained)(run.job, &trained);
                    (observer.progress)(run.job, 1.0);
                    **result = Some(Ok(trained));
                    continue;
                }
                let (made, all) = run.position();
                (observer.progress)(run.job, made / all);
                if saves {
                    (observer.checkpoint)(run.job, &run.checkpoint(trainer.state(member)?));
                }
            }
            going_on?;
            if saves {
                saved_at = Instant::now();
            }
        }
        Ok(())
    }
}
