//! Metrics as expressions of columns: `est_nmse/per`, `abs(forecast_nmse/est_nmse - 1)`, `ln(horizon) > 3`.
//!
//! Null is NaN while an expression is evaluated, so it spreads through arithmetic; comparisons keep it too.

use std::sync::Arc;

use rayon::prelude::*;

use crate::error::refuse;
use crate::{Result, Table, wording};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const FUNCTIONS: [(&str, Unary); 6] = [
    ("abs", f64::abs),
    ("ln", f64::ln),
    ("log10", f64::log10),
    ("log2", f64::log2),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
];

fn truth(a: f64, b: f64, holds: bool) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { holds.into() }
}

/// Symbol, precedence and meaning; a symbol comes before any that it starts with.
const OPERATORS: [(&str, u8, Binary); 13] = [
    ("<=", 1, |a, b| truth(a, b, a <= b)),
    (">=", 1, |a, b| truth(a, b, a >= b)),
    ("!=", 1, |a, b| truth(a, b, a != b)),
    ("==", 1, |a, b| truth(a, b, a == b)),
    ("=", 1, |a, b| truth(a, b, a == b)),
    ("<", 1, |a, b| truth(a, b, a < b)),
    (">", 1, |a, b| truth(a, b, a > b)),
    ("+", 2, |a, b| a + b),
    ("-", 2, |a, b| a - b),
    ("**", POWER, power),
    ("^", POWER, power),
    ("*", 3, |a, b| a * b),
    ("/", 3, |a, b| a / b),
];
const POWER: u8 = 4;

/// Longer expressions are refused, which bounds the depth of the recursion.
const LONGEST: usize = 1000;

fn power(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { a.powf(b) }
}

#[derive(Debug)]
enum Node {
    Number(f64),
    /// An index into [`Expr::columns`].
    Column(usize),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<Node>, Box<Node>),
}

/// An expression whose columns all exist in the table that it was parsed for.
#[derive(Debug)]
pub(crate) struct Expr {
    root: Node,
    pub columns: Vec<String>,
    /// The column's own name, or the expression as it was written.
    pub name: String,
}

struct Parser<'a> {
    table: &'a Table,
    text: &'a str,
    rest: &'a str,
    columns: Vec<String>,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let place = if self.rest.trim().is_empty() { "its end".to_owned() } else { format!("`{}`", self.rest.trim()) };
        refuse!("cannot read the expression `{}`: expected {what} at {place}", self.text)
    }

    fn expression(&mut self, least: u8) -> Result<Node> {
        let mut left = self.operand()?;
        while let Some(&(symbol, precedence, apply)) =
            OPERATORS.iter().find(|op| self.rest.trim_start().starts_with(op.0))
            && precedence >= least
        {
            self.eat(symbol);
            let right = self.expression(if precedence == POWER { POWER } else { precedence + 1 })?;
            left = Node::Binary(apply, left.into(), right.into());
        }
        Ok(left)
    }

    fn closed(&mut self) -> Result<Node> {
        let inner = self.expression(0)?;
        if self.eat(")") { Ok(inner) } else { self.expected("`)`") }
    }

    fn operand(&mut self) -> Result<Node> {
        if self.eat("-") {
            return Ok(Node::Unary(|x| -x, self.expression(POWER)?.into()));
        } else if self.eat("(") {
            return self.closed();
        } else if self.eat("`") {
            let Some((name, rest)) = self.rest.split_once('`') else { return self.expected("a closing backtick") };
            self.rest = rest;
            return self.column(name);
        }
        let rest = self.rest.trim_start();
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let in_word = |(at, c): &(usize, char)| {
            c.is_alphanumeric()
                || "_.".contains(*c)
                || (is_number && "+-".contains(*c) && rest[..*at].ends_with(['e', 'E']))
        };
        let (word, after) = rest.split_at(rest.char_indices().find(|c| !in_word(c)).map_or(rest.len(), |(at, _)| at));
        if word.is_empty() {
            return self.expected("a column or a number");
        }
        self.rest = after;
        if self.eat("(") {
            let Some(&(_, apply)) = FUNCTIONS.iter().find(|(name, _)| *name == word) else {
                refuse!("there is no function `{word}`; the functions are {}", wording::list(FUNCTIONS.map(|f| f.0)));
            };
            return Ok(Node::Unary(apply, self.closed()?.into()));
        }
        match word.parse() {
            Ok(x) if is_number => Ok(Node::Number(x)),
            _ if word == "iid" && self.table.find(word).is_none() => Ok(Node::Number(0.0)),
            _ => self.column(word),
        }
    }

    fn column(&mut self, name: &str) -> Result<Node> {
        let name = self.table.resolve(name)?;
        if !self.columns.iter().any(|known| known == name) {
            self.columns.push(name.to_owned());
        }
        Ok(Node::Column(self.columns.iter().position(|known| known == name).unwrap_or_default()))
    }
}

impl Node {
    fn at(&self, column: &impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Number(x) => *x,
            Self::Column(index) => column(*index),
            Self::Unary(apply, x) => apply(x.at(column)),
            Self::Binary(apply, a, b) => apply(a.at(column), b.at(column)),
        }
    }
}

impl Expr {
    pub fn parse(text: &str, table: &Table) -> Result<Self> {
        // Other tools' columns have names such as `val/loss`.
        if let Some(name) = table.find(text) {
            return Ok(Self { root: Node::Column(0), columns: vec![name.to_owned()], name: name.to_owned() });
        } else if text.len() > LONGEST {
            refuse!("an expression may have {LONGEST} characters, and this one has {}", text.len());
        }
        let mut parser = Parser { table, text, rest: text, columns: Vec::new() };
        let root = parser.expression(0)?;
        if !parser.rest.trim().is_empty() {
            return parser.expected("an operator");
        }
        Ok(Self { root, columns: parser.columns, name: text.trim().to_owned() })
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
        ];
        for (text, expected) in cases {
            assert_eq!(value(text).unwrap(), expected, "{text}");
        }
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
