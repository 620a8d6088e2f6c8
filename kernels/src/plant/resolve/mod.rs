//! From the sections of a plant file to the graph of its equations.

mod names;

use names::{Resolver, Viewpoint};

use super::PlantError;
use super::file::{Formula, PlantFile};
use super::reward::Reward;
use super::terms::{Term, TermId, Terms};

/// The terms of everything that a plant file defines.
#[derive(Debug)]
pub(super) struct Equations {
    pub terms: Terms,
    pub starts: Vec<TermId>,
    pub memory_starts: Vec<TermId>,
    pub next: Vec<TermId>,
    pub ends: Option<TermId>,
    pub one_hot: bool,
    /// For each input: its limits, and the range of its random values.
    pub limits: Vec<Option<[TermId; 2]>>,
    pub random_ranges: Vec<[TermId; 2]>,
    pub commands: Option<Vec<TermId>>,
    pub memory_next: Vec<TermId>,
    pub cost: Option<TermId>,
    pub end_cost: Option<TermId>,
    pub distance: Option<TermId>,
    pub saturated: Option<TermId>,
    pub noise: Option<TermId>,
    pub reward: Option<Reward>,
    pub metrics: Vec<TermId>,
    /// All of the above, each with the words that name it in a message.
    pub roots: Vec<(String, TermId)>,
    pub dynamic_parameters: Vec<usize>,
    pub reward_parameters: Vec<usize>,
    pub dynamics_hash: blake3::Hash,
    pub reward_hash: blake3::Hash,
    pub hash: blake3::Hash,
}

/// Resolves formulas, and remembers what each was.
struct Roots<'f> {
    resolver: Resolver<'f>,
    roots: Vec<(String, TermId)>,
    /// The kind and term of each root, for the hashes.
    text: String,
}

impl<'f> Roots<'f> {
    fn add(&mut self, kind: &str, name: &str, formula: &'f Formula, view: Viewpoint) -> Result<TermId, PlantError> {
        let term = self.resolver.resolve(formula, view)?;
        self.roots.push((format!("{kind} `{name}`"), term));
        self.text += &format!("{kind} {term}\n");
        Ok(term)
    }

    fn add_all<'n>(
        &mut self,
        kind: &str,
        formulas: impl Iterator<Item = (&'n String, &'f Formula)>,
        view: Viewpoint,
    ) -> Result<Vec<TermId>, PlantError> {
        formulas.map(|(name, formula)| self.add(kind, name, formula, view)).collect()
    }

    fn add_task(
        &mut self,
        key: &str,
        formula: &'f Option<Formula>,
        view: Viewpoint,
    ) -> Result<Option<TermId>, PlantError> {
        self.text += key;
        formula.as_ref().map(|formula| self.add("the task's", key, formula, view)).transpose()
    }

    fn add_range(&mut self, kind: &str, name: &str, [low, high]: &'f [Formula; 2]) -> Result<[TermId; 2], PlantError> {
        let range = [self.add(kind, name, low, Viewpoint::Constant)?, self.add(kind, name, high, Viewpoint::Constant)?];
        match range.map(|limit| self.resolver.terms.literal(limit)) {
            [Some(least), Some(most)] if least > most => Err(low.place.error("the lower limit is above the upper one")),
            _ => Ok(range),
        }
    }

    /// Refuses an infinity that is written as such. `what` names the formula in the message.
    fn require_finite(&self, what: &str, formula: &Formula, term: TermId) -> Result<(), PlantError> {
        match self.resolver.terms.literal(term) {
            Some(value) if !value.is_finite() => Err(formula.place.error(format!("{what} must be finite"))),
            _ => Ok(()),
        }
    }

    /// The parameters that have been read so far.
    fn parameters(&self) -> Vec<usize> {
        let terms = &self.resolver.terms;
        (0..terms.len())
            .filter_map(|id| if let Term::Parameter(index) = *terms.get(id) { Some(index) } else { None })
            .collect()
    }

    /// A hash of all that has been resolved so far, and of `more`.
    fn hash(&self, file: &PlantFile, more: &str) -> blake3::Hash {
        let terms = self.resolver.terms.canonical_text(|index| file.parameters[index].name.clone());
        blake3::hash(format!("{terms}{}{more}", self.text).as_bytes())
    }
}

