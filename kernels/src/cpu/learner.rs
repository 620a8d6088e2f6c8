//! The forward and backward passes of training, written out by hand: no tape, and no allocation in an update.
//!
//! loss = MSE(decode(z′), next) + MSE(z′, encode(next)), with z′ = transition(encode(obs), action) and no gradient
//! through encode(next).

use super::adam::{Layer, Step};
use super::matrix::{Matrix, SquareSum};
use super::network::{forward, linear, unpack};
use super::product::{Finish, Left, Start, product};
use crate::Error;
use crate::model::Shape;
use crate::simd::{F32s, Isa};
use crate::training::{CLIP_EPSILON, Leg, Stack, Training, Transitions, Update};

/// A batch passes through in blocks of this many rows, so that their activations stay in cache.
const BLOCK: usize = 96;

/// One of the three networks, with what its backward pass needs from its forward pass.
struct Network {
    layers: [Layer; 3],
    hidden: [Matrix; 2],
    /// The slopes of SiLU. The backward pass turns them into the gradients at SiLU's inputs.
    slopes: [Matrix; 2],
}

impl Network {
    fn forward<S: Isa>(&mut self, simd: S, rows: usize, input: &Matrix, out: &mut Matrix) {
        let Self { layers: [first, second, third], hidden: [near, far], slopes: [near_slope, far_slope] } = self;
        linear(simd, &first.weights, rows, input, near, Finish::SiluAndSlope(near_slope));
        linear(simd, &second.weights, rows, near, far, Finish::SiluAndSlope(far_slope));
        linear(simd, &third.weights, rows, far, out, Finish::Store);
    }

    /// From the gradient at the output to those of the weights, which begin at `start`.
    fn backward<S: Isa>(&mut self, simd: S, rows: usize, input: &Matrix, at_output: &Matrix, start: Start) {
        let Self { layers: [first, second, third], hidden: [near, far], slopes: [at_near, at_far] } = self;
        accumulate(simd, third, rows, far, at_output, start);
        pass_back(simd, third, rows, at_output, Start::Zero, at_far, Finish::Scale);
        accumulate(simd, second, rows, near, at_far, start);
        pass_back(simd, second, rows, at_far, Start::Zero, at_near, Finish::Scale);
        accumulate(simd, first, rows, input, at_near, start);
    }

    /// After [`Network::backward`]: the gradient at the input, beginning at `start`.
    fn input_gradient<S: Isa>(&self, simd: S, rows: usize, start: Start, out: &mut Matrix) {
        pass_back(simd, &self.layers[0], rows, &self.slopes[0], start, out, Finish::Store);
    }
}

/// The gradient of a layer's weights and biases.
fn accumulate<S: Isa>(simd: S, layer: &mut Layer, rows: usize, input: &Matrix, at_output: &Matrix, start: Start) {
    let inputs = layer.weights.rows() - 1;
    product(
        simd,
        Left::plain(input, rows, inputs).transposed(),
        at_output,
        start,
        (&mut layer.gradient, 0),
        Finish::Store,
    );
    product(simd, Left::ones(rows), at_output, start, (&mut layer.gradient, inputs), Finish::Store);
}

/// The gradient at a layer's input.
fn pass_back<S: Isa>(
    simd: S,
    layer: &Layer,
    rows: usize,
    at_output: &Matrix,
    start: Start,
    out: &mut Matrix,
    finish: Finish,
) {
    product(simd, Left::plain(at_output, rows, layer.transposed.rows()), &layer.transposed, start, (out, 0), finish);
}

/// One model in training.
pub(super) struct Learner<S> {
    simd: S,
    shape: Shape,
    grad_clip: f64,
    weight_decay: f32,
    /// Encoder, transition and decoder.
    networks: [Network; 3],
    obs: Matrix,
    /// The latent state and then the action.
    joined: Matrix,
    moved: Matrix,
    decoded: Matrix,
    /// The targets. Each is replaced by the gradient at what was held against it.
    next: Matrix,
    next_encoded: Matrix,
}

impl<S: Isa> Learner<S> {
    pub fn new(simd: S, training: &Training, state: &[Vec<f32>; 3]) -> Self {
        let shape @ Shape { obs, action, hidden, latent } = training.shape();
        let (layers, matrix) = (shape.layers(), |columns| Matrix::zeros(BLOCK, columns));
        let network = |(first, passes_back): (usize, usize)| Network {
            layers: [(0, passes_back), (1, hidden), (2, hidden)]
                .map(|(i, n)| Layer::new(simd, &layers[first + i], state, n)),
            hidden: [matrix(hidden), matrix(hidden)],
            slopes: [matrix(hidden), matrix(hidden)],
        };
        Self {
            simd,
            shape,
            grad_clip: training.grad_clip,
            weight_decay: training.weight_decay as f32,
            networks: [(0, 0), (3, latent), (6, latent)].map(network),
            obs: matrix(obs),
            joined: matrix(latent + action),
            moved: matrix(latent),
            decoded: matrix(obs),
            next: matrix(obs),
            next_encoded: matrix(latent),
        }
    }

