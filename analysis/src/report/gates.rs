//! The gates of a run: what each claims, and how it came out.

use serde::Serialize;
use serde_json::Value as Json;

use crate::output::Readable;
use crate::{Result, Results, Verdict, Verdicts};

const MOST_ROWS_JUDGED: usize = 300;

/// A gate or a step as its grid defines it.
#[derive(Serialize)]
pub(super) struct Definition {
    name: String,
    /// Every other key with its value.
    pub keys: Vec<(String, String)>,
}

fn spelled(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Array(items) if items.is_empty() => "none".to_owned(),
        Json::Array(items) => items.iter().map(spelled).collect::<Vec<_>>().join(", "),
        Json::Object(rows) => rows.iter().map(|(row, value)| format!("{row}: {value}")).collect::<Vec<_>>().join(", "),
        _ => value.to_string(),
    }
}

impl Definition {
    fn new(entry: &impl Serialize) -> Self {
        let entry = serde_json::json!(entry);
        let keys = entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "name");
        Self { name: spelled(&entry["name"]), keys: keys.map(|(key, value)| (key.clone(), spelled(value))).collect() }
    }
}

#[derive(Serialize)]
pub(super) struct Claim {
    pub definition: Definition,
    /// A line for each value of its `each`.
    pub verdicts: Readable,
}

#[derive(Serialize)]
pub(super) struct Gates {
    pub claims: Vec<Claim>,
    /// The tables that gates and figures may read.
    pub steps: Vec<Definition>,
    /// Every row that they judge, unless the verdicts show them all or they are too many to read.
    rows: Option<Readable>,
    notes: Vec<String>,
    /// How often each outcome occurs.
    counts: [(&'static str, usize); 4],
}

impl Gates {
    pub fn new(results: &Results) -> Result<Self> {
        let verdicts = Verdicts::new(std::slice::from_ref(results));
        let gates = verdicts.by_gate()?;
        let rows = verdicts.by_row()?.table;

        // A gate's definition gives its name and its field.
        let mut lines = gates.table.clone();
        let names = lines.remove_column(lines.schema_ref().index_of("name")?);
        lines.remove_column(lines.schema_ref().index_of("field")?);
        let mut claims = Vec::new();
        for gate in &results.recipe.gate {
            let is_own = arrow::compute::kernels::cmp::eq(&names, &arrow::array::StringArray::new_scalar(gate.name()))?;
            let verdicts = Readable::new(&arrow::compute::filter_record_batch(&lines, &is_own)?)?;
            claims.push(Claim { definition: Definition::new(gate), verdicts });
        }

        let adds = (gates.table.num_rows() + 1..=MOST_ROWS_JUDGED).contains(&rows.num_rows());
        let outcomes = [Verdict::Supported, Verdict::NearMiss, Verdict::NotSupported, Verdict::NotEvaluable];
        Ok(Self {
            claims,
            steps: results.recipe.step.iter().map(Definition::new).collect(),
            rows: adds.then(|| Readable::new(&rows)).transpose()?,
            notes: gates.notes,
            counts: outcomes.map(|outcome| (outcome.word(), verdicts.count(outcome))),
        })
    }
}
