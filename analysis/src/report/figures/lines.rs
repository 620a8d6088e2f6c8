//! Metrics against a parameter, or against another metric.

use std::collections::HashMap;

use super::points::{self, PointRow};
use super::{Drawing, MOST_POINTS, Painter, codes_of, group_label, point};
use crate::Result;
use crate::math::describe::mean;
use crate::plot::axis::Axis;
use crate::plot::chart::{Chart, Point, Series, Spacing};
use crate::recipe::Lines;
use crate::sample::GroupSample;
use crate::table::Key;
use crate::wording::list;

/// A metric in the groups that make one line.
struct Line<'a> {
    metric: &'a str,
    label: String,
    cells: Vec<GroupSample>,
}

/// The x axis, and where each group stands on it, by the group's row.
struct Places {
    axis: Axis,
    spacing: Spacing,
    of_row: HashMap<u32, f64>,
    /// If x is a metric: its value in each seed.
    measured: HashMap<u32, GroupSample>,
}

impl Painter<'_> {
    fn measured_places(&mut self, lines: &Lines, along: &[Key]) -> Result<Places> {
        let (_, mut cells) = self.cells(&lines.x, &lines.scope, along, true)?;
        cells.retain(|cell| cell.usable().next().is_some());
        let values: Vec<f64> = cells.iter().flat_map(GroupSample::values).collect();
        let log = lines.log_x.unwrap_or_else(|| Axis::suits_log(&values));
        Ok(Places {
            axis: Axis::over(&self.label(&lines.x, &self.labels.x_label), &values, log),
            spacing: Spacing::Exact,
            of_row: cells.iter().map(|cell| (cell.row, mean(&cell.values()))).collect(),
            measured: cells.into_iter().map(|cell| (cell.row, cell)).collect(),
        })
    }

    fn set_places(&mut self, key: &Key, cells: &[&GroupSample], log: Option<bool>) -> Places {
        let codes = self.thin_levels(key, &codes_of(cells.iter().copied(), key), MOST_POINTS);
        let (axis, places, spacing) = self.x_axis(key, &codes, log);
        let place =
            |cell: &&GroupSample| Some((cell.row, places[codes.binary_search(&key.codes[cell.row as usize]).ok()?]));
        Places { axis, spacing, of_row: cells.iter().filter_map(place).collect(), measured: HashMap::new() }
    }

    pub(super) fn lines(mut self, lines: &Lines) -> Result<Drawing> {
        let is_measured = lines.x_is_metric || !lines.along.is_empty();
        let axes = self.table.factors(if is_measured { &lines.along } else { std::slice::from_ref(&lines.x) })?;
        let mut by = Vec::new();
        let mut all = Vec::new();
        for metric in &lines.metric {
            let (keys, cells) = self.cells(metric, &lines.scope, &axes, is_measured)?;
            for run in GroupSample::runs(&cells, &keys) {
                let parts = [(lines.metric.len() > 1).then(|| metric.clone()), Some(group_label(&keys, run[0].row))];
                let label = list(parts.into_iter().flatten().filter(|part| !part.is_empty()));
                all.push(Line { metric, label, cells: run.to_vec() });
            }
            by = keys;
        }
        let has_value = |cell: &&GroupSample| cell.usable().next().is_some();
        let drawn: Vec<&Line> = all.iter().filter(|line| line.cells.iter().any(|cell| has_value(&cell))).collect();
        let drawn = self.thin_lines(&drawn, &by, "lines");
        let cells: Vec<&GroupSample> = drawn.iter().flat_map(|line| &line.cells).filter(has_value).collect();
        let places = match is_measured {
            true => self.measured_places(lines, &axes)?,
            false => self.set_places(&axes[0], &cells, lines.log_x),
        };

        let log = points::is_log(cells.iter().copied(), lines.log_y);
        let dots = self.dots(&cells, places.of_row.len());
        self.explain_hollow(&cells, "Hollow markers");
        let to_point = |cell: &GroupSample| {
            let x = *places.of_row.get(&cell.row)?;
            let x_of = |seed| places.measured.get(&cell.row).and_then(|it| it.get(seed)).map_or(x, |it| it.value);
            Some(point(x, cell, x_of, dots, log))
        };
        let mut series = Vec::new();
        for line in drawn {
            let mut points: Vec<Point> = line.cells.iter().filter(has_value).filter_map(to_point).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            let points = self.thin(&points, MOST_POINTS, "points of a line");
            series.push(Series { label: line.label.clone(), points, fitted: None });
        }

        let mut rows = Vec::new();
        for Line { metric, cells, .. } in &all {
            let x = |cell: &GroupSample| places.of_row.get(&cell.row).copied().unwrap_or(f64::NAN);
            rows.extend(cells.iter().map(|cell| PointRow { metric, cell, x: x(cell) }));
        }
        let numbers = points::numbers(&rows, &[&by[..], &axes].concat(), is_measured.then_some(&lines.x), log)?;
        let chart = Chart { x: places.axis, legend_title: self.names(&by), series, spacing: places.spacing };
        let y = chart.y_axis(&self.label(&list(&lines.metric), &self.labels.y_label), log);
        Ok(self.finish(chart.draw(&y, self.caption()), numbers))
    }
}
