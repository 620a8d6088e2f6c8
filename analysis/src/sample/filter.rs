//! `--where`: which rows meet a condition.
//!
//! A condition is an expression, with two additions for tables: `A=V1,V2` matches values that may be any text, and the
//! column before the first comparison needs no backticks.

use arrow::datatypes::DataType;
use rayon::prelude::*;
use wmsweep_expression::{BinaryOp, Expr as Syntax, Kind, UnaryOp};

use crate::error::refuse;
use crate::expr::{Expr, syntax};
use crate::table::split_record;
use crate::wording::count;
use crate::{Result, Table};

/// A symbol comes before any that it starts with.
const COMPARISONS: [(&str, BinaryOp); 7] = [
    ("<=", BinaryOp::Le),
    (">=", BinaryOp::Ge),
    ("!=", BinaryOp::Ne),
    ("==", BinaryOp::Eq),
    ("=", BinaryOp::Eq),
    ("<", BinaryOp::Lt),
    (">", BinaryOp::Gt),
];

/// Clears `keep` for the rows that fail `condition`, and notes those that it cannot judge.
pub(super) fn apply(condition: &str, table: &Table, keep: &mut [bool], notes: &mut Vec<String>) -> Result<()> {
    let truths = Filter { condition, table, notes }.whole()?;
    let judge = |(keep, truth): (&mut bool, &Option<bool>)| {
        let unknown = *keep && truth.is_none();
        *keep &= *truth == Some(true);
        usize::from(unknown)
    };
    if let unknown @ 1.. = keep.par_iter_mut().zip(&truths).map(judge).sum() {
        notes.push(format!("Left out because `{condition}` meets a null there: {}.", count(unknown, "row")));
    }
    Ok(())
}

/// Whether each row meets a condition, where a null does not hide it.
type Truths = Vec<Option<bool>>;

struct Filter<'a> {
    condition: &'a str,
    table: &'a Table,
    notes: &'a mut Vec<String>,
}

fn is_logic(syntax: &Syntax) -> bool {
    matches!(syntax.kind, Kind::Unary(UnaryOp::Not, _) | Kind::Binary(BinaryOp::And | BinaryOp::Or, ..))
}

fn as_number(truth: Option<bool>) -> f64 {
    truth.map_or(f64::NAN, f64::from)
}

fn as_truth(x: f64) -> Option<bool> {
    (!x.is_nan()).then_some(x != 0.0)
}

/// The number that `syntax` spells, if it is nothing more.
fn literal(syntax: &Syntax) -> Option<f64> {
    match &syntax.kind {
        Kind::Number(x) => Some(*x),
        Kind::Unary(UnaryOp::Neg, operand) => literal(operand).map(|x| -x),
        _ => None,
    }
}

impl<'a> Filter<'a> {
    /// The column that the condition starts with, the comparison after it, and the rest.
    fn split(&self) -> Option<(&'a str, BinaryOp, &'a str)> {
        self.condition.match_indices(['=', '<', '>', '!']).find_map(|(at, _)| {
            let (left, rest) = self.condition.split_at(at);
            let &(symbol, op) = COMPARISONS.iter().find(|(symbol, _)| rest.starts_with(symbol))?;
            Some((self.table.find(left)?, op, &rest[symbol.len()..]))
        })
    }

