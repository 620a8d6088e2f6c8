//! Frames before and after the filter, chosen by rule so that the worst is shown beside the best.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use crate::fit::CrossFit;
use crate::input::raster::encode_png;
use crate::scene::{Frame, Region};
use crate::stages::Prepared;

/// Okabe and Ito's colours, on greys.
const COLOURS: [(&str, [u8; 3]); 6] = [
    ("background", [250, 250, 250]),
    ("detector's boxes", [215, 215, 215]),
    ("hazard missed", [60, 60, 60]),
    ("true boundary", [0, 158, 115]),
    ("true obstacle", [0, 114, 178]),
    ("false", [230, 159, 0]),
];

pub fn legend() -> Json {
    COLOURS[1..]
        .iter()
        .map(|(name, [r, g, b])| json!({ "name": name, "colour": format!("#{r:02x}{g:02x}{b:02x}") }))
        .collect()
}

fn draw(Frame { seen, truth }: &Frame, kept: [Region; 2]) -> String {
    let mut pixels = vec![0; seen.width * seen.height];
    seen.detector.paint(&mut pixels, seen.width, 1);
    truth.merged.region.paint(&mut pixels, seen.width, 2);
    for (colour, mask) in (3..).zip(kept) {
        mask.paint(&mut pixels, seen.width, 5);
        mask.intersection(&truth.merged.region).paint(&mut pixels, seen.width, colour);
    }
    BASE64_STANDARD.encode(encode_png(&pixels, seen.width, Some(&COLOURS.map(|(_, colour)| colour))))
}

pub fn examples(prepared: &Prepared, fit: &CrossFit) -> Json {
    let area = |frame: usize, target: bool, keep: bool| -> u64 {
        let rows = prepared.rows_of(frame).filter(|&row| (prepared.rows.labels[row], fit.keep[row]) == (target, keep));
        rows.map(|row| prepared.component(row).shape.area).sum()
    };
    let frames = prepared.data.frames.len();
    let most =
        |target, keep| (0..frames).max_by_key(|&at| area(at, target, keep)).filter(|&at| area(at, target, keep) > 0);
    let chosen = [
        ("Most false area dropped", most(false, false)),
        ("Most true area lost", most(true, false)),
        ("Most false area kept", most(false, true)),
        ("Middle of the first group", Some(prepared.data.groups[0].end / 2)),
    ];
    let example = |(title, at): (&str, Option<usize>)| {
        let frame = &prepared.data.frames[at?];
        let keep = &fit.keep[prepared.rows_of(at?)];
        let images =
            [frame.seen.select(|_| true), frame.seen.select(|place| keep[place])].map(|kept| draw(frame, kept));
        Some(json!({ "title": title, "id": prepared.data.entries[at?].id, "images": images }))
    };
    chosen.into_iter().filter_map(example).collect()
}
