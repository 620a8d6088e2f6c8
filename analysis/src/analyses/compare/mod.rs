//! `compare`: two conditions paired by seed, with exact tests.

mod bounds;
mod curves;
mod equal_budget;
mod notes;
mod pairing;
mod survivors;

use rayon::prelude::*;

use super::{Analysis, SeedRow, per_seed_table};
use crate::conventions::{Bound, Role};
use crate::error::refuse;
use crate::math::describe::median;
use crate::math::interval::{LOG, median_with_interval};
use crate::math::paired::{Alternative, holm, sign_test, wilcoxon};
use crate::output::{Builder, Output};
use crate::sample::survival::SURVIVORS_BOUND;
use crate::sample::{Held, RowCounts};
use crate::wording::{count, rounded};
use crate::{PerSeed, Result, Scope, Table};
use bounds::Bounds;
use pairing::Pair;
pub(crate) use pairing::{Group, Pairing};

const ALPHA: f64 = 0.05;

/// At equal budget, a ratio within this of 1 is a tie.
const TIE: f64 = 0.02;

/// V2 against V1, paired by seed: sign test, Wilcoxon test and median ratio.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Compare {
    /// A column, or an expression of columns
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    pub metric: String,
    /// The parameter and its two values, the baseline first
    #[arg(long, value_name = "A=V1,V2")]
    pub between: String,
    /// The same as values, in place of `between`, where the program chose them itself.
    #[arg(skip)]
    pub sides: Option<Held>,
    /// The direction in which V2 was expected to differ, if that was settled beforehand
    #[arg(long, value_enum, default_value_t)]
    pub alternative: Alternative,
    /// First pair the two families at equal values of this budget [default with --along: the study's, such as attempt_rate]
    #[arg(long, value_name = "BUDGET", requires = "along")]
    pub at_equal: Option<String>,
    /// Compare at equal budget, along the parameters that trace each family's curve, such as period,age_threshold
    #[arg(long, value_name = "P,Q", value_delimiter = ',')]
    pub along: Vec<String>,
    #[command(flatten)]
    #[allow(missing_docs, reason = "clap would take a comment here for the command's own")]
    pub scope: Scope,
}

/// The tests of one output row.
pub(crate) struct Test<'a> {
    pub group: &'a Group,
    pub lower: usize,
    pub higher: usize,
    pub p: f64,
    pub p_holm: f64,
    p_wilcoxon: f64,
    pub ratio: (f64, [f64; 2]),
    bounds: Bounds,
    /// Why there is no result, if the side that lost more of its steps would have won.
    pub withholding: Option<String>,
    note: Option<String>,
}

impl Pair {
    /// The sign of V2 − V1. A bound that equals the other value lies above it.
    fn sign(&self) -> std::cmp::Ordering {
        (self.difference + 0.0).total_cmp(&0.0).then(self.censored[1].cmp(&self.censored[0]))
    }
}

impl Group {
    fn median_of(&self, value: impl Fn(&Pair) -> f64) -> f64 {
        median(&mut self.pairs.iter().map(value).collect::<Vec<_>>())
    }
}

impl Compare {
    /// The column that is held equal, if the sides are families of policies.
    fn budget(&self, table: &Table) -> Result<Option<String>> {
        if self.at_equal.is_some() || self.along.is_empty() {
            return Ok(self.at_equal.clone());
        }
        match table.column_for(Role::Budget) {
            Some(budget) => Ok(Some(budget.to_owned())),
            None => refuse!("no column of the table is known to be a budget; name one with --at-equal"),
        }
    }

