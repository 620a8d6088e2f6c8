//! The same weights, folds and choice of threshold on any grouped table of numeric features.

use std::ops::AddAssign;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch};
use rayon::prelude::*;
use serde_json::json;
use wmsweep_analysis::Table;
use wmsweep_analysis::wording::list;

use crate::error::{in_order, refuse};
use crate::fit::{Rows, Scoring};
use crate::forbidden::Forbidden;
use crate::input::{columns, open_table};
use crate::stages::PAGE;
use crate::store::{self, Bundle, Content};
use crate::verdict::{Decision, Gate, Judged, judge};
use crate::{Result, Summary, report};

const FILES: [&str; 4] = ["predictions.parquet", "fold_models.json", PAGE, "verdict.json"];

/// A step of Newton's method takes the square of this in time and memory.
const MOST_FEATURES: usize = 1000;

/// A table to cross-fit, and its two gates.
#[derive(Clone, Debug, clap::Args)]
pub struct GroupedTable {
    /// A Parquet or CSV file
    pub table: PathBuf,
    /// The column whose values are held out one at a time
    #[arg(long, value_name = "COLUMN")]
    pub group: String,
    /// The column that says which rows to keep: 1 or 0, true or false, yes or no
    #[arg(long, value_name = "COLUMN")]
    pub label: String,
    /// The columns to learn from [default: every other numeric column but ids]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub features: Option<Vec<String>>,
    /// The least share of rows labelled 1 that must be kept
    #[arg(long, value_name = "SHARE", default_value_t = 0.9)]
    pub kept_at_least: f64,
    /// The least share of rows labelled 0 that must be dropped
    #[arg(long, value_name = "SHARE", default_value_t = 0.3)]
    pub dropped_at_least: f64,
}

/// Rows, by their label and then by whether they were kept.
#[derive(Clone, Default)]
struct Confusion([[u64; 2]; 2]);

impl AddAssign<&Confusion> for Confusion {
    fn add_assign(&mut self, other: &Self) {
        self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()).for_each(|(sum, count)| *sum += count);
    }
}

impl Confusion {
    fn shares(&self) -> Vec<f64> {
        [1, 0].map(|label| self.0[label][label] as f64 / self.0[label].iter().sum::<u64>() as f64).into()
    }
}

struct ByRow<'a>(&'a Rows);

impl Scoring for ByRow<'_> {
    type ArmCounts = Confusion;

    const TIE_BREAKS: &'static [usize] = &[];

    fn tally(&self, group: usize, levels: &[u8], candidates: usize) -> Vec<Confusion> {
        let mut at_most = vec![[0; 2]; candidates + 1];
        for (&level, &label) in levels.iter().zip(&self.0.labels[self.0.groups[group].1.clone()]) {
            at_most[usize::from(level)][usize::from(label)] += 1;
        }
        (1..=candidates).for_each(|level| at_most[level] = [0, 1].map(|y| at_most[level][y] + at_most[level - 1][y]));
        let confusion =
            |dropped: &[u64; 2]| Confusion([0, 1].map(|y| [dropped[y], at_most[candidates][y] - dropped[y]]));
        at_most[..candidates].iter().map(confusion).collect()
    }

    /// Both labels occur in three groups, so no denominator is zero.
    fn values(tally: &Confusion) -> std::result::Result<Vec<f64>, &'static str> {
        Ok(tally.shares())
    }
}

fn labels(table: &Table, name: &str) -> Result<Vec<bool>> {
    let column = columns::labels(table, name)?;
    let meaning = |level: &String| match level.to_lowercase().as_str() {
        "1" | "true" | "yes" | "y" => Ok(true),
        "0" | "false" | "no" | "n" => Ok(false),
        _ => refuse!("the label `{name}` holds `{level}`; write 1 for rows to keep and 0 for the rest"),
    };
    let meanings = column.levels().iter().flatten().map(meaning).collect::<Result<Vec<bool>>>()?;
    Ok(column.codes().iter().map(|&code| meanings[code as usize]).collect())
}

