//! Frames as components: their masks, their causal features, and the tags that need the truth and the future.

mod features;
mod label;
mod region;
mod tags;

pub use features::{BLOCKS, FEATURES, Features, History, upper_rows};
pub use label::{Labelled, Sets, Shape};
pub use region::{Region, Run};
pub use tags::stable_high_confidence;
use wmsweep_analysis::median;

/// The classes whose components are judged. In an image they are 1 and 2; 0 is walkable and 3 unknown.
pub const CLASSES: [&str; 2] = ["boundary", "obstacle"];

/// The median confidence from which the comparators and the tag call a component confident.
pub const CONFIDENT: f64 = 0.65;

/// What the segmenter says of each pixel, in row-major order.
pub struct Segmentation {
    pub width: usize,
    pub height: usize,
    pub classes: Vec<u8>,
    pub confidence: Option<Vec<f64>>,
    pub margin: Option<Vec<f64>>,
}

/// One component of one class.
#[derive(Clone, Copy, Debug)]
pub struct Component {
    /// An index into [`CLASSES`].
    pub class: usize,
    /// Its number among the frame's components of that class.
    pub index: usize,
    pub shape: Shape,
    pub confidence: Option<f64>,
    pub margin: Option<f64>,
    /// The distance to the nearest component of the detector's mask.
    pub gap: Option<f64>,
}

/// What a running system knows of a frame. Features are made from this alone, so they cannot see the truth.
pub struct Observation {
    pub width: usize,
    pub height: usize,
    /// The union of the detector's boxes.
    pub detector: Region,
    /// Each class's pixels outside the detector's boxes.
    pub raw: [Labelled; 2],
    /// The components of the first class, then those of the second.
    pub components: Vec<Component>,
}

/// A frame's labels.
pub struct Truth {
    /// The pixels of both classes, inside the detector's boxes or not.
    pub hazard: Region,
    /// Each class's pixels outside the boxes.
    pub classes: [Region; 2],
    /// The union of those.
    pub merged: Labelled,
    /// For each component, its pixels that truly are of its class.
    pub overlaps: Vec<u64>,
}

pub struct Frame {
    pub seen: Observation,
    pub truth: Truth,
}

fn medians(mask: &Labelled, plane: Option<&Vec<f64>>, width: usize) -> Option<Vec<f64>> {
    let plane = plane?;
    let mut values: Vec<Vec<f64>> = mask.shapes.iter().map(|shape| Vec::with_capacity(shape.area as usize)).collect();
    mask.runs().for_each(|(label, run)| values[label].extend(&plane[run.span(width)]));
    Some(values.iter_mut().map(|values| median(values)).collect())
}

impl Observation {
    fn new(segmentation: &Segmentation, detector: Region) -> Self {
        let Segmentation { width, height, ref classes, ref confidence, ref margin } = *segmentation;
        let raw = [1, 2].map(|class| Labelled::new(Region::of_class(classes, width, class).minus(&detector)));
        let detected = Labelled::new(detector);
        let mut components = Vec::new();
        for (class, mask) in raw.iter().enumerate() {
            let [confidence, margin] = [confidence, margin].map(|plane| medians(mask, plane.as_ref(), width));
            components.extend(mask.shapes.iter().enumerate().map(|(index, &shape)| Component {
                class,
                index,
                shape,
                confidence: confidence.as_ref().map(|medians| medians[index]),
                margin: margin.as_ref().map(|medians| medians[index]),
                gap: detected.shapes.iter().map(|other| shape.gap(other)).reduce(f64::min),
            }));
        }
        Self { width, height, detector: detected.region, raw, components }
    }

    pub fn pixels(&self) -> u64 {
        (self.width * self.height) as u64
    }

    /// The place in [`Self::components`] of a class's component.
    pub fn place(&self, class: usize, index: usize) -> usize {
        class * self.raw[0].shapes.len() + index
    }

    /// Each class's pixels in the components that `keep` accepts by their places.
    pub fn select(&self, keep: impl Fn(usize) -> bool) -> [Region; 2] {
        [0, 1].map(|class| self.raw[class].select(|index| keep(self.place(class, index))))
    }
}

impl Frame {
    /// `truth` holds a class for each pixel of `segmentation`.
    pub fn new(segmentation: &Segmentation, detector: Region, truth: &[u8]) -> Self {
        let seen = Observation::new(segmentation, detector);
        let whole = [1, 2].map(|class| Region::of_class(truth, seen.width, class));
        let classes = whole.each_ref().map(|class| class.minus(&seen.detector));
        let truth = Truth {
            hazard: whole[0].union(&whole[1]),
            merged: Labelled::new(classes[0].union(&classes[1])),
            overlaps: seen.raw.iter().zip(&classes).flat_map(|(raw, truth)| raw.areas_within(truth)).collect(),
            classes,
        };
        Self { seen, truth }
    }

    /// Whether the component at `place` should be kept: it touches the truth of its own class.
    pub fn target(&self, place: usize) -> bool {
        self.truth.overlaps[place] > 0
    }

    /// A frame from pictures of digits, with spaces between rows. `#` in `seen` is a detected pixel.
    #[cfg(test)]
    pub fn drawn(seen: &str, truth: &str, confidence: Option<f64>) -> Self {
        let width = seen.split_whitespace().next().unwrap().len();
        let height = seen.split_whitespace().count();
        let pixels = |picture: &str| picture.bytes().filter(|&byte| byte > b' ').map(|byte| byte ^ b'0').collect();
        let classes: Vec<u8> = pixels(seen);
        let detector = Region::of_class(&classes, width, b'#' ^ b'0');
        let confidence = confidence.map(|confidence| vec![confidence; classes.len()]);
        Self::new(&Segmentation { width, height, classes, confidence, margin: None }, detector, &pixels(truth))
    }
}
