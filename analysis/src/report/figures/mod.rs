//! From a [`Plot`] and a table to a drawing, with the numbers and notes behind it.

mod lines;

use crate::analyses::compare::Pairing;
use crate::error::refuse;
use crate::expr::Expr;
use crate::math::describe::{mean, sd};
use crate::math::interval::{LINEAR, median_with_interval, student};
use crate::output::Output;
use crate::plot::Caption;
use crate::plot::axis::Axis;
use crate::plot::chart::{Chart, MOST_SERIES, Point, Series};
use crate::plot::forest::{Contrast, Forest};
use crate::plot::heat::{self, Tile};
use crate::recipe::{HeatMap, Labels, Plot};
use crate::sample::{Cell, Metric, Selection};
use crate::table::{Factor, Key, Value, conventions};
use crate::wording::{list, rounded};
use crate::{Analysis, Compare, Fit, Result, Scope, Stats, Table};

/// Bounds on what one figure draws, which keep a report small whatever the grid.
const MOST_POINTS: usize = 200;
const MOST_TILES_A_SIDE: usize = 48;
const MOST_SEED_DOTS: usize = 4000;
const MOST_CONTRASTS: usize = 24;

pub(super) struct Drawing {
    pub svg: String,
    /// What the matching command prints.
    pub numbers: Output,
}

struct Painter<'a> {
    table: &'a Table,
    caption: Caption<'a>,
    labels: &'a Labels,
    /// What the drawing leaves out.
    notes: Vec<String>,
}

pub(super) fn draw(plot: &Plot, table: &Table, caption: Caption, labels: &Labels) -> Result<Drawing> {
    let mut painter = Painter { table, caption, labels, notes: Vec::new() };
    let (svg, mut numbers) = match plot {
        Plot::Lines(lines) => painter.lines(lines)?,
        Plot::HeatMap(map) => painter.heat_map(map)?,
        Plot::Fit(fit) => {
            let fit = Fit { scope: placed(&fit.scope, &[table.factor(&fit.x)?]), ..fit.clone() };
            (painter.fit(&fit)?, fit.run(table)?)
        }
        Plot::Compare(compare) => (painter.compare(compare)?, compare.run(table)?),
    };
    numbers.notes.extend(painter.notes);
    Ok(Drawing { svg, numbers })
}

/// `scope` without the rows that don't use one of `axes`, and so have no place on it.
fn placed(scope: &Scope, axes: &[Key]) -> Scope {
    let has_unset = |axis: &&Key| axis.name != conventions::ARM && axis.levels.last().is_some_and(Value::is_null);
    let mut scope = scope.clone();
    scope.conditions.extend(axes.iter().filter(has_unset).map(|axis| format!("{}!=null", axis.name)));
    scope
}

/// At most `most` of `items`, evenly spread and with both ends.
fn thinned<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    let kept = items.len().min(most);
    (0..kept).map(|index| items[index * (items.len() - 1) / (kept - 1).max(1)].clone()).collect()
}

/// The codes that `cells` have in `key`, ascending.
fn codes_of<'a>(cells: impl IntoIterator<Item = &'a Cell>, key: &Factor) -> Vec<u32> {
    let codes: std::collections::BTreeSet<u32> = cells.into_iter().map(|cell| key.codes[cell.row as usize]).collect();
    codes.into_iter().collect()
}

fn level_labels(key: &Factor, codes: &[u32]) -> Vec<String> {
    let label = |&code: &u32| match &key.levels[code as usize] {
        Value::Float(x) => rounded(*x, 4),
        level => conventions::label(&key.name, level),
    };
    codes.iter().map(label).collect()
}

fn group_label(by: &[Key], row: u32) -> String {
    list(by.iter().map(|key| if key.value(row).is_null() { "–".to_owned() } else { key.label(row) }))
}

fn point(x: f64, cell: &Cell, dots: usize, doubtful: bool) -> Point {
    let mut seeds = cell.values();
    let mean = mean(&seeds);
    let interval = student(mean, sd(&seeds), seeds.len());
    seeds.sort_by(f64::total_cmp);
    Point { x, mean, interval, seeds: thinned(&seeds, dots), doubtful }
}

/// Whether ascending values are spaced more nearly by a factor than by a step.
fn is_geometric(values: &[f64]) -> bool {
    let positive: Vec<f64> = values.iter().copied().filter(|&x| x > 0.0).collect();
    let unevenness = |scale: fn(f64) -> f64| {
        let gaps: Vec<f64> = positive.windows(2).map(|pair| scale(pair[1]) - scale(pair[0])).collect();
        sd(&gaps) / mean(&gaps)
    };
    positive.len() > 2 && positive[positive.len() - 1] >= 4.0 * positive[0] && unevenness(f64::ln) < unevenness(|x| x)
}

