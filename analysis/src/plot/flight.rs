//! The picture of one episode: the flight from above, and its distance, error and age step by step.

use arrow::array::RecordBatch;

use super::axis::Axis;
use super::frame::{Frame, legend};
use super::svg::{Anchor, FONT, INK, PALETTE, Svg, Xy, shortened};
use crate::error::refuse;
use crate::{About, Result, Table};

const SIZE: Xy = (960.0, 510.0);
const MAP_SIDE: f64 = 400.0;
const TOP: f64 = 58.0;

/// Colour, width and dashes of the truth, the estimate and the target.
const PATHS: [(&str, f64, &str); 3] =
    [(PALETTE[0], 1.7, ""), (PALETTE[1], 1.1, r#" stroke-dasharray="4 2""#), ("#999999", 1.2, "")];
/// Shape, colour and stroke of a packet that arrived, of one that was lost, and of the start.
const STAMPS: [(&str, &str, f64); 3] = [
    ("h.01", PALETTE[2], 4.6),
    ("m-2.2-2.2l4.4 4.4m0-4.4l-4.4 4.4", INK, 0.9),
    ("m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0", INK, 1.3),
];

fn stamp(svg: &mut Svg, kind: usize, points: impl IntoIterator<Item = Xy>) {
    let (shape, colour, width) = STAMPS[kind];
    svg.stamps(points, shape, colour, width, 1.0);
}

/// Two axes of equal scale about `points`.
fn square_axes(points: impl Iterator<Item = Xy> + Clone) -> [Axis; 2] {
    let ends = |of: fn(Xy) -> f64| {
        points.clone().map(of).fold([f64::MAX, f64::MIN], |[low, high], v| [low.min(v), high.max(v)])
    };
    let ends = [ends(|point| point.0), ends(|point| point.1)];
    let half = 0.54 * ends.iter().map(|[low, high]| high - low).fold(1.0, f64::max);
    [("x (m)", ends[0]), ("y (m)", ends[1])]
        .map(|(label, [low, high])| Axis::between(label, [-half, half].map(|h| low.midpoint(high) + h)))
}

/// An SVG document of one UAV episode.
///
/// `trace` has a row a step, with the columns `step`; the true `x`, `y`, `tx` and `ty`; `est_x` and `est_y`;
/// `attempted` and `delivered`; and `dist`, `est_mse` and `age`.
pub fn flight(trace: &RecordBatch, title: &str) -> Result<String> {
    let table = Table::from_batch(trace, About::default())?;
    if table.rows() == 0 {
        refuse!("the episode has no steps to draw; choose another one");
    }
    let pairs = |x: &str, y: &str| -> Result<Vec<Xy>> {
        Ok(table.numbers(x)?.iter().copied().zip(table.numbers(y)?.iter().copied()).collect())
    };
    let finite = |point: &Xy| point.0.is_finite() && point.1.is_finite();
    let paths = [pairs("x", "y")?, pairs("est_x", "est_y")?, pairs("tx", "ty")?];
    let (steps, packets) = (table.numbers("step")?, pairs("attempted", "delivered")?);
    let of_kind = |kind: usize| {
        let is = move |&(attempted, delivered): &Xy| {
            if kind == 0 { delivered > 0.0 } else { attempted > 0.0 && delivered == 0.0 }
        };
        packets.iter().enumerate().filter(move |(_, packet)| is(packet)).map(|(row, _)| row)
    };

    let mut svg = Svg::default();
    let entries = ["truth", "estimate", "target", "packet arrived", "packet lost", "start"].map(str::to_owned);
    legend(&mut svg, "", &entries, [60.0, SIZE.0], |svg, index, (x, y)| match PATHS.get(index) {
        Some(&(colour, width, dashes)) => svg.line([(x - 10.0, y), (x + 10.0, y)], colour, width, dashes),
        None => stamp(svg, index - PATHS.len(), [(x + 4.0, y)]),
    });
    svg.text((60.0, 36.0), &shortened(title, FONT, SIZE.0 - 70.0), Anchor::Start, FONT, INK);

    // An estimate that has run away would shrink the flight to a dot, so it is followed only while it is near.
    let near = |(estimate, truth): &(&Xy, &Xy)| (estimate.0 - truth.0).hypot(estimate.1 - truth.1) < 10.0;
    let estimates = paths[1].iter().zip(&paths[0]).filter(near).map(|(estimate, _)| estimate);
    let [x, y] = square_axes(paths[0].iter().chain(&paths[2]).chain(estimates).copied().filter(finite));
    let map = Frame { x: &x, y: &y, left: 60.0, right: 60.0 + MAP_SIDE, top: TOP, bottom: TOP + MAP_SIDE };
    for (path, (colour, width, dashes)) in [2, 0, 1].map(|index| (&paths[index], PATHS[index])) {
        for stretch in path.split(|point| !x.shows(point.0) || !y.shows(point.1)).filter(|stretch| stretch.len() > 1) {
            svg.line(stretch.iter().map(|&point| map.at(point)), colour, width, dashes);
        }
    }
    for kind in [1, 0] {
        stamp(&mut svg, kind, of_kind(kind).map(|row| paths[0][row]).filter(finite).map(|point| map.at(point)));
    }
    stamp(&mut svg, 2, [map.at(paths[0][0])]);
    map.draw_axes(&mut svg);

    let panels = [
        ("dist", "distance to target (m)", PALETTE[0]),
        ("est_mse", "est_mse", PALETTE[1]),
        ("age", "age (steps)", INK),
    ];
    for (index, (column, label, colour)) in panels.into_iter().enumerate() {
        let points: Vec<Xy> = pairs("step", column)?.into_iter().filter(finite).collect();
        let y = Axis::over(label, &points.iter().map(|point| point.1).chain([0.0]).collect::<Vec<_>>(), false);
        let is_last = index + 1 == panels.len();
        let mut x = Axis::over(if is_last { "step" } else { "" }, &steps, false);
        x.ticks.iter_mut().filter(|_| !is_last).for_each(|tick| tick.1.clear());
        let top = TOP + 140.0 * index as f64;
        let panel = Frame { x: &x, y: &y, left: 560.0, right: SIZE.0 - 18.0, top, bottom: top + 120.0 };
        panel.draw_grid(&mut svg);
        svg.line(points.iter().map(|&point| panel.at(point)), colour, 1.2, "");
        if is_last {
            svg.stamps(of_kind(0).map(|row| (panel.across(steps[row]), panel.bottom)), "m0-1v-4", PALETTE[2], 1.0, 1.0);
        }
        panel.draw_axes(&mut svg);
    }
    Ok(svg.finish(SIZE, title))
}
