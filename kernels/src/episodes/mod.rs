//! Reference episodes, which run with full information: training data, held-out sets, warm-ups and replays.

mod recorder;
mod reference;
mod returns;
mod single_step;
mod warm_up;
mod windows;

pub(crate) use recorder::{Episode, Recorder};
pub(crate) use reference::{Actor, ActorKind, POLICY_NETWORK, ReferenceEpisodes};
pub(crate) use returns::Returns;
pub(crate) use single_step::SingleSteps;
pub(crate) use warm_up::{WarmUp, warm_up};
pub(crate) use windows::Windows;

/// How many programs of each kind a process keeps for use again.
pub(crate) const KEPT_PROGRAMS: usize = 64;