impl GroupedTable {
    /// The features' names, and notes on the columns that were left out.
    fn choose_features<'a>(&self, table: &'a Table, taken: [&str; 2]) -> Result<(Vec<&'a str>, Vec<String>)> {
        let mut names = Vec::new();
        let mut notes = Vec::new();
        for name in self.features.iter().flatten() {
            names.push(table.resolve(name)?);
        }
        for name in table.names().filter(|name| self.features.is_none() && !taken.contains(name)) {
            // A column with a slip among its numbers stays in, and is refused for it.
            let has_number = || {
                Ok::<_, crate::Error>(
                    table.labels(name)?.levels().iter().flatten().any(|level| level.parse::<f64>().is_ok()),
                )
            };
            if Forbidden::of(name) == Some(Forbidden::Identity) {
                notes.push(format!("`{name}` is left out of the features, since it identifies rows."));
            } else if table.numbers(name).is_err() && !has_number()? {
                notes.push(format!("`{name}` is left out of the features, since it holds text."));
            } else {
                names.push(name);
            }
        }
        for (at, name) in names.iter().enumerate() {
            if taken.contains(name) {
                refuse!("`{name}` is forbidden as a feature, since it is the group or the label");
            } else if let Some(why) = Forbidden::of(name) {
                refuse!("{}; list the others with --features, or rename it if the name misleads", why.message(name));
            } else if names[..at].contains(name) {
                refuse!("`{name}` is listed twice in --features");
            }
        }
        if !(1..=MOST_FEATURES).contains(&names.len()) {
            refuse!("it has {} numeric features, and a fit takes 1 to {MOST_FEATURES}; see --features", names.len());
        }
        Ok((names, notes))
    }

    /// Cross-fits the table and stores the results in `out`.
    pub fn run(&self, out: &Path) -> Result<Summary> {
        let gates =
            [Gate::at_least("kept", self.kept_at_least, &[]), Gate::at_least("dropped", self.dropped_at_least, &[])];
        gates.iter().try_for_each(Gate::check)?;
        if self.kept_at_least.max(self.dropped_at_least) > 1.0 {
            refuse!("--kept-at-least and --dropped-at-least are shares, so at most 1");
        }
        store::check_free(out, &FILES)?;
        let bundle = self.compute(&gates).map_err(|error| error.within(self.table.display()));
        let (bundle, mut summary) = store::recording(out, bundle)?;
        summary.record["report"] = json!(out.join(PAGE).to_string_lossy());
        store::publish(out, &[&bundle]).map(|()| summary)
    }

    fn compute(&self, gates: &[Gate]) -> Result<(Bundle, Summary)> {
        let (table, hash) = open_table(&self.table)?;
        let group = table.resolve(&self.group)?;
        let label = table.resolve(&self.label)?;
        let groups = columns::groups(&table, group)?;
        let labels = labels(&table, label)?;
        let (names, notes) = self.choose_features(&table, [group, label])?;
        if let Some(name) = table.find("id").filter(|&name| name != group) {
            check_ids(&table, name)?;
        }

        let mut order: Vec<usize> = (0..table.rows()).collect();
        order.sort_by_key(|&row| groups.codes()[row]);
        let start = |code: usize| order.partition_point(|&row| (groups.codes()[row] as usize) < code);
        let rows = Rows {
            names: names.iter().map(|&name| name.into()).collect(),
            columns: in_order(names.par_iter().map(|name| {
                let values = columns::finite(&table, name)?;
                let copies = labels.iter().any(|&label| label != labels[0])
                    && values.iter().zip(&labels).all(|(&x, &y)| (x == values[0]) == (y == labels[0]))
                    && values.iter().filter(|&&x| x != values[0]).is_sorted_by(|a, b| a == b);
                if copies {
                    refuse!("`{name}` is forbidden as a feature, since it is a copy of the label; see --features");
                }
                Ok(order.iter().map(|&row| values[row]).collect())
            }))?,
            labels: order.iter().map(|&row| labels[row]).collect(),
            groups: groups
                .levels()
                .into_iter()
                .flatten()
                .zip(0..)
                .map(|(name, at)| (name, start(at)..start(at + 1)))
                .collect(),
        };
        let scoring = ByRow(&rows);
        let mut sorted = vec![0; order.len()];
        let fit = rows.cross_fit(&scoring, gates)?;
        let judged = judge(gates, &scoring.pooled(&rows, &fit.keep)?);
        let verdict = if judged.iter().all(Judged::passes) { Decision::Supported } else { Decision::Stop };

        order.iter().enumerate().for_each(|(at, &row)| sorted[row] = at);
        let own = |name: &str, instead: &str| {
            if ["p", "threshold", "keep"].contains(&name) { instead } else { name }.to_owned()
        };
        let predictions = RecordBatch::try_from_iter([
            (own(group, "group"), groups.array()?),
            (own(label, "label"), Arc::new(Int64Array::from_iter_values(labels.iter().map(|&y| y.into()))) as ArrayRef),
            ("p".into(), Arc::new(Float64Array::from_iter_values(sorted.iter().map(|&at| fit.p[at])))),
            ("threshold".into(), Arc::new(Float64Array::from_iter_values(sorted.iter().map(|&at| fit.threshold(at))))),
            ("keep".into(), Arc::new(BooleanArray::from(sorted.iter().map(|&at| fit.keep[at]).collect::<Vec<_>>()))),
        ]);
        let by_group: Vec<Vec<f64>> = scoring.by_group(&rows, &fit.keep).iter().map(Confusion::shares).collect();
        let folds = report::Folds { rows: &rows, fit: &fit, gates: &judged, by_group: &by_group };
        let name = self.table.file_name().unwrap_or_default().to_string_lossy();
        let files = vec![
            (FILES[0], Content::Table(predictions.map_err(wmsweep_analysis::Error::from)?)),
            (FILES[1], Content::Json(fit.record(&rows, gates))),
            (FILES[2], Content::Page(report::table(&name, &folds, verdict, &notes)?)),
        ];
        let record = json!({
            "verdict": verdict.word(), "gates": judged, "table_sha256": hash, "group": group, "label": label,
            "features": names, "rows": order.len(), "coefficients": fit.stability(&rows), "notes": notes,
        });
        let mut summary = Summary::of(verdict, &judged)?;
        summary.record["features"] = list(&names).into();
        summary.gates.iter_mut().for_each(|gates| gates.notes.clone_from(&notes));
        Ok((Bundle { record: FILES[3], summary: record, files }, summary))
    }
}

/// Nearly unique ids name rows, and a row that is listed in two groups would leak from one fold into another.
fn check_ids(table: &Table, name: &str) -> Result<()> {
    let ids = table.labels(name)?;
    let mut first = vec![None; ids.levels().len()];
    let name_rows = 10 * first.len() > 9 * table.rows();
    for (row, &code) in ids.codes().iter().enumerate().filter(|_| name_rows) {
        if let Some((earlier, id)) = first[code as usize].replace(row).zip(ids.text(row)) {
            refuse!("rows {} and {} have the duplicate id `{id}`; remove one", earlier + 1, row + 1);
        }
    }
    Ok(())
}
