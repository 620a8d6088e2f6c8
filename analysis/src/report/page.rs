//! One run's part of the report: its sections, and what goes into each.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;
use serde::Serialize;

use super::card::{self, Card, FigureSource};
use super::choose::{self, Chooser};
use super::facts::Facts;
use super::gates::Gates;
use super::glossary::{self, Term};
use super::troubles::{Trouble, troubles};
use super::{ReportOptions, within};
use crate::conventions::Role;
use crate::sample::Selection;
use crate::table::Key;
use crate::wording::{count, list};
use crate::{Result, Results, Scope};

const POLICIES: &str = "A policy that sends more wins for that reason alone, so policies are drawn against the budget \
    that they spent, and compared within each seed at equal budget.";
const EXPLORATORY: &str = "The report chose these comparisons after the run, so they are exploratory.";

#[derive(Serialize)]
pub(super) struct Section {
    pub heading: &'static str,
    guide: Vec<&'static str>,
    pub cards: Vec<Card>,
}

impl Section {
    fn new(heading: &'static str, guide: &[&'static str], cards: Vec<Card>) -> Self {
        Self { heading, guide: guide.to_vec(), cards }
    }
}

/// Says each thing once: a guide at the first figure of its kind, and a note at the first figure that it concerns.
fn fold_repeats(sections: &mut [Section], page_notes: &[String]) {
    let mut explained = HashSet::from([""]);
    let mut said = HashSet::new();
    for Section { guide, cards, .. } in sections {
        for card in cards.iter_mut().filter(|card| !card.svg.is_empty()) {
            guide.extend(explained.insert(card.guide).then_some(card.guide));
            let notes = card.notes.drain(..).filter(|note| !page_notes.contains(note));
            (card.notes, card.repeated_notes) = notes.partition(|note| said.insert(note.clone()));
        }
    }
}

#[derive(Serialize)]
pub(super) struct Page {
    pub name: String,
    study: Option<String>,
    version: Option<String>,
    size: String,
    /// What to say if the run is unfinished.
    partial: Option<String>,
    notes: Vec<String>,
    facts: Facts,
    grid: Option<String>,
    gates: Option<Gates>,
    pub sections: Vec<Section>,
    troubles: Vec<Trouble>,
    columns: Vec<Term>,
    fields: Vec<Term>,
}

/// The sections that the report chooses itself, about `metrics` over the parameters `drawn`.
fn chosen(selection: &Selection, drawn: &[Key], metrics: &[String], source: &FigureSource) -> Result<Vec<Section>> {
    let (axes, _) = selection.free_and_following(drawn, &[]);
    let choosers: Vec<Chooser> =
        metrics.par_iter().map(|metric| Chooser::new(selection, &axes, metric)).collect::<Result<_>>()?;
    let (leading, others) = choosers.split_at(choosers.len().min(1));

    let policy = drawn.iter().find(|key| selection.table.roles.has(&key.name, &Role::Policy));
    let policy = policy.zip(selection.table.column_for(Role::Budget));
    let policies =
        policy.iter().flat_map(|(policy, budget)| choosers.iter().take(2).flat_map(|it| it.policies(policy, budget)));
    let lines = choosers.par_iter().flat_map(Chooser::lines);
    let heat_maps = others.iter().flat_map(|other| other.heat_maps().take(1));
    let heat_maps = leading.iter().flat_map(Chooser::heat_maps).chain(heat_maps);
    let fits = choosers.iter().find(|chooser| chooser.may_be_power_law()).into_iter().flat_map(Chooser::fits);
    let comparisons = leading.iter().flat_map(Chooser::comparisons);
    Ok(vec![
        Section::new("Policies at equal budget", &[POLICIES], source.cards(policies.collect())),
        Section::new("Each metric against each axis", &[], source.cards(lines.collect())),
        Section::new("Pairs of axes", &[], source.cards(heat_maps.collect())),
        Section::new("Power laws", &[], source.cards(fits.collect())),
        Section::new("Paired comparisons", &[EXPLORATORY], source.cards(comparisons.collect())),
    ])
}

