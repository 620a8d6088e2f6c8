//! Looking up the names in a plant's expressions, and numbering their draws.

use std::collections::{HashMap, HashSet};

use wmsweep_expression::{BinaryOp, Expr, Function, Kind, Span};

use crate::plant::draws::Draw;
use crate::plant::file::{Formula, PlantFile};
use crate::plant::terms::{Term, TermId, Terms};
use crate::plant::{Place, PlantError};

const MAX_TERMS: usize = 200_000;
const MAX_DRAWS: usize = 1024;

/// The names that mean something of their own in a plant, or in a rule for when to send.
const RESERVED: [&str; 6] = ["next", "est", "step", "age", "error", "variance"];

/// Where an expression is evaluated, which decides what its names mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Viewpoint {
    /// Only parameters are known.
    Constant,
    /// A state is its start.
    Start,
    /// A state is its value before the step, and `next.` reads values after it.
    Step,
    /// A state is its value after the step.
    AfterStep,
    /// A state is the receiver's estimate, and an input is its command.
    Command,
    /// A state is the receiver's estimate, and an input is what is applied.
    MemoryUpdate,
    /// Every name is known. It serves to check a line of `[let]` that nothing uses.
    Anywhere,
}

#[derive(Clone, Copy)]
enum Meaning {
    Parameter(usize),
    State(usize),
    Input(usize),
    Let(usize),
    Memory(usize),
}

/// A formula from a viewpoint. Formulas are told apart by where they lie.
#[derive(Clone, Copy)]
struct Definition<'f>(&'f Formula, Viewpoint);

impl Definition<'_> {
    fn key(self) -> (*const Formula, Viewpoint) {
        (self.0, self.1)
    }
}

/// Why an expression has no term yet.
enum Obstacle<'f> {
    /// The name that is written there needs another definition first.
    Needs(Definition<'f>, Span),
    Mistake(Span, String),
}

/// A definition that is being resolved. It goes on where it stopped, so reading takes linear time.
struct Pending<'f> {
    definition: Definition<'f>,
    /// The parts of its expression that have no term yet. The last comes next, and each after its operands.
    parts: Vec<&'f Expr>,
    /// The terms of the parts that no other has taken as an operand yet.
    operands: Vec<TermId>,
}

impl<'f> Pending<'f> {
    fn new(definition: Definition<'f>) -> Self {
        let mut parts = Vec::new();
        let mut open = vec![&definition.0.expr];
        while let Some(part) = open.pop() {
            parts.push(part);
            match &part.kind {
                Kind::Number(_) | Kind::Name(_) => {}
                Kind::Unary(_, operand) => open.push(operand),
                Kind::Binary(_, a, b) => open.extend([&**a, &**b]),
                Kind::Call(_, arguments) => open.extend(arguments),
            }
        }
        Self { definition, parts, operands: Vec::new() }
    }
}

pub(super) struct Resolver<'f> {
    file: &'f PlantFile,
    meanings: HashMap<&'f str, (Meaning, Place)>,
    pub terms: Terms,
    /// `None` while a definition waits for others.
    resolved: HashMap<(*const Formula, Viewpoint), Option<TermId>>,
    /// Each draw by its formula, its place in that, and whether it is made at the start.
    draws: HashMap<(*const Formula, usize, bool), Draw>,
}

impl<'f> Resolver<'f> {
    pub fn new(file: &'f PlantFile) -> Result<Self, PlantError> {
        let mut declared: Vec<(&str, Place, Meaning)> = Vec::new();
        let mut declare = |meaning: fn(usize) -> Meaning, names: Vec<(&'f String, Place)>| {
            declared
                .extend(names.into_iter().enumerate().map(|(index, (name, place))| (&**name, place, meaning(index))));
        };
        declare(Meaning::Parameter, file.parameters.iter().map(|entry| (&entry.name, entry.place)).collect());
        declare(Meaning::State, file.states.iter().map(|entry| (&entry.name, entry.place)).collect());
        declare(Meaning::Input, file.inputs.iter().map(|entry| (&entry.name, entry.place)).collect());
        declare(Meaning::Let, file.lets.iter().map(|entry| (&entry.name, entry.place)).collect());
        declare(Meaning::Memory, file.memory.iter().map(|entry| (&entry.start.name, entry.start.place)).collect());
        let mut meanings = HashMap::new();
        for (name, place, meaning) in declared {
            if RESERVED.contains(&name) {
                return Err(
                    place.error(format!("`{name}` is reserved, as are {}; choose another name", RESERVED.join(", ")))
                );
            }
            if let Some((_, first)) = meanings.insert(name, (meaning, place)) {
                return Err(place.error(format!("`{name}` is also declared at {first}; rename one of the two")));
            }
        }
        Ok(Self { file, meanings, terms: Terms::default(), resolved: HashMap::new(), draws: HashMap::new() })
    }

