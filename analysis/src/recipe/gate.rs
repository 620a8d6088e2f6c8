//! Gates: a claim as an analysis, a field and a limit, judged in each row of the analysis's output.

use std::sync::Arc;

use serde_json::Value as Json;

use super::keys::{self, Keys, Parsed, from_keys};
use super::target::Target;
use super::{Input, Limit, Results, Verdict, censoring};
use crate::conventions::Role;
use crate::error::refuse;
use crate::sample::{Held, Selection};
use crate::table::{Key, split_record};
use crate::wording::{list, suggest};
use crate::{Analysis, Error, Result, Table};

#[derive(Clone, Debug, clap::Args)]
struct GateKeys {
    #[arg(long)]
    name: String,
    #[arg(long)]
    field: String,
    /// The parameters for each of whose values the claim is judged on its own
    #[arg(long, value_delimiter = ',')]
    each: Vec<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    input: Input,
}

/// A claim: `field` must keep its limits in every row of the analysis's output.
#[derive(Clone, Debug)]
pub struct Gate {
    keys: Keys,
    own: GateKeys,
    pub(super) command: &'static str,
    analysis: Arc<dyn Analysis>,
}
from_keys!(Gate, "gate");

/// A gate at one value of its `each`.
pub(super) struct Case {
    /// That value, as conditions.
    pub at: Vec<String>,
    pub rows: Vec<JudgedRow>,
    pub notes: Vec<String>,
}

/// One row of an analysis's output, judged.
#[derive(Clone)]
pub(super) struct JudgedRow {
    /// Its parameters, as conditions.
    pub at: Vec<String>,
    pub outcome: Verdict,
    pub value: f64,
    pub interval: [f64; 2],
    pub expected: f64,
    pub limit: Limit,
    /// Why it cannot be judged.
    pub obstacle: Option<String>,
}

/// `keys` in a row, as people write conditions.
fn conditions(keys: &[Key], row: u32) -> Vec<String> {
    keys.iter().map(|key| format!("{}={}", key.name, key.label(row))).collect()
}

/// The rows whose first keys have the values that `named` lists.
fn rows_named(named: &str, keys: &[Key], rows: usize) -> Result<Vec<usize>> {
    let values = split_record(named);
    let names = list(keys.iter().map(|key| &key.name));
    if values.len() > keys.len() {
        let names = if keys.is_empty() { "nothing" } else { &names };
        refuse!("`expected` names the row `{named}`, but the rows differ in {names}; say with `by` what names a row");
    }
    let codes: Vec<u32> = keys.iter().zip(values).map(|(key, value)| key.find(&value)).collect::<Result<_>>()?;
    let matches = |&row: &usize| keys.iter().zip(&codes).all(|(key, &code)| key.codes[row] == code);
    match (0..rows).filter(matches).collect::<Vec<_>>() {
        rows if rows.is_empty() => refuse!("no row has `{named}` for {names}"),
        rows => Ok(rows),
    }
}

impl Gate {
    fn parse(keys: Keys) -> Parsed<Self> {
        let mut flags = keys.clone();
        let says = |key: &str, word: &str| keys.get(key).and_then(Json::as_str).is_some_and(|it| it.starts_with(word));
        if says("analysis", "stats") && says("field", "median") {
            flags.insert("median_interval".to_owned(), true.into());
        }
        let (own, command, analysis): (GateKeys, _, _) = keys::parse_analysis(&flags)?;
        own.target.check()?;
        Ok(Self { keys, own, command, analysis })
    }

    /// The claim, in the grid's words.
    pub fn name(&self) -> &str {
        &self.own.name
    }

    pub(super) fn field(&self) -> &str {
        &self.own.field
    }

    fn table(&self, results: &Results) -> Result<Table> {
        results.read(&self.own.input, self.analysis.scope().unit.as_deref())
    }

    /// Tries the gate on results that have no rows yet.
    pub(super) fn check(&self, results: &Results) -> Result<()> {
        let table = self.table(results)?;
        table.factors(&self.own.each)?;
        self.output(&table).map(drop)
    }

