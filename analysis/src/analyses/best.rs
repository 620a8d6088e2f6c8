//! `best`: which setting wins, and whether the seeds agree.

use rayon::prelude::*;

use super::budget::refuse_unequal_budgets;
use super::{Analysis, SeedRow, per_seed_table};
use crate::error::refuse;
use crate::expr::Expr;
use crate::math::describe::mean;
use crate::math::regression::knee;
use crate::output::{Builder, Output};
use crate::sample::{Cell, Metric, Selection, Tally};
use crate::table::Key;
use crate::wording::count;
use crate::{PerSeed, Result, Scope, Table};

/// The setting with the lowest mean, and the share of seeds that agree.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Best {
    /// A column, or an expression of columns
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    pub metric: String,
    /// The parameters to choose
    #[arg(long, value_name = "A[,A2]", value_delimiter = ',', required = true)]
    pub over: Vec<String>,
    /// Higher is better
    #[arg(long)]
    pub highest: bool,
    /// Instead, the last value of A before the metric is worse than at the first by more than this
    #[arg(long, value_name = "AMOUNT", conflicts_with = "within_ratio")]
    pub within: Option<f64>,
    /// The same, with the tolerance as a factor such as 1.2
    #[arg(long, value_name = "FACTOR")]
    pub within_ratio: Option<f64>,
    /// Instead, the knee: the value of A farthest from the chord between the curve's ends, on log axes
    #[arg(long, conflicts_with_all = ["within", "within_ratio", "highest"])]
    pub knee: bool,
    /// Also choose by this metric, and say how often the two choose alike
    #[arg(long, value_name = "M2", allow_hyphen_values = true)]
    pub against: Option<String>,
    #[command(flatten)]
    #[allow(missing_docs, reason = "clap would take a comment here for the command's own")]
    pub scope: Scope,
}

/// What one metric picks among the candidates of one group. Picks are indices into `cells`.
struct Choice<'a> {
    cells: &'a [Cell],
    /// The last cell that is feasible.
    last: Option<usize>,
    overall: Option<usize>,
    by_seed: Vec<(u32, Option<usize>)>,
    /// Seeds that lack a pick or a candidate that other seeds have.
    incomplete: usize,
    agreeing: usize,
}

impl Choice<'_> {
    fn n(&self) -> usize {
        self.by_seed.iter().filter(|(_, pick)| pick.is_some()).count()
    }

    fn is_last(&self, pick: Option<usize>) -> bool {
        pick.is_some() && pick == self.last
    }
}

impl Best {
    fn has_tolerance(&self) -> bool {
        self.within.or(self.within_ratio).is_some()
    }

    /// The pick among candidates in ascending order, NaN for one without a value. Of equals, the first wins.
    fn pick(&self, settings: &[f64], values: &[f64]) -> Option<usize> {
        // A candidate without a value ends a scan, and takes no part in a contest.
        if values.iter().filter(|value| self.has_tolerance() || !value.is_nan()).count() < 2 {
            return None;
        } else if self.knee {
            let logs = settings.iter().zip(values).map(|(x, y)| (x.ln(), y.ln())).enumerate();
            let (indices, points): (Vec<usize>, Vec<_>) = logs.filter(|(_, (x, y))| (x + y).is_finite()).unzip();
            return knee(&points).map(|point| indices[point]);
        }
        let sign = if self.highest { -1.0 } else { 1.0 };
        let limit = match (self.within, self.within_ratio) {
            (Some(amount), _) => values[0] + sign * amount,
            // 1.25 and 0.8 name the same tolerance.
            (_, Some(factor)) if self.highest => values[0] * factor.min(1.0 / factor),
            (_, Some(factor)) => values[0] * factor,
            _ => {
                let known = (0..values.len()).filter(|&index| !values[index].is_nan());
                return known.min_by(|&a, &b| (sign * values[a] + 0.0).total_cmp(&(sign * values[b] + 0.0)));
            }
        };
        // Rates such as 0.07 ≤ 0.05 + 0.02 sit exactly on the limit, and must not fail by rounding.
        let stays = |value: &&f64| sign * (**value - limit) <= 1e-12 * limit.abs();
        (!values[0].is_nan()).then(|| values[1..].iter().take_while(stays).count())
    }

