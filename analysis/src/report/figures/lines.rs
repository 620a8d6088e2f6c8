//! Metrics against a parameter, or against another metric.

use arrow::compute::concat_batches;

use super::{MOST_POINTS, Painter, codes_of, group_label, point};
use crate::Result;
use crate::math::describe::mean;
use crate::output::{Builder, Output};
use crate::plot::axis::Axis;
use crate::plot::chart::{Chart, MOST_SERIES, Point, Series};
use crate::recipe::Lines;
use crate::sample::Cell;
use crate::wording::list;

/// The outputs one below the other, each row with the name of its metric.
fn stacked(metrics: &[String], mut outputs: Vec<Output>) -> Result<Output> {
    let schema = outputs[0].table.schema();
    if outputs.len() == 1 || outputs.iter().any(|output| output.table.schema() != schema) {
        return Ok(outputs.swap_remove(0));
    }
    let names: Vec<&String> =
        metrics.iter().zip(&outputs).flat_map(|(name, output)| vec![name; output.table.num_rows()]).collect();
    let names = Builder::new(&names).text("metric", |name| Some((*name).clone())).finish()?;
    let rows = concat_batches(&schema, outputs.iter().map(|output| &output.table))?;
    let schema = arrow::datatypes::Schema::new([&names.schema().fields()[..], &schema.fields()[..]].concat());
    let table = arrow::array::RecordBatch::try_new(schema.into(), [names.columns(), rows.columns()].concat())?;
    let mut notes: Vec<String> = Vec::new();
    for note in outputs.into_iter().flat_map(|output| output.notes) {
        notes.extend((!notes.contains(&note)).then_some(note));
    }
    Ok(Output { table, notes })
}

impl Painter<'_> {
    pub(super) fn lines(&mut self, lines: &Lines) -> Result<(String, Output)> {
        let is_traced = !lines.along.is_empty();
        let axes = self.table.factors(if is_traced { &lines.along } else { std::slice::from_ref(&lines.x) })?;
        let (mut by, mut runs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for metric in &lines.metric {
            let (keys, mut cells, numbers) = self.cells(metric, &lines.scope, &axes, is_traced)?;
            cells.retain(|cell| cell.usable().next().is_some());
            for run in Cell::runs(&cells, &keys) {
                let parts = [(lines.metric.len() > 1).then(|| metric.clone()), Some(group_label(&keys, run[0].row))];
                runs.push((list(parts.into_iter().flatten().filter(|part| !part.is_empty())), run.to_vec()));
            }
            by = keys;
            outputs.push(numbers);
        }
        let runs = self.thin(&runs, MOST_SERIES, "lines");
        let cells: Vec<Cell> = runs.iter().flat_map(|(_, run)| run.clone()).collect();

        // The place of each cell on the x axis, by its row.
        let (x, mut places, joined): (_, Vec<(u32, f64)>, _) = if is_traced {
            let budgets = self.cells(&lines.x, &lines.scope, &axes, true)?.1;
            let places: Vec<_> = budgets
                .iter()
                .map(|cell| (cell.row, mean(&cell.values())))
                .filter(|place| place.1.is_finite())
                .collect();
            let values: Vec<f64> = places.iter().map(|place| place.1).collect();
            let log = lines.log_x.unwrap_or_else(|| Axis::suits_log(&values));
            (Axis::over(&self.label(&lines.x, &self.labels.x_label), &values, log), places, true)
        } else {
            let key = &axes[0];
            let codes = self.thin(&codes_of(&cells, key), MOST_POINTS, &format!("values of {}", key.name));
            let (axis, places, joined) = self.x_axis(key, &codes, lines.log_x);
            let place =
                |cell: &Cell| Some((cell.row, places[codes.binary_search(&key.codes[cell.row as usize]).ok()?]));
            (axis, cells.iter().filter_map(place).collect(), joined)
        };
        places.sort_by_key(|place| place.0);
        let dots = self.dots(&cells, places.len());
        let to_point = |cell: &Cell| {
            let place = places[places.binary_search_by_key(&cell.row, |place| place.0).ok()?].1;
            Some(point(place, cell, dots, cell.tally.censored + cell.tally.cut_short > 0))
        };
        let mut series = Vec::new();
        for (label, run) in runs {
            let mut points: Vec<Point> = run.iter().filter_map(to_point).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            series.push(Series { label, points: self.thin(&points, MOST_POINTS, "points of a line"), fitted: None });
        }
        let chart = Chart { x, legend_title: self.names(&by), series, joined };
        let y = chart.y_axis(&self.label(&list(&lines.metric), &self.labels.y_label), lines.log_y);
        Ok((chart.draw(&y, self.caption), stacked(&lines.metric, outputs)?))
    }
}
