//! The sections of a plant file, with their expressions parsed but their names not yet looked up.

mod reader;

use reader::{Field, Reader};
use wmsweep_expression::{Expr, Span};

use super::{Place, PlantError};

const MAX_BYTES: usize = 4 << 20;
const MAX_STATES: usize = 256;
/// The most parameters, and likewise inputs, memories and metrics.
const MAX_ENTRIES: usize = 128;

const SECTIONS: [&str; 10] =
    ["parameters", "states", "inputs", "let", "next", "memory", "controller", "task", "metrics", "defaults"];
const TASK_KEYS: [&str; 9] =
    ["cost", "ends", "end_cost", "distance", "reward", "saturated", "noise", "position", "random_lifetime"];

/// One of a plant's parameters.
#[derive(Clone, Debug)]
pub struct PlantParameter {
    /// Its name in grids and results.
    pub name: String,
    /// Where it is declared.
    pub place: Place,
    /// Its value unless a grid gives another.
    pub default: f64,
    /// Its least value, or −∞.
    pub min: f64,
    /// Its greatest value, or ∞.
    pub max: f64,
    /// Its unit, or nothing.
    pub unit: String,
    /// What it means, or nothing.
    pub help: String,
}

/// A plant's own default for a parameter of a study.
#[derive(Clone, Debug)]
pub struct PlantDefault {
    /// The parameter.
    pub name: String,
    /// Where the default is given.
    pub place: Place,
    /// The default.
    pub value: DefaultValue,
}

/// A value in `[defaults]`.
#[derive(Clone, Debug)]
pub enum DefaultValue {
    /// An integer.
    Integer(i64),
    /// Any other number.
    Real(f64),
    /// `true` or `false`.
    Flag(bool),
    /// A word.
    Text(String),
}

/// An expression with its place in the file.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    pub expr: Expr,
    text: String,
    pub place: Place,
}

impl Formula {
    /// A mistake in a part of it.
    pub fn error(&self, span: Span, message: impl Into<String>) -> PlantError {
        self.place.after(&self.text[..span.start]).error(message)
    }
}

/// A name and its expression.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: String,
    pub place: Place,
    pub formula: Formula,
}

pub(super) struct InputEntry {
    pub name: String,
    pub place: Place,
    pub one_hot: bool,
    pub limits: Option<[Formula; 2]>,
    /// The range of its random values, if that is not its limits.
    pub random: Option<[Formula; 2]>,
}

pub(super) struct MemoryEntry {
    pub start: Entry,
    pub next: Formula,
}

pub(super) struct Task {
    pub cost: Option<Formula>,
    pub ends: Option<Formula>,
    pub end_cost: Option<Formula>,
    pub distance: Option<Formula>,
    pub reward: Option<Formula>,
    pub saturated: Option<Formula>,
    pub noise: Option<Formula>,
    pub position: Vec<usize>,
    pub random_lifetime: f64,
}

pub(super) struct PlantFile {
    pub parameters: Vec<PlantParameter>,
    /// Each with its start.
    pub states: Vec<Entry>,
    pub inputs: Vec<InputEntry>,
    pub lets: Vec<Entry>,
    /// In the order of the states.
    pub next: Vec<Formula>,
    pub memory: Vec<MemoryEntry>,
    /// In the order of the inputs.
    pub controller: Option<Vec<Formula>>,
    pub task: Task,
    pub metrics: Vec<Entry>,
    pub defaults: Vec<PlantDefault>,
}

impl PlantFile {
    pub fn parse(text: &str) -> Result<Self, PlantError> {
        if text.len() > MAX_BYTES {
            return Err(Place::FIRST.error("the file is over 4 MiB, which is the limit for a plant"));
        }
        let reader = Reader::new(text)?;
        let root = reader.root();
        root.allow_only(&SECTIONS, "a section of a plant file")?;
        let section = |name, most| root.get(name).map_or(Ok(Vec::new()), |section| section.named_fields(most));
        let entries = |name, most| section(name, most)?.iter().map(entry).collect::<Result<Vec<_>, _>>();

        let states = entries("states", MAX_STATES)?;
        if states.is_empty() {
            return Err(Place::FIRST.error("a plant needs [states], with a line such as `x = 0` for each state"));
        }
        let inputs = section("inputs", MAX_ENTRIES)?.iter().map(input).collect::<Result<Vec<_>, _>>()?;
        if let Some(odd) = inputs.iter().find(|input| input.one_hot != inputs[0].one_hot) {
            return Err(odd.place.error("either all inputs are \"one-hot\", or none is"));
        }
        let state_names: Vec<_> = states.iter().map(|state| (state.name.as_str(), state.place)).collect();
        let input_names: Vec<_> = inputs.iter().map(|input| (input.name.as_str(), input.place)).collect();
        let controller = match root.get("controller") {
            Some(_) => Some(one_for_each(entries("controller", usize::MAX)?, &input_names, "controller", "input")?),
            None => None,
        };
        Ok(Self {
            parameters: section("parameters", MAX_ENTRIES)?.iter().map(parameter).collect::<Result<_, _>>()?,
            lets: entries("let", usize::MAX)?,
            next: one_for_each(entries("next", usize::MAX)?, &state_names, "next", "state")?,
            memory: section("memory", MAX_ENTRIES)?.iter().map(memory).collect::<Result<_, _>>()?,
            controller,
            task: task(root.get("task"), &states)?,
            metrics: entries("metrics", MAX_ENTRIES)?,
            defaults: section("defaults", usize::MAX)?.iter().map(Field::default).collect::<Result<_, _>>()?,
            states,
            inputs,
        })
    }
}

