//! `best`: which setting wins, and whether the seeds agree.

mod choice;

use super::budget::refuse_unequal_budgets;
use super::{Analysis, SeedRow, per_seed_table};
use crate::conventions::{Bound, Role};
use crate::error::refuse;
use crate::expr::Expr;
use crate::math::describe::mean;
use crate::output::{Builder, Output};
use crate::sample::survival::SURVIVORS_BOUND;
use crate::sample::{GroupSample, Metric, RowCounts, Selection, survival};
use crate::table::{Key, place};
use crate::wording::count;
use crate::{PerSeed, Result, Scope, Table};
use choice::{Candidates, Choice};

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

impl Best {
    fn prepare<'a>(&'a self, table: &'a Table) -> Result<(Selection<'a>, [Vec<Key>; 2], Candidates)> {
        let expr = Expr::parse(&self.metric, table)?;
        let over = table.factors(&self.over)?;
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
        let expr = Expr::parse(&self.metric, table)?;
        let higher_is_better = expr.as_column().is_some_and(|column| table.roles.has(column, &Role::HigherIsBetter));
        if higher_is_better && !self.highest && !self.knee {
            notes.push(format!(
                "A higher {} is the better one, but this takes lower as better; add --highest.",
                self.metric
            ));
        }
        builder.flag("passed_over", |&g| own[g].passed_over.is_some()).if_any();
        let of_mean = own
            .iter()
            .any(Choice::is_cut_short)
            .then(|| survival::bound(&expr, table, self.scope.reduce))
            .transpose()?;
        let bound = |&g: &usize| {
            // Early ends anywhere on a curve can make a knee, or move it.
            let moves_knee = self.knee && own[g].cells.iter().any(|cell| cell.counts.cut_short > 0);
            let bound = if moves_knee { Some(Bound::Unknown) } else { of_mean.filter(|_| own[g].is_cut_short()) };
            bound.filter(|_| !self.scope.survivors).map(|bound| bound.to_string())
        };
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
        let off_log_axes =
            |cell: &&GroupSample| !(mean(&cell.values()) > 0.0 && over[0].value(cell.row).as_f64() > Some(0.0));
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
        RowCounts::columns(&mut builder, |&g| own[g].cells.iter().map(|cell| cell.counts).sum());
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
        // Early ends anywhere on a curve can move its knee, so the next analysis must know of them.
        let metric = self.knee.then(|| Metric::new(&selection, &Expr::parse(&self.metric, table)?)).transpose()?;
        let fractions = metric.and_then(|metric| selection.survival(&metric, &by, std::slice::from_ref(over)));
        let curves = GroupSample::runs(fractions.as_deref().unwrap_or_default(), &by);
        let mut rows = Vec::new();
        for (group, choice) in choices.iter().enumerate() {
            let fraction = curves.get(group).and_then(|curve| curve.iter().map(GroupSample::mean).reduce(f64::min));
            rows.extend(choice.by_seed.iter().map(|&(seed, pick)| SeedRow {
                row: choice.cells[0].row,
                seed,
                values: [pick.map_or(f64::NAN, |pick| settings[choice.cells[pick].row as usize])],
                censored: [self.has_tolerance() && choice.is_last(pick)],
                fraction,
            }));
        }
        let name = name.map_or_else(|| format!("best_{}", over.name), str::to_owned);
        let mut per_seed = per_seed_table(&selection, &by, [&name], &rows)?;
        per_seed.conventions.inherit(&name, &table.roles, &over.name);
        if fractions.is_some() {
            per_seed.conventions.add(name, Role::SurvivorsBound(Bound::Unknown));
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
