//! Register allocation: a linear scan that reuses a register as soon as its value has been read for the last time.

use super::BLOCK_LANES;
use super::bytecode::{Bytecode, CallSite, Instruction, Opcode, Phase};
use super::lower::{Action, Statement, Statements, Variable};
use super::schedule::schedule;
use crate::program::Program;

#[derive(Default)]
struct Registers {
    /// The register of each variable that has one.
    of: Vec<Option<usize>>,
    count: usize,
    /// The last one that was freed comes first, since it is the likeliest to be in the cache.
    free: Vec<usize>,
}

impl Registers {
    fn assign(&mut self, variable: Variable) -> usize {
        *self.of[variable].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            })
        })
    }

    fn get(&self, variable: Variable) -> usize {
        self.of[variable].expect("a variable is written before it is read")
    }

    /// Adds a statement to the last of `phases`, or to a new one if it has to wait for that one's calls.
    fn emit(&self, statement: &Statement, phases: &mut Vec<Phase>) {
        let registers = |variables: &[Variable]| variables.iter().map(|&variable| self.get(variable)).collect();
        let is_call = matches!(statement.action, Action::Call { .. });
        if phases.last().is_none_or(|phase| !is_call && !phase.calls.is_empty()) {
            phases.push(Phase::default());
        }
        let phase = phases.last_mut().expect("there is a phase now");
        match statement.action {
            Action::Compute { opcode, immediate } => {
                let mut offsets = [0; 5];
                for (offset, &variable) in offsets.iter_mut().zip(statement.results.iter().chain(&statement.operands)) {
                    *offset = (self.get(variable) * BLOCK_LANES).try_into().expect("under 2²⁶ registers");
                }
                phase.instructions.push(Instruction { opcode, offsets, immediate });
            }
            Action::Call { network, depth } => {
                let mask = self.get(statement.operands[0]);
                let inputs = registers(&statement.operands[1..]);
                phase.calls.push(CallSite { network, depth, mask, inputs, outputs: registers(&statement.results) });
            }
        }
    }
}

pub(super) fn allocate(program: &Program, mut statements: Statements) -> Bytecode {
    drop_unread(&mut statements);
    let Statements { variables, inputs, prologue, body, states, delays } = statements;
    let body = schedule(body, variables);
    let mut registers = Registers { of: vec![None; variables], ..Registers::default() };

    // What exists before the step keeps its register for good.
    let inputs = inputs.into_iter().map(|(input, variable)| (input, registers.assign(variable))).collect();
    let mut prologue_phases = Vec::new();
    for statement in &prologue {
        statement.results.iter().for_each(|&result| _ = registers.assign(result));
        registers.emit(statement, &mut prologue_phases);
    }
    let mut temporary: Vec<bool> = registers.of.iter().map(Option::is_none).collect();

    let mut last_read = vec![0; variables];
    for (place, statement) in body.iter().enumerate() {
        statement.operands.iter().for_each(|&operand| last_read[operand] = place);
    }
    let mut becomes_state = vec![None; variables];
    for &(state, next) in &states {
        becomes_state[next] = Some(state);
        temporary[next] = false;
    }

    let mut phases = Vec::new();
    for (place, statement) in body.iter().enumerate() {
        // An instruction reads each vector before it writes it, so a result may take an operand's register.
        let mut release = |registers: &mut Registers, variables: &[Variable]| {
            for &variable in variables.iter().filter(|&&variable| last_read[variable] <= place) {
                if std::mem::take(&mut temporary[variable]) {
                    registers.free.push(registers.get(variable));
                }
            }
        };
        release(&mut registers, &statement.operands);
        for &result in &statement.results {
            // A state's next value goes straight to its register if the old one is read no more.
            match becomes_state[result].filter(|&state| last_read[state] <= place) {
                Some(state) => registers.of[result] = registers.of[state],
                None => _ = registers.assign(result),
            }
        }
        registers.emit(statement, &mut phases);
        release(&mut registers, &statement.results);
    }
    for &(state, next) in states.iter().filter(|&&(state, next)| registers.get(state) != registers.get(next)) {
        let action = Action::Compute { opcode: Opcode::Copy, immediate: 0 };
        registers.emit(&Statement { action, results: vec![state], operands: vec![next] }, &mut phases);
    }

    let conditions = program.condition_nodes();
    let register_of_state = |state: usize| registers.get(states[state].0);
    let last = |&state: &usize| (register_of_state(state), conditions[program.states[state].initial.index()]);
    Bytecode {
        registers: registers.count,
        inputs,
        prologue: prologue_phases.pop().unwrap_or_default(),
        phases,
        sums: program.sums.len(),
        records: program.records.len(),
        delays,
        lasts: program.lasts.iter().map(last).collect(),
        running: program.running.map(register_of_state),
    }
}

/// Drops the statements whose results nothing reads, such as scalars that became immediates.
fn drop_unread(statements: &mut Statements) {
    let mut read = vec![false; statements.variables];
    for &(state, next) in &statements.states {
        read[state] = true;
        read[next] = true;
    }
    for part in [&mut statements.body, &mut statements.prologue] {
        part.reverse();
        part.retain(|statement| {
            let needed = statement.results.is_empty() || statement.results.iter().any(|&result| read[result]);
            statement.operands.iter().for_each(|&operand| read[operand] |= needed);
            needed
        });
        part.reverse();
    }
}
