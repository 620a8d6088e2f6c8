//! The analysis that a grid file registers: its `[[step]]`s, `[[gate]]`s and `[[figure]]`s.

mod censoring;
mod figure;
mod gate;
mod keys;
mod limit;
mod post_hoc;
mod target;
mod verdict;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema};

use crate::conventions::Conventions;
use crate::error::refuse;
use crate::{About, Analysis, Error, Result, Table, wording};
pub use figure::Figure;
pub(crate) use figure::{FigureLabels, HeatMap, Lines, Plot};
pub use gate::Gate;
use keys::{Keys, Parsed, from_keys};
pub use limit::{Limit, Verdict};
pub use post_hoc::{CellChange, ParameterChange, PostHoc};
pub use verdict::Verdicts;

/// What a grid asks of its results. The keys of each entry are its command's flags.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Claims with limits, fixed before the results exist.
    pub gate: Vec<Gate>,
    /// Figures for the report.
    pub figure: Vec<Figure>,
    /// Tables of per-seed values, for gates, figures and later steps to read.
    pub step: Vec<Step>,
}

/// Which table an entry reads; the run's own results by default.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Input {
    /// A step, or one of the run's further tables
    #[arg(long, conflicts_with = "run")]
    table: Option<String>,
    /// Another run in the same folder
    #[arg(long)]
    run: Option<String>,
    /// Steps or other runs whose metrics are added
    #[arg(long)]
    join: Vec<String>,
}

#[derive(Clone, Debug, clap::Args)]
struct StepKeys {
    #[arg(long)]
    name: String,
    #[arg(long = "as")]
    column: Option<String>,
    #[command(flatten)]
    input: Input,
}

/// An analysis whose per-seed values become a named table.
#[derive(Clone, Debug)]
pub struct Step {
    keys: Keys,
    own: StepKeys,
    analysis: Arc<dyn Analysis>,
}

impl Step {
    fn parse(keys: Keys) -> Parsed<Self> {
        let (own, _, analysis) = keys::parse_analysis(&keys)?;
        Ok(Self { keys, own, analysis })
    }
}
from_keys!(Step, "step");

/// One run's results, with all that `verdict` and `report` need to know about them.
pub struct Results {
    /// The name of the run.
    pub name: String,
    /// One row a cell.
    pub table: Table,
    /// Further tables of the run, by name: `training`, `by_age` and so on.
    pub extra: Vec<(String, PathBuf)>,
    /// What the grid registered.
    pub recipe: Recipe,
    /// For each gate, why it is post hoc, if it is.
    pub post_hoc: Vec<Option<PostHoc>>,
    /// The names of gates that were registered and have since been removed.
    pub withdrawn: Vec<String>,
    /// Opens the results of another run, by name.
    pub other_run: Arc<OpenRun>,
}

type OpenRun = dyn Fn(&str) -> Result<Table> + Send + Sync;

impl Results {
    /// A table with no recipe and no other runs beside it.
    pub fn of(name: &str, table: Table) -> Self {
        Self {
            name: name.to_owned(),
            table,
            extra: Vec::new(),
            recipe: Recipe::default(),
            post_hoc: Vec::new(),
            withdrawn: Vec::new(),
            other_run: Arc::new(|name| {
                refuse!("a file has no steps, runs or further tables such as `{name}`; name a results folder")
            }),
        }
    }

    /// All that the run's study says of its tables.
    fn conventions(&self) -> Conventions {
        self.table.about.conventions.clone().unwrap_or_default()
    }

    /// The further tables that the run has, or that its grid could have asked for.
    fn further_tables(&self) -> impl Iterator<Item = &str> {
        let declared = self.table.about.conventions.iter().flat_map(|conventions| conventions.tables.keys());
        let others =
            self.extra.iter().map(|(name, _)| name).filter(|name| !self.conventions().tables.contains_key(*name));
        declared.chain(others).map(String::as_str)
    }

    /// The table that a gate or figure reads.
    pub(crate) fn read(&self, input: &Input, unit: Option<&str>) -> Result<Table> {
        self.read_with(&self.recipe.step, input, unit)
    }

    /// A step's table, one of the run's further tables with its rows' parameters and seeds, or another run's results.
    pub fn named(&self, name: &str) -> Result<Table> {
        self.named_among(&self.recipe.step, name)
    }

