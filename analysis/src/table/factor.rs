//! A column as its distinct values and one small code a row: the form in which rows are grouped and filtered.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray, UInt32Array};
use arrow::compute::{CastOptions, cast, cast_with_options, take};
use arrow::datatypes::{DataType, Float64Type, Int32Type, Int64Type};
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::source::{Source, split};
use super::{Value, pages};
use crate::{Error, Result, wording};

/// A shared [`Factor`].
pub(crate) type Key = Arc<Factor>;

pub(crate) struct Factor {
    pub name: String,
    /// The distinct values, ascending.
    pub levels: Arc<Vec<Value>>,
    /// For each row, an index into `levels`.
    pub codes: Arc<Vec<u32>>,
    /// The word that people use for the value 0.
    pub zero_label: Option<String>,
}

/// Whole numbers below this are their own provisional codes, which spares seeds a hash table.
const DIRECT: u32 = 1 << 24;

/// Gives provisional codes to one piece of a column: other values get `DIRECT` plus their index in `values`.
#[derive(Default)]
struct Coder {
    direct_end: u32,
    values: Vec<Value>,
    by_bits: HashMap<u64, u32, FixedState>,
    by_text: HashMap<Box<str>, u32, FixedState>,
    null: Option<u32>,
    /// The dictionary of the last batch and its codes: the batches of a row group share one.
    dictionary: Option<(ArrayRef, Vec<u32>)>,
}

fn add(values: &mut Vec<Value>, value: Value) -> u32 {
    values.push(value);
    DIRECT + values.len() as u32 - 1
}

impl Coder {
    fn code(&mut self, array: &ArrayRef, codes: &mut [u32]) -> Result<()> {
        let exactly = CastOptions { safe: false, ..CastOptions::default() };
        let as_ints = || cast_with_options(array, &DataType::Int64, &exactly).ok();
        match array.data_type() {
            DataType::Dictionary(index, _) if **index == DataType::Int32 => self.code_dictionary(array, codes)?,
            DataType::Dictionary(_, kind) => self.code(&cast(array, kind)?, codes)?,
            // The instants are stored in UTC, and Arrow can print a zone's name only with a database of zones.
            DataType::Timestamp(unit, Some(_)) => {
                self.code(&cast(&cast(array, &DataType::Int64)?, &DataType::Timestamp(*unit, None))?, codes)?;
            }
            DataType::Boolean => {
                let truths = array.as_boolean().values().iter().map(u64::from);
                self.code_bits(truths, codes, |bits| Value::Bool(bits == 1));
            }
            kind if kind.is_floating() || kind.is_decimal() => {
                let floats = cast(array, &DataType::Float64)?;
                let bits = floats.as_primitive::<Float64Type>().values().iter().map(|x| x.to_bits());
                // A single-precision 0.1 must match the 0.1 that a user types.
                let single = *kind == DataType::Float32;
                let widen = |x: f64| if single { (x as f32).to_string().parse().unwrap_or(x) } else { x };
                self.code_bits(bits, codes, |bits| Value::number(widen(f64::from_bits(bits))));
            }
            kind => match kind.is_integer().then(as_ints).flatten() {
                Some(ints) => self.code_ints(ints.as_primitive::<Int64Type>().values(), codes),
                None => self.code_text(array, codes)?,
            },
        }
        if let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            let null = *self.null.get_or_insert_with(|| add(&mut self.values, Value::Null));
            (!nulls.inner()).set_indices().for_each(|row| codes[row] = null);
        }
        Ok(())
    }

    fn code_ints(&mut self, ints: &[i64], codes: &mut [u32]) {
        let bound = ints.iter().fold(0, |bound, &whole| bound | whole as u64);
        if bound < DIRECT.into() {
            self.direct_end = self.direct_end.max(bound as u32 + 1);
            codes.iter_mut().zip(ints).for_each(|(code, &whole)| *code = whole as u32);
        } else {
            self.code_bits(ints.iter().map(|&whole| whole as u64), codes, |bits| Value::Int(bits as i64));
        }
    }

    fn code_bits(&mut self, cells: impl Iterator<Item = u64>, codes: &mut [u32], value: impl Fn(u64) -> Value) {
        for (code, bits) in codes.iter_mut().zip(cells) {
            *code = match self.by_bits.get(&bits) {
                Some(&known) => known,
                None => *self.by_bits.entry(bits).or_insert(add(&mut self.values, value(bits))),
            };
        }
    }

    fn code_text(&mut self, array: &ArrayRef, codes: &mut [u32]) -> Result<()> {
        // Only whole numbers past 2⁶³ come here as numbers; their smaller neighbours must stay numbers.
        let whole = |text: &str| text.parse().ok().filter(|_| array.data_type().is_integer()).map(Value::Int);
        for (code, text) in codes.iter_mut().zip(cast(array, &DataType::Utf8)?.as_string::<i32>()) {
            let text = text.unwrap_or_default();
            *code = match self.by_text.get(text) {
                Some(&known) => known,
                None => {
                    // CSV cannot tell empty text from null, so neither format does.
                    let value =
                        if text.is_empty() { Value::Null } else { whole(text).unwrap_or(Value::Text(text.into())) };
                    *self.by_text.entry(text.into()).or_insert(add(&mut self.values, value))
                }
            };
        }
        Ok(())
    }

    fn code_dictionary(&mut self, array: &ArrayRef, codes: &mut [u32]) -> Result<()> {
        let array = array.as_dictionary::<Int32Type>();
        let entries = match self.dictionary.take() {
            Some((last, entries)) if last.to_data().ptr_eq(&array.values().to_data()) => entries,
            _ => {
                let mut entries = vec![0; array.values().len()];
                self.code(array.values(), &mut entries)?;
                entries
            }
        };
        for (code, &index) in codes.iter_mut().zip(array.keys().values()) {
            *code = entries.get(index as usize).copied().unwrap_or_default();
        }
        self.dictionary = Some((array.values().clone(), entries));
        Ok(())
    }
}

