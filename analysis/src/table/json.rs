//! JSON Lines, and a JSON array of objects: an object a row, and a key a column.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use serde_json::{Map, Value as Json};

use super::source::Source;
use super::{About, Table};
use crate::{Error, Result};

/// Whether `text` starts as such a file does, perhaps below a title. A CSV header may start with a bracket too.
pub(super) fn is_json(text: &str) -> bool {
    let starts_object = |text: &str| {
        let text = text.trim_start();
        let object = text.strip_prefix('[').unwrap_or(text).trim_start();
        object.strip_prefix('{').is_some_and(|keys| keys.trim_start().starts_with(['"', '}']))
    };
    starts_object(text) || text.lines().take(4).any(starts_object)
}

/// `text` with `null` for each NaN and Infinity, which Python writes although JSON has no such numbers.
fn with_nulls(text: &str) -> String {
    let mut standard = String::with_capacity(text.len());
    let mut rest = text;
    let mut in_string = false;
    while let Some(c) = rest.chars().next() {
        let number = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let escaped = rest[c.len_utf8()..].chars().next().filter(|_| in_string && c == '\\');
        let length = number.map_or(c.len_utf8() + escaped.map_or(0, char::len_utf8), str::len);
        standard.push_str(number.map_or(&rest[..length], |_| "null"));
        in_string ^= c == '"';
        rest = &rest[length..];
    }
    standard
}

/// The cells that are not null, by column in the order of first appearance, each with its row.
#[derive(Default)]
struct Columns {
    index: HashMap<String, usize>,
    cells: Vec<(String, Vec<(usize, Json)>)>,
}

impl Columns {
    /// Adds the keys of an object. Those of a nested object are named as pandas names them: `config.lr`.
    fn add(&mut self, row: usize, prefix: &str, object: Map<String, Json>) {
        for (key, value) in object {
            let name = format!("{prefix}{key}");
            if let Json::Object(nested) = value {
                self.add(row, &format!("{name}."), nested);
                continue;
            }
            let column = *self.index.entry(name).or_insert_with_key(|name| {
                self.cells.push((name.clone(), Vec::new()));
                self.cells.len() - 1
            });
            self.cells[column].1.extend((!value.is_null()).then_some((row, value)));
        }
    }
}

/// A column in the first type that fits all its cells.
fn typed(cells: &[(usize, Json)], rows: usize) -> ArrayRef {
    let mut by_row = vec![&Json::Null; rows];
    cells.iter().for_each(|(row, value)| by_row[*row] = value);
    let by_row = by_row.into_iter();
    let all = |fits: fn(&Json) -> bool| cells.iter().all(|(_, value)| fits(value));
    if all(Json::is_i64) {
        Arc::new(by_row.map(Json::as_i64).collect::<Int64Array>())
    } else if all(|value| value.is_i64() || value.is_f64()) {
        Arc::new(by_row.map(Json::as_f64).collect::<Float64Array>())
    } else if all(Json::is_boolean) {
        Arc::new(by_row.map(Json::as_bool).collect::<BooleanArray>())
    } else {
        let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Arc::new(by_row.map(|value| (!value.is_null()).then(|| text(value))).collect::<StringArray>())
    }
}

pub(super) fn read(path: &Path, text: &str) -> Result<Table> {
    let text = with_nulls(text);
    let mut columns = Columns::default();
    let mut rows = 0;
    for value in serde_json::Deserializer::from_str(&text).into_iter::<Json>() {
        let value =
            value.map_err(|cause| Error::read(path, format!("its JSON is damaged ({cause}); mend that line")))?;
        for record in if let Json::Array(records) = value { records } else { vec![value] } {
            let Json::Object(object) = record else {
                return Err(Error::read(path, format!("its record {} is not a JSON object; remove it", rows + 1)));
            };
            columns.add(rows, "", object);
            rows += 1;
        }
    }
    let column = |(name, cells): (String, Vec<_>)| (name, Source::Arrays(vec![typed(&cells, rows)]));
    Table::assemble(columns.cells.into_iter().map(column), About::default())
}
