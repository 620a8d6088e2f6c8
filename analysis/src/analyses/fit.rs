//! `fit`: the power law y = coefficient · x^exponent.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{Analysis, SeedRow, per_seed_table};
use crate::conventions::{Bound, Role};
use crate::expr::Expr;
use crate::math::bootstrap;
use crate::math::describe::mean;
use crate::math::interval::t_95;
use crate::math::regression::{LinearFit, line};
use crate::output::{Builder, Output};
use crate::sample::survival::{self, SURVIVORS_BOUND};
use crate::sample::{GroupSample, Metric, RowCounts, Selection};
use crate::table::Key;
use crate::wording::{count, rounded};
use crate::{PerSeed, Result, Scope, Table};

/// A power law, by least squares on the logs of the seed means.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Fit {
    /// The metric: a column, or an expression of columns
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    pub y: String,
    /// The parameter that it grows or falls with
    #[arg(long, value_name = "A")]
    pub x: String,
    #[command(flatten)]
    #[allow(missing_docs, reason = "clap would take a comment here for the command's own")]
    pub scope: Scope,
}

/// The metric at each x of each group.
pub(crate) struct FitData<'a> {
    pub selection: Selection<'a>,
    pub by: Vec<Key>,
    pub x: Key,
    pub cells: Vec<GroupSample>,
    /// The rows of the groups in which a seed's value is at its metric's floor.
    clamped: HashSet<u32>,
    /// That floor in words, such as "horizon of 1".
    pub floor: String,
    /// The share of the steps that each group covers, by its row, if that falls short of all.
    cut_short: HashMap<u32, f64>,
    /// What kind of bound the mean of such a group is.
    bound: Bound,
}

/// The fit of one group.
pub(crate) struct PowerLaw<'a> {
    pub cells: &'a [GroupSample],
    /// The cells that it rests on, each with its x.
    pub points: Vec<(f64, &'a GroupSample)>,
    /// Of ln y on ln x.
    pub line: LinearFit,
    pub exponent_interval: [f64; 2],
    seeds: Vec<u32>,
}

impl Fit {
    pub(crate) fn curves<'a>(&'a self, table: &'a Table) -> Result<FitData<'a>> {
        let expr = Expr::parse(&self.y, table)?;
        table.numbers(&self.x)?;
        let x = [table.factor(&self.x)?];
        let mut selection = Selection::new(table, &self.scope)?;
        let by = selection.by(&x, expr.as_column().as_slice())?;
        let metric = Metric::new(&selection, &expr)?;
        let cells = selection.cells(&metric, &by, &x);
        let mut clamped = HashSet::new();
        let mut floor = String::new();
        for (name, least) in expr.columns.iter().filter_map(|column| table.floor_of(column)) {
            floor = format!("{name} of {}", rounded(least, 10));
            let values = table.numbers(name)?;
            let grouping = selection.group(&by, &x);
            let rows = (0..table.rows()).filter(|&row| values[row] <= least && !metric.at(row).0.is_nan());
            clamped.extend(rows.filter_map(|row| grouping.first.get(grouping.ids[row] as usize).copied()));
        }
        if table.rows() > 0 && GroupSample::runs(&cells, &by).iter().all(|cells| cells.len() < 2) {
            crate::error::refuse!(
                "{} has one value in each group, so there is nothing to fit; check --by and --where",
                x[0].name
            );
        }
        let fractions = selection.survival(&metric, &by, &x).filter(|_| !self.scope.survivors);
        let fractions = fractions.iter().flatten().map(|cell| (cell.row, cell.mean()));
        let cut_short: HashMap<u32, f64> = fractions.filter(|&(_, share)| survival::falls_short(share, 1.0)).collect();
        let bound =
            if cut_short.is_empty() { Bound::Unknown } else { survival::bound(&expr, table, self.scope.reduce)? };
        let [x] = x;
        Ok(FitData { selection, by, x, cells, clamped, floor, cut_short, bound })
    }
}