impl Page {
    pub fn new(results: &Results, options: &ReportOptions) -> Result<Self> {
        let table = &results.table;
        let scope = Scope {
            conditions: options.conditions.clone(),
            by: options.by.clone(),
            unit: options.unit.clone(),
            survivors: options.survivors,
            ..Scope::default()
        };
        let mut selection = Selection::new(table, &scope)?;
        let named = selection.explicit_by()?;
        let mut varying = selection.varying(&options.metric.iter().map(String::as_str).collect::<Vec<_>>())?;
        let drawn = named.unwrap_or_else(|| varying.clone());
        let lacks = |keys: &[Key], key: &Key| keys.iter().all(|known| known.name != key.name);
        varying.extend(drawn.iter().filter(|key| lacks(&varying, key)).cloned().collect::<Vec<_>>());
        let facts = Facts::new(&selection, &varying)?;

        let partial = table.partial_note.clone();
        let mut remarks: Vec<String> = partial.iter().cloned().collect();
        let own = results.recipe.figure.iter().map(|figure| card::of_figure(figure, results, &remarks)).collect();
        let mut sections = vec![Section::new("The grid's own figures", &[], own)];
        let source = FigureSource { table, context: &[], followers: &facts.followers, remarks: &remarks };
        let within = Section::new("Within a cell", &[], within::cards(results, &selection, &source));

        let pooled: Vec<Key> = varying.iter().filter(|key| lacks(&drawn, key)).cloned().collect();
        let (pooled, _) = selection.free_and_following(&pooled, &drawn);
        if !pooled.is_empty() {
            remarks.push(format!("Each seed's value is a mean over {}.", list(pooled.iter().map(|key| &key.name))));
        }
        let metrics =
            if options.metric.is_empty() { choose::metrics(&selection, &varying)? } else { options.metric.clone() };
        let source = FigureSource { table, context: &[], followers: &facts.followers, remarks: &remarks };
        sections.extend(chosen(&selection, &drawn, &metrics, &source)?);
        sections.push(within);
        sections.retain(|section| !section.cards.is_empty());
        fold_repeats(&mut sections, &selection.notes);

        let has_gates = !results.recipe.gate.is_empty() || !results.withdrawn.is_empty();
        let rows = count((0..table.rows()).filter(|&row| selection.keeps(row)).count(), "row");
        let mut page = Self {
            name: results.name.clone(),
            study: table.about.study.clone(),
            version: table.about.version.clone(),
            size: if scope.conditions.is_empty() { rows } else { format!("{rows} where {}", list(&scope.conditions)) },
            notes: selection.notes.iter().filter(|note| Some(*note) != partial.as_ref()).cloned().collect(),
            partial,
            facts,
            grid: Some(&table.about.grid)
                .filter(|grid| !grid.is_null())
                .map(|grid| format!("{grid:#}").chars().take(100_000).collect()),
            gates: has_gates.then(|| Gates::new(results)).transpose()?,
            sections,
            troubles: troubles(&selection, &varying)?,
            columns: Vec::new(),
            fields: Vec::new(),
        };
        (page.columns, page.fields) = page.glossary(results);
        Ok(page)
    }

    /// The columns and the fields that the page names.
    fn glossary(&self, results: &Results) -> (Vec<Term>, Vec<Term>) {
        let cards = || self.sections.iter().flat_map(|section| &section.cards);
        let claims = || self.gates.iter().flat_map(|gates| &gates.claims);
        let steps = self.gates.iter().flat_map(|gates| &gates.steps);
        let keys: Vec<_> = claims().map(|claim| &claim.definition).chain(steps).flat_map(|it| &it.keys).collect();
        let values_of = |wanted: &'static [&str]| {
            keys.iter().filter(|(key, _)| wanted.contains(&key.as_str())).map(|(_, value)| value.as_str())
        };

        let texts = cards().flat_map(|card| &card.columns).map(String::as_str);
        let texts = texts.chain(values_of(&["metric", "x", "y", "at_equal"]));
        let columns: Vec<&str> = texts.flat_map(glossary::names).collect();
        let tables = cards().flat_map(|card| &card.numbers).chain(claims().map(|claim| &claim.verdicts));
        let headers = tables.flat_map(|table| &table.header).map(String::as_str);
        let fields: BTreeSet<&str> =
            headers.chain(values_of(&["field"])).filter(|it| !self.facts.is_axis(it)).collect();
        (glossary::columns(&results.table.about, &columns, |name| self.facts.is_axis(name)), glossary::fields(&fields))
    }
}