impl Factor {
    pub(super) fn read(name: &str, zero_label: Option<&str>, source: &Source) -> Result<Self> {
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

        if source.is_known_constant() {
            return Ok(Self {
                codes: vec![0; source.rows()].into(),
                ..Self::read(name, zero_label, &source.head(1)?)?
            });
        }
        let mut codes = pages::zeroed(0, source.rows());
        let mut pieces = source.decode(&mut codes, Coder::code)?;
        if zero_label.is_some() {
            for value in pieces.iter_mut().flat_map(|(coder, _)| &mut coder.values) {
                if let Value::Text(text) = value {
                    *value = Value::parse_label(text, zero_label);
                }
            }
        }
        let mut slices = split(&mut codes, pieces.iter().map(|&(_, length)| length));

        // Only values that some row holds become levels: a dictionary may have more, and so may a null's slot.
        let direct_end = pieces.iter().map(|(coder, _)| coder.direct_end).max().unwrap_or(0);
        let direct: Vec<AtomicBool> = (0..direct_end).map(|_| false.into()).collect();
        let held = |((coder, _), slice): (&(Coder, usize), &&mut [u32])| {
            let mut used = vec![false; coder.values.len()];
            // Grids repeat a value for long stretches.
            for &code in slice.chunks(64).flat_map(|run| {
                if run.iter().fold(true, |same, code| same & (*code == run[0])) { &run[..1] } else { run }
            }) {
                match code.checked_sub(DIRECT) {
                    Some(index) => used[index as usize] = true,
                    None if direct.get(code as usize).is_some_and(|seen| !seen.load(Relaxed)) => {
                        direct[code as usize].store(true, Relaxed);
                    }
                    None => {}
                }
            }
            coder.values.iter().zip(used).filter(|(_, used)| *used).map(|(value, _)| value.clone()).collect::<Vec<_>>()
        };
        let wholes = || (0..direct_end).filter(|&whole| direct[whole as usize].load(Relaxed));
        let others: Vec<Vec<Value>> = pieces.par_iter().zip(&slices).map(held).collect();
        let mut levels: Vec<Value> = wholes().map(|whole| Value::Int(whole.into())).collect();
        let only_wholes = others.iter().all(Vec::is_empty);
        if !only_wholes {
            levels.extend(others.into_iter().flatten());
            levels.par_sort();
            levels.dedup();
        }

        let position = |value: &Value| levels.binary_search(value).unwrap_or_default() as u32;
        if !(only_wholes && levels.last() == Some(&Value::Int(levels.len() as i64 - 1))) {
            let mut of_whole = vec![0; direct.len()];
            for (rank, whole) in wholes().enumerate() {
                of_whole[whole as usize] = if only_wholes { rank as u32 } else { position(&Value::Int(whole.into())) };
            }
            pieces.par_iter().zip(&mut slices).for_each(|((coder, _), slice)| {
                let of_other: Vec<u32> = coder.values.iter().map(position).collect();
                for code in slice.iter_mut() {
                    *code = code.checked_sub(DIRECT).map_or_else(|| of_whole[*code as usize], |i| of_other[i as usize]);
                }
            });
        }
        Ok(Self {
            name: name.to_owned(),
            levels: levels.into(),
            codes: codes.into(),
            zero_label: zero_label.map(str::to_owned),
        })
    }

