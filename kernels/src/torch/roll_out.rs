//! Roll-outs along windows, each step one pass of all windows through the model.

use tch::{Kind, Tensor};

use super::device::{download, upload};
use super::network::Networks;
use super::{TorchEngine, halving};
use crate::model::Shape;
use crate::rollout::{Predictions, RollOut};
use crate::{Control, Error};

pub(super) fn predict(engine: &TorchEngine, job: &RollOut, control: &Control) -> Result<Predictions, Error> {
    let (Shape { obs, action, latent, .. }, device, steps) = (job.model.shape, engine.device, job.windows.length);
    let networks = Networks::of(&[job.model], device)?;
    let moments = job
        .latent_moments
        .map(|moments| [&moments.mean, &moments.precision].map(|values| upload(values, &[latent], device)));
    let moments = moments.map(|[mean, precision]| Ok::<_, Error>((mean?, precision?))).transpose()?;
    let mut predictions = Predictions::zeros(job.starts.len(), steps, obs);
    halving(0..job.starts.len(), &mut |range| {
        let (starts, count) = (&job.starts[range.clone()], range.len());
        engine.enter(count)?;
        let actions: Vec<f32> = (0..steps)
            .flat_map(|h| starts.iter().flat_map(move |&start| job.windows.action(start, h)))
            .copied()
            .collect();
        let actions = upload(&actions, &[steps, 1, count, action], device)?;
        let mut state =
            networks.encode(&upload(&job.first[range.start * obs..range.end * obs], &[1, count, obs], device)?)?;
        let (mut estimates, mut variances, mut drifts) = (Vec::new(), Vec::new(), Vec::new());
        for h in 0..steps {
            control.check()?;
            if job.reencodes_before(h) {
                state = networks.encode(&estimates[h - 1])?;
            }
            let moved = networks.transition(&state, &actions.f_get(h as i64)?)?;
            estimates.push(networks.decode(&moved.mean)?);
            if job.with_variance {
                variances.extend(moved.mean_variance()?);
            }
            if let Some((mean, precision)) = &moments {
                let scores = moved.mean.f_sub(mean)?.f_mul(precision)?;
                drifts.push(scores.f_square()?.f_sum_dim_intlist(2, false, Kind::Float)?.f_sqrt()?);
            }
            state = moved.mean;
        }
        let Predictions { obs: all_estimates, variance, drift } = &mut predictions;
        for (tensors, all, width) in [(estimates, all_estimates, obs), (variances, variance, 1), (drifts, drift, 1)] {
            let values = if tensors.is_empty() { Vec::new() } else { download(&Tensor::f_cat(&tensors, 0)?)? };
            for (step, values) in all.chunks_mut(job.starts.len() * width).zip(values.chunks(count * width)) {
                step[range.start * width..range.end * width].copy_from_slice(values);
            }
        }
        Ok(())
    })?;
    Ok(predictions)
}
