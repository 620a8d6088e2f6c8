//! Metrics as expressions of columns: `est_nmse/per`, `abs(forecast_nmse/est_nmse - 1)`, `ln(horizon) > 3`.
//!
//! Null is NaN while an expression is evaluated, so it spreads through arithmetic; comparisons keep it too.

use std::sync::Arc;

use rayon::prelude::*;
use wmsweep_expression::{BinaryOp, Expr as Syntax, Function, Kind, UnaryOp};

use crate::error::refuse;
use crate::{Error, Result, Table};

/// A syntax tree whose names have been looked up.
#[derive(Debug)]
enum Node {
    Number(f64),
    /// An index into [`Expr::columns`].
    Column(usize),
    Unary(UnaryOp, Box<Node>),
    Binary(BinaryOp, Box<Node>, Box<Node>),
    Call(Function, Vec<Node>),
}

/// An expression whose columns all exist in the table that it was parsed for.
#[derive(Debug)]
pub(crate) struct Expr {
    root: Node,
    pub columns: Vec<String>,
    /// The column's own name, or the expression as it was written.
    pub name: String,
}

/// The syntax of `text`, in which a column of `table` may be named like a keyword.
pub(crate) fn syntax(text: &str, table: &Table) -> Result<Syntax> {
    Syntax::parse_with_names(text, &|word| table.find(word).is_some())
        .map_err(|cause| Error::Input(format!("cannot read the expression `{text}`: {cause}")))
}

impl Node {
    /// Looks up the names of `syntax` in `table`, and adds those that are new to `columns`.
    fn bind(syntax: &Syntax, table: &Table, columns: &mut Vec<String>) -> Result<Self> {
        let mut bind = |operand| Self::bind(operand, table, columns);
        Ok(match &syntax.kind {
            Kind::Number(x) => Self::Number(*x),
            Kind::Name(name) => Self::named(name, table, columns)?,
            Kind::Unary(op, operand) => Self::Unary(*op, bind(operand)?.into()),
            Kind::Binary(op, left, right) => Self::Binary(*op, bind(left)?.into(), bind(right)?.into()),
            Kind::Call(function, arguments) => {
                Self::Call(*function, arguments.iter().map(bind).collect::<Result<_>>()?)
            }
        })
    }

    fn named(name: &str, table: &Table, columns: &mut Vec<String>) -> Result<Self> {
        if table.is_zero_label(name) && table.find(name).is_none() {
            return Ok(Self::Number(0.0));
        }
        let name = table.resolve_whole(name)?;
        let known = columns.iter().position(|known| known == name);
        Ok(Self::Column(known.unwrap_or_else(|| {
            columns.push(name.to_owned());
            columns.len() - 1
        })))
    }

    fn at(&self, column: &impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Number(x) => *x,
            Self::Column(index) => column(*index),
            Self::Unary(op, x) => op.apply(x.at(column)),
            Self::Binary(op, a, b) => op.apply(a.at(column), b.at(column)),
            Self::Call(function, arguments) => {
                let mut values = [0.0; Function::MAX_ARITY];
                values.iter_mut().zip(arguments).for_each(|(value, argument)| *value = argument.at(column));
                function.apply(&values[..arguments.len()])
            }
        }
    }
}

impl Expr {
    pub fn parse(text: &str, table: &Table) -> Result<Self> {
        // Other tools' columns have names such as `val/loss`.
        if table.find(text).is_some() {
            let name = table.resolve_whole(text)?.to_owned();
            return Ok(Self { root: Node::Column(0), columns: vec![name.clone()], name });
        }
        Ok(Self { name: text.trim().to_owned(), ..Self::bind(&syntax(text, table)?, table)? })
    }

    pub fn bind(syntax: &Syntax, table: &Table) -> Result<Self> {
        if let Some((draw, _)) = syntax.first_draw() {
            refuse!("`{}` is a random draw, which an analysis cannot use; take it out of `{syntax}`", draw.name());
        }
        let mut columns = Vec::new();
        let root = Node::bind(syntax, table, &mut columns)?;
        Ok(Self { root, columns, name: syntax.to_string() })
    }

    /// The column, if the expression is nothing more.
    pub fn as_column(&self) -> Option<&str> {
        matches!(self.root, Node::Column(_)).then(|| self.columns[0].as_str())
    }

    /// The value in every row.
    pub fn evaluate(&self, table: &Table) -> Result<Arc<Vec<f64>>> {
        match self.as_column() {
            Some(name) => table.numbers(name),
            None => self.evaluate_with(table, |_, x| x).map(Arc::new),
        }
    }

    /// The value in every row, were each column's cell changed by `change(column, cell)`.
    pub fn evaluate_with(&self, table: &Table, change: impl Fn(usize, f64) -> f64 + Sync) -> Result<Vec<f64>> {
        let columns: Vec<_> = self.columns.iter().map(|name| table.numbers(name)).collect::<Result<_>>()?;
        Ok((0..table.rows())
            .into_par_iter()
            .map(|row| self.root.at(&|index| change(index, columns[index][row])))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Float64Array, RecordBatch};

    use super::*;

    fn value(text: &str) -> Result<f64> {
        let column = |x| Arc::new(Float64Array::from(vec![x])) as ArrayRef;
        let columns = [("per", column(Some(0.5))), ("val/loss", column(Some(3.0))), ("none", column(None))];
        let table = Table::from_batch(&RecordBatch::try_from_iter(columns)?, Default::default())?;
        Ok(Expr::parse(text, &table)?.evaluate(&table)?[0])
    }

    #[test]
    fn follows_the_usual_precedence() {
        let cases = [
            ("1 + 2*3 - 4/8", 6.5),
            ("8/4/2 - 1 - 1", -1.0),
            ("-2^2", -4.0),
            ("2**3^2", 512.0),
            ("2^-1*4", 2.0),
            ("abs(PER/2e-1 - 3)", 0.5),
            ("ln(exp(`val/loss`)) > 1 + 1", 1.0),
            ("val/loss", 3.0),
            ("0.6 < per < 0.9", 0.0),
            ("if(per > 0, clip(`val/loss`, 0, 2), none)", 2.0),
        ];
        for (text, expected) in cases {
            assert_eq!(value(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_draw_is_refused_by_name() {
        assert!(value("per + uniform(0, 1)").unwrap_err().to_string().contains("`uniform` is a random draw"));
    }

    #[test]
    fn null_spreads() {
        for text in ["none < 1", "none != 1", "none^0", "0*none"] {
            assert!(value(text).unwrap().is_nan(), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in "[per0-9e.()+*/<=^` é-]{0,24}") {
            proptest::prop_assert!(value(&text).err().is_none_or(|error| error.is_bad_input()));
        }
    }
}