    /// The term of a formula. A list of waiting definitions takes the place of recursion, so a chain may be of any length.
    pub fn resolve(&mut self, formula: &'f Formula, view: Viewpoint) -> Result<TermId, PlantError> {
        let wanted = Definition(formula, view);
        let mut waiting = vec![Pending::new(wanted)];
        while let Some(pending) = waiting.last_mut() {
            let definition = pending.definition;
            self.resolved.insert(definition.key(), None);
            let Definition(formula, _) = definition;
            match self.resume(pending) {
                Ok(_) if self.terms.len() > MAX_TERMS => {
                    return Err(formula
                        .place
                        .error(format!("the plant has over {MAX_TERMS} operations, which is the limit")));
                }
                Ok(term) => {
                    self.resolved.insert(definition.key(), Some(term));
                    waiting.pop();
                }
                Err(Obstacle::Needs(other, span)) if self.resolved.contains_key(&other.key()) => {
                    let advice = "this is defined through itself; break the circle, for example with a state's value before the step";
                    return Err(formula.error(span, advice));
                }
                Err(Obstacle::Needs(other, _)) => waiting.push(Pending::new(other)),
                Err(Obstacle::Mistake(span, message)) => return Err(formula.error(span, message)),
            }
        }
        Ok(self.resolved[&wanted.key()].expect("nothing waits any more"))
    }

    /// The term of one name in a formula of a step.
    pub fn resolve_name(&mut self, formula: &Formula, name: &str, span: Span) -> Result<TermId, PlantError> {
        match self.name(name, span, Viewpoint::Step) {
            Ok(term) => Ok(term),
            Err(Obstacle::Needs(Definition(other, view), _)) => self.resolve(other, view),
            Err(Obstacle::Mistake(span, message)) => Err(formula.error(span, message)),
        }
    }

    /// Finds the mistakes in lines that nothing uses.
    pub fn check_unused_lets(&mut self) -> Result<(), PlantError> {
        let used: HashSet<*const Formula> = self.resolved.keys().map(|&(formula, _)| formula).collect();
        let mut unused = self.file.lets.iter().filter(|entry| !used.contains(&std::ptr::from_ref(&entry.formula)));
        unused.try_for_each(|entry| self.resolve(&entry.formula, Viewpoint::Anywhere).map(drop))
    }

