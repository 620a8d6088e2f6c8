//! The fixed rules that the learned filter is compared with.

use crate::scene::{CONFIDENT, Frame, Region, upper_rows};

pub const NAMES: [&str; 4] = ["raw", "two_of_three", "confidence", "class_rule"];

const LARGEST_SMALL: u64 = 63;

/// Each comparator's kept pixels of each class, in the last of a sequence's frames so far.
pub fn kept(so_far: &[Frame]) -> [[Region; 2]; 4] {
    let (now, earlier) = so_far.split_last().expect("there is a frame");
    let seen = &now.seen;
    let lately = |classes: &[usize]| -> Region {
        let masks = earlier.iter().rev().take(2).flat_map(|frame| classes.iter().map(|&class| &frame.seen.raw[class]));
        masks.flat_map(|mask| mask.region.runs()).copied().collect()
    };
    let doubtful = |place: usize| {
        let component = &seen.components[place];
        let is_high_up = component.class == 1 && usize::from(component.shape.y0) < upper_rows(seen.height);
        component.confidence.is_some_and(|median| median < CONFIDENT)
            && (component.shape.area <= LARGEST_SMALL || is_high_up)
    };
    let raw = seen.select(|_| true);
    let either = lately(&[0, 1]);
    let repeated = raw.each_ref().map(|mask| mask.intersection(&either));
    let confident = seen.select(|place| seen.components[place].confidence.is_some_and(|median| median >= CONFIDENT));
    let [boundary, obstacle] = seen.select(|place| !doubtful(place));
    let obstacle = obstacle.union(&raw[1].intersection(&lately(&[1])));
    [raw, repeated, confident, [boundary, obstacle]]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn areas(frames: &[&str], confidence: Option<f64>) -> [[u64; 2]; 4] {
        let frames: Vec<Frame> = frames.iter().map(|seen| Frame::drawn(seen, seen, confidence)).collect();
        kept(&frames).map(|classes| classes.map(|mask| mask.area()))
    }

    #[test]
    fn each_rule_on_a_short_sequence() {
        let frames = ["111222", "200100", "000020", "111222"];
        assert_eq!(areas(&frames, Some(0.64)), [[3, 3], [1, 2], [0, 0], [0, 1]]);
        assert_eq!(areas(&frames, Some(0.65)), [[3, 3], [1, 2], [3, 3], [3, 3]]);
        assert_eq!(areas(&frames, None), [[3, 3], [1, 2], [0, 0], [3, 3]]);
    }

    #[test]
    fn the_class_rule_spares_large_components_unless_they_are_obstacles_high_up() {
        let [boundary, obstacle, empty] = ["1", "2", "0"].map(|class| class.repeat(64));
        let rule = |rows: [&str; 2]| areas(&[&rows.join(" ")], Some(0.5))[3];
        assert_eq!([rule([&boundary, &obstacle]), rule([&obstacle, &empty])], [[64, 64], [0, 0]]);
        assert_eq!(rule([&boundary.replacen('1', "0", 1), &empty]), [0, 0]);
    }
}
