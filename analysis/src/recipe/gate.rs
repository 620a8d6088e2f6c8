//! Gates: a claim as an analysis, a field and a limit, and its verdict.

use std::sync::Arc;

use super::keys::{self, Keys, Parsed, from_keys};
use super::{Input, Limit, Outcome, Results};
use crate::error::refuse;
use crate::output::{Builder, Output};
use crate::wording::{count, list, suggest};
use crate::{About, Analysis, Result, Table};

#[derive(Clone, Debug, clap::Args)]
struct GateKeys {
    #[arg(long)]
    name: String,
    #[arg(long)]
    field: String,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    input: Input,
}

/// A claim: `field` must keep its limits in every row of the analysis's output.
#[derive(Clone, Debug)]
pub struct Gate {
    keys: Keys,
    own: GateKeys,
    command: &'static str,
    analysis: Arc<dyn Analysis>,
}
from_keys!(Gate, "gate");

struct Verdict {
    outcome: Outcome,
    /// The field in the row that comes off worst, and how far inside the limits it is.
    value: f64,
    margin: f64,
    rows: usize,
    cause: Option<String>,
    notes: Vec<String>,
}

/// The gated field in each row of an analysis's output.
pub(super) struct Values {
    values: Arc<Vec<f64>>,
    /// Whether censoring makes a row's value a lower bound, or of unknown use.
    censored: Option<Arc<Vec<f64>>>,
    /// The parameters of each row.
    labels: Vec<String>,
    notes: Vec<String>,
}

impl Gate {
    fn parse(keys: Keys) -> Parsed<Self> {
        let (own, command, analysis): (GateKeys, _, _) = keys::parse_analysis(&keys)?;
        own.limit.check()?;
        Ok(Self { keys, own, command, analysis })
    }

    /// The claim, in the grid's words.
    pub fn name(&self) -> &str {
        &self.own.name
    }

    pub(super) fn values(&self, results: &Results) -> Result<Values> {
        let Output { table: batch, notes } =
            self.analysis.run(&results.read(&self.own.input, self.analysis.scope().unit.as_deref())?)?;
        let output = Table::from_batch(&batch, About::default())?;
        if output.find(&self.own.field).is_none() {
            refuse!("{} has no field `{}`; {}", self.command, self.own.field, suggest(&self.own.field, output.names()));
        }
        let bound = ["mean_is_lower_bound", "never_exceeded"].into_iter().find(|flag| output.find(flag).is_some());
        let allows_for_it =
            ["n", "km_median", "censored", "not_ok", "missing", "cut_short"].contains(&self.own.field.as_str());
        let keys =
            output.factors(&output.names().take_while(|name| !["n", "mean"].contains(name)).collect::<Vec<_>>())?;
        let label = |row| list(keys.iter().map(|key| format!("{}={}", key.name, key.label(row as u32))));
        Ok(Values {
            values: output.numbers(&self.own.field)?,
            censored: bound
                .filter(|flag| !allows_for_it && *flag != self.own.field)
                .map(|flag| output.numbers(flag))
                .transpose()?,
            labels: (0..output.rows()).map(label).collect(),
            notes,
        })
    }

    /// One row's outcome and margin, and the reason if it cannot be judged.
    fn judge_row(&self, value: f64, censored: bool) -> (Outcome, f64, Option<&'static str>) {
        let limit = &self.own.limit;
        let ([low, high], margin) = (limit.ends(), limit.margin(value));
        // A lower bound that clears a lower limit, or breaks an upper one, settles the matter.
        let rises =
            self.command == "best" || ["mean", "median", "iqm", "min", "max"].contains(&self.own.field.as_str());
        let settled = rises && if high.is_finite() { value > high } else { value >= low };
        match margin {
            _ if value.is_nan() => (Outcome::NotEvaluable, margin, Some("is null")),
            _ if censored && !settled => (Outcome::NotEvaluable, margin, Some("rests on censored values")),
            _ => (limit.judge(value), margin, None),
        }
    }

