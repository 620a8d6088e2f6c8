//! The picture of one episode: its state and the estimate of it, and further quantities step by step.

use arrow::array::RecordBatch;

use super::axis::Axis;
use super::frame::{Frame, legend};
use super::svg::{Caption, INK, PALETTE, Svg, Xy};
use crate::error::refuse;
use crate::{About, Result, Table};

/// Which columns of a trace go where in the picture.
pub struct EpisodeLayout<'a> {
    /// The step's number.
    pub step: &'a str,
    /// Whether a packet was sent in the step.
    pub attempted: &'a str,
    /// Whether one arrived.
    pub delivered: &'a str,
    /// The view from above, if the state is a place. Otherwise the state's components are drawn against the step.
    pub map: Option<EpisodeMap<'a>>,
    /// Each component of the state, and the column of its estimate.
    pub states: Vec<(&'a str, &'a str)>,
    /// Further columns to draw against the step, each with its label.
    pub panels: Vec<(&'a str, &'a str)>,
}

/// The columns of three paths in a plane, each as x and y.
pub struct EpisodeMap<'a> {
    /// Where the plant is.
    pub truth: [&'a str; 2],
    /// Where it is estimated to be.
    pub estimate: [&'a str; 2],
    /// Where it should be.
    pub target: [&'a str; 2],
    /// The labels of the axes.
    pub labels: [&'a str; 2],
}

/// A column to draw against the step.
struct Panel<'a> {
    column: &'a str,
    estimate: Option<&'a str>,
    label: &'a str,
}

const SIZE: Xy = (960.0, 490.0);
const MAP_SIDE: f64 = 400.0;
const TOP: f64 = 38.0;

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
fn square_axes(points: impl Iterator<Item = Xy> + Clone, labels: [&str; 2]) -> [Axis; 2] {
    let ends = |of: fn(Xy) -> f64| {
        points.clone().map(of).fold([f64::MAX, f64::MIN], |[low, high], v| [low.min(v), high.max(v)])
    };
    let ends = [ends(|point| point.0), ends(|point| point.1)];
    let half = 0.54 * ends.iter().map(|[low, high]| high - low).fold(1.0, f64::max);
    [(labels[0], ends[0]), (labels[1], ends[1])]
        .map(|(label, [low, high])| Axis::between(label, [-half, half].map(|h| low.midpoint(high) + h)))
}

fn finite(point: &Xy) -> bool {
    point.0.is_finite() && point.1.is_finite()
}

/// A trace, and the picture so far.
struct Picture<'a> {
    step: &'a str,
    table: Table,
    svg: Svg,
    /// The rows in which a packet arrived, and those in which one was lost.
    packets: [Vec<usize>; 2],
}

impl Picture<'_> {
    fn pairs(&self, [x, y]: [&str; 2]) -> Result<Vec<Xy>> {
        Ok(self.table.numbers(x)?.iter().copied().zip(self.table.numbers(y)?.iter().copied()).collect())
    }

    fn map(&mut self, columns: &EpisodeMap) -> Result<()> {
        let paths = [self.pairs(columns.truth)?, self.pairs(columns.estimate)?, self.pairs(columns.target)?];
        // An estimate that has run away would shrink the true path to a dot, so it is followed only while it is near.
        let near = |(estimate, truth): &(&Xy, &Xy)| (estimate.0 - truth.0).hypot(estimate.1 - truth.1) < 10.0;
        let estimates = paths[1].iter().zip(&paths[0]).filter(near).map(|(estimate, _)| estimate);
        let [x, y] =
            square_axes(paths[0].iter().chain(&paths[2]).chain(estimates).copied().filter(finite), columns.labels);
        let map = Frame { x: &x, y: &y, left: 60.0, right: 60.0 + MAP_SIDE, top: TOP, bottom: TOP + MAP_SIDE };
        for (path, style) in [2, 0, 1].map(|index| (&paths[index], PATHS[index])) {
            draw_path(&mut self.svg, &map, path, style);
        }
        for kind in [1, 0] {
            let places = self.packets[kind].iter().map(|&row| paths[0][row]).filter(finite);
            stamp(&mut self.svg, kind, places.map(|point| map.at(point)));
        }
        stamp(&mut self.svg, 2, [map.at(paths[0][0])]);
        map.draw_axes(&mut self.svg);
        Ok(())
    }

    /// A stack of panels against the step, between `left` and `right`. The lowest has a tick for each arrival.
    fn panels(&mut self, [left, right]: [f64; 2], panels: &[Panel]) -> Result<()> {
        let steps = self.table.numbers(self.step)?;
        let pitch = (MAP_SIDE + 20.0) / panels.len() as f64;
        for (index, &Panel { column, estimate, label }) in panels.iter().enumerate() {
            let truth = self.pairs([self.step, column])?;
            let estimate = estimate.map(|column| self.pairs([self.step, column])).transpose()?;
            let y = Axis::over(label, &truth.iter().map(|point| point.1).chain([0.0]).collect::<Vec<_>>(), false);
            let is_last = index + 1 == panels.len();
            let mut x = Axis::over(if is_last { self.step } else { "" }, &steps, false);
            x.ticks.iter_mut().filter(|_| !is_last).for_each(|tick| tick.1.clear());
            let top = TOP + pitch * index as f64;
            let panel = Frame { x: &x, y: &y, left, right, top, bottom: top + pitch - 20.0 };
            panel.draw_grid(&mut self.svg);
            draw_path(&mut self.svg, &panel, &truth, if estimate.is_some() { PATHS[0] } else { (INK, 1.0, "") });
            draw_path(&mut self.svg, &panel, &estimate.unwrap_or_default(), PATHS[1]);
            for (kind, rows) in self.packets.iter().enumerate().filter(|_| is_last) {
                let ticks = rows.iter().map(|&row| (panel.across(steps[row]), panel.bottom));
                self.svg.stamps(ticks, ["m0-1v-5", "m0-1v-2"][kind], STAMPS[kind].1, 1.0, 1.0);
            }
            panel.draw_axes(&mut self.svg);
        }
        Ok(())
    }
}

