//! The 21 causal features: a component's own geometry and scores, and what earlier frames showed in its place.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Labelled, Observation};

/// The features' names, in order.
pub const FEATURES: [&str; 21] = [
    "is_obstacle",
    "log_area",
    "width",
    "height",
    "log_aspect",
    "centre_x",
    "centre_y",
    "in_upper",
    "in_corridor",
    "confidence",
    "confidence_absent",
    "margin",
    "margin_absent",
    "previous_iou",
    "previous_absent",
    "persistence",
    "flicker",
    "gap",
    "gap_absent",
    "near_detection",
    "obstacle_near_detection",
];

/// The blocks of features that an ablation takes away, one at a time.
pub const BLOCKS: [(&str, Range<usize>); 5] =
    [("class", 0..1), ("geometry", 1..9), ("confidence", 9..13), ("history", 13..17), ("detector", 17..21)];

pub type Features = [f64; FEATURES.len()];

/// The past masks that any feature reads.
const DEPTH: usize = 4;

/// The raw masks of one sequence's latest frames, the newest first.
#[derive(Default)]
pub struct History(VecDeque<[Labelled; 2]>);

/// The rows that count as the upper part of a grid: ⌈0.35 H⌉.
pub fn upper_rows(height: usize) -> usize {
    (35 * height).div_ceil(100)
}

#[derive(Clone, Default)]
struct Sums {
    /// Twice the sum of x, which is whole for any run.
    twice_x: u64,
    y: u64,
    in_corridor: bool,
    previous_iou: f64,
    /// Bit k says whether it touches the mask of k + 1 frames ago.
    touches: u32,
}

impl History {
    /// The features of each of the frame's components. The frame then becomes part of the history.
    pub fn advance(&mut self, seen: &Observation) -> Vec<Features> {
        let width = seen.width as f64;
        let height = seen.height as f64;
        let diagonal = (width * width + height * height).sqrt();
        let flag = |flag: bool| f64::from(u8::from(flag));
        let sums = [0, 1].map(|class| self.sums(seen, class));
        let features = seen.components.iter().map(|component| {
            let shape = component.shape;
            let sums = &sums[component.class][component.index];
            let w = f64::from(shape.x1 - shape.x0);
            let h = f64::from(shape.y1 - shape.y0);
            let area = shape.area as f64;
            // The present frame is a touch, in the lowest bit; a change is two neighbouring bits that differ.
            let course = sums.touches << 1 | 1;
            let changes = (course ^ course >> 1) & ((1 << self.0.len().min(3)) - 1);
            let is_near = component.gap.is_some_and(|gap| gap <= 3.0);
            [
                flag(component.class == 1),
                libm::log1p(area),
                w / width,
                h / height,
                libm::log(w / h),
                sums.twice_x as f64 / (2.0 * area) / width,
                sums.y as f64 / area / height,
                flag(usize::from(shape.y0) < upper_rows(seen.height)),
                flag(sums.in_corridor),
                component.confidence.unwrap_or(0.0),
                flag(component.confidence.is_none()),
                component.margin.unwrap_or(0.0),
                flag(component.margin.is_none()),
                sums.previous_iou,
                flag(self.0.front().is_none_or(|previous| previous[component.class].shapes.is_empty())),
                course.trailing_ones().into(),
                changes.count_ones().into(),
                component.gap.map_or(1.0, |gap| (gap / diagonal).min(1.0)),
                flag(component.gap.is_none()),
                flag(is_near),
                flag(is_near && component.class == 1),
            ]
        });
        let features = features.collect();
        self.0.truncate(DEPTH - 1);
        self.0.push_front(seen.raw.clone());
        features
    }

