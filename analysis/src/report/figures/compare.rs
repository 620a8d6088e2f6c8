//! Two conditions, paired by seed.

use super::{Drawing, Painter, group_label, thinned};
use crate::analyses::compare::{Pairing, Test};
use crate::error::refuse;
use crate::math::interval::{LINEAR, median_with_interval};
use crate::plot::axis::Axis;
use crate::plot::forest::{Contrast, Forest};
use crate::sample::{Held, Selection};
use crate::wording::{list, rounded};
use crate::{Analysis, Compare, Result};

const MOST_CONTRASTS: usize = 24;

/// The fields that answer a comparison, which stand first among its numbers.
const ANSWERS: [&str; 3] = ["median_ratio", "ratio_ci_low", "ratio_ci_high"];

impl Painter<'_> {
    /// Refuses sides of the report's own choosing that have nothing to pair, without advice on flags that nobody gave.
    fn check_sides(&self, compare: &Compare, sides: &Held) -> Result<()> {
        let (key, codes) = sides.codes(self.table)?;
        let mut selection = Selection::new(self.table, &compare.scope)?;
        selection.restrict(&key, |code| codes.contains(&code));
        let by = selection.explicit_by()?.unwrap_or_default();
        if selection.group(&by, &[key]).len() == selection.group(&by, &[]).len() {
            refuse!("the two have values at no common setting of the other axes");
        }
        Ok(())
    }

    pub(super) fn compare(mut self, compare: &Compare) -> Result<Drawing> {
        compare.sides.iter().try_for_each(|sides| self.check_sides(compare, sides))?;
        let pairing = Pairing::new(compare, self.table)?;
        let tests = compare.tests(&pairing.groups);
        let tests = self.thin(&tests.iter().collect::<Vec<_>>(), MOST_CONTRASTS, "rows");
        let pairs = || tests.iter().flat_map(|test| &test.group.pairs);
        if pairs().next().is_none() && tests.iter().all(|test| test.withholding.is_none()) {
            match tests.iter().find_map(|test| test.group.obstacle) {
                Some(obstacle) => refuse!("{obstacle}"),
                None => refuse!("no seed has values of {} on both sides whose order is known", compare.metric),
            }
        }
        let as_ratio = pairs().all(|pair| pair.values.iter().all(|&value| value > 0.0));
        let to_contrast = |test: &&Test| {
            let mut seeds: Vec<f64> =
                test.group.pairs.iter().map(|pair| if as_ratio { pair.ratio } else { pair.difference }).collect();
            seeds.sort_by(f64::total_cmp);
            let (median, interval) = if as_ratio { test.ratio } else { median_with_interval(seeds.clone(), LINEAR) };
            let p = |p: f64| if p.is_nan() { "–".to_owned() } else { rounded(p, if p < 0.01 { 2 } else { 3 }) };
            let shown = match median.is_nan() {
                true if test.withholding.is_some() => "withheld".to_owned(),
                true => "–".to_owned(),
                false => rounded(median, 3).replace('-', "−"),
            };
            let figures = vec![shown, format!("{}/{}", test.higher, seeds.len()), p(test.p), p(test.p_holm)];
            Contrast {
                label: group_label(&pairing.by, test.group.row),
                seeds: thinned(&seeds, 100),
                median,
                interval,
                doubtful: test.group.shortfall.is_some(),
                figures,
            }
        };
        let contrasts: Vec<Contrast> = tests.iter().map(to_contrast).collect();

        let null = f64::from(as_ratio);
        let [first, second] = &pairing.sides;
        let label = match as_ratio {
            true => format!("ratio of {}, {second} to {first}", compare.metric),
            false => format!("{}, {second} minus {first}", self.label(&compare.metric, &None)),
        };
        // With under five seeds an interval can dwarf the seeds, so it is left to run off the axis.
        let ends = |contrast: &Contrast| contrast.interval.map(|end| if contrast.seeds.len() < 5 { null } else { end });
        let values: Vec<f64> =
            contrasts.iter().flat_map(|c| c.seeds.iter().copied().chain(ends(c))).chain([null]).collect();
        let x = Axis::over(self.labels.x_label.as_ref().unwrap_or(&label), &values, as_ratio);
        let rows_label = self.labels.y_label.clone().unwrap_or_else(|| list(pairing.by.iter().map(|key| &key.name)));
        if tests.iter().any(|test| test.withholding.is_some()) {
            self.remark("A row is withheld where the side that lost more steps to early ends would win.".to_owned());
        }
        if contrasts.iter().any(|contrast| contrast.doubtful && !contrast.seeds.is_empty()) {
            self.remark("Hollow markers flatter the side that lost more steps to early ends.".to_owned());
        }
        let headings = vec![if as_ratio { "ratio" } else { "diff" }, "higher", "p", "p_holm"];
        let svg = Forest { x: (x, null), rows_label, headings, contrasts }.draw(self.caption());

        let mut numbers = compare.run(self.table)?;
        let schema = numbers.table.schema();
        let is_answer = |index: usize| ANSWERS.contains(&schema.field(index).name().as_str());
        let mut columns: Vec<usize> = (0..schema.fields().len()).collect();
        columns[pairing.by.len()..].sort_by_key(|&index| !is_answer(index));
        numbers.table = numbers.table.project(&columns)?;
        Ok(Drawing { svg, numbers })
    }
}
