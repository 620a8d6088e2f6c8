//! The sender's half of a step, for every [`Lane`] type: decide, move the channel, quantise.
//!
//! Every policy is the same rule with other numbers: attempt if the timetable says so, or the age has reached its
//! threshold, or the trigger has fired.

use super::quantiser::{Range, last_bin, quantise};
use super::{Clock, Link, Policy};
use crate::lane::{Components, Lane};

/// A link's settings, which may differ from lane to lane. `O` is an observation.
#[derive(Clone, Copy)]
pub(crate) struct LinkSettings<L: Lane, O> {
    age_threshold: L,
    /// The steps after an attempt in which no other is made.
    round_trip: L,
    ack_per: L,
    /// The chance of the bad state after a good one, and after a bad one. One draw is held against either, so a
    /// cell with more loss also loses what a cell with less does, and comparisons are paired as far as can be.
    bad_after_good: L,
    bad_after_bad: L,
    per: L,
    phy_per: L,
    step_clock: L::Mask,
    quantised: L::Mask,
    last_bin: L,
    low: O,
    bin_width: O,
}

impl Link {
    /// The numbers that [`LinkSettings::new`] takes, for one lane.
    pub(crate) fn numbers(&self, ranges: &[Range]) -> Vec<f32> {
        let (alpha, beta) = self.channel.transitions();
        let sender = match self.policy {
            Policy::Timetable(_) => [f64::INFINITY, 0.0, 0.0],
            Policy::Feedback { age_threshold, ack_delay, ack_per, .. } => {
                [age_threshold.map_or(f64::INFINITY, |age| age as f64), (self.delay + ack_delay) as f64, ack_per]
            }
        };
        let flags = [self.channel.clock == Clock::Step, self.bits < 32].map(|set| f32::from(u8::from(set)));
        (sender.into_iter().chain([alpha, 1.0 - beta, self.channel.per, self.phy_per]).map(|number| number as f32))
            .chain(flags)
            .chain([last_bin(self.bits)])
            .chain(ranges.iter().map(|range| range.low as f32))
            .chain(ranges.iter().map(|range| range.bin_width(self.bits)))
            .collect()
    }
}

impl<L: Lane, O: Components<L>> LinkSettings<L, O> {
    /// From [`Link::numbers`], each in lanes.
    #[inline(always)]
    pub fn new(numbers: &[L]) -> Self {
        let [age_threshold, round_trip, ack_per, bad_after_good, bad_after_bad, per, phy_per] =
            Components::first_of(numbers);
        let [step_clock, quantised, last_bin] = Components::first_of(&numbers[7..]);
        let zero = per.constant(0.0);
        Self {
            age_threshold,
            round_trip,
            ack_per,
            bad_after_good,
            bad_after_bad,
            per,
            phy_per,
            step_clock: zero.below(step_clock),
            quantised: zero.below(quantised),
            last_bin,
            low: O::first_of(&numbers[10..]),
            bin_width: O::first_of(&numbers[10 + O::LEN..]),
        }
    }
}

/// The uniform draws at [`Sender::next_position`].
#[derive(Clone, Copy)]
pub(crate) struct LinkDraws<L> {
    pub channel: L,
    pub physical_layer: L,
    pub acknowledgement: L,
}

/// What the sender did in a step.
#[derive(Clone, Copy)]
pub(crate) struct Transmission<L: Lane, O> {
    pub attempted: L::Mask,
    /// Where the trigger alone brought the attempt about.
    pub triggered: L::Mask,
    /// Where the packet will land.
    pub passed: L::Mask,
    pub payload: O,
}

/// What the sender and the channel remember between steps.
#[derive(Clone, Copy)]
pub(crate) struct Sender<L: Lane> {
    pub bad: L::Mask,
    /// Where the last success went unacknowledged.
    pub repeats: L::Mask,
    /// Moves of the chain so far.
    pub ticks: L,
    /// Steps until the outcome of the last attempt is known.
    pub waits: L,
}

impl<L: Lane> Sender<L> {
    /// With the chain in its stationary law. `draw` is the channel's at position 0.
    #[inline(always)]
    pub fn new<O>(settings: &LinkSettings<L, O>, draw: L) -> Self {
        let zero = draw.constant(0.0);
        Self { bad: draw.below(settings.per), repeats: zero.everywhere(false), ticks: zero, waits: zero }
    }

    /// Where the next step's draws lie in their streams: the number of the attempt, or of the step.
    #[inline(always)]
    pub fn next_position(&self) -> L {
        self.ticks + 1.0
    }

    /// `age` and `fired` are as the previous step left them.
    #[inline(always)]
    pub fn step<O: Components<L>>(
        &mut self,
        settings: &LinkSettings<L, O>,
        obs: &O,
        age: L,
        [due, fired]: [L::Mask; 2],
        draws: LinkDraws<L>,
    ) -> Transmission<L, O> {
        let anyway = due | self.repeats | settings.age_threshold.at_most(age);
        let attempted = (anyway | fired) & self.waits.at_most(age.constant(0.0));
        self.waits = L::select(attempted, settings.round_trip, self.waits + -1.0);

        let moves = attempted | settings.step_clock;
        let turns_bad = draws.channel.below(L::select(self.bad, settings.bad_after_bad, settings.bad_after_good));
        self.bad = (moves & turns_bad) | (!moves & self.bad);
        self.ticks = L::select(moves, self.next_position(), self.ticks);

        let passed = attempted & !(self.bad | draws.physical_layer.below(settings.phy_per));
        self.repeats = (passed & draws.acknowledgement.below(settings.ack_per)) | (!attempted & self.repeats);

        let mut payload = *obs;
        for (i, value) in payload.as_mut().iter_mut().enumerate() {
            let coarse = quantise(*value, settings.low.as_ref()[i], settings.bin_width.as_ref()[i], settings.last_bin);
            *value = L::select(settings.quantised, coarse, *value);
        }
        Transmission { attempted, triggered: attempted & !anyway, passed, payload }
    }
}
