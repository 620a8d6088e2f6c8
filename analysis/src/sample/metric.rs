//! A metric's value in each row, with what the row's other columns say about it.

use std::ops::BitOr;
use std::sync::Arc;

use super::{Selection, survival};
use crate::Result;
use crate::expr::Expr;
use crate::table::Key;
use crate::table::conventions::{self, INFEASIBLE, MODEL_ID, STATUSES};
use crate::wording::list;

/// What is special about a row: any of the constants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct State(u32);

impl State {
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

impl BitOr for State {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Where a censored row's true value lies.
#[derive(Clone, Copy, PartialEq)]
enum Truth {
    Here,
    Above,
    Below,
}

#[derive(Default)]
pub(crate) struct Metric {
    pub name: String,
    pub(super) values: Arc<Vec<f64>>,
    /// Columns whose levels give a row a state.
    marks: Vec<(Key, Vec<State>)>,
    /// For a metric of the survivors alone, the share of each row's steps that it covers.
    pub(super) measured_fraction: Option<Arc<Vec<f64>>>,
    censoring: Option<Vec<Truth>>,
    pub outlives_failure: bool,
    /// Whether it depends on what happened on the link.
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
        let marking =
            || Ok::<_, crate::Error>((conventions::status(table)?, table.optional_factor(MODEL_ID)?, fraction()?));
        let (values, marking) = rayon::join(values, marking);
        let (values, (status, model, measured_fraction)) = (values?, marking?);

        let (mut marks, mut caveat) = (Vec::new(), None);
        if let Some(status) = status {
            let statuses = || status.levels.iter().zip(conventions::failures(&status.levels));
            let used: Vec<String> =
                statuses().filter(|(_, fails)| !fails).map(|(level, _)| level.to_string()).collect();
            if used.len() > 1 && !used[0].eq_ignore_ascii_case(STATUSES[0]) && selection.varies(&status) {
                let (name, words) = (&status.name, list(used));
                caveat = Some(format!("Rows are used whose {name} is any of {words}; choose among them with --where."));
            }
            let state = |(level, fails)| {
                State::NOT_OK.when(fails) | State::INFEASIBLE.when(conventions::says(level, INFEASIBLE))
            };
            let states = statuses().map(state).collect();
            marks.push((status, states));
        }
        marks.extend(model.map(|model| {
            let states = shared_models(selection, &model);
            (model, states)
        }));
        marks.retain(|(_, states): &(Key, Vec<State>)| states.iter().any(|state| *state != State::default()));
        let measured: Vec<&String> = expr.columns.iter().filter(|name| conventions::is_measured(table, name)).collect();
        Ok(Self {
            name: expr.name.clone(),
            censoring: censoring(selection, expr, &values)?,
            values,
            marks,
            measured_fraction,
            outlives_failure: !measured.is_empty()
                && measured.iter().all(|column| conventions::outlives_failure(table, column)),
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
            value.is_nan() && state.has(State::NOT_OK) && !state.has(State::INFEASIBLE)
        })
    }

    /// The value in a row, NaN if the row cannot be used, and the row's state.
    #[inline]
    pub fn at(&self, row: usize) -> (f64, State) {
        self.judge(row, self.values[row])
    }

    #[inline]
    pub(super) fn judge(&self, row: usize, value: f64) -> (f64, State) {
        let marked =
            self.marks.iter().fold(State::default(), |state, (key, states)| state | states[key.codes[row] as usize]);
        let failed = marked.has(State::NOT_OK);
        let truth = self.censoring.as_ref().map_or(Truth::Here, |truths| truths[row]);
        if failed && !(value.is_finite() && self.outlives_failure) {
            return (f64::NAN, State::NOT_OK | State::INFEASIBLE.when(marked.has(State::INFEASIBLE)));
        } else if !value.is_finite() {
            return (f64::NAN, State::MISSING | State::CENSORED.when(truth != Truth::Here));
        }
        let cut_short = self.measured_fraction.as_ref().is_some_and(|shares| survival::falls_short(shares[row], 1.0));
        let state = marked | State::CENSORED.when(truth != Truth::Here) | State::CUT_SHORT.when(cut_short);
        (if truth == Truth::Below { f64::NAN } else { value }, state)
    }
}

/// For each model, whether more than one seed uses it.
fn shared_models(selection: &Selection, model: &Key) -> Vec<State> {
    let (mut owners, mut states) = (vec![None; model.levels.len()], vec![State::default(); model.levels.len()]);
    for (row, (&code, &seed)) in model.codes.iter().zip(&selection.unit.codes[..]).enumerate() {
        if selection.keeps(row) && *owners[code as usize].get_or_insert(seed) != seed {
            states[code as usize] = State::SHARED_MODEL.when(!model.levels[code as usize].is_null());
        }
    }
    states
}

/// A censored column is a lower bound. Raising it shows whether the expression is one too (`horizon/period`), an upper
/// bound (`1/horizon`), or settled (`horizon > 10`).
fn censoring(selection: &Selection, expr: &Expr, values: &[f64]) -> Result<Option<Vec<Truth>>> {
    let table = selection.table;
    let mut truths = None;
    for (index, column) in expr.columns.iter().enumerate() {
        let Some(flags) = table.censoring_of(column).map(|flag| table.numbers(flag)).transpose()? else { continue };
        let raised =
            expr.evaluate_with(table, |other, x| if other == index { x + 1e6 * (1.0 + x.abs()) } else { x })?;
        for (row, truth) in truths.get_or_insert_with(|| vec![Truth::Here; values.len()]).iter_mut().enumerate() {
            if flags[row] > 0.0 && raised[row] != values[row] && *truth != Truth::Below {
                *truth = if raised[row] > values[row] { Truth::Above } else { Truth::Below };
            }
        }
    }
    Ok(truths)
}
