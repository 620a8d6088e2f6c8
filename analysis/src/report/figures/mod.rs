//! From a [`Plot`] and a table to a drawing, with the numbers and notes behind it.

mod compare;
mod fit;
mod heat_map;
mod lines;
mod points;

use std::collections::BTreeSet;

use arrow::array::RecordBatch;

use crate::error::refuse;
use crate::expr::Expr;
use crate::math::describe::{mean, sd};
use crate::output::Output;
use crate::plot::Caption;
use crate::plot::axis::Axis;
use crate::plot::chart::{COLOURS, MOST_SERIES, Point, Spacing};
use crate::recipe::{FigureLabels, Plot};
use crate::sample::{GroupSample, Held, Metric, Selection};
use crate::table::{Factor, Key, Value, names};
use crate::wording::{count, list, rounded};
use crate::{Result, Scope, Table};

/// Bounds on what one figure draws, which keep a report small whatever the grid.
const MOST_POINTS: usize = 200;
const MOST_NAMES: usize = 48;
const MOST_SEED_DOTS: usize = 4000;

pub(super) struct Drawing {
    pub svg: String,
    /// What it draws, and the notes on the rows behind that.
    pub numbers: Output,
}

struct Painter<'a> {
    table: &'a Table,
    caption: Caption<'a>,
    labels: &'a FigureLabels,
    /// What the drawing says below itself, so that a saved figure says it too.
    remarks: Vec<String>,
    notes: Vec<String>,
}

pub(super) fn draw(plot: &Plot, table: &Table, caption: Caption, labels: &FigureLabels) -> Result<Drawing> {
    let painter = Painter { table, caption, labels, remarks: caption.remarks.to_vec(), notes: Vec::new() };
    match plot {
        Plot::Lines(lines) => painter.lines(lines),
        Plot::HeatMap(map) => painter.heat_map(map),
        Plot::Fit(fit) => painter.fit(fit),
        Plot::Compare(compare) => painter.compare(compare),
    }
}

/// `scope` without the rows that don't use one of `axes`, and so have no place on it.
fn placed(scope: &Scope, axes: &[Key]) -> Scope {
    let has_unset = |axis: &&Key| axis.name != names::ARM && axis.levels.last().is_some_and(Value::is_null);
    let mut scope = scope.clone();
    scope.held.extend(axes.iter().filter(has_unset).map(|axis| Held::at(axis, 0..axis.levels.len() as u32 - 1)));
    scope
}

/// At most `most` of `items`, evenly spread and with both ends.
fn thinned<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    let kept = items.len().min(most);
    (0..kept).map(|index| items[index * (items.len() - 1) / (kept - 1).max(1)].clone()).collect()
}

/// The codes that `cells` have in `key`, ascending.
fn codes_of<'a>(cells: impl IntoIterator<Item = &'a GroupSample>, key: &Factor) -> Vec<u32> {
    let codes: BTreeSet<u32> = cells.into_iter().map(|cell| key.codes[cell.row as usize]).collect();
    codes.into_iter().collect()
}

/// The labels of some levels, with as many digits as it takes to tell them apart.
fn level_labels(key: &Factor, codes: &[u32]) -> Vec<String> {
    let with_digits = |digits: usize| {
        let label = |&code: &u32| match &key.levels[code as usize] {
            Value::Float(x) => rounded(*x, digits),
            level => key.label_of(level),
        };
        codes.iter().map(label).collect::<Vec<String>>()
    };
    let are_distinct = |labels: &Vec<String>| labels.windows(2).all(|pair| pair[0] != pair[1]);
    (4..17).map(with_digits).find(are_distinct).unwrap_or_else(|| with_digits(17))
}

fn group_label(by: &[Key], row: u32) -> String {
    list(by.iter().map(|key| if key.value(row).is_null() { "–".to_owned() } else { key.label(row) }))
}

fn is_doubtful(cell: &GroupSample) -> bool {
    cell.counts.censored + cell.counts.cut_short > 0
}

/// A group as a point at `x`, with at most `dots` of its seeds, each at `x_of` that seed.
fn point(x: f64, cell: &GroupSample, x_of: impl Fn(u32) -> f64, dots: usize, log: bool) -> Point {
    let values = cell.values();
    let mut seeds: Vec<_> = cell.usable().map(|seed| (x_of(seed.seed), seed.value)).collect();
    seeds.sort_by(|a, b| a.1.total_cmp(&b.1));
    let interval = points::interval(&values, log);
    Point { x, mean: mean(&values), interval, seeds: thinned(&seeds, dots), doubtful: is_doubtful(cell) }
}

/// Whether the first of these levels is a 0 that stands for a word.
fn starts_with_word(key: &Factor, codes: &[u32]) -> bool {
    key.zero_label.is_some() && key.levels[codes[0] as usize] == Value::Int(0)
}