    pub(crate) fn tests<'a>(&self, groups: &'a [Group]) -> Vec<Test<'a>> {
        let test = |group: &'a Group| {
            let pairs = group.pairs.iter();
            let lower = pairs.clone().filter(|pair| pair.sign().is_lt()).count();
            let higher = pairs.clone().filter(|pair| pair.sign().is_gt()).count();
            let differences: Vec<f64> = pairs.clone().map(|pair| pair.difference).collect();
            let tested = |p| if group.pairs.is_empty() { f64::NAN } else { p };
            let p = sign_test(lower, higher, self.alternative);
            let p_wilcoxon = wilcoxon(&differences, self.alternative);
            let ratio =
                median_with_interval(pairs.map(|pair| pair.ratio).filter(|ratio| !ratio.is_nan()).collect(), LOG);
            Test {
                group,
                lower,
                higher,
                p: tested(p),
                p_holm: f64::NAN,
                p_wilcoxon: tested(p_wilcoxon),
                ratio,
                bounds: Bounds::of(group),
                withholding: group.shortfall.filter(|shortfall| shortfall.withholds).map(|shortfall| {
                    let sides = ["V1", "V2"].map(str::to_owned);
                    format!("Not evaluable: {}, so the side that lost more cannot win.", shortfall.describe(&sides))
                }),
                note: None,
            }
        };
        let mut tests: Vec<Test> = groups.par_iter().map(test).collect();
        let adjusted = holm(&tests.iter().map(|test| test.p).collect::<Vec<_>>());
        let least = |test: &Test| test.p * 0.0 + self.alternative.least_p(test.lower + test.higher);
        let least: Vec<f64> = tests.iter().map(least).collect();
        let rows = least.iter().filter(|p| !p.is_nan()).count();
        for ((test, p_holm), (&least, least_holm)) in tests.iter_mut().zip(adjusted).zip(least.iter().zip(holm(&least)))
        {
            test.p_holm = p_holm;
            test.note = match test.group.obstacle {
                _ if test.withholding.is_some() => test.withholding.clone(),
                Some(obstacle) if test.p.is_nan() => Some(format!("Not evaluable: {obstacle}.")),
                _ => self.too_few(test.lower + test.higher, [least, least_holm], rows),
            };
        }
        tests
    }

    /// Says so if even unanimous seeds could not reach `ALPHA`, before or after Holm's correction over `rows`.
    fn too_few(&self, untied: usize, [least, least_holm]: [f64; 2], rows: usize) -> Option<String> {
        let needed =
            |rows: usize| (1..).find(|&n| self.alternative.least_p(n) * rows as f64 <= ALPHA).unwrap_or_default();
        let seeds = count(untied, "untied seed");
        if least > ALPHA {
            let after_holm = if rows > 1 {
                format!(", and {} for Holm's correction over {rows} rows", needed(rows))
            } else {
                String::new()
            };
            let least = rounded(least, 4);
            let needed = needed(1);
            Some(format!(
                "With {seeds} p cannot go below {least}, so never reaches {ALPHA}: more seeds are needed (at least {needed}{after_holm})."
            ))
        } else if least_holm > ALPHA {
            let least = rounded(least_holm, 4);
            let needed = needed(rows);
            Some(format!(
                "With {seeds} and {rows} rows p_holm cannot go below {least}, so never reaches {ALPHA}: more seeds are \
                 needed (at least {needed}), or fewer rows."
            ))
        } else {
            None
        }
    }
}

/// What the interval of a ratio at equal budget says of V2.
fn outcome((ratio, [low, high]): (f64, [f64; 2]), higher_is_better: bool) -> Option<String> {
    let is_lower = high < 1.0 && ratio < 1.0 - TIE;
    let is_higher = low > 1.0 && ratio > 1.0 + TIE;
    let word = if is_lower || is_higher {
        if is_higher == higher_is_better { "gain" } else { "harm" }
    } else if low >= 1.0 - TIE && high <= 1.0 + TIE {
        "tie"
    } else {
        "inconclusive"
    };
    (!ratio.is_nan()).then(|| word.to_owned())
}

