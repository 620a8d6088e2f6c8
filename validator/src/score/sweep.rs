//! The counts of every threshold at once, without touching a pixel.
//!
//! Pixel counts add up over components. Fused components and found hazards don't, but they follow from which
//! components are adjacent and which hazards each touches: lowering the threshold only ever joins sets.

use super::counts::Kept;
use crate::scene::{Frame, Sets};

/// All that the gates need to know of a frame's components.
pub struct Graph {
    /// Each component's counts if it alone were kept, but for `found`.
    alone: Vec<Kept>,
    adjacent: Vec<(usize, usize)>,
    /// Pairs of a component of the truth and a component that touches it, in order.
    touches: Vec<(usize, usize)>,
}

impl Graph {
    pub fn new(Frame { seen, truth }: &Frame) -> Self {
        let inside = seen.raw.iter().flat_map(|raw| raw.areas_within(&truth.merged.region));
        let alone = seen.components.iter().zip(inside).zip(&truth.overlaps).map(|((component, tp), &own)| Kept {
            tp: tp as i64,
            fp: (component.shape.area - tp) as i64,
            class_tp: [0, 1].map(|class| if class == component.class { own as i64 } else { 0 }),
            found: 0,
            wrong: (tp == 0).into(),
        });
        let mut touches = Vec::new();
        for (class, raw) in seen.raw.iter().enumerate() {
            touches.extend(
                truth.merged.ious(raw).into_iter().map(|(hazard, index, _)| (hazard, seen.place(class, index))),
            );
        }
        touches.sort_unstable();
        let adjacent = seen.raw[0].adjacent(&seen.raw[1]).into_iter().map(|(a, b)| (a, seen.place(1, b))).collect();
        Self { alone: alone.collect(), adjacent, touches }
    }

    pub fn components(&self) -> usize {
        self.alone.len()
    }

    /// Adds to `changes[k]` what the counts gain when the components of level k join those of the higher levels.
    pub fn add_changes(&self, levels: &[u8], changes: &mut [Kept]) {
        let level = |component: usize| usize::from(levels[component]);
        self.alone.iter().enumerate().for_each(|(component, alone)| changes[level(component)] += alone);
        for touching in self.touches.chunk_by(|a, b| a.0 == b.0) {
            changes[touching.iter().map(|&(_, component)| level(component)).max().unwrap_or(0)].found += 1;
        }
        let mut joins: Vec<_> = self.adjacent.iter().map(|&(a, b)| (level(a).min(level(b)), a, b)).collect();
        joins.sort_unstable_by(|a, b| b.cmp(a));
        let mut sets = Sets::new(levels.len());
        let mut is_wrong: Vec<bool> = self.alone.iter().map(|alone| alone.tp == 0).collect();
        for (level, a, b) in joins {
            if let Some((stays, goes)) = sets.join(a, b) {
                changes[level].wrong -= i64::from(is_wrong[stays] || is_wrong[goes]);
                is_wrong[stays] &= is_wrong[goes];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::counts::Counts;

    #[test]
    fn agrees_with_relabelling_the_kept_pixels() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let mut picture = |pixels: &[u8]| -> String {
                (1..=120)
                    .map(|at| if at % 12 == 0 { ' ' } else { pixels[random.usize(..pixels.len())].into() })
                    .collect()
            };
            let frame = Frame::drawn(&picture(b"0003#1122"), &picture(b"0000000000003312"), None);
            let levels: Vec<u8> = frame.seen.components.iter().map(|_| random.u8(0..5)).collect();
            let mut changes = [Kept::default(); 5];
            let mut sum = Kept::default();
            Graph::new(&frame).add_changes(&levels, &mut changes);
            for level in (0..5).rev() {
                sum += &changes[usize::from(level)];
                assert_eq!(sum, Counts::new(&frame, &frame.seen.select(|place| levels[place] >= level)).kept());
            }
        }
    }
}
