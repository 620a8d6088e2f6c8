//! A cell: one value of each parameter.

use std::ops::{Index, IndexMut};

use super::value::Value;

/// One of a schema's parameters. Parameters are ordered as their columns are, and the last one varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Param {
    rank: u32,
    index: u32,
}

impl Param {
    /// The parameter that is declared at `index`.
    pub const fn new(index: usize) -> Param {
        Param { rank: index as u32, index: index as u32 }
    }

    /// The parameter that is declared at a later `index`, but whose column comes after this one's.
    pub const fn followed_by(self, index: usize) -> Param {
        Param { rank: self.rank, index: index as u32 }
    }

    /// Where it is declared.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

/// One full set of parameters. Those that it doesn't use are null.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    values: Vec<Value>,
    variant: usize,
}

impl Cell {
    /// A cell with every parameter null.
    pub(crate) fn empty(parameters: usize, variant: usize) -> Cell {
        Cell { values: vec![Value::Null; parameters], variant }
    }

    /// Its index among the schema's variants.
    pub fn variant(&self) -> usize {
        self.variant
    }

    /// Whether the cell has a value for `param`.
    pub fn has(&self, param: Param) -> bool {
        !matches!(self[param], Value::Null)
    }

    /// An integer parameter, in any type that its declared range fits.
    ///
    /// # Panics
    ///
    /// If the cell has no such value.
    #[track_caller]
    pub fn int<T: TryFrom<i64>>(&self, param: Param) -> T {
        self[param].as_int().and_then(|value| value.try_into().ok()).expect("the cell has this integer")
    }

    /// A real parameter.
    ///
    /// # Panics
    ///
    /// If the cell has no such value.
    #[track_caller]
    pub fn real(&self, param: Param) -> f64 {
        self[param].as_real().expect("the cell has this number")
    }
}

impl Index<Param> for Cell {
    type Output = Value;

    fn index(&self, param: Param) -> &Value {
        &self.values[param.index()]
    }
}

impl IndexMut<Param> for Cell {
    fn index_mut(&mut self, param: Param) -> &mut Value {
        &mut self.values[param.index()]
    }
}
