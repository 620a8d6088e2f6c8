//! The pick among the candidates of one group: over all seeds, and in each.

use rayon::prelude::*;

use super::Best;
use crate::math::regression::knee;
use crate::sample::{GroupSample, survival};
use crate::table::Key;

/// What one metric picks among the candidates of one group. Picks are indices into `cells`.
pub(super) struct Choice<'a> {
    pub cells: &'a [GroupSample],
    /// The last cell that is feasible.
    last: Option<usize>,
    pub overall: Option<usize>,
    pub by_seed: Vec<(u32, Option<usize>)>,
    /// Seeds that lack a pick or a candidate that other seeds have.
    pub incomplete: usize,
    pub agreeing: usize,
    /// Each cell's `measured_fraction`, or nothing if no episode ended early.
    pub fractions: Vec<f64>,
    /// What the survivors' figures alone would have picked, if that is another.
    pub passed_over: Option<usize>,
}

/// A metric in each candidate of each group, and the `measured_fraction` behind it if early ends may flatter it.
pub(super) type Candidates = (Vec<GroupSample>, Option<Vec<GroupSample>>);

impl Choice<'_> {
    pub fn n(&self) -> usize {
        self.by_seed.iter().filter(|(_, pick)| pick.is_some()).count()
    }

    pub fn is_last(&self, pick: Option<usize>) -> bool {
        pick.is_some() && pick == self.last
    }

    /// Whether the pick itself lost steps to early ends.
    pub fn is_cut_short(&self) -> bool {
        self.overall.and_then(|pick| self.fractions.get(pick)).is_some_and(|&share| survival::falls_short(share, 1.0))
    }
}

impl Best {
    pub(super) fn has_tolerance(&self) -> bool {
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

    pub(super) fn choices<'a>(&self, (cells, fractions): &'a Candidates, by: &[Key], over: &Key) -> Vec<Choice<'a>> {
        let fractions = GroupSample::runs(fractions.as_deref().unwrap_or_default(), by);
        let choose = |(group, cells): (usize, &'a [GroupSample])| {
            self.choose(over, cells, fractions.get(group).unwrap_or(&&[][..]))
        };
        GroupSample::runs(cells, by).into_par_iter().enumerate().map(choose).collect()
    }

    fn choose<'a>(&self, over: &Key, cells: &'a [GroupSample], fractions: &[GroupSample]) -> Choice<'a> {
        let feasible: Vec<usize> =
            (0..cells.len()).filter(|&at| cells[at].counts.infeasible < cells[at].counts.rows).collect();
        let settings: Vec<f64> =
            feasible.iter().map(|&at| over.value(cells[at].row).as_f64().unwrap_or(f64::NAN)).collect();
        let pick = |values: &[f64], fractions: &[f64]| {
            let values = self.without_flattered(values, fractions);
            self.pick(&settings, &feasible.iter().map(|&at| values[at]).collect::<Vec<_>>()).map(|pick| feasible[pick])
        };
        let means: Vec<f64> = cells.iter().map(GroupSample::mean).collect();
        let mean_fractions: Vec<f64> = fractions.iter().map(GroupSample::mean).collect();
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
        for seed in GroupSample::seeds_of(cells) {
            let own = |cells: &[GroupSample]| -> Vec<f64> {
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
}
