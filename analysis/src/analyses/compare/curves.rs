//! The cells of a comparison at equal budget, as points on the curves of two families of policies.

use super::equal_budget::{self, AtEqual};
use super::pairing::{Group, Pair, Sides};
use super::survivors::Shortfall;
use crate::Result;
use crate::conventions::Role;
use crate::sample::{GroupSample, Metric, Selection};
use crate::table::{Key, Table};

/// Other metrics, each with the value above which a point has diverged. There are none for a metric that counts
/// failures, since dropping those points would hide what it measures.
pub(super) fn divergence_limits<'a>(table: &'a Table, metric: &Metric) -> Vec<(&'a str, f64)> {
    let limit = |(column, role): &'a (String, Role)| match role {
        Role::DivergedAbove(limit) if !metric.counts_failures => Some((column.as_str(), *limit)),
        _ => None,
    };
    table.roles.roles.iter().filter_map(limit).collect()
}

pub(super) struct BudgetCurves<'a> {
    cells: &'a [GroupSample],
    budgets: Vec<GroupSample>,
    /// The default budget, if the user named another.
    spending: Option<Vec<GroupSample>>,
    /// Other metrics, each with the value above which a point has diverged.
    limits: Vec<(Vec<GroupSample>, f64)>,
}

impl<'a> BudgetCurves<'a> {
    pub fn new(
        selection: &Selection,
        limits: &[(&str, f64)],
        cells: &'a [GroupSample],
        keys: [&[Key]; 2],
        budget: &str,
    ) -> Result<Self> {
        let table = selection.table;
        let limits =
            limits.iter().map(|&(name, limit)| Ok((selection.beside(keys, name)?, limit))).collect::<Result<_>>()?;
        let default = table.column_for(Role::Budget).filter(|default| table.find(budget) != Some(default));
        let spending = default.map(|default| selection.beside(keys, default)).transpose()?;
        Ok(Self { cells, budgets: selection.beside(keys, budget)?, spending, limits })
    }

    fn is_usable(&self, index: usize, seed: u32) -> bool {
        let value = |cells: &[GroupSample]| cells[index].get(seed).map_or(f64::NAN, |seed| seed.value);
        let is_exact = self.cells[index].get(seed).is_some_and(|seed| !seed.censored);
        let diverged = self.limits.iter().any(|(cells, limit)| value(cells) > *limit);
        value(self.cells) > 0.0 && value(&self.budgets) > 0.0 && is_exact && !diverged
    }

    /// One seed's `values` at equal budget, from the points of two families.
    fn read(
        &self,
        values: &[GroupSample],
        points: &[Vec<usize>; 2],
        seed: u32,
    ) -> std::result::Result<AtEqual, &'static str> {
        let point = |&index: &usize| Some((self.budgets[index].get(seed)?.value, values[index].get(seed)?.value));
        let curves = points.each_ref().map(|family| family.iter().filter_map(point).collect::<Vec<_>>());
        equal_budget::pair([&curves[0], &curves[1]])
    }

    pub fn groups(&self, fractions: Option<&[GroupSample]>, by: &[Key], sides: &Sides) -> Vec<Group> {
        let mut groups = Vec::new();
        let mut start = 0;
        for run in GroupSample::runs(self.cells, by) {
            let indices: Vec<usize> = (start..start + run.len()).collect();
            start += run.len();
            let families = sides.split(&indices, |&index| self.cells[index].row);
            let mut group = Group::empty(run);
            let mut survival = Vec::new();
            for seed in GroupSample::seeds_of(run) {
                let points = [0, 1].map(|side| {
                    let usable =
                        families[side].iter().map(|&&index| index).filter(|&index| self.is_usable(index, seed));
                    let usable: Vec<usize> = usable.collect();
                    group.dropped[side] += families[side].len() - usable.len();
                    usable
                });
                match self.read(self.cells, &points, seed) {
                    Ok(AtEqual { first, second, ratio, difference, below_one }) => {
                        let values = [first, second];
                        let below_one = below_one as f64;
                        group.pairs.push(Pair { seed, values, ratio, difference, below_one, censored: [false; 2] });
                    }
                    Err(obstacle) => {
                        group.unpaired.push(seed);
                        group.obstacle = Some(obstacle);
                    }
                }
                let beside = |values: Option<&[GroupSample]>| self.read(values?, &points, seed).ok();
                survival.extend(beside(fractions).map(|fractions| [fractions.first, fractions.second]));
                group.spending.extend(beside(self.spending.as_deref()).map(|spending| spending.ratio));
            }
            group.shortfall = Shortfall::of(survival.into_iter());
            groups.push(group);
        }
        groups
    }
}
