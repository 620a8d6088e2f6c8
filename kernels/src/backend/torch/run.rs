//! Running jobs on tensors. All lanes of many jobs, and their sums and records, stay on the device from the first step
//! to the last.

use std::ops::Range;

use rayon::prelude::*;
use tch::{Kind, Tensor};

use super::Torch;
use super::device::download;
use super::inputs::{Inputs, network_of};
use super::lanes::{Lanes, Piece};
use super::walker::Walker;
use crate::Error;
use crate::backend::{Job, Results, Sink, Stop, Threads, classes, halving};
use crate::program::{Node, NodeId, Program};

/// Jobs that can share a batch, whatever their seeds, constants, arguments and parameters.
struct Class<'a> {
    jobs: Vec<(usize, &'a Job<'a>)>,
    /// What runs on the device.
    program: Program,
    /// The draws, with all that follows from them alone, which run on the host.
    shared: Option<Program>,
}

pub(super) fn run(torch: &Torch, jobs: &[Job], threads: Threads, stop: Stop, sink: Sink) -> Result<(), Error> {
    let key = |&(_, job): &(usize, &'_ Job)| {
        let layouts: Vec<_> = job.set.networks.iter().map(|network| network.network.layout.clone()).collect();
        (std::ptr::from_ref(job.program), job.steps, job.unrecorded_steps, layouts)
    };
    for jobs in classes(jobs.iter().enumerate(), key) {
        let whole = jobs[0].1.program;
        let split = whole.nodes.iter().any(|node| matches!(node, Node::Uniform { .. })).then(|| whole.split());
        let class = match split {
            Some(split) => Class { jobs, program: split.own, shared: Some(split.shared) },
            None => Class { jobs, program: whole.clone(), shared: None },
        };
        let episodes: usize = class.jobs.iter().map(|(_, job)| job.episodes).sum();
        let size = episodes.div_ceil(episodes.div_ceil(class.most_lanes(torch)).max(1)).max(1);
        let batch =
            |first: usize| halving(first..episodes.min(first + size), &mut |range| class.run(torch, range, stop, sink));
        if torch.limits.call_per_thread && threads == Threads::Pool {
            (0..episodes).into_par_iter().step_by(size).try_for_each(batch)?;
        } else {
            (0..episodes).step_by(size).try_for_each(batch)?;
        }
    }
    Ok(())
}

impl Class<'_> {
    /// The lanes of a batch that fits on the device and on the host.
    fn most_lanes(&self, torch: &Torch) -> usize {
        let job = self.jobs[0].1;
        let program = &self.program;
        let feeds = self.shared.as_ref().map_or(job.set.feeds.len(), |shared| shared.records.len());
        let draws = program.nodes.iter().filter(|node| matches!(node, Node::Uniform { .. })).count();
        let tables = job.steps * (feeds + draws + program.records.len());
        let delays: usize =
            program.nodes.iter().map(|node| if let Node::Delayed { steps, .. } = node { *steps } else { 0 }).sum();
        let widths = program.calls.iter().flat_map(|call| &network_of(job.set, call.network).0.operators);
        let widest = widths.map(|operator| operator.width).max().unwrap_or(0);
        let on_device = 4 * (tables + delays + program.nodes.len() + 4 * widest);
        // On the host a table and its copy in a tensor take half of a call's bytes, and the caller has the other half.
        let on_host = 16 * tables.max(1);
        let fitting =
            (torch.budget / on_device as f64).min(torch.limits.bytes.unwrap_or(f64::INFINITY) / on_host as f64);
        (fitting as usize).clamp(1, 2 * torch.limits.episodes - 1)
    }

    /// Runs the episodes in `range`. Nothing goes to `sink` until all has come back, so a batch that fails can run again.
    fn run(&self, torch: &Torch, range: Range<usize>, stop: Stop, sink: Sink) -> Result<(), Error> {
        let program = &self.program;
        let Job { steps, unrecorded_steps, .. } = *self.jobs[0].1;
        let lanes = Lanes::new(&self.jobs, range, !program.calls.is_empty());
        let mut inputs = Inputs::new(torch.host, torch.device, program, self.shared.as_ref(), &lanes, stop)?;
        torch.enter(lanes.len())?;
        let mut walker =
            Walker::new(program, torch.device, &mut |index, node, operands| inputs.read(index, node, operands))?;
        inputs.states = program.states.iter().map(|state| walker.get(state.initial).shallow_clone()).collect();

        let zeros = |rows: &[usize], kind| {
            Tensor::f_zeros(
                rows.iter().chain([&lanes.len()]).map(|&size| size as i64).collect::<Vec<_>>(),
                (kind, torch.device),
            )
        };
        let mut sums = zeros(&[program.sums.len()], Kind::Double)?;
        let records = zeros(&[program.records.len(), steps - unrecorded_steps], Kind::Float)?;
        for step in 1..=steps {
            stop.check()?;
            inputs.begin_step(step)?;
            walker.step(&mut |index, node, operands| inputs.read(index, node, operands))?;
            let stacked =
                |nodes: &[NodeId]| inputs.stack(&nodes.iter().map(|&node| walker.get(node)).collect::<Vec<_>>(), 0);
            if !program.sums.is_empty() {
                let _ = sums.f_add_(&stacked(&program.sums)?)?;
            }
            if !program.records.is_empty() && step > unrecorded_steps {
                records.f_select(1, (step - unrecorded_steps - 1) as i64)?.f_copy_(&stacked(&program.records)?)?;
            }
            inputs.states = program.states.iter().map(|state| walker.get(state.next).shallow_clone()).collect();
        }
        let lasts = zeros(&[program.lasts.len()], Kind::Float)?;
        for (row, &state) in (0..).zip(&program.lasts) {
            lasts.f_get(row)?.f_copy_(&inputs.states[state])?;
        }

        let sums: Vec<f64> = download(&sums)?;
        let lasts: Vec<f32> = download(&lasts)?;
        let records = records.f_unbind(0)?.iter().map(download::<f32>).collect::<Result<Vec<_>, _>>()?;
        for Piece { index, episodes, first_lane, .. } in &lanes.pieces {
            let own = *first_lane..first_lane + episodes.len();
            let results = Results {
                episodes: episodes.clone(),
                sums: columns(&sums, lanes.len(), &own),
                lasts: columns(&lasts, lanes.len(), &own),
                records: records.iter().map(|record| columns(record, lanes.len(), &own)).collect(),
            };
            sink(*index, results);
        }
        Ok(())
    }
}

/// Some columns of a table whose rows have `width` entries.
fn columns<T: Copy>(table: &[T], width: usize, columns: &Range<usize>) -> Vec<T> {
    table.chunks(width).map(|row| &row[columns.clone()]).collect::<Vec<_>>().concat()
}