/// The stretches of `path` that lie within the frame.
fn draw_path(svg: &mut Svg, frame: &Frame, path: &[Xy], (colour, width, dashes): (&str, f64, &str)) {
    for stretch in
        path.split(|point| !frame.x.shows(point.0) || !frame.y.shows(point.1)).filter(|stretch| stretch.len() > 1)
    {
        svg.line(stretch.iter().map(|&point| frame.at(point)), colour, width, dashes);
    }
}

/// An SVG document of one episode, from a `trace` that has a row a step.
pub fn episode_figure(trace: &RecordBatch, layout: &EpisodeLayout, title: &str) -> Result<String> {
    let table = Table::from_batch(trace, About::default())?;
    if table.rows() == 0 {
        refuse!("the episode has no steps to draw; choose another one");
    }
    let attempted = table.numbers(layout.attempted)?;
    let delivered = table.numbers(layout.delivered)?;
    // Under a delay an attempt lands in a later row: the delay is the shift that explains every arrival.
    let explains = |&shift: &usize| {
        (0..table.rows()).all(|row| delivered[row] == 0.0 || (row >= shift && attempted[row - shift] > 0.0))
    };
    let delay = (0..table.rows()).find(explains).unwrap_or_default();
    let arrived = (0..table.rows()).filter(|&row| delivered[row] > 0.0).collect();
    let lost =
        (0..table.rows()).filter(|&row| attempted[row] > 0.0 && delivered.get(row + delay) == Some(&0.0)).collect();
    let mut picture = Picture { step: layout.step, table, svg: Svg::default(), packets: [arrived, lost] };

    let has_map = layout.map.is_some();
    let entries = ["truth", "estimate", "target", "packet arrived", "packet lost", "start"].map(str::to_owned);
    legend(&mut picture.svg, "", &entries[..if has_map { 6 } else { 2 }], [60.0, SIZE.0], |svg, index, (x, y)| {
        match PATHS.get(index) {
            Some(&(colour, width, dashes)) => svg.line([(x - 10.0, y), (x + 10.0, y)], colour, width, dashes),
            None => stamp(svg, index - PATHS.len(), [(x + 4.0, y)]),
        }
    });
    if let Some(map) = &layout.map {
        picture.map(map)?;
    } else {
        let states =
            layout.states.iter().map(|&(column, estimate)| Panel { column, estimate: Some(estimate), label: column });
        picture.panels([80.0, 60.0 + MAP_SIDE], &states.collect::<Vec<_>>())?;
    }
    let panels: Vec<Panel> =
        layout.panels.iter().map(|&(column, label)| Panel { column, estimate: None, label }).collect();
    picture.panels([560.0, SIZE.0 - 18.0], &panels)?;
    Ok(picture.svg.finish(SIZE, Caption { slice: title, ..title.into() }))
}
