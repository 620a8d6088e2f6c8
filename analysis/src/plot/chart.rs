//! Means against a parameter, with their intervals and the single seeds behind them.

use super::axis::Axis;
use super::frame::{Frame, HEIGHT, legend};
use super::svg::{Caption, PALETTE, Svg, Xy};

/// The dashes of a line, for each round through the colours.
const DASHES: [&str; 3] = ["", r#" stroke-dasharray="6 2.5""#, r#" stroke-dasharray="7 2 1.5 2""#];

/// How many series differ in colour, and how many differ at all.
pub const COLOURS: usize = PALETTE.len();
pub const MOST_SERIES: usize = COLOURS * DASHES.len();

/// The room to the right of the frame.
const SPARE: f64 = 18.0;

/// With more points than this, a series is a line in a band, with markers only where it is doubtful.
const MOST_MARKERS: usize = 24;

#[derive(Clone)]
pub struct Point {
    pub x: f64,
    pub mean: f64,
    pub interval: [f64; 2],
    pub seeds: Vec<Xy>,
    /// Drawn hollow: censored, or cut short by early ends.
    pub doubtful: bool,
}

pub struct Series {
    pub label: String,
    /// In ascending order of x.
    pub points: Vec<Point>,
    /// A fitted line, drawn in place of the one through the points.
    pub fitted: Option<[Xy; 2]>,
}

/// What a place along x stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Spacing {
    /// Names, which have no order to join them in.
    Names,
    /// A few settings, each with its own tick, so a point that stands a little beside one is still read rightly.
    Settings,
    /// Numbers that are read off the axis, so every point stands exactly at its own.
    Exact,
}

pub struct Chart {
    pub x: Axis,
    pub legend_title: String,
    pub series: Vec<Series>,
    pub spacing: Spacing,
}

/// The colour and the dashes of a series.
fn style(index: usize) -> (&'static str, &'static str) {
    (PALETTE[index % COLOURS], DASHES[index / COLOURS])
}

impl Chart {
    /// A y axis that holds every mean and seed, and the intervals too unless they would squash those.
    pub fn y_axis(&self, label: &str, log: bool) -> Axis {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let seeds = points().flat_map(|point| &point.seeds).map(|seed| seed.1);
        let mut values: Vec<f64> = seeds.chain(points().map(|point| point.mean)).collect();
        let (low, high) =
            values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &y| (low.min(y), high.max(y)));
        let least_positive = values.iter().copied().filter(|&y| y > 0.0).fold(f64::INFINITY, f64::min);
        let reach = match log {
            true => least_positive / 4.0..=high * 4.0,
            false => (2.0 * low - high).max(if low < 0.0 { f64::MIN } else { 0.0 })..=2.0 * high - low,
        };
        values.extend(points().flat_map(|point| point.interval).filter(|end| reach.contains(end)));
        values.extend(self.series.iter().filter_map(|series| series.fitted).flatten().map(|(_, y)| y));
        Axis::over(label, &values, log)
    }

    pub fn draw(&self, y: &Axis, caption: Caption) -> String {
        let mut svg = Svg::default();
        let mut frame = Frame::new(&self.x, y, HEIGHT, SPARE);
        let width = frame.right + SPARE;
        if self.series.iter().any(|series| !series.label.is_empty()) {
            let labels: Vec<String> = self.series.iter().map(|series| series.label.clone()).collect();
            let top = legend(&mut svg, &self.legend_title, &labels, [frame.left, width - 4.0], |svg, index, (x, y)| {
                let (colour, dashes) = style(index);
                svg.line([(x - 10.0, y), (x + 10.0, y)], colour, 1.6, dashes);
                if !self.is_band(&self.series[index]) {
                    svg.marker((x, y), index, false);
                }
            });
            frame = frame.below(top);
        }
        frame.draw_grid(&mut svg);
        // Series stand a little apart, where that misleads nobody, so that none hides another.
        let count = self.series.len() as f64;
        let apart = match self.spacing {
            Spacing::Names => (0.6 * (frame.right - frame.left) / (self.x.ticks.len() as f64 * count)).min(16.0),
            Spacing::Settings => (21.0 / count).min(3.0),
            Spacing::Exact => 0.0,
        };
        for index in 0..self.series.len() {
            self.draw_series(&mut svg, &frame, index, apart * (index as f64 - (count - 1.0) / 2.0));
        }
        let bottom = frame.draw_axes(&mut svg);
        svg.finish((width, bottom), caption)
    }

    fn is_band(&self, series: &Series) -> bool {
        series.points.len() > MOST_MARKERS && series.fitted.is_none() && self.spacing != Spacing::Names
    }

    fn draw_series(&self, svg: &mut Svg, frame: &Frame, index: usize, shift: f64) {
        let series @ Series { points, fitted, .. } = &self.series[index];
        let (colour, dashes) = style(index);
        let at = |point: &Point, y: f64| (frame.across(point.x) + shift, frame.up(y));
        let has_interval = || points.iter().filter(|point| !point.interval[0].is_nan());
        let dense = points.len() > MOST_MARKERS;
        let beside = if dense || self.spacing == Spacing::Exact { 0.0 } else { 5.0 };
        let seeds = points.iter().filter(|point| point.seeds.len() > 1).flat_map(|point| &point.seeds);
        svg.seeds(seeds.map(|&seed| frame.at(seed)).map(|(x, y)| (x + shift + beside, y)), colour, dense);

        if let Some(ends) = fitted {
            svg.line(ends.map(|end| frame.at(end)), colour, 1.4, dashes);
        } else if self.spacing != Spacing::Names {
            // The step across the break in a log axis has no meaningful slope, so it is dotted.
            let at_zero = |point: &Point| [frame.x.has_zero && point.x == 0.0, frame.y.has_zero && point.mean == 0.0];
            let runs: Vec<&[Point]> = points.chunk_by(|a, b| at_zero(a) == at_zero(b)).collect();
            runs.iter().for_each(|run| svg.line(run.iter().map(|point| at(point, point.mean)), colour, 1.6, dashes));
            for pair in runs.windows(2) {
                let ends = [&pair[0][pair[0].len() - 1], &pair[1][0]].map(|point| at(point, point.mean));
                svg.line(ends, colour, 1.2, r#" stroke-dasharray="2 3""#);
            }
        }
        if self.is_band(series) {
            let edge = |end: usize| has_interval().map(move |point| at(point, point.interval[end]));
            svg.area(edge(0).chain(edge(1).rev()), colour);
            let doubtful = points.iter().filter(|point| point.doubtful);
            return doubtful.for_each(|point| svg.marker(at(point, point.mean), index, true));
        }
        for point in has_interval() {
            svg.line(point.interval.map(|end| at(point, end)), colour, 1.1, "");
            // An end without a cap lies beyond the axis.
            let ends = point.interval.iter().filter(|&&end| frame.y.shows(end));
            svg.stamps(ends.map(|&end| at(point, end)), "m-2.5 0h5", colour, 1.1, 1.0);
        }
        points.iter().for_each(|point| svg.marker(at(point, point.mean), index, point.doubtful));
    }
}
