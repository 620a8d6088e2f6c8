//! The report: the verdict, the gates with their margins, the folds, and some frames before and after.

mod picture;

use serde_json::{Value as Json, json};
use wmsweep_analysis::Report;
use wmsweep_analysis::folds::{Spread, about_zero, curve};
use wmsweep_analysis::output::{Builder, Readable};
use wmsweep_analysis::wording::{count, rounded};

use crate::fit::{CrossFit, Rows, THRESHOLDS};
use crate::stages::{Benchmark, Evaluation, Prepared};
use crate::verdict::{self, Decision, Judged};
use crate::{Config, Result};

const TEMPLATE: &str = include_str!("report.html");

/// What every report shows.
pub struct Folds<'a> {
    pub rows: &'a Rows,
    pub fit: &'a CrossFit,
    pub gates: &'a [Judged],
    /// The gates' values in each group alone.
    pub by_group: &'a [Vec<f64>],
}

fn readable(table: &arrow::array::RecordBatch) -> Result<Json> {
    Ok(json!(Readable::new(table).map_err(wmsweep_analysis::Error::from)?))
}

/// A row for each gate, and a column for each set of decisions.
fn side_by_side(columns: &[(&str, &[Judged])]) -> Result<Json> {
    let gates: Vec<usize> = (0..columns[0].1.len()).collect();
    let mut table = Builder::new(&gates);
    table.text("gate", |&at| Some(columns[0].1[at].gate.name.into()));
    table.text("limit", |&at| Some(columns[0].1[at].gate.limit.to_string()));
    for (name, judged) in columns {
        table.text(name, |&at| {
            Some(format!("{} {}", if judged[at].passes() { "✓" } else { "✗" }, rounded(judged[at].value, 3)))
        });
    }
    readable(&table.finish()?)
}

impl Folds<'_> {
    fn content(&self, title: &str, verdict: Decision, engineering: &[Judged]) -> Result<Json> {
        let Self { rows, fit, gates, by_group } = self;
        let margin = |(at, judged): (usize, &Judged)| Spread {
            label: format!("gate {}", at + 1),
            value: judged.margin.clamp(-1.0, 1.0),
            dots: by_group
                .iter()
                .map(|values| judged.gate.margin(values[at]).clamp(-1.0, 1.0))
                .filter(|x| x.is_finite())
                .collect(),
            figures: [rounded(judged.value, 3), judged.gate.limit.to_string()],
        };
        let least = |at: usize| {
            (
                fit.folds[0].candidates[at].threshold,
                fit.folds.iter().map(|fold| fold.candidates[at].least_margin).collect(),
            )
        };
        let margins = gates.iter().enumerate().map(margin).collect();
        let figures = [
            about_zero("Margins at the gates", "margin, as a share of the limit", ["value", "limit"], margins),
            curve("The choice of threshold", ["threshold", "least inner margin"], (0..THRESHOLDS).map(least).collect()),
        ];

        let groups: Vec<usize> = (0..rows.groups.len()).collect();
        let mut folds = Builder::new(&groups);
        folds.text("held out", |&at| Some(rows.groups[at].0.clone())).count("rows", |&at| rows.groups[at].1.len());
        folds.count("to keep", |&at| rows.groups[at].1.clone().filter(|&row| rows.labels[row]).count());
        folds.count("rows kept", |&at| rows.groups[at].1.clone().filter(|&row| fit.keep[row]).count());
        folds.float("threshold", |&at| fit.folds[at].choice().threshold);
        folds.float("inner margin", |&at| fit.folds[at].choice().least_margin);
        for (index, judged) in gates.iter().enumerate().take(2) {
            folds.float(judged.gate.name, |&at| by_group[at][index]);
        }
        let stability = fit.stability(rows);
        let mut coefficients = Builder::new(stability.as_array().map_or(&[][..], Vec::as_slice));
        coefficients.text("feature", |row| row["feature"].as_str().map(Into::into));
        for key in ["mean", "least", "greatest", "positive", "negative"] {
            coefficients.float(key, |row| row[key].as_f64().unwrap_or(f64::NAN));
        }
        let mut all = readable(&verdict::table(&[gates, engineering].concat())?.table)?;
        for (at, row) in all["rows"].as_array_mut().into_iter().flatten().take(gates.len()).enumerate() {
            row[0] = format!("{}. {}", at + 1, gates[at].gate.name).into();
        }
        Ok(json!({
            "title": title, "verdict": verdict.word(), "meaning": verdict.meaning(), "figures": figures, "gates": all,
            "size": format!("{} in {}", count(rows.labels.len(), "row"), count(rows.groups.len(), "group")),
            "folds": readable(&folds.finish()?)?, "coefficients": readable(&coefficients.finish()?)?,
        }))
    }
}

pub fn table(name: &str, folds: &Folds, verdict: Decision, notes: &[String]) -> Result<String> {
    let mut content = folds.content(name, verdict, &[])?;
    content["notes"] = json!(notes);
    Ok(Report::render(name, TEMPLATE, &content))
}

pub fn scenes(prepared: &Prepared, evaluation: &Evaluation, benchmark: &Benchmark, config: &Config) -> Result<String> {
    let title = if config.synthetic { "Component validator, on synthetic scenes" } else { "Component validator" };
    let Evaluation { fit, arms, group_values, ablations, tagged } = evaluation;
    let folds = Folds { rows: &prepared.rows, fit, gates: evaluation.gates(), by_group: group_values };
    let mut content = folds.content(title, benchmark.verdict, &benchmark.gates)?;
    let components = count(fit.p.len(), "component");
    let frames = count(prepared.data.frames.len(), "frame");
    content["size"] = format!("{components} in {frames} of {}", count(fit.folds.len(), "group")).into();
    let tags = format!(
        "Stable, confident components hold {:.0}% of the area of the false components kept, in {}; a near miss needs \
         {:.0}% in {}.",
        100.0 * tagged.tagged_share,
        count(tagged.tagged_groups, "group"),
        100.0 * config.near_miss.tagged_share,
        config.near_miss.tagged_groups
    );
    content["notes"] = [tags].into_iter().chain(prepared.data.note()).collect();
    content["arms"] = side_by_side(&arms.iter().map(|arm| (arm.name, &arm.gates[..])).collect::<Vec<_>>())?;
    content["ablations"] =
        side_by_side(&ablations.iter().map(|(block, gates)| (*block, &gates[..])).collect::<Vec<_>>())?;
    content["pictures"] = picture::examples(prepared, fit);
    content["legend"] = picture::legend();
    Ok(Report::render(title, TEMPLATE, &content))
}
