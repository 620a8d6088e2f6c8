//! Proximal policy optimisation (Schulman et al., 2017) in one environment, whose episodes run on from one roll-out
//! into the next.

use std::time::Instant;

use super::{Agent, AgentCheckpoint, AgentCheckpoints, Ppo, network};
use crate::Error;
use crate::backend::Stop;
use crate::backend::cpu::{Backpropagation, Cpu};
use crate::episodes::{ActorKind, Returns, SingleSteps};
use crate::math::random::{Purpose, Stream};
use crate::math::stats;
use crate::network::{Adam, AdamState, StepSize};

const ROLL_OUT: usize = 128;
pub(super) const EPOCHS: usize = 4;
const TIME_LIMIT: usize = 500;
const LEARNING_RATE: f64 = 3e-4;
const MINIBATCH: usize = 32;
const OPTIMIZER: Adam = Adam { grad_clip: 0.5, weight_decay: 0.0, epsilon: 1e-5 };
const DISCOUNT: f64 = 0.99;
const GAE_LAMBDA: f64 = 0.95;
const RATIO_CLIP: f32 = 0.2;
const VALUE_WEIGHT: f32 = 0.5;
const ENTROPY_WEIGHT: f32 = 0.01;
/// The agent is evaluated this often at the end, on this many episodes each time, and this many roll-outs apart.
const EVALUATIONS: usize = 5;
const EVALUATION_EPISODES: usize = 5;
const EVALUATION_SPACING: usize = 10;

/// One step of a roll-out.
#[derive(Clone, Debug, Default)]
struct Sample {
    obs: Vec<f32>,
    action: usize,
    reward: f64,
    log_chance: f32,
    value: f32,
    /// If the episode ends here: the value of what would have followed. That is zero after a fall, but not at the
    /// time limit, of which the observation shows nothing.
    ending: Option<f32>,
    advantage: f32,
    target: f32,
}

/// The agent's network in training.
struct PolicyNetwork(Backpropagation);

/// What the network says of one observation.
struct Answer {
    /// Of the two actions.
    log_chances: [f32; 2],
    value: f32,
}

impl PolicyNetwork {
    fn new(host: Cpu, ppo: &Ppo, state: &AdamState<Vec<f32>>) -> Self {
        Self(Backpropagation::new(host.0, ppo.network(), state, MINIBATCH))
    }

    /// The answer in a row of the last pass.
    fn answer(&self, row: usize) -> Answer {
        let out = self.0.output(row);
        let lead = out[0] - out[1];
        let rest = libm::log1pf(libm::expf(-lead.abs()));
        Answer { log_chances: [lead.min(0.0) - rest, (-lead).min(0.0) - rest], value: out[2] }
    }

    fn ask(&mut self, obs: &[f32]) -> Answer {
        self.0.set_inputs(0, obs);
        self.0.forward(1);
        self.answer(0)
    }

    /// The gradient of mean(−min(r A, clip(r) A) + 0.5 · ½ (value − target)² − 0.01 entropy).
    fn gradient(&mut self, batch: &[&Sample]) {
        batch.iter().enumerate().for_each(|(row, sample)| self.0.set_inputs(row, &sample.obs));
        self.0.forward(batch.len());
        for (row, sample) in batch.iter().enumerate() {
            let Answer { log_chances: logs, value } = self.answer(row);
            let first = libm::expf(logs[0]);
            let ratio = libm::expf(logs[sample.action] - sample.log_chance);
            let clipped = if sample.advantage > 0.0 { ratio > 1.0 + RATIO_CLIP } else { ratio < 1.0 - RATIO_CLIP };
            let pull = if clipped { 0.0 } else { ratio * sample.advantage * (1.0 - sample.action as f32 - first) };
            let at_first = ENTROPY_WEIGHT * first * (1.0 - first) * (logs[0] - logs[1]) - pull;
            let gradient = [at_first, -at_first, VALUE_WEIGHT * (value - sample.target)];
            self.0.output_gradient(row)[..3].copy_from_slice(&gradient.map(|slope| slope / batch.len() as f32));
        }
        self.0.backward(batch.len(), false);
    }

    fn agent(&self, ppo: &Ppo, late_return: Option<f64>) -> Agent {
        Agent { network: ppo.network(), parameters: self.0.state().parameters.into(), late_return }
    }
}

/// The one environment, and the episode that is under way in it.
struct Environment<'a> {
    plant: SingleSteps<'a>,
    episode: u32,
    steps: usize,
    obs: Vec<f32>,
}

