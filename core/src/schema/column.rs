//! The columns of a study's outcome.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};

/// Columns with their names.
pub type Columns = Vec<(&'static str, ArrayRef)>;

/// A column, apart from its values.
#[derive(Clone)]
pub struct Heading {
    /// Its name.
    pub name: &'static str,
    /// Its unit, or nothing.
    pub unit: &'static str,
    /// What it holds.
    pub help: &'static str,
    /// Its type.
    pub data_type: DataType,
}

impl Heading {
    /// A column of real numbers without a unit.
    pub fn real(name: &'static str, help: &'static str) -> Heading {
        Heading { name, unit: "", help, data_type: DataType::Float64 }
    }

    /// The column as a field of a table.
    pub fn field(&self) -> Field {
        Field::new(self.name, self.data_type.clone(), true)
    }
}
