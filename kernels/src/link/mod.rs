//! The link from the plant to the receiver: when it attempts, what it loses and how coarse a packet is.

mod age;
mod channel;
mod quantiser;
mod transmit;

pub use age::StationaryAge;
pub use channel::{Channel, Clock};
pub(crate) use quantiser::Range;
pub(crate) use transmit::{LinkDraws, LinkSettings, LinkState, Transmission};

/// The settings of a link under the periodic policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// The burst channel.
    pub channel: Channel,
    /// The chance that the physical layer loses a packet that the channel lets through.
    pub phy_per: f64,
    /// Bits a component, from 1 to 32; 32 is exact.
    pub bits: u32,
    /// An attempt is made at every multiple of this step.
    pub period: usize,
}

impl Link {
    /// Every observation arrives, exactly.
    pub const PERFECT: Self = Self {
        channel: Channel { per: 0.0, burst_len: 0.0, clock: Clock::Attempt },
        phy_per: 0.0,
        bits: 32,
        period: 1,
    };

    /// Attempts a step, in the long run.
    pub fn attempt_rate(&self) -> f64 {
        1.0 / self.period as f64
    }

    /// Arrivals a step, in the long run.
    pub fn delivery_rate(&self) -> f64 {
        (1.0 - self.channel.per) * (1.0 - self.phy_per) / self.period as f64
    }
}
