//! One model's way through its data: shuffles, batches, learning rates and losses, for every back end.

use std::sync::OnceLock;

use super::checkpoint::Progress;
use super::data::{Transitions, transitions};
use super::{Checkpoint, EpochLoss, Schedule, TrainJob, Trained, Training};
use crate::Error;
use crate::backend::cpu::Cpu;
use crate::backend::{Dataset, Member, Trainer, Update, UpdateChunk};
use crate::context::Context;
use crate::math::random::{Purpose, Stream};
use crate::model::Model;
use crate::network::{AdamState, StepSize};

/// A back end is asked for about this many multiply-adds a model at a time: enough that a GPU seldom waits for the
/// host, and few enough that a stop is prompt.
const CHUNK_MULTIPLY_ADDS: usize = 2_500_000_000;
const CHUNK_UPDATES: usize = 256;

/// A training under way.
pub(super) struct TrainingRun {
    /// The index that the caller knows this job by.
    pub job: usize,
    pub training: Training,
    validate_every_epoch: bool,
    data: Dataset,
    validation: Dataset,
    /// As in [`Transitions`]. The training then counts as diverged.
    out_of_range: bool,
    progress: Progress,
    /// The rows in the current epoch's order.
    order: Vec<u32>,
    /// Those of the next epoch, if they have been shuffled ahead.
    next_order: OnceLock<Vec<u32>>,
}

impl TrainingRun {
    /// Collects the data. Also gives the parameters and moments to start from.
    pub fn new(
        index: usize,
        job: TrainJob,
        host: Cpu,
        context: &Context,
    ) -> Result<(Self, AdamState<Vec<f32>>), Error> {
        let TrainJob { training, resume, validate_every_epoch } = job;
        let Transitions { train: data, validation, out_of_range } = transitions(&training, host, context)?;
        let needs_all_losses = validate_every_epoch && validation.len() > 0;
        let Checkpoint { shape, state, progress } = resume
            .filter(|checkpoint| !needs_all_losses || checkpoint.validated_throughout())
            .unwrap_or_else(|| Checkpoint::initial(training.shape(), training.seed));
        let order = shuffled(data.len(), training.seed, progress.epochs.len());
        let next_order = OnceLock::new();
        let run = Self {
            job: index,
            training,
            validate_every_epoch,
            data,
            validation,
            out_of_range,
            progress,
            order,
            next_order,
        };
        if shape != run.training.shape() || run.progress.updates >= run.updates_per_epoch() {
            return Err(Error::Mismatch("the checkpoint belongs to another training".to_owned()));
        }
        Ok((run, state))
    }

    /// What a back end needs to go on from `state`.
    pub fn member(&self, state: AdamState<Vec<f32>>) -> Member<'_> {
        Member {
            data: &self.data,
            batch: self.training.batch.min(self.data.len()),
            optimizer: self.training.optimizer(),
            state,
        }
    }

    pub fn checkpoint(&self, state: AdamState<Vec<f32>>) -> Checkpoint {
        Checkpoint { shape: self.training.shape(), state, progress: self.progress.clone() }
    }

    fn updates_per_epoch(&self) -> usize {
        self.data.len().div_ceil(self.training.batch)
    }

    fn finished(&self) -> bool {
        self.out_of_range || self.progress.epochs.len() >= self.training.epochs
    }

    /// The updates made, and those of the whole training.
    pub fn position(&self) -> (f64, f64) {
        let per_epoch = self.updates_per_epoch() as f64;
        let made = self.progress.epochs.len() as f64 * per_epoch + self.progress.updates as f64;
        (made, self.training.epochs as f64 * per_epoch)
    }

    pub fn has_shuffled_ahead(&self) -> bool {
        self.next_order.get().is_some()
    }

    pub fn shuffle_ahead(&self) {
        self.next_order.get_or_init(|| shuffled(self.data.len(), self.training.seed, self.progress.epochs.len() + 1));
    }

    fn batches(&self) -> impl Iterator<Item = &[u32]> {
        self.order.chunks(self.training.batch).skip(self.progress.updates)
    }

    /// The next updates, all within one epoch.
    pub fn next_chunk(&self, active: bool) -> UpdateChunk<'_> {
        let Training { lr, lr_schedule, batch, .. } = self.training;
        let update_cost = batch.min(self.data.len()) * self.training.shape().training_multiply_adds();
        let length =
            if active && !self.finished() { (CHUNK_MULTIPLY_ADDS / update_cost).clamp(1, CHUNK_UPDATES) } else { 0 };
        let (made, all) = self.position();
        let update = |(i, rows)| {
            let before = made + i as f64;
            let share = match lr_schedule {
                Schedule::Cosine => (1.0 + libm::cos(std::f64::consts::PI * before / all)) / 2.0,
                Schedule::Constant => 1.0,
            };
            Update { rows, size: StepSize::new(lr * share, before + 1.0) }
        };
        UpdateChunk { data: &self.data, updates: self.batches().take(length).enumerate().map(update).collect() }
    }

    /// Adds up the losses of a chunk, and gives the result once there is one.
    pub fn advance(
        &mut self,
        losses: &[f64],
        trainer: &mut dyn Trainer,
        member: usize,
    ) -> Result<Option<Trained>, Error> {
        let sum =
            self.batches().zip(losses).fold(self.progress.loss_sum, |sum, (rows, loss)| sum + loss * rows.len() as f64);
        self.progress.loss_sum = sum;
        self.progress.updates += losses.len();
        let epoch_ended = self.progress.updates == self.updates_per_epoch();
        let last = self.progress.epochs.len() + usize::from(epoch_ended) >= self.training.epochs;
        let validate = self.validation.len() > 0 && (last || epoch_ended && self.validate_every_epoch);
        let val_loss = validate.then(|| trainer.loss(member, &self.validation)).transpose()?;

        let shape = self.training.shape();
        if self.out_of_range || !sum.is_finite() || last && val_loss.is_some_and(|loss| !loss.is_finite()) {
            return Ok(Some(Trained { model: Model::after_divergence(shape), epochs: self.progress.epochs.clone() }));
        }
        if epoch_ended {
            let val_loss = val_loss.filter(|loss| loss.is_finite());
            self.progress.epochs.push(EpochLoss { train_loss: sum / self.data.len() as f64, val_loss });
            self.progress.updates = 0;
            self.progress.loss_sum = 0.0;
        }
        if last {
            let train_loss = self.progress.epochs.last().map(|epoch| epoch.train_loss);
            let model = Model { train_loss, val_loss, ..Model::new(shape, trainer.state(member)?.parameters) };
            let model = if model.diverged() { Model::after_divergence(shape) } else { model };
            return Ok(Some(Trained { model, epochs: self.progress.epochs.clone() }));
        }
        if epoch_ended {
            let shuffle = || shuffled(self.data.len(), self.training.seed, self.progress.epochs.len());
            self.order = self.next_order.take().unwrap_or_else(shuffle);
        }
        Ok(None)
    }
}

/// The order of `rows` rows in an epoch.
pub(crate) fn shuffled(rows: usize, seed: u64, epoch: usize) -> Vec<u32> {
    Stream { seed, purpose: Purpose::Shuffle }.shuffled(epoch as u32, rows)
}
