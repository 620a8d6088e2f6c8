//! One synthetic recording: drifting kerbs and obstacles, a detector that boxes some, and a segmenter that errs.

use fastrand::Rng;

use super::Scenario;
use crate::input::detector_mask;
use crate::scene::{Frame, Segmentation};

/// The share of hazards that the segmenter of [`Scenario::NearMiss`] finds.
const FOUND: f64 = 0.485;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Hazard,
    /// An obstacle with a box around it.
    Detected,
    /// Nothing, which the segmenter takes for a hazard frame after frame.
    Phantom,
}

/// A sheared ellipse. Lengths are shares of the grid.
#[derive(Clone, Copy)]
struct Blob {
    class: u8,
    centre: [f64; 2],
    radii: [f64; 2],
    slope: f64,
    confidence: f64,
}

struct Thing {
    kind: Kind,
    blob: Blob,
    velocity: [f64; 2],
}

/// One frame's images, and its boxes in the grid's pixels.
pub struct Shot {
    pub truth: Vec<u8>,
    pub mask: Vec<u8>,
    pub confidence: Vec<f32>,
    pub margin: Vec<f32>,
    pub boxes: Vec<[f64; 4]>,
}

pub struct World {
    scenario: Scenario,
    size: [usize; 2],
    random: Rng,
    /// How much surer the segmenter is in this recording than in others.
    bias: f64,
    things: Vec<Thing>,
    /// Hazards still to be added, for the share found to stay at [`FOUND`].
    owed: f64,
}

impl Blob {
    fn pixels(self, [width, height]: [usize; 2]) -> impl Iterator<Item = usize> {
        let size = [width as f64, height as f64];
        let mut pixels = Vec::new();
        let [cx, cy] = [0, 1].map(|k| self.centre[k] * size[k]);
        let [rx, ry] = [0, 1].map(|k| (self.radii[k] * size[k]).max(1.0));
        for x in (cx - rx).ceil() as usize..((cx + rx).ceil() as usize).min(width) {
            let dx = x as f64 - cx;
            let middle = cy + self.slope * dx;
            let reach = ry * (1.0 - dx * dx / (rx * rx)).max(0.0).sqrt();
            let rows = (middle - reach).ceil() as usize..((middle + reach).ceil() as usize).min(height);
            pixels.extend(rows.map(|y| y * width + x));
        }
        pixels.into_iter()
    }
}

impl World {
    pub fn new(scenario: Scenario, size: [usize; 2], seed: u64) -> Self {
        let mut world = Self { scenario, size, random: Rng::with_seed(seed), bias: 0.0, things: Vec::new(), owed: 0.0 };
        world.bias = world.between(-0.03, 0.03);
        let phantoms = if scenario == Scenario::Stop { 8 } else { 2 };
        for (kind, number) in [(Kind::Phantom, phantoms), (Kind::Detected, 2), (Kind::Hazard, 10)] {
            for _ in 0..number {
                let thing = world.spawn(kind, world.things.len());
                world.things.push(thing);
            }
        }
        world
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.random.f64()
    }

    fn spawn(&mut self, kind: Kind, index: usize) -> Thing {
        let (class, radii, slope) = match index % 3 {
            0 if kind != Kind::Detected => {
                (1, [self.between(0.04, 0.09), self.between(0.007, 0.014)], self.between(-0.4, 0.4))
            }
            _ => (2, [self.between(0.015, 0.04), self.between(0.02, 0.055)], 0.0),
        };
        let centre = [self.between(0.05, 0.95), self.between(0.15, 0.92)];
        let confidence = self.between(0.68, 0.92);
        let velocity = [self.between(-0.004, 0.004), self.between(0.0, 0.003)];
        Thing { kind, blob: Blob { class, centre, radii, slope, confidence }, velocity }
    }

