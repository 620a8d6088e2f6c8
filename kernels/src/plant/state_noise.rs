//! How much noise the draws of a step put on each state.

use wmsweep_expression::{BinaryOp, Function, UnaryOp};

use super::Transition;
use super::draws::Draw;
use super::scope::Scope;
use super::terms::{Term, TermId};
use crate::math::lane::Lane;
use crate::program::{Value, derivatives, variances};

/// The noise on one state.
#[derive(Clone, Copy)]
pub(super) struct StateNoise<'b> {
    /// Its size, roughly, in the first step in which a draw reaches the state.
    pub variance: Value<'b>,
    /// Whether a draw enters the state's own equation, and not only that of a state which it follows.
    pub direct: bool,
}

impl<'b> Transition<'b> {
    /// The size of the step's noise: the task's `noise`, or else the root of the states' summed variances, to first order.
    pub fn noise_level(&self) -> Value<'b> {
        if let Some(term) = self.equations.noise {
            return self.scope.number(term);
        }
        let parts = self.draws().into_iter().flat_map(|(draw, variance)| {
            derivatives(&self.next, draw).into_iter().flatten().map(move |slope| slope * slope * variance)
        });
        parts.fold(self.scope.builder.literal(0.0), |sum, part| sum + part).sqrt()
    }

    /// The noise on each state, or `None` for one that no draw ever reaches.
    pub(super) fn state_noise(&self) -> Vec<Option<StateNoise<'b>>> {
        let mut found = variances(&self.next, &self.draws());
        if self.draws_cause_jumps() {
            // A jump has no slope, so it shows only against the step without noise.
            let means = Scope { noise: None, ..self.scope.clone() }.numbers(&self.equations.next);
            let random = self.random_terms();
            for index in (0..found.len()).filter(|&index| random[self.equations.next[index]]) {
                let jump = self.next[index] - means[index];
                found[index] = Some(found[index].map_or(jump * jump, |variance| variance.max(jump * jump)));
            }
        }
        // In each further step, the noise spreads from the states that it has just reached to those that follow them.
        let mut reached: Vec<usize> = (0..found.len()).filter(|&index| found[index].is_some()).collect();
        while !reached.is_empty() {
            let sources: Vec<_> =
                reached.iter().filter_map(|&index| Some((self.scope.state[index], found[index]?))).collect();
            let open: Vec<usize> = (0..found.len()).filter(|&index| found[index].is_none()).collect();
            let outputs: Vec<Value> = open.iter().map(|&index| self.next[index]).collect();
            open.iter().zip(variances(&outputs, &sources)).for_each(|(&index, variance)| found[index] = variance);
            reached = open.into_iter().filter(|&index| found[index].is_some()).collect();
        }
        let noise = |(variance, direct): (Option<Value<'b>>, bool)| Some(StateNoise { variance: variance?, direct });
        found.into_iter().zip(self.directly_noisy()).map(noise).collect()
    }

    /// The terms that the next state is computed from, in order.
    fn step_terms(&self) -> Vec<TermId> {
        let terms = &self.equations.terms;
        terms.reachable(&self.equations.next, |id| terms.get(id).operands())
    }

    /// The draws that the next state depends on, each with its variance.
    fn draws(&self) -> Vec<(Value<'b>, Value<'b>)> {
        let builder = self.scope.builder;
        let draw = |id| match *self.equations.terms.get(id) {
            Term::Draw(Draw { normal, .. }) => {
                Some((self.scope.number(id), builder.literal(if normal { 1.0 } else { 1.0 / 12.0 })))
            }
            _ => None,
        };
        self.step_terms().into_iter().filter_map(draw).collect()
    }

    /// For each term, whether it depends on a draw through operands for which `passes` holds.
    fn terms_after_draws(&self, passes: impl Fn(TermId) -> bool) -> Vec<bool> {
        let terms = &self.equations.terms;
        let mut random: Vec<bool> = Vec::with_capacity(terms.len());
        for term in (0..terms.len()).map(|id| terms.get(id)) {
            let inherits = term.operands().iter().any(|&operand| random[operand] && passes(operand));
            random.push(inherits || matches!(term, Term::Draw(_)));
        }
        random
    }

    /// For each term, whether it depends on a draw.
    fn random_terms(&self) -> Vec<bool> {
        self.terms_after_draws(|_| true)
    }

    /// For each state, whether a draw reaches it other than through the next value of another state.
    fn directly_noisy(&self) -> Vec<bool> {
        let next = &self.equations.next;
        let is_draw = |id| matches!(self.equations.terms.get(id), Term::Draw(_));
        let direct = self.terms_after_draws(|id| is_draw(id) || !next.contains(&id));
        next.iter().map(|&id| direct[id]).collect()
    }

    /// Whether a draw passes through a function that jumps, as in `if(uniform(0, 1) < p, 1, -1)`.
    fn draws_cause_jumps(&self) -> bool {
        let random = self.random_terms();
        self.step_terms().into_iter().filter(|&id| random[id]).any(|id| match self.equations.terms.get(id) {
            Term::Unary(operator, _) => *operator == UnaryOp::Not,
            Term::Binary(operator, _) => operator.is_comparison() || matches!(operator, BinaryOp::And | BinaryOp::Or),
            Term::Call(Function::If, operands) => random[operands[0]],
            Term::Call(function, _) => matches!(function, Function::Floor | Function::Sign),
            _ => false,
        })
    }
}