impl Environment<'_> {
    /// Takes one step, and starts the next episode if that ended this one.
    fn step(&mut self, policy: &mut PolicyNetwork, draw: f32) -> Sample {
        let Answer { log_chances, value } = policy.ask(&self.obs);
        let action = usize::from(draw >= libm::expf(log_chances[0]));
        self.steps += 1;
        let step = self.plant.step(self.episode, self.steps, &self.obs, &[1.0 - action as f32, action as f32]);
        let reward = self.plant.reward(&step);
        let ending =
            if step.ended { Some(0.0) } else { (self.steps == TIME_LIMIT).then(|| policy.ask(&step.next).value) };
        let obs = std::mem::replace(&mut self.obs, step.next);
        if ending.is_some() {
            self.episode += 1;
            self.steps = 0;
            self.obs = self.plant.start(self.episode);
        }
        Sample { obs, action, reward, log_chance: log_chances[action], value, ending, ..Sample::default() }
    }
}

/// Generalised advantage estimation. Advantages are then standardised.
fn estimate_advantages(samples: &mut [Sample], last_value: f32) {
    let mut advantages = vec![0.0; samples.len()];
    let mut advantage = 0.0;
    let mut next_value = last_value;
    for (sample, kept) in samples.iter_mut().zip(&mut advantages).rev() {
        let (following, carried) = sample.ending.map_or((next_value, advantage), |value| (value, 0.0));
        advantage =
            sample.reward + DISCOUNT * f64::from(following) - f64::from(sample.value) + DISCOUNT * GAE_LAMBDA * carried;
        *kept = advantage;
        sample.target = advantage as f32 + sample.value;
        next_value = sample.value;
    }
    let mean = stats::mean(&advantages);
    let deviation = stats::deviation(&advantages);
    for (sample, advantage) in samples.iter_mut().zip(advantages) {
        sample.advantage = ((advantage - mean) / (deviation + 1e-8)) as f32;
    }
}

