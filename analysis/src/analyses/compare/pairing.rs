//! Matching each seed's value under one condition with its value under the other.

use rayon::prelude::*;

use super::{Compare, equal_budget};
use crate::analyses::budget::refuse_unequal_budgets;
use crate::error::refuse;
use crate::expr::Expr;
use crate::sample::{Cell, Held, Metric, SeedValue, Selection, Tally};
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
    /// At equal budget: the points that each family lost, and why a seed has no pair.
    pub dropped: [usize; 2],
    pub obstacle: Option<&'static str>,
    pub tally: Tally,
}

pub(crate) struct Pairing<'a> {
    pub selection: Selection<'a>,
    pub by: Vec<Key>,
    /// The two conditions, as `A=V`.
    pub sides: [String; 2],
    pub groups: Vec<Group>,
    pub can_be_censored: bool,
}

/// The parameter of `--between`, and the codes of its two values.
struct Sides {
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
    fn split<'a, T>(&self, cells: &'a [T], row: impl Fn(&T) -> u32) -> [Vec<&'a T>; 2] {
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
        let cells = selection.cells(&metric, &by, &own);
        let label = |code| if table.rows() == 0 { String::new() } else { Held::at(&key, [code]).to_string() };
        let labels = codes.map(label);
        let sides = Sides { key, codes };

        let groups: Vec<Group> = match &compare.at_equal {
            Some(budget) => at_equal_budget(&selection, &cells, [&by, &own], &sides, budget)?,
            None => {
                refuse_unequal_budgets(&selection, &expr, &by, &own)?;
                Cell::runs(&cells, &by).par_iter().map(|cells| seed_by_seed(cells, &sides)).collect()
            }
        };
        let has_both = |cells: &&[Cell]| sides.split(cells, |cell| cell.row).iter().all(|side| !side.is_empty());
        if table.rows() > 0 && !Cell::runs(&cells, &by).iter().any(has_both) {
            let [first, second] = &labels;
            if by.is_empty() {
                refuse!("--where leaves no rows for one of {first} and {second}; loosen it");
            }
            let by = list(by.iter().map(|key| &key.name));
            refuse!("{first} and {second} never share the same {by}; name the parameters to hold fixed with --by");
        }
        Ok(Self { selection, by, sides: labels, groups, can_be_censored: metric.can_be_censored() })
    }
}

fn empty_group(cells: &[Cell]) -> Group {
    Group { row: cells[0].row, tally: cells.iter().map(|cell| cell.tally).sum(), ..Group::default() }
}

fn seed_by_seed(cells: &[Cell], sides: &Sides) -> Group {
    let mut group = empty_group(cells);
    let sides = sides.split(cells, |cell| cell.row);
    for seed in Cell::seeds_of(cells) {
        let [Some(a), Some(b)] = sides.each_ref().map(|side| side.first()?.find(seed).filter(|seed| seed.exists()))
        else {
            group.unpaired.push(seed);
            continue;
        };
        // A bound settles the order only if it is not below the other value, and that one is exact.
        let hides_order = |bound: &SeedValue, other: &SeedValue| bound.censored && bound.range()[0] < other.range()[1];
        let (values, censored) = ([a.value, b.value], [a.censored, b.censored]);
        let (ratio, difference) = (b.value / a.value, b.value - a.value);
        let pairs = if hides_order(a, b) || hides_order(b, a) { &mut group.undecided } else { &mut group.pairs };
        pairs.push(Pair { seed, values, ratio, difference, below_one: f64::NAN, censored });
    }
    group
}

fn at_equal_budget(
    selection: &Selection,
    cells: &[Cell],
    keys: [&[Key]; 2],
    sides: &Sides,
    budget: &str,
) -> Result<Vec<Group>> {
    let budgets = selection.beside(keys, budget)?;
    let limits = equal_budget::DIVERGED.iter().filter(|(name, _)| selection.table.find(name).is_some());
    let limits: Vec<(Vec<Cell>, f64)> =
        limits.map(|&(name, limit)| Ok((selection.beside(keys, name)?, limit))).collect::<Result<_>>()?;
    let point = |index: usize, seed: u32| {
        let (value, budget) = (cells[index].get(seed)?, budgets[index].get(seed)?.value);
        let diverged =
            limits.iter().any(|(cells, limit)| cells[index].get(seed).is_some_and(|seed| seed.value > *limit));
        (value.value > 0.0 && budget > 0.0 && !value.censored && !diverged).then_some((budget, value.value))
    };

    let (mut groups, mut start) = (Vec::new(), 0);
    for run in Cell::runs(cells, keys[0]) {
        let indices: Vec<usize> = (start..start + run.len()).collect();
        start += run.len();
        let (mut group, families) = (empty_group(run), sides.split(&indices, |&index| cells[index].row));
        for seed in Cell::seeds_of(run) {
            let curves = [0, 1].map(|side| {
                let points: Vec<_> = families[side].iter().filter_map(|&&index| point(index, seed)).collect();
                group.dropped[side] += families[side].len() - points.len();
                points
            });
            match equal_budget::pair([&curves[0], &curves[1]]) {
                Ok(equal_budget::AtEqual { first, second, ratio, difference, below_one }) => {
                    let (values, below_one) = ([first, second], below_one as f64);
                    group.pairs.push(Pair { seed, values, ratio, difference, below_one, censored: [false; 2] });
                }
                Err(obstacle) => {
                    group.unpaired.push(seed);
                    group.obstacle = Some(obstacle);
                }
            }
        }
        groups.push(group);
    }
    Ok(groups)
}
