//! `correlate`: whether two metrics move together, within each seed or from seed to seed.

use rayon::prelude::*;

use super::{Analysis, SeedRow, per_seed_table};
use crate::conventions::{Bound, Role};
use crate::error::refuse;
use crate::expr::Expr;
use crate::math::describe::mean;
use crate::math::interval::{FISHER, median_with_interval};
use crate::math::regression::{line, pearson_interval, pearson_p, spearman};
use crate::output::{Builder, Output};
use crate::sample::survival::SURVIVORS_BOUND;
use crate::sample::{Metric, RowCounts, RowFlags, RowValue, Sample, Selection};
use crate::table::Key;
use crate::wording::count;
use crate::{PerSeed, Result, Scope, Table};

/// Pearson and Spearman correlations of two metrics.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Correlate {
    /// A column, or an expression of columns
    #[arg(long, value_name = "M1", allow_hyphen_values = true)]
    pub x: String,
    /// Another
    #[arg(long, value_name = "M2", allow_hyphen_values = true)]
    pub y: String,
    /// Take the seeds as the points. Otherwise a seed's rows are, and --by defaults to none
    #[arg(long)]
    pub across_seeds: bool,
    #[command(flatten)]
    #[allow(missing_docs, reason = "clap would take a comment here for the command's own")]
    pub scope: Scope,
}

/// Pearson's and Spearman's coefficients over the points that have both values, and the number of those.
fn correlations(points: impl Iterator<Item = (f64, f64)>) -> ([f64; 2], usize) {
    let (x, y): (Vec<f64>, Vec<f64>) = points.filter(|(x, y)| !x.is_nan() && !y.is_nan()).unzip();
    ([line(&x, &y).r, spearman(&x, &y)], x.len())
}

/// The correlations within each seed of one group.
struct Within {
    row: u32,
    seeds: Vec<(u32, [f64; 2])>,
    points: usize,
    /// The least share of its steps that a point covers, if one was cut short.
    fraction: Option<f64>,
    counts: RowCounts,
}

impl Within {
    fn defined(&self, which: usize) -> Vec<f64> {
        self.seeds.iter().map(|(_, both)| both[which]).filter(|r| !r.is_nan()).collect()
    }
}

impl Correlate {
    /// Early ends move a point by an unknown amount, and so a correlation either way.
    fn survivors_bound(&self, counts: RowCounts) -> Option<String> {
        (counts.cut_short > 0 && !self.scope.survivors).then(|| Bound::Unknown.to_string())
    }

    fn prepare<'a>(&'a self, table: &'a Table) -> Result<(Selection<'a>, Vec<Key>, [Metric; 2])> {
        let x = Expr::parse(&self.x, table)?;
        let y = Expr::parse(&self.y, table)?;
        let mut selection = Selection::new(table, &self.scope)?;
        let by = match self.across_seeds {
            true => selection.by(&[], &[x.as_column().unwrap_or_default(), y.as_column().unwrap_or_default()])?,
            false => selection.explicit_by()?.unwrap_or_default(),
        };
        let metrics = [Metric::new(&selection, &x)?, Metric::new(&selection, &y)?];
        Ok((selection, by, metrics))
    }

    fn within<'a>(&'a self, table: &'a Table) -> Result<(Selection<'a>, Vec<Key>, Vec<Within>)> {
        let (mut selection, by, metrics) = self.prepare(table)?;
        let grouping = selection.group(&by, &[]);
        let samples = metrics.each_ref().map(|metric| Sample::new(&selection, &grouping, metric));
        let mut fractions = vec![None; grouping.len()];
        for (row, &group) in grouping.ids.iter().enumerate().filter(|&(row, _)| selection.keeps(row)) {
            let least = &mut fractions[group as usize];
            *least = metrics.iter().filter_map(|metric| metric.short_fraction(row)).chain(*least).reduce(f64::min);
        }
        let correlate = |(group, &row): (usize, &u32)| {
            let mut x = Vec::new();
            let mut y = Vec::new();
            samples[0].rows(group, &mut x);
            samples[1].rows(group, &mut y);
            let both = x.iter().zip(&y).map(|(x, y)| x.state | y.state);
            let mut within =
                Within { row, seeds: Vec::new(), points: 0, fraction: fractions[group], counts: RowCounts::of(both) };
            let same_seed = |a: &RowValue, b: &RowValue| a.seed == b.seed;
            for (x, y) in x.chunk_by(same_seed).zip(y.chunk_by(same_seed)) {
                let (both, points) = correlations(x.iter().zip(y).map(|(x, y)| (x.value, y.value)));
                within.seeds.push((x[0].seed, both));
                within.points = within.points.max(points);
            }
            within
        };
        let groups: Vec<Within> = grouping.first.par_iter().enumerate().map(correlate).collect();
        if table.rows() > 0 && groups.iter().all(|group| group.counts.rows as usize == group.seeds.len()) {
            refuse!(
                "each seed has one row in each group, and a correlation needs more; use --across-seeds or a shorter --by"
            );
        }
        for metric in &metrics {
            let states: Vec<RowFlags> =
                (0..table.rows()).filter(|&row| selection.keeps(row)).map(|row| metric.at(row).1).collect();
            selection.note_counts(RowCounts::of(states.into_iter()), metric, &by);
        }
        Ok((selection, by, groups))
    }

    fn across(&self, table: &Table) -> Result<Output> {
        let (mut selection, by, metrics) = self.prepare(table)?;
        let [x, y] = metrics.each_ref().map(|metric| selection.cells(metric, &by, &[]));
        let correlate = |(x, y): (_, _)| {
            let (x, y): (&crate::sample::GroupSample, &crate::sample::GroupSample) = (x, y);
            let (both, n) = correlations(x.seeds.iter().zip(&y.seeds).map(|(x, y)| (x.value, y.value)));
            let counts = RowCounts {
                missing: x.counts.missing.max(y.counts.missing),
                censored: x.counts.censored.max(y.counts.censored),
                cut_short: x.counts.cut_short.max(y.counts.cut_short),
                ..x.counts
            };
            (x.row, both, n, x.seeds.len() - n, counts)
        };
        let rows: Vec<_> = x.par_iter().zip(&y).map(correlate).collect();
        let mut builder = Builder::new(&rows);
        builder
            .keys(&by, |&(row, ..)| row)?
            .count("n", |&(_, _, n, ..)| n)
            .float("pearson", |(_, both, ..)| both[0])
            .interval("pearson_", |&(_, both, n, ..)| pearson_interval(both[0], n))
            .float("p", |&(_, both, n, ..)| pearson_p(both[0], n))
            .float("spearman", |(_, both, ..)| both[1])
            .count("unpaired", |&(.., unpaired, _)| unpaired)
            .if_any();
        builder.text(SURVIVORS_BOUND, |&(.., counts)| self.survivors_bound(counts)).for_scripts();
        RowCounts::columns(&mut builder, |&(.., counts)| counts);
        if let groups @ 1.. = rows.iter().filter(|(_, both, ..)| both[0].is_nan()).count() {
            let groups = count(groups, "group");
            selection
                .notes
                .push(format!("In {groups} a metric is constant or there is one seed, so there is no correlation."));
        }
        Ok(Output { table: builder.finish()?, notes: selection.notes })
    }
}

