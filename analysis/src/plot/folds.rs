//! Figures of a cross-fitted result, in which the faint dots are folds or groups rather than seeds.

use super::axis::Axis;
use super::chart::{Chart, Point, Series, Spacing};
use super::forest::{Contrast, Forest};
use crate::math::describe::mean;

/// One line of [`about_zero`].
pub struct Spread {
    /// What stands on the left.
    pub label: String,
    /// Where the marker is.
    pub value: f64,
    /// Where the faint dots are.
    pub dots: Vec<f64>,
    /// What stands in the two columns on the right.
    pub figures: [String; 2],
}

/// An SVG of values on either side of zero, one to a line.
pub fn about_zero(title: &str, label: &str, headings: [&'static str; 2], lines: Vec<Spread>) -> String {
    let values: Vec<f64> = lines.iter().flat_map(|line| line.dots.iter().copied().chain([line.value, 0.0])).collect();
    let contrast = |Spread { label, value, dots, figures }| Contrast {
        label,
        seeds: dots,
        median: value,
        interval: [f64::NAN; 2],
        doubtful: false,
        figures: figures.into(),
    };
    let contrasts = lines.into_iter().map(contrast).collect();
    Forest {
        x: (Axis::over(label, &values, false), 0.0),
        rows_label: String::new(),
        headings: headings.into(),
        contrasts,
    }
    .draw(title.into())
}

/// An SVG of the folds' values at each x, with a line through their means. `labels` name x and y.
pub fn curve(title: &str, labels: [&str; 2], points: Vec<(f64, Vec<f64>)>) -> String {
    let x = Axis::over(labels[0], &points.iter().map(|point| point.0).collect::<Vec<_>>(), false);
    let point = |(x, folds): (f64, Vec<f64>)| Point {
        x,
        mean: mean(&folds),
        interval: [f64::NAN; 2],
        seeds: folds.iter().map(|&y| (x, y)).collect(),
        doubtful: false,
    };
    let series = Series { label: String::new(), points: points.into_iter().map(point).collect(), fitted: None };
    let chart = Chart { x, legend_title: String::new(), series: vec![series], spacing: Spacing::Settings };
    chart.draw(&chart.y_axis(labels[1], false), title.into())
}
