//! Means against a parameter, with their intervals and the single seeds behind them.

use super::axis::Axis;
use super::frame::{Frame, WIDTH, legend};
use super::svg::{Caption, PALETTE, Svg, Xy};

pub const MOST_SERIES: usize = PALETTE.len();

/// With more points than this, a series is a line in a band, without markers.
const MOST_MARKERS: usize = 24;

#[derive(Clone)]
pub struct Point {
    pub x: f64,
    pub mean: f64,
    pub interval: [f64; 2],
    pub seeds: Vec<f64>,
    /// Drawn hollow: censored, or cut short by escapes.
    pub doubtful: bool,
}

pub struct Series {
    pub label: String,
    /// In ascending order of x.
    pub points: Vec<Point>,
    /// A fitted line, drawn in place of the one through the points.
    pub fitted: Option<[Xy; 2]>,
}

pub struct Chart {
    pub x: Axis,
    pub legend_title: String,
    pub series: Vec<Series>,
    /// Whether x has an order, so that neighbouring points may be joined.
    pub joined: bool,
}

impl Chart {
    /// A y axis that holds every mean and seed, and the intervals too unless they would squash those.
    pub fn y_axis(&self, label: &str, log: Option<bool>) -> Axis {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let means: Vec<f64> = points().map(|point| point.mean).collect();
        let mut values: Vec<f64> = points().flat_map(|point| &point.seeds).chain(&means).copied().collect();
        let log = log.unwrap_or_else(|| Axis::suits_log(&means));
        let (low, high) =
            values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &y| (low.min(y), high.max(y)));
        let least_positive = values.iter().copied().filter(|&y| y > 0.0).fold(f64::INFINITY, f64::min);
        let reach = match log {
            true => least_positive / 2.0..=high * 3.0,
            false => (2.0 * low - high).max(if low < 0.0 { f64::MIN } else { 0.0 })..=2.0 * high - low,
        };
        values.extend(points().flat_map(|point| point.interval).filter(|end| reach.contains(end)));
        values.extend(self.series.iter().filter_map(|series| series.fitted).flatten().map(|(_, y)| y));
        Axis::over(label, &values, log)
    }

    pub fn draw(&self, y: &Axis, caption: Caption) -> String {
        let mut svg = Svg::default();
        let mut frame = Frame::new(&self.x, y, 14.0, 18.0);
        if self.series.iter().any(|series| !series.label.is_empty()) {
            let labels: Vec<String> = self.series.iter().map(|series| series.label.clone()).collect();
            let top = legend(&mut svg, &self.legend_title, &labels, [frame.left, WIDTH - 4.0], |svg, index, (x, y)| {
                svg.line([(x - 10.0, y), (x + 10.0, y)], PALETTE[index], 1.6, "");
                if self.series[index].points.len() <= MOST_MARKERS || !self.joined {
                    svg.marker((x, y), index, false);
                }
            });
            frame = Frame::new(&self.x, y, top, 18.0);
        }
        frame.draw_grid(&mut svg);
        for (index, series) in self.series.iter().enumerate() {
            // Series stand a little apart so that none hides another; a fit stays exactly where it is.
            let apart = if series.fitted.is_some() || series.points.len() > MOST_MARKERS {
                0.0
            } else if self.joined {
                3.0
            } else {
                (0.6 * (frame.right - frame.left) / (self.x.ticks.len() * self.series.len()) as f64).min(16.0)
            };
            self.draw_series(&mut svg, &frame, index, apart * (index as f64 - (self.series.len() - 1) as f64 / 2.0));
        }
        let bottom = frame.draw_axes(&mut svg);
        svg.finish((WIDTH, bottom), caption)
    }

    fn draw_series(&self, svg: &mut Svg, frame: &Frame, index: usize, shift: f64) {
        let (Series { points, fitted, .. }, colour) = (&self.series[index], PALETTE[index]);
        let at = |point: &Point, y: f64| (frame.across(point.x) + shift, frame.up(y));
        let has_interval = || points.iter().filter(|point| point.interval[0].is_finite());
        let dense = points.len() > MOST_MARKERS;
        let beside = if dense { 0.0 } else { 5.0 };
        let seeds = points.iter().filter(|point| point.seeds.len() > 1);
        svg.seeds(
            seeds.flat_map(|point| point.seeds.iter().map(|&y| at(point, y))).map(|(x, y)| (x + beside, y)),
            colour,
            dense,
        );

        if let Some(ends) = fitted {
            svg.line(ends.map(|end| frame.at(end)), colour, 1.4, "");
        } else if self.joined {
            // The step across the break in a log axis has no meaningful slope, so it is dotted.
            let at_zero = |point: &Point| [frame.x.has_zero && point.x == 0.0, frame.y.has_zero && point.mean == 0.0];
            let runs: Vec<&[Point]> = points.chunk_by(|a, b| at_zero(a) == at_zero(b)).collect();
            runs.iter().for_each(|run| svg.line(run.iter().map(|point| at(point, point.mean)), colour, 1.6, ""));
            for pair in runs.windows(2) {
                let ends = [&pair[0][pair[0].len() - 1], &pair[1][0]].map(|point| at(point, point.mean));
                svg.line(ends, colour, 1.2, r#" stroke-dasharray="2 3""#);
            }
        }
        if dense && self.joined {
            let edge = |end: usize| has_interval().map(move |point| at(point, point.interval[end]));
            return svg.area(edge(0).chain(edge(1).rev()), colour);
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
