//! One step of link and estimator, for every [`Lane`] type, every policy and both studies.
//!
//! A step has two halves. Between them the back end runs the model, because only it knows how to feed a network
//! well: packed rows on the CPU, whole tensors under torch.

use crate::lane::{Lane, mean_square_error};
use crate::link::{LinkDraws, LinkSettings, Sender, Transmission};
use crate::plant::Plant;
use crate::rollout::Estimator;
use crate::trigger::{AGES, ErrorTarget, Signal};

/// The number of quantities in [`Score::sums`].
pub(crate) const SUMS: usize = 13;

/// What is the same in all lanes, and so may be branched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wiring {
    pub estimator: Estimator,
    /// The length of the queue of packets under way: the delay.
    pub slots: usize,
    /// Whether those are advanced at every step, so that they land up to date.
    pub forward: bool,
    /// The last step whose packet lands before the end.
    pub last_useful_step: usize,
    /// What the trigger reads.
    pub signal: Option<Signal>,
    /// Whether errors are to be sorted by age.
    pub by_age: bool,
}

impl Wiring {
    /// The estimates that are advanced at each step: the receiver's, then those in the queue.
    pub fn beliefs(&self) -> usize {
        1 + if self.forward { self.slots } else { 0 }
    }

    /// How many of [`Score::sums`] matter.
    pub fn sums(&self) -> usize {
        if self.signal.is_some() { SUMS } else { 8 }
    }

    /// Whether [`Score::history`] matters.
    pub fn keeps_history(&self) -> bool {
        self.by_age || self.signal.is_some()
    }
}

/// What moves the truth in a step.
#[derive(Clone, Copy)]
pub(crate) enum World<'a, P: Plant, L: Lane> {
    /// The controller, from the estimate, and these standard normal draws.
    Steered(&'a P::Constants<L>, [L; 2]),
    /// A recorded action and observation, and where the recording goes on after them.
    Replayed(P::Action<L>, P::Obs<L>, L::Mask),
}

/// What the link is given in a step.
pub(crate) struct Inputs<L: Lane> {
    /// The link's step, from 1.
    pub step: usize,
    pub draws: LinkDraws<L>,
    /// Where the timetable has an attempt.
    pub due: L::Mask,
    /// If there is a trigger: its threshold at [`Flight::threshold_position`].
    pub threshold: Option<L>,
}

/// A packet that is sent, or the lack of one.
#[derive(Clone, Copy)]
pub(crate) struct Packet<P: Plant, L: Lane> {
    pub lands: L::Mask,
    pub obs: P::Obs<L>,
    pub quantisation_error: L,
}

/// Episodes on the link.
pub(crate) struct Flight<P: Plant, L: Lane> {
    pub wiring: Wiring,
    pub truth: P::Obs<L>,
    pub estimate: P::Obs<L>,
    pub memory: P::Memory<L>,
    pub sender: Sender<L>,
    /// The packet of step t lies in slot t mod delay.
    pub queue: Vec<Packet<P, L>>,
    /// Steps since the last arrival.
    pub age: L,
    /// U²: the model's variance, summed over those steps.
    pub variance: L,
    pub signal: L,
    /// Lanes whose episode has ended go on, uncounted.
    pub alive: L::Mask,
    pub diverged: L::Mask,
}

/// A step that still lacks the model's part.
pub(crate) struct Pending<P: Plant, L: Lane> {
    pub action: P::Action<L>,
    saturated: L::Mask,
    goes_on: L::Mask,
    attempted: L::Mask,
    triggered: L::Mask,
    sent: Packet<P, L>,
    /// Where the packet that lands now lies, if there is a queue.
    slot: Option<usize>,
    landed: L::Mask,
}

/// What a step adds to the statistics: zero in the lanes whose episode had ended before it.
pub(crate) struct Score<L> {
    counted: L,
    pub distance: L,
    pub error: L,
    pub age: L,
    pub attempted: L,
    pub delivered: L,
    saturated: L,
    quantisation_error: L,
    triggered: L,
    signal: L,
}

impl<L: Lane> Score<L> {
    /// Calls `add` with what is summed over an episode, in the order that [`super::EpisodeTally::new`] reads.
    #[inline(always)]
    pub fn sums(&self, wiring: &Wiring, mut add: impl FnMut(usize, L)) {
        let Self {
            counted,
            distance,
            error,
            age,
            attempted,
            delivered,
            saturated,
            quantisation_error,
            triggered,
            signal,
        } = *self;
        let always = [counted, distance, error, age, attempted, delivered, saturated, quantisation_error];
        for (i, &term) in always.iter().enumerate() {
            add(i, term);
        }
        if wiring.sums() > always.len() {
            for (i, &term) in [triggered, signal, signal * signal, age * age, signal * age].iter().enumerate() {
                add(always.len() + i, term);
            }
        }
    }

    /// What [`super::EpisodeTally::book_history`] reads of every step.
    #[inline(always)]
    pub fn history(&self) -> [L; 3] {
        [self.age, self.error, self.signal]
    }
}

