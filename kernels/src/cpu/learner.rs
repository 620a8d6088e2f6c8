//! The forward and backward passes of training, written out by hand: no tape, and no allocation in an update.
//!
//! The loss holds decode(z′) against the next observation, and z′ against encode(next), through which no gradient
//! flows; z′ = transition(encode(observation), action).

use super::loss;
use crate::Error;
use crate::dense::adam::{self, Layer, Step};
use crate::dense::{Finish, Hidden, Matrix, Start, forward, linear};
use crate::model::{ModelKind, Shape};
use crate::simd::Isa;
use crate::training::{EPSILON, Leg, Stack, Training, Transitions, Update};

/// A batch passes through in blocks of this many rows, so that their activations stay in cache.
const BLOCK: usize = 96;

/// One model in training.
pub(super) struct Learner<S> {
    simd: S,
    training: Training,
    /// Encoder, transition and decoder.
    layers: [[Layer; 3]; 3],
    hidden: [Hidden; 3],
    obs: Matrix,
    /// The latent state and then the action.
    joined: Matrix,
    moved: Matrix,
    decoded: Matrix,
    next: Matrix,
    next_encoded: Matrix,
    /// The gradients at the outputs of the three networks.
    at_encoded: Matrix,
    at_moved: Matrix,
    at_decoded: Matrix,
}

/// The forward pass of one network, keeping the slopes.
fn learn_forward<S: Isa>(
    simd: S,
    layers: &[Layer; 3],
    hidden: &mut Hidden,
    rows: usize,
    input: &Matrix,
    out: &mut Matrix,
) {
    let Hidden { values: [near, far], slopes: [near_slope, far_slope] } = hidden;
    linear(simd, &layers[0].weights, rows, input, near, Finish::SiluAndSlope(near_slope));
    linear(simd, &layers[1].weights, rows, near, far, Finish::SiluAndSlope(far_slope));
    linear(simd, &layers[2].weights, rows, far, out, Finish::Store);
}

impl<S: Isa> Learner<S> {
    pub fn new(simd: S, training: &Training, state: &[Vec<f32>; 3]) -> Self {
        let shape @ Shape { obs, action, hidden, latent, .. } = training.shape();
        let (linears, matrix) = (shape.layers(), |columns| Matrix::zeros(BLOCK, columns));
        let network = |(first, passes_back): (usize, usize)| {
            [(0, passes_back), (1, hidden), (2, hidden)].map(|(i, n)| Layer::new(simd, &linears[first + i], state, n))
        };
        Self {
            simd,
            training: *training,
            layers: [(0, 0), (3, latent), (6, latent)].map(network),
            hidden: [(); 3].map(|()| Hidden::new(BLOCK, hidden)),
            obs: matrix(obs),
            joined: matrix(latent + action),
            moved: matrix(linears[5].outputs),
            decoded: matrix(obs),
            next: matrix(obs),
            next_encoded: matrix(latent),
            at_encoded: matrix(latent),
            at_moved: matrix(linears[5].outputs),
            at_decoded: matrix(obs),
        }
    }

    /// The forward pass of a block. Gives its share of the mean loss of `batch` rows, and leaves that one's gradients.
    fn forward(&mut self, data: &Transitions, rows: &[u32], batch: usize) -> f64 {
        let (simd, count, latent) = (self.simd, rows.len(), self.training.latent);
        let ([encoder, transition, decoder], hidden) = (&self.layers, &mut self.hidden);
        // Shuffled rows miss the cache. Asked for all at once, they are waited for together.
        for &row in rows {
            let [obs, _, next] = data.row(row as usize);
            [&obs[0], &next[next.len() - 1]].into_iter().for_each(|value| simd.prefetch(value));
        }
        for (i, &row) in rows.iter().enumerate() {
            let [obs, _, next] = data.row(row as usize);
            self.obs.row_mut(i)[..obs.len()].copy_from_slice(obs);
            self.next.row_mut(i)[..obs.len()].copy_from_slice(next);
        }
        let encoder_weights = encoder.each_ref().map(|layer| &layer.weights);
        forward(simd, encoder_weights, count, &self.next, &mut hidden[0].values, &mut self.next_encoded);
        learn_forward(simd, encoder, &mut hidden[0], count, &self.obs, &mut self.joined);
        for (i, &row) in rows.iter().enumerate() {
            self.joined.row_mut(i)[latent..][..data.action].copy_from_slice(data.row(row as usize)[1]);
        }
        learn_forward(simd, transition, &mut hidden[1], count, &self.joined, &mut self.moved);
        learn_forward(simd, decoder, &mut hidden[2], count, &self.moved, &mut self.decoded);
        let latent_loss = match self.training.model {
            ModelKind::Mlp => loss::squared_error,
            ModelKind::Gaussian => loss::gaussian,
        };
        loss::squared_error(simd, (count, batch), [&self.decoded, &self.next], &mut self.at_decoded)
            + latent_loss(simd, (count, batch), [&self.moved, &self.next_encoded], &mut self.at_moved)
    }

    fn backward(&mut self, rows: usize, start: Start) {
        let (simd, [encoder, transition, decoder], hidden) = (self.simd, &mut self.layers, &mut self.hidden);
        hidden[2].backward(simd, decoder, rows, [&self.moved, &self.at_decoded], start);
        decoder[0].transposed.apply(simd, rows, &hidden[2].slopes[0], Start::Output, &mut self.at_moved, Finish::Store);
        hidden[1].backward(simd, transition, rows, [&self.joined, &self.at_moved], start);
        transition[0].transposed.apply(
            simd,
            rows,
            &hidden[1].slopes[0],
            Start::Zero,
            &mut self.at_encoded,
            Finish::Store,
        );
        hidden[0].backward(simd, encoder, rows, [&self.obs, &self.at_encoded], start);
    }

    /// Makes one update, and gives the batch's loss before it.
    fn update(&mut self, data: &Transitions, &Update { rows, rate, debias }: &Update) -> f64 {
        let mut loss = 0.0;
        for (i, block) in rows.chunks(BLOCK).enumerate() {
            loss += self.forward(data, block, rows.len());
            self.backward(block.len(), if i == 0 { Start::Zero } else { Start::Output });
        }
        let Training { grad_clip, weight_decay, .. } = self.training;
        let step = Step { grad_clip, weight_decay: weight_decay as f32, rate, debias, epsilon: EPSILON as f32 };
        step.apply(self.simd, self.layers.as_flattened_mut());
        loss
    }
}

impl<S: Isa> Stack for Learner<S> {
    fn learn(&mut self, legs: &[Leg]) -> Result<Vec<Vec<f64>>, Error> {
        Ok(vec![legs[0].updates.iter().map(|update| self.update(legs[0].data, update)).collect()])
    }

    fn loss(&mut self, _: usize, data: &Transitions) -> Result<f64, Error> {
        let rows: Vec<u32> = (0..data.len() as u32).collect();
        Ok(rows.chunks(BLOCK).map(|block| self.forward(data, block, rows.len())).sum())
    }

    fn state(&self, _: usize) -> Result<[Vec<f32>; 3], Error> {
        Ok(adam::state(self.layers.as_flattened()))
    }
}
