//! Forward-mode differentiation: a pass that adds the nodes of a derivative to a program under construction.

use std::collections::HashMap;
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
    let builder = variable.builder();
    let mut tangents = HashMap::from([(variable.id(), builder.literal(1.0))]);
    let end = outputs.iter().map(|output| output.id().index() + 1).max().unwrap_or(0);
    for id in (variable.id().index() + 1..end).map(NodeId::new) {
        let node = builder.node(id);
        if node.direct_operands().any(|operand| tangents.contains_key(&operand))
            && let Some(tangent) = chain_rule(builder, id, &tangents)
        {
            tangents.insert(id, tangent);
        }
    }
    outputs.iter().map(|output| tangents.get(&output.id()).copied()).collect()
}

/// The tangent of a node from those of its operands.
fn chain_rule<'b>(builder: &'b Builder, id: NodeId, tangents: &HashMap<NodeId, Value<'b>>) -> Option<Value<'b>> {
    let value = |id| Value::new(builder, id);
    let tangent = |id| tangents.get(&id).copied();
    let result = value(id);
    let one = builder.literal(1.0);
    // A factor that is not finite must not spoil a tangent that a branch has made zero.
    let times = |id, factor: Value<'b>| {
        let zero = builder.literal(0.0);
        tangent(id).map(|t| if t.id() == one.id() { factor } else { Value::select(t.equals(zero), zero, t * factor) })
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
