//! Training a stack of models in batched products. Each has its own data, shuffle, clipping and Adam state, and its
//! own place in its own epoch; the launches of an update are the same for one model as for hundreds.

use rayon::prelude::*;
use tch::{Device, Kind, TchError, Tensor};

use super::device::{download, upload};
use super::network::{Networks, row_means};
use super::{TorchEngine, classes, halving};
use crate::model::Shape;
use crate::training::{
    BETA_1, BETA_2, CLIP_EPSILON, Course, EPSILON, Leg, Stack, TrainJob, Trained, Transitions, drive,
};
use crate::{Control, Error};

/// Rows are validated this many hidden units at a time.
const VALIDATION_UNITS: usize = 1 << 20;

pub(super) fn train(engine: &TorchEngine, jobs: Vec<TrainJob>, control: &Control) -> Vec<Result<Trained, Error>> {
    let mut results = vec![None; jobs.len()];
    for class in classes(jobs.iter().enumerate(), |(_, job)| job.training.stack_key()) {
        let trained = halving(0..class.len(), &mut |range| {
            let members: Vec<_> = class[range].iter().filter(|(index, _)| results[*index].is_none()).collect();
            let start =
                |&&(index, job): &&(usize, &TrainJob)| Course::new(index, job.clone(), engine.host.set, control);
            let (mut courses, states): (Vec<_>, Vec<_>) =
                members.par_iter().map(start).collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
            if courses.is_empty() {
                return Ok(());
            }
            let mut ending = Ok(());
            for (&(index, _), result) in
                members.into_iter().zip(drive(&mut Learners::new(engine, &courses, states)?, &mut courses, control))
            {
                match result {
                    Ok(trained) => results[index] = Some(Ok(trained)),
                    Err(error) => ending = Err(error),
                }
            }
            ending
        });
        if let Err(error) = trained {
            for &(index, _) in &class {
                results[index].get_or_insert(Err(error.clone()));
            }
        }
    }
    results.into_iter().flatten().collect()
}

struct Learners {
    shape: Shape,
    device: Device,
    /// The rows of the largest batch.
    batch: usize,
    /// All members' transitions, and the row at which each one's begin.
    data: Tensor,
    first_rows: Vec<usize>,
    /// The parameters and Adam's two moments, a row for each member.
    state: [Tensor; 3],
    /// Views of the parameters that autograd takes for leaves.
    networks: Networks,
    grad_clip: Tensor,
    weight_decay: Tensor,
}

impl Learners {
    fn new(engine: &TorchEngine, courses: &[Course], states: Vec<[Vec<f32>; 3]>) -> Result<Self, Error> {
        let (shape, device, members) = (courses[0].training.shape(), engine.device, courses.len());
        let batch = courses.iter().map(|course| course.training.batch.min(course.data.len())).max().unwrap_or(1);
        engine.enter(members * batch)?;
        let first_rows: Vec<usize> =
            courses.iter().scan(0, |next, course| Some(std::mem::replace(next, *next + course.data.len()))).collect();
        // Member by member, so that the host never has a second copy of the whole stack, and keeps no state.
        let empty = |rows: usize, width: usize| Tensor::f_empty([rows as i64, width as i64], (Kind::Float, device));
        let data = empty(courses.iter().map(|course| course.data.len()).sum(), courses[0].data.width())?;
        let part = || empty(members, shape.parameters());
        let state = [part()?, part()?, part()?];
        for (member, (Course { data: own, .. }, parts)) in courses.iter().zip(states).enumerate() {
            let rows = data.f_narrow(0, first_rows[member] as i64, own.len() as i64)?;
            rows.f_view(-1)?.f_copy_(&Tensor::f_from_slice(&own.values)?)?;
            for (all, part) in state.iter().zip(parts) {
                all.f_get(member as i64)?.f_copy_(&Tensor::f_from_slice(&part)?)?;
            }
        }
        let mut networks = Networks::new(shape, &state[0])?;
        for tensor in &mut networks.tensors {
            *tensor = tensor.f_detach()?.f_set_requires_grad(true)?;
        }
        let setting = |read: fn(&Course) -> f64| {
            upload(&courses.iter().map(|course| read(course) as f32).collect::<Vec<_>>(), &[members, 1], device)
        };
        let (grad_clip, weight_decay) =
            (setting(|course| course.training.grad_clip)?, setting(|course| course.training.weight_decay)?);
        Ok(Self { shape, device, batch, data, first_rows, state, networks, grad_clip, weight_decay })
    }

