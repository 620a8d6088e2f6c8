//! A metric's value in each row, with what the row's other columns say about it.

use std::ops::BitOr;
use std::sync::Arc;

use super::{Selection, survival};
use crate::Result;
use crate::expr::Expr;
use crate::table::Key;
use crate::table::names::MODEL_ID;
use crate::table::status::{self, INFEASIBLE, STATUSES};
use crate::wording::list;

/// What is special about a row: any of the constants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RowFlags(u32);

impl RowFlags {
    pub const NOT_OK: Self = Self(1);
    /// The row is ok, but the metric is null or not finite.
    pub const MISSING: Self = Self(2);
    pub const CENSORED: Self = Self(4);
    pub const CUT_SHORT: Self = Self(8);
    /// Another seed has the same model.
    pub const SHARED_MODEL: Self = Self(16);
    /// Not ok because the setting cannot exist, which says nothing of how well it would do.
    pub const INFEASIBLE: Self = Self(32);

    /// Whether any of `states` holds.
    pub fn has(self, states: Self) -> bool {
        self.0 & states.0 != 0
    }

    fn when(self, holds: bool) -> Self {
        Self(self.0 * u32::from(holds))
    }
}

impl BitOr for RowFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What a row's value is of the true one.
#[derive(Clone, Copy, PartialEq)]
enum Censoring {
    Exact,
    LowerBound,
    UpperBound,
}

#[derive(Default)]
pub(crate) struct Metric {
    pub name: String,
    /// The columns that it reads.
    pub(super) columns: Vec<String>,
    pub(super) values: Arc<Vec<f64>>,
    /// Columns whose levels give a row a state.
    marks: Vec<(Key, Vec<RowFlags>)>,
    /// For a metric of the survivors alone, the share of each row's steps that it covers.
    pub(super) measured_fraction: Option<Arc<Vec<f64>>>,
    censoring: Option<Vec<Censoring>>,
    pub counts_failures: bool,
    /// Whether it depends on the episodes that can end early.
    pub(super) is_measured: bool,
    pub(super) caveat: Option<String>,
}

impl Metric {
    pub fn new(selection: &Selection, expr: &Expr) -> Result<Self> {
        Self::with_values(selection, expr, || expr.evaluate(selection.table))
    }

    /// Numbers that count in every row that has one.
    pub(super) fn plain(name: &str, values: Arc<Vec<f64>>) -> Self {
        Self { name: name.to_owned(), values, ..Self::default() }
    }

    /// A metric that cannot be censored, and whose values the caller reads itself and hands to [`Self::judge`].
    pub(super) fn unread(selection: &Selection, expr: &Expr) -> Result<Self> {
        Self::with_values(selection, expr, || Ok(Arc::default()))
    }

    fn with_values(
        selection: &Selection,
        expr: &Expr,
        values: impl FnOnce() -> Result<Arc<Vec<f64>>> + Send,
    ) -> Result<Self> {
        let table = selection.table;
        let fraction = || survival::fractions(expr, table);
        let marking = || Ok::<_, crate::Error>((status::column(table)?, table.optional_factor(MODEL_ID)?, fraction()?));
        let (values, marking) = rayon::join(values, marking);
        let values = values?;
        let (status, model, measured_fraction) = marking?;

        let mut marks = Vec::new();
        let mut caveat = None;
        if let Some(status) = status {
            let statuses = || status.levels.iter().zip(status::failures(&status.levels));
            let used: Vec<String> =
                statuses().filter(|(_, fails)| !fails).map(|(level, _)| level.to_string()).collect();
            if used.len() > 1 && !used[0].eq_ignore_ascii_case(STATUSES[0]) && selection.varies(&status) {
                let name = &status.name;
                let words = list(used);
                caveat = Some(format!("Rows are used whose {name} is any of {words}; choose among them with --where."));
            }
            let state = |(level, fails)| {
                RowFlags::NOT_OK.when(fails) | RowFlags::INFEASIBLE.when(status::says(level, INFEASIBLE))
            };
            let states = statuses().map(state).collect();
            marks.push((status, states));
        }
        marks.extend(model.map(|model| {
            let states = shared_models(selection, &model);
            (model, states)
        }));
        marks.retain(|(_, states): &(Key, Vec<RowFlags>)| states.iter().any(|state| *state != RowFlags::default()));
        let measured: Vec<&String> = expr.columns.iter().filter(|name| table.is_measured(name)).collect();
        Ok(Self {
            name: expr.name.clone(),
            columns: expr.columns.clone(),
            censoring: censoring(selection, expr, &values)?,
            values,
            marks,
            measured_fraction,
            counts_failures: !measured.is_empty() && measured.iter().all(|column| table.counts_failures(column)),
            is_measured: !measured.is_empty(),
            caveat,
        })
    }

