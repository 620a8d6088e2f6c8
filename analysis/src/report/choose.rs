//! The figures that a table gets unasked.
//!
//! A figure shows one or two parameters. The others are held at one value each, which its caption names: averaging
//! over them would mix cells whose errors differ a thousandfold, and arms that share no setting.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::expr::Expr;
use crate::math::describe::{mean, ranks};
use crate::recipe::{HeatMap, Lines, Plot};
use crate::sample::{Metric, Selection};
use crate::table::conventions::{self, BOOKKEEPING, CENSORED, HORIZON, MEASURED_FRACTION};
use crate::table::{Key, Value, join_record};
use crate::{Compare, Fit, Result, Scope, Table};

/// The headline metrics of wmsweep's studies, best first.
const HEADLINES: [&str; 9] = [
    HORIZON,
    "conditional_corr",
    "conditional_auc",
    "est_nmse",
    "mean_dist_tail",
    "escape_rate",
    "mean_return",
    "mean_age",
    "delivery_rate",
];
/// The parameters by which a policy sends more or less.
const RATE_SETTERS: [&str; 5] = ["period", "age_threshold", "nominal_age", "quantile", "tolerance"];
const MOST_METRICS: usize = 3;
const MOST_AXES: usize = 8;
/// Heat maps and comparisons are made for this many of the axes that matter most.
const LEADING_AXES: usize = 4;

/// The metrics to show: the study's headlines, or else the first numbers that are no parameter. Constants come last.
pub(super) fn metrics(selection: &Selection) -> Result<Vec<String>> {
    let (table, parameters) = (selection.table, selection.parameters()?);
    let is_metric = |name: &&str| {
        let describes_row = BOOKKEEPING.contains(name) || name.ends_with(CENSORED) || *name == MEASURED_FRACTION;
        !describes_row && *name != selection.unit.name && !parameters.iter().any(|parameter| parameter == name)
    };
    let mut names: Vec<&str> = HEADLINES.iter().filter_map(|name| table.find(name)).filter(is_metric).collect();
    if names.is_empty() {
        names = table
            .names()
            .filter(is_metric)
            .filter(|name| table.kind(name).is_ok_and(|kind| kind.is_numeric()))
            .collect();
    }
    let mut varying = Vec::new();
    for name in &names {
        let values = table.numbers(name)?;
        let mut known =
            (0..values.len()).filter(|&row| selection.keeps(row) && values[row].is_finite()).map(|row| values[row]);
        if varying.len() < MOST_METRICS && known.next().is_some_and(|first| known.any(|value| value != first)) {
            varying.push((*name).to_owned());
        }
    }
    Ok(if varying.is_empty() { names.iter().take(1).map(|&name| name.to_owned()).collect() } else { varying })
}

/// One metric over a table's free axes.
pub(super) struct Chooser<'a> {
    scope: &'a Scope,
    metric: &'a str,
    /// Those that move the metric most come first.
    axes: Vec<Key>,
    /// The rows that have a value.
    rows: Vec<u32>,
    seed: Option<String>,
}

fn is_named(axis: &Key) -> bool {
    axis.levels.iter().any(|level| matches!(level, Value::Text(_) | Value::Bool(_)))
}

impl<'a> Chooser<'a> {
    pub fn new(selection: &Selection<'a>, axes: &[Key], metric: &'a str) -> Result<Self> {
        let table: &Table = selection.table;
        let values = Metric::new(selection, &Expr::parse(metric, table)?)?;
        let usable = |&row: &u32| selection.keeps(row as usize) && !values.at(row as usize).0.is_nan();
        let rows: Vec<u32> = (0..table.rows() as u32).filter(usable).collect();
        // An axis's influence is the variance of the metric's rank that it explains; ranks, since errors span decades.
        let ranks = ranks(&rows.iter().map(|&row| values.at(row as usize).0).collect::<Vec<_>>());
        let centre = mean(&ranks);
        let influence = |axis: &Key| {
            let mut levels = vec![(0.0, 0.0); axis.levels.len()];
            for (&row, rank) in rows.iter().zip(&ranks) {
                let (sum, n) = &mut levels[axis.codes[row as usize] as usize];
                (*sum, *n) = (*sum + rank - centre, *n + 1.0);
            }
            levels.iter().filter(|(_, n)| *n > 0.0).map(|(sum, n): &(f64, f64)| sum * sum / n).sum::<f64>()
        };
        let mut axes = axes.to_vec();
        axes.sort_by_cached_key(|axis| Reverse(influence(axis).to_bits()));
        let seed = selection.has_seeds().then(|| selection.unit.name.clone());
        Ok(Self { scope: selection.scope, metric, axes, rows, seed })
    }