    /// A step sees only the `steps` before it, so there are no cycles.
    fn named_among(&self, steps: &[Step], name: &str) -> Result<Table> {
        if let Some(at) = steps.iter().position(|step| step.own.name == name) {
            self.step(&steps[..at], &steps[at])
        } else if let Some((_, path)) = self.extra.iter().find(|(extra, _)| extra == name) {
            Table::open_assuming(path, &|_| self.conventions())?.join(&self.table, None)
        } else if self.further_tables().any(|table| table == name) && self.table.rows() > 0 {
            refuse!("the run has no `{name}` table; add tables = [\"{name}\"] to its grid and run it again")
        } else {
            (self.other_run)(name)
        }
    }

    fn read_with(&self, steps: &[Step], input: &Input, unit: Option<&str>) -> Result<Table> {
        let known = || steps.iter().map(|step| step.own.name.as_str()).chain(self.further_tables());
        let mut table = match (&input.table, &input.run) {
            (Some(name), _) if known().any(|known| known == name) => self.named_among(steps, name)?,
            (Some(name), _) => refuse!("`{name}` is no earlier step or table; {}", wording::suggest(name, known())),
            (_, Some(name)) => (self.other_run)(name)?,
            _ => self.table.clone(),
        };
        for name in &input.join {
            table = table.join(&self.named_among(steps, name)?, unit)?;
        }
        Ok(table)
    }

    fn step(&self, earlier: &[Step], step: &Step) -> Result<Table> {
        let own = &step.own;
        let scope = step.analysis.scope();
        let source = self.read_with(earlier, &own.input, scope.unit.as_deref())?;
        let per_seed = step.analysis.per_seed(&source, own.column.as_deref())?;
        let mut table = per_seed.table()?;
        if source.rows() == 0 && scope.by.is_none() {
            // With no rows yet, any column may turn out to vary and so name the groups.
            let columns = table.names().chain(source.names().filter(|name| table.find(name).is_none()));
            return empty(columns, per_seed.conventions.and(source.roles.clone()));
        }
        table.about.units =
            source.about.units.into_iter().filter(|(name, _)| per_seed.parameters.contains(name)).collect();
        table.notes = per_seed.notes.iter().map(|note| format!("Step \"{}\": {note}", own.name)).collect();
        Ok(table)
    }
}

fn empty<'a>(columns: impl Iterator<Item = &'a str>, conventions: Conventions) -> Result<Table> {
    let fields: Vec<Field> = columns.map(|name| Field::new(name, DataType::Float64, true)).collect();
    let arrays = fields.iter().map(|field| new_empty_array(field.data_type())).collect();
    let no_rows = RecordBatchOptions::new().with_row_count(Some(0));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &no_rows)?;
    Table::from_batch(
        &batch,
        About { parameters: Some(Vec::new()), conventions: Some(conventions), ..About::default() },
    )
}

impl Recipe {
    /// Tries every entry on a table that has `columns` and no rows, so that a mistake stops a run before any work.
    /// An entry that reads another run or a further table is checked only when it is used.
    pub fn check<S: AsRef<str>>(&self, columns: &[S], conventions: Conventions) -> Result<()> {
        let other_run = Arc::new(|name: &str| Err(Error::read(name.as_ref(), "not run yet")));
        let table = empty(columns.iter().map(AsRef::as_ref), conventions)?;
        let results = Results { recipe: self.clone(), other_run, ..Results::of("", table) };
        let judge = |noun: &str, name: &str, outcome: Result<()>| match outcome {
            Ok(()) | Err(Error::Read { .. }) => Ok(()),
            Err(cause) => refuse!("[[{noun}]] \"{name}\": {cause}"),
        };
        for (index, step) in self.step.iter().enumerate() {
            let earlier = &self.step[..index];
            if earlier.iter().any(|other| other.own.name == step.own.name) {
                refuse!("two steps are named \"{}\"; rename one", step.own.name);
            }
            judge("step", &step.own.name, results.step(earlier, step).map(drop))?;
        }
        for (index, gate) in self.gate.iter().enumerate() {
            if self.gate[..index].iter().any(|other| other.name() == gate.name()) {
                refuse!("two gates are named \"{}\"; rename one", gate.name());
            }
            judge("gate", gate.name(), gate.check(&results))?;
        }
        self.figure.iter().try_for_each(|figure| judge("figure", &figure.title(), figure.check(&results)))
    }
}
