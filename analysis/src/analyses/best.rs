//! `best`: which setting wins, and whether the seeds agree.

use rayon::prelude::*;

use super::budget::refuse_unequal_budgets;
use super::{Analysis, SeedRow, per_seed_table};
use crate::error::refuse;
use crate::expr::Expr;
use crate::math::describe::mean;
use crate::math::regression::knee;
use crate::output::{Builder, Output};
use crate::sample::{Cell, Metric, Selection, Tally, survival};
use crate::table::Key;
use crate::table::conventions::SURVIVORS_BOUND;
use crate::wording::{count, place};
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
    /// Each cell's `measured_fraction`, or nothing if no episode ended early.
    fractions: Vec<f64>,
    /// What the survivors' figures alone would have picked, if that is another.
    passed_over: Option<usize>,
}

/// A metric in each candidate of each group, and the `measured_fraction` behind it if early ends may flatter it.
type Candidates = (Vec<Cell>, Option<Vec<Cell>>);

impl Choice<'_> {
    fn n(&self) -> usize {
        self.by_seed.iter().filter(|(_, pick)| pick.is_some()).count()
    }

    fn is_last(&self, pick: Option<usize>) -> bool {
        pick.is_some() && pick == self.last
    }

    /// Whether the pick itself lost steps to early ends.
    fn is_cut_short(&self) -> bool {
        self.overall.and_then(|pick| self.fractions.get(pick)).is_some_and(|&share| survival::falls_short(share, 1.0))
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

    /// `values`, with the worst possible one for each candidate that lost too many steps to win: more than the best
    /// of the others, or in a scan, than the first.
    fn without_flattered(&self, values: &[f64], fractions: &[f64]) -> Vec<f64> {
        let mut rivals = values.iter().zip(fractions).filter(|(value, _)| !value.is_nan()).map(|(_, &share)| share);
        let rival = if self.has_tolerance() { rivals.next() } else { rivals.reduce(f64::max) };
        let rival = rival.filter(|_| !self.knee && !self.scope.survivors);
        let worst = if self.highest { f64::NEG_INFINITY } else { f64::INFINITY };
        let is_flattered = |at: usize| rival.is_some_and(|rival| survival::falls_short(fractions[at], rival));
        (0..values.len()).map(|at| if is_flattered(at) && !values[at].is_nan() { worst } else { values[at] }).collect()
    }

    fn choices<'a>(&self, (cells, fractions): &'a Candidates, by: &[Key], over: &Key) -> Vec<Choice<'a>> {
        let fractions = Cell::runs(fractions.as_deref().unwrap_or_default(), by);
        let choose =
            |(group, cells): (usize, &'a [Cell])| self.choose(over, cells, fractions.get(group).unwrap_or(&&[][..]));
        Cell::runs(cells, by).into_par_iter().enumerate().map(choose).collect()
    }

    fn choose<'a>(&self, over: &Key, cells: &'a [Cell], fractions: &[Cell]) -> Choice<'a> {
        let feasible: Vec<usize> =
            (0..cells.len()).filter(|&at| cells[at].tally.infeasible < cells[at].tally.rows).collect();
        let settings: Vec<f64> =
            feasible.iter().map(|&at| over.value(cells[at].row).as_f64().unwrap_or(f64::NAN)).collect();
        let pick = |values: &[f64], fractions: &[f64]| {
            let values = self.without_flattered(values, fractions);
            self.pick(&settings, &feasible.iter().map(|&at| values[at]).collect::<Vec<_>>()).map(|pick| feasible[pick])
        };
        let means: Vec<f64> = cells.iter().map(Cell::mean).collect();
        let mean_fractions: Vec<f64> = fractions.iter().map(Cell::mean).collect();
        let overall = pick(&means, &mean_fractions);
        let mut choice = Choice {
            cells,
            last: feasible.last().copied(),
            overall,
            by_seed: Vec::new(),
            incomplete: 0,
            agreeing: 0,
            fractions: mean_fractions,
            passed_over: pick(&means, &[]).filter(|&flattered| Some(flattered) != overall),
        };
        for seed in Cell::seeds_of(cells) {
            let own = |cells: &[Cell]| -> Vec<f64> {
                cells.iter().map(|cell| cell.get(seed).map_or(f64::NAN, |seed| seed.value)).collect()
            };
            let values = own(cells);
            let pick = pick(&values, &own(fractions));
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

    fn prepare<'a>(&'a self, table: &'a Table) -> Result<(Selection<'a>, [Vec<Key>; 2], Candidates)> {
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
        let metric = Metric::new(&selection, &expr)?;
        // A knee is no contest, but early ends can make one.
        let candidates = match self.knee {
            true => (selection.cells(&metric, &by, &over), None),
            false => selection.ranked_cells(&metric, &by, &over),
        };
        Ok((selection, [by, over], candidates))
    }

    /// Says which candidate lost how many steps, in the groups in which that changed the pick or flatters it.
    fn survivors_notes(&self, table: &Table, choices: &[Choice], by: &[Key], over: &[Key]) -> Vec<String> {
        let loss = |choice: &Choice, at: usize| {
            format!("{}{}", survival::lost(choice.fractions[at]), place(over, choice.cells[at].row))
        };
        let groups = |some: usize, first: &Choice| {
            let example = if by.is_empty() { String::new() } else { format!(", as{}", place(by, first.cells[0].row)) };
            format!("{some} of {}{example}", count(choices.len(), "group"))
        };
        let mut notes = Vec::new();
        let changed: Vec<_> = choices.iter().filter_map(|it| Some((it, it.passed_over?, it.overall?))).collect();
        if let Some(&(choice, flattered, pick)) = changed.first() {
            notes.push(format!(
                "Passed over in {}: early ends took {}, and {}. A candidate that lost more of its steps cannot win on {}, \
                 which covers the survivors alone; {}.",
                groups(changed.len(), choice),
                loss(choice, flattered),
                loss(choice, pick),
                self.metric,
                survival::advice(table, &self.metric)
            ));
        }
        let short: Vec<_> =
            choices.iter().filter(|it| it.is_cut_short()).filter_map(|it| Some((it, it.overall?))).collect();
        if let Some(&(choice, pick)) = short.first() {
            notes.push(format!(
                "The pick lost steps to early ends in {}: {}. Its mean covers the survivors alone.",
                groups(short.len(), choice),
                loss(choice, pick)
            ));
        }
        notes
    }
}