impl Analysis for Compare {
    fn run(&self, table: &Table) -> Result<Output> {
        let pairing = Pairing::new(self, table)?;
        let tests = self.tests(&pairing.groups);
        let mut builder = Builder::new(&tests);
        builder
            .keys(&pairing.by, |test| test.group.row)?
            .count("n", |test| test.group.pairs.len())
            .count("lower", |test| test.lower)
            .count("higher", |test| test.higher)
            .count("ties", |test| test.group.pairs.len() - test.lower - test.higher)
            .float("p", |test| test.p)
            .float("p_holm", |test| test.p_holm)
            .float("p_wilcoxon", |test| test.p_wilcoxon)
            .float("median_ratio", |test| test.ratio.0)
            .interval("ratio_", |test| test.ratio.1)
            .float("median_diff", |test| test.group.median_of(|pair| pair.difference));
        if pairing.can_be_censored {
            let difference = |test: &Test| test.group.median_of(|pair| pair.difference);
            builder.text("ratio_bound", |test| bounds::kind(test.ratio.0, test.bounds.ratio)).if_any();
            builder.text("diff_bound", |test| bounds::kind(difference(test), test.bounds.difference)).if_any();
            builder
                .range("median_ratio", |test| test.bounds.ratio)
                .range("ratio_ci_low", |test| test.bounds.ratio_interval[0])
                .range("ratio_ci_high", |test| test.bounds.ratio_interval[1])
                .range("median_diff", |test| test.bounds.difference);
        }
        if pairing.budget.is_some() {
            builder.float("below_one", |test| test.group.median_of(|pair| pair.below_one));
            builder.text("outcome", |test| outcome(test.ratio, pairing.higher_is_better));
            builder.count("dropped_v1", |test| test.group.dropped[0]).if_any();
            builder.count("dropped_v2", |test| test.group.dropped[1]).if_any();
        }
        builder.count("unpaired", |test| test.group.unpaired.len()).if_any();
        builder.count("undecided", |test| test.group.undecided.len()).if_any();
        builder.count("withheld", |test| test.group.withheld.len()).if_any();
        for (side, name) in ["lost_v1", "lost_v2"].into_iter().enumerate() {
            builder.float(name, |test| test.group.shortfall.map_or(f64::NAN, |it| 1.0 - it.fractions[side])).if_any();
        }
        let bound = |test: &Test| {
            let shortfall = test.group.shortfall.filter(|_| !self.scope.survivors)?;
            Some(shortfall.bound(pairing.flattering).to_string())
        };
        builder.text(SURVIVORS_BOUND, bound).for_scripts();
        RowCounts::columns(&mut builder, |test| test.group.counts);
        builder.text("note", |test| test.note.clone()).for_scripts();
        Ok(Output { table: builder.finish()?, notes: self.notes(&pairing, &tests) })
    }

    fn per_seed(&self, table: &Table, name: Option<&str>) -> Result<PerSeed> {
        let mut pairing = Pairing::new(self, table)?;
        let notes = self.survivors_notes(&pairing);
        pairing.selection.notes.extend(notes);
        let mut rows = Vec::new();
        for group in &pairing.groups {
            let start = rows.len();
            let fraction = group.shortfall.map(|shortfall| shortfall.fractions[shortfall.side]);
            let mut add =
                |seed, values, censored| rows.push(SeedRow { row: group.row, seed, values, censored, fraction });
            for &Pair { seed, values, ratio, difference, censored: [a, b], .. } in
                group.pairs.iter().chain(&group.undecided)
            {
                // Under a censored baseline the ratio is no lower bound, which a table says by a censored null.
                let [ratio, difference] = if a { [f64::NAN; 2] } else { [ratio, difference] };
                add(seed, [ratio, difference, values[0], values[1]], [a || b, a || b, a, b]);
            }
            for &Pair { seed, values: [first, second], .. } in &group.withheld {
                add(seed, [f64::NAN, f64::NAN, first, second], [true, true, false, false]);
            }
            group.unpaired.iter().for_each(|&seed| add(seed, [f64::NAN; 4], [false; 4]));
            rows[start..].sort_by_key(|row| row.seed);
        }
        let names = [name.unwrap_or("ratio"), "diff", "v1", "v2"];
        let mut per_seed = per_seed_table(&pairing.selection, &pairing.by, names, &rows)?;
        if pairing.higher_is_better {
            per_seed.conventions = per_seed.conventions.with(names, Role::HigherIsBetter);
        }
        let shortfalls = pairing.groups.iter().filter_map(|group| group.shortfall);
        if let Some(bound) = Bound::common(shortfalls.map(|shortfall| shortfall.bound(pairing.flattering))) {
            per_seed.conventions = per_seed.conventions.with([names[0], names[1]], Role::SurvivorsBound(bound));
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
