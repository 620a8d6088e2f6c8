//! Matching each seed's value under one condition with its value under the other.

use rayon::prelude::*;

use super::Compare;
use super::curves::{BudgetCurves, divergence_limits};
use super::survivors::Shortfall;
use crate::analyses::budget::refuse_unequal_budgets;
use crate::conventions::Bound;
use crate::error::refuse;
use crate::expr::Expr;
use crate::sample::{GroupSample, Held, Metric, RowCounts, SeedValue, Selection, survival};
use crate::table::{Key, split_record};
use crate::wording::list;
use crate::{Result, Table};

/// One seed under both conditions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pair {
    pub seed: u32,
    pub values: [f64; 2],
    pub ratio: f64,
    pub difference: f64,
    /// At equal budget: at how many of the budgets the second is lower.
    pub below_one: f64,
    /// Which values are only lower bounds.
    pub censored: [bool; 2],
}

/// The seeds of one output row.
#[derive(Debug, Default)]
pub(crate) struct Group {
    pub row: u32,
    pub pairs: Vec<Pair>,
    /// Seeds with a value on one side at most.
    pub unpaired: Vec<u32>,
    /// Seeds whose order is unknown, because the lower of their values is censored.
    pub undecided: Vec<Pair>,
    /// Set if one side lost more of its steps than the other.
    pub shortfall: Option<Shortfall>,
    /// The pairs, if that side would have won by them.
    pub withheld: Vec<Pair>,
    /// At equal values of another budget than the default: each seed's ratio of the default one.
    pub spending: Vec<f64>,
    /// At equal budget: the points that each family lost, and why a seed has no pair.
    pub dropped: [usize; 2],
    pub obstacle: Option<&'static str>,
    pub counts: RowCounts,
}

pub(crate) struct Pairing<'a> {
    pub selection: Selection<'a>,
    pub by: Vec<Key>,
    /// The two conditions, as `A=V`.
    pub sides: [String; 2],
    pub groups: Vec<Group>,
    pub can_be_censored: bool,
    pub higher_is_better: bool,
    /// What kind of bound the values of a side that lost more steps are.
    pub flattering: Bound,
    /// What is held equal, if the sides are families of policies.
    pub budget: Option<String>,
    /// At equal budget: metrics, each with the value above which a point is dropped.
    pub limits: Vec<(&'a str, f64)>,
}

/// The parameter of `--between`, and the codes of its two values.
pub(super) struct Sides {
    key: Key,
    codes: [u32; 2],
}

impl Sides {
    fn of(compare: &Compare, table: &Table) -> Result<Self> {
        if let Some(sides) = &compare.sides {
            let (key, codes) = sides.codes(table)?;
            let Ok(codes) = codes.try_into() else { refuse!("the table lacks one side of {sides}") };
            return Ok(Self { key, codes });
        }
        let parts = compare.between.split_once('=').map(|(name, values)| (name, split_record(values)));
        let Some((name, [first, second])) = parts.as_ref().map(|(name, values)| (name, values.as_slice())) else {
            refuse!(
                "--between takes a parameter and two of its values, as in period=2,8 or name=a,\"b,c\"; not `{}`",
                compare.between
            );
        };
        let key = table.factor(name)?;
        let codes = if table.rows() == 0 { [0; 2] } else { [key.find(first)?, key.find(second)?] };
        Ok(Self { key, codes })
    }

    /// The cells of each side. A value may be compared with itself, so a cell can be on both.
    pub fn split<'a, T>(&self, cells: &'a [T], row: impl Fn(&T) -> u32) -> [Vec<&'a T>; 2] {
        self.codes.map(|code| cells.iter().filter(|cell| self.key.codes[row(cell) as usize] == code).collect())
    }
}

