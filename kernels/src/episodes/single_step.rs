//! A plant, one step of one episode at a time, for callers that choose each state and input themselves.

use crate::backend::cpu::{Cpu, Evaluator};
use crate::math::random::Stream;
use crate::plant::{Dynamics, Env, Noise};
use crate::program::{Builder, Elementwise, Input};

pub(crate) struct SingleSteps<'a> {
    env: &'a Env,
    start: Evaluator,
    step: Evaluator,
}

pub(crate) struct SingleStep {
    pub next: Vec<f32>,
    pub ended: bool,
    /// The size of the step's noise.
    pub noise_level: f32,
    reward_operands: Vec<f32>,
}

impl<'a> SingleSteps<'a> {
    /// With the draws of `stream`.
    pub fn new(host: Cpu, env: &'a Env, stream: Stream) -> Self {
        let Stream { seed, purpose } = stream;
        // The first input of each function is the position of its draws.
        let for_start = Builder::default();
        let noise = Noise { purpose, position: for_start.input(Input::Feed(0)) };
        let start =
            Elementwise::of(&for_start, &Dynamics { builder: &for_start, plant: &env.plant }.start(noise).state);

        let for_step = Builder::default();
        let inputs = for_step.inputs(Input::Feed, 0..1 + env.states() + env.inputs());
        let (state, input) = inputs[1..].split_at(env.states());
        let noise = Noise { purpose, position: inputs[0] };
        let dynamics = Dynamics { builder: &for_step, plant: &env.plant };
        let transition = dynamics.step(state, &dynamics.limited(input), Some(noise));
        let facts = vec![transition.ended().to_number(), transition.noise_level()];
        let step = Elementwise::of(&for_step, &[facts, transition.next.clone(), transition.reward_operands()].concat());
        let evaluator = |function| Evaluator::new(host.0, function, &env.constants(), seed);
        Self { env, start: evaluator(&start), step: evaluator(&step) }
    }

    pub fn start(&mut self, episode: u32) -> Vec<f32> {
        self.start.evaluate(episode, [0.0]).collect()
    }

    /// A step with the draws that `episode` has at `position`. The input is held within its limits.
    pub fn step(&mut self, episode: u32, position: usize, state: &[f32], input: &[f32]) -> SingleStep {
        let mut outputs =
            self.step.evaluate(episode, [position as f32].into_iter().chain(state.iter().chain(input).copied()));
        SingleStep {
            ended: outputs.next() == Some(1.0),
            noise_level: outputs.next().unwrap_or_default(),
            next: outputs.by_ref().take(state.len()).collect(),
            reward_operands: outputs.collect(),
        }
    }

    pub fn reward(&self, step: &SingleStep) -> f64 {
        self.env.rewards(1, &step.reward_operands.chunks(1).collect::<Vec<_>>())[0]
    }
}