    /// The forward pass of a block. Gives its share of the mean loss of `batch` rows, and leaves the gradients of that.
    fn forward(&mut self, data: &Transitions, rows: &[u32], batch: usize) -> f64 {
        let (simd, count, Shape { obs, action, latent, .. }) = (self.simd, rows.len(), self.shape);
        let [encoder, transition, decoder] = &mut self.networks;
        for (i, &row) in rows.iter().enumerate() {
            let [now, _, next] = data.row(row as usize);
            self.obs.row_mut(i)[..obs].copy_from_slice(now);
            self.next.row_mut(i)[..obs].copy_from_slice(next);
        }
        let encoder_weights = encoder.layers.each_ref().map(|layer| &layer.weights);
        forward(simd, encoder_weights, count, &self.next, &mut encoder.hidden, &mut self.next_encoded);
        encoder.forward(simd, count, &self.obs, &mut self.joined);
        for (i, &row) in rows.iter().enumerate() {
            self.joined.row_mut(i)[latent..][..action].copy_from_slice(data.row(row as usize)[1]);
        }
        transition.forward(simd, count, &self.joined, &mut self.moved);
        decoder.forward(simd, count, &self.moved, &mut self.decoded);
        mean_square_error(simd, count, batch, &self.decoded, &mut self.next)
            + mean_square_error(simd, count, batch, &self.moved, &mut self.next_encoded)
    }

    fn backward(&mut self, rows: usize, start: Start) {
        let (simd, [encoder, transition, decoder]) = (self.simd, &mut self.networks);
        let at_latent = &mut self.next_encoded;
        decoder.backward(simd, rows, &self.moved, &self.next, start);
        decoder.input_gradient(simd, rows, Start::Output, at_latent);
        transition.backward(simd, rows, &self.joined, at_latent, start);
        transition.input_gradient(simd, rows, Start::Zero, at_latent);
        encoder.backward(simd, rows, &self.obs, at_latent, start);
    }

    /// Makes one update, and gives the batch's loss before it.
    fn update(&mut self, data: &Transitions, update: &Update) -> f64 {
        let (simd, mut loss) = (self.simd, 0.0);
        for (i, block) in update.rows.chunks(BLOCK).enumerate() {
            loss += self.forward(data, block, update.rows.len());
            self.backward(block.len(), if i == 0 { Start::Zero } else { Start::Output });
        }
        let norm = self.layers().map(|layer| layer.gradient_squares(simd)).sum::<f64>().sqrt();
        let clip = (self.grad_clip / (norm + CLIP_EPSILON)).min(1.0) as f32;
        let step = Step { clip, weight_decay: self.weight_decay, rate: update.rate, debias: update.debias };
        // The decoder first, so that the encoder's weights are still in cache when the next update needs them.
        for layer in self.networks.iter_mut().flat_map(|network| &mut network.layers).rev() {
            layer.update(simd, step);
        }
        loss
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.networks.iter().flat_map(|network| &network.layers)
    }
}

/// The share of `rows` rows in the mean squared error of `batch` rows. Its gradient replaces the target.
fn mean_square_error<S: Isa>(simd: S, rows: usize, batch: usize, predicted: &Matrix, target: &mut Matrix) -> f64 {
    let terms = batch as f64 * predicted.columns() as f64;
    simd.compiled(
        #[inline(always)]
        || {
            let (lanes, mut squares) = (F32s::<S>::LANES, SquareSum::default());
            for row in 0..rows {
                let target = target.row_mut(row);
                for (predicted, target) in predicted.row(row).chunks_exact(lanes).zip(target.chunks_exact_mut(lanes)) {
                    (F32s::load(simd, predicted) - F32s::load(simd, target)).store(target);
                }
                squares.add(simd, target);
                for difference in target.chunks_exact_mut(lanes) {
                    (F32s::load(simd, difference) * (2.0 / terms) as f32).store(difference);
                }
            }
            squares.total() / terms
        },
    )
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
        let mut state = [(); 3].map(|()| Vec::with_capacity(self.shape.parameters()));
        for layer in self.layers() {
            for (matrix, values) in [&layer.weights, &layer.mean, &layer.square].into_iter().zip(&mut state) {
                unpack(matrix, values);
            }
        }
        Ok(state)
    }
}