pub(super) fn train(host: Cpu, ppo: &Ppo, stop: Stop, checkpoints: AgentCheckpoints) -> Result<Agent, Error> {
    let stream = |purpose| Stream { seed: ppo.seed, purpose };
    let layout = ppo.network().layout;
    let mut plant = SingleSteps::new(host, &ppo.env, stream(Purpose::AgentStarts));
    let start = checkpoints.resume.unwrap_or_else(|| AgentCheckpoint {
        state: AdamState::initial(network::initial_parameters(&layout, ppo.seed)),
        layout: layout.clone(),
        roll_outs: 0,
        episode: 0,
        episode_steps: 0,
        obs: plant.start(0),
        returns: Vec::new(),
    });
    let mut policy = PolicyNetwork::new(host, ppo, &start.state);
    let mut environment = Environment { plant, episode: start.episode, steps: start.episode_steps, obs: start.obs };
    let mut returns = start.returns;
    let mut saved_at = Instant::now();
    let roll_outs = ppo.steps.div_ceil(ROLL_OUT);
    for roll_out in start.roll_outs..roll_outs {
        let going_on = stop.check();
        if roll_out > start.roll_outs && (going_on.is_err() || saved_at.elapsed() >= checkpoints.every) {
            (checkpoints.save)(&AgentCheckpoint {
                layout: layout.clone(),
                state: policy.0.state(),
                roll_outs: roll_out,
                episode: environment.episode,
                episode_steps: environment.steps,
                obs: environment.obs.clone(),
                returns: returns.clone(),
            });
            saved_at = Instant::now();
        }
        going_on?;
        let draws = (0..).flat_map(|position| stream(Purpose::AgentActions).uniform_at(roll_out as u32, position));
        let mut samples: Vec<Sample> = draws.take(ROLL_OUT).map(|draw| environment.step(&mut policy, draw)).collect();
        estimate_advantages(&mut samples, policy.ask(&environment.obs).value);

        let mut updates = (roll_out * EPOCHS * (ROLL_OUT / MINIBATCH)) as f64;
        let learning_rate = LEARNING_RATE * (1.0 - roll_out as f64 / roll_outs as f64);
        for epoch in 0..EPOCHS {
            let order = stream(Purpose::AgentShuffle).shuffled((roll_out * EPOCHS + epoch) as u32, ROLL_OUT);
            for rows in order.as_chunks::<MINIBATCH>().0 {
                policy.gradient(&rows.map(|row| &samples[row as usize]));
                updates += 1.0;
                policy.0.update(&OPTIMIZER, StepSize::new(learning_rate, updates));
            }
        }

        let left = roll_outs - 1 - roll_out;
        if left < EVALUATIONS * EVALUATION_SPACING && left.is_multiple_of(EVALUATION_SPACING) {
            let actor = policy.agent(ppo, None).actor(ActorKind::GreedyAgent);
            let episodes = stream(Purpose::AgentEvaluation);
            // A stop is heeded between roll-outs, where it leaves a checkpoint.
            let evaluation =
                Returns::new(host, &ppo.env, &actor, episodes, EVALUATION_EPISODES, TIME_LIMIT, Stop::never())?;
            returns.extend(evaluation.returns);
        }
    }
    Ok(policy.agent(ppo, stats::finite(stats::mean(&returns))))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;
    use crate::{Activation, Env, InstructionSet};

    fn cartpole(activation: Activation) -> Ppo {
        Ppo { env: Env::built_in("cartpole"), seed: 3, steps: 25 * ROLL_OUT, activation }
    }

    #[test]
    fn advantages_stop_at_a_fall_and_bootstrap_through_the_time_limit() {
        let sample = |value, ending| Sample { value, ending, reward: 1.0, ..Sample::default() };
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
            let mut x = crate::tests::reference::widen(&sample.obs);
            for (i, layer) in cartpole(activation).network().layout.layers.iter().enumerate() {
                x = crate::tests::reference::linear(layer, parameters, &x);
                for value in x.iter_mut().filter(|_| i < 2) {
                    *value = if activation == Activation::Relu { value.max(0.0) } else { value.tanh() };
                }
            }
            let chances = [x[0], x[1]].map(|logit| logit.exp() / (x[0].exp() + x[1].exp()));
            let ratio = chances[sample.action] / f64::from(sample.log_chance).exp();
            let advantage = f64::from(sample.advantage);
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
        let draw = |episode, position| stream.uniform_at(episode, position).map(|u| 2.0 * u - 1.0);
        let sample = |i: u32| {
            let [a, b, c, _] = draw(1, i);
            Sample {
                obs: draw(0, i).to_vec(),
                action: i as usize % 2,
                log_chance: -0.7 + 0.4 * a,
                advantage: b,
                target: c,
                ..Sample::default()
            }
        };
        let batch: Vec<Sample> = (0..20).map(sample).collect();
        let mut parameters = network::initial_parameters(&cartpole(Activation::Relu).network().layout, 4);
        parameters.iter_mut().zip(0..).for_each(|(value, i)| *value += 0.05 * draw(2, i)[0]);
        for activation in [Activation::Relu, Activation::Tanh] {
            let host = Cpu(InstructionSet::best());
            let mut policy = PolicyNetwork::new(host, &cartpole(activation), &AdamState::initial(parameters.clone()));
            policy.gradient(&batch.iter().collect::<Vec<_>>());
            policy.0.update(&Adam { grad_clip: 1e9, ..OPTIMIZER }, StepSize { rate: 0.0, debias: 1.0 });
            let means = policy.0.state().mean;
            for i in (0..parameters.len()).step_by(23).chain(parameters.len() - 3..parameters.len()) {
                let slope =
                    crate::tests::reference::slope(&parameters, i, 1e-6, |moved| loss(moved, activation, &batch));
                assert!((10.0 * f64::from(means[i]) - slope).abs() < 1e-6, "{activation:?} {i}: {} {slope}", means[i]);
            }
        }
    }

    #[test]
    fn a_training_that_is_stopped_again_and_again_gives_the_same_agent() {
        let ppo = cartpole(Activation::Tanh);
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
            let resume = saved.take().map(|bytes| AgentCheckpoint::from_bytes(&ppo, &bytes).unwrap());
            let checkpoints = AgentCheckpoints { resume, every: std::time::Duration::ZERO, save: &save };
            match Agent::train(&ppo, set, Stop(&stop), checkpoints) {
                Ok(agent) => break agent,
                Err(_) => stops += 1,
            }
        };
        let whole = Agent::train(&ppo, set, Stop::never(), AgentCheckpoints::none()).unwrap();
        assert_eq!(stops, 12, "each call learns from two roll-outs");
        assert!(resumed.to_safetensors() == whole.to_safetensors());
    }

    #[test]
    fn the_first_weights_are_orthogonal() {
        let layout = cartpole(Activation::Relu).network().layout;
        let parameters = network::initial_parameters(&layout, 0);
        let layer = layout.layers[1];
        let rows: Vec<&[f32]> = parameters[layer.weights()].chunks(layer.inputs).collect();
        for (i, j) in [(0, 0), (0, 1), (17, 63), (63, 63)] {
            let dot: f32 = rows[i].iter().zip(rows[j]).map(|(a, b)| a * b).sum();
            assert!((dot - if i == j { 2.0 } else { 0.0 }).abs() < 1e-5);
        }
    }
}
