//! Power laws, with the points that they were fitted to.

use super::{Drawing, MOST_POINTS, Painter, codes_of, placed, point, thinned};
use crate::error::refuse;
use crate::math::describe::mean;
use crate::plot::chart::{Chart, Point, Series, Spacing};
use crate::sample::GroupSample;
use crate::wording::list;
use crate::{Analysis, Fit, Result};

impl Painter<'_> {
    pub(super) fn fit(mut self, fit: &Fit) -> Result<Drawing> {
        let fit = &Fit { scope: placed(&fit.scope, &[self.table.factor(&fit.x)?]), ..fit.clone() };
        let curves = fit.curves(self.table)?;
        let x_of =
            |cell: &GroupSample| curves.x.value(cell.row).as_f64().filter(|&x| x > 0.0 && mean(&cell.values()) > 0.0);
        let mut laws: Vec<_> = GroupSample::runs(&curves.cells, &curves.by);
        laws.retain(|cells| cells.iter().any(|cell| x_of(cell).is_some()));
        if laws.is_empty() {
            refuse!("no point has a positive {} and a positive mean of {}", fit.x, fit.y);
        }
        let runs = self.thin_lines(&laws, &curves.by, "fits");
        let cells: Vec<&GroupSample> = runs.iter().copied().flatten().filter(|cell| x_of(cell).is_some()).collect();
        let codes = codes_of(cells.iter().copied(), &curves.x);
        let log = super::points::is_log(cells.iter().copied(), Some(true));
        let dots = self.dots(&cells, runs.len() * codes.len().min(MOST_POINTS));
        self.thin(&codes, MOST_POINTS, "points that were fitted");
        self.explain_hollow(&cells, "Hollow markers");
        if cells.iter().any(|cell| curves.is_clamped(cell)) {
            self.remark(format!("A hollow marker may be a {}, which is only an upper bound.", curves.floor));
        }
        let to_series = |cells: &&[GroupSample]| {
            let law = curves.law(cells, true);
            let fitted = |&(x, _): &(f64, &GroupSample)| (x, (law.line.intercept + law.line.slope * x.ln()).exp());
            let [slope, low, high] = [law.line.slope, law.exponent_interval[0], law.exponent_interval[1]]
                .map(|x| format!("{x:.2}").replace('-', "−"));
            let exponent = match law.exponent_interval[0].is_nan() {
                _ if law.line.slope.is_nan() => "no fit".to_owned(),
                true => format!("exponent {slope}"),
                false => format!("exponent {slope} [{low}, {high}]"),
            };
            let group = curves.by.iter().filter(|key| !key.value(cells[0].row).is_null());
            let group = list(group.map(|key| format!("{} = {}", key.name, key.label(cells[0].row))));
            let shown = thinned(&cells.iter().collect::<Vec<_>>(), MOST_POINTS);
            Series {
                label: if group.is_empty() { exponent } else { format!("{group}: {exponent}") },
                points: shown
                    .iter()
                    .filter_map(|cell| {
                        let x = x_of(cell)?;
                        let point = point(x, cell, |_| x, dots, log);
                        Some(Point { doubtful: point.doubtful || curves.is_clamped(cell), ..point })
                    })
                    .collect(),
                fitted: law
                    .points
                    .first()
                    .zip(law.points.last())
                    .filter(|_| law.points.len() > 1)
                    .map(|(a, b)| [fitted(a), fitted(b)]),
            }
        };
        let series: Vec<Series> = runs.iter().map(to_series).collect();
        let chart = Chart {
            x: self.x_axis(&curves.x, &codes, Some(true)).0,
            legend_title: String::new(),
            series,
            spacing: Spacing::Exact,
        };
        let y = chart.y_axis(&self.label(&fit.y, &self.labels.y_label), log);
        Ok(Drawing { svg: chart.draw(&y, self.caption()), numbers: fit.run(self.table)? })
    }
}
