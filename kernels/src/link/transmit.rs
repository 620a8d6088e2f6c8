//! The link's part of a step: the sender decides, the channel moves, and a packet is quantised.

use super::{AGES, Clock, Link, Policy, Quantiser};
use crate::math::lane::Lane;
use crate::math::random::Purpose;
use crate::program::{Builder, Condition, Parameters, Value};

/// The choices that shape a link's operations. Links with the same choices share a program, and differ in its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LinkConfig {
    /// Whether the sender acts on what it knows of the receiver, and not by a timetable.
    feedback: bool,
    clock: Clock,
    physical_layer: bool,
    loses_acknowledgements: bool,
    pub quantised: bool,
}

/// All that the link of one job reads.
pub(crate) struct LinkSetup {
    pub link: Link,
    pub quantiser: Quantiser,
    /// Whether the timetable has an attempt at each step, from step 1.
    pub due: Vec<bool>,
    /// The trigger's threshold at each age from 1.
    pub thresholds: Option<[f32; AGES]>,
    /// The steps that are not scored, and all steps.
    pub warmup_steps: usize,
    pub steps: usize,
}

/// What the sender did in a step.
pub(crate) struct Transmission<'b> {
    pub attempted: Condition<'b>,
    /// Where the trigger alone brought the attempt about.
    pub triggered: Condition<'b>,
    /// Where the packet will land before the last step.
    pub passed: Condition<'b>,
    pub payload: Vec<Value<'b>>,
}

/// The settings of a sender that acts on feedback.
struct Feedback {
    age_threshold: f32,
    /// The steps after an attempt in which no other is made.
    round_trip: f32,
    ack_per: f32,
}

impl LinkSetup {
    fn feedback(&self) -> Feedback {
        let Policy::Feedback { age_threshold, ack_delay, ack_per, .. } = self.link.policy else {
            unreachable!("only a link with feedback has a program that asks")
        };
        Feedback {
            age_threshold: age_threshold.map_or(f32::INFINITY, |age| age as f32),
            round_trip: (self.link.delay + ack_delay) as f32,
            ack_per: ack_per as f32,
        }
    }
}

impl LinkConfig {
    pub fn new(link: &Link) -> Self {
        Self {
            feedback: matches!(link.policy, Policy::Feedback { .. }),
            clock: link.channel.clock,
            physical_layer: link.phy_per > 0.0,
            loses_acknowledgements: matches!(link.policy, Policy::Feedback { ack_per, .. } if ack_per > 0.0),
            quantised: Quantiser::is_needed(link.bits),
        }
    }

    /// Adds a step of the link. `age`, and the `signal` of a trigger, are as the previous step left them.
    pub fn transmit<'b>(
        self,
        builder: &'b Builder,
        parameters: &mut Parameters<LinkSetup>,
        observation: &[Value<'b>],
        age: Value<'b>,
        signal: Option<Value<'b>>,
    ) -> Transmission<'b> {
        let zero = builder.literal(0.0);
        let never = builder.truth(false);
        let unacknowledged = builder.state(never);
        let (attempted, triggered) = if self.feedback {
            let fired = signal.map_or(never, |signal| {
                let index = (age - 1.0).max(zero);
                parameters.look_up(index, |setup| setup.thresholds.map(Vec::from).unwrap_or_default()).le(signal)
            });
            let overdue = parameters.number(builder, |setup| setup.feedback().age_threshold).le(age);
            let anyway = if self.loses_acknowledgements { overdue | unacknowledged.value } else { overdue };
            // The sender never attempts while the outcome of its last attempt is unknown.
            let wait = builder.state(zero);
            let attempted = (anyway | fired) & wait.value.le(zero);
            let round_trip = parameters.number(builder, |setup| setup.feedback().round_trip);
            wait.set(Value::select(attempted, round_trip, wait.value - 1.0));
            (attempted, attempted & !anyway)
        } else {
            let timetable =
                |setup: &LinkSetup| [&false].into_iter().chain(&setup.due).map(|&due| f32::from(due)).collect();
            (zero.lt(parameters.look_up(builder.step(), timetable)), never)
        };

        // The link's draws lie at the number of the tick of its clock.
        let (moves, tick) = match self.clock {
            Clock::Step => (builder.truth(true), builder.step()),
            Clock::Attempt => {
                let ticks = builder.state(zero);
                let tick = ticks.value + 1.0;
                ticks.set(Value::select(attempted, tick, ticks.value));
                (attempted, tick)
            }
        };
        let draw = |purpose| builder.uniform(purpose, tick, 0)[0];
        let mut lost = gilbert_channel(builder, parameters, moves, draw(Purpose::Channel));
        if self.physical_layer {
            lost =
                lost | draw(Purpose::PhysicalLayer).lt(parameters.number(builder, |setup| setup.link.phy_per as f32));
        }
        let passed = attempted & !lost;
        if self.loses_acknowledgements {
            let ack_per = parameters.number(builder, |setup| setup.feedback().ack_per);
            unacknowledged
                .set((passed & draw(Purpose::Acknowledgement).lt(ack_per)) | (!attempted & unacknowledged.value));
        }

        let last_useful_step = parameters.number(builder, |setup| setup.steps.saturating_sub(setup.link.delay) as f32);
        let payload = match self.quantised {
            true => Quantiser::quantise(builder, parameters, |setup| &setup.quantiser, observation),
            false => observation.to_vec(),
        };
        Transmission { attempted, triggered, passed: passed & builder.step().le(last_useful_step), payload }
    }
}

/// Where the channel is in its bad state after this step. It starts in its stationary law, and ticks where `moves` holds.
fn gilbert_channel<'b>(
    builder: &'b Builder,
    parameters: &mut Parameters<LinkSetup>,
    moves: Condition<'b>,
    draw: Value<'b>,
) -> Condition<'b> {
    let per = parameters.number(builder, |setup| setup.link.channel.per as f32);
    let bad = builder.state(builder.uniform(Purpose::Channel, builder.literal(0.0), 0)[0].lt(per));
    let after_good = parameters.number(builder, |setup| setup.link.channel.transitions().0 as f32);
    let after_bad = parameters.number(builder, |setup| (1.0 - setup.link.channel.transitions().1) as f32);
    // One draw is held against either chance, so a cell with more loss also loses what a cell with less does, and
    // comparisons are paired as far as can be.
    let is_bad = moves.choose(draw.lt(Value::select(bad.value, after_bad, after_good)), bad.value);
    bad.set(is_bad);
    is_bad
}
