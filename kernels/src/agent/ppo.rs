//! Proximal policy optimisation (Schulman et al., 2017) in one environment, whose episodes run on from one roll-out
//! into the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::network::{self, Brain, OBS, ROWS};
use super::{Activation, Agent, AgentCheckpoint, AgentCheckpoints, Ppo};
use crate::dense::adam::{self, Layer, Step};
use crate::dense::{Matrix, Start};
use crate::episodes::{Actor, Recorder};
use crate::plant::{CartPole, Env, Plant};
use crate::random::{Purpose, Stream};
use crate::simd::{F32s, InstructionSet, Isa};
use crate::training::debiased;
use crate::{Error, stats};

const ROLL_OUT: usize = 128;
pub(super) const EPOCHS: usize = 4;
const TIME_LIMIT: usize = 500;
const LEARNING_RATE: f64 = 3e-4;
const ADAM_EPSILON: f32 = 1e-5;
const GRAD_CLIP: f64 = 0.5;
const DISCOUNT: f64 = 0.99;
const GAE_LAMBDA: f64 = 0.95;
const RATIO_CLIP: f32 = 0.2;
const VALUE_WEIGHT: f32 = 0.5;
const ENTROPY_WEIGHT: f32 = 0.01;
/// The last so many evaluations count, each of so many episodes, and so many roll-outs apart.
const EVALUATIONS: (usize, usize, usize) = (5, 5, 10);

/// One step of a roll-out.
#[derive(Clone, Copy, Debug, Default)]
struct Sample {
    obs: [f32; OBS],
    action: usize,
    log_chance: f32,
    value: f32,
    /// If the episode ends here: the value of what would have followed. That is zero after a fall, but not at the
    /// time limit, of which the observation shows nothing.
    ending: Option<f32>,
    advantage: f32,
    target: f32,
}

struct Learner<S> {
    simd: S,
    activation: Activation,
    layers: [Layer; 3],
    brain: Brain,
    at_out: Matrix,
}

impl<S: Isa> Learner<S> {
    fn new(simd: S, activation: Activation, state: &[Vec<f32>; 3]) -> Self {
        let layers = network::layers()
            .map(|layer| Layer::new(simd, &layer, state, if layer.offset == 0 { 0 } else { layer.inputs }));
        Self { simd, activation, layers, brain: Brain::default(), at_out: Matrix::zeros(ROWS, 3) }
    }

    fn forward(&mut self, observations: impl ExactSizeIterator<Item = [f32; OBS]>) {
        let rows = observations.len();
        observations.enumerate().for_each(|(i, obs)| self.brain.obs.row_mut(i)[..OBS].copy_from_slice(&obs));
        self.brain.forward(self.simd, self.layers.each_ref().map(|layer| &layer.weights), self.activation, rows);
    }

    /// The log chances of the two actions and the value, in a row of the last pass.
    fn answer(&self, row: usize) -> ([f32; 2], f32) {
        let out = self.brain.out.row(row);
        let lead = out[0] - out[1];
        let rest = libm::log1pf(libm::expf(-lead.abs()));
        ([lead.min(0.0) - rest, (-lead).min(0.0) - rest], out[2])
    }

    fn ask(&mut self, obs: [f32; OBS]) -> ([f32; 2], f32) {
        self.forward([obs].into_iter());
        self.answer(0)
    }

    /// The gradient of mean(−min(r A, clip(r) A) + 0.5 · ½ (value − target)² − 0.01 entropy).
    fn gradient(&mut self, batch: &[Sample]) {
        self.forward(batch.iter().map(|sample| sample.obs));
        for (row, sample) in batch.iter().enumerate() {
            let (logs, value) = self.answer(row);
            let first = libm::expf(logs[0]);
            let ratio = libm::expf(logs[sample.action] - sample.log_chance);
            let clipped = if sample.advantage > 0.0 { ratio > 1.0 + RATIO_CLIP } else { ratio < 1.0 - RATIO_CLIP };
            let pull = if clipped { 0.0 } else { ratio * sample.advantage * (1.0 - sample.action as f32 - first) };
            let at_first = ENTROPY_WEIGHT * first * (1.0 - first) * (logs[0] - logs[1]) - pull;
            let at_out = [at_first, -at_first, VALUE_WEIGHT * (value - sample.target)];
            self.at_out.row_mut(row)[..3].copy_from_slice(&at_out.map(|slope| slope / batch.len() as f32));
        }
        self.brain.hidden.backward(
            self.simd,
            &mut self.layers,
            batch.len(),
            [&self.brain.obs, &self.at_out],
            Start::Zero,
        );
    }