    /// One update of all members. `shares` is each row's weight in its member's loss, and `numbers` holds what
    /// [`Stack::learn`] puts there. Gives the members' losses.
    fn update(&mut self, rows: &Tensor, shares: &Tensor, numbers: &[Tensor]) -> Result<Tensor, TchError> {
        let [towards_gradient, towards_square, rate, debias] = numbers else { unreachable!("four numbers an update") };
        let batch = self.data.f_index_select(0, rows)?.f_view([self.first_rows.len() as i64, self.batch as i64, -1])?;
        let losses =
            row_losses(&self.networks, self.shape, &batch)?.f_mul(shares)?.f_sum_dim_intlist(1, false, Kind::Float)?;
        let gradients = Tensor::f_run_backward(&[losses.f_sum(Kind::Float)?], &self.networks.tensors, false, false)?;
        let gradients = gradients.into_iter().map(|gradient| gradient.f_flatten(1, 2));
        let mut gradient = Tensor::f_cat(&gradients.collect::<Result<Vec<_>, _>>()?, 1)?;

        let norm = gradient.f_norm_scalaropt_dim(2, [1], true)?;
        let clip = self.grad_clip.f_div(&norm.f_add_scalar(CLIP_EPSILON)?)?.f_clamp_max(1.0)?;
        let [parameters, mean, square] = &mut self.state;
        let gradient = gradient.f_mul_(&clip)?.f_addcmul_(parameters, &self.weight_decay)?;
        let _ = mean.f_lerp_tensor_(&gradient, towards_gradient)?;
        let _ = square.f_lerp_tensor_(&gradient.f_square()?, towards_square)?;
        let scale = square.f_sqrt()?.f_mul_(debias)?.f_add_scalar_(EPSILON)?;
        let _ = parameters.f_addcmul_(&mean.f_div(&scale)?, rate)?;
        losses.f_detach()
    }
}

/// The loss of each row of each member.
fn row_losses(networks: &Networks, shape: Shape, batch: &Tensor) -> Result<Tensor, TchError> {
    let parts = batch.f_split_with_sizes([shape.obs, shape.action, shape.obs].map(|size| size as i64), 2)?;
    let target = tch::no_grad(|| networks.encode(&parts[2]))?;
    let moved = networks.transition(&networks.encode(&parts[0])?, &parts[1])?;
    let mut latent_loss = moved.mean.f_sub(&target)?.f_square()?;
    if let Some(log_variance) = moved.log_variance()? {
        latent_loss = latent_loss.f_div(&log_variance.f_exp()?)?.f_add(&log_variance)?.f_mul_scalar(0.5)?;
    }
    row_means(&networks.decode(&moved.mean)?.f_sub(&parts[2])?.f_square()?)?.f_add(&row_means(&latent_loss)?)
}

impl Stack for Learners {
    /// The host sends a whole leg's rows and rates at once, and waits only for its losses.
    fn learn(&mut self, legs: &[Leg]) -> Result<Vec<Vec<f64>>, Error> {
        let (members, batch) = (legs.len(), self.batch);
        let length = legs.iter().map(|leg| leg.updates.len()).max().unwrap_or(0);
        if length == 0 {
            return Ok(vec![Vec::new(); members]);
        }
        // A member that has no update, or a short batch, is padded with rows and rates that change nothing.
        let (mut rows, mut shares) = (vec![0i64; length * members * batch], vec![0f32; length * members * batch]);
        let mut numbers = vec![0f32; length * 4 * members];
        let (first_rows, size) = (&self.first_rows, members * batch);
        let steps = (rows.par_chunks_mut(size), shares.par_chunks_mut(size), numbers.par_chunks_mut(4 * members));
        // Only a large stack's tables are worth sharing out.
        let least = (1usize << 16).div_ceil(size);
        steps.into_par_iter().enumerate().with_min_len(least).for_each(|(step, (rows, shares, numbers))| {
            for (member, leg) in legs.iter().enumerate() {
                let rows = &mut rows[member * batch..][..batch];
                rows.fill(first_rows[member] as i64);
                let Some(update) = leg.updates.get(step) else { continue };
                rows.iter_mut().zip(update.rows).for_each(|(row, &own)| *row += i64::from(own));
                shares[member * batch..][..update.rows.len()].fill(1.0 / update.rows.len() as f32);
                let own = [(1.0 - BETA_1) as f32, (1.0 - BETA_2) as f32, -update.rate, update.debias];
                numbers.iter_mut().skip(member).step_by(members).zip(own).for_each(|(to, number)| *to = number);
            }
        });
        let rows = upload(&rows, &[length, members * batch], self.device)?;
        let shares = upload(&shares, &[length, members, batch], self.device)?;
        let numbers = upload(&numbers, &[length, 4, members, 1], self.device)?;
        let update = |step| self.update(&rows.f_get(step)?, &shares.f_get(step)?, &numbers.f_get(step)?.f_unbind(0)?);
        let losses = (0..length as i64).map(update).collect::<Result<Vec<_>, _>>()?;
        let losses: Vec<f32> = download(&Tensor::f_stack(&losses, 1)?)?;
        let own = |(leg, losses): (&Leg, &[f32])| losses[..leg.updates.len()].iter().map(|&loss| loss.into()).collect();
        Ok(legs.iter().zip(losses.chunks(length)).map(own).collect())
    }

    fn loss(&mut self, member: usize, data: &Transitions) -> Result<f64, Error> {
        let (networks, mut sum) = (Networks::new(self.shape, &self.state[0].f_narrow(0, member as i64, 1)?)?, 0.0);
        for values in data.values.chunks(VALIDATION_UNITS.div_ceil(self.shape.hidden) * data.width()) {
            let batch = upload(values, &[1, values.len() / data.width(), data.width()], self.device)?;
            sum += row_losses(&networks, self.shape, &batch)?.f_sum(Kind::Double)?.f_double_value(&[])?;
        }
        Ok(sum / data.len() as f64)
    }

    fn state(&self, member: usize) -> Result<[Vec<f32>; 3], Error> {
        let part = |i: usize| download(&self.state[i].f_get(member as i64)?);
        Ok([part(0)?, part(1)?, part(2)?])
    }
}