    /// Goes on with a definition, until it has its term or meets an obstacle.
    fn resume(&mut self, pending: &mut Pending<'f>) -> Result<TermId, Obstacle<'f>> {
        while let Some(part) = pending.parts.last() {
            let term = self.term(part, &mut pending.operands, pending.definition)?;
            pending.operands.push(term);
            pending.parts.pop();
        }
        Ok(pending.operands[0])
    }

    /// The term of one part of an expression. It takes its operands from the end of `stack`.
    fn term(&mut self, expr: &Expr, stack: &mut Vec<TermId>, within: Definition<'f>) -> Result<TermId, Obstacle<'f>> {
        let mut take = |count: usize| stack.split_off(stack.len() - count);
        let term = match &expr.kind {
            Kind::Number(value) => return Ok(self.terms.number(*value)),
            Kind::Name(name) => return self.name(name, expr.span, within.1),
            Kind::Unary(operator, _) => Term::Unary(*operator, take(1)[0]),
            Kind::Binary(operator, ..) => Term::Binary(*operator, take(2).try_into().expect("two were taken")),
            Kind::Call(function, arguments) => {
                let operands = take(arguments.len());
                match (function, &operands[..]) {
                    (Function::Normal, _) => Term::Draw(self.draw(true, expr.span, within)?),
                    (Function::Uniform, &[low, high]) => {
                        let draw = self.draw(false, expr.span, within)?;
                        return Ok(self.scaled_uniform(draw, low, high));
                    }
                    _ => Term::Call(*function, operands),
                }
            }
        };
        Ok(self.terms.add(term))
    }

    fn draw(&mut self, normal: bool, span: Span, Definition(formula, view): Definition) -> Result<Draw, Obstacle<'f>> {
        let at_start = view == Viewpoint::Start;
        let site = (std::ptr::from_ref(formula), span.start, at_start);
        if view == Viewpoint::Constant {
            return Err(Obstacle::Mistake(
                span,
                "a limit or `end_cost` cannot be random; use numbers and parameters".to_owned(),
            ));
        } else if let Some(&draw) = self.draws.get(&site) {
            return Ok(draw);
        } else if self.draws.len() >= MAX_DRAWS {
            return Err(Obstacle::Mistake(span, format!("the plant has over {MAX_DRAWS} draws, which is the limit")));
        }
        let index = self.draws.values().filter(|draw| draw.at_start == at_start && draw.normal == normal).count();
        Ok(*self.draws.entry(site).or_insert(Draw { at_start, normal, index }))
    }

    /// (u − ½)(high − low) + (low + high)/2, which is symmetric about its mean to the last bit.
    fn scaled_uniform(&mut self, draw: Draw, low: TermId, high: TermId) -> TermId {
        let half = self.terms.number(0.5);
        let draw = self.terms.add(Term::Draw(draw));
        let mut apply = |operator, a, b| self.terms.add(Term::Binary(operator, [a, b]));
        let centred = apply(BinaryOp::Sub, draw, half);
        let width = apply(BinaryOp::Sub, high, low);
        let spread = apply(BinaryOp::Mul, centred, width);
        let sum = apply(BinaryOp::Add, low, high);
        let middle = apply(BinaryOp::Mul, sum, half);
        apply(BinaryOp::Add, spread, middle)
    }

    fn name(&mut self, written: &str, span: Span, view: Viewpoint) -> Result<TermId, Obstacle<'f>> {
        use Viewpoint::{AfterStep, Anywhere, Command, Constant, MemoryUpdate, Start, Step};
        let refuse = |message: String| Err(Obstacle::Mistake(span, message));
        let (name, view) = match written.strip_prefix("next.") {
            Some(name) if matches!(view, Step | Anywhere) => (name, AfterStep),
            Some(name) if view == AfterStep => {
                return refuse(format!("this is read after the step already; write `{name}` without `next.`"));
            }
            Some(_) => {
                return refuse(format!("`{written}` is known only in [next], [metrics], the cost and the reward"));
            }
            None => (written, view),
        };
        let Some(&(meaning, _)) = self.meanings.get(name) else { return refuse(self.unknown(name)) };
        let file = self.file;
        let definition = match (meaning, view) {
            (Meaning::Parameter(index), _) => return Ok(self.terms.add(Term::Parameter(index))),
            (Meaning::Let(index), _) => Definition(&file.lets[index].formula, view),
            (_, Constant) => {
                return refuse(format!("a limit or `end_cost` cannot depend on `{name}`; use numbers and parameters"));
            }
            (Meaning::State(index), Start) => Definition(&file.states[index].formula, Start),
            (Meaning::State(index), AfterStep) => Definition(&file.next[index], Step),
            (Meaning::State(index), _) => return Ok(self.terms.add(Term::State(index))),
            (_, Start) => {
                return refuse(format!("a start cannot depend on `{name}`; use parameters, draws and other states"));
            }
            (Meaning::Input(index), Command) => match &file.controller {
                Some(commands) => Definition(&commands[index], Command),
                None => return refuse(format!("`{name}` has no command, since the plant has no [controller]")),
            },
            (Meaning::Input(index), _) => return Ok(self.terms.add(Term::Input(index))),
            (Meaning::Memory(index), Command | MemoryUpdate | Anywhere) => {
                return Ok(self.terms.add(Term::Memory(index)));
            }
            (Meaning::Memory(_), Step | AfterStep) => {
                return refuse(format!(
                    "`{name}` is the controller's memory, which only [controller] and [memory] can read"
                ));
            }
        };
        self.resolved.get(&definition.key()).copied().flatten().ok_or(Obstacle::Needs(definition, span))
    }

    fn unknown(&self, name: &str) -> String {
        let distance = |known: &str| strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase());
        let nearest = self.meanings.keys().map(|&known| (distance(known), known)).min();
        match nearest.filter(|&(distance, _)| distance <= name.len() / 3) {
            Some((_, known)) => format!("`{name}` is not declared; did you mean `{known}`?"),
            None => format!("`{name}` is not declared; add it under [parameters], [states], [inputs] or [let]"),
        }
    }
}