    /// A column that is null in each of `rows` rows.
    pub fn null(name: &str, rows: usize) -> Self {
        Self { name: name.to_owned(), levels: vec![Value::Null].into(), codes: vec![0; rows].into(), zero_label: None }
    }

    pub fn value(&self, row: u32) -> &Value {
        &self.levels[self.codes[row as usize] as usize]
    }

    /// A row's value as people write it.
    pub fn label(&self, row: u32) -> String {
        self.label_of(self.value(row))
    }

    /// One of its values as people write it.
    pub fn label_of(&self, value: &Value) -> String {
        value.label(self.zero_label.as_deref())
    }

    /// The same column with only the given rows.
    pub fn take(&self, rows: &[u32]) -> Self {
        let codes = rows.iter().map(|&row| self.codes[row as usize]).collect::<Vec<_>>().into();
        Self { name: self.name.clone(), levels: self.levels.clone(), codes, zero_label: self.zero_label.clone() }
    }

    /// The code of the value that a user wrote as `text`.
    pub fn find(&self, text: &str) -> Result<u32> {
        let text = text.trim();
        let bare = ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text);
        let meant = Value::parse_label(bare, self.zero_label.as_deref());
        // Files hold 0.30000000000000004 where their writers meant 0.3.
        let close = |level: &Value| match (level, meant.as_f64()) {
            (Value::Float(x), Some(y)) => (x - y).abs() <= 1e-9 * y.abs(),
            (Value::Text(level), _) => level.eq_ignore_ascii_case(bare),
            (Value::Null, _) => bare.eq_ignore_ascii_case("null"),
            _ => false,
        };
        let exact = |value: &Value| self.levels.binary_search(value).ok();
        let found = exact(&Value::Text(bare.into())).or_else(|| exact(&meant));
        found.or_else(|| self.levels.iter().position(close)).map(|code| code as u32).ok_or_else(|| {
            let labels = self.levels.iter().map(|level| self.label_of(level));
            let help = match meant {
                Value::Text(_) => wording::suggest(bare, labels),
                _ => format!("it takes {}", wording::list(labels)),
            };
            Error::Input(format!("no row has {}={bare}; {help}", self.name))
        })
    }

    /// The values of `codes`, in the plainest Arrow type that holds every level.
    pub fn array(&self, codes: UInt32Array) -> Result<ArrayRef> {
        let all = |is: fn(&Value) -> bool| self.levels.iter().all(|level| level.is_null() || is(level));
        let levels = self.levels.iter();
        let values: ArrayRef = if all(|level| matches!(level, Value::Int(_))) {
            let whole = |level: &Value| if let Value::Int(whole) = level { Some(*whole) } else { None };
            Arc::new(levels.map(whole).collect::<Int64Array>())
        } else if all(|level| matches!(level, Value::Bool(_))) {
            Arc::new(levels.map(|level| level.as_f64().map(|x| x == 1.0)).collect::<BooleanArray>())
        } else if all(|level| level.as_f64().is_some()) {
            Arc::new(levels.map(Value::as_f64).collect::<Float64Array>())
        } else {
            Arc::new(levels.map(|level| (!level.is_null()).then(|| level.to_string())).collect::<StringArray>())
        };
        Ok(take(&values, &codes, None)?)
    }
}

/// " at per=0.3, period=4" for the values of `keys` in `row`, or nothing if there are no keys.
pub(crate) fn place(keys: &[Key], row: u32) -> String {
    let values = wording::list(keys.iter().map(|key| format!("{}={}", key.name, key.label(row))));
    if keys.is_empty() { values } else { format!(" at {values}") }
}
