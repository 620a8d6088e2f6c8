//! `stats`: a metric's mean, spread and interval over seeds.

use rayon::prelude::*;

use super::{Analysis, SeedRow, per_seed_table};
use crate::conventions::Role;
use crate::expr::Expr;
use crate::math::describe::{self, Order};
use crate::math::{bootstrap, interval};
use crate::output::{Builder, Output};
use crate::sample::survival::SURVIVORS_BOUND;
use crate::sample::{GroupSample, Metric, RowCounts, Selection, Summaries, survival};
use crate::table::{Key, place};
use crate::wording::count;
use crate::{PerSeed, Result, Scope, Table};

/// Mean, spread and 95% interval of a metric over seeds.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Stats {
    /// A column, or an expression of columns such as est_nmse/per
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    pub metric: String,
    /// Add a seeded bootstrap interval for the interquartile mean
    #[arg(long)]
    pub bootstrap: bool,
    /// Add an interval for the median, between two of the seeds' values
    #[arg(long)]
    pub median_interval: bool,
    #[command(flatten)]
    #[allow(missing_docs, reason = "clap would take a comment here for the command's own")]
    pub scope: Scope,
}

struct Summary {
    row: u32,
    n: u32,
    mean: f64,
    sd: f64,
    order: Order,
    counts: RowCounts,
    is_lower_bound: bool,
}

impl Stats {
    fn prepare<'a>(&'a self, table: &'a Table) -> Result<(Selection<'a>, Expr, Vec<Key>)> {
        let expr = Expr::parse(&self.metric, table)?;
        let mut selection = Selection::new(table, &self.scope)?;
        let by = selection.by(&[], expr.as_column().as_slice())?;
        Ok((selection, expr, by))
    }
}

fn summarise(cell: &GroupSample) -> Summary {
    let mut values = cell.values();
    let mean = describe::mean(&values);
    Summary {
        row: cell.row,
        n: values.len() as u32,
        mean,
        sd: describe::sd_about(&values, mean),
        order: describe::order(&mut values),
        counts: cell.counts,
        is_lower_bound: cell.counts.censored > 0
            && cell.usable().any(|seed| seed.censored)
            && !cell.seeds.iter().any(|seed| seed.censored && seed.value.is_nan()),
    }
}

fn iqm_interval(cell: &GroupSample) -> [f64; 2] {
    let values = cell.values();
    let mut resample = values.clone();
    let iqm = describe::order(&mut resample).iqm;
    let error = bootstrap::standard_error(values.len(), values.len(), |drawn| {
        resample.iter_mut().zip(drawn).for_each(|(value, &index)| *value = values[index]);
        describe::order(&mut resample).iqm
    });
    [-1.0, 1.0].map(|side| iqm + side * interval::t_95(values.len()) * error)
}

/// The median's interval, and the least and the most that censoring lets the median be.
fn median_interval(cell: &GroupSample) -> [[f64; 2]; 2] {
    let seeds = || cell.seeds.iter().filter(|seed| seed.exists());
    let range = [0, 1].map(|end| describe::median(&mut seeds().map(|seed| seed.range()[end]).collect::<Vec<_>>()));
    [interval::median_with_interval(cell.values(), interval::LOG).1, range]
}

/// A row for each seed of each group. `fractions` are the shares of steps behind the same seeds.
fn seed_rows(cells: &[GroupSample], fractions: Option<&[GroupSample]>) -> Vec<SeedRow<1>> {
    let mut rows = Vec::new();
    for (group, cell) in cells.iter().enumerate() {
        rows.extend(cell.seeds.iter().enumerate().map(|(index, seed)| SeedRow {
            row: cell.row,
            seed: seed.seed,
            values: [seed.value],
            censored: [seed.censored],
            fraction: fractions.map(|fractions| fractions[group].seeds[index].value),
        }));
    }
    rows
}

