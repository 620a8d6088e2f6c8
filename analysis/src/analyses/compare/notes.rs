//! What a reader of a comparison must know beside its numbers.

use super::pairing::{Group, Pair, Pairing};
use super::survivors::Shortfall;
use super::{Compare, Test};
use crate::analyses::budget::SAME_BUDGET;
use crate::conventions::Role;
use crate::math::describe::median;
use crate::sample::survival;
use crate::table::place;
use crate::wording::{count, rounded};

impl Compare {
    pub(crate) fn notes(&self, pairing: &Pairing, tests: &[Test]) -> Vec<String> {
        let [first, second] = &pairing.sides;
        let mut notes = pairing.selection.notes.clone();
        let total = |each: &dyn Fn(&Group) -> usize| pairing.groups.iter().map(each).sum::<usize>();
        let pairs = |holds: fn(&Pair) -> bool| total(&|group| group.pairs.iter().filter(|pair| holds(pair)).count());
        let mut note =
            |seeds: usize, text: &str| notes.extend((seeds > 0).then(|| format!("{text}: {}.", count(seeds, "seed"))));
        note(total(&|group| group.unpaired.len()), "Left out for lack of a pair (unpaired), over all rows");
        note(
            total(&|group| group.undecided.len()),
            "Left out because censoring hides which side is higher (undecided)",
        );
        note(
            pairs(|pair| pair.censored != [false; 2]),
            "The sign is certain, but ratios and Wilcoxon use a censored bound",
        );
        note(pairs(|pair| pair.ratio.is_nan()), "Zero on both sides, so a tie with no ratio");
        note(pairs(|pair| pair.ratio.is_infinite()), "An infinite ratio from a baseline of zero (see median_diff)");
        note(
            pairs(|pair| pair.values.iter().any(|x| *x < 0.0)),
            "Negative values, which make ratios mislead (see median_diff)",
        );
        if let Some(budget) = &pairing.budget {
            let lost = [0, 1].map(|side| total(&|group| group.dropped[side]));
            if lost != [0; 2] {
                let limits: String =
                    pairing.limits.iter().map(|(name, limit)| format!("{name} over {limit}, ")).collect();
                notes.push(format!(
                    "Dropped from the curves (not ok, {limits}censored or not positive): {} of \
                     {first} and {} of {second}.",
                    count(lost[0], "point"),
                    lost[1]
                ));
            }
            notes.extend(spending_note(pairing, budget));
            let mut ratios: Vec<f64> = tests.iter().map(|test| test.ratio.0).filter(|ratio| !ratio.is_nan()).collect();
            if ratios.len() > 1 {
                let headline = rounded(median(&mut ratios), 4);
                notes.push(format!(
                    "At equal {budget}, the median ratio over these {} rows is {headline}.",
                    ratios.len()
                ));
            }
        }
        let obstacles = tests.iter().filter(|test| !test.p.is_nan()).filter_map(|test| test.group.obstacle);
        notes.extend(self.survivors_notes(pairing));
        let own = tests.iter().filter(|test| test.withholding.is_none()).filter_map(|test| test.note.clone());
        for note in obstacles.map(|obstacle| format!("In some seeds {obstacle}.")).chain(own) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }

    /// Which side lost how many of its steps: once for the rows without a result, and once for the others.
    pub(super) fn survivors_notes(&self, pairing: &Pairing) -> Vec<String> {
        let gap = |(_, shortfall): &(&Group, Shortfall)| (shortfall.fractions[0] - shortfall.fractions[1]).abs();
        let note = |withholds: bool| {
            let all = pairing.groups.iter().filter_map(|group| Some((group, group.shortfall?)));
            let rows: Vec<_> = all.filter(|(_, shortfall)| shortfall.withholds == withholds).collect();
            let (group, shortfall) = rows.iter().max_by(|a, b| gap(a).total_cmp(&gap(b)))?;
            let losses = format!("{}: {}", place(&pairing.by, group.row), shortfall.describe(&pairing.sides));
            let others = match rows.len() - 1 {
                0 => String::new(),
                others => format!(" (the widest gap of {})", count(others + 1, "such row")),
            };
            let metric = &self.metric;
            Some(if withholds {
                let advice = survival::advice(pairing.selection.table, metric);
                format!(
                    "Withheld for early ends{losses}{others}. The side that lost more cannot win on {metric}, which covers the survivors alone; {advice}."
                )
            } else {
                format!(
                    "Early ends{losses}{others}. {metric} covers the survivors alone, so the result is only a bound."
                )
            })
        };
        [true, false].into_iter().filter_map(note).collect()
    }
}

/// Says so if the sides spend unequally at equal values of the budget that the user named.
fn spending_note(pairing: &Pairing, budget: &str) -> Option<String> {
    let ratios = pairing.groups.iter().map(|group| (median(&mut group.spending.clone()), group.row));
    let unevenness = |(ratio, _): &(f64, u32)| ratio.ln().abs();
    let (ratio, row) =
        ratios.filter(|it| unevenness(it).is_finite()).max_by(|a, b| unevenness(a).total_cmp(&unevenness(b)))?;
    let spender = usize::from(ratio > 1.0);
    let factor = ratio.max(1.0 / ratio);
    let default = pairing.selection.table.column_for(Role::Budget).filter(|_| factor > SAME_BUDGET)?;
    Some(format!(
        "At equal {budget}, {} has {} times the {default} of {}{} (the median over the budgets), which this \
         comparison does not charge for.",
        pairing.sides[spender],
        rounded(factor, 2),
        pairing.sides[1 - spender],
        place(&pairing.by, row)
    ))
}
