//! The Gilbert channel: a two-state chain that loses the packet in its bad state.

/// When the chain moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Once before each attempt.
    Attempt,
    /// Once a step: fading in time.
    Step,
}

/// A channel by its mean loss and mean burst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel {
    /// The stationary share of the bad state, from 0 to 1.
    pub per: f64,
    /// The mean stay in the bad state, in ticks of the clock. 0 means independent losses.
    pub burst_len: f64,
    /// When the chain moves.
    pub clock: Clock,
}

/// Rounding may carry a probability this far past 1.
const SLACK: f64 = 1e-9;

impl Channel {
    /// Why no chain has this loss and burst length, if none has.
    pub fn infeasible(&self) -> Option<String> {
        let Self { per, burst_len, .. } = *self;
        if self.independent() {
            None
        } else if per == 1.0 {
            Some("with per 1 a burst never ends; use burst_len \"iid\"".to_owned())
        } else {
            let least = (per / (1.0 - per)).max(1.0);
            (least / burst_len > 1.0 + SLACK).then(|| format!("per {per} needs a burst_len of at least {least:.4}"))
        }
    }

    /// Whether its losses are independent.
    pub fn independent(&self) -> bool {
        self.burst_len == 0.0 || self.per == 0.0
    }

    /// α = P(good → bad) and β = P(bad → good), for one tick of a feasible channel.
    pub(crate) fn transitions(&self) -> (f64, f64) {
        if self.independent() {
            return (self.per, 1.0 - self.per);
        }
        let beta = 1.0 / self.burst_len;
        ((self.per * beta / (1.0 - self.per)).min(1.0), beta.min(1.0))
    }

    /// α and β from one attempt to the next, `period` steps later.
    pub(crate) fn transitions_between_attempts(&self, period: usize) -> (f64, f64) {
        let (alpha, beta) = self.transitions();
        if self.clock == Clock::Attempt {
            return (alpha, beta);
        }
        // Over T ticks both shrink or grow to their stationary shares by 1 − λᵀ, with λ = 1 − α − β.
        let sum = alpha + beta;
        let ticks = period as f64;
        let mixed = if sum < 1.0 { -libm::expm1(ticks * libm::log1p(-sum)) } else { 1.0 - libm::pow(1.0 - sum, ticks) };
        (self.per * mixed, (1.0 - self.per) * mixed)
    }
}