    /// The gate at each value of its `each`. What cannot be computed is a row that is not evaluable.
    pub(super) fn cases(&self, results: &Results) -> Vec<Case> {
        let failed = |at, cause: Error| Case { at, rows: vec![self.unjudged(f64::NAN, &cause)], notes: Vec::new() };
        let cases = || {
            let table = self.table(results)?;
            if table.rows() == 0 {
                refuse!("its table has no rows");
            }
            let each = table.factors(&self.own.each)?;
            let case = |row: u32| match self.narrowed(&each, row).judge(&table) {
                Ok((rows, notes)) => Case { at: conditions(&each, row), rows, notes },
                Err(cause) => failed(conditions(&each, row), cause),
            };
            let firsts = Selection::lenient(&table, self.analysis.scope())?.group(&each, &[]).first;
            Ok(firsts.into_iter().map(case).collect())
        };
        cases().unwrap_or_else(|cause| vec![failed(Vec::new(), cause)])
    }

    /// The same gate on the rows that also have the values of `keys` in `row`.
    fn narrowed(&self, keys: &[Key], row: u32) -> Self {
        let mut scope = self.analysis.scope().clone();
        scope.held.extend(keys.iter().map(|key| Held::at(key, [key.codes[row as usize]])));
        Self { analysis: self.analysis.with_scope(scope).into(), ..self.clone() }
    }

    fn output(&self, table: &Table) -> Result<(Table, Vec<String>)> {
        let answer = self.analysis.run(table)?;
        let mut output = answer.to_table()?;
        // A gate may name the pick of `best` by its parameter's alias.
        let aliases = table.roles.roles.iter().filter(|(_, role)| matches!(role, Role::Alias(_)));
        output.roles.roles.extend(aliases.cloned());
        if output.find(self.field()).is_none() {
            refuse!("{} has no field `{}`; {}", self.command, self.field(), suggest(self.field(), output.names()));
        }
        Ok((output, answer.notes))
    }

    fn unjudged(&self, expected: f64, cause: &Error) -> JudgedRow {
        JudgedRow {
            at: Vec::new(),
            outcome: Verdict::NotEvaluable,
            value: f64::NAN,
            interval: [f64::NAN; 2],
            expected,
            limit: self.own.target.limit(expected),
            obstacle: Some(cause.to_string()),
        }
    }

    fn judge(&self, table: &Table) -> Result<(Vec<JudgedRow>, Vec<String>)> {
        let (output, notes) = self.output(table)?;
        let field = output.resolve(self.field())?;
        let column = |name: &str| output.find(name).map(|name| output.numbers(name)).transpose();
        let values = output.numbers(field)?;
        let prefix = match field {
            "mean" => String::new(),
            "median_ratio" => "ratio_".to_owned(),
            _ => format!("{field}_"),
        };
        let interval = [column(&format!("{prefix}ci_low"))?, column(&format!("{prefix}ci_high"))?];
        let ranges = censoring::ranges(self.command, &output, field)?;
        let of_all_episodes = censoring::with_survivors(&output, field, ranges.clone())?;
        let withheld = column("withheld")?;
        let keys =
            output.factors(&output.names().take_while(|name| !["n", "mean"].contains(name)).collect::<Vec<_>>())?;

        let judge = |row: usize, expected: f64| {
            let value = values[row];
            let limit = self.own.target.limit(expected);
            let is_withheld = withheld.as_ref().is_some_and(|seeds| seeds[row] > 0.0) && !censoring::is_count(field);
            let outcome = limit.judge_range(of_all_episodes[row]).filter(|_| !value.is_nan() && !is_withheld);
            let obstacle = outcome.is_none().then(|| match limit.judge_range(ranges[row]) {
                _ if value.is_nan() && !is_withheld => "is null",
                None if !is_withheld => "rests on censored values",
                _ => "rests on the survivors alone",
            });
            JudgedRow {
                at: conditions(&keys, row as u32),
                outcome: outcome.unwrap_or(Verdict::NotEvaluable),
                value,
                interval: interval.each_ref().map(|end| end.as_ref().map_or(f64::NAN, |end| end[row])),
                expected,
                limit,
                obstacle: obstacle.map(|obstacle| format!("{field} {obstacle}")),
            }
        };
        let every = |expected| (0..output.rows()).map(|row| judge(row, expected)).collect::<Vec<_>>();
        let rows = self.own.target.expected.iter().flat_map(|expected| {
            match expected.row.as_ref().map(|named| rows_named(named, &keys, output.rows())) {
                None => every(expected.value),
                Some(Ok(rows)) => rows.into_iter().map(|row| judge(row, expected.value)).collect(),
                Some(Err(cause)) => vec![self.unjudged(expected.value, &cause)],
            }
        });
        Ok((if self.own.target.expected.is_empty() { every(f64::NAN) } else { rows.collect() }, notes))
    }
}