    fn judge(&self, results: &Results) -> Verdict {
        let mut verdict = Verdict {
            outcome: Outcome::NotEvaluable,
            value: f64::NAN,
            margin: f64::NAN,
            rows: 0,
            cause: None,
            notes: Vec::new(),
        };
        let Values { values, censored, labels, notes } = match self.values(results) {
            Ok(values) => values,
            Err(cause) => return Verdict { cause: Some(cause.to_string()), ..verdict },
        };
        let judged = (0..values.len())
            .map(|row| (row, self.judge_row(values[row], censored.as_ref().is_some_and(|c| c[row] > 0.0))));
        let failing = judged.clone().filter(|(_, (outcome, ..))| *outcome != Outcome::Supported).count();
        let worst = judged.reduce(|a, b| if (b.1.0, -b.1.1) > (a.1.0, -a.1.1) { b } else { a });
        if let Some((row, (outcome, margin, obstacle))) = worst {
            let place = if labels[row].is_empty() { String::new() } else { format!(" at {}", labels[row]) };
            let cause = match obstacle {
                Some(obstacle) => Some(format!("{} {obstacle}{place}", self.own.field)),
                None if failing > 0 && values.len() > 1 => {
                    Some(format!("{failing} of {} fail, the worst{place}", count(values.len(), "row")))
                }
                None => None,
            };
            verdict = Verdict { outcome, value: values[row], margin, rows: values.len(), cause, notes };
        }
        verdict
    }
}

/// The verdict on every gate of every run, one row each. A gate that cannot be computed is `NOT_EVALUABLE`, with the
/// cause; the notes of each gate's analysis are passed on.
pub fn verdicts(runs: &[Results]) -> Result<Output> {
    let gates =
        runs.iter().flat_map(|run| run.recipe.gate.iter().enumerate().map(move |(index, gate)| (run, gate, index)));
    let rows: Vec<_> = gates
        .map(|(run, gate, index)| (&run.name, gate, run.post_hoc.get(index) == Some(&true), gate.judge(run)))
        .collect();
    let mut builder = Builder::new(&rows);
    builder.text("run", |(run, ..)| Some(run.to_string()));
    if runs.len() == 1 {
        builder.for_scripts();
    }
    builder.text("name", |(_, gate, ..)| Some(gate.name().to_owned()));
    builder.text("verdict", |(.., verdict)| Some(verdict.outcome.word().to_owned()));
    builder.text("analysis", |(_, gate, ..)| Some(gate.command.to_owned())).for_scripts();
    builder.text("field", |(_, gate, ..)| Some(gate.own.field.clone()));
    builder.float("value", |(.., verdict)| verdict.value);
    builder.text("limit", |(_, gate, ..)| Some(gate.own.limit.to_string()));
    builder.float("margin", |(.., verdict)| verdict.margin);
    builder.count("rows", |(.., verdict)| verdict.rows).for_scripts();
    builder.flag("post_hoc", |&(_, _, post_hoc, _)| post_hoc).if_any();
    builder.text("cause", |(.., verdict)| verdict.cause.clone()).if_any();

    let mut notes = Vec::new();
    for (_, gate, post_hoc, verdict) in &rows {
        let late = post_hoc.then_some("Post hoc: it was added or changed after results existed.");
        notes.extend(
            late.into_iter()
                .chain(verdict.notes.iter().map(String::as_str))
                .map(|note| format!("\"{}\": {note}", gate.name())),
        );
    }
    for name in runs.iter().flat_map(|run| &run.withdrawn) {
        notes.push(format!("The gate \"{name}\" was registered, and removed after results existed."));
    }
    if rows.is_empty() {
        notes.push("There are no gates. A grid registers a claim with [[gate]].".to_owned());
    }
    Ok(Output { table: builder.finish()?, notes })
}