    /// The codes that `rows` have in `axis`, in the order in which they first occur, which is the grid's.
    fn codes(axis: &Key, rows: &[u32]) -> Vec<u32> {
        let mut seen = HashSet::new();
        rows.iter().map(|&row| axis.codes[row as usize]).filter(|&code| seen.insert(code)).collect()
    }

    fn rows_using(&self, axes: &[&Key]) -> Vec<u32> {
        self.rows.iter().copied().filter(|&row| axes.iter().all(|axis| !axis.value(row).is_null())).collect()
    }

    /// A scope that holds every axis but `shown` at the value that leaves the most to see; of equals, a middle number
    /// or the first name.
    fn slice(&self, mut rows: Vec<u32>, shown: &[&Key], by: Option<&Key>) -> Scope {
        let by_names = by.map(|key| key.name.clone()).into_iter().collect();
        let mut scope = Scope { by: Some(by_names), ..self.scope.clone() };
        let shown: Vec<&Key> = shown.iter().copied().chain(by).collect();
        for axis in self.axes.iter().filter(|axis| shown.iter().all(|key| key.name != axis.name)) {
            let mut codes = Self::codes(axis, &rows);
            // Among policies, the rows that don't use a parameter stay: one is not left out for lacking another's setting.
            let keeps_unset = axis.name != conventions::ARM && shown.iter().any(|key| key.name == conventions::POLICY);
            codes.retain(|&code| !keeps_unset || !axis.levels[code as usize].is_null());
            if !is_named(axis) {
                codes.sort_unstable();
                let middle = codes.get(codes.len() / 2).copied().unwrap_or_default();
                codes.sort_by_key(|code| code.abs_diff(middle));
            }
            let place = |row: u32| {
                shown.iter().fold(0u64, |place, key| {
                    place.wrapping_mul(key.levels.len() as u64).wrapping_add(key.codes[row as usize].into())
                })
            };
            let mut visible = vec![0usize; axis.levels.len()];
            let places: HashSet<(u32, u64)> = rows.iter().map(|&row| (axis.codes[row as usize], place(row))).collect();
            places.iter().for_each(|&(code, _)| visible[code as usize] += 1);
            if let Some(code) = codes.iter().copied().min_by_key(|&code| Reverse(visible[code as usize])) {
                rows.retain(|&row| axis.codes[row as usize] == code || (keeps_unset && axis.value(row).is_null()));

                let unset = if keeps_unset && rows.iter().any(|&row| axis.value(row).is_null()) { ",null" } else { "" };
                scope.conditions.push(format!(
                    "{}={}{unset}",
                    axis.name,
                    conventions::label(&axis.name, &axis.levels[code as usize])
                ));
            }
        }
        scope
    }

    /// The axis whose values become the lines against `x`: names before numbers, then the most influential.
    fn second(&self, x: &Key, rows: &[u32]) -> Option<&Key> {
        let others = self.axes.iter().filter(|axis| axis.name != x.name && Self::codes(axis, rows).len() > 1);
        others.min_by_key(|axis| (axis.levels.len() > crate::plot::chart::MOST_SERIES, !is_named(axis)))
    }

    fn against(&self, x: &Key) -> Scope {
        let rows = self.rows_using(&[x]);
        let second = self.second(x, &rows);
        self.slice(rows, &[x], second)
    }

    pub fn lines(&self) -> Vec<Plot> {
        let plot = |x: &str, scope| {
            Plot::Lines(Lines { metric: vec![self.metric.to_owned()], x: x.to_owned(), scope, ..Lines::default() })
        };
        match &self.seed {
            Some(seed) if self.axes.is_empty() => vec![plot(seed, self.slice(Vec::new(), &[], None))],
            _ => {
                let (names, numbers): (Vec<&Key>, Vec<&Key>) =
                    self.axes.iter().take(MOST_AXES).partition(|axis| is_named(axis));
                numbers.iter().chain(&names).map(|x| plot(&x.name, self.against(x))).collect()
            }
        }
    }

    /// The scope of a curve over `x` within a cell: a line for each value of the leading axis that `may_have_lines`.
    pub fn curve(&self, x: &Key, may_have_lines: impl Fn(&Key) -> bool) -> Scope {
        let candidates =
            self.axes.iter().filter(|axis| may_have_lines(axis) && Self::codes(axis, &self.rows).len() > 1);
        self.slice(self.rows.clone(), &[x], candidates.min_by_key(|axis| !is_named(axis)))
    }