    fn whole(&mut self) -> Result<Truths> {
        let parsed = syntax(self.condition, self.table);
        let has_logic = parsed.as_ref().is_ok_and(is_logic);
        if let Some((column, op, right)) = self.split() {
            let operand = syntax(right, self.table).ok().filter(|operand| !has_logic && !is_logic(operand));
            if matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
                let is_computed = has_logic || operand.as_ref().is_some_and(|operand| self.reads_columns(operand));
                if self.has_value(column, right)? || !(is_computed || self.table.find(right).is_some()) {
                    return self.among(column, op, right);
                }
            }
            let other_column = self.table.find(right).map(|name| Kind::Name(name.to_owned()).into());
            let is_arithmetic = |operand: &Syntax| !matches!(operand.kind, Kind::Binary(op, ..) if op.is_comparison());
            let is_number = operand.as_ref().and_then(literal).is_some();
            if let Some(operand) = other_column.filter(|_| !is_number).or(operand.filter(is_arithmetic)) {
                return self.compare(op, &Kind::Name(column.to_owned()).into(), &operand);
            }
        } else if !has_logic && !self.condition.contains(['=', '<', '>', '!']) {
            refuse!("`{}` is not a condition; write A=V, A=V1,V2, A!=V, A<V, V1<=A<=V2 or the like", self.condition);
        }
        self.truths(&parsed?)
    }

    /// Whether `syntax` has names, all of them columns.
    fn reads_columns(&self, syntax: &Syntax) -> bool {
        let mut found = Vec::new();
        syntax.visit_names(|name, _| found.push(self.table.find(name).is_some()));
        !found.is_empty() && !found.contains(&false)
    }

    fn has_value(&self, column: &str, text: &str) -> Result<bool> {
        Ok(self.table.factor(column)?.find(text).is_ok())
    }

    /// `column=V1,V2` or `column!=V1,V2`.
    fn among(&mut self, column: &str, op: BinaryOp, values: &str) -> Result<Truths> {
        let factor = self.table.factor(self.table.resolve_whole(column)?)?;
        let values = if self.has_value(column, values)? { vec![values.to_owned()] } else { split_record(values) };
        let mut listed = vec![false; factor.levels.len()];
        for value in &values {
            match factor.find(value) {
                Ok(code) => listed[code as usize] = true,
                Err(_) if value.contains(" and ") || value.contains(" or ") => refuse!(
                    "cannot read `{}`; give a list of values, or a value with spaces or signs, a --where of its own",
                    self.condition
                ),
                Err(_) if self.table.rows() == 0 => {}
                Err(absent) if op == BinaryOp::Ne => {
                    self.notes.push(format!("`{}` leaves nothing out: {absent}", self.condition));
                }
                Err(absent) => return Err(absent),
            }
        }
        Ok(factor.codes.par_iter().map(|&code| Some(listed[code as usize] == (op == BinaryOp::Eq))).collect())
    }

    fn truths(&mut self, syntax: &Syntax) -> Result<Truths> {
        match &syntax.kind {
            Kind::Unary(UnaryOp::Not, operand) => {
                Ok(self.truths(operand)?.into_iter().map(|truth| truth.map(|holds| !holds)).collect())
            }
            Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let both = self.truths(left)?.into_par_iter().zip(self.truths(right)?);
                Ok(both.map(|(a, b)| as_truth(op.apply(as_number(a), as_number(b)))).collect())
            }
            Kind::Binary(op, left, right) if op.is_comparison() => match self.as_match(*op, left, right)? {
                Some((column, value)) => self.among(column, *op, &value),
                None => self.compare(*op, left, right),
            },
            _ => self.evaluate(syntax),
        }
    }

    /// The column and the value, if the comparison asks whether a column has one value.
    fn as_match(&self, op: BinaryOp, left: &Syntax, right: &Syntax) -> Result<Option<(&'a str, String)>> {
        let (BinaryOp::Eq | BinaryOp::Ne, Some(column)) = (op, self.column(left)) else { return Ok(None) };
        let value = match &right.kind {
            Kind::Name(word) if self.table.find(word).is_none() || self.has_value(column, word)? => Some(word.clone()),
            _ => literal(right).map(|x| x.to_string()),
        };
        Ok(value.map(|value| (column, value)))
    }

    fn column(&self, syntax: &Syntax) -> Option<&'a str> {
        if let Kind::Name(name) = &syntax.kind { self.table.find(name) } else { None }
    }

    fn compare(&self, op: BinaryOp, left: &Syntax, right: &Syntax) -> Result<Truths> {
        // In single precision 0.1 is above 0.1, so a limit is rounded as its column was.
        let rounded = |limit: &Syntax, other: &Syntax| -> Result<Box<Syntax>> {
            Ok(Box::new(match (literal(limit), self.column(other)) {
                (Some(x), Some(column)) if self.table.kind(column)? == DataType::Float32 => {
                    Kind::Number(f64::from(x as f32)).into()
                }
                _ => limit.clone(),
            }))
        };
        self.evaluate(&Kind::Binary(op, rounded(left, right)?, rounded(right, left)?).into())
    }

    fn evaluate(&self, syntax: &Syntax) -> Result<Truths> {
        Ok(Expr::bind(syntax, self.table)?.evaluate(self.table)?.par_iter().copied().map(as_truth).collect())
    }
}