impl<P: Plant, L: Lane> Flight<P, L> {
    /// Starts from an exact estimate.
    #[inline(always)]
    pub fn new(wiring: Wiring, truth: P::Obs<L>, memory: P::Memory<L>, sender: Sender<L>, alive: L::Mask) -> Self {
        let (zero, nowhere) = (sender.ticks.constant(0.0), sender.ticks.everywhere(false));
        let queue = vec![Packet { lands: nowhere, obs: truth, quantisation_error: zero }; wiring.slots];
        Self {
            wiring,
            truth,
            estimate: truth,
            memory,
            sender,
            queue,
            age: zero,
            variance: zero,
            signal: zero,
            alive,
            diverged: nowhere,
        }
    }

    /// The place in the trigger's table that the next step reads.
    #[inline(always)]
    pub fn threshold_position(&self) -> L {
        (self.age + -1.0).max(self.age.constant(0.0)).min(self.age.constant((AGES - 1) as f32))
    }

    /// Acts, moves the truth and sends. The estimators that need no model also advance their beliefs.
    #[inline(always)]
    pub fn act(
        &mut self,
        world: World<P, L>,
        settings: &LinkSettings<L, P::Obs<L>>,
        inputs: Inputs<L>,
    ) -> Pending<P, L> {
        let nowhere = self.age.everywhere(false);
        let (action, saturated, goes_on) = match world {
            World::Steered(constants, wind) => {
                let (action, saturated) = P::control(constants, &self.estimate, &mut self.memory);
                self.truth = P::noisy_step(constants, &self.truth, &action, wind);
                (action, saturated, !P::ended(&self.truth))
            }
            World::Replayed(action, obs, goes_on) => {
                self.truth = obs;
                (action, nowhere, goes_on)
            }
        };

        let fired = if let Some(threshold) = inputs.threshold { threshold.at_most(self.signal) } else { nowhere };
        let Transmission { attempted, triggered, passed, payload } =
            self.sender.step(settings, &self.truth, self.age, [inputs.due, fired], inputs.draws);
        let sent = Packet {
            lands: if inputs.step <= self.wiring.last_useful_step { passed } else { nowhere },
            obs: payload,
            quantisation_error: mean_square_error(payload.as_ref(), self.truth.as_ref()),
        };
        let slot = inputs.step.checked_rem(self.wiring.slots);
        let landed = if let Some(slot) = slot { self.queue[slot].lands } else { sent.lands };
        let pending = Pending { action, saturated, goes_on, attempted, triggered, sent, slot, landed };

        if self.wiring.estimator == Estimator::Physics {
            for index in 0..self.wiring.beliefs() {
                let (belief, _) = self.belief(index, &pending);
                *belief = P::predict(belief, &action);
            }
        }
        pending
    }

    /// One of [`Wiring::beliefs`], and the lanes in which it has to be advanced. What the others hold is of no account.
    #[inline(always)]
    pub fn belief(&mut self, index: usize, pending: &Pending<P, L>) -> (&mut P::Obs<L>, L::Mask) {
        match index.checked_sub(1) {
            None => (&mut self.estimate, self.alive & !pending.landed),
            Some(slot) => {
                let packet = &mut self.queue[slot];
                (&mut packet.obs, self.alive & packet.lands)
            }
        }
    }

    /// Takes the packet where one has landed, and scores the step. `variance` is that of the model's step.
    #[inline(always)]
    pub fn settle(&mut self, pending: &Pending<P, L>, variance: L) -> Score<L> {
        let packet = match pending.slot {
            Some(slot) => std::mem::replace(&mut self.queue[slot], pending.sent),
            None => pending.sent,
        };
        for (estimate, &heard) in self.estimate.as_mut().iter_mut().zip(packet.obs.as_ref()) {
            *estimate = L::select(packet.lands, heard, *estimate);
        }
        self.age = (self.age + 1.0).only(!packet.lands);

        let (estimate, truth) = (self.estimate.as_ref(), self.truth.as_ref());
        let error = mean_square_error(estimate, truth);
        match self.wiring.signal {
            Some(Signal::Uncertainty) => {
                self.variance = (self.variance + variance).only(!packet.lands);
                self.signal = self.variance.sqrt();
            }
            Some(Signal::Error(ErrorTarget::All)) => self.signal = error,
            Some(Signal::Error(ErrorTarget::Position)) => {
                self.signal = mean_square_error(&estimate[..P::FACTS.position], truth)
            }
            None => {}
        }

        // An estimate so large that its error overflows counts as not finite, too.
        let finite = error.below(error.constant(f32::INFINITY));
        let counted = self.alive;
        self.diverged = self.diverged | (counted & !finite);
        self.alive = counted & finite & pending.goes_on;

        let (one, arrived) = (error.constant(1.0), counted & packet.lands);
        Score {
            counted: one.only(counted),
            distance: P::distance(&self.truth).only(counted),
            error: error.only(counted),
            age: self.age.only(counted),
            attempted: one.only(counted & pending.attempted),
            delivered: one.only(arrived),
            saturated: one.only(counted & pending.saturated),
            quantisation_error: packet.quantisation_error.only(arrived),
            triggered: one.only(counted & pending.triggered),
            signal: self.signal.only(counted),
        }
    }
}