    fn choose<'a>(&self, over: &Key, cells: &'a [Cell]) -> Choice<'a> {
        let feasible: Vec<usize> =
            (0..cells.len()).filter(|&at| cells[at].tally.infeasible < cells[at].tally.rows).collect();
        let settings: Vec<f64> =
            feasible.iter().map(|&at| over.value(cells[at].row).as_f64().unwrap_or(f64::NAN)).collect();
        let pick = |values: &[f64]| {
            self.pick(&settings, &feasible.iter().map(|&at| values[at]).collect::<Vec<_>>()).map(|pick| feasible[pick])
        };
        let means: Vec<f64> = cells.iter().map(|cell| mean(&cell.values())).collect();
        let (last, overall) = (feasible.last().copied(), pick(&means));
        let mut choice = Choice { cells, last, overall, by_seed: Vec::new(), incomplete: 0, agreeing: 0 };
        for seed in Cell::seeds_of(cells) {
            let values: Vec<f64> =
                cells.iter().map(|cell| cell.get(seed).map_or(f64::NAN, |seed| seed.value)).collect();
            let pick = pick(&values);
            // A seed in which the overall winner ties for the lead agrees with it.
            let agrees = |(own, overall): (usize, usize)| {
                own == overall || (!self.has_tolerance() && !self.knee && values[own] == values[overall])
            };
            choice.agreeing += usize::from(pick.zip(choice.overall).is_some_and(agrees));
            let lacks_some = values.iter().zip(&means).any(|(x, mean)| x.is_nan() && !mean.is_nan());
            choice.incomplete += usize::from(lacks_some || (pick.is_none() && overall.is_some()));
            choice.by_seed.push((seed, pick));
        }
        choice
    }

    fn prepare<'a>(&'a self, table: &'a Table) -> Result<(Selection<'a>, [Vec<Key>; 2], Vec<Cell>)> {
        let (expr, over) = (Expr::parse(&self.metric, table)?, table.factors(&self.over)?);
        if over.is_empty() || ((self.has_tolerance() || self.knee) && over.len() > 1) {
            refuse!("--over takes the parameters to choose, and only one with --within, --within-ratio or --knee");
        } else if self.within.is_some_and(|amount| !(0.0..).contains(&amount)) {
            refuse!("--within takes an amount of 0 or more");
        } else if self.within_ratio.is_some_and(|factor| !(factor >= 1.0 || (self.highest && factor > 0.0))) {
            refuse!("--within-ratio takes a factor of 1 or more: 1.2 allows the metric to get 20% worse");
        }
        let mut selection = Selection::new(table, &self.scope)?;
        let by = selection.by(&over, expr.as_column().as_slice())?;
        refuse_unequal_budgets(&selection, &expr, &by, &over)?;
        let cells = selection.cells(&Metric::new(&selection, &expr)?, &by, &over);
        Ok((selection, [by, over], cells))
    }
}

