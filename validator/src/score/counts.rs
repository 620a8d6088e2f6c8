//! The counts of one arm on one frame, straight from the masks.

use std::ops::AddAssign;

use crate::scene::{Frame, Labelled, Region};

/// The masks that are compared with their truths: K with T, each class with its own, and A and A ∪ K with Z.
const MASKS: [&str; 5] = ["kept", "boundary", "obstacle", "detector", "combined"];
const CONFUSION: [&str; 4] = ["tp", "fp", "fn", "tn"];
const COMPONENTS: [&str; 5] = ["frames", "components", "false_components", "truth_components", "found_components"];

/// Counts that add up over frames, in the order of [`Counts::names`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts(pub [u64; 25]);

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }
}

impl Counts {
    pub fn names() -> impl Iterator<Item = String> {
        MASKS
            .into_iter()
            .flat_map(|mask| CONFUSION.map(|cell| format!("{mask}_{cell}")))
            .chain(COMPONENTS.map(Into::into))
    }

    /// The counts of a frame in which each class's `kept` pixels are kept.
    pub fn new(Frame { seen, truth }: &Frame, kept: &[Region; 2]) -> Self {
        let merged = Labelled::new(kept[0].union(&kept[1]));
        let confusion = |(found, truth): (&Region, &Region)| {
            let both = found.intersection(truth).area();
            let found = found.area();
            let truth = truth.area();
            [both, found - both, truth - both, seen.pixels() + both - found - truth]
        };
        let pairs = [
            (&merged.region, &truth.merged.region),
            (&kept[0], &truth.classes[0]),
            (&kept[1], &truth.classes[1]),
            (&seen.detector, &truth.hazard),
            (&seen.detector.union(&merged.region), &truth.hazard),
        ];
        let untouched =
            |a: &Labelled, b: &Labelled| a.areas_within(&b.region).iter().filter(|&&area| area == 0).count();
        let components = merged.shapes.len();
        let hazards = truth.merged.shapes.len();
        let wrong = untouched(&merged, &truth.merged);
        let missed = untouched(&truth.merged, &merged);
        let mut counts = Self::default();
        counts.0[..20].copy_from_slice(pairs.map(confusion).as_flattened());
        counts.0[20..].copy_from_slice(&[1, components, wrong, hazards, hazards - missed].map(|count| count as u64));
        counts
    }

    /// The part that depends on what is kept and that the gates read.
    pub fn kept(&self) -> Kept {
        let [tp, fp, _, _, boundary, _, _, _, obstacle, .., wrong, _, found] = self.0.map(|count| count as i64);
        Kept { tp, fp, class_tp: [boundary, obstacle], found, wrong }
    }

    /// Frames, pixels, hazard pixels and components of the truth, none of which depends on what is kept.
    pub fn extent(&self) -> [u64; 4] {
        [self.0[20], self.0[..4].iter().sum(), self.0[12] + self.0[14], self.0[23]]
    }
}

/// What the gates read of the kept pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Kept {
    pub tp: i64,
    pub fp: i64,
    pub class_tp: [i64; 2],
    /// Components of the truth that a kept pixel touches.
    pub found: i64,
    /// Kept components, with the classes merged, that touch no truth.
    pub wrong: i64,
}

impl AddAssign<&Kept> for Kept {
    fn add_assign(&mut self, other: &Self) {
        self.tp += other.tp;
        self.fp += other.fp;
        self.class_tp = [0, 1].map(|class| self.class_tp[class] + other.class_tp[class]);
        self.found += other.found;
        self.wrong += other.wrong;
    }
}
