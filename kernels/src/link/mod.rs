//! The link from the plant to the receiver: when it attempts, what it loses, and how coarse and late a packet is.

mod age;
mod channel;
mod physical;
mod quantiser;
mod timetable;
mod transmit;
mod trigger;

pub use age::Stationary;
pub use channel::{Channel, Clock};
pub use physical::PhysicalLayer;
pub(crate) use quantiser::{Quantiser, Range};
pub use timetable::Timetable;
pub(crate) use transmit::{LinkConfig, LinkSetup, Transmission};
pub(crate) use trigger::{AGES, Signal};
pub use trigger::{ErrorTarget, Trigger};

/// When the sender attempts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    /// At times fixed in advance.
    Timetable(Timetable),
    /// When what it knows of the receiver calls for it. It never attempts while an outcome is unknown.
    Feedback {
        /// It attempts once the age has reached this.
        age_threshold: Option<usize>,
        /// It also attempts when this fires.
        trigger: Option<Trigger>,
        /// Steps from a packet's landing time until the sender knows the outcome.
        ack_delay: usize,
        /// The chance that a success goes unacknowledged, so that the sender repeats at its next chance.
        ack_per: f64,
    },
}

impl Policy {
    /// An attempt at every multiple of `period`.
    pub const fn periodic(period: usize) -> Self {
        Self::Timetable(Timetable::Periodic { period, phase: 0, jitter: 0, draw: 0 })
    }

    pub(crate) fn trigger(&self) -> Option<Trigger> {
        if let Self::Feedback { trigger, .. } = self { *trigger } else { None }
    }
}

/// What the receiver does with a late packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DelayMode {
    /// It advances it through the estimator, with the actions applied since.
    Forward,
    /// It adopts it as it is.
    Naive,
}

/// The settings of a link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// When it attempts.
    pub policy: Policy,
    /// The burst channel.
    pub channel: Channel,
    /// The chance that the physical layer loses a packet that the channel lets through.
    pub phy_per: f64,
    /// Bits a component, from 1 to 32; 32 is exact.
    pub bits: u32,
    /// Steps from sending to landing.
    pub delay: usize,
    /// What becomes of a late packet.
    pub delay_mode: DelayMode,
}

impl Link {
    /// Every observation arrives, exactly and at once.
    pub const PERFECT: Self = Self {
        policy: Policy::periodic(1),
        channel: Channel { per: 0.0, burst_len: 0.0, clock: Clock::Attempt },
        phy_per: 0.0,
        bits: 32,
        delay: 0,
        delay_mode: DelayMode::Forward,
    };

    /// Why no such link exists, if none does.
    pub fn infeasible(&self) -> Option<String> {
        let timetable = if let Policy::Timetable(timetable) = self.policy { timetable.infeasible() } else { None };
        self.channel.infeasible().or(timetable)
    }

    /// The slots that one packet spreads over: its period, or 1 under the policies that have none.
    pub fn slots(&self) -> usize {
        if let Policy::Timetable(timetable) = self.policy { timetable.period() } else { 1 }
    }

    /// The chance that an attempt succeeds, in the long run of a timetable.
    fn success(&self) -> f64 {
        (1.0 - self.channel.per) * (1.0 - self.phy_per)
    }

    /// Attempts a step in the long run, where there is a closed form.
    pub fn attempt_rate(&self) -> Option<f64> {
        match self.policy {
            Policy::Timetable(timetable) => Some(1.0 / timetable.period() as f64),
            Policy::Feedback { .. } => {
                let (first, retry) = self.gaps()?;
                Some(1.0 / (self.success() * first + (1.0 - self.success()) * retry))
            }
        }
    }

    /// The period, not always whole, at which a timetable makes as many attempts.
    pub fn equivalent_period(&self) -> Option<f64> {
        self.attempt_rate().map(f64::recip)
    }

    /// The stationary age over that of the equivalent period T, which under independent losses is T q/s + (T − 1)/2.
    pub fn age_ratio(&self) -> Option<f64> {
        let period = self.equivalent_period()?;
        let success = self.success();
        let periodic = period * (1.0 - success) / success + (period - 1.0) / 2.0;
        crate::math::stats::finite(self.stationary()?.mean / periodic).filter(|_| self.channel.independent())
    }

    /// Arrivals a step in the long run, where there is a closed form.
    pub fn delivery_rate(&self) -> Option<f64> {
        Some(self.attempt_rate()? * self.success())
    }
}
