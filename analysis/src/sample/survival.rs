//! Metrics of the survivors alone. An episode that ends early is scored only up to its end, so failing early can make
//! an error or a distance look small.

use std::sync::Arc;

use super::{Cell, Metric, Reduce, Sample, Selection};
use crate::Result;
use crate::expr::Expr;
use crate::math::describe::mean;
use crate::table::conventions::{self, MEASURED_FRACTION, SURVIVAL_TOLERANCE};
use crate::table::{Key, Table};
use crate::wording::rounded;

/// The share of each row's steps that `expr` covers, if it is a metric of the survivors.
pub(super) fn fractions(expr: &Expr, table: &Table) -> Result<Option<Arc<Vec<f64>>>> {
    let mut names: Vec<&str> = expr.columns.iter().filter_map(|name| conventions::survival_of(table, name)).collect();
    names.dedup();
    let columns: Vec<_> = names.into_iter().map(|name| table.numbers(name)).collect::<Result<_>>()?;
    let least = |a: Arc<Vec<f64>>, b: Arc<Vec<f64>>| Arc::new(a.iter().zip(&b[..]).map(|(a, b)| a.min(*b)).collect());
    Ok(columns.into_iter().reduce(least))
}

/// Whether a high value of `expr` is the good one, as for `1/est_nmse`: whether it falls where its columns get worse.
pub(crate) fn higher_is_better(expr: &Expr, table: &Table) -> Result<bool> {
    if let Some(column) = expr.as_column() {
        return Ok(conventions::higher_is_better(column));
    }
    let values = expr.evaluate(table)?;
    let mut falls = 0_i64;
    for (index, column) in expr.columns.iter().enumerate().filter(|(_, name)| conventions::is_measured(table, name)) {
        let factor = if conventions::higher_is_better(column) { 1e-6 } else { 1e6 };
        let worse = expr.evaluate_with(table, |other, x| if other == index { x * factor } else { x })?;
        falls += values.iter().zip(worse).map(|(&x, worse)| i64::from(worse < x) - i64::from(worse > x)).sum::<i64>();
    }
    Ok(falls > 0)
}

/// Whether a side with this `measured_fraction` lost so much more than its rival that it may not win.
pub(crate) fn falls_short(fraction: f64, rival: f64) -> bool {
    // A gap of exactly the tolerance must not count by rounding.
    rival - fraction > SURVIVAL_TOLERANCE + 1e-12
}

/// The share of steps that a `measured_fraction` leaves out, as "42%".
pub(crate) fn lost(fraction: f64) -> String {
    format!("{}%", rounded(((1.0 - fraction) * 1000.0).round() / 10.0, 3))
}

/// How an output says that the figure for all episodes would be higher than that for the survivors, or lower.
pub(crate) fn bound(is_understated: bool) -> String {
    if is_understated { "lower" } else { "upper" }.to_owned()
}

/// What to do about a claim on `metric`, which rests on the survivors.
pub(crate) fn advice(table: &Table, metric: &str) -> String {
    match conventions::headline(table).filter(|cost| !metric.contains(cost)) {
        Some(cost) => format!("use `{cost}`, which charges for the missed steps, or accept that with --survivors"),
        None => format!("look at `{MEASURED_FRACTION}` itself, or accept that with --survivors"),
    }
}

impl Cell {
    /// The mean over seeds.
    pub fn mean(&self) -> f64 {
        mean(&self.values())
    }
}

impl Selection<'_> {
    /// The share of each row's steps that `metric` accounts for. Even a metric that charges for early ends has no
    /// value in a cell that diverged, and leaving that cell out must not help its side.
    fn shares_covered(&self, metric: &Metric) -> Option<Arc<Vec<f64>>> {
        let failed: Vec<usize> = metric.lost_to_failure(self.table.rows()).collect();
        let recorded = self.table.find(MEASURED_FRACTION).filter(|_| metric.is_measured && !failed.is_empty());
        let Some(Ok(recorded)) = recorded.map(|name| self.table.numbers(name)) else {
            return metric.measured_fraction.clone();
        };
        let mut shares = metric.measured_fraction.as_deref().cloned().unwrap_or_else(|| vec![1.0; recorded.len()]);
        failed.into_iter().for_each(|row| shares[row] = recorded[row].max(0.0));
        Some(shares.into())
    }

    /// Each seed's `measured_fraction` in the groups of [`Self::cells`], if early ends may have flattered `metric`.
    pub fn survival(&self, metric: &Metric, outer: &[Key], inner: &[Key]) -> Option<Vec<Cell>> {
        let fractions = self.shares_covered(metric)?;
        let is_short = |(row, &fraction): (usize, &f64)| self.keeps(row) && falls_short(fraction, 1.0);
        fractions.iter().enumerate().any(is_short).then(|| {
            let grouping = self.group(outer, inner);
            let fractions = Metric::plain(MEASURED_FRACTION, fractions.clone());
            Sample::new(self, &grouping, &fractions).reduced_by(Reduce::Mean).map(Cell::clone)
        })
    }

    /// Like [`Self::cells`], with [`Self::survival`] beside them. The caller says where early ends bear on its answer.
    pub fn ranked_cells(&mut self, metric: &Metric, outer: &[Key], inner: &[Key]) -> (Vec<Cell>, Option<Vec<Cell>>) {
        let cells = Sample::new(self, &self.group(outer, inner), metric).map(Cell::clone);
        self.note_rows(cells.iter().map(|cell| cell.tally).sum(), metric, &[outer, inner].concat());
        (cells, self.survival(metric, outer, inner))
    }
}