impl Analysis for Best {
    fn run(&self, table: &Table) -> Result<Output> {
        let (mut selection, [by, over], candidates) = self.prepare(table)?;
        let rival =
            self.against.as_ref().map(|metric| Metric::new(&selection, &Expr::parse(metric, table)?)).transpose()?;
        let rival_candidates = rival.map(|metric| selection.ranked_cells(&metric, &by, &over)).unwrap_or_default();
        let own = self.choices(&candidates, &by, &over[0]);
        let rival = self.choices(&rival_candidates, &by, &over[0]);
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
        notes.extend(self.survivors_notes(table, &own, &by, &over));
        let higher_is_better = survival::higher_is_better(&Expr::parse(&self.metric, table)?, table)?;
        if table.find(&self.metric).is_some() && higher_is_better && !self.highest && !self.knee {
            notes.push(format!(
                "A higher {} is the better one, but this takes lower as better; add --highest.",
                self.metric
            ));
        }
        builder.flag("passed_over", |&g| own[g].passed_over.is_some()).if_any();
        let bound =
            |&g: &usize| (own[g].is_cut_short() && !self.scope.survivors).then(|| survival::bound(!higher_is_better));
        builder.text(SURVIVORS_BOUND, bound).for_scripts();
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
        if let points @ 1.. = candidates.0.iter().filter(|_| self.knee).filter(off_log_axes).count() {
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
        let (mut selection, [by, over], candidates) = self.prepare(table)?;
        let [over] = &over[..] else {
            refuse!("per-seed values are single numbers, so --over takes one parameter here")
        };
        let Ok(settings) = table.numbers(&over.name) else {
            refuse!(
                "per-seed values are numbers, and the values of `{}` are names; drop --per-seed, and see `agreement`",
                over.name
            )
        };
        let choices = self.choices(&candidates, &by, over);
        selection.notes.extend(self.survivors_notes(table, &choices, &by, std::slice::from_ref(over)));
        let mut rows = Vec::new();
        for choice in choices {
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
