//! What the names on a page mean. A table explains its own columns, and the statistics are explained here.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::About;

/// The fields of the analyses. Those in one entry are explained together.
#[rustfmt::skip]
const FIELDS: &[(&[&str], &str)] = &[
    (&["n"], "The number of seeds that have a value. The seed is the unit of replication."),
    (&["mean", "median", "iqm", "min", "max"], "Over seeds: the mean, the median, the mean of the middle half, and the extremes."),
    (&["sd", "cv"], "The standard deviation over seeds, and that as a share of the mean."),
    (&["km_median"], "The Kaplan–Meier median, which allows for censoring."),
    (&["ci_low", "ci_high"], "The ends of the 95% interval."),
    (&["median_ratio"], "The median over seeds of the second condition's value divided by the first's."),
    (&["ratio_ci_low", "ratio_ci_high"], "The ends of that median's 95% interval."),
    (&["median_diff"], "The median over seeds of the second condition's value less the first's."),
    (&["lower", "higher", "ties"], "In how many seeds the second condition's value is lower, higher or equal."),
    (&["p"], "The p-value: how likely so clear a result would be if there were no effect. A comparison's is the exact sign test's."),
    (&["p_holm"], "`p` after Holm's correction for testing all the rows of one comparison. Use it to pick out a row."),
    (&["p_wilcoxon"], "The p-value of Wilcoxon's signed-rank test, which also weighs the sizes of the differences."),
    (&["ratio_bound", "diff_bound"], "Whether censoring makes the ratio or the difference a lower or an upper bound."),
    (&["below_one"], "At how many of the nine shared budgets the second policy's value is lower."),
    (&["outcome"], "What the ratio's interval shows of the second policy at equal budget: `gain`, `harm`, a `tie`, or nothing (`inconclusive`)."),
    (&["dropped_v1", "dropped_v2"], "The points that were left out of the first and of the second policy's curve."),
    (&["withheld"], "The seeds that are not judged, since the side that lost more steps to early ends would win on the survivors alone."),
    (&["lost_v1", "lost_v2"], "The share of its steps that the first and the second condition lost to early ends."),
    (&["survivors_bound"], "Whether early ends make the result only a lower or an upper bound, or leave its direction unknown."),
    (&["unpaired"], "The seeds that lack a value on one side."),
    (&["undecided"], "The seeds in which censoring hides which side is higher."),
    (&["coefficient", "exponent"], "Those of the fitted law y = coefficient · x^exponent."),
    (&["exponent_ci_low", "exponent_ci_high"], "The ends of the exponent's 95% interval."),
    (&["r2"], "The share of the variance of the logs that the fit explains."),
    (&["points", "left_out", "clamped"], "The points that the fit uses, those that it cannot use, and those of them that are only upper bounds."),
    (&["pearson", "spearman"], "The correlation of the values, and that of their ranks."),
    (&["not_ok", "missing"], "The rows whose status is not `ok`, and those that are `ok` but have no value."),
    (&["censored"], "The rows whose value is only a bound."),
    (&["cut_short"], "The rows in which many episodes ended early."),
    (&["shared_model"], "Whether seeds share a model, so that their spread leaves out the variation of training."),
    (&["verdict"], "`SUPPORTED` if every row keeps the gate's limit, and `NEAR_MISS` if every row keeps its wider `near_miss` limit."),
    (&["value", "margin"], "A gate's `field` in the row that comes off worst, and how far inside the limit that lies."),
    (&["post_hoc"], "Whether the gate or its cells changed after there were results."),
];

/// Text cut at its backticks, so that every other piece is a name.
#[derive(Serialize)]
pub(super) struct Prose(Vec<String>);

impl Prose {
    pub fn new(text: &str) -> Self {
        Self(text.split_terminator('`').map(str::to_owned).collect())
    }
}

#[derive(Serialize)]
pub(super) struct Term {
    name: String,
    unit: String,
    meaning: Prose,
}

/// What may be names in `text`.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The columns among `used` that the table explains, each followed by those that its explanation names.
pub(super) fn columns<'a>(about: &'a About, used: &[&'a str], is_explained: impl Fn(&str) -> bool) -> Vec<Term> {
    let mut terms: Vec<Term> = Vec::new();
    let mut pending: Vec<&str> = used.iter().rev().copied().collect();
    while let Some(name) = pending.pop() {
        let is_new = !is_explained(name) && terms.iter().all(|term| term.name != name);
        if let Some(meaning) = about.meanings.get(name).filter(|_| is_new) {
            pending.extend(meaning.split('`').skip(1).step_by(2).collect::<Vec<_>>().into_iter().rev());
            let unit = about.units.get(name).cloned().unwrap_or_default();
            terms.push(Term { name: name.to_owned(), unit, meaning: Prose::new(meaning) });
        }
    }
    terms
}

/// The fields among `used`.
pub(super) fn fields(used: &BTreeSet<&str>) -> Vec<Term> {
    let term = |(names, meaning): &(&[&str], &str)| {
        let is_used = names.iter().any(|name| used.contains(name));
        is_used.then(|| Term { name: names.join(", "), unit: String::new(), meaning: Prose::new(meaning) })
    };
    FIELDS.iter().filter_map(term).collect()
}
