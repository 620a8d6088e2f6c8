//! The nine utility gates.

use std::ops::{AddAssign, Range};

use super::counts::{Counts, Kept};
use super::sweep::Graph;
use crate::fit::Scoring;
use crate::verdict::Gate;

/// The gates with their published limits.
pub fn published() -> Vec<Gate> {
    vec![
        Gate::at_least("false_area_removed", 0.30, &[0.25]),
        Gate::at_least("retention", 0.90, &[0.85]),
        Gate::at_least("worst_group_retention", 0.80, &[0.75]),
        Gate::at_least("boundary_retention", 0.80, &[0.75]),
        Gate::at_least("obstacle_retention", 0.80, &[0.75]),
        Gate::at_least("recall_gain", 0.05, &[0.04]),
        Gate::at_most("false_area_added", 0.05, &[0.06]),
        Gate::at_least("component_recall", 0.50, &[0.45]),
        Gate::at_most("false_components", 3.0, &[3.5]),
    ]
}

/// An arm's counts beside those of the raw masks, over some groups.
#[derive(Clone, Debug, Default)]
pub struct ArmCounts {
    kept: Kept,
    raw: Counts,
    worst_retention: Option<f64>,
}

impl ArmCounts {
    /// The tally of one group.
    pub fn new(kept: Kept, raw: Counts) -> Self {
        Self { kept, raw, worst_retention: Some(kept.tp as f64 / raw.kept().tp as f64) }
    }

    /// The gates' values, with NaN for 0/0.
    pub fn ratios(&self) -> Vec<f64> {
        let kept = self.kept;
        let raw = self.raw.kept();
        let [frames, pixels, hazard, hazards] = self.raw.extent().map(|count| count as i64);
        // One division each, so that a value that is exactly at its limit is not rounded past it.
        let ratio = |a: i64, b: i64| a as f64 / b as f64;
        vec![
            ratio(raw.fp - kept.fp, raw.fp),
            ratio(kept.tp, raw.tp),
            self.worst_retention.unwrap_or(f64::NAN),
            ratio(kept.class_tp[0], raw.class_tp[0]),
            ratio(kept.class_tp[1], raw.class_tp[1]),
            ratio(kept.tp, hazard),
            ratio(kept.fp, pixels),
            ratio(kept.found, hazards),
            ratio(kept.wrong, frames),
        ]
    }
}

impl AddAssign<&ArmCounts> for ArmCounts {
    fn add_assign(&mut self, other: &Self) {
        self.kept += &other.kept;
        self.raw += &other.raw;
        self.worst_retention = self.worst_retention.into_iter().chain(other.worst_retention).reduce(f64::min);
    }
}

/// The frames as the choice of a threshold sees them. Every group must have true pixels in its raw masks.
pub struct Utility {
    pub graphs: Vec<Graph>,
    /// Each group's frames, and its counts with everything kept.
    pub groups: Vec<(Range<usize>, Counts)>,
}

impl Scoring for Utility {
    type ArmCounts = ArmCounts;

    const TIE_BREAKS: &'static [usize] = &[2, 0];

    fn tally(&self, group: usize, mut levels: &[u8], candidates: usize) -> Vec<ArmCounts> {
        let (frames, raw) = &self.groups[group];
        let mut counts = vec![Kept::default(); candidates + 1];
        for graph in &self.graphs[frames.clone()] {
            let own = levels.split_off(..graph.components()).expect("each component has a level");
            graph.add_changes(own, &mut counts);
        }
        for level in (1..candidates).rev() {
            let higher = counts[level + 1];
            counts[level] += &higher;
        }
        counts[1..].iter().map(|&kept| ArmCounts::new(kept, *raw)).collect()
    }

    fn values(tally: &ArmCounts) -> Result<Vec<f64>, &'static str> {
        match tally.raw.kept() {
            Kept { fp: 0, .. } => Err("the raw masks have no false pixel"),
            Kept { class_tp: [0, _], .. } => Err("the raw masks have no true boundary pixel"),
            Kept { class_tp: [_, 0], .. } => Err("the raw masks have no true obstacle pixel"),
            _ => Ok(tally.ratios()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::Frame;

    #[test]
    fn each_gate_on_two_small_groups() {
        let tally = |seen, truth, kept: &[usize]| {
            let frame = Frame::drawn(seen, truth, None);
            let counts = |keep: &dyn Fn(usize) -> bool| Counts::new(&frame, &frame.seen.select(keep));
            ArmCounts::new(counts(&|place| kept.contains(&place)).kept(), counts(&|_| true))
        };
        // Kept: a boundary with 2 true pixels and 1 false, and a false boundary and obstacle that fuse.
        // Dropped: a true obstacle pixel, and 2 false ones. One hazard is unseen, and 2 hazard pixels are detected.
        let mut pooled = tally("1110120220 0000000000 20000000##", "1100000000 0000000000 2000100022", &[0, 1, 2]);
        // Kept: an obstacle of 3 pixels, one of which is truly a boundary. Dropped: a true boundary pixel.
        pooled += &tally("2220100000", "2210100000", &[1]);
        let expected = [2. / 5., 5. / 7., 2. / 3., 2. / 3., 2. / 3., 5. / 10., 3. / 40., 2. / 5., 1. / 2.];
        assert_eq!(Utility::values(&pooled).unwrap(), expected);
        assert!(Utility::values(&tally("12", "12", &[])).unwrap_err().contains("no false pixel"));
        assert!(Utility::values(&tally("12", "02", &[])).unwrap_err().contains("no true boundary"));
        assert!(Utility::values(&tally("12", "10", &[])).unwrap_err().contains("no true obstacle"));
    }
}
