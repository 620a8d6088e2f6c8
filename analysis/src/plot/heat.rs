//! A value for each pair of two parameters, as colour.

use super::axis::Axis;
use super::frame::{Frame, HEIGHT, side_label};
use super::svg::{Anchor, Caption, FONT, INK, LEADING, MUTED, Svg};
use super::text::{widest, width_of};
use crate::wording::rounded;

/// Viridis (van der Walt and Smith) at nine even steps: it brightens steadily, with or without colour vision.
const VIRIDIS: [[u8; 3]; 9] = [
    [68, 1, 84],
    [71, 44, 122],
    [59, 81, 139],
    [44, 113, 142],
    [33, 144, 141],
    [39, 173, 129],
    [92, 200, 99],
    [170, 220, 50],
    [253, 231, 37],
];
const BAR_STEPS: usize = 64;

fn colour(share: f64) -> String {
    let position = share * (VIRIDIS.len() - 1) as f64;
    let below = (position as usize).min(VIRIDIS.len() - 2);
    let mix = |channel: usize| {
        let [from, to] = [below, below + 1].map(|step| f64::from(VIRIDIS[step][channel]));
        (from + (to - from) * (position - below as f64)).round() as u8
    };
    format!("#{:02x}{:02x}{:02x}", mix(0), mix(1), mix(2))
}

pub struct Tile {
    pub column: usize,
    pub row: usize,
    /// NaN if no seed has a value.
    pub value: f64,
    pub is_lower_bound: bool,
    /// Marked with a hollow dot.
    pub doubtful: bool,
}

/// `x` and `y` are axes of names.
pub fn draw(x: &Axis, y: &Axis, label: &str, tiles: &[Tile], caption: Caption) -> String {
    let values: Vec<f64> = tiles.iter().map(|tile| tile.value).filter(|value| value.is_finite()).collect();
    let scale = Axis::over(label, &values, Axis::suits_log(&values));
    let label = side_label(label, HEIGHT);
    let label_width = LEADING * label.len() as f64;
    let spare = 43.0 + widest(scale.ticks.iter().map(|(_, text)| text), FONT - 1.0) + label_width;
    let frame = Frame::new(x, y, HEIGHT, spare);
    let height = frame.bottom - frame.top;
    let size = ((frame.right - frame.left) / x.ticks.len() as f64, height / y.ticks.len() as f64);
    let text = |tile: &Tile| {
        format!(
            "{}{}",
            if tile.is_lower_bound { "≥" } else { "" },
            rounded(tile.value, if tile.value.abs() < 1.0 { 2 } else { 3 })
        )
    };
    let has_room = size.1 >= 16.0 && tiles.iter().all(|tile| width_of(&text(tile), 10.0) <= size.0 - 1.0);

    let mut svg = Svg::default();
    let gap = if size.0.min(size.1) > 12.0 { 1.0 } else { -0.4 };
    for tile in tiles {
        let centre = frame.at((tile.column as f64, tile.row as f64));
        let share = scale.share(tile.value);
        let corner = (centre.0 - (size.0 - gap) / 2.0, centre.1 - (size.1 - gap) / 2.0);
        svg.rect(
            corner,
            (size.0 - gap, size.1 - gap),
            &if tile.value.is_nan() { "#eeeeee".to_owned() } else { colour(share) },
        );
        let ink = if share < 0.55 { "#ffffff" } else { "#000000" };
        if tile.doubtful {
            svg.stamps([corner], "m2 4a2 2 0 1 0 4 0a2 2 0 1 0-4 0", ink, 0.9, 1.0);
        }
        if tile.value.is_nan() {
            svg.stamps([centre], "m-2.5-2.5l5 5m0-5l-5 5", MUTED, 1.0, 1.0);
        } else if has_room {
            svg.text(centre, &text(tile), Anchor::Middle, 10.0, ink);
        }
    }
    let bar = frame.right + 12.0;
    let step = height / BAR_STEPS as f64;
    for index in 0..BAR_STEPS {
        let shade = colour(1.0 - (index as f64 + 0.5) / BAR_STEPS as f64);
        svg.rect(
            (bar, frame.top + index as f64 * step),
            (12.0, if index + 1 < BAR_STEPS { 1.5 * step } else { step }),
            &shade,
        );
    }
    for (value, text) in &scale.ticks {
        let y = frame.bottom - height * scale.share(*value);
        svg.stamps([(bar + 12.0, y)], "h3", INK, 0.9, 1.0);
        svg.text((bar + 18.0, y), text, Anchor::Start, FONT - 1.0, INK);
    }
    let middle = (frame.right + spare - 4.5 - label_width / 2.0, frame.top.midpoint(frame.bottom));
    svg.centred_lines(middle, &label, Anchor::Middle, FONT, 90);
    let bottom = frame.draw_axes(&mut svg);
    svg.finish((frame.right + spare, bottom), caption)
}