impl FitData<'_> {
    /// What kind of bound early ends make of the exponent. Raising a point above the middle of the logs of x raises the
    /// exponent, and raising one below it lowers the exponent.
    fn survivors_bound(&self, law: &PowerLaw) -> Option<Bound> {
        let middle = mean(&law.points.iter().map(|(x, _)| x.ln()).collect::<Vec<_>>());
        let short = law.points.iter().filter(|(_, cell)| self.cut_short.contains_key(&cell.row));
        Bound::common(short.map(|(x, _)| if x.ln() > middle { self.bound } else { self.bound.reversed() }))
    }

    /// A metric's floor stands for any value up to it, so it is only an upper bound.
    pub fn is_clamped(&self, cell: &GroupSample) -> bool {
        self.clamped.contains(&cell.row)
    }

    pub fn law<'a>(&self, cells: &'a [GroupSample], with_interval: bool) -> PowerLaw<'a> {
        let x_of = |cell: &GroupSample| crate::table::Value::parse(&self.x.value(cell.row).to_string()).as_f64();
        let usable = |cell: &'a GroupSample| {
            let x = self.x.value(cell.row).as_f64().or_else(|| x_of(cell)).filter(|x| *x > 0.0 && x.is_finite())?;
            (cell.counts.censored == 0 && !self.is_clamped(cell) && mean(&cell.values()) > 0.0).then_some((x, cell))
        };
        let points: Vec<(f64, &GroupSample)> = cells.iter().filter_map(usable).collect();
        let ln_x: Vec<f64> = points.iter().map(|(x, _)| x.ln()).collect();
        let mut ln_y: Vec<f64> = points.iter().map(|(_, cell)| mean(&cell.values()).ln()).collect();
        let fitted = line(&ln_x, &ln_y);

        let mut seeds = GroupSample::seeds_of(points.iter().map(|point| point.1));
        seeds.retain(|&seed| points.iter().any(|(_, cell)| cell.get(seed).is_some()));
        let by_seed = |cell: &GroupSample| {
            seeds.iter().map(|&seed| cell.get(seed).map_or([0.0; 2], |s| [s.value, 1.0])).collect()
        };
        let table: Vec<Vec<[f64; 2]>> = points.iter().map(|(_, cell)| by_seed(cell)).collect();
        let fewest = points.iter().map(|(_, cell)| cell.usable().count()).min().filter(|_| with_interval).unwrap_or(0);
        let mut exponent = |drawn: &[usize]| {
            for (ln_y, point) in ln_y.iter_mut().zip(&table) {
                let [sum, n] =
                    drawn.iter().fold([0.0; 2], |[sum, n], &seed| [sum + point[seed][0], n + point[seed][1]]);
                *ln_y = (sum / n).ln();
            }
            line(&ln_x, &ln_y).slope
        };
        let mut error = bootstrap::standard_error(seeds.len(), fewest, &mut exponent);
        if !error.is_nan() {
            error = error.max(bootstrap::jackknife(seeds.len(), &mut exponent));
        }
        // The log of a mean of skewed values has heavier tails than t allows, which one degree of freedom pays for.
        let exponent_interval = [-1.0, 1.0].map(|side| fitted.slope + side * t_95(fewest.max(3) - 1) * error);
        PowerLaw { cells, points, line: fitted, exponent_interval, seeds }
    }
}

