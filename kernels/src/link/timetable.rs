//! Send times that are fixed in advance, and shared by all episodes of a cell.

use crate::math::random::{Purpose, Stream};
use crate::math::stats;

/// All timetables of one period make the same number of attempts, ⌊steps/period⌋, over all the link's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timetable {
    /// At the steps t with t mod `period` = `phase`, each moved by up to `jitter` either way.
    Periodic {
        /// Steps between attempts.
        period: usize,
        /// Less than `period`.
        phase: usize,
        /// Less than half of `period`, so that attempts keep their order.
        jitter: usize,
        /// Which of the seed's random timetables.
        draw: u32,
    },
    /// At distinct steps, all equally likely.
    Random {
        /// Mean steps between attempts.
        period: usize,
        /// Which of the seed's random timetables.
        draw: u32,
    },
}

impl Timetable {
    pub(super) fn period(&self) -> usize {
        let (Self::Periodic { period, .. } | Self::Random { period, .. }) = *self;
        period
    }

    pub(super) fn infeasible(&self) -> Option<String> {
        match *self {
            Self::Periodic { period, phase, .. } if phase >= period => {
                Some(format!("phase {phase} needs a period above it, not {period}"))
            }
            Self::Periodic { period, jitter, .. } if 2 * jitter >= period => {
                Some(format!("jitter {jitter} needs a period above twice that, not {period}"))
            }
            _ => None,
        }
    }

    /// Whether an attempt is due at each of the link's `steps` steps. Index 0 is step 1.
    pub(crate) fn due(&self, seed: u64, steps: usize) -> Vec<bool> {
        let stream = Stream { seed, purpose: Purpose::Timetable };
        let count = steps / self.period();
        let mut due = vec![false; steps];
        match *self {
            Self::Periodic { period, phase, jitter, draw } => {
                // A phase within the steps that are left over has one slot too many. Leaving out the first or the last
                // makes one gap longer than the period, so it is the end that makes it less so.
                let skipped = usize::from(phase > 0 && 2 * phase <= steps % period);
                for k in 0..count {
                    let shift = if jitter == 0 { 0 } else { stream.index(draw, k as u32, 2 * jitter + 1) };
                    let index = (k + skipped) * period + (phase + period - 1) % period;
                    due[(index + shift).saturating_sub(jitter).min(steps - 1)] = true;
                }
            }
            Self::Random { draw, .. } => {
                stream.shuffled(draw, steps)[..count].iter().for_each(|&index| due[index as usize] = true);
            }
        }
        due
    }

    /// The coefficient of variation of the gaps between attempts, if there are any.
    pub(crate) fn interval_cv(due: &[bool]) -> Option<f64> {
        let times: Vec<usize> = (0..due.len()).filter(|&index| due[index]).collect();
        stats::cv(&times.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_timetable_of_a_period_has_as_many_attempts() {
        for (period, steps) in [(1usize, 10), (8, 300), (16, 300), (16, 304), (7, 6)] {
            let all = (0..period).flat_map(|phase| (0..period.div_ceil(2)).map(move |jitter| (phase, jitter)));
            let periodic = all.map(|(phase, jitter)| Timetable::Periodic { period, phase, jitter, draw: 1 });
            for timetable in periodic.chain([Timetable::Random { period, draw: 2 }]) {
                assert_eq!(timetable.due(9, steps).iter().filter(|&&due| due).count(), steps / period, "{timetable:?}");
            }
        }
    }

    #[test]
    fn no_phase_lengthens_a_gap_by_more_than_half_the_steps_left_over() {
        for (period, steps) in [(8, 300), (16, 300), (16, 304), (7, 20)] {
            for phase in 0..period {
                let due = Timetable::Periodic { period, phase, jitter: 0, draw: 0 }.due(0, steps);
                let silence = due.split(|&due| due).map(<[bool]>::len).max().unwrap();
                assert!(silence <= period + steps % period / 2, "period {period}, phase {phase}: {silence}");
            }
        }
    }

    #[test]
    fn without_jitter_attempts_fall_on_the_phase() {
        for phase in [0, 3] {
            let due = Timetable::Periodic { period: 8, phase, jitter: 0, draw: 0 }.due(0, 64);
            assert_eq!(due, (1..=64).map(|t| t % 8 == phase).collect::<Vec<_>>());
            assert_eq!(Timetable::interval_cv(&due), Some(0.0));
        }
    }
}