fn entry(field: &Field) -> Result<Entry, PlantError> {
    Ok(Entry { name: field.name.to_owned(), place: field.place, formula: field.formula()? })
}

/// The expressions of a section that has a line for each of `names`, in the order of those.
fn one_for_each(
    entries: Vec<Entry>,
    names: &[(&str, Place)],
    section: &str,
    kind: &str,
) -> Result<Vec<Formula>, PlantError> {
    if let Some(Entry { name, place, .. }) =
        entries.iter().find(|entry| names.iter().all(|(name, _)| *name != entry.name))
    {
        return Err(
            place.error(format!("`{name}` is no {kind}; declare it under [{kind}s], or move this line to [let]"))
        );
    }
    let formula = |&(name, place): &(&str, Place)| match entries.iter().find(|entry| entry.name == name) {
        Some(entry) => Ok(entry.formula.clone()),
        None => Err(place.error(format!("the {kind} `{name}` has no line under [{section}]; add one"))),
    };
    names.iter().map(formula).collect()
}

fn parameter(field: &Field) -> Result<PlantParameter, PlantError> {
    let number = |key, otherwise| field.get(key).map_or(Ok(otherwise), |field| field.number());
    let text = |key| field.get(key).map_or(Ok(""), |field| field.text()).map(str::to_owned);
    let default = if field.is_table() {
        field.allow_only(&["default", "min", "max", "unit", "help"], "a key of a parameter")?;
        field.required("default")?.number()?
    } else {
        field.number()?
    };
    let min = number("min", f64::NEG_INFINITY)?;
    let max = number("max", f64::INFINITY)?;
    if !(default.is_finite() && min <= default && default <= max) {
        return Err(field
            .place
            .error(format!("the default of `{}` must be finite, and from {min} to {max}", field.name)));
    }
    let name = field.name.to_owned();
    Ok(PlantParameter { name, place: field.place, default, min, max, unit: text("unit")?, help: text("help")? })
}

fn input(field: &Field) -> Result<InputEntry, PlantError> {
    let mut input =
        InputEntry { name: field.name.to_owned(), place: field.place, one_hot: false, limits: None, random: None };
    if field.text().is_ok_and(|text| text.eq_ignore_ascii_case("one-hot")) {
        input.one_hot = true;
    } else if field.is_table() {
        field.allow_only(&["limits", "random"], "a key of an input")?;
        input.limits = field.get("limits").map_or(Ok(None), |field| field.range())?;
        input.random = field.get("random").map_or(Ok(None), |field| field.range())?;
    } else {
        input.limits = field.range()?;
    }
    Ok(input)
}

fn memory(field: &Field) -> Result<MemoryEntry, PlantError> {
    field.allow_only(&["start", "next"], "a key of a memory")?;
    let start = Entry { name: field.name.to_owned(), place: field.place, formula: field.required("start")?.formula()? };
    Ok(MemoryEntry { start, next: field.required("next")?.formula()? })
}

fn task(section: Option<Field>, states: &[Entry]) -> Result<Task, PlantError> {
    section.as_ref().map(|section| section.allow_only(&TASK_KEYS, "a key of [task]")).transpose()?;
    let get = |key| section.as_ref().and_then(|section| section.get(key));
    let formula = |key| get(key).map(|field| field.formula()).transpose();
    let mut position = Vec::new();
    for field in get("position").map(|field| field.items()).transpose()?.unwrap_or_default() {
        let name = field.text()?;
        match states.iter().position(|state| state.name == name) {
            None => return Err(field.place.error(format!("`{name}` is no state; use names from [states]"))),
            Some(index) if position.contains(&index) => {
                return Err(field.place.error(format!("`{name}` is in `position` twice; remove one")));
            }
            Some(index) => position.push(index),
        }
    }
    let task = Task {
        cost: formula("cost")?,
        ends: formula("ends")?,
        end_cost: formula("end_cost")?,
        distance: formula("distance")?,
        reward: formula("reward")?,
        saturated: formula("saturated")?,
        noise: formula("noise")?,
        position: if position.is_empty() { (0..states.len()).collect() } else { position },
        random_lifetime: get("random_lifetime").map_or(Ok(f64::INFINITY), |field| field.number())?.max(1.0),
    };
    match (&task.cost, &task.ends, &task.end_cost) {
        (Some(_), Some(ends), None) => Err(ends.place.error(
            "with `ends`, [task] needs `end_cost`, the cost of each step that an ended episode misses; \
             otherwise failing early would look cheap",
        )),
        (None, _, Some(end_cost)) | (_, None, Some(end_cost)) => Err(end_cost
            .place
            .error("`end_cost` has no effect without both `cost` and `ends`; add those, or remove it")),
        _ => Ok(task),
    }
}