impl<'a> Pairing<'a> {
    pub fn new(compare: &'a Compare, table: &'a Table) -> Result<Self> {
        let expr = Expr::parse(&compare.metric, table)?;
        let Sides { key, codes } = Sides::of(compare, table)?;
        let mut selection = Selection::new(table, &compare.scope)?;
        selection.restrict(&key, |code| codes.contains(&code));
        let own = [vec![key.clone()], table.factors(&compare.along)?].concat();
        let by = selection.by(&own, expr.as_column().as_slice())?;
        let metric = Metric::new(&selection, &expr)?;
        let (cells, fractions) = selection.ranked_cells(&metric, &by, &own);
        let label = |code| if table.rows() == 0 { String::new() } else { Held::at(&key, [code]).to_string() };
        let labels = codes.map(label);
        let sides = Sides { key, codes };

        let budget = compare.budget(table)?;
        let limits = divergence_limits(table, &metric);
        let mut groups: Vec<Group> = match &budget {
            Some(budget) => {
                let curves = BudgetCurves::new(&selection, &limits, &cells, [&by, &own], budget)?;
                curves.groups(fractions.as_deref(), &by, &sides)
            }
            None => {
                refuse_unequal_budgets(&selection, &expr, &by, &own)?;
                let mut groups: Vec<Group> =
                    GroupSample::runs(&cells, &by).par_iter().map(|cells| seed_by_seed(cells, &sides)).collect();
                for (group, fractions) in groups.iter_mut().zip(GroupSample::runs(&fractions.unwrap_or_default(), &by))
                {
                    group.shortfall =
                        Shortfall::of(seed_by_seed(fractions, &sides).pairs.iter().map(|pair| pair.values));
                }
                groups
            }
        };
        // The direction of an expression takes further passes over the table, so it is found only where it matters.
        let has_shortfall = groups.iter().any(|group| group.shortfall.is_some());
        let needs_direction = expr.as_column().is_some() || budget.is_some() || has_shortfall;
        let higher_is_better = needs_direction && survival::higher_is_better(&expr, table)?;
        let flattering =
            if has_shortfall { survival::bound(&expr, table, compare.scope.reduce)? } else { Bound::Unknown };
        if !compare.scope.survivors {
            groups.iter_mut().for_each(|group| group.withhold_flattered(flattering));
        }
        let has_both = |cells: &&[GroupSample]| sides.split(cells, |cell| cell.row).iter().all(|side| !side.is_empty());
        if table.rows() > 0 && !GroupSample::runs(&cells, &by).iter().any(has_both) {
            let [first, second] = &labels;
            if by.is_empty() {
                refuse!("--where leaves no rows for one of {first} and {second}; loosen it");
            }
            let by = list(by.iter().map(|key| &key.name));
            refuse!("{first} and {second} never share the same {by}; name the parameters to hold fixed with --by");
        }
        Ok(Self {
            selection,
            by,
            sides: labels,
            groups,
            can_be_censored: metric.can_be_censored(),
            higher_is_better,
            flattering,
            budget,
            limits,
        })
    }
}

impl Group {
    pub(super) fn empty(cells: &[GroupSample]) -> Self {
        Self { row: cells[0].row, counts: cells.iter().map(|cell| cell.counts).sum(), ..Self::default() }
    }
}

fn seed_by_seed(cells: &[GroupSample], sides: &Sides) -> Group {
    let mut group = Group::empty(cells);
    let sides = sides.split(cells, |cell| cell.row);
    for seed in GroupSample::seeds_of(cells) {
        let [Some(a), Some(b)] = sides.each_ref().map(|side| side.first()?.find(seed).filter(|seed| seed.exists()))
        else {
            group.unpaired.push(seed);
            continue;
        };
        // A bound settles the order only if it is not below the other value, and that one is exact.
        let hides_order = |bound: &SeedValue, other: &SeedValue| bound.censored && bound.range()[0] < other.range()[1];
        let values = [a.value, b.value];
        let censored = [a.censored, b.censored];
        let ratio = b.value / a.value;
        let difference = b.value - a.value;
        let pairs = if hides_order(a, b) || hides_order(b, a) { &mut group.undecided } else { &mut group.pairs };
        pairs.push(Pair { seed, values, ratio, difference, below_one: f64::NAN, censored });
    }
    group
}
