//! A table of results, from Parquet, CSV, JSON or memory. A Parquet column is read only when it is first asked for.

mod about;
mod csv;
mod dataset;
mod factor;
mod index;
mod json;
mod labels;
mod layout;
pub(crate) mod names;
pub(crate) mod pages;
pub(crate) mod parquet;
mod roles;
mod source;
mod spelling;
pub(crate) mod status;
mod value;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Float64Type};
use rayon::prelude::*;

use crate::conventions::Conventions;
use crate::error::refuse;
use crate::{Error, Result, wording};
pub use about::About;
use about::FORMAT;
pub(crate) use csv::split_record;
pub(crate) use factor::{Factor, Key, place};
use index::Index;
pub use labels::Labels;
pub(crate) use layout::FORMULA_STARTS;
pub use parquet::parquet_bytes;
use roles::Assume;
use source::Source;
use spelling::Spelling;
pub(crate) use value::Value;

struct Column {
    name: String,
    source: Source,
    spelling: Spelling,
    factor: OnceLock<Key>,
    numbers: OnceLock<Arc<Vec<f64>>>,
}

/// Rows of parameters and metrics. A clone shares the columns that have been read.
#[derive(Clone)]
pub struct Table {
    columns: Vec<Arc<Column>>,
    index: Index,
    rows: usize,
    /// What the table says of itself.
    pub about: About,
    /// The conventions of the columns that it has, under their exact names.
    pub(crate) roles: Conventions,
    /// What happened to the rows on their way here; every analysis of the table repeats it.
    pub notes: Vec<String>,
    /// The one of them that says that it has only some of its run's rows.
    pub(crate) partial_note: Option<String>,
}

/// `OnceLock::get_or_init` would deadlock if a waiting thread stole work that needs the same column.
fn cached<T: Clone>(slot: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    slot.get().cloned().map_or_else(|| make().map(|made| slot.get_or_init(|| made).clone()), Ok)
}

fn open_text(path: &Path, assume: Assume) -> Result<Table> {
    let text = std::fs::read_to_string(path).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidData => {
            Error::read(path, "it is neither Parquet nor UTF-8 text; save it as Parquet or as \"CSV UTF-8\"")
        }
        _ => Error::read(path, cause),
    })?;
    let text = text.trim_start_matches('\u{feff}');
    if json::is_json(text) { json::read(path, text) } else { csv::read(path, text, &assume(&About::default())) }
}