impl Analysis for Correlate {
    fn run(&self, table: &Table) -> Result<Output> {
        if self.across_seeds {
            return self.across(table);
        }
        let (mut selection, by, groups) = self.within(table)?;
        let undefined = |group: &Within| group.seeds.len() - group.defined(0).len();
        let mut builder = Builder::new(&groups);
        builder
            .keys(&by, |group| group.row)?
            .count("n", |group| group.defined(0).len())
            .count("points", |group| group.points);
        for (which, name) in ["pearson", "spearman"].into_iter().enumerate() {
            let summary = |group: &Within| median_with_interval(group.defined(which), FISHER);
            builder.float(name, |group| summary(group).0);
            builder.interval(&format!("{name}_"), |group| summary(group).1.map(|end| end.clamp(-1.0, 1.0)));
            builder.float(&format!("{name}_mean"), |group| mean(&group.defined(which))).for_scripts();
        }
        builder.count("undefined", undefined).if_any();
        builder.text(SURVIVORS_BOUND, |group| self.survivors_bound(group.counts)).for_scripts();
        RowCounts::columns(&mut builder, |group| group.counts);
        selection.notes.push("Each coefficient is the median over seeds of the correlation within a seed.".to_owned());
        if let seeds @ 1.. = groups.iter().map(undefined).sum::<usize>() {
            selection.notes.push(format!(
                "Left out because a metric is constant or has one point (undefined): {}.",
                count(seeds, "seed")
            ));
        }
        Ok(Output { table: builder.finish()?, notes: selection.notes })
    }

    fn per_seed(&self, table: &Table, name: Option<&str>) -> Result<PerSeed> {
        if self.across_seeds {
            refuse!("a correlation across seeds has no value for each seed; drop --across-seeds or --per-seed");
        }
        let (selection, by, groups) = self.within(table)?;
        let mut rows = Vec::new();
        for Within { row, seeds, fraction, .. } in groups {
            rows.extend(seeds.into_iter().map(|(seed, values)| SeedRow {
                row,
                seed,
                values,
                censored: [false; 2],
                fraction,
            }));
        }
        let names = [name.unwrap_or("pearson"), "spearman"];
        let mut per_seed = per_seed_table(&selection, &by, names, &rows)?;
        per_seed.conventions = per_seed.conventions.with(names, Role::SurvivorsBound(Bound::Unknown));
        Ok(per_seed)
    }

    fn scope(&self) -> &Scope {
        &self.scope
    }

    fn with_scope(&self, scope: Scope) -> Box<dyn Analysis> {
        Box::new(Self { scope, ..self.clone() })
    }
}
