//! Training a stack of networks in batched products. Each has its own data, clipping and optimizer state, and the
//! launches of an update are the same for one network as for hundreds. The backward pass is libtorch's own.

use rayon::prelude::*;
use tch::{Device, Kind, Tensor};

use super::Torch;
use super::device::{download, upload};
use super::network::StackedNetwork;
use super::walker::TensorFunction;
use crate::Error;
use crate::backend::{Dataset, Member, Trainer, UpdateChunk};
use crate::network::{Adam, AdamState, AdamStep, Objective, Reduction};
use crate::program::Elementwise;

/// Rows are validated this many numbers of the widest tensor at a time.
const VALIDATION_NUMBERS: usize = 1 << 20;

pub(super) struct TorchTrainer {
    objective: Objective,
    device: Device,
    /// The rows of the largest batch.
    batch: usize,
    /// All members' data, and the row at which each one's begin.
    data: Tensor,
    first_rows: Vec<usize>,
    /// A row for each member.
    state: AdamState<Tensor>,
    /// With views of the parameters that autograd takes for leaves.
    network: StackedNetwork,
    losses: Vec<TensorFunction>,
    optimizer: TensorFunction,
    /// For each member: `grad_clip`, `weight_decay` and `epsilon`.
    settings: Vec<Tensor>,
}

/// The optimizer's update. Each operation is a pass over all parameters, so tiny moments are left as they are.
fn optimizer() -> Elementwise {
    Elementwise::new(10, |_, inputs| {
        let &[parameters, mean, square, gradient, norm, grad_clip, weight_decay, epsilon, rate, debias] = inputs else {
            unreachable!("ten inputs")
        };
        let step = AdamStep { clip: Adam::clip_in_lanes(grad_clip, norm), weight_decay, epsilon, rate, debias };
        step.apply::<false>(AdamState { parameters, mean, square }, gradient).each_ref().map(|&value| value).to_vec()
    })
}

impl TorchTrainer {
    pub fn new(torch: &Torch, objective: &Objective, members: Vec<Member>) -> Result<Self, Error> {
        let device = torch.device;
        let count = members.len();
        let batch = members.iter().map(|member| member.batch).max().unwrap_or(1);
        torch.enter(count * batch)?;
        let first_rows: Vec<usize> =
            members.iter().scan(0, |next, member| Some(std::mem::replace(next, *next + member.data.len()))).collect();
        let settings = |member: &Member| {
            let Adam { grad_clip, weight_decay, epsilon } = member.optimizer;
            [grad_clip, weight_decay, epsilon].map(|setting| setting as f32)
        };
        let settings =
            upload(&members.iter().flat_map(settings).collect::<Vec<_>>(), &[count, 3, 1], device)?.f_unbind(1)?;

        // Member by member, so that the host never has a second copy of the whole stack, and keeps no state.
        let empty = |rows: usize, width: usize| Tensor::f_empty([rows as i64, width as i64], (Kind::Float, device));
        let data = empty(members.iter().map(|member| member.data.len()).sum(), members[0].data.width)?;
        let part = || empty(count, objective.network.layout.parameters());
        let state = AdamState::from_array([part()?, part()?, part()?]);
        for (index, member) in members.into_iter().enumerate() {
            let rows = data.f_narrow(0, first_rows[index] as i64, member.data.len() as i64)?;
            rows.f_view(-1)?.f_copy_(&Tensor::f_from_slice(&member.data.values)?)?;
            for (all, own) in state.each_ref().into_iter().zip(member.state.each_ref()) {
                all.f_get(index as i64)?.f_copy_(&Tensor::f_from_slice(own)?)?;
            }
        }
        let mut network = StackedNetwork::new(&objective.network, &state.parameters)?;
        for tensor in &mut network.parameters {
            *tensor = tensor.f_detach()?.f_set_requires_grad(true)?;
        }
        let losses = objective
            .losses
            .iter()
            .map(|loss| TensorFunction::new(&loss.function, device))
            .collect::<Result<_, _>>()?;
        let optimizer = TensorFunction::new(&optimizer(), device)?;
        Ok(Self {
            objective: objective.clone(),
            device,
            batch,
            data,
            first_rows,
            state,
            network,
            losses,
            optimizer,
            settings,
        })
    }

    /// One update of all members, and their losses before it. `shares` is each row's weight in its member's loss, and
    /// `sizes` has each member's rate and debiasing factor. Unless all take part, `active` says which do.
    fn update_once(
        &mut self,
        rows: &Tensor,
        shares: &Tensor,
        sizes: &[Tensor],
        active: Option<Tensor>,
    ) -> Result<Tensor, Error> {
        let batch = self.data.f_index_select(0, rows)?.f_view([self.first_rows.len() as i64, self.batch as i64, -1])?;
        let (losses, predictions) = evaluate(&self.objective, &mut self.network, &mut self.losses, &batch, shares)?;
        // The gradient of this sum at each prediction is the one that its loss gave.
        let terms = predictions.iter().map(|(prediction, gradient)| prediction.f_mul(gradient)?.f_sum(Kind::Float));
        let terms = terms.collect::<Result<Vec<_>, _>>()?;
        let gradients = Tensor::f_run_backward(&terms, &self.network.parameters, false, false)?;
        let gradients = gradients.into_iter().map(|gradient| gradient.f_flatten(1, 2));
        let gradient = Tensor::f_cat(&gradients.collect::<Result<Vec<_>, _>>()?, 1)?;

        let norm = gradient.f_norm_scalaropt_dim(2, [1], true)?;
        let inputs: Vec<&Tensor> =
            self.state.each_ref().into_iter().chain([&gradient, &norm]).chain(&self.settings).chain(sizes).collect();
        for (state, updated) in self.state.each_ref().into_iter().zip(self.optimizer.apply(&inputs)?) {
            let updated = if let Some(active) = &active { updated.f_where_self(active, state)? } else { updated };
            state.shallow_clone().f_copy_(&updated)?;
        }
        Ok(losses)
    }
}

