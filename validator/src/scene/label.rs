//! 8-connected components, numbered in raster order of their first pixels.

use super::{Region, Run};

/// Sets that can be joined. A set goes by its smallest member.
pub struct Sets(Vec<usize>);

impl Sets {
    pub fn new(members: usize) -> Self {
        Self((0..members).collect())
    }

    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Joins two members' sets, and returns the names of the set that stays and the one that goes, if they differ.
    pub fn join(&mut self, a: usize, b: usize) -> Option<(usize, usize)> {
        let a = self.find(a);
        let b = self.find(b);
        self.0[a.max(b)] = a.min(b);
        (a != b).then_some((a.min(b), a.max(b)))
    }
}

/// A component's area and half-open box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub area: u64,
    pub x0: u16,
    pub y0: u16,
    pub x1: u16,
    pub y1: u16,
}

impl Shape {
    /// The distance between two boxes.
    pub fn gap(&self, other: &Self) -> f64 {
        let dx = f64::from(self.x0.saturating_sub(other.x1).max(other.x0.saturating_sub(self.x1)));
        let dy = f64::from(self.y0.saturating_sub(other.y1).max(other.y0.saturating_sub(self.y1)));
        (dx * dx + dy * dy).sqrt()
    }
}

/// A region cut into its components.
#[derive(Clone, Debug, Default)]
pub struct Labelled {
    pub region: Region,
    /// The component of each run.
    labels: Vec<u32>,
    pub shapes: Vec<Shape>,
}

/// Calls `meet` with the indices of each run of `upper` and each of `lower` that lies `rows` below it and shares a
/// side or a corner with it.
fn neighbours(upper: &[Run], lower: &[Run], rows: u16, mut meet: impl FnMut(usize, usize)) {
    let mut first = 0;
    for (index, run) in upper.iter().enumerate() {
        first += lower[first..].iter().take_while(|other| (other.y, other.x1) < (run.y + rows, run.x0)).count();
        let touching = lower[first..].iter().take_while(|other| (other.y, other.x0) <= (run.y + rows, run.x1));
        (first..first + touching.count()).for_each(|other| meet(index, other));
    }
}

impl Labelled {
    pub fn new(region: Region) -> Self {
        let runs = region.runs();
        let mut sets = Sets::new(runs.len());
        let mut labels = vec![0; runs.len()];
        let mut shapes = Vec::new();
        neighbours(runs, runs, 1, |a, b| _ = sets.join(a, b));
        for (index, run) in runs.iter().enumerate() {
            let first = sets.find(index);
            if first == index {
                labels[index] = shapes.len() as u32;
                shapes.push(Shape { area: 0, x0: run.x0, y0: run.y, x1: run.x1, y1: run.y });
            }
            labels[index] = labels[first];
            let shape = &mut shapes[labels[index] as usize];
            shape.x0 = shape.x0.min(run.x0);
            shape.x1 = shape.x1.max(run.x1);
            shape.y1 = run.y + 1;
            shape.area += run.area();
        }
        Self { region, labels, shapes }
    }

    /// Each run with its component.
    pub fn runs(&self) -> impl Iterator<Item = (usize, Run)> {
        self.labels.iter().map(|&label| label as usize).zip(self.region.runs().iter().copied())
    }

    /// The pixels of the components that `keep` accepts.
    pub fn select(&self, keep: impl Fn(usize) -> bool) -> Region {
        self.runs().filter(|&(label, _)| keep(label)).map(|(_, run)| run).collect()
    }

    /// For each component, how many of its pixels lie in `other`.
    pub fn areas_within(&self, other: &Region) -> Vec<u64> {
        let mut areas = vec![0; self.shapes.len()];
        self.region.overlaps(other, |run, _, shared| areas[self.labels[run] as usize] += shared.area());
        areas
    }

    /// Each component here and each of `other` that share pixels, with their intersection over union.
    pub fn ious(&self, other: &Self) -> Vec<(usize, usize, f64)> {
        let mut pieces = Vec::new();
        self.region.overlaps(&other.region, |a, b, shared| pieces.push(((self.labels[a], other.labels[b]), shared)));
        pieces.sort_unstable_by_key(|&(pair, _)| pair);
        let iou = |pieces: &[((u32, u32), Run)]| {
            let a = pieces[0].0.0 as usize;
            let b = pieces[0].0.1 as usize;
            let shared: u64 = pieces.iter().map(|(_, run)| run.area()).sum();
            (a, b, shared as f64 / (self.shapes[a].area + other.shapes[b].area - shared) as f64)
        };
        pieces.chunk_by(|a, b| a.0 == b.0).map(iou).collect()
    }

    /// Each component here and each of `other` that would fuse in the union of the two regions.
    pub fn adjacent(&self, other: &Self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        let [here, there] = [self, other].map(|side| side.region.runs());
        let mut add = |a: usize, b: usize| pairs.push((self.labels[a] as usize, other.labels[b] as usize));
        neighbours(here, there, 0, &mut add);
        neighbours(here, there, 1, &mut add);
        neighbours(there, here, 1, |b, a| add(a, b));
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_match_scipy() {
        let cases: Vec<Vec<String>> = serde_json::from_str(include_str!("../../fixtures/labels.json")).unwrap();
        assert!(cases.len() >= 20);
        for rows in cases {
            // `.` is background, and the components are `A`, `B` and so on through ASCII.
            let expected = rows.concat().into_bytes();
            let width = rows[0].len();
            let mask: Vec<u8> = expected.iter().map(|&pixel| u8::from(pixel != b'.')).collect();
            let mut found = vec![b'.'; mask.len()];
            for (label, run) in Labelled::new(Region::of_class(&mask, width, 1)).runs() {
                found[run.span(width)].fill(b'A' + label as u8);
            }
            assert_eq!(found, expected, "{rows:#?}");
        }
    }
}