impl Analysis for Best {
    fn run(&self, table: &Table) -> Result<Output> {
        let (mut selection, [by, over], cells) = self.prepare(table)?;
        let rival =
            self.against.as_ref().map(|metric| Metric::new(&selection, &Expr::parse(metric, table)?)).transpose()?;
        let rival_cells = rival.map(|metric| selection.cells(&metric, &by, &over)).unwrap_or_default();
        let choices =
            |cells| Cell::runs(cells, &by).par_iter().map(|cells| self.choose(&over[0], cells)).collect::<Vec<_>>();
        let (own, rival) = (choices(&cells), choices(&rival_cells));
        let code = |key: &Key, choice: &Choice| choice.overall.map(|pick| key.codes[choice.cells[pick].row as usize]);

        let groups: Vec<usize> = (0..own.len()).collect();
        let mut builder = Builder::new(&groups);
        builder.keys(&by, |&g| own[g].cells[0].row)?;
        for key in &over {
            builder.levels(&key.name, key, |&g| code(key, &own[g]))?;
        }
        builder
            .float("mean", |&g| own[g].overall.map_or(f64::NAN, |pick| mean(&own[g].cells[pick].values())))
            .count("n", |&g| own[g].n())
            .float("agreement", |&g| own[g].agreeing as f64 / own[g].n() as f64);
        let mut notes = selection.notes;
        if let groups @ 1.. = own.iter().filter(|choice| choice.overall.is_none()).count() {
            notes.push(format!("In {} too few candidates have a value, so there is no pick.", count(groups, "group")));
        }
        if self.has_tolerance() {
            builder.flag("never_exceeded", |&g| own[g].is_last(own[g].overall)).if_any();
            if let groups @ 1.. = own.iter().filter(|choice| choice.is_last(choice.overall)).count() {
                notes.push(format!(
                    "In {} the tolerance is never exceeded, so the last value is only a lower bound.",
                    count(groups, "group")
                ));
            }
        }
        let off_log_axes = |cell: &&Cell| !(mean(&cell.values()) > 0.0 && over[0].value(cell.row).as_f64() > Some(0.0));
        if let points @ 1.. = cells.iter().filter(|_| self.knee).filter(off_log_axes).count() {
            notes.push(format!(
                "Left off the log axes for not being positive: {}. A knee needs three.",
                count(points, "point")
            ));
        }
        if let Some(against) = &self.against {
            for key in &over {
                builder.levels(&format!("against_{}", key.name), key, |&g| code(key, &rival[g]))?;
            }
            let same = |&g: &usize| own[g].overall.is_some() && own[g].overall == rival[g].overall;
            let seeds_alike = |&g: &usize| {
                let picks =
                    own[g].by_seed.iter().zip(&rival[g].by_seed).filter_map(|(a, b)| Some(f64::from(a.1? == b.1?)));
                mean(&picks.collect::<Vec<_>>())
            };
            let alike = groups.iter().filter(|g| same(g)).count();
            builder.flag("same", same).float("same_seeds", seeds_alike);
            builder.float("same_groups", |_| alike as f64 / groups.len() as f64).for_scripts();
            notes.push(format!(
                "{} and {against} pick the same in {alike} of {}.",
                self.metric,
                count(groups.len(), "group")
            ));
        }
        builder.count("incomplete", |&g| own[g].incomplete).if_any();
        Tally::columns(&mut builder, |&g| own[g].cells.iter().map(|cell| cell.tally).sum());
        if let seeds @ 1.. = own.iter().map(|choice| choice.incomplete).sum::<usize>() {
            notes.push(format!(
                "Lacking some candidates, so that means rest on different seeds (incomplete): {}.",
                count(seeds, "seed")
            ));
        }
        Ok(Output { table: builder.finish()?, notes })
    }

    fn per_seed(&self, table: &Table, name: Option<&str>) -> Result<PerSeed> {
        let (selection, [by, over], cells) = self.prepare(table)?;
        let [over] = &over[..] else {
            refuse!("per-seed values are single numbers, so --over takes one parameter here")
        };
        let Ok(settings) = table.numbers(&over.name) else {
            refuse!(
                "per-seed values are numbers, and the values of `{}` are names; drop --per-seed, and see `agreement`",
                over.name
            )
        };
        let mut rows = Vec::new();
        for choice in Cell::runs(&cells, &by).into_iter().map(|cells| self.choose(over, cells)) {
            rows.extend(choice.by_seed.iter().map(|&(seed, pick)| SeedRow {
                row: choice.cells[0].row,
                seed,
                values: [pick.map_or(f64::NAN, |pick| settings[choice.cells[pick].row as usize])],
                censored: [self.has_tolerance() && choice.is_last(pick)],
            }));
        }
        per_seed_table(&selection, &by, [name.unwrap_or(&format!("best_{}", over.name))], &rows)
    }

    fn scope(&self) -> &Scope {
        &self.scope
    }

    fn with_scope(&self, scope: Scope) -> Box<dyn Analysis> {
        Box::new(Self { scope, ..self.clone() })
    }
}
