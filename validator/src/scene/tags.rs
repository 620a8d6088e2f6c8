//! The diagnostic tag for false components that no causal filter could be expected to drop.

use super::{CONFIDENT, Frame};

const LEAST_IOU: f64 = 0.10;
const SHORTEST_RUN: usize = 3;

/// For each component of a sequence: whether it is false, confident, and one of at least three false members in a
/// row of its track.
pub fn stable_high_confidence(sequence: &[Frame]) -> Vec<bool> {
    // Each false component belongs to a streak, which it takes over from its track's last member if that was false.
    let mut lengths = Vec::new();
    let mut streaks = Vec::<Option<usize>>::new();
    let mut last_start = 0;
    for (at, frame) in sequence.iter().enumerate() {
        let links = at.checked_sub(1).map(|before| links(&sequence[before], frame));
        let start = streaks.len();
        for place in 0..frame.seen.components.len() {
            let inherited = links.as_ref().and_then(|links| streaks[last_start + links[place]?]);
            streaks.push((!frame.target(place)).then(|| {
                let streak = inherited.unwrap_or(lengths.len());
                lengths.resize(lengths.len().max(streak + 1), 0);
                lengths[streak] += 1;
                streak
            }));
        }
        last_start = start;
    }
    let components = sequence.iter().flat_map(|frame| &frame.seen.components);
    let confident = components.map(|component| component.confidence.is_some_and(|median| median >= CONFIDENT));
    let long = streaks.iter().map(|streak| streak.is_some_and(|streak| lengths[streak] >= SHORTEST_RUN));
    confident.zip(long).map(|(confident, long)| confident && long).collect()
}

/// For each component of `now`, the one of `before` whose track it continues: one to one, greedily by overlap.
fn links(before: &Frame, now: &Frame) -> Vec<Option<usize>> {
    let before = &before.seen;
    let now = &now.seen;
    let mut links = vec![None; now.components.len()];
    let mut taken = vec![false; before.components.len()];
    for class in 0..2 {
        let mut pairs = before.raw[class].ious(&now.raw[class]);
        pairs.sort_by(|a, b| b.2.total_cmp(&a.2));
        for (earlier, later, iou) in pairs {
            let earlier = before.place(class, earlier);
            let later = now.place(class, later);
            if iou >= LEAST_IOU && !taken[earlier] && links[later].is_none() {
                links[later] = Some(earlier);
                taken[earlier] = true;
            }
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(frames: &[(&str, &str, f64)]) -> String {
        let frames: Vec<Frame> =
            frames.iter().map(|&(seen, truth, sure)| Frame::drawn(seen, truth, Some(sure))).collect();
        stable_high_confidence(&frames).into_iter().map(|tag| if tag { 'T' } else { '-' }).collect()
    }

    #[test]
    fn three_false_members_in_a_row() {
        let wrong = ("1", "0", 0.65);
        let right = ("1", "1", 0.9);
        let unsure = ("1", "0", 0.64);
        assert_eq!(tags(&[wrong, wrong, right, wrong, unsure, wrong]), "---T-T");
        assert_eq!(tags(&[wrong, wrong, ("0", "0", 0.9), wrong]), "---");
    }

    #[test]
    fn a_track_follows_the_larger_overlap_then_the_first_component() {
        let split = |last| tags(&[("11111", "00000", 0.9), ("11111", "00000", 0.9), (last, "00000", 0.9)]);
        assert_eq!([split("10111"), split("11011")], ["TT-T", "TTT-"]);
        let long = ("11111111111", "00000000000", 0.9);
        assert_eq!(tags(&[long, long, ("10000000000", long.1, 0.9)]), "---");
    }
}