impl Analysis for Fit {
    fn run(&self, table: &Table) -> Result<Output> {
        let curves = self.curves(table)?;
        let laws: Vec<PowerLaw> =
            GroupSample::runs(&curves.cells, &curves.by).par_iter().map(|cells| curves.law(cells, true)).collect();
        let left_out = |law: &PowerLaw| law.cells.len() - law.points.len();
        let mut builder = Builder::new(&laws);
        builder
            .keys(&curves.by, |law| law.cells[0].row)?
            .count("n", |law| law.seeds.len())
            .count("points", |law| law.points.len())
            .float("coefficient", |law| law.line.intercept.exp())
            .float("exponent", |law| law.line.slope)
            .interval("exponent_", |law| law.exponent_interval)
            .float("r2", |law| law.line.r * law.line.r)
            .count("left_out", left_out)
            .if_any();
        builder.count("clamped", |law| law.cells.iter().filter(|cell| curves.is_clamped(cell)).count()).if_any();
        builder.text(SURVIVORS_BOUND, |law| curves.survivors_bound(law).map(|bound| bound.to_string())).if_any();
        RowCounts::columns(&mut builder, |law| law.cells.iter().map(|cell| cell.counts).sum());

        let mut notes = curves.selection.notes.clone();
        if let points @ 1.. = laws.iter().map(left_out).sum::<usize>() {
            notes.push(format!(
                "Left out for being censored, not positive or without a value: {}.",
                count(points, "point")
            ));
        }
        if let points @ 1.. = curves.clamped.len() {
            notes.push(format!(
                "A {} is only an upper bound, and counts as censored in {}.",
                curves.floor,
                count(points, "point")
            ));
        }
        let mut note = |holds: fn(&PowerLaw) -> bool, text: &str| {
            if let groups @ 1.. = laws.iter().filter(|law| holds(law)).count() {
                notes.push(format!("In {} {text}", count(groups, "group")));
            }
        };
        note(|law| law.points.len() < 2, "fewer than two points remain, so there is no fit.");
        note(|law| law.points.len() == 2, "two points remain, which any power law fits exactly.");
        note(
            |law| law.points.iter().any(|(_, cell)| cell.usable().count() < law.seeds.len()),
            "some points lack seeds that others have; each mean is over the seeds that it has.",
        );
        note(
            |law| law.points.len() > 1 && law.exponent_interval[0].is_nan(),
            "a point has one seed, so there is no interval.",
        );
        Ok(Output { table: builder.finish()?, notes })
    }

    fn per_seed(&self, table: &Table, name: Option<&str>) -> Result<PerSeed> {
        let curves = self.curves(table)?;
        let mut rows = Vec::new();
        let mut bounds = Vec::new();
        for cells in GroupSample::runs(&curves.cells, &curves.by) {
            let law = curves.law(cells, false);
            bounds.extend(curves.survivors_bound(&law));
            let points = law.points;
            let fraction =
                points.iter().filter_map(|(_, cell)| curves.cut_short.get(&cell.row).copied()).reduce(f64::min);
            for seed in GroupSample::seeds_of(cells) {
                let own =
                    points.iter().filter_map(|(x, cell)| Some((x, cell.get(seed)?.value))).filter(|(_, y)| *y > 0.0);
                let (ln_x, ln_y): (Vec<f64>, Vec<f64>) = own.map(|(x, y)| (x.ln(), y.ln())).unzip();
                let LinearFit { slope, intercept, r } = line(&ln_x, &ln_y);
                rows.push(SeedRow {
                    row: cells[0].row,
                    seed,
                    values: [slope, intercept.exp(), r * r],
                    censored: [false; 3],
                    fraction,
                });
            }
        }
        let names = [name.unwrap_or("exponent"), "coefficient", "r2"];
        let mut per_seed = per_seed_table(&curves.selection, &curves.by, names, &rows)?;
        if let Some(bound) = Bound::common(bounds) {
            per_seed.conventions.add(names[0], Role::SurvivorsBound(bound));
            names[1..].iter().for_each(|name| per_seed.conventions.add(*name, Role::SurvivorsBound(Bound::Unknown)));
        }
        Ok(per_seed)
    }

    fn scope(&self) -> &Scope {
        &self.scope
    }

    fn with_scope(&self, scope: Scope) -> Box<dyn Analysis> {
        Box::new(Self { scope, ..self.clone() })
    }
}