    fn segment(&mut self, shot: &mut Shot, blob: Blob) {
        let level = blob.confidence + self.bias + self.between(-0.06, 0.06);
        let rival = self.between(0.4, 0.6);
        for pixel in blob.pixels(self.size) {
            let confidence = (level + self.between(-0.05, 0.05)).clamp(0.4, 1.0);
            shot.mask[pixel] = blob.class;
            shot.confidence[pixel] = confidence as f32;
            shot.margin[pixel] = (confidence - rival * (1.0 - confidence)) as f32;
        }
    }

    /// Moves everything on by a frame, and shows it.
    pub fn shoot(&mut self) -> Shot {
        let pixels = self.size[0] * self.size[1];
        let size = self.size.map(|side| side as f64);
        let truth = vec![0; pixels];
        let mask = vec![0; pixels];
        let boxes = Vec::new();
        let mut shot = Shot { truth, mask, confidence: vec![0.9; pixels], margin: vec![0.85; pixels], boxes };
        for _ in 0..self.random.usize(10..=16) {
            let class = self.random.u8(1..=2);
            let centre = [self.random.f64(), self.random.f64()];
            let radii = [self.between(0.006, 0.035), self.between(0.006, 0.035)];
            let confidence = self.between(0.42, 0.7);
            self.segment(&mut shot, Blob { class, centre, radii, slope: 0.0, confidence });
        }
        for index in 0..self.things.len() {
            let Thing { kind, mut blob, velocity } = self.things[index];
            blob.centre = [0, 1].map(|k| blob.centre[k] + velocity[k]);
            self.things[index].blob = blob;
            if self.random.f64() < 0.03 || blob.centre.iter().any(|share| !(0.02..0.98).contains(share)) {
                self.things[index] = self.spawn(kind, index);
            }
            if kind != Kind::Phantom {
                blob.pixels(self.size).for_each(|pixel| shot.truth[pixel] = blob.class);
            }
            if kind == Kind::Detected {
                let corner = |at: usize| blob.centre[at % 2] + blob.radii[at % 2] * if at < 2 { -1.0 } else { 1.0 };
                shot.boxes.push([0, 1, 2, 3].map(|at| (corner(at) * size[at % 2]).round()));
            }
            if self.random.f64() < 0.95 {
                blob.centre = blob.centre.map(|share| share + self.between(-0.003, 0.003));
                blob.radii = blob.radii.map(|radius| radius * self.between(0.88, 1.06));
                self.segment(&mut shot, blob);
            }
        }
        if self.scenario == Scenario::NearMiss {
            self.overlook(&mut shot);
        }
        shot
    }

    /// Adds specks to the truth where nothing else is.
    fn overlook(&mut self, shot: &mut Shot) {
        let [width, height] = self.size;
        let segmentation = Segmentation { width, height, classes: shot.mask.clone(), confidence: None, margin: None };
        let detector =
            detector_mask(&shot.boxes, Some(self.size.map(|side| side as f64)), self.size).unwrap_or_default();
        let Frame { seen, truth } = Frame::new(&segmentation, detector, &shot.truth);
        let touched = truth.merged.areas_within(&seen.raw[0].region.union(&seen.raw[1].region));
        self.owed += touched.iter().filter(|&&area| area > 0).count() as f64 / FOUND - touched.len() as f64;
        let mut taken: Vec<u8> = shot.mask.iter().zip(&shot.truth).map(|(mask, truth)| mask | truth).collect();
        seen.detector.paint(&mut taken, width, 1);
        for _ in 0..200 {
            let corner = self.random.usize(..height - 3) * width + self.random.usize(..width - 3);
            if self.owed >= 0.5 && (0..16).all(|at| taken[corner + at / 4 * width + at % 4] == 0) {
                for pixel in [0, 1, width, width + 1].map(|offset| corner + width + 1 + offset) {
                    shot.truth[pixel] = 2;
                    taken[pixel] = 1;
                }
                self.owed -= 1.0;
            }
        }
    }
}