impl Painter<'_> {
    /// A column's name with its unit, unless the figure has a label of its own.
    fn label(&self, name: &str, own: &Option<String>) -> String {
        let name = self.table.find(name).unwrap_or(name);
        let unit = self
            .table
            .about
            .units
            .get(name)
            .filter(|unit| !unit.is_empty() && unit.trim_end_matches('s') != name.trim_end_matches('s'));
        own.clone().unwrap_or_else(|| unit.map_or(name.to_owned(), |unit| format!("{name} ({unit})")))
    }

    fn names(&self, keys: &[Key]) -> String {
        list(keys.iter().map(|key| self.label(&key.name, &None)))
    }

    fn thin<T: Clone>(&mut self, items: &[T], most: usize, what: &str) -> Vec<T> {
        if items.len() > most {
            self.notes.push(format!("The figure draws {most} of the {} {what}, evenly spread.", items.len()));
        }
        thinned(items, most)
    }

    /// How many seeds to draw at each of `points` points.
    fn dots(&mut self, cells: &[Cell], points: usize) -> usize {
        let dots = (MOST_SEED_DOTS / points.max(1)).clamp(2, 100);
        if cells.iter().any(|cell| cell.seeds.len() > dots) {
            self.notes
                .push(format!("The figure draws {dots} seeds a point, evenly spread by rank and with both extremes."));
        }
        dots
    }

    /// The x axis over some levels of `key`, each level's place on it, and whether they are numbers.
    fn x_axis(&self, key: &Factor, codes: &[u32], log: Option<bool>) -> (Axis, Vec<f64>, bool) {
        let (label, names) = (self.label(&key.name, &self.labels.x_label), level_labels(key, codes));
        let number = |&code: &u32| key.levels[code as usize].as_f64().filter(|x| x.is_finite());
        let is_ordered = !matches!(key.levels[0], Value::Bool(_))
            && !key.name.ends_with(conventions::SEED)
            && (names[0] != "iid" || names.len() > 2);
        let Some(places) = codes.iter().map(number).collect::<Option<Vec<f64>>>().filter(|_| is_ordered) else {
            return (Axis::of_names(&label, &names), (0..codes.len()).map(|index| index as f64).collect(), false);
        };
        // "iid" is no length, so it stands apart from the lengths.
        let mut axis = Axis::over(&label, &places, log.unwrap_or_else(|| names[0] == "iid" || is_geometric(&places)));
        if places.len() <= 12 && places.iter().all(|&x| rounded(x, 4) == rounded(x, 10)) {
            (axis.ticks, axis.minor_ticks) = (places.iter().copied().zip(names).collect(), Vec::new());
        }
        (axis, places, true)
    }

    /// The metric over `axes`: the groups' parameters, the cells, and what `stats` prints for them.
    fn cells(
        &self,
        metric: &str,
        scope: &Scope,
        axes: &[Key],
        with_nulls: bool,
    ) -> Result<(Vec<Key>, Vec<Cell>, Output)> {
        let expr = Expr::parse(metric, self.table)?;
        let scope = &placed(scope, if with_nulls { &[] } else { axes });
        let mut selection = Selection::new(self.table, scope)?;
        let by = selection.by(axes, expr.as_column().as_slice())?;
        let cells = selection.cells(&Metric::new(&selection, &expr)?, &by, axes);
        if cells.iter().all(|cell| cell.usable().next().is_none()) {
            refuse!("no row has a value of {metric} to draw");
        }
        let scope = Scope { by: Some(by.iter().chain(axes).map(|key| key.name.clone()).collect()), ..scope.clone() };
        Ok((by, cells, Stats { metric: metric.to_owned(), scope, ..Stats::default() }.run(self.table)?))
    }

    fn heat_map(&mut self, map: &HeatMap) -> Result<(String, Output)> {
        if map.scope.by.iter().flatten().any(|name| !name.is_empty()) {
            refuse!("a heat map has no room for `by`; choose its rows with `where`");
        }
        let axes = self.table.factors(&[&map.x, &map.y])?;
        let (_, cells, numbers) =
            self.cells(&map.metric, &Scope { by: Some(Vec::new()), ..map.scope.clone() }, &axes, false)?;
        let codes = [0, 1].map(|side| {
            self.thin(&codes_of(&cells, &axes[side]), MOST_TILES_A_SIDE, &format!("values of {}", axes[side].name))
        });
        let to_tile = |cell: &Cell| {
            let [column, row] = [0, 1].map(|side| codes[side].binary_search(&axes[side].codes[cell.row as usize]).ok());
            Some(Tile {
                column: column?,
                row: row?,
                value: mean(&cell.values()),
                is_lower_bound: cell.usable().any(|seed| seed.censored),
            })
        };
        let [x, y] = [(0, &self.labels.x_label), (1, &self.labels.y_label)].map(|(side, own)| {
            Axis::of_names(&self.label(&axes[side].name, own), &level_labels(&axes[side], &codes[side]))
        });
        let tiles: Vec<Tile> = cells.iter().filter_map(to_tile).collect();
        Ok((heat::draw(&x, &y, &self.label(&map.metric, &None), &tiles, self.caption), numbers))
    }

    fn fit(&mut self, fit: &Fit) -> Result<String> {
        let curves = fit.curves(self.table)?;
        let x_of = |cell: &Cell| curves.x.value(cell.row).as_f64().filter(|&x| x > 0.0 && mean(&cell.values()) > 0.0);
        let mut laws: Vec<_> = Cell::runs(&curves.cells, &curves.by);
        laws.retain(|cells| cells.iter().any(|cell| x_of(cell).is_some()));
        if laws.is_empty() {
            refuse!("no point has a positive {} and a positive mean of {}", fit.x, fit.y);
        }
        let runs = self.thin(&laws, MOST_SERIES, "fits");
        let codes = codes_of(runs.iter().copied().flatten().filter(|cell| x_of(cell).is_some()), &curves.x);
        let dots = self.dots(&curves.cells, runs.len() * codes.len().min(MOST_POINTS));
        let to_series = |cells: &&[Cell]| {
            let law = curves.law(cells, true);
            let fitted = |&(x, _): &(f64, &Cell)| (x, (law.line.intercept + law.line.slope * x.ln()).exp());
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
                        let doubtful = cell.tally.censored + cell.tally.cut_short > 0 || curves.is_clamped(cell);
                        Some(point(x_of(cell)?, cell, dots, doubtful))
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
            joined: false,
        };
        Ok(chart.draw(&chart.y_axis(&self.label(&fit.y, &self.labels.y_label), Some(true)), self.caption))
    }

    fn compare(&mut self, compare: &Compare) -> Result<String> {
        let pairing = Pairing::new(compare, self.table)?;
        let tests = compare.tests(&pairing.groups);
        let tests = self.thin(&tests.iter().collect::<Vec<_>>(), MOST_CONTRASTS, "rows");
        let pairs = || tests.iter().flat_map(|test| &test.group.pairs);
        if pairs().next().is_none() {
            match tests.iter().find_map(|test| test.group.obstacle) {
                Some(obstacle) => refuse!("{obstacle}"),
                None => refuse!("no seed has values of {} on both sides whose order is known", compare.metric),
            }
        }
        let as_ratio = pairs().all(|pair| pair.values.iter().all(|&value| value > 0.0));
        let to_contrast = |test: &&crate::analyses::compare::Test| {
            let mut seeds: Vec<f64> =
                test.group.pairs.iter().map(|pair| if as_ratio { pair.ratio } else { pair.difference }).collect();
            seeds.sort_by(f64::total_cmp);
            let (median, interval) = if as_ratio { test.ratio } else { median_with_interval(seeds.clone(), LINEAR) };
            let p = |p: f64| if p.is_nan() { "–".to_owned() } else { rounded(p, if p < 0.01 { 2 } else { 3 }) };
            let figures = vec![format!("{}/{}", test.higher, seeds.len()), p(test.p), p(test.p_holm)];
            Contrast {
                label: group_label(&pairing.by, test.group.row),
                seeds: thinned(&seeds, 100),
                median,
                interval,
                figures,
            }
        };
        let contrasts: Vec<Contrast> = tests.iter().map(to_contrast).collect();

        let (null, [first, second]) = (f64::from(as_ratio), &pairing.sides);
        let label = match as_ratio {
            true => format!("ratio of {}, {second} to {first}", compare.metric),
            false => format!("{}, {second} minus {first}", self.label(&compare.metric, &None)),
        };
        // With under five seeds an interval can dwarf the seeds, so it is left to run off the axis.
        let ends = |contrast: &Contrast| contrast.interval.map(|end| if contrast.seeds.len() < 5 { null } else { end });
        let values: Vec<f64> =
            contrasts.iter().flat_map(|c| c.seeds.iter().copied().chain(ends(c))).chain([null]).collect();
        let x = Axis::over(self.labels.x_label.as_ref().unwrap_or(&label), &values, as_ratio);
        let rows_label = self.labels.y_label.clone().unwrap_or_else(|| list(pairing.by.iter().map(|key| &key.name)));
        let headings = vec!["higher", "p", "p_holm"];
        Ok(Forest { x: (x, null), rows_label, headings, contrasts }.draw(self.caption))
    }
}
