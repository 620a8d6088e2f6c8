//! Metrics of the survivors alone. An episode that ends early is scored only up to its end, so failing early can make
//! an error or a distance look small.

use std::sync::Arc;

use super::{GroupSample, Metric, Reduce, Sample, Selection};
use crate::Result;
use crate::conventions::{Bound, Role};
use crate::expr::Expr;
use crate::math::describe::mean;
use crate::table::names::MEASURED_FRACTION;
use crate::table::{Key, Table};
use crate::wording::rounded;

/// Two shares of measured steps that differ by no more than this count as equal.
pub(super) const TOLERANCE: f64 = 0.02;

/// The field of an output that says what kind of [`Bound`] early ends make of its figures.
pub(crate) const SURVIVORS_BOUND: &str = "survivors_bound";

/// The share of each row's steps that `expr` covers, if it is a metric of the survivors.
pub(super) fn fractions(expr: &Expr, table: &Table) -> Result<Option<Arc<Vec<f64>>>> {
    let mut names: Vec<&str> = expr.columns.iter().filter_map(|name| table.survival_of(name)).collect();
    names.dedup();
    let columns: Vec<_> = names.into_iter().map(|name| table.numbers(name)).collect::<Result<_>>()?;
    let least = |a: Arc<Vec<f64>>, b: Arc<Vec<f64>>| Arc::new(a.iter().zip(&b[..]).map(|(a, b)| a.min(*b)).collect());
    Ok(columns.into_iter().reduce(least))
}

/// Whether a high value of `expr` is the good one, as for `1/est_nmse`: whether it falls where its columns get worse.
pub(crate) fn higher_is_better(expr: &Expr, table: &Table) -> Result<bool> {
    falls_as_worse(expr, table, |column| table.roles.has(column, &Role::HigherIsBetter))
}

/// What kind of bound the survivors' figure for `expr` is, once a seed's rows are combined by `reduce`. A spread of
/// bounds is no bound.
pub(crate) fn bound(expr: &Expr, table: &Table, reduce: Reduce) -> Result<Bound> {
    let of_column = |column: &str| {
        let stated = |role: &Role| if let Role::SurvivorsBound(bound) = role { Some(*bound) } else { None };
        table
            .roles
            .of(column)
            .find_map(stated)
            .unwrap_or(Bound::flattering(table.roles.has(column, &Role::HigherIsBetter)))
    };
    if !reduce.is_location() || expr.columns.iter().any(|column| of_column(column) == Bound::Unknown) {
        return Ok(Bound::Unknown);
    }
    falls_as_worse(expr, table, |column| of_column(column) == Bound::Upper).map(Bound::flattering)
}

/// Whether `expr` falls in most rows as its measured columns get worse, which for those that `is_high` means lower.
fn falls_as_worse(expr: &Expr, table: &Table, is_high: impl Fn(&str) -> bool) -> Result<bool> {
    if let Some(column) = expr.as_column() {
        return Ok(is_high(column));
    }
    let values = expr.evaluate(table)?;
    let mut falls = 0_i64;
    for (index, column) in expr.columns.iter().enumerate().filter(|(_, name)| table.is_measured(name)) {
        let factor = if is_high(column) { 1e-6 } else { 1e6 };
        let worse = expr.evaluate_with(table, |other, x| if other == index { x * factor } else { x })?;
        falls += values.iter().zip(worse).map(|(&x, worse)| i64::from(worse < x) - i64::from(worse > x)).sum::<i64>();
    }
    Ok(falls > 0)
}

/// Whether a side with this `measured_fraction` lost so much more than its rival that it may not win.
pub(crate) fn falls_short(fraction: f64, rival: f64) -> bool {
    // A gap of exactly the tolerance must not count by rounding.
    rival - fraction > TOLERANCE + 1e-12
}

/// The share of steps that a `measured_fraction` leaves out, as "42%".
pub(crate) fn lost(fraction: f64) -> String {
    format!("{}%", rounded(((1.0 - fraction) * 1000.0).round() / 10.0, 3))
}

/// What to do about a claim on `metric`, which rests on the survivors.
pub(crate) fn advice(table: &Table, metric: &str) -> String {
    match table.cost().filter(|cost| !metric.contains(cost)) {
        Some(cost) => format!("use `{cost}`, which charges for the missed steps, or accept that with --survivors"),
        None => format!(
            "look at `{}` itself, or accept that with --survivors",
            table.measured_fraction().unwrap_or(MEASURED_FRACTION)
        ),
    }
}

impl GroupSample {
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
        let recorded = self.table.measured_fraction().filter(|_| metric.is_measured && !failed.is_empty());
        let Some(Ok(recorded)) = recorded.map(|name| self.table.numbers(name)) else {
            return metric.measured_fraction.clone();
        };
        let mut shares = metric.measured_fraction.as_deref().cloned().unwrap_or_else(|| vec![1.0; recorded.len()]);
        failed.into_iter().for_each(|row| shares[row] = recorded[row].max(0.0));
        Some(shares.into())
    }

    /// Each seed's `measured_fraction` in the groups of [`Self::cells`], if early ends may have flattered `metric`.
    pub fn survival(&self, metric: &Metric, outer: &[Key], inner: &[Key]) -> Option<Vec<GroupSample>> {
        let fractions = self.shares_covered(metric)?;
        let is_short = |(row, &fraction): (usize, &f64)| self.keeps(row) && falls_short(fraction, 1.0);
        fractions.iter().enumerate().any(is_short).then(|| {
            let grouping = self.group(outer, inner);
            let fractions = Metric::plain(MEASURED_FRACTION, fractions.clone());
            Sample::new(self, &grouping, &fractions).reduced_by(Reduce::Mean).map(GroupSample::clone)
        })
    }

    /// Like [`Self::cells`], with [`Self::survival`] beside them. The caller says where early ends bear on its answer.
    pub fn ranked_cells(
        &mut self,
        metric: &Metric,
        outer: &[Key],
        inner: &[Key],
    ) -> (Vec<GroupSample>, Option<Vec<GroupSample>>) {
        let cells = Sample::new(self, &self.group(outer, inner), metric).map(GroupSample::clone);
        self.note_rows(cells.iter().map(|cell| cell.counts).sum(), metric, &[outer, inner].concat());
        (cells, self.survival(metric, outer, inner))
    }
}
