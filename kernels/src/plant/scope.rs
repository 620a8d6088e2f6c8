//! Turning terms into the operations of a program, in f32.

use std::f32::consts::{LOG2_E, LOG10_E};

use wmsweep_expression::{BinaryOp, Function, UnaryOp};

use super::Noise;
use super::terms::{Term, TermId, Terms};
use crate::math::lane::Lane;
use crate::program::{Builder, Condition, Input, Unary, Value};

/// Whole powers up to this one are repeated products.
const MAX_PRODUCT_POWER: f64 = 64.0;

/// What the names of some expressions stand for.
#[derive(Clone)]
pub(super) struct Scope<'b> {
    pub builder: &'b Builder,
    pub terms: &'b Terms,
    pub state: Vec<Value<'b>>,
    pub input: Vec<Value<'b>>,
    pub memory: Vec<Value<'b>>,
    /// Without it, each draw is its mean.
    pub noise: Option<Noise<'b>>,
}

/// A term in a program. The language has only numbers, and a condition becomes one only where it has to.
#[derive(Clone, Copy)]
enum Lowered<'b> {
    Number(Value<'b>),
    Condition(Condition<'b>),
    /// The mean of a normal draw, or a multiple of that.
    NoNoise,
}

impl<'b> Scope<'b> {
    pub fn number(&self, root: TermId) -> Value<'b> {
        self.as_number(self.lower(&[root])[0])
    }

    pub fn numbers(&self, roots: &[TermId]) -> Vec<Value<'b>> {
        self.lower(roots).into_iter().map(|lowered| self.as_number(lowered)).collect()
    }

    pub fn condition(&self, root: TermId) -> Condition<'b> {
        self.as_condition(self.lower(&[root])[0])
    }

    fn as_number(&self, lowered: Lowered<'b>) -> Value<'b> {
        match lowered {
            Lowered::Number(value) => value,
            Lowered::Condition(condition) => condition.to_number(),
            Lowered::NoNoise => self.builder.literal(0.0),
        }
    }

    fn as_condition(&self, lowered: Lowered<'b>) -> Condition<'b> {
        match lowered {
            Lowered::Condition(condition) => condition,
            number => self.builder.literal(0.0).lt(self.as_number(number).abs()),
        }
    }

    fn lower(&self, roots: &[TermId]) -> Vec<Lowered<'b>> {
        let builder = self.builder;
        let terms = self.terms;
        let needed = terms.reachable(roots, |id| if terms.is_constant(id) { &[] } else { terms.get(id).operands() });
        let mut lowered = vec![Lowered::NoNoise; needed.last().map_or(0, |last| last + 1)];
        for id in needed {
            lowered[id] = match (terms.get(id), terms.constant_index(id)) {
                (_, Some(index)) => Lowered::Number(builder.input(Input::Constant(index))),
                (&Term::Number(bits), _) => Lowered::Number(builder.literal(f64::from_bits(bits) as f32)),
                (Term::Parameter(_), _) => unreachable!("a parameter is a constant"),
                (&Term::State(index), _) => Lowered::Number(self.state[index]),
                (&Term::Input(index), _) => Lowered::Number(self.input[index]),
                (&Term::Memory(index), _) => Lowered::Number(self.memory[index]),
                (&Term::Draw(draw), _) => match self.noise {
                    Some(noise) => Lowered::Number(noise.draw(builder, draw)),
                    None if draw.normal => Lowered::NoNoise,
                    None => Lowered::Number(builder.literal(0.5)),
                },
                (&Term::Unary(UnaryOp::Neg, a), _) => Lowered::Number(-self.as_number(lowered[a])),
                (&Term::Unary(UnaryOp::Not, a), _) => Lowered::Condition(!self.as_condition(lowered[a])),
                (&Term::Binary(operator, [a, b]), _) => self.binary(operator, lowered[a], lowered[b], terms.literal(b)),
                (Term::Call(function, operands), _) => {
                    let arguments: Vec<Lowered> = operands.iter().map(|&operand| lowered[operand]).collect();
                    let constant: Vec<bool> = operands.iter().map(|&operand| terms.is_constant(operand)).collect();
                    Lowered::Number(self.call(*function, &arguments, &constant))
                }
            };
        }
        roots.iter().map(|&root| lowered[root]).collect()
    }

    /// `literal` is the second operand's value, if that is a plain number.
    fn binary(&self, operator: BinaryOp, a: Lowered<'b>, b: Lowered<'b>, literal: Option<f64>) -> Lowered<'b> {
        match (operator, a, b) {
            (BinaryOp::Mul, Lowered::NoNoise, _) | (BinaryOp::Mul, _, Lowered::NoNoise) => return Lowered::NoNoise,
            (BinaryOp::And, ..) => return Lowered::Condition(self.as_condition(a) & self.as_condition(b)),
            (BinaryOp::Or, ..) => return Lowered::Condition(self.as_condition(a) | self.as_condition(b)),
            _ => {}
        }
        let a = self.as_number(a);
        let b = self.as_number(b);
        match operator {
            BinaryOp::Add => Lowered::Number(a + b),
            BinaryOp::Sub => Lowered::Number(a - b),
            BinaryOp::Mul => Lowered::Number(a * b),
            BinaryOp::Div => Lowered::Number(a / b),
            BinaryOp::Pow => Lowered::Number(match literal {
                Some(0.5) => a.sqrt(),
                Some(power) if power.fract() == 0.0 && power.abs() <= MAX_PRODUCT_POWER => a.powi(power as i32),
                _ => a.powf(b),
            }),
            BinaryOp::Lt => Lowered::Condition(a.lt(b)),
            BinaryOp::Le => Lowered::Condition(a.le(b)),
            BinaryOp::Gt => Lowered::Condition(b.lt(a)),
            BinaryOp::Ge => Lowered::Condition(b.le(a)),
            BinaryOp::Eq => Lowered::Condition(a.equals(b)),
            BinaryOp::Ne => Lowered::Condition(!a.equals(b)),
            BinaryOp::And | BinaryOp::Or => unreachable!("logic is lowered above"),
        }
    }

    /// `constant` says of each argument whether it is one, and so cannot be NaN.
    fn call(&self, function: Function, arguments: &[Lowered<'b>], constant: &[bool]) -> Value<'b> {
        let number = |index: usize| self.as_number(arguments[index]);
        // A program's minimum and maximum pass on a NaN in their second operand alone, and a plant's must hide none.
        let extreme = |pick: fn(Value<'b>, Value<'b>) -> Value<'b>, a: Value<'b>, b: Value<'b>, constant: [bool; 2]| {
            match constant {
                [true, _] => pick(a, b),
                [_, true] => pick(b, a),
                _ => Value::select(a.le(a), pick(a, b), a),
            }
        };
        match function {
            Function::If => Value::select(self.as_condition(arguments[0]), number(1), number(2)),
            Function::Abs => number(0).abs(),
            Function::Sqrt => number(0).sqrt(),
            Function::Exp => number(0).apply(Unary::Exp),
            Function::Ln => number(0).apply(Unary::Ln),
            Function::Log10 => number(0).apply(Unary::Ln) * LOG10_E,
            Function::Log2 => number(0).apply(Unary::Ln) * LOG2_E,
            Function::Sin => number(0).apply(Unary::Sin),
            Function::Cos => number(0).apply(Unary::Cos),
            Function::Tan => number(0).apply(Unary::Sin) / number(0).apply(Unary::Cos),
            Function::SinTurns => number(0).apply(Unary::SinTurns),
            Function::CosTurns => number(0).cos_turns(),
            Function::Tanh => number(0).apply(Unary::Tanh),
            Function::Floor => number(0).apply(Unary::Floor),
            Function::Sign => number(0).sign(),
            Function::Atan2 => number(0).atan2(number(1)),
            Function::Min => extreme(Lane::min, number(0), number(1), [constant[0], constant[1]]),
            Function::Max => extreme(Lane::max, number(0), number(1), [constant[0], constant[1]]),
            Function::Clip => {
                let raised = extreme(Lane::max, number(0), number(1), [constant[0], constant[1]]);
                extreme(Lane::min, raised, number(2), [false, constant[2]])
            }
            Function::Normal | Function::Uniform => unreachable!("draws are terms of their own"),
        }
    }
}
