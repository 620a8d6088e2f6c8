//! All of a plant's expressions as one graph, in which every name has been looked up and equal parts are shared.

use std::collections::HashMap;

use wmsweep_expression::{BinaryOp, Function, UnaryOp};

use super::draws::Draw;

/// The place of a term in its graph.
pub(super) type TermId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    /// The bits of an f64.
    Number(u64),
    Parameter(usize),
    State(usize),
    Input(usize),
    Memory(usize),
    Draw(Draw),
    Unary(UnaryOp, TermId),
    Binary(BinaryOp, [TermId; 2]),
    Call(Function, Vec<TermId>),
}

impl Term {
    pub fn operands(&self) -> &[TermId] {
        match self {
            Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => operands,
            Self::Call(_, operands) => operands,
            _ => &[],
        }
    }

    /// Its value in f64, from those of its operands. It must be a number or an operation.
    fn apply(&self, value: impl Fn(TermId) -> f64) -> f64 {
        match *self {
            Self::Number(bits) => f64::from_bits(bits),
            Self::Unary(operator, a) => operator.apply(value(a)),
            Self::Binary(operator, [a, b]) => operator.apply(value(a), value(b)),
            Self::Call(function, ref operands) => {
                function.apply(&operands.iter().map(|&id| value(id)).collect::<Vec<_>>())
            }
            _ => unreachable!("{self:?} has no value of its own"),
        }
    }
}

/// Each term comes after its operands.
#[derive(Clone, Debug, Default)]
pub(super) struct Terms {
    terms: Vec<Term>,
    known: HashMap<Term, TermId>,
    /// The terms that depend on parameters alone, and are not plain numbers.
    constants: Vec<TermId>,
}

impl Terms {
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    pub fn get(&self, id: TermId) -> &Term {
        &self.terms[id]
    }

    pub fn number(&mut self, value: f64) -> TermId {
        self.add(Term::Number(value.to_bits()))
    }

    /// The value of a term that is a plain number.
    pub fn literal(&self, id: TermId) -> Option<f64> {
        if let Term::Number(bits) = self.terms[id] { Some(f64::from_bits(bits)) } else { None }
    }

    /// The place among [`Terms::constant_values`] of a term that depends on parameters alone.
    pub fn constant_index(&self, id: TermId) -> Option<usize> {
        self.constants.binary_search(&id).ok()
    }

    /// Whether a term is the same at every step and in every episode.
    pub fn is_constant(&self, id: TermId) -> bool {
        self.literal(id).is_some() || self.constant_index(id).is_some()
    }

    pub fn add(&mut self, term: Term) -> TermId {
        let operands = term.operands();
        if !operands.is_empty() && operands.iter().all(|&operand| self.literal(operand).is_some()) {
            let value = term.apply(|operand| self.literal(operand).unwrap_or(f64::NAN));
            if value.is_finite() {
                return self.number(value);
            }
        }
        if let Some(&id) = self.known.get(&term) {
            return id;
        }
        let id = self.terms.len();
        if matches!(term, Term::Parameter(_)) || !operands.is_empty() && operands.iter().all(|&id| self.is_constant(id))
        {
            self.constants.push(id);
        }
        self.known.insert(term.clone(), id);
        self.terms.push(term);
        id
    }

    /// The terms that depend on parameters alone, computed in f64.
    pub fn constant_values(&self, parameters: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = Vec::with_capacity(self.constants.len());
        for &id in &self.constants {
            values.push(match self.terms[id] {
                Term::Parameter(index) => parameters[index],
                ref term => term.apply(|operand| self.value(operand, &values)),
            });
        }
        values
    }

    /// The value of a constant term, given the [`Terms::constant_values`].
    pub fn value(&self, id: TermId, constants: &[f64]) -> f64 {
        self.literal(id).unwrap_or_else(|| constants[self.constant_index(id).expect("the term is constant")])
    }

    /// The terms that `roots` depend on, in order. `operands` says which operands of a term count.
    pub fn reachable<'a>(&'a self, roots: &[TermId], operands: impl Fn(TermId) -> &'a [TermId]) -> Vec<TermId> {
        let mut reached = vec![false; roots.iter().max().map_or(0, |last| last + 1)];
        roots.iter().for_each(|&root| reached[root] = true);
        for id in (0..reached.len()).rev() {
            if reached[id] {
                operands(id).iter().for_each(|&operand| reached[operand] = true);
            }
        }
        (0..reached.len()).filter(|&id| reached[id]).collect()
    }

    /// The graph as text, with parameters by name. Identities are hashes of it, so its form must never change.
    pub fn canonical_text(&self, parameter_name: impl Fn(usize) -> String) -> String {
        let line = |term: &Term| {
            let head = match *term {
                Term::Number(bits) => format!("{bits:x}"),
                Term::Parameter(index) => format!("parameter {}", parameter_name(index)),
                Term::State(index) => format!("state {index}"),
                Term::Input(index) => format!("input {index}"),
                Term::Memory(index) => format!("memory {index}"),
                Term::Draw(Draw { at_start, normal, index }) => format!("draw {at_start} {normal} {index}"),
                Term::Unary(operator, _) => operator.symbol().to_owned(),
                Term::Binary(operator, _) => operator.symbol().to_owned(),
                Term::Call(function, _) => function.name().to_owned(),
            };
            term.operands().iter().fold(head, |line, operand| format!("{line} {operand}")) + "\n"
        };
        self.terms.iter().map(line).collect()
    }
}
