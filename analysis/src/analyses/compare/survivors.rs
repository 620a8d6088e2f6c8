//! A side that lost more of its episodes never wins on a metric of the survivors alone.

use super::pairing::Group;
use crate::conventions::Bound;
use crate::math::describe::{mean, median};
use crate::sample::survival::{falls_short, lost};

/// One side lost clearly more of its steps than the other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortfall {
    /// The side that lost more.
    pub side: usize,
    /// The `measured_fraction` of each side.
    pub fractions: [f64; 2],
    /// Whether that side would have won, so that the group's pairs are withheld.
    pub withholds: bool,
}

impl Shortfall {
    /// The shortfall between two sides, from each seed's `measured_fraction` on both.
    pub(super) fn of(seeds: impl Iterator<Item = [f64; 2]>) -> Option<Self> {
        let (first, second): (Vec<f64>, Vec<f64>) = seeds.map(|[first, second]| (first, second)).unzip();
        let fractions = [mean(&first), mean(&second)];
        let side = (0..2).find(|&side| falls_short(fractions[side], fractions[1 - side]))?;
        Some(Self { side, fractions, withholds: false })
    }

    /// What kind of bound V2 against V1 is, since that side is not charged for its missed steps. `flattering` is
    /// the kind that the side's own values are.
    pub(super) fn bound(&self, flattering: Bound) -> Bound {
        if self.side == 1 { flattering } else { flattering.reversed() }
    }

    /// "b lost 42% of its steps, and a lost 1%".
    pub(super) fn describe(&self, sides: &[String; 2]) -> String {
        let worse = self.side;
        let better = 1 - worse;
        let [most, least] = [worse, better].map(|side| lost(self.fractions[side]));
        format!("{} lost {most} of its steps, and {} lost {least}", sides[worse], sides[better])
    }
}

impl Group {
    /// Withholds the pairs, unless the side that lost more steps also loses on the metric.
    pub(super) fn withhold_flattered(&mut self, flattering: Bound) {
        let Some(shortfall) = &mut self.shortfall else { return };
        let difference = median(&mut self.pairs.iter().map(|pair| pair.difference).collect::<Vec<_>>());
        let loses_anyway = match shortfall.bound(flattering) {
            Bound::Lower => difference > 0.0,
            Bound::Upper => difference < 0.0,
            Bound::Unknown => false,
        };
        if !loses_anyway && !self.pairs.is_empty() {
            shortfall.withholds = true;
            self.withheld = std::mem::take(&mut self.pairs);
        }
    }
}