impl Analysis for Stats {
    fn run(&self, table: &Table) -> Result<Output> {
        let (mut selection, expr, by) = self.prepare(table)?;
        let grouping = selection.group(&by, &[]);
        let (metric, sample) = Summaries::new(&selection, &grouping, &expr)?;
        let rows = sample.map(summarise);
        let iqm_intervals = self.bootstrap.then(|| sample.map(iqm_interval));
        let median_intervals = self.median_interval.then(|| sample.map(median_interval));
        let kaplan_meier =
            |cell: &GroupSample| describe::kaplan_meier_median(cell.usable().map(|s| (s.value, s.censored)).collect());
        let km_medians = metric.can_be_censored().then(|| sample.map(kaplan_meier));
        drop(sample);

        let groups: Vec<usize> = (0..rows.len()).collect();
        let mut builder = Builder::new(&groups);
        builder
            .keys(&by, |&g| rows[g].row)?
            .count("n", |&g| rows[g].n as usize)
            .float("mean", |&g| rows[g].mean)
            .float("sd", |&g| rows[g].sd)
            .float("cv", |&g| rows[g].sd / rows[g].mean)
            .interval("", |&g| interval::student(rows[g].mean, rows[g].sd, rows[g].n as usize))
            .float("median", |&g| rows[g].order.median);
        if let Some(intervals) = median_intervals {
            builder.interval("median_", |&g| intervals[g][0]);
            if metric.can_be_censored() {
                let is_lower_bound = |&g: &usize| rows[g].is_lower_bound && intervals[g][1][1] > intervals[g][1][0];
                builder.flag("median_is_lower_bound", is_lower_bound).if_any().range("median", |&g| intervals[g][1]);
            }
        }
        builder.float("iqm", |&g| rows[g].order.iqm);
        if let Some(intervals) = iqm_intervals {
            builder.interval("iqm_", |&g| intervals[g]);
        }
        builder.float("min", |&g| rows[g].order.min).float("max", |&g| rows[g].order.max);
        if let Some(medians) = km_medians {
            builder
                .float("km_median", |&g| medians[g])
                .flag("mean_is_lower_bound", |&g| rows[g].is_lower_bound)
                .if_any();
        }
        let fractions: Vec<f64> =
            selection.survival(&metric, &by, &[]).iter().flatten().map(GroupSample::mean).collect();
        let is_short =
            |&g: &usize| fractions.get(g).is_some_and(|&share| rows[g].n > 0 && survival::falls_short(share, 1.0));
        let short: Vec<usize> = groups.iter().copied().filter(is_short).collect();
        let is_bound = !short.is_empty() && !self.scope.survivors;
        let bound = is_bound.then(|| survival::bound(&expr, table, self.scope.reduce)).transpose()?;
        builder.float("lost", |g| if is_short(g) { 1.0 - fractions[*g] } else { f64::NAN }).if_any();
        builder.text(SURVIVORS_BOUND, |g| bound.filter(|_| is_short(g)).map(|bound| bound.to_string())).for_scripts();
        RowCounts::columns(&mut builder, |&g| rows[g].counts);

        selection.note_rows(rows.iter().map(|row| row.counts).sum(), &metric, &by);
        if let Some(&worst) = short.iter().min_by(|&&a, &&b| fractions[a].total_cmp(&fractions[b])) {
            selection.notes.push(format!(
                "Cut short by early ends: {} of {}, with up to {} of the steps lost{}. {} covers the survivors alone, \
                 and may look better than it is.",
                short.len(),
                count(rows.len(), "group"),
                survival::lost(fractions[worst]),
                place(&by, rows[worst].row),
                metric.name
            ));
        }
        if let bounded @ 1.. = rows.iter().filter(|row| row.is_lower_bound).count() {
            selection.notes.push(format!(
                "In {} the mean is a lower bound, and so may the median and iqm be. km_median allows for censoring, and is null if \
                 the Kaplan–Meier curve never falls to a half.",
                count(bounded, "group")
            ));
        }
        let is_skewed = |row: &&Summary| {
            row.n >= 5 && row.order.min > 0.0 && interval::student(row.mean, row.sd, row.n as usize)[0] < 0.0
        };
        if let skewed @ 1.. = rows.par_iter().filter(is_skewed).count() {
            selection.notes.push(format!(
                "In {} every seed is positive but the interval is not: a few seeds dominate the mean, and the \
                 interval cannot be trusted. Look at the median, or at ln({}).",
                count(skewed, "group"),
                metric.name
            ));
        }
        let most = rows.iter().map(|row| row.n).max().unwrap_or_default();
        if !selection.has_seeds() {
            selection.notes.push("The table has no seeds: it is one exact replicate.".to_owned());
        } else if most == 1 {
            selection.notes.push("One seed gives no spread and no interval; run five or more.".to_owned());
        } else if let short @ 1.. = rows.iter().filter(|row| row.n < most).count() {
            selection
                .notes
                .push(format!("Fewer than {most} seeds in {short} of {}: see n.", count(rows.len(), "group")));
        }
        Ok(Output { table: builder.finish()?, notes: selection.notes })
    }

    fn per_seed(&self, table: &Table, name: Option<&str>) -> Result<PerSeed> {
        let (mut selection, expr, by) = self.prepare(table)?;
        let metric = Metric::new(&selection, &expr)?;
        let cells = selection.cells(&metric, &by, &[]);
        let column = table.find(&self.metric).filter(|name| by.iter().all(|key| key.name != *name));
        let name = name.or(column).unwrap_or("value");
        let fractions = selection.survival(&metric, &by, &[]).filter(|_| !self.scope.survivors);
        let mut per_seed = per_seed_table(&selection, &by, [name], &seed_rows(&cells, fractions.as_deref()))?;
        let conventions = &mut per_seed.conventions;
        match expr.as_column() {
            _ if !self.scope.reduce.is_location() => {}
            Some(column) => conventions.inherit(name, &table.roles, column),
            None if survival::higher_is_better(&expr, table)? => conventions.add(name, Role::HigherIsBetter),
            None => {}
        }
        if fractions.is_some() {
            // Even a metric that counts failures has lost the cells that failed without a value.
            conventions
                .roles
                .retain(|(column, role)| column != name || !matches!(role, Role::Cost | Role::CountsFailures));
            conventions.add(name, Role::SurvivorsBound(survival::bound(&expr, table, self.scope.reduce)?));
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
