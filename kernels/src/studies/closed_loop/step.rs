//! The step of the loop as a program: act, move the plant, send, predict, receive and score.

use std::sync::Arc;

use super::Mode;
use crate::episodes::{ActorKind, KEPT_PROGRAMS, ReferenceEpisodes};
use crate::estimator::{Estimator, mean_square_error};
use crate::link::{ErrorTarget, LinkConfig, LinkSetup, Signal, Transmission};
use crate::math::lane::Lane;
use crate::math::random::Purpose;
use crate::memo::Memo;
use crate::plant::{Dynamics, Noise, Plant, PlantState, RangeCheck, Transition};
use crate::program::{Builder, Condition, Last, Parameters, Program, Record, State, Sum, Value};

/// The choices that shape the step. Cells with the same choices share a program, and differ in its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LoopConfig {
    pub mode: Mode,
    /// What acts in episodes that are replayed.
    pub actor: ActorKind,
    pub estimator: Estimator,
    pub link: LinkConfig,
    /// The steps that a packet is under way.
    pub delay: usize,
    /// Whether packets are advanced meanwhile, so that they land up to date.
    pub forward: bool,
    /// What the trigger reads.
    pub signal: Option<Signal>,
    /// Whether errors are to be sorted by age.
    pub by_age: bool,
    /// Whether every quantity of every step is kept.
    pub trace: bool,
}

/// The program of a [`LoopConfig`], and the names of what it leaves. Sums are over an episode's measured steps.
pub(super) struct LoopProgram {
    pub program: Program,
    pub parameters: Parameters<LinkSetup>,
    pub steps: Sum,
    pub error: Sum,
    pub age: Sum,
    pub attempts: Sum,
    pub deliveries: Sum,
    pub quantisation_error: Option<Sum>,
    pub max_age: Last,
    pub alive: Last,
    pub diverged: Last,
    /// The plant's own metrics.
    pub metrics: Vec<Sum>,
    pub control: Option<ControlSums>,
    pub trigger: Option<TriggerSums>,
    pub history: Option<History>,
    pub trace: Option<Trace>,
    pub range_check: RangeCheck,
}

/// What only the closed loop has.
pub(super) struct ControlSums {
    pub cost: Option<Sum>,
    pub saturations: Sum,
    /// The distance is zero in steps that are not measured.
    pub distance: Option<(Sum, Record)>,
}

pub(super) struct TriggerSums {
    pub triggered: Sum,
    pub signal: Sum,
    pub signal_squared: Sum,
    pub age_squared: Sum,
    pub signal_times_age: Sum,
}

/// What the tables by age and the metrics of a trigger need of every step.
pub(super) struct History {
    pub age: Record,
    pub error: Option<Record>,
    pub signal: Option<Record>,
}

pub(super) struct Trace {
    pub alive: Record,
    pub input: Vec<Record>,
    pub truth: Vec<Record>,
    pub estimate: Vec<Record>,
    pub attempted: Record,
    pub delivered: Record,
    pub age: Record,
    pub distance: Option<Record>,
    pub error: Record,
}

/// The plant's part of a step.
struct PlantStep<'b> {
    input: Vec<Value<'b>>,
    saturated: Condition<'b>,
    transition: Transition<'b>,
}

/// A packet, where it `lands`.
struct Packet<'b> {
    lands: Condition<'b>,
    state: Vec<Value<'b>>,
}

impl LoopConfig {
    pub fn program(self, plant: &Arc<Plant>) -> Arc<LoopProgram> {
        static PROGRAMS: Memo<(Arc<Plant>, LoopConfig), LoopProgram> = Memo::new(KEPT_PROGRAMS);
        PROGRAMS.get_or_make((plant.clone(), self), || self.build(Dynamics { builder: &Builder::default(), plant }))
    }

