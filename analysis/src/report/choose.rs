//! The figures that a table gets unasked.
//!
//! A figure shows one or two parameters. The others are held at one value each, which its caption names: averaging
//! over them would mix cells whose errors differ a thousandfold, and arms that share no setting.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::conventions::{Conventions, Role};
use crate::expr::Expr;
use crate::math::describe::{mean, ranks};
use crate::plot::chart::COLOURS;
use crate::recipe::{HeatMap, Lines, Plot};
use crate::sample::{Grouping, Held, Metric, Selection};
use crate::table::names::ARM;
use crate::table::{Factor, Key, Value};
use crate::{Compare, Fit, Result, Scope, Table};

const MOST_METRICS: usize = 3;
const MOST_AXES: usize = 8;
/// Heat maps and comparisons are made for this many of the axes that matter most.
const LEADING_AXES: usize = 4;

/// The metrics to show: the headlines, and in another program's table the first numbers that are no parameter.
/// Constants come last.
pub(super) fn metrics(selection: &Selection, axes: &[Key]) -> Result<Vec<String>> {
    let table = selection.table;
    let mut parameters = selection.parameters()?;
    parameters.extend(axes.iter().chain([&selection.unit]).map(|axis| axis.name.clone()));
    let is_metric = |name: &&str| {
        let is_parameter = parameters.iter().any(|parameter| parameter == name);
        !table.describes_row(name) && !is_parameter && table.kind(name).is_ok_and(|kind| kind.is_numeric())
    };
    let mut names: Vec<&str> = table.roles.columns(&Role::Headline).filter(is_metric).collect();
    if names.is_empty() || table.about.study.is_none() {
        let others: Vec<&str> = table.names().filter(|name| !names.contains(name)).filter(is_metric).collect();
        names.extend(others);
    }
    let mut varying = Vec::new();
    for name in &names {
        if varying.len() == MOST_METRICS {
            break;
        }
        let values = table.numbers(name)?;
        let mut known =
            (0..values.len()).filter(|&row| selection.keeps(row) && values[row].is_finite()).map(|row| values[row]);
        if known.next().is_some_and(|first| known.any(|value| value != first)) {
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
    roles: &'a Conventions,
    /// No value is below zero.
    is_positive: bool,
}

/// Where a row falls in a figure: a number each for its codes in the first parameter shown, in those whose values are
/// names, and in all of them.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    first: u64,
    names: u64,
    all: u64,
}

fn is_named(axis: &Key) -> bool {
    axis.levels.iter().any(|level| matches!(level, Value::Text(_) | Value::Bool(_)))
}

impl<'a> Chooser<'a> {
    pub fn new(selection: &Selection<'a>, axes: &[Key], metric: &'a str) -> Result<Self> {
        let table: &'a Table = selection.table;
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
                *sum = *sum + rank - centre;
                *n += 1.0;
            }
            levels.iter().filter(|(_, n)| *n > 0.0).map(|(sum, n): &(f64, f64)| sum * sum / n).sum::<f64>()
        };
        let mut axes = axes.to_vec();
        axes.sort_by_cached_key(|axis| Reverse(influence(axis).to_bits()));
        let seed = selection.has_seeds().then(|| selection.unit.name.clone());
        let is_positive = rows.iter().all(|&row| values.at(row as usize).0 >= 0.0);
        Ok(Self { scope: selection.scope, metric, axes, rows, seed, roles: &table.roles, is_positive })
    }

    /// The codes that `rows` have in `axis`, in the order in which they first occur, which is the grid's.
    fn codes(axis: &Key, rows: &[u32]) -> Vec<u32> {
        let mut seen = HashSet::new();
        rows.iter().map(|&row| axis.codes[row as usize]).filter(|&code| seen.insert(code)).collect()
    }

    fn rows_using(&self, axes: &[&Key]) -> Vec<u32> {
        self.rows.iter().copied().filter(|&row| axes.iter().all(|axis| !axis.value(row).is_null())).collect()
    }

    /// The codes at which to hold `axis`: the value that leaves the most of `shown` to see; of equals, a middle number
    /// or the first name. A method or a policy is not left out for lacking another's setting, or for being in another arm.
    fn hold(&self, axis: &Key, rows: &[u32], shown: &[&Key]) -> Vec<u32> {
        let mut places: Vec<HashSet<Place>> = vec![HashSet::new(); axis.levels.len()];
        let named: Vec<&Key> = shown.iter().copied().filter(|key| is_named(key)).collect();
        for row in rows.iter().map(|&row| row as usize) {
            let digit = |number: u64, key: &&Key| {
                number.wrapping_mul(key.levels.len() as u64).wrapping_add(key.codes[row].into())
            };
            let [first, names, all] =
                [&shown[..shown.len().min(1)], &named, shown].map(|keys| keys.iter().fold(0, digit));
            places[axis.codes[row] as usize].insert(Place { first, names, all });
        }
        let count = |codes: &[u32], part: fn(&Place) -> u64| {
            codes.iter().flat_map(|&code| &places[code as usize]).map(part).collect::<HashSet<_>>().len()
        };
        let has_own_names = |code: u32, others: &[u32]| {
            let names = |codes: &[u32]| count(codes, |place| place.names);
            names(&[others, &[code]].concat()) == names(others) + names(&[code])
        };

        let (unset, mut codes): (Vec<u32>, Vec<u32>) =
            Self::codes(axis, rows).into_iter().partition(|&code| axis.levels[code as usize].is_null());
        if !is_named(axis) {
            codes.sort_unstable();
            let middle = codes.get(codes.len() / 2).copied().unwrap_or_default();
            codes.sort_by_key(|code| code.abs_diff(middle));
        }
        let shows_policies = shown.iter().any(|key| self.roles.has(&key.name, &Role::Policy));
        let with_others = |&code: &u32| {
            let mut held = vec![code];
            for &other in unset.iter().chain(if axis.name == ARM && shows_policies { &codes[..] } else { &[] }) {
                let always_stays = shows_policies && axis.name != ARM;
                if always_stays || has_own_names(other, &held) {
                    held.push(other);
                }
            }
            held
        };
        let visible = |codes: &Vec<u32>| Reverse((count(codes, |place| place.first), count(codes, |place| place.all)));
        codes.iter().map(with_others).chain([unset.clone()]).min_by_key(visible).unwrap_or_default()
    }

    /// A scope that holds every axis but `shown` and `by`.
    fn slice(&self, mut rows: Vec<u32>, shown: &[&Key], by: Option<&Key>) -> Scope {
        let by_names = by.map(|key| key.name.clone()).into_iter().collect();
        let mut scope = Scope { by: Some(by_names), ..self.scope.clone() };
        let shown: Vec<&Key> = shown.iter().copied().chain(by).collect();
        let mut hidden: Vec<&Key> =
            self.axes.iter().filter(|axis| shown.iter().all(|key| key.name != axis.name)).collect();
        // An arm is only a label, so it settles what the parameters have left open.
        hidden.sort_by_key(|axis| axis.name == ARM);
        for axis in hidden {
            let codes = self.hold(axis, &rows, &shown);
            if !codes.is_empty() {
                rows.retain(|&row| codes.contains(&axis.codes[row as usize]));
                scope.held.push(Held::at(axis, codes));
            }
        }
        scope
    }

    /// The axes to draw and compare on their own, those that matter most first.
    fn plain_axes(&self) -> impl Iterator<Item = &Key> {
        // Where the table says what each policy spends, policies are ranked only at equal budget.
        let has_budget = self.roles.columns(&Role::Budget).next().is_some();
        self.axes.iter().filter(move |axis| !(has_budget && self.roles.has(&axis.name, &Role::Policy)))
    }

    /// The axis whose values become the lines against `x`: names before numbers, then the most influential.
    fn second(&self, x: &Key, rows: &[u32], suits: impl Fn(&Key) -> bool) -> Option<&Key> {
        let others = self.axes.iter().filter(|axis| axis.name != x.name && Self::codes(axis, rows).len() > 1);
        others.filter(|axis| suits(axis)).min_by_key(|axis| (axis.levels.len() > COLOURS, !is_named(axis)))
    }

    fn against(&self, x: &Key) -> Scope {
        let rows = self.rows_using(&[x]);
        let second = self.second(x, &rows, |_| true);
        self.slice(rows, &[x], second)
    }

    pub fn lines(&self) -> Vec<Plot> {
        let plot = |x: &str, scope| {
            Plot::Lines(Lines { metric: vec![self.metric.to_owned()], x: x.to_owned(), scope, ..Lines::default() })
        };
        match &self.seed {
            Some(seed) if self.axes.is_empty() => vec![plot(seed, self.slice(Vec::new(), &[], None))],
            _ => {
                let is_used = |axis: &&Key| !self.rows_using(&[axis]).is_empty();
                let (names, numbers): (Vec<&Key>, Vec<&Key>) =
                    self.plain_axes().filter(is_used).take(MOST_AXES).partition(|axis| is_named(axis));
                numbers.iter().chain(&names).map(|x| plot(&x.name, self.against(x))).collect()
            }
        }
    }

    /// The scope of a curve over `x` within a cell: a line for each value of the leading axis that `may_have_lines`.
    /// There is none if no row has a value.
    pub fn curve(&self, x: &Key, may_have_lines: impl Fn(&Key) -> bool) -> Option<Scope> {
        let candidates =
            self.axes.iter().filter(|axis| may_have_lines(axis) && Self::codes(axis, &self.rows).len() > 1);
        let by = candidates.min_by_key(|axis| !is_named(axis));
        (!self.rows.is_empty()).then(|| self.slice(self.rows.clone(), &[x], by))
    }

    fn rows_at(&self, axis: &Key, codes: [u32; 2]) -> Vec<u32> {
        self.rows.iter().copied().filter(|&row| codes.contains(&axis.codes[row as usize])).collect()
    }

    /// Those of `rows` whose setting of the other axes occurs at two values of `axis`, or all if there are none.
    fn paired(&self, rows: Vec<u32>, axis: &Key) -> Vec<u32> {
        let others: Vec<Factor> = self.axes.iter().filter(|it| it.name != axis.name).map(|it| it.take(&rows)).collect();
        let settings = Grouping::new(&others, rows.len(), None);
        let code = |index: u32| axis.codes[rows[index as usize] as usize];
        let mut has_both = vec![false; settings.len()];
        for (index, &setting) in (0..).zip(settings.ids.iter()) {
            has_both[setting as usize] |= code(index) != code(settings.first[setting as usize]);
        }
        let has_pairs = has_both.contains(&true);
        let is_kept = |setting: u32| has_both[setting as usize] || !has_pairs;
        rows.iter().zip(settings.ids.iter()).filter(|&(_, &setting)| is_kept(setting)).map(|(&row, _)| row).collect()
    }

    /// The metric against the budget for each `policy`, and each policy against the first at equal budget. If no rate is
    /// swept, a policy is one point, and two are compared only if their budgets happen to be equal.
    pub fn policies(&self, policy: &Key, budget: &str) -> Vec<Plot> {
        let tracing: Vec<&Key> = self.axes.iter().filter(|axis| self.roles.has(&axis.name, &Role::SetsRate)).collect();
        let along: Vec<String> = tracing.iter().map(|axis| axis.name.clone()).collect();
        let mut scope = self.slice(self.rows.clone(), &[&[policy], &tracing[..]].concat(), None);
        scope.by = Some(vec![policy.name.clone()]);
        let mut plots = vec![Plot::Lines(Lines {
            metric: vec![self.metric.to_owned()],
            x: budget.to_owned(),
            along: along.clone(),
            x_is_metric: true,
            log_x: Some(true),
            log_y: None,
            scope,
        })];
        let codes = Self::codes(policy, &self.rows);
        for &other in codes.iter().skip(1).filter(|_| self.seed.is_some()) {
            let sides = [codes[0], other];
            let by = self.axes.iter().find(|axis| self.roles.has(&axis.name, &Role::GroupsPolicies));
            plots.push(Plot::Compare(Compare {
                metric: self.metric.to_owned(),
                sides: Some(Held::at(policy, sides)),
                at_equal: (!along.is_empty()).then(|| budget.to_owned()),
                along: along.clone(),
                scope: self.slice(self.rows_at(policy, sides), &[&[policy], &tracing[..]].concat(), by),
                ..Compare::default()
            }));
        }
        plots
    }

    pub fn heat_maps(&self) -> impl Iterator<Item = Plot> {
        let leading = &self.axes[..self.axes.len().min(LEADING_AXES)];
        let pairs = leading
            .iter()
            .enumerate()
            .flat_map(move |(index, second)| leading[..index].iter().map(move |first| [first, second]));
        pairs.filter_map(|mut pair| {
            // The order must not hang on the results, since the figure's file is named after it.
            pair.sort_by_key(|axis| (Reverse(axis.levels.len()), &axis.name));
            let rows = Some(self.rows_using(&pair))
                .filter(|rows| pair.iter().all(|axis| Self::codes(axis, rows).len() > 1))?;
            let [x, y] = pair.map(|axis| axis.name.clone());
            Some(Plot::HeatMap(HeatMap { metric: self.metric.to_owned(), x, y, scope: self.slice(rows, &pair, None) }))
        })
    }

    pub fn may_be_power_law(&self) -> bool {
        self.is_positive && !self.rows.is_empty() && !self.roles.has(self.metric, &Role::NoPowerLaw)
    }

    /// Power laws along the axes that have three positive values and span a factor of four.
    pub fn fits(&self) -> impl Iterator<Item = Plot> {
        let spans_scales = |axis: &&Key| {
            let mut codes = Self::codes(axis, &self.rows);
            codes.sort_unstable();
            let values = codes.iter().filter_map(|&code| axis.levels[code as usize].as_f64());
            let positive: Vec<f64> = values.filter(|&x| x > 0.0).collect();
            !self.roles.has(&axis.name, &Role::NoPowerLaw)
                && positive.len() >= 3
                && positive[positive.len() - 1] >= 4.0 * positive[0]
        };
        let fit = |x: &Key| Plot::Fit(Fit { y: self.metric.to_owned(), x: x.name.clone(), scope: self.against(x) });
        self.axes.iter().filter(spans_scales).take(LEADING_AXES).map(fit)
    }

    /// The highest value of each axis against the lowest, or the first name against each of the next three.
    pub fn comparisons(&self) -> Vec<Plot> {
        let mut plots = Vec::new();
        for axis in self.plain_axes().take(LEADING_AXES).filter(|_| self.seed.is_some()) {
            let mut codes = Self::codes(axis, &self.rows_using(&[axis]));
            if !is_named(axis) && codes.len() > 1 {
                codes.sort_unstable();
                codes.drain(1..codes.len() - 1);
            }
            for &other in codes.iter().skip(1).take(3) {
                let sides = [codes[0], other];
                let rows = self.paired(self.rows_at(axis, sides), axis);
                // A parameter that one side doesn't use would put the two in different rows.
                let by = self.second(axis, &rows, |by| rows.iter().all(|&row| !by.value(row).is_null()));
                plots.push(Plot::Compare(Compare {
                    metric: self.metric.to_owned(),
                    sides: Some(Held::at(axis, sides)),
                    scope: self.slice(rows, &[axis], by),
                    ..Compare::default()
                }));
            }
        }
        plots
    }
}