    fn agent(&self, late_return: Option<f64>) -> Agent {
        let [parameters, ..] = adam::state(&self.layers);
        Agent::new(self.activation, parameters, late_return)
    }
}

/// The one environment.
struct Episode {
    starts: Stream,
    number: u32,
    steps: usize,
    obs: [f32; OBS],
}

impl Episode {
    fn start(starts: Stream, number: u32) -> Self {
        Self { starts, number, steps: 0, obs: CartPole::start(starts.uniform(pulp::Scalar, number, 0)).map(|x| x.1) }
    }

    /// Takes one step, and starts the next episode if that ended this one.
    fn step<S: Isa>(&mut self, learner: &mut Learner<S>, draw: f32) -> Sample {
        let (obs, (logs, value)) = (self.obs, learner.ask(self.obs));
        let action = usize::from(draw >= libm::expf(logs[0]));
        let lane = |value| F32s::splat(pulp::Scalar, value);
        let (next, fell) = learner.simd.compiled(
            #[inline(always)]
            || {
                let next = CartPole::predict(&obs.map(lane), &[1.0 - action as f32, action as f32].map(lane));
                (next.map(|x| x.1), CartPole::ended(&next).any())
            },
        );
        (self.obs, self.steps) = (next, self.steps + 1);
        let ending = if fell { Some(0.0) } else { (self.steps == TIME_LIMIT).then(|| learner.ask(next).1) };
        if ending.is_some() {
            *self = Self::start(self.starts, self.number + 1);
        }
        Sample { obs, action, log_chance: logs[action], value, ending, ..Sample::default() }
    }
}

/// Generalised advantage estimation, with a reward of 1 a step. Advantages are then standardised.
fn estimate_advantages(samples: &mut [Sample], last_value: f32) {
    let (mut advantages, mut advantage, mut next_value) = (vec![0.0; samples.len()], 0.0, last_value);
    for (sample, kept) in samples.iter_mut().zip(&mut advantages).rev() {
        let (following, carried) = sample.ending.map_or((next_value, advantage), |value| (value, 0.0));
        advantage = 1.0 + DISCOUNT * f64::from(following) - f64::from(sample.value) + DISCOUNT * GAE_LAMBDA * carried;
        (*kept, sample.target, next_value) = (advantage, advantage as f32 + sample.value, sample.value);
    }
    let (mean, deviation) = (stats::mean(&advantages), stats::deviation(&advantages));
    for (sample, advantage) in samples.iter_mut().zip(advantages) {
        sample.advantage = ((advantage - mean) / (deviation + 1e-8)) as f32;
    }
}

fn with_zero_moments(parameters: Vec<f32>) -> [Vec<f32>; 3] {
    let zeros = vec![0.0; parameters.len()];
    [parameters, zeros.clone(), zeros]
}

