//! How far censored seeds can move a comparison's medians. Order statistics never fall when a value rises, so their
//! extremes come from putting every seed, the undecided too, at its own.

use super::pairing::{Group, Pair};
use crate::conventions::Bound;
use crate::math::describe::median;
use crate::math::interval::{LOG, median_with_interval};
use crate::sample::SeedValue;

/// The least and the most that a true value can be.
type Range = [f64; 2];

const ANY: Range = [f64::NEG_INFINITY, f64::INFINITY];

/// With fewer seeds, a median's interval is not made of order statistics alone.
const ORDERED_INTERVAL: usize = 6;

pub(super) struct Bounds {
    pub ratio: Range,
    /// Of each end of the ratio's interval.
    pub ratio_interval: [Range; 2],
    pub difference: Range,
}

impl Pair {
    fn is_exact(&self) -> bool {
        self.censored == [false; 2]
    }

    fn ranges(&self) -> [Range; 2] {
        [0, 1]
            .map(|side| SeedValue { value: self.values[side], seed: self.seed, censored: self.censored[side] }.range())
    }

    fn ratio_range(&self) -> Range {
        match self.ranges() {
            _ if self.is_exact() => [self.ratio; 2],
            [a, b] if a[0] > 0.0 && b[0] >= 0.0 => [b[0] / a[1], b[1] / a[0]],
            _ => ANY,
        }
    }

    fn difference_range(&self) -> Range {
        let [a, b] = self.ranges();
        if self.is_exact() { [self.difference; 2] } else { [b[0] - a[1], b[1] - a[0]] }
    }
}

impl Bounds {
    pub fn of(group: &Group) -> Self {
        let pairs = || group.pairs.iter().chain(&group.undecided);
        let extremes = |range: fn(&Pair) -> Range| {
            [0, 1].map(|end| pairs().map(|pair| range(pair)[end]).filter(|x| !x.is_nan()).collect::<Vec<f64>>())
        };
        let ratios = extremes(Pair::ratio_range);
        let is_ordered = ratios[0].len() >= ORDERED_INTERVAL || pairs().all(Pair::is_exact);
        let [least, most] = ratios.map(|ratios| median_with_interval(ratios, LOG));
        Self {
            ratio: [least.0, most.0],
            ratio_interval: [0, 1].map(|end| if is_ordered { [least.1[end], most.1[end]] } else { ANY }),
            difference: extremes(Pair::difference_range).map(|mut differences| median(&mut differences)),
        }
    }
}

/// What kind of bound `value` is for a truth in this range, unless it is exact.
pub(super) fn kind(value: f64, [least, most]: Range) -> Option<String> {
    let bound = match (least >= value, most <= value) {
        _ if value.is_nan() => return None,
        (true, true) => return None,
        (true, false) => Bound::Lower,
        (false, true) => Bound::Upper,
        (false, false) => Bound::Unknown,
    };
    Some(bound.to_string())
}
