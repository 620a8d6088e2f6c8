//! The numbers and tables in which the jobs of one program differ, each tied to the place that it is read from.

use super::value::Handle;
use super::{Builder, Input, Node, Value};

type Reader<Source, T> = Box<dyn Fn(&Source) -> T + Send + Sync>;

/// How a program's parameters and tables are read from the description of a job.
pub(crate) struct Parameters<Source> {
    numbers: Vec<Reader<Source, f32>>,
    tables: Vec<Reader<Source, Vec<f32>>>,
}

/// The values of a program's parameters and tables in one job.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arguments {
    pub numbers: Vec<f32>,
    pub tables: Vec<Vec<f32>>,
}

impl<Source> Default for Parameters<Source> {
    fn default() -> Self {
        Self { numbers: Vec::new(), tables: Vec::new() }
    }
}

impl<Source> Parameters<Source> {
    /// A new parameter, whose value `read` gives.
    pub fn number<'b>(
        &mut self,
        builder: &'b Builder,
        read: impl Fn(&Source) -> f32 + Send + Sync + 'static,
    ) -> Value<'b> {
        self.numbers.push(Box::new(read));
        builder.input(Input::Parameter(self.numbers.len() - 1))
    }

    /// The entry at `index` of a new table, which `read` gives. An index past the end reads the last entry.
    pub fn look_up<'b>(
        &mut self,
        index: Value<'b>,
        read: impl Fn(&Source) -> Vec<f32> + Send + Sync + 'static,
    ) -> Value<'b> {
        self.tables.push(Box::new(read));
        index.builder().add(Node::LookUp { table: self.tables.len() - 1, index: index.id() })
    }

    pub fn arguments(&self, source: &Source) -> Arguments {
        Arguments {
            numbers: self.numbers.iter().map(|read| read(source)).collect(),
            tables: self.tables.iter().map(|read| read(source)).collect(),
        }
    }
}