impl Equations {
    /// Terms and draws are numbered as they are first needed, in the order below. What decides the episodes comes first,
    /// so that a new cost or metric changes none of it.
    pub fn new(file: &PlantFile) -> Result<Self, PlantError> {
        let mut roots = Roots { resolver: Resolver::new(file)?, roots: Vec::new(), text: String::new() };
        let state_names = || file.states.iter().map(|state| &state.name);
        let starts = file.states.iter().map(|state| (&state.name, &state.formula));
        let starts = roots.add_all("the start of", starts, Viewpoint::Start)?;
        let next = roots.add_all("the next value of", state_names().zip(&file.next), Viewpoint::Step)?;
        let ends = roots.add_task("ends", &file.task.ends, Viewpoint::AfterStep)?;

        let mut limits = Vec::new();
        let mut random_ranges = Vec::new();
        for input in &file.inputs {
            roots.text += "input\n";
            let own =
                input.limits.as_ref().map(|range| roots.add_range("a limit of", &input.name, range)).transpose()?;
            let random = input.random.as_ref().map(|range| roots.add_range("the random range of", &input.name, range));
            let random = random.transpose()?;
            input
                .random
                .iter()
                .flatten()
                .zip(random.into_iter().flatten())
                .try_for_each(|(formula, term)| roots.require_finite("the range of a random input", formula, term))?;
            let terms = &mut roots.resolver.terms;
            let bounded =
                |range: &[TermId; 2]| !range.iter().any(|&id| terms.literal(id).is_some_and(f64::is_infinite));
            let range = random.or(own.filter(bounded));
            random_ranges.push(range.unwrap_or_else(|| [terms.number(-1.0), terms.number(1.0)]));
            limits.push(own);
        }
        let memory_starts = file.memory.iter().map(|memory| (&memory.start.name, &memory.start.formula));
        let memory_starts = roots.add_all("the first value of", memory_starts, Viewpoint::Start)?;
        let commands = file.controller.as_ref().map(|commands| {
            let names = file.inputs.iter().map(|input| &input.name);
            roots.add_all("the command for", names.zip(commands), Viewpoint::Command)
        });
        let commands = commands.transpose()?;
        let memory_next = file.memory.iter().map(|memory| (&memory.start.name, &memory.next));
        let memory_next = roots.add_all("the update of", memory_next, Viewpoint::MemoryUpdate)?;

        let one_hot = file.inputs.iter().any(|input| input.one_hot);
        let dynamics_hash = roots.hash(file, &format!("one-hot {one_hot}"));
        let dynamic_parameters = roots.parameters();

        let reward = file
            .task
            .reward
            .as_ref()
            .map(|formula| Reward::new(formula, |name, span| roots.resolver.resolve_name(formula, name, span)));
        let reward = reward.transpose()?;
        let reward_hash = roots.hash(
            file,
            &format!("one-hot {one_hot} {}", reward.as_ref().map(Reward::canonical_text).unwrap_or_default()),
        );

        let reward_parameters = roots.parameters();

        let cost = roots.add_task("cost", &file.task.cost, Viewpoint::Step)?;
        let end_cost = roots.add_task("end_cost", &file.task.end_cost, Viewpoint::Constant)?;
        if let Some((formula, term)) = file.task.end_cost.as_ref().zip(end_cost) {
            roots.require_finite("`end_cost`", formula, term)?;
        }
        let distance = roots.add_task("distance", &file.task.distance, Viewpoint::AfterStep)?;
        let saturated = roots.add_task("saturated", &file.task.saturated, Viewpoint::Command)?;
        let noise = roots.add_task("noise", &file.task.noise, Viewpoint::Step)?;
        let reward = reward.or(cost.map(Reward::minus_cost));
        let metrics = file.metrics.iter().map(|metric| (&metric.name, &metric.formula));
        let metrics = roots.add_all("the metric", metrics, Viewpoint::Step)?;

        let inputs = file.inputs.iter().map(|input| &input.name);
        let names = state_names().chain(inputs).chain(file.metrics.iter().map(|metric| &metric.name));
        let position = file.task.position.iter().map(usize::to_string);
        let rest: Vec<String> =
            names.cloned().chain(position).chain(reward.as_ref().map(Reward::canonical_text)).collect();
        let hash = roots.hash(file, &format!("one-hot {one_hot} {}", rest.join(" ")));
        let terms = roots.resolver.terms.clone();
        roots.resolver.check_unused_lets()?;
        Ok(Self {
            terms,
            starts,
            memory_starts,
            next,
            ends,
            one_hot,
            limits,
            random_ranges,
            commands,
            memory_next,
            cost,
            end_cost,
            distance,
            saturated,
            noise,
            reward,
            metrics,
            roots: roots.roots,
            dynamic_parameters,
            reward_parameters,
            dynamics_hash,
            reward_hash,
            hash,
        })
    }
}
