//! The course of a training: shuffles, batches, learning rates, losses and checkpoints, for every back end.

use std::sync::OnceLock;
use std::time::Instant;

use super::checkpoint::Record;
use super::{Checkpoint, EpochLoss, Schedule, TrainJob, Trained, Training, Transitions, debiased};
use crate::model::{Model, Precision};
use crate::random::{Purpose, Stream};
use crate::simd::InstructionSet;
use crate::{Control, Error};

/// A back end is asked for about this many multiply-adds a model at a time: enough that a GPU seldom waits for the
/// host, and few enough that a stop is prompt.
const LEG_MULTIPLY_ADDS: usize = 2_500_000_000;
const LEG_UPDATES: usize = 256;

/// Models that a back end trains side by side. Members are numbered as their [`Course`]s are.
pub(crate) trait Stack {
    /// Makes each member's updates, and gives the mean loss of each batch. A member may have none to make.
    fn learn(&mut self, legs: &[Leg]) -> Result<Vec<Vec<f64>>, Error>;
    /// A member's mean loss over `data`.
    fn loss(&mut self, member: usize, data: &Transitions) -> Result<f64, Error>;
    /// A member's parameters and Adam moments.
    fn state(&self, member: usize) -> Result<[Vec<f32>; 3], Error>;
}

/// Consecutive updates of one model.
pub(crate) struct Leg<'a> {
    pub data: &'a Transitions,
    pub updates: Vec<Update<'a>>,
}

/// One step of Adam: w ← w − `rate` · mean/(√square · `debias` + ε).
pub(crate) struct Update<'a> {
    pub rows: &'a [u32],
    pub rate: f32,
    pub debias: f32,
}

/// One model's way through its data.
pub(crate) struct Course {
    /// The index that the caller knows this job by.
    job: usize,
    pub training: Training,
    validate_every_epoch: bool,
    pub data: Transitions,
    validation: Transitions,
    record: Record,
    /// The rows in the current epoch's order.
    order: Vec<u32>,
    /// Those of the next epoch, if they have been shuffled ahead.
    next_order: OnceLock<Vec<u32>>,
}

impl Course {
    /// Collects the data. Also gives the parameters and moments to start from.
    pub fn new(
        index: usize,
        job: TrainJob,
        set: InstructionSet,
        control: &Control,
    ) -> Result<(Self, [Vec<f32>; 3]), Error> {
        let TrainJob { training, resume, validate_every_epoch } = job;
        let (data, validation) = Transitions::collect(&training, set, control)?;
        let needs_all_losses = validate_every_epoch && validation.len() > 0;
        let Checkpoint { shape, state, record } = resume
            .filter(|checkpoint| !needs_all_losses || checkpoint.validated_throughout())
            .unwrap_or_else(|| Checkpoint::initial(training.shape(), training.seed));
        let order = shuffled(data.len(), training.seed, record.epochs.len());
        let next_order = OnceLock::new();
        let course = Self { job: index, training, validate_every_epoch, data, validation, record, order, next_order };
        if shape != training.shape() || course.record.updates >= course.updates_per_epoch() {
            return Err(Error::Mismatch("the checkpoint belongs to another training".to_owned()));
        }
        Ok((course, state))
    }

    fn updates_per_epoch(&self) -> usize {
        self.data.len().div_ceil(self.training.batch)
    }

    fn finished(&self) -> bool {
        self.record.epochs.len() >= self.training.epochs
    }

    /// The updates made, and those of the whole training.
    fn position(&self) -> (f64, f64) {
        let per_epoch = self.updates_per_epoch() as f64;
        let made = self.record.epochs.len() as f64 * per_epoch + self.record.updates as f64;
        (made, self.training.epochs as f64 * per_epoch)
    }

    fn shuffle_ahead(&self) {
        self.next_order.get_or_init(|| shuffled(self.data.len(), self.training.seed, self.record.epochs.len() + 1));
    }

    fn batches(&self) -> impl Iterator<Item = &[u32]> {
        self.order.chunks(self.training.batch).skip(self.record.updates)
    }

