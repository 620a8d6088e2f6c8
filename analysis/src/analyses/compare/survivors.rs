//! A side that lost more of its episodes never wins on a metric of the survivors alone.

use super::pairing::Group;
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
    pub bars: bool,
}

impl Shortfall {
    /// The shortfall between two sides, from each seed's `measured_fraction` on both.
    pub(super) fn of(seeds: impl Iterator<Item = [f64; 2]>) -> Option<Self> {
        let (first, second): (Vec<f64>, Vec<f64>) = seeds.map(|[first, second]| (first, second)).unzip();
        let fractions = [mean(&first), mean(&second)];
        let side = (0..2).find(|&side| falls_short(fractions[side], fractions[1 - side]))?;
        Some(Self { side, fractions, bars: false })
    }

    /// Whether charging that side for its missed steps would raise V2 against V1.
    pub(super) fn understates(&self, higher_is_better: bool) -> bool {
        (self.side == 1) != higher_is_better
    }

    /// "b lost 42% of its steps, and a lost 1%".
    pub(super) fn describe(&self, sides: &[String; 2]) -> String {
        let [worse, better] = [self.side, 1 - self.side];
        let [most, least] = [worse, better].map(|side| lost(self.fractions[side]));
        format!("{} lost {most} of its steps, and {} lost {least}", sides[worse], sides[better])
    }
}

impl Group {
    /// Withholds the pairs, unless the side that lost more steps also loses on the metric.
    pub(super) fn bar_survivors(&mut self, higher_is_better: bool) {
        let Some(shortfall) = &mut self.shortfall else { return };
        let difference = median(&mut self.pairs.iter().map(|pair| pair.difference).collect::<Vec<_>>());
        let loses_anyway = if shortfall.understates(higher_is_better) { difference > 0.0 } else { difference < 0.0 };
        if !loses_anyway && !self.pairs.is_empty() {
            shortfall.bars = true;
            self.withheld = std::mem::take(&mut self.pairs);
        }
    }
}
