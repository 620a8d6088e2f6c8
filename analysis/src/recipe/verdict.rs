//! The verdicts on the gates of some runs, as a table.

use rayon::prelude::*;

use super::gate::{Case, JudgedRow};
use super::{Gate, PostHoc, Results, Verdict};
use crate::Result;
use crate::output::{Builder, Output};
use crate::wording::{count, list};

/// Every gate of some runs, judged. One that cannot be computed is `NOT_EVALUABLE`, with the cause.
pub struct Verdicts<'a> {
    runs: &'a [Results],
    verdicts: Vec<JudgedGate<'a>>,
}

struct JudgedGate<'a> {
    run: &'a str,
    gate: &'a Gate,
    post_hoc: Option<&'a PostHoc>,
    case: Case,
}

/// One line of the table.
struct VerdictRow<'a> {
    verdict: &'a JudgedGate<'a>,
    row: &'a JudgedRow,
    at: String,
    /// How many rows it stands for.
    rows: usize,
    cause: Option<String>,
}

impl JudgedGate<'_> {
    /// The row that comes off worst, which speaks for all.
    fn worst(&self) -> Option<VerdictRow<'_>> {
        let Case { at, rows, .. } = &self.case;
        // Rows may have limits of very different widths.
        let badness = |row: &JudgedRow| (row.outcome, -row.limit.margin(row.value) / row.limit.width().unwrap_or(1.0));
        let row = rows.iter().reduce(|a, b| if badness(b) > badness(a) { b } else { a })?;
        let place = if row.at.is_empty() { String::new() } else { format!(" at {}", list(&row.at)) };
        let cause = match (&row.obstacle, rows.iter().filter(|row| row.outcome != Verdict::Supported).count()) {
            (Some(obstacle), _) => Some(format!("{obstacle}{place}")),
            (None, failing @ 1..) if rows.len() > 1 => {
                Some(format!("{failing} of {} fail, the worst{place}", count(rows.len(), "row")))
            }
            _ => None,
        };
        Some(VerdictRow { verdict: self, row, at: list(at), rows: rows.len(), cause })
    }

    fn lines(&self) -> impl Iterator<Item = VerdictRow<'_>> {
        self.case.rows.iter().map(|row| {
            let at = list(self.case.at.iter().chain(&row.at));
            VerdictRow { verdict: self, row, at, rows: 1, cause: row.obstacle.clone() }
        })
    }
}

impl<'a> Verdicts<'a> {
    /// Judges the gates.
    pub fn new(runs: &'a [Results]) -> Self {
        let gates: Vec<_> = runs.iter().flat_map(|run| (0..run.recipe.gate.len()).map(move |at| (run, at))).collect();
        let judge = |&(run, index): &(&'a Results, usize)| {
            let gate = &run.recipe.gate[index];
            let post_hoc = run.post_hoc.get(index).and_then(Option::as_ref);
            gate.cases(run).into_iter().map(move |case| JudgedGate { run: &run.name, gate, post_hoc, case })
        };
        Self { runs, verdicts: gates.par_iter().flat_map_iter(judge).collect() }
    }

    /// A line for each gate and each value of its `each`.
    pub fn by_gate(&self) -> Result<Output> {
        self.table(&self.verdicts.iter().filter_map(JudgedGate::worst).collect::<Vec<_>>())
    }

    /// A line for each row that a gate judges.
    pub fn by_row(&self) -> Result<Output> {
        self.table(&self.verdicts.iter().flat_map(JudgedGate::lines).collect::<Vec<_>>())
    }

    /// How many lines of [`Self::by_gate`] have this outcome.
    pub(crate) fn count(&self, outcome: Verdict) -> usize {
        self.verdicts.iter().filter_map(JudgedGate::worst).filter(|line| line.row.outcome == outcome).count()
    }

    fn table(&self, lines: &[VerdictRow]) -> Result<Output> {
        let some = |text: String| Some(text).filter(|text| !text.is_empty());
        let mut builder = Builder::new(lines);
        builder.text("run", |line| Some(line.verdict.run.to_owned()));
        if self.runs.len() == 1 {
            builder.for_scripts();
        }
        builder.text("name", |line| Some(line.verdict.gate.name().to_owned()));
        builder.text("at", |line| some(line.at.clone())).if_any();
        builder.text("verdict", |line| Some(line.row.outcome.word().to_owned()));
        builder.text("analysis", |line| Some(line.verdict.gate.command.to_owned())).for_scripts();
        builder.text("field", |line| Some(line.verdict.gate.field().to_owned()));
        builder.float("value", |line| line.row.value);
        let has_intervals = lines.iter().any(|line| !line.row.interval[0].is_nan());
        let has_expected = lines.iter().any(|line| !line.row.expected.is_nan());
        let mut optional = |name, shown: bool, value: fn(&VerdictRow) -> f64| {
            builder.float(name, value);
            if !shown {
                builder.for_scripts();
            }
        };
        optional("ci_low", has_intervals, |line| line.row.interval[0]);
        optional("ci_high", has_intervals, |line| line.row.interval[1]);
        optional("expected", has_expected, |line| line.row.expected);
        builder.text("limit", |line| some(line.row.limit.to_string()));
        builder.float("margin", |line| line.row.limit.margin(line.row.value));
        builder.count("rows", |line| line.rows).for_scripts();
        builder.flag("post_hoc", |line| line.verdict.post_hoc.is_some()).if_any();
        builder.text("cause", |line| line.cause.clone()).if_any();
        Ok(Output { table: builder.finish()?, notes: self.notes() })
    }

    /// The notes of each gate's analysis, and what became of gates after there were results.
    fn notes(&self) -> Vec<String> {
        let of_run = |run: &str| if self.runs.len() > 1 { format!("{run}: ") } else { String::new() };
        let mut notes = Vec::new();
        for verdicts in self.verdicts.chunk_by(|a, b| std::ptr::eq(a.gate, b.gate)) {
            let JudgedGate { run, gate, post_hoc, .. } = &verdicts[0];
            let name = format!("{}\"{}\"", of_run(run), gate.name());
            notes.extend(post_hoc.map(|reason| format!("{name}: Post hoc: {reason}")));
            for (index, JudgedGate { case, .. }) in verdicts.iter().enumerate() {
                for note in &case.notes {
                    if !verdicts.iter().all(|verdict| verdict.case.notes.contains(note)) {
                        notes.push(format!("{name} at {}: {note}", list(&case.at)));
                    } else if index == 0 {
                        notes.push(format!("{name}: {note}"));
                    }
                }
            }
        }
        for run in self.runs {
            let withdrawn = run.withdrawn.iter();
            let run = of_run(&run.name);
            notes
                .extend(withdrawn.map(|name| {
                    format!("{run}The gate \"{name}\" was registered, and removed after results existed.")
                }));
        }
        if self.verdicts.is_empty() {
            notes.push("There are no gates. A grid registers a claim with [[gate]].".to_owned());
        }
        notes
    }
}
