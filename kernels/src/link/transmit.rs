//! One step of the link, for every [`Lane`] type: decide, move the channel, quantise, age.

use super::quantiser::{Range, quantise};
use super::{Clock, Link};
use crate::lane::{Components, Lane};

/// A link's settings, which may differ from lane to lane. `O` is an observation.
#[derive(Clone, Copy)]
pub(crate) struct LinkSettings<L: Lane, O> {
    period: L,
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
        let bins = f64::from(self.bits).exp2();
        let flag = |set: bool| f64::from(u8::from(set));
        let (step_clock, quantised) = (flag(self.channel.clock == Clock::Step), flag(self.bits < 32));
        [self.period as f64, alpha, 1.0 - beta, self.channel.per, self.phy_per, step_clock, quantised, bins - 1.0]
            .into_iter()
            .chain(ranges.iter().map(|range| range.low))
            .chain(ranges.iter().map(|range| (range.high - range.low) / bins))
            .map(|number| number as f32)
            .collect()
    }
}

impl<L: Lane, O: Components<L>> LinkSettings<L, O> {
    /// From [`Link::numbers`], each in lanes.
    #[inline(always)]
    pub fn new(numbers: &[L]) -> Self {
        let (&[period, bad_after_good, bad_after_bad, per, phy_per, step_clock, quantised, last_bin], ranges) =
            numbers.split_first_chunk().expect("the numbers of a link");
        let zero = period.constant(0.0);
        let (mut low, mut bin_width) = (O::filled(zero), O::filled(zero));
        low.as_mut().copy_from_slice(&ranges[..O::LEN]);
        bin_width.as_mut().copy_from_slice(&ranges[O::LEN..]);
        let (step_clock, quantised) = (zero.below(step_clock), zero.below(quantised));
        Self { period, bad_after_good, bad_after_bad, per, phy_per, step_clock, quantised, last_bin, low, bin_width }
    }
}

/// The uniform draws at [`LinkState::next_position`].
#[derive(Clone, Copy)]
pub(crate) struct LinkDraws<L> {
    pub channel: L,
    pub physical_layer: L,
}

/// What a step of the link did.
#[derive(Clone, Copy)]
pub(crate) struct Transmission<L: Lane, O> {
    pub attempted: L::Mask,
    pub delivered: L::Mask,
    pub payload: O,
}

/// What a link remembers between steps.
#[derive(Clone, Copy)]
pub(crate) struct LinkState<L: Lane> {
    pub bad: L::Mask,
    /// Moves of the chain so far.
    pub ticks: L,
    pub since_attempt: L,
    /// Steps since the last arrival.
    pub age: L,
}

impl<L: Lane> LinkState<L> {
    /// At age 0, with the chain in its stationary law. `draw` is the channel's at position 0.
    #[inline(always)]
    pub fn new<O>(settings: &LinkSettings<L, O>, draw: L) -> Self {
        let zero = draw.constant(0.0);
        Self { bad: draw.below(settings.per), ticks: zero, since_attempt: zero, age: zero }
    }

    /// Where the next step's draws lie in their streams: the number of the attempt, or of the step.
    #[inline(always)]
    pub fn next_position(&self) -> L {
        self.ticks + 1.0
    }

    #[inline(always)]
    pub fn step<O: Components<L>>(
        &mut self,
        settings: &LinkSettings<L, O>,
        obs: &O,
        draws: LinkDraws<L>,
    ) -> Transmission<L, O> {
        let waited = self.since_attempt + 1.0;
        let attempted = settings.period.at_most(waited);
        self.since_attempt = waited.only(!attempted);

        let moves = attempted | settings.step_clock;
        let turns_bad = draws.channel.below(L::select(self.bad, settings.bad_after_bad, settings.bad_after_good));
        self.bad = (moves & turns_bad) | (!moves & self.bad);
        self.ticks = L::select(moves, self.next_position(), self.ticks);

        let delivered = attempted & !(self.bad | draws.physical_layer.below(settings.phy_per));
        self.age = (self.age + 1.0).only(!delivered);

        let mut payload = *obs;
        for (i, value) in payload.as_mut().iter_mut().enumerate() {
            let coarse = quantise(*value, settings.low.as_ref()[i], settings.bin_width.as_ref()[i], settings.last_bin);
            *value = L::select(settings.quantised, coarse, *value);
        }
        Transmission { attempted, delivered, payload }
    }
}
