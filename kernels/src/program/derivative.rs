//! Forward-mode differentiation: a pass that adds the nodes of a derivative to a program under construction.

use std::f32::consts::TAU;

use super::value::Handle;
use super::{Binary, Builder, Condition, Node, NodeId, Unary, Value};
use crate::math::lane::Lane;

/// The derivative of each of `outputs` with respect to `variable`, within one step. It is `None` where the output does
/// not depend on the variable. A branch that is not taken adds nothing to it, even if it is not finite.
///
/// # Panics
///
/// If an output depends on the variable through a network or a draw.
pub(crate) fn derivatives<'b>(outputs: &[Value<'b>], variable: Value<'b>) -> Vec<Option<Value<'b>>> {
    propagate(Quantity::Tangent, outputs, &[(variable, variable.constant(1.0))])
}

/// The variance of each of `outputs` to first order, from some `sources` that each come with their own.
///
/// It takes the operands of every operation for independent. That is exact if a source reaches an output along one
/// path only, and it needs one pass however many sources there are.
///
/// # Panics
///
/// As for [`derivatives`].
pub(crate) fn variances<'b>(outputs: &[Value<'b>], sources: &[(Value<'b>, Value<'b>)]) -> Vec<Option<Value<'b>>> {
    propagate(Quantity::Variance, outputs, sources)
}

/// What is carried from operands to results.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quantity {
    Tangent,
    /// It is multiplied by the square of each slope.
    Variance,
}

fn propagate<'b>(
    quantity: Quantity,
    outputs: &[Value<'b>],
    sources: &[(Value<'b>, Value<'b>)],
) -> Vec<Option<Value<'b>>> {
    let first = sources.iter().map(|(source, _)| source.id().index()).min().unwrap_or(usize::MAX);
    let end = outputs.iter().map(|output| output.id().index() + 1).max().unwrap_or(0);
    // The quantity at each node from `first` to `end`.
    let mut carried: Vec<Option<Value>> = vec![None; end.saturating_sub(first)];
    let at = |carried: &[Option<Value<'b>>], id: NodeId| carried[id.index().checked_sub(first)?];
    for &(source, own) in sources.iter().filter(|(source, _)| source.id().index() < end) {
        carried[source.id().index() - first] = Some(own);
    }
    for id in (first..end).map(NodeId::new) {
        let builder = outputs[0].builder();
        if builder.node(id).direct_operands().any(|operand| at(&carried, operand).is_some()) {
            carried[id.index() - first] = chain_rule(quantity, builder, id, |operand| at(&carried, operand));
        }
    }
    outputs.iter().map(|output| at(&carried, output.id())).collect()
}

/// The tangent or the variance of a node, from those that `tangent` gives for its operands.
fn chain_rule<'b>(
    quantity: Quantity,
    builder: &'b Builder,
    id: NodeId,
    tangent: impl Fn(NodeId) -> Option<Value<'b>>,
) -> Option<Value<'b>> {
    let value = |id| Value::new(builder, id);
    let result = value(id);
    let one = builder.literal(1.0);
    // A factor that is not finite must not spoil a tangent that a branch has made zero.
    let times = |id, factor: Value<'b>| {
        let zero = builder.literal(0.0);
        let tangent = tangent(id)?;
        let factor = if quantity == Quantity::Variance { factor * factor } else { factor };
        Some(if tangent.id() == one.id() {
            factor
        } else {
            Value::select(tangent.equals(zero), zero, tangent * factor)
        })
    };
    let plus = |a: Option<Value<'b>>, b: Option<Value<'b>>| a.zip(b).map(|(a, b)| a + b).or(a).or(b);
    let select = |mask: Condition<'b>, yes, no| {
        let [yes, no] = [yes, no].map(|id| tangent(id).unwrap_or(builder.literal(0.0)));
        Some(Value::select(mask, yes, no))
    };
    match builder.node(id) {
        Node::Unary(function, a) => {
            let x = value(a);
            let slope = match function {
                Unary::Not | Unary::Floor => return None,
                Unary::Abs => Value::select(x.lt(builder.literal(0.0)), builder.literal(-1.0), one),
                Unary::Sqrt => builder.literal(0.5) / result,
                Unary::SinTurns => x.cos_turns() * TAU,
                Unary::Sin => x.apply(Unary::Cos),
                Unary::Cos => -x.apply(Unary::Sin),
                Unary::Exp | Unary::FastExp => result,
                Unary::Ln => one / x,
                Unary::Tanh => one - result * result,
                Unary::Atan => one / (x * x + 1.0),
                Unary::Sigmoid => result * (one - result),
            };
            times(a, slope)
        }
        Node::Binary(operation, a, b) => match operation {
            Binary::Add => plus(tangent(a), tangent(b)),
            Binary::Sub if quantity == Quantity::Variance => plus(tangent(a), tangent(b)),
            Binary::Sub => plus(tangent(a), tangent(b).map(|t| -t)),
            Binary::Mul => plus(times(a, value(b)), times(b, value(a))),
            Binary::Div => plus(times(a, one / value(b)), times(b, -(result / value(b)))),
            Binary::Min => select(value(a).lt(value(b)), a, b),
            Binary::Max => select(value(b).lt(value(a)), a, b),
            Binary::Lt | Binary::Le | Binary::And | Binary::Or => None,
        },
        Node::MulAdd(a, b, c) => plus(plus(times(a, value(b)), times(b, value(a))), tangent(c)),
        Node::Select(mask, yes, no) => select(Condition::new(builder, mask), yes, no),
        Node::LookUp { .. } | Node::Delayed { .. } => None,
        other => panic!("{other:?} has no derivative"),
    }
}