    /// The next updates, all within one epoch.
    fn leg(&self, active: bool) -> Leg<'_> {
        let Training { lr, lr_schedule, batch, .. } = self.training;
        let update_cost = batch.min(self.data.len()) * self.training.shape().training_multiply_adds();
        let length =
            if active && !self.finished() { (LEG_MULTIPLY_ADDS / update_cost).clamp(1, LEG_UPDATES) } else { 0 };
        let (made, all) = self.position();
        let update = |(i, rows)| {
            let before = made + i as f64;
            let share = match lr_schedule {
                Schedule::Cosine => (1.0 + libm::cos(std::f64::consts::PI * before / all)) / 2.0,
                Schedule::Constant => 1.0,
            };
            let (rate, debias) = debiased(lr * share, before + 1.0);
            Update { rows, rate, debias }
        };
        Leg { data: &self.data, updates: self.batches().take(length).enumerate().map(update).collect() }
    }

    /// Books the losses of a leg, and gives the result once there is one.
    fn advance(&mut self, losses: &[f64], stack: &mut impl Stack, member: usize) -> Result<Option<Trained>, Error> {
        let sum =
            self.batches().zip(losses).fold(self.record.loss_sum, |sum, (rows, loss)| sum + loss * rows.len() as f64);
        self.record.loss_sum = sum;
        self.record.updates += losses.len();
        let epoch_ended = self.record.updates == self.updates_per_epoch();
        let last = self.record.epochs.len() + usize::from(epoch_ended) >= self.training.epochs;
        let validate = self.validation.len() > 0 && (last || epoch_ended && self.validate_every_epoch);
        let val_loss = validate.then(|| stack.loss(member, &self.validation)).transpose()?;

        let shape = self.training.shape();
        if !sum.is_finite() || last && val_loss.is_some_and(|loss| !loss.is_finite()) {
            return Ok(Some(Trained { model: Model::wreck(shape), epochs: self.record.epochs.clone() }));
        }
        if epoch_ended {
            let val_loss = val_loss.filter(|loss| loss.is_finite());
            self.record.epochs.push(EpochLoss { train_loss: sum / self.data.len() as f64, val_loss });
            (self.record.updates, self.record.loss_sum) = (0, 0.0);
        }
        if last {
            let [parameters, ..] = stack.state(member)?;
            let train_loss = self.record.epochs.last().map(|epoch| epoch.train_loss);
            let model = Model { shape, parameters, precision: Precision::F32, train_loss, val_loss };
            let model = if model.diverged() { Model::wreck(shape) } else { model };
            return Ok(Some(Trained { model, epochs: self.record.epochs.clone() }));
        }
        if epoch_ended {
            let shuffle = || shuffled(self.data.len(), self.training.seed, self.record.epochs.len());
            self.order = self.next_order.take().unwrap_or_else(shuffle);
        }
        Ok(None)
    }
}

/// Trains the members of a stack to their ends. Those that finished before an error keep their result.
pub(crate) fn drive(stack: &mut impl Stack, courses: &mut [Course], control: &Control) -> Vec<Result<Trained, Error>> {
    let mut results = vec![None; courses.len()];
    let ending = run_legs(stack, courses, &mut results, control).err();
    results
        .into_iter()
        .map(|result| result.ok_or_else(|| ending.clone().expect("why a course is unfinished")))
        .collect()
}

fn run_legs(
    stack: &mut impl Stack,
    courses: &mut [Course],
    results: &mut [Option<Trained>],
    control: &Control,
) -> Result<(), Error> {
    let mut saved = Instant::now();
    while results.iter().any(Option::is_none) {
        let legs: Vec<Leg> =
            courses.iter().zip(&*results).map(|(course, result)| course.leg(result.is_none())).collect();
        // A stack's shuffles take as long as a card takes for the epoch, so other threads make them meanwhile.
        let losses = rayon::in_place_scope(|scope| {
            for course in courses.iter().filter(|course| legs.len() > 1 && course.next_order.get().is_none()) {
                scope.spawn(|_| course.shuffle_ahead());
            }
            stack.learn(&legs)
        })?;
        let going_on = control.check();
        let save = going_on.is_err() || saved.elapsed() >= control.checkpoint_every;
        for (member, (course, result)) in courses.iter_mut().zip(&mut *results).enumerate() {
            if result.is_some() {
                continue;
            }
            *result = course.advance(&losses[member], stack, member)?;
            if let Some(trained) = result {
                (control.trained)(course.job, trained);
            }
            let (made, all) = course.position();
            (control.progress)(course.job, if result.is_some() { 1.0 } else { made / all });
            if save && result.is_none() {
                let (shape, record) = (course.training.shape(), course.record.clone());
                (control.checkpoint)(course.job, &Checkpoint { shape, state: stack.state(member)?, record });
            }
        }
        going_on?;
        if save {
            saved = Instant::now();
        }
    }
    Ok(())
}

/// The order of `rows` rows in an epoch.
pub(crate) fn shuffled(rows: usize, seed: u64, epoch: usize) -> Vec<u32> {
    Stream { seed, purpose: Purpose::Shuffle }.shuffled(epoch as u32, rows)
}
