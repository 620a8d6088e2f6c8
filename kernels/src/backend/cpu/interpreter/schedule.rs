//! Ordering instructions so that none comes right after one whose result it reads.
//!
//! A result reaches the next instruction through memory, which takes as long as several instructions do. Formulas are
//! built depth first, so as they stand nearly every instruction would wait for the one before it.

use std::collections::VecDeque;

use super::bytecode::Opcode;
use super::lower::{Action, Statement};

/// How far ahead an instruction may be taken from. Looking further would keep more registers in use.
const WINDOW: usize = 48;

/// The same statements in a better order. None moves past a call.
pub(super) fn schedule(statements: Vec<Statement>, variables: usize) -> Vec<Statement> {
    // For each variable, the place in the new order from which it can be read without waiting.
    let mut ready_at = vec![0; variables];
    statements.iter().flat_map(|statement| &statement.results).for_each(|&result| ready_at[result] = usize::MAX);
    let mut waiting = VecDeque::from(statements);
    let mut ordered = Vec::with_capacity(waiting.len());
    while !waiting.is_empty() {
        let now = ordered.len();
        let start =
            |statement: &Statement| statement.operands.iter().map(|&operand| ready_at[operand]).fold(now, usize::max);
        let mut best = (usize::MAX, 0);
        let candidates =
            waiting.iter().take(WINDOW).take_while(|statement| !matches!(statement.action, Action::Call { .. }));
        for (index, statement) in candidates.enumerate() {
            best = best.min((start(statement), index));
            if best.0 == now {
                break;
            }
        }
        let statement = waiting.remove(best.1).expect("it is among those that wait");
        statement.results.iter().for_each(|&result| ready_at[result] = now + latency(&statement.action));
        ordered.push(statement);
    }
    ordered
}

/// About how many simple instructions it takes until a statement's results can be read.
fn latency(action: &Action) -> usize {
    match action {
        Action::Call { .. } => 0,
        Action::Compute { opcode: Opcode::Div | Opcode::Sqrt | Opcode::SinTurns, .. } => 8,
        Action::Compute { .. } => 5,
    }
}