/// Whether the levels with these codes are numbers that have an order.
fn is_ordered(key: &Factor, codes: &[u32]) -> bool {
    let is_number = |&code: &u32| key.levels[code as usize].as_f64().is_some_and(f64::is_finite);
    !matches!(key.levels[0], Value::Bool(_))
        && !key.name.ends_with(names::SEED)
        && (!starts_with_word(key, codes) || codes.len() > 2)
        && codes.iter().all(is_number)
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

    fn caption(&self) -> Caption<'_> {
        Caption { remarks: &self.remarks, ..self.caption }
    }

    fn finish(&self, svg: String, numbers: RecordBatch) -> Drawing {
        Drawing { svg, numbers: Output { table: numbers, notes: self.notes.clone() } }
    }

    fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn thin<T: Clone>(&mut self, items: &[T], most: usize, what: &str) -> Vec<T> {
        if items.len() > most {
            self.remark(format!("Only {most} of the {} {what} are drawn, evenly spread.", items.len()));
        }
        thinned(items, most)
    }

    /// The `lines` to draw, which `by` tells apart. Of too many values of a number, a few show the trend best.
    fn thin_lines<T: Clone>(&mut self, lines: &[T], by: &[Key], what: &str) -> Vec<T> {
        let is_trend = lines.len() > MOST_SERIES && by.iter().all(|key| key.levels[0].as_f64().is_some());
        self.thin(lines, if is_trend { COLOURS } else { MOST_SERIES }, what)
    }

    /// At most `most` of some levels of `key`, and fewer if each needs a label.
    fn thin_levels(&mut self, key: &Factor, codes: &[u32], most: usize) -> Vec<u32> {
        let is_named = codes.iter().any(|&code| matches!(key.levels[code as usize], Value::Text(_)));
        self.thin(codes, if is_named { MOST_NAMES } else { most }, &format!("values of {}", key.name))
    }

    /// How many seeds to draw at each of `points` points.
    fn dots(&mut self, cells: &[&GroupSample], points: usize) -> usize {
        let dots = (MOST_SEED_DOTS / points.max(1)).clamp(2, 100);
        if cells.iter().any(|cell| cell.seeds.len() > dots) {
            self.remark(format!("The dots are {dots} seeds a point, evenly spread by rank."));
        }
        dots
    }

    /// Says what the `marks` of doubtful cells stand for, if there are any.
    fn explain_hollow(&mut self, cells: &[&GroupSample], marks: &str) {
        let censored = cells.iter().any(|cell| cell.counts.censored > 0).then_some("censored");
        let cut_short = cells
            .iter()
            .any(|cell| cell.counts.cut_short > 0)
            .then_some("cut short by early ends, and may look too good");
        let causes: Vec<&str> = [censored, cut_short].into_iter().flatten().collect();
        if !causes.is_empty() {
            self.remark(format!("{marks} are {}.", causes.join(" or ")));
        }
    }

    /// The x axis over some levels of `key`, and each level's place on it.
    fn x_axis(&self, key: &Factor, codes: &[u32], log: Option<bool>) -> (Axis, Vec<f64>, Spacing) {
        let label = self.label(&key.name, &self.labels.x_label);
        let names = level_labels(key, codes);
        if !is_ordered(key, codes) {
            let places = (0..codes.len()).map(|index| index as f64).collect();
            return (Axis::of_names(&label, &names), places, Spacing::Names);
        }
        let places: Vec<f64> = codes.iter().filter_map(|&code| key.levels[code as usize].as_f64()).collect();
        // A word is no size, and a log axis sets it apart from the sizes.
        let mut axis =
            Axis::over(&label, &places, log.unwrap_or_else(|| starts_with_word(key, codes) || is_geometric(&places)));
        if places.len() > 12 || places.iter().any(|&x| rounded(x, 4) != rounded(x, 10)) {
            return (axis, places, Spacing::Exact);
        }
        axis.ticks = places.iter().copied().zip(names).collect();
        axis.minor_ticks.clear();
        (axis, places, Spacing::Settings)
    }

    /// The metric over `axes`: the parameters that name its lines, and its groups.
    fn cells(
        &mut self,
        metric: &str,
        scope: &Scope,
        axes: &[Key],
        with_nulls: bool,
    ) -> Result<(Vec<Key>, Vec<GroupSample>)> {
        let expr = Expr::parse(metric, self.table)?;
        let scope = &placed(scope, if with_nulls { &[] } else { axes });
        let mut selection = Selection::new(self.table, scope)?;
        let by = selection.by(axes, expr.as_column().as_slice())?;
        // The figure itself marks the groups that early ends cut short.
        let (cells, _) = selection.ranked_cells(&Metric::new(&selection, &expr)?, &by, axes);
        let seeds = || cells.iter().map(|cell| cell.usable().count()).filter(|&seeds| seeds > 0);
        let Some(most) = seeds().max() else { refuse!("no row has a value of {metric} to draw") };
        if let short @ 1.. = seeds().filter(|&seeds| seeds < most).count() {
            self.remark(format!("Fewer than {most} seeds stand behind {}.", count(short, "point")));
        }
        selection.notes.retain(|note| !self.notes.contains(note));
        self.notes.extend(selection.notes);
        Ok((by, cells))
    }
}