    pub fn can_be_censored(&self) -> bool {
        self.censoring.is_some()
    }

    /// The rows that have no value because their cell failed, although its setting can exist.
    pub(super) fn lost_to_failure(&self, rows: usize) -> impl Iterator<Item = usize> {
        (0..if self.marks.is_empty() { 0 } else { rows }).filter(|&row| {
            let (value, state) = self.judge(row, self.values.get(row).copied().unwrap_or_default());
            value.is_nan() && state.has(RowFlags::NOT_OK) && !state.has(RowFlags::INFEASIBLE)
        })
    }

    /// The share of its steps that a row covers, if it was cut short.
    pub fn short_fraction(&self, row: usize) -> Option<f64> {
        let shares = self.measured_fraction.as_ref()?;
        self.at(row).1.has(RowFlags::CUT_SHORT).then(|| shares[row])
    }

    /// The value in a row, NaN if the row cannot be used, and the row's state.
    #[inline]
    pub fn at(&self, row: usize) -> (f64, RowFlags) {
        self.judge(row, self.values[row])
    }

    #[inline]
    pub(super) fn judge(&self, row: usize, value: f64) -> (f64, RowFlags) {
        let marked =
            self.marks.iter().fold(RowFlags::default(), |state, (key, states)| state | states[key.codes[row] as usize]);
        let failed = marked.has(RowFlags::NOT_OK);
        let kind = self.censoring.as_ref().map_or(Censoring::Exact, |kinds| kinds[row]);
        if failed && !(value.is_finite() && self.counts_failures) {
            return (f64::NAN, RowFlags::NOT_OK | RowFlags::INFEASIBLE.when(marked.has(RowFlags::INFEASIBLE)));
        } else if !value.is_finite() {
            return (f64::NAN, RowFlags::MISSING | RowFlags::CENSORED.when(kind != Censoring::Exact));
        }
        let cut_short = self.measured_fraction.as_ref().is_some_and(|shares| survival::falls_short(shares[row], 1.0));
        let state = marked | RowFlags::CENSORED.when(kind != Censoring::Exact) | RowFlags::CUT_SHORT.when(cut_short);
        (if kind == Censoring::UpperBound { f64::NAN } else { value }, state)
    }
}

/// For each model, whether more than one seed uses it.
fn shared_models(selection: &Selection, model: &Key) -> Vec<RowFlags> {
    let mut owners = vec![None; model.levels.len()];
    let mut states = vec![RowFlags::default(); model.levels.len()];
    for (row, (&code, &seed)) in model.codes.iter().zip(&selection.unit.codes[..]).enumerate() {
        if selection.keeps(row) && *owners[code as usize].get_or_insert(seed) != seed {
            states[code as usize] = RowFlags::SHARED_MODEL.when(!model.levels[code as usize].is_null());
        }
    }
    states
}

/// A censored column is a lower bound. Raising it shows whether the expression is one too (`horizon/period`), an upper
/// bound (`1/horizon`), or settled (`horizon > 10`).
fn censoring(selection: &Selection, expr: &Expr, values: &[f64]) -> Result<Option<Vec<Censoring>>> {
    let table = selection.table;
    let mut kinds = None;
    for (index, column) in expr.columns.iter().enumerate() {
        let Some(flags) = table.censoring_of(column).map(|flag| table.numbers(flag)).transpose()? else { continue };
        let raised =
            expr.evaluate_with(table, |other, x| if other == index { x + 1e6 * (1.0 + x.abs()) } else { x })?;
        for (row, kind) in kinds.get_or_insert_with(|| vec![Censoring::Exact; values.len()]).iter_mut().enumerate() {
            if flags[row] > 0.0 && raised[row] != values[row] && *kind != Censoring::UpperBound {
                *kind = if raised[row] > values[row] { Censoring::LowerBound } else { Censoring::UpperBound };
            }
        }
    }
    Ok(kinds)
}