    fn build(self, dynamics: Dynamics) -> LoopProgram {
        let builder = dynamics.builder;
        let mut parameters = Parameters::default();
        let zero = builder.literal(0.0);
        let start = dynamics.resumed();
        let estimate = builder.states(&start.state);
        let age = builder.state(zero);
        let signal = builder.state(zero);
        // Lanes whose episode has ended go on, uncounted.
        let alive = builder.state(builder.truth(true));
        let diverged = builder.state(builder.truth(false));
        builder.run_while(&alive);

        let PlantStep { input, saturated, transition } = self.step_plant(dynamics, &start, &State::values(&estimate));
        let range_check = RangeCheck::new(dynamics, &transition, alive.value);
        let truth = &transition.next;
        let trigger_signal = self.signal.map(|_| signal.value);
        let sent = self.link.transmit(builder, &mut parameters, truth, age.value, trigger_signal);
        let packet = self.deliver(dynamics, &sent, &input, alive.value);

        let needed = alive.value & !packet.lands;
        let prediction =
            self.estimator.predict(dynamics, &State::values(&estimate), &input, needed, self.reads_variance());
        let receive = |(&heard, &predicted)| Value::select(packet.lands, heard, predicted);
        let new_estimate: Vec<Value> = packet.state.iter().zip(&prediction.state).map(receive).collect();
        State::set_all(&estimate, &new_estimate);
        let new_age = (age.value + 1.0).masked(!packet.lands);
        age.set(new_age);

        let all_components = 0..truth.len();
        let error = mean_square_error(&new_estimate, truth, all_components.clone());
        let new_signal = match self.signal {
            None => zero,
            Some(Signal::Error(ErrorTarget::All)) => error,
            Some(Signal::Error(ErrorTarget::Position)) => {
                mean_square_error(&new_estimate, truth, dynamics.plant.position.iter().copied())
            }
            Some(Signal::Uncertainty) => {
                // U² is the model's variance, summed over the steps since the last arrival.
                let variance = builder.state(zero);
                let summed = (variance.value + prediction.variance).masked(!packet.lands);
                variance.set(summed);
                summed.sqrt()
            }
        };
        signal.set(new_signal);

        // An estimate so large that its error overflows counts as not finite, too.
        let finite = error.lt(builder.literal(f32::INFINITY));
        diverged.set(diverged.value | (alive.value & !finite));
        alive.set(alive.value & finite & !transition.ended());

        let measured = alive.value & parameters.number(builder, |setup| setup.warmup_steps as f32).lt(builder.step());
        let sum = |value: Value| builder.sum(value.masked(measured));
        let count = |condition: Condition| builder.sum((measured & condition).to_number());
        let max_age = builder.state(zero);
        max_age.set(max_age.value.max(new_age.masked(measured)));
        let quantisation_error = self.link.quantised.then(|| {
            let error = builder.delayed(mean_square_error(&sent.payload, truth, all_components), self.delay);
            builder.sum(error.masked(measured & packet.lands))
        });
        let control = (self.mode == Mode::ClosedLoop).then(|| ControlSums {
            cost: transition.cost().map(sum),
            saturations: count(saturated),
            distance: transition.distance().map(|distance| (sum(distance), builder.record(distance.masked(measured)))),
        });
        let trigger = self.signal.map(|_| TriggerSums {
            triggered: count(sent.triggered),
            signal: sum(new_signal),
            signal_squared: sum(new_signal * new_signal),
            age_squared: sum(new_age * new_age),
            signal_times_age: sum(new_signal * new_age),
        });
        let history = (self.by_age || self.signal.is_some()).then(|| History {
            age: builder.record(new_age),
            error: self.by_age.then(|| builder.record(error)),
            signal: self.signal.map(|_| builder.record(new_signal)),
        });
        let trace = self.trace.then(|| Trace {
            alive: builder.record(alive.value.to_number()),
            input: builder.records(&input),
            truth: builder.records(truth),
            estimate: builder.records(&new_estimate),
            attempted: builder.record(sent.attempted.to_number()),
            delivered: builder.record(packet.lands.to_number()),
            age: builder.record(new_age),
            distance: transition.distance().map(|distance| builder.record(distance)),
            error: builder.record(error),
        });
        LoopProgram {
            parameters,
            steps: count(builder.truth(true)),
            error: sum(error),
            age: sum(new_age),
            attempts: count(sent.attempted),
            deliveries: count(packet.lands),
            quantisation_error,
            max_age: builder.last(&max_age),
            alive: builder.last(&alive),
            diverged: builder.last(&diverged),
            metrics: transition.metrics().into_iter().map(sum).collect(),
            control,
            trigger,
            history,
            trace,
            range_check,
            program: builder.finish(),
        }
    }

    fn reads_variance(self) -> bool {
        self.signal == Some(Signal::Uncertainty)
    }

    /// Chooses the input, from the `estimate` or as the replayed episode does, and moves the plant.
    fn step_plant<'b>(self, dynamics: Dynamics<'b>, start: &PlantState<'b>, estimate: &[Value<'b>]) -> PlantStep<'b> {
        let builder = dynamics.builder;
        match self.mode {
            Mode::Tracking => {
                let replay = ReferenceEpisodes::from(start, dynamics, self.actor, Purpose::Evaluation);
                PlantStep { input: replay.input, saturated: builder.truth(false), transition: replay.transition }
            }
            Mode::ClosedLoop => {
                let noise = Noise::of_step(builder, Purpose::Evaluation);
                let state = builder.states(&start.state);
                let memory = builder.states(&start.memory);
                let command = dynamics.control(estimate, &State::values(&memory), noise);
                let transition = dynamics.step(&State::values(&state), &command.input, Some(noise));
                State::set_all(&memory, &command.memory);
                State::set_all(&state, &transition.next);
                PlantStep { input: command.input, saturated: command.saturated, transition }
            }
        }
    }

    /// The packet that lands in this step, which was sent `delay` steps ago.
    fn deliver<'b>(
        self,
        dynamics: Dynamics<'b>,
        sent: &Transmission<'b>,
        input: &[Value<'b>],
        alive: Condition<'b>,
    ) -> Packet<'b> {
        let builder = dynamics.builder;
        if !self.forward {
            let state = sent.payload.iter().map(|&value| builder.delayed(value, self.delay)).collect();
            return Packet { lands: builder.delayed(sent.passed, self.delay), state };
        }
        // A packet moves one slot along in each step, and is advanced as it does.
        let mut packet = Packet { lands: sent.passed, state: sent.payload.clone() };
        for _ in 0..self.delay {
            let lands = builder.delayed(packet.lands, 1);
            let held: Vec<Value> = packet.state.iter().map(|&value| builder.previous(value)).collect();
            let advanced = self.estimator.predict(dynamics, &held, input, alive & lands, self.reads_variance());
            packet = Packet { lands, state: advanced.state };
        }
        packet
    }
}
