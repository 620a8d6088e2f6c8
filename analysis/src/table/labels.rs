//! A column of names, ids or groups, for other crates.

use arrow::array::ArrayRef;

use super::{Key, Table, Value};
use crate::Result;

/// A column as its distinct values in ascending order (numbers, then text, then null), and each row's rank among them.
pub struct Labels(Key);

impl Table {
    /// A column as labels.
    pub fn labels(&self, name: &str) -> Result<Labels> {
        self.factor(name).map(Labels)
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        // Every digit, so that two labels never look alike.
        Value::Float(x) => Some(x.to_string()),
        _ => Some(value.to_string()),
    }
}

impl Labels {
    /// The distinct values as text; `None` is null.
    pub fn levels(&self) -> Vec<Option<String>> {
        self.0.levels.iter().map(text).collect()
    }

    /// For each row, an index into [`Self::levels`].
    pub fn codes(&self) -> &[u32] {
        &self.0.codes
    }

    /// A row's value as text.
    pub fn text(&self, row: usize) -> Option<String> {
        text(self.0.value(row as u32))
    }

    /// The column in the plainest Arrow type that holds it.
    pub fn array(&self) -> Result<ArrayRef> {
        self.0.array(self.0.codes.to_vec().into())
    }
}
