//! One step of the closed loop, for every [`Lane`] type.
//!
//! A step has two halves. Between them the back end guesses the next observation, because only it knows how to
//! feed a network well: packed rows on the CPU, whole tensors under torch.

use crate::lane::{Lane, mean_square_error};
use crate::link::{LinkDraws, LinkSettings, LinkState, Transmission};
use crate::plant::Plant;

/// The number of quantities in [`Score::sums`].
pub(crate) const SUMS: usize = 8;

/// Episodes on the link.
pub(crate) struct Flight<P: Plant, L: Lane> {
    pub truth: P::State<L>,
    pub estimate: P::Obs<L>,
    pub memory: P::Memory<L>,
    pub link: LinkState<L>,
    /// Lanes whose episode has ended go on, uncounted.
    pub alive: L::Mask,
    pub diverged: L::Mask,
}

/// The random inputs of a step.
pub(crate) struct Draws<L> {
    pub wind: [L; 2],
    pub link: LinkDraws<L>,
}

/// A step that still lacks its estimate.
pub(crate) struct Pending<P: Plant, L: Lane> {
    pub action: P::Action<L>,
    saturated: L::Mask,
    pub transmission: Transmission<L, P::Obs<L>>,
}

/// What a step adds to the statistics: zero in the lanes whose episode had ended before it.
pub(crate) struct Score<L> {
    pub counted: L,
    pub distance: L,
    pub error: L,
    pub age: L,
    pub attempted: L,
    pub delivered: L,
    saturated: L,
    quantisation_error: L,
}

impl<L: Copy> Score<L> {
    /// What is summed over an episode, in the order that [`super::EpisodeTally::new`] reads.
    #[inline(always)]
    pub fn sums(&self) -> [L; SUMS] {
        let Self { counted, distance, error, age, attempted, delivered, saturated, quantisation_error } = *self;
        [counted, distance, error, age, attempted, delivered, saturated, quantisation_error]
    }
}

impl<P: Plant, L: Lane> Flight<P, L> {
    /// Starts from an exact estimate. `start` holds the state and then the controller's memory.
    #[inline(always)]
    pub fn new(start: &[L], link: LinkState<L>, alive: L::Mask) -> Self {
        use crate::lane::Components;
        let (mut truth, mut memory) = (P::State::<L>::filled(start[0]), P::Memory::<L>::filled(start[0]));
        let (state, remembered) = start.split_at(P::State::<L>::LEN);
        truth.as_mut().copy_from_slice(state);
        memory.as_mut().copy_from_slice(remembered);
        Self { truth, estimate: P::observe(&truth), memory, link, alive, diverged: alive & !alive }
    }

    /// Acts on the estimate, steps the plant and sends.
    #[inline(always)]
    pub fn act(
        &mut self,
        constants: &P::Constants<L>,
        settings: &LinkSettings<L, P::Obs<L>>,
        draws: Draws<L>,
    ) -> Pending<P, L> {
        let (action, saturated) = P::control(constants, &self.estimate, &mut self.memory);
        self.truth = P::step(constants, &self.truth, &action, draws.wind);
        let transmission = self.link.step(settings, &P::observe(&self.truth), draws.link);
        Pending { action, saturated, transmission }
    }

    /// Takes the packet where one arrived and `guess` elsewhere, and scores the step.
    #[inline(always)]
    pub fn settle(&mut self, pending: &Pending<P, L>, guess: &P::Obs<L>) -> Score<L> {
        let Transmission { attempted, delivered, payload } = pending.transmission;
        for (i, estimate) in self.estimate.as_mut().iter_mut().enumerate() {
            *estimate = L::select(delivered, payload.as_ref()[i], guess.as_ref()[i]);
        }
        let error = mean_square_error(self.estimate.as_ref(), P::observe(&self.truth).as_ref());
        let (distance, escaped) = P::miss(&self.truth);
        // An estimate so large that its error overflows counts as not finite, too.
        let finite = error.below(error.constant(f32::INFINITY));
        let counted = self.alive;
        self.diverged = self.diverged | (counted & !finite);
        self.alive = counted & finite & !escaped;

        let (one, arrived) = (error.constant(1.0), counted & delivered);
        Score {
            counted: one.only(counted),
            distance: distance.only(counted),
            error: error.only(counted),
            age: self.link.age.only(counted),
            attempted: one.only(counted & attempted),
            delivered: one.only(arrived),
            saturated: one.only(counted & pending.saturated),
            quantisation_error: error.only(arrived),
        }
    }
}
