//! The protocol's stages. Each computes those before it afresh from the inputs, and goes on only if they are what is
//! stored, so nothing is ever fitted to a table that someone could have edited.

mod benchmark;
mod evaluate;
mod prepare;

use std::path::Path;

pub(crate) use benchmark::Benchmark;
use benchmark::Timings;
pub(crate) use evaluate::Evaluation;
pub(crate) use prepare::Prepared;
use serde_json::{Value as Json, json};
use wmsweep_analysis::output::Output;

use crate::error::refuse;
use crate::store::{self, Bundle, Content, Stored};
use crate::verdict::{self, Decision, Judged};
use crate::{Config, Result, report};

const VALIDATION: &str = "validation.json";
pub(crate) const PAGE: &str = "report.html";
const RECORDS: [(&str, &str); 3] =
    [("prepare", prepare::RECORD), ("evaluate", evaluate::RECORD), ("benchmark", benchmark::RECORD)];

/// What to do with a config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Read the inputs as `Prepare` does, and write nothing.
    Check,
    /// Find the components and their features, and freeze the config.
    Prepare,
    /// Fit the folds and judge the utility gates.
    Evaluate,
    /// Judge the engineering gates, and reach the verdict.
    Benchmark,
    /// Compute everything again, compare, and write the report.
    Validate,
    /// All four stages.
    All,
}

/// What a command found.
pub struct Summary {
    /// Its main facts, as one object.
    pub record: Json,
    /// The gates that it judged, if any.
    pub gates: Option<Output>,
}

impl Summary {
    pub(crate) fn of(verdict: Decision, gates: &[Judged]) -> Result<Self> {
        let record = json!({ "verdict": verdict.word(), "meaning": verdict.meaning(), "gates": gates });
        Ok(Self { record, gates: Some(verdict::table(gates)?) })
    }

    /// With the note on the inputs, if there is one.
    fn noting(mut self, prepared: &Prepared) -> Self {
        match (prepared.data.note(), &mut self.gates) {
            (Some(note), Some(gates)) => gates.notes.push(note),
            (Some(note), None) => self.record["note"] = note.into(),
            (None, _) => {}
        }
        self
    }
}

impl Stage {
    /// Runs the stage on the output folder `out`.
    pub fn run(self, config: &Config, out: &Path) -> Result<Summary> {
        if self == Self::Check {
            let prepared = Prepared::new(config)?;
            return Ok(receipt(prepared.bundle(config)?).noting(&prepared));
        }
        let mut summary = store::recording(out, self.compute(config, out))?;
        summary.record["data"] = json!(config.synthetic.then_some("synthetic"));
        Ok(summary)
    }

    /// Refuses to go on if `out` holds any of what the stage writes.
    pub fn check_free(self, out: &Path) -> Result<()> {
        let names: &[&str] = match self {
            Self::Check => &[],
            Self::Prepare => &["prepared"],
            Self::Evaluate => &["evaluation"],
            Self::Benchmark => &["benchmark"],
            Self::Validate => &[],
            Self::All => &["prepared", "evaluation", "benchmark", VALIDATION, PAGE],
        };
        store::check_free(out, names)
    }

    /// The stages before this one, with their hashes checked.
    fn earlier(self, config: &Config, out: &Path) -> Result<Vec<Stored>> {
        let count = [Self::Evaluate, Self::Benchmark, Self::Validate].iter().position(|&stage| stage == self);
        let open = |&(stage, record): &(&str, &str)| {
            if !out.join(record).parent().is_some_and(Path::exists) {
                refuse!("{} is missing; run `wmsweep validator {stage}` first", out.join(record).display());
            }
            Stored::open(out, record)
        };
        let stored = RECORDS[..count.map_or(0, |index| index + 1)].iter().map(open).collect::<Result<Vec<_>>>()?;
        stored.first().map(|receipt| receipt.check_config(&json!(config))).transpose()?;
        Ok(stored)
    }

    fn compute(self, config: &Config, out: &Path) -> Result<Summary> {
        self.check_free(out)?;
        let stored = self.earlier(config, out)?;
        let confirm =
            |stage: usize, fresh: &Bundle| stored.get(stage).map_or(Ok(()), |stored| stored.check(out, fresh));

        let prepared = Prepared::new(config)?;
        let components = prepared.bundle(config)?;
        confirm(0, &components)?;
        if self == Self::Prepare {
            return store::publish(out, &[&components]).map(|()| receipt(components).noting(&prepared));
        }

        let evaluation = Evaluation::new(&prepared, config)?;
        let folds = evaluation.bundle(&prepared, config)?;
        confirm(1, &folds)?;
        if self == Self::Evaluate {
            store::publish(out, &[&folds])?;
            let record = json!({ "status": "EVALUATED", "gates": evaluation.gates() });
            return Ok(Summary { record, gates: Some(verdict::table(evaluation.gates())?) }.noting(&prepared));
        }

        let timings = match self {
            Self::Validate => Timings::stored(out, prepared.data.frames.len())?,
            _ => Timings::measure(&prepared, &evaluation)?,
        };
        let benchmark = Benchmark::new(&prepared, &evaluation, config, &timings)?;
        confirm(2, &benchmark.bundle)?;
        let gates = [evaluation.gates(), &benchmark.gates].concat();
        let mut summary = Summary::of(benchmark.verdict, &gates)?.noting(&prepared);
        match self {
            Self::Benchmark => store::publish(out, &[&benchmark.bundle])?,
            Self::All => {
                store::publish(out, &[&components, &folds, &benchmark.bundle])?;
                drop((prepared, evaluation, components, folds));
                return Self::Validate.compute(config, out);
            }
            _ => {
                let page = report::scenes(&prepared, &evaluation, &benchmark, config)?;
                certify(out, &stored, benchmark.verdict, page)?;
                summary.record["validation"] = json!("VALID");
                summary.record["report"] = json!(out.join(PAGE).to_string_lossy());
            }
        }
        Ok(summary)
    }
}

fn receipt(Bundle { summary: mut record, .. }: Bundle) -> Summary {
    if let Some(fields) = record.as_object_mut() {
        fields.retain(|key, _| key != "config" && key != "status");
    }
    Summary { record, gates: None }
}

/// Records that the stages are valid, or confirms an earlier such record.
fn certify(out: &Path, stored: &[Stored], verdict: Decision, page: String) -> Result<()> {
    let hashes = RECORDS.iter().zip(stored).map(|((_, record), stored)| (*record, stored.record["sha256"].clone()));
    let checks = [
        "every stored file matches its hash",
        "the config is the one registered",
        "the inputs give the stored components and features",
        "refitting gives the stored inner scores, thresholds, models and predictions",
        "the masks give the stored counts, gates, tags and ablations",
        "the stored timings and the models give the engineering gates and the verdict",
    ];
    let summary =
        json!({ "status": "VALID", "verdict": verdict.word(), "records": hashes.collect::<Json>(), "checks": checks });
    let bundle = Bundle { record: VALIDATION, summary, files: vec![(PAGE, Content::Page(page))] };
    match out.join(VALIDATION).exists() {
        true => Stored::open(out, VALIDATION)?.check(out, &bundle),
        false => store::publish(out, &[&bundle]),
    }
}