    fn sums(&self, seen: &Observation, class: usize) -> Vec<Sums> {
        let mask = &seen.raw[class];
        let left = seen.width / 4;
        let right = (3 * seen.width).div_ceil(4);
        let top = 35 * seen.height / 100;
        let mut all = vec![Sums::default(); mask.shapes.len()];
        for (label, run) in mask.runs() {
            let sums = &mut all[label];
            sums.twice_x += run.area() * u64::from(run.x0 + run.x1 - 1);
            sums.y += run.area() * u64::from(run.y);
            sums.in_corridor |= usize::from(run.y) >= top && usize::from(run.x0) < right && usize::from(run.x1) > left;
        }
        for (label, _, iou) in self.0.front().map(|previous| mask.ious(&previous[class])).unwrap_or_default() {
            all[label].previous_iou = all[label].previous_iou.max(iou);
            all[label].touches = 1;
        }
        for (age, past) in self.0.iter().enumerate().skip(1) {
            let areas = mask.areas_within(&past[class].region);
            all.iter_mut().zip(areas).for_each(|(sums, area)| sums.touches |= u32::from(area > 0) << age);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::{Frame, Region, Segmentation};

    /// The features of the last of the frames.
    fn last(frames: &[&str]) -> Vec<Features> {
        let mut history = History::default();
        let all: Vec<_> = frames.iter().map(|seen| history.advance(&Frame::drawn(seen, seen, None).seen)).collect();
        all[all.len() - 1].clone()
    }

    #[test]
    fn geometry_and_the_detector() {
        // 8 × 6: the upper rows are y < 3, and the corridor is 2 ≤ x < 6 with y ≥ 2.
        let found = last(&["00000011 00000001 00000000 #0000000 #0022200 00020000"]);
        let gap = 26f64.sqrt() / 10.0;
        let ln = libm::log;
        #[rustfmt::skip]
        let expected = [
            [0., ln(4.), 2. / 8., 2. / 6., 0., 20. / 3. / 8., 1. / 3. / 6., 1., 0., 0., 1., 0., 1., 0., 1., 1., 0., gap, 0., 0., 0.],
            [1., ln(5.), 3. / 8., 2. / 6., ln(1.5), 15. / 4. / 8., 17. / 4. / 6., 0., 1., 0., 1., 0., 1., 0., 1., 1., 0., 0.2, 0., 1., 1.],
        ];
        for (index, (found, expected)) in found.as_flattened().iter().zip(expected.as_flattened()).enumerate() {
            assert!((found - expected).abs() < 1e-15, "{}: {found} for {expected}", FEATURES[index % 21]);
        }
        assert_eq!(found.len(), 2);
        assert_eq!(last(&["1"])[0][17..], [1.0, 1.0, 0.0, 0.0]);
        assert_eq!([&last(&["#0001"])[0][19..], &last(&["#00002"])[0][19..]], [[1.0, 0.0], [0.0, 0.0]]);
    }

    #[test]
    fn the_edges_of_the_zones_on_the_published_grid() {
        let zones = |x: usize, y: usize| {
            let mut classes = vec![0; 256 * 256];
            classes[y * 256 + x] = 1;
            let seen = Segmentation { width: 256, height: 256, classes, confidence: None, margin: None };
            let features = History::default().advance(&Observation::new(&seen, Region::default()));
            [features[0][7] as u8, features[0][8] as u8]
        };
        let found = [(64, 88), (64, 89), (63, 89), (191, 90), (192, 90)].map(|(x, y)| zones(x, y));
        assert_eq!(found, [[1, 0], [1, 1], [1, 0], [0, 1], [0, 0]]);
    }

    #[test]
    fn medians_of_odd_and_even_counts() {
        let confidence = vec![0.9, 0.25, 0.5, 0.75, 0.0, 0.1, 0.7, 0.3];
        let margin = vec![0.125; 8];
        let classes = vec![1, 1, 1, 1, 0, 2, 2, 2];
        let seen = Segmentation { width: 8, height: 1, classes, confidence: Some(confidence), margin: Some(margin) };
        let found = History::default().advance(&Observation::new(&seen, Region::default()));
        assert_eq!([&found[0][9..13], &found[1][9..13]], [[0.625, 0.0, 0.125, 0.0], [0.3, 0.0, 0.125, 0.0]]);
    }

    #[test]
    fn overlap_persistence_and_flicker() {
        let history = |frames: &[&str]| <[f64; 4]>::try_from(&last(frames)[0][13..17]).unwrap();
        assert_eq!(history(&["11011", "01111"]), [0.5, 0.0, 2.0, 0.0]);
        assert_eq!(history(&["001", "100"]), [0.0, 0.0, 1.0, 1.0]);
        assert_eq!(history(&["2", "1"]), [0.0, 1.0, 1.0, 1.0]);
        assert_eq!(history(&["1"; 7]), [1.0, 0.0, 5.0, 0.0]);
        assert_eq!(history(&["0", "1", "1", "1", "1"]), [1.0, 0.0, 4.0, 0.0]);
        assert_eq!(history(&["1", "0", "1", "0", "1"]), [0.0, 1.0, 1.0, 3.0]);
        assert_eq!(history(&["1", "0", "1", "1"]), [1.0, 0.0, 2.0, 2.0]);
    }
}