    /// The metric against the delivery rate for each `policy`, and each policy against the first at equal rate.
    pub fn policies(&self, policy: &Key) -> Vec<Plot> {
        let traces = |axis: &&Key| RATE_SETTERS.contains(&axis.name.as_str());
        let tracing: Vec<&Key> = self.axes.iter().filter(traces).collect();
        let along: Vec<String> = tracing.iter().map(|axis| axis.name.clone()).collect();
        if along.is_empty() {
            return Vec::new();
        }
        let scope = self.slice(self.rows.clone(), &tracing, Some(policy));
        let (metric, budget) = (self.metric.to_owned(), conventions::DELIVERY_RATE.to_owned());
        let names: Vec<String> =
            Self::codes(policy, &self.rows).iter().map(|&code| policy.levels[code as usize].to_string()).collect();
        let against_first = |name: &String| {
            Plot::Compare(Compare {
                metric: metric.clone(),
                between: format!("{}={}", policy.name, join_record([&names[0], name])),
                at_equal: Some(budget.clone()),
                along: along.clone(),
                scope: self.slice(
                    self.rows.clone(),
                    &[&tracing[..], &[policy]].concat(),
                    self.axes.iter().find(|axis| axis.name == "per"),
                ),
                ..Compare::default()
            })
        };
        let comparisons: Vec<Plot> = names.iter().skip(1).map(against_first).collect();
        let lines =
            Plot::Lines(Lines { metric: vec![metric], x: budget, along, scope, log_x: Some(true), log_y: None });
        [lines].into_iter().chain(comparisons).collect()
    }

    pub fn heat_maps(&self) -> impl Iterator<Item = Plot> {
        let leading = &self.axes[..self.axes.len().min(LEADING_AXES)];
        let pairs = leading
            .iter()
            .enumerate()
            .flat_map(move |(index, second)| leading[..index].iter().map(move |first| [first, second]));
        pairs.filter_map(|mut pair| {
            pair.sort_by_key(|axis| Reverse(axis.levels.len()));
            let rows = Some(self.rows_using(&pair))
                .filter(|rows| pair.iter().all(|axis| Self::codes(axis, rows).len() > 1))?;
            let [x, y] = pair.map(|axis| axis.name.clone());
            Some(Plot::HeatMap(HeatMap { metric: self.metric.to_owned(), x, y, scope: self.slice(rows, &pair, None) }))
        })
    }

    /// Power laws along the axes that have three positive values and span a factor of four.
    pub fn fits(&self) -> impl Iterator<Item = Plot> {
        let spans_scales = |axis: &&Key| {
            let positive: Vec<f64> = axis.levels.iter().filter_map(Value::as_f64).filter(|&x| x > 0.0).collect();
            // 32 bits stands for no quantiser, and the error of one falls exponentially, not as a power.
            axis.name != "bits" && positive.len() >= 3 && positive[positive.len() - 1] >= 4.0 * positive[0]
        };
        let fit = |x: &Key| Plot::Fit(Fit { y: self.metric.to_owned(), x: x.name.clone(), scope: self.against(x) });
        self.axes.iter().filter(spans_scales).take(LEADING_AXES).map(fit)
    }

    /// The highest value of each axis against the lowest, or the first name against each of the next three.
    pub fn comparisons(&self) -> Vec<Plot> {
        let mut plots = Vec::new();
        for axis in self.axes.iter().take(LEADING_AXES).filter(|_| self.seed.is_some()) {
            let mut codes = Self::codes(axis, &self.rows_using(&[axis]));
            if !is_named(axis) && codes.len() > 1 {
                codes.sort_unstable();
                codes.drain(1..codes.len() - 1);
            }
            for &other in codes.iter().skip(1).take(3) {
                let sides = [codes[0], other];
                let rows: Vec<u32> =
                    self.rows.iter().copied().filter(|&row| sides.contains(&axis.codes[row as usize])).collect();
                let [first, second] = sides.map(|code| conventions::label(&axis.name, &axis.levels[code as usize]));
                let by = self.second(axis, &rows);
                plots.push(Plot::Compare(Compare {
                    metric: self.metric.to_owned(),
                    between: format!("{}={}", axis.name, join_record([&first, &second])),
                    scope: self.slice(rows, &[axis], by),
                    ..Compare::default()
                }));
            }
        }
        plots
    }
}