impl Table {
    /// Opens a Parquet, CSV or JSON file, telling them apart by content, or a folder of Parquet files.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_assuming(path, &|_| Conventions::default())
    }

    /// Like [`Self::open`], but a table whose footer has no conventions gets those that `assume` gives for that footer.
    pub fn open_assuming(path: &Path, assume: Assume) -> Result<Self> {
        let mut table = if path.is_dir() {
            dataset::open(path)
        } else if parquet::is_parquet(path)? {
            parquet::open(path)
        } else {
            open_text(path, assume)
        }?;
        table.bind_roles(assume);
        table.partial_note = table.partial_note_at(path);
        table.notes.extend(table.partial_note.clone());
        match table.about.format {
            Some(format) if format > FORMAT => {
                Err(Error::read(path, format!("its format ({format}) is newer than this wmsweep's; upgrade wmsweep")))
            }
            _ if table.rows == 0 => Err(Error::read(path, "it has no rows")),
            _ => Ok(table),
        }
    }

    fn partial_note_at(&self, path: &Path) -> Option<String> {
        match self.about.planned_rows {
            Some(planned) if planned > self.rows => {
                Some(format!("The table is partial: it has {} of its run's {planned} rows.", self.rows))
            }
            // Version 0.1.0 said so only by the file's name.
            None if self.about.study.is_some() && path.ends_with("partial.parquet") => {
                Some("The table is partial: it may lack rows of its run.".to_owned())
            }
            _ => None,
        }
    }

    /// A table over rows that are in memory.
    pub fn from_batch(batch: &RecordBatch, about: About) -> Result<Self> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, array)| (field.name().clone(), Source::Arrays(vec![array.clone()])));
        let mut table = Self::assemble(columns, about)?;
        table.bind_roles(&|_| Conventions::default());
        Ok(table)
    }

    fn assemble(columns: impl IntoIterator<Item = (String, Source)>, about: About) -> Result<Self> {
        let notes = about.notes.iter().map(|note| format!("Behind the per-seed values: {note}")).collect();
        let mut table = Self {
            columns: Vec::new(),
            index: Index::default(),
            rows: 0,
            about,
            roles: Conventions::default(),
            notes,
            partial_note: None,
        };
        columns.into_iter().try_for_each(|(name, source)| table.push(name, source))?;
        Ok(table)
    }

    fn push(&mut self, name: String, source: Source) -> Result<()> {
        self.push_spelled(name, source, Spelling::default())
    }

    /// Adds a column that `make` computes only if it is used.
    pub(crate) fn push_deferred(
        &mut self,
        name: String,
        make: impl Fn() -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<()> {
        self.push(name, Source::Deferred(self.rows, Arc::new(make)))
    }

    fn push_spelled(&mut self, name: String, source: Source, spelling: Spelling) -> Result<()> {
        if !self.index.push(&name) {
            refuse!("the table has two columns named `{name}`; rename one");
        }
        self.rows = source.rows();
        if self.rows > i32::MAX as usize {
            refuse!("the table has {} rows, and the limit is {}; split it", self.rows, i32::MAX);
        }
        self.columns.push(Arc::new(Column {
            name,
            source,
            spelling,
            factor: OnceLock::new(),
            numbers: OnceLock::new(),
        }));
        Ok(())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The names of the columns, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    fn find_column(&self, name: &str) -> Option<&Column> {
        let position = self.index.exactly(name).or_else(|| self.index.exactly(self.aliased(name.trim())?));
        position.or_else(|| self.index.loosely(name)).map(|position| self.columns[position].as_ref())
    }

    fn column(&self, name: &str) -> Result<&Column> {
        self.find_column(name).ok_or_else(|| {
            let advice = self.advice_on_absent(name);
            let help = advice.map_or_else(|| wording::suggest(name, self.names()), str::to_owned);
            Error::Input(format!("the table has no column `{name}`; {help}"))
        })
    }

    /// The table's own spelling of a column that a user named by an alias or in another letter case.
    pub fn find(&self, name: &str) -> Option<&str> {
        self.find_column(name).map(|column| column.name.as_str())
    }

    /// Like [`Self::find`], but a name that the table lacks is an error with a did-you-mean.
    pub fn resolve(&self, name: &str) -> Result<&str> {
        Ok(&self.column(name)?.name)
    }

    /// Like [`Self::resolve`], but a column that some rows predate is refused: its mean would be of the newer ones alone.
    pub(crate) fn resolve_whole(&self, name: &str) -> Result<&str> {
        self.advice_on_lacking(name).map_or_else(|| self.resolve(name), |advice| Err(Error::Input(advice)))
    }

    /// Whether the footer lists the column with exactly this name as a parameter.
    pub(crate) fn is_parameter(&self, name: &str) -> bool {
        self.about.parameters.iter().flatten().any(|parameter| parameter == name)
    }

    /// How to recompute a column, if some rows were stored before it existed.
    pub fn advice_on_lacking(&self, name: &str) -> Option<String> {
        let name = self.find(name)?;
        let rows = wording::count(*self.about.lacking.get(name)?, "row");
        let run = self.about.name.as_deref().unwrap_or("NAME");
        Some(format!(
            "`{name}` is null in {rows} that an earlier wmsweep stored; `wmsweep collect DIR --run {run} --recompute` \
             fills it in"
        ))
    }

    fn read_factor(&self, column: &Column, source: &Source) -> Result<Factor> {
        Factor::read(&column.name, self.zero_label(&column.name), source)
    }

    /// A column as codes.
    pub(crate) fn factor(&self, name: &str) -> Result<Key> {
        let column = self.column(name)?;
        cached(&column.factor, || match column.spelling.twins() {
            Some([a, b]) => refuse!(
                "column `{}` has both `{a}` and `{b}`, which may be one number or two names; spell them alike, or \
                 put a letter before each of its values",
                column.name
            ),
            None => Ok(Arc::new(self.read_factor(column, &column.source)?)),
        })
    }

    /// A column that may yet prove to be no parameter, as codes. Spellings that [`Self::factor`] refuses stay apart.
    pub(crate) fn tentative_factor(&self, name: &str) -> Result<Key> {
        let column = self.column(name)?;
        if column.spelling.twins().is_none() {
            return self.factor(name);
        }
        let text = column.spelling.0.iter().map(|piece| Arc::new(piece.clone()) as ArrayRef).collect();
        Ok(Arc::new(self.read_factor(column, &Source::Arrays(text))?))
    }

    /// Several columns as codes, read side by side.
    pub(crate) fn factors<S: AsRef<str> + Sync>(&self, names: &[S]) -> Result<Vec<Key>> {
        let factors: Vec<Result<Key>> = names.par_iter().map(|name| self.factor(name.as_ref())).collect();
        factors.into_iter().collect()
    }

    /// A column as codes, if the table has it.
    pub(crate) fn optional_factor(&self, name: &str) -> Result<Option<Key>> {
        self.find(name).map(|name| self.factor(name)).transpose()
    }

    /// The first rows of a column as codes.
    pub(crate) fn head(&self, name: &str, rows: usize) -> Result<Factor> {
        let column = self.column(name)?;
        self.read_factor(column, &column.source.head(rows)?)
    }

    /// Whether the file's footer proves that a column holds a single value.
    pub(crate) fn is_known_constant(&self, name: &str) -> bool {
        self.find_column(name).is_some_and(|column| column.source.is_known_constant())
    }

    /// The Arrow type of a column as it is stored.
    pub(crate) fn kind(&self, name: &str) -> Result<DataType> {
        Ok(match self.column(name)?.source.head(1)? {
            Source::Arrays(arrays) if !arrays.is_empty() => arrays[0].data_type().clone(),
            _ => DataType::Null,
        })
    }

    /// A column as numbers, with NaN for null.
    pub fn numbers(&self, name: &str) -> Result<Arc<Vec<f64>>> {
        let column = self.column(name)?;
        cached(&column.numbers, || {
            let kind = self.kind(name)?;
            if !kind.is_numeric() && kind != DataType::Boolean {
                return spelled_numbers(self.factor(name)?.as_ref()).map(Arc::new);
            }
            let mut numbers = pages::zeroed(0.0, self.rows);
            column.source.decode(&mut numbers, |(): &mut (), array: &ArrayRef, slots| copy_numbers(array, slots))?;
            Ok(Arc::new(numbers))
        })
    }

    /// How many pieces of a column can be read side by side.
    pub(crate) fn pieces(&self, name: &str) -> Result<usize> {
        Ok(self.column(name)?.source.pieces())
    }

    /// Streams a numeric column through `add`, which gets the state of a piece, a row and the numbers from there on.
    pub(crate) fn fold<S: Default + Send>(
        &self,
        name: &str,
        add: impl Fn(&mut S, usize, &[f64]) + Sync,
    ) -> Result<Vec<S>> {
        let states = self.column(name)?.source.fold(|(state, numbers): &mut (S, Vec<f64>), first, array| {
            numbers.resize(array.len(), 0.0);
            copy_numbers(array, numbers).map(|()| add(state, first, numbers))
        })?;
        Ok(states.into_iter().map(|(state, _)| state).collect())
    }
}

fn copy_numbers(array: &ArrayRef, slots: &mut [f64]) -> Result<()> {
    // One file of a folder may have text where the first has numbers, and that must not turn into nulls.
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let floats = cast_with_options(array, &DataType::Float64, &strictly)
        .map_err(|cause| Error::Input(format!("a column is numeric in only some of the table's files ({cause})")))?;
    slots.copy_from_slice(floats.as_primitive::<Float64Type>().values());
    if let Some(nulls) = floats.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| slots[row] = f64::NAN);
    }
    Ok(())
}

/// The numbers that a column of text spells.
fn spelled_numbers(factor: &Factor) -> Result<Vec<f64>> {
    let number = |level: &Value| match level {
        Value::Null => Some(f64::NAN),
        Value::Text(text) => Value::parse(text.trim()).as_f64(),
        _ => level.as_f64(),
    };
    let numbers: Vec<Option<f64>> = factor.levels.iter().map(number).collect();
    let by_row = factor.codes.iter().map(|&code| numbers[code as usize]);
    // A cell with a decimal comma is the culprit only if no other is.
    let rows = || by_row.clone().enumerate().filter(|(_, number)| number.is_none()).map(|(row, _)| row);
    let is_worse = |&row: &usize| factor.label(row as u32).replacen(',', ".", 1).parse::<f64>().is_err();
    if let Some(row) = rows().find(is_worse).or_else(|| rows().next()) {
        refuse!(
            "column `{}` is not numeric: its row {} holds `{}`; write plain numbers such as 1234.5, or leave cells empty",
            factor.name,
            row + 1,
            factor.label(row as u32)
        );
    }
    Ok(by_row.flatten().collect())
}