pub(super) fn train<S: Isa>(
    simd: S,
    set: InstructionSet,
    ppo: &Ppo,
    stop: &AtomicBool,
    checkpoints: AgentCheckpoints,
) -> Result<Agent, Error> {
    let stream = |purpose| Stream { seed: ppo.seed, purpose };
    let starts = stream(Purpose::AgentStarts);
    let start = checkpoints.resume.unwrap_or_else(|| AgentCheckpoint {
        state: with_zero_moments(network::initial_parameters(ppo.seed)),
        roll_outs: 0,
        episode: 0,
        episode_steps: 0,
        obs: Episode::start(starts, 0).obs,
        returns: Vec::new(),
    });
    let mut learner = Learner::new(simd, ppo.activation, &start.state);
    let mut episode = Episode { starts, number: start.episode, steps: start.episode_steps, obs: start.obs };
    let mut returns = start.returns;
    let mut saved_at = Instant::now();
    let roll_outs = ppo.steps.div_ceil(ROLL_OUT);
    for roll_out in start.roll_outs..roll_outs {
        let stopped = stop.load(Ordering::Relaxed);
        if roll_out > start.roll_outs && (stopped || saved_at.elapsed() >= checkpoints.every) {
            (checkpoints.save)(&AgentCheckpoint {
                state: adam::state(&learner.layers),
                roll_outs: roll_out,
                episode: episode.number,
                episode_steps: episode.steps,
                obs: episode.obs,
                returns: returns.clone(),
            });
            saved_at = Instant::now();
        }
        if stopped {
            return Err(Error::Stopped);
        }
        let draws =
            (0..).flat_map(|position| stream(Purpose::AgentActions).uniform(pulp::Scalar, roll_out as u32, position));
        let mut samples: Vec<Sample> = draws.take(ROLL_OUT).map(|draw| episode.step(&mut learner, draw.1)).collect();
        estimate_advantages(&mut samples, learner.ask(episode.obs).1);

        let mut updates = (roll_out * EPOCHS * (ROLL_OUT / ROWS)) as f64;
        let lr = LEARNING_RATE * (1.0 - roll_out as f64 / roll_outs as f64);
        for epoch in 0..EPOCHS {
            let order = stream(Purpose::AgentShuffle).shuffled((roll_out * EPOCHS + epoch) as u32, ROLL_OUT);
            for rows in order.as_chunks::<ROWS>().0 {
                learner.gradient(&rows.map(|row| samples[row as usize]));
                updates += 1.0;
                let (rate, debias) = debiased(lr, updates);
                Step { grad_clip: GRAD_CLIP, weight_decay: 0.0, rate, debias, epsilon: ADAM_EPSILON }
                    .apply(simd, &mut learner.layers);
            }
        }

        let ((last, episodes, apart), left) = (EVALUATIONS, roll_outs - 1 - roll_out);
        if left < last * apart && left % apart == 0 {
            let actor = Actor::Agent { agent: Arc::new(learner.agent(None)), greedy: true };
            let mut recorder =
                Recorder::new(set, Env::CartPole(CartPole), actor, stream(Purpose::AgentEvaluation), TIME_LIMIT);
            returns.extend((0..episodes).map(|_| recorder.next_episode().steps as f64));
        }
    }
    Ok(learner.agent(stats::finite(stats::mean(&returns))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advantages_stop_at_a_fall_and_bootstrap_through_the_time_limit() {
        let sample = |value, ending| Sample { value, ending, ..Sample::default() };
        let mut samples = [sample(2.0, None), sample(3.0, Some(0.0)), sample(5.0, Some(7.0)), sample(1.0, None)];
        estimate_advantages(&mut samples, 4.0);
        let fall = 1.0 - 3.0;
        let expected = [1.0 + 0.99 * 3.0 + 0.99 * 0.95 * fall, 1.0, 1.0 + 0.99 * 7.0, 1.0 + 0.99 * 4.0];
        for (sample, target) in samples.iter().zip(expected) {
            assert!((sample.target - target).abs() < 1e-6, "{samples:?}");
        }
        assert!((samples.iter().map(|sample| sample.advantage.powi(2)).sum::<f32>() - 4.0).abs() < 1e-5);
    }

    /// The loss as it is defined, in f64.
    fn loss(parameters: &[f64], activation: Activation, batch: &[Sample]) -> f64 {
        let term = |sample: &Sample| {
            let mut x = sample.obs.map(f64::from).to_vec();
            for (i, layer) in network::layers().iter().enumerate() {
                x = crate::tests::reference::linear(layer, parameters, &x);
                for value in x.iter_mut().filter(|_| i < 2) {
                    *value = if activation == Activation::Relu { value.max(0.0) } else { value.tanh() };
                }
            }
            let chances = [x[0], x[1]].map(|logit| logit.exp() / (x[0].exp() + x[1].exp()));
            let (ratio, advantage) =
                (chances[sample.action] / f64::from(sample.log_chance).exp(), f64::from(sample.advantage));
            let entropy: f64 = chances.iter().map(|p| -p * p.ln()).sum();
            -(ratio * advantage).min(ratio.clamp(0.8, 1.2) * advantage)
                + 0.25 * (x[2] - f64::from(sample.target)).powi(2)
                - 0.01 * entropy
        };
        batch.iter().map(term).sum::<f64>() / batch.len() as f64
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let stream = Stream { seed: 1, purpose: Purpose::AgentActions };
        let draw = |episode, position| stream.uniform(pulp::Scalar, episode, position).map(|u| 2.0 * u.1 - 1.0);
        let sample = |i: u32| {
            let [a, b, c, _] = draw(1, i);
            Sample {
                obs: draw(0, i),
                action: i as usize % 2,
                log_chance: -0.7 + 0.4 * a,
                advantage: b,
                target: c,
                ..Sample::default()
            }
        };
        let batch: Vec<Sample> = (0..20).map(sample).collect();
        let mut parameters = network::initial_parameters(4);
        parameters.iter_mut().zip(0..).for_each(|(value, i)| *value += 0.05 * draw(2, i)[0]);
        for activation in [Activation::Relu, Activation::Tanh] {
            let mut learner = Learner::new(pulp::Scalar128b, activation, &with_zero_moments(parameters.clone()));
            learner.gradient(&batch);
            Step { grad_clip: 1e9, weight_decay: 0.0, rate: 0.0, debias: 1.0, epsilon: 1.0 }
                .apply(pulp::Scalar128b, &mut learner.layers);
            let [_, means, _] = adam::state(&learner.layers);
            for i in (0..parameters.len()).step_by(23).chain(parameters.len() - 3..parameters.len()) {
                let slope =
                    crate::tests::reference::slope(&parameters, i, 1e-6, |moved| loss(moved, activation, &batch));
                assert!((10.0 * f64::from(means[i]) - slope).abs() < 1e-6, "{activation:?} {i}: {} {slope}", means[i]);
            }
        }
    }

    #[test]
    fn a_training_that_is_stopped_again_and_again_gives_the_same_agent() {
        let ppo = Ppo { seed: 3, steps: 25 * ROLL_OUT, activation: Activation::Tanh };
        let set = InstructionSet::best();
        let stop = AtomicBool::new(false);
        let saved = std::cell::RefCell::new(None);
        let save = |checkpoint: &AgentCheckpoint| {
            saved.replace(Some(checkpoint.to_bytes()));
            stop.store(true, Ordering::Relaxed);
        };
        let mut stops = 0;
        let resumed = loop {
            stop.store(false, Ordering::Relaxed);
            let resume = saved.take().map(|bytes| AgentCheckpoint::from_bytes(&bytes).unwrap());
            let checkpoints = AgentCheckpoints { resume, every: std::time::Duration::ZERO, save: &save };
            match Agent::train_with_checkpoints(&ppo, set, &stop, checkpoints) {
                Ok(agent) => break agent,
                Err(_) => stops += 1,
            }
        };
        let whole = Agent::train(&ppo, set, &AtomicBool::new(false)).unwrap();
        assert_eq!(stops, 12, "each call learns from two roll-outs");
        assert!(resumed.to_safetensors() == whole.to_safetensors());
    }

    #[test]
    fn the_first_weights_are_orthogonal() {
        let (parameters, layer) = (network::initial_parameters(0), network::layers()[1]);
        let rows: Vec<&[f32]> = parameters[layer.weights()].chunks(layer.inputs).collect();
        for (i, j) in [(0, 0), (0, 1), (17, 63), (63, 63)] {
            let dot: f32 = rows[i].iter().zip(rows[j]).map(|(a, b)| a * b).sum();
            assert!((dot - if i == j { 2.0 } else { 0.0 }).abs() < 1e-5);
        }
    }
}
