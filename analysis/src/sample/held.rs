//! A condition that the program makes itself. It is a value, so no name or label can be mistaken for an operator.

use std::fmt;

use crate::table::{Factor, Key, Value};
use crate::{Result, Table};

/// The rows in which a column has one of some values.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    /// The column's exact name.
    pub(crate) column: String,
    pub(crate) values: Vec<Value>,
    pub(crate) zero_label: Option<String>,
}

impl Held {
    /// `key` at the levels that have these codes.
    pub(crate) fn at(key: &Factor, codes: impl IntoIterator<Item = u32>) -> Self {
        let values = codes.into_iter().map(|code| key.levels[code as usize].clone()).collect();
        Self { column: key.name.clone(), values, zero_label: key.zero_label.clone() }
    }

    /// The column in `table`, and the codes of the values that it has there, in the order of the values.
    pub(crate) fn codes(&self, table: &Table) -> Result<(Key, Vec<u32>)> {
        let key = table.factor(&self.column)?;
        let code = |value| key.levels.binary_search(value).ok().map(|code| code as u32);
        let codes = self.values.iter().filter_map(code).collect();
        Ok((key, codes))
    }
}

/// For people only: `period=2,8`.
impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: Vec<String> = self.values.iter().map(|value| value.label(self.zero_label.as_deref())).collect();
        write!(f, "{}={}", self.column, labels.join(","))
    }
}
