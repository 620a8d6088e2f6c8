//! One figure of the page, with its numbers and notes.

use rayon::prelude::*;
use serde::Serialize;

use super::facts::Follower;
use super::figures;
use crate::conventions::Role;
use crate::output::Readable;
use crate::plot::Caption;
use crate::recipe::{Figure, FigureLabels, Plot};
use crate::sample::Held;
use crate::table::names::{CELL_ID, MODEL_ID};
use crate::wording::list;
use crate::{Result, Results, Table};

const MOST_ROWS_LISTED: usize = 60;

const MEANS: &str = "Markers are means over seeds, bars their 95% intervals, and faint dots the single seeds. The interval \
    is Student's on a linear axis, and a factor either way on a log axis. A bar without a cap runs off the axis.";
const HEAT_MAPS: &str = "Tiles are means over seeds. A cross marks a setting in which no seed has a value.";
const FITS: &str = "A fit is by least squares on the logs of the seed means, with a 95% interval for the exponent from a \
    bootstrap over seeds. It says little unless the points lie on its line.";
const COMPARISONS: &str = "In a comparison each faint dot is one seed under both conditions, and the marker is their \
    median, with its 95% interval.";

#[derive(Default, Serialize)]
pub(super) struct Card {
    pub title: String,
    /// What tells it from another figure with the same title, whatever the data.
    #[serde(skip)]
    pub definition: String,
    /// The columns and expressions that it draws.
    #[serde(skip)]
    pub columns: Vec<String>,
    /// How to read a figure of its kind.
    #[serde(skip)]
    pub guide: &'static str,
    /// The name of its SVG file.
    pub file: String,
    /// The rows that the figure is restricted to.
    pub slice: String,
    /// Empty if the figure could not be drawn; the notes then say why.
    pub svg: String,
    pub numbers: Option<Readable>,
    rows: usize,
    pub notes: Vec<String>,
    /// Those that an earlier figure has too, which are folded away with the numbers.
    pub repeated_notes: Vec<String>,
}

impl Card {
    pub fn failed(title: String, note: String) -> Self {
        Self { title, notes: vec![note], ..Self::default() }
    }
}

/// A table, and what its figures must say about it.
#[derive(Clone, Copy)]
pub(super) struct FigureSource<'a> {
    pub table: &'a Table,
    /// The conditions that its rows meet already.
    pub context: &'a [String],
    pub followers: &'a [Follower],
    /// What is written under every figure.
    pub remarks: &'a [String],
}

/// A held value for people. Ids mean nothing to them, and a parameter that a row doesn't use is no condition.
fn described(held: &Held) -> Option<String> {
    let values: Vec<_> = held.values.iter().filter(|value| !value.is_null()).cloned().collect();
    let is_id = [CELL_ID, MODEL_ID].contains(&held.column.as_str());
    (!is_id && !values.is_empty()).then(|| Held { values, ..held.clone() }.to_string())
}

impl FigureSource<'_> {
    /// "at equal attempt_rate, per=0.3", or nothing.
    fn slice(&self, plot: &Plot) -> String {
        let scope = plot.scope();
        let budget = match plot {
            Plot::Compare(compare) if !compare.along.is_empty() => {
                compare.at_equal.as_deref().or(self.table.column_for(Role::Budget))
            }
            _ => None,
        };
        let mut parts: Vec<String> = budget.iter().map(|budget| format!("equal {budget}")).collect();
        parts.extend(self.context.iter().chain(&scope.conditions).cloned());
        parts.extend(scope.held.iter().filter_map(described));
        if parts.is_empty() { String::new() } else { format!("at {}", parts.join(", ")) }
    }

    fn remarks(&self, plot: &Plot) -> Vec<String> {
        let shown = plot.parameters();
        let is_hidden = |follower: &&Follower| {
            !shown.contains(&follower.name.as_str())
                && follower.leaders.iter().any(|name| shown.contains(&name.as_str()))
        };
        let remark = |follower: &Follower| format!("{} moves with {}.", follower.name, list(&follower.leaders));
        self.followers.iter().filter(is_hidden).map(remark).chain(self.remarks.iter().cloned()).collect()
    }

    fn draw(&self, plot: &Plot, title: String, labels: &FigureLabels) -> Result<Card> {
        let slice = self.slice(plot);
        let caption = Caption { title: &title, slice: &slice, remarks: &self.remarks(plot) };
        let figures::Drawing { svg, numbers } = figures::draw(plot, self.table, caption, labels)?;
        let rows = numbers.table.num_rows();
        let listed = Readable::new(&numbers.table.slice(0, rows.min(MOST_ROWS_LISTED)))?;
        let guide = match plot {
            Plot::Lines(_) => MEANS,
            Plot::HeatMap(_) => HEAT_MAPS,
            Plot::Fit(_) => FITS,
            Plot::Compare(_) => COMPARISONS,
        };
        let columns = plot.metrics().into_iter().chain(plot.parameters()).map(str::to_owned).collect();
        Ok(Card {
            title,
            columns,
            guide,
            slice,
            svg,
            numbers: Some(listed),
            rows,
            notes: numbers.notes,
            ..Card::default()
        })
    }

    /// The cards of the report's own choosing. One that cannot be drawn says why.
    pub fn cards(&self, plots: Vec<Plot>) -> Vec<Card> {
        let card = |plot: &Plot| {
            let fate = if matches!(plot, Plot::Compare(_)) { "Not evaluable" } else { "Not drawn" };
            let failed =
                |cause| Card { slice: self.slice(plot), ..Card::failed(plot.title(), format!("{fate}: {cause}.")) };
            self.draw(plot, plot.title(), &FigureLabels::default()).unwrap_or_else(failed)
        };
        plots.par_iter().map(card).collect()
    }
}

/// The card of a figure that the grid asks for.
pub(super) fn of_figure(figure: &Figure, results: &Results, remarks: &[String]) -> Card {
    let draw = |table: Table| {
        let source = FigureSource { table: &table, context: &[], followers: &[], remarks };
        source.draw(&figure.plot, figure.title(), figure.labels())
    };
    let failed = |cause| Card::failed(figure.title(), format!("Not drawn: {cause}."));
    let card = figure.table(results).and_then(draw).unwrap_or_else(failed);
    Card { definition: serde_json::json!(figure).to_string(), ..card }
}