/// Each member's loss on `batch`, and each prediction with the gradient at it.
fn evaluate(
    objective: &Objective,
    network: &mut StackedNetwork,
    functions: &mut [TensorFunction],
    batch: &Tensor,
    shares: &Tensor,
) -> Result<(Tensor, Vec<(Tensor, Tensor)>), Error> {
    let output = network.forward(batch)?;
    let _no_gradient = tch::no_grad_guard();
    let mut terms = Vec::new();
    let mut predictions = Vec::new();
    for (loss, function) in objective.losses.iter().zip(functions) {
        let shares = shares.f_div_scalar(objective.network.width(loss.target) as f64)?;
        let operands: Vec<Tensor> =
            loss.predictions.iter().chain([&loss.target]).map(|&tensor| output(tensor)).collect();
        let mut results = function.apply(&operands.iter().chain([&shares]).collect::<Vec<_>>())?;
        let elements = results.remove(0);
        let elements = if loss.reduction == Reduction::SumOfSquares { elements.f_square()? } else { elements };
        terms.push(
            elements
                .f_mul(&shares)?
                .f_sum_dim_intlist([1, 2].as_slice(), false, Kind::Double)?
                .f_mul_scalar(loss.weight)?,
        );
        predictions.extend(operands.into_iter().zip(results));
    }
    Ok((Tensor::f_stack(&terms, 0)?.f_sum_dim_intlist(0, false, Kind::Double)?, predictions))
}

impl Trainer for TorchTrainer {
    /// The host sends the rows and rates of all the updates at once, and waits only for their losses.
    fn update(&mut self, chunks: &[UpdateChunk]) -> Result<Vec<Vec<f64>>, Error> {
        let members = chunks.len();
        let batch = self.batch;
        let length = chunks.iter().map(|chunk| chunk.updates.len()).max().unwrap_or(0);
        if length == 0 {
            return Ok(vec![Vec::new(); members]);
        }
        // A member that has no update, or a short batch, is padded with rows that count for nothing.
        let size = members * batch;
        let mut rows = vec![0i64; length * size];
        let mut shares = vec![0f32; length * size];
        let mut sizes = vec![[0f32; 2]; length * members];
        let first_rows = &self.first_rows;
        let steps = (rows.par_chunks_mut(size), shares.par_chunks_mut(size), sizes.par_chunks_mut(members));
        // Only a large stack's tables are worth sharing out.
        let least = (1usize << 16).div_ceil(size);
        steps.into_par_iter().enumerate().with_min_len(least).for_each(|(step, (rows, shares, sizes))| {
            for (member, chunk) in chunks.iter().enumerate() {
                let rows = &mut rows[member * batch..][..batch];
                rows.fill(first_rows[member] as i64);
                let Some(update) = chunk.updates.get(step) else { continue };
                rows.iter_mut().zip(update.rows).for_each(|(row, &own)| *row += i64::from(own));
                shares[member * batch..][..update.rows.len()].fill(1.0 / update.rows.len() as f32);
                sizes[member] = [update.size.rate, update.size.debias];
            }
        });
        let rows = upload(&rows, &[length, size], self.device)?;
        let shares = upload(&shares, &[length, members, batch, 1], self.device)?;
        let sizes = upload(sizes.as_flattened(), &[length, members, 2, 1], self.device)?;
        let lengths: Vec<i64> = chunks.iter().map(|chunk| chunk.updates.len() as i64).collect();
        let ends = upload(&lengths, &[members, 1], self.device)?;
        let update = |step| {
            let active = lengths.iter().any(|&length| length <= step).then(|| ends.f_gt(step)).transpose()?;
            self.update_once(&rows.f_get(step)?, &shares.f_get(step)?, &sizes.f_get(step)?.f_unbind(1)?, active)
        };
        let losses = (0..length as i64).map(update).collect::<Result<Vec<_>, _>>()?;
        let losses: Vec<f64> = download(&Tensor::f_stack(&losses, 1)?)?;
        Ok(chunks
            .iter()
            .zip(losses.chunks(length))
            .map(|(chunk, losses)| losses[..chunk.updates.len()].to_vec())
            .collect())
    }

    fn loss(&mut self, member: usize, data: &Dataset) -> Result<f64, Error> {
        let graph = &self.objective.network;
        let mut network = StackedNetwork::new(graph, &self.state.parameters.f_narrow(0, member as i64, 1)?)?;
        let widest = graph.operators.iter().map(|operator| operator.width).max().unwrap_or(1);
        let share = Tensor::f_scalar_tensor(1.0 / data.len() as f64, (Kind::Float, self.device))?;
        let mut sum = 0.0;
        for values in data.values.chunks(VALIDATION_NUMBERS.div_ceil(widest) * data.width) {
            let batch = upload(values, &[1, values.len() / data.width, data.width], self.device)?;
            sum += evaluate(&self.objective, &mut network, &mut self.losses, &batch, &share)?.0.f_double_value(&[0])?;
        }
        Ok(sum)
    }

    fn state(&self, member: usize) -> Result<AdamState<Vec<f32>>, Error> {
        let [parameters, mean, square] = self.state.each_ref().map(|all| download(&all.f_get(member as i64)?));
        Ok(AdamState { parameters: parameters?, mean: mean?, square: square? })
    }
}
