//! The reward of a step. Its own expression is computed in f64 on the host, from the f32 values of the names in it.

use std::collections::HashSet;

use wmsweep_expression::{BinaryOp, Expr, Kind, Span, UnaryOp};

use super::PlantError;
use super::file::Formula;
use super::terms::TermId;

#[derive(Debug)]
pub(super) struct Reward {
    expr: Expr,
    /// The names that it reads, with their terms.
    pub operands: Vec<(String, TermId)>,
    /// Whether the file gave no reward, so that it is minus the cost.
    pub is_minus_cost: bool,
}

impl Reward {
    pub fn new(
        formula: &Formula,
        mut resolve: impl FnMut(&str, Span) -> Result<TermId, PlantError>,
    ) -> Result<Self, PlantError> {
        if let Some((_, span)) = formula.expr.first_draw() {
            return Err(formula.error(span, "a reward cannot draw by itself; name the draw under [let]"));
        }
        let mut names: Vec<(&str, Span)> = Vec::new();
        let mut seen = HashSet::new();
        formula.expr.visit_names(|name, span| {
            if seen.insert(name) {
                names.push((name, span));
            }
        });
        let operands = names.into_iter().map(|(name, span)| Ok((name.to_owned(), resolve(name, span)?)));
        Ok(Self { expr: formula.expr.clone(), operands: operands.collect::<Result<_, _>>()?, is_minus_cost: false })
    }

    pub fn minus_cost(cost: TermId) -> Self {
        let name = "cost".to_owned();
        let expr = Kind::Unary(UnaryOp::Neg, Box::new(Kind::Name(name.clone()).into())).into();
        Self { expr, operands: vec![(name, cost)], is_minus_cost: true }
    }

    /// What identities are made from.
    pub fn canonical_text(&self) -> String {
        // A reward that is written as `-cost` earns nothing after the end of an episode, so the two must differ.
        let head = if self.is_minus_cost { "minus the cost".to_owned() } else { self.expr.to_string() };
        self.operands.iter().fold(head, |text, (_, term)| format!("{text} {term}"))
    }

    /// The rewards of `count` steps, from each operand's values in them.
    pub fn evaluate(&self, count: usize, operands: &[&[f32]]) -> Vec<f64> {
        self.column(&self.expr, count, operands)
    }

    fn column(&self, expr: &Expr, count: usize, operands: &[&[f32]]) -> Vec<f64> {
        let column = |expr| self.column(expr, count, operands);
        match &expr.kind {
            Kind::Number(value) => vec![*value; count],
            Kind::Name(name) => {
                let index =
                    self.operands.iter().position(|(known, _)| known == name).expect("every name is an operand");
                operands[index].iter().map(|&value| value.into()).collect()
            }
            Kind::Unary(operator, a) => column(a).into_iter().map(|a| operator.apply(a)).collect(),
            Kind::Binary(operator, a, b) => {
                let left = column(a);
                let right = if a == b { left.clone() } else { column(b) };
                let pairs = left.into_iter().zip(right);
                // The common operators get loops of their own, which the compiler vectorises.
                match operator {
                    BinaryOp::Add => pairs.map(|(a, b)| a + b).collect(),
                    BinaryOp::Sub => pairs.map(|(a, b)| a - b).collect(),
                    BinaryOp::Mul => pairs.map(|(a, b)| a * b).collect(),
                    _ => pairs.map(|(a, b)| operator.apply(a, b)).collect(),
                }
            }
            Kind::Call(function, arguments) => {
                let columns: Vec<Vec<f64>> = arguments.iter().map(column).collect();
                let mut row = vec![0.0; columns.len()];
                let apply = |step: usize| {
                    row.iter_mut().zip(&columns).for_each(|(value, column)| *value = column[step]);
                    function.apply(&row)
                };
                (0..count).map(apply).collect()
            }
        }
    }
}
