//! The report: one HTML file with no outside references, that says what was run and what came of it.

mod choose;
mod facts;
mod figures;
mod within;

use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, context};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::Readable;
use crate::plot::Caption;
use crate::recipe::{Labels, Plot};
use crate::sample::Selection;
use crate::table::conventions::POLICY;
use crate::table::{head, write_over_own};
use crate::wording::{count, list};
use crate::{Outcome, Result, Results, Scope, Table, Verdicts};
use choose::Chooser;

const TEMPLATE: &str = include_str!("report.html");

/// What a report's first lines hold, and by which it is known for one.
const SIGNATURE: &str = r#"<meta name="generator" content="wmsweep"#;

const MOST_ROWS_LISTED: usize = 60;
const MOST_ROWS_JUDGED: usize = 300;

/// What the figures that the report chooses itself are about.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReportOptions {
    /// Draw this column or expression (repeat for more) [default: the study's main metrics]
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    pub metric: Vec<String>,
    /// Draw only the rows where A=V, A<V and so on; the grid's own gates and figures keep theirs
    #[arg(long = "where", value_name = "CONDITION")]
    pub conditions: Vec<String>,
    /// The parameters to draw the metrics against [default: all that vary but the seed]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub by: Option<Vec<String>>,
    /// The column that tells independent replicates apart [default: seed]
    #[arg(long, value_name = "COLUMN")]
    pub unit: Option<String>,
}

#[derive(Serialize)]
struct Card {
    title: String,
    /// A name for the SVG file, unique in the report.
    file: String,
    /// The rows that the figure is restricted to.
    slice: String,
    /// Empty if the figure could not be drawn; the notes then say why.
    svg: String,
    numbers: Option<Readable>,
    rows: usize,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Section {
    heading: &'static str,
    guide: &'static str,
    cards: Vec<Card>,
}

#[derive(Serialize)]
struct Gates {
    verdicts: Readable,
    /// Every row that they judge, unless the verdicts show them all or they are too many to read.
    rows: Option<Readable>,
    notes: Vec<String>,
    /// How often each outcome occurs.
    counts: [(&'static str, usize); 4],
}

#[derive(Serialize)]
struct Page {
    name: String,
    study: Option<String>,
    version: Option<String>,
    size: String,
    notes: Vec<String>,
    settings: [Vec<facts::Setting>; 2],
    grid: Option<String>,
    gates: Option<Gates>,
    sections: Vec<Section>,
    troubles: Vec<facts::Trouble>,
}

/// A finished report.
pub struct Report {
    /// The page.
    pub html: String,
    /// Each figure's file name, such as `01-est-nmse-against-period.svg`, and its SVG document.
    pub figures: Vec<(String, String)>,
}

const MEANS: &str = "Markers are means over seeds, bars their 95% intervals (Student's t), and faint dots the single seeds. \
    A bar without a cap runs off the axis, and a hollow marker is censored or cut short by escapes.";
const BANDS: &str = "Means over seeds with their 95% intervals, and the single seeds as faint dots.";
const POLICIES: &str = "A policy that sends more wins for that reason alone, so policies are drawn against their measured \
    delivery rate, and compared within each seed at equal rates.";
const HEAT_MAPS: &str = "Means over seeds. A cross marks a setting in which no seed has a value.";
const FITS: &str = "Least squares on the logs of the seed means, with a 95% interval for the exponent from a bootstrap over \
    seeds. Hollow points are censored or clamped (and left out), or cut short by escapes. A fit says little unless the points lie on its line.";
const COMPARISONS: &str = "Each faint dot is one seed under both conditions; the marker is their median, with its 95% interval. \
    p is the exact two-sided sign test. The report chose these comparisons after the run, so they are exploratory.";

/// "at equal delivery_rate, per=0.3", or nothing.
fn slice(plot: &Plot) -> String {
    let budget = if let Plot::Compare(compare) = plot { compare.at_equal.as_ref() } else { None };
    let conditions = plot.scope().conditions.iter().filter(|condition| !condition.ends_with("=null"));
    let conditions = conditions.map(|condition| condition.trim_end_matches(",null").to_owned());
    let parts: Vec<String> = budget.map(|budget| format!("equal {budget}")).into_iter().chain(conditions).collect();
    if parts.is_empty() { String::new() } else { format!("at {}", parts.join(", ")) }
}

/// `failure` is what the card says if the plot cannot be drawn.
fn card(plot: &Plot, table: Result<Table>, title: String, labels: &Labels, failure: &str) -> Card {
    let slice = slice(plot);
    let mut card =
        Card { file: String::new(), slice, svg: String::new(), numbers: None, rows: 0, notes: Vec::new(), title };
    let caption = Caption { title: &card.title, slice: &card.slice };
    match table.and_then(|table| figures::draw(plot, &table, caption, labels)) {
        Ok(figures::Drawing { svg, numbers }) => {
            card.rows = numbers.table.num_rows();
            card.numbers = Readable::new(&numbers.table.slice(0, card.rows.min(MOST_ROWS_LISTED))).ok();
            (card.svg, card.notes) = (svg, numbers.notes);
        }
        Err(cause) => card.notes.push(format!("{failure}: {cause}.")),
    }
    card
}

/// Cards of the report's own choosing. One that cannot be drawn was asked for by nobody, and is dropped; but a reader
/// would take a missing comparison for one that found nothing.
fn chosen(table: &Table, plots: Vec<Plot>) -> Vec<Card> {
    let kept = |plot: &Plot| {
        let card = card(plot, Ok(table.clone()), plot.title(), &Labels::default(), "Not evaluable");
        (!card.svg.is_empty() || matches!(plot, Plot::Compare(_))).then_some(card)
    };
    plots.par_iter().filter_map(kept).collect()
}

fn gates(results: &Results) -> Result<Gates> {
    let verdicts = Verdicts::new(std::slice::from_ref(results));
    let (gates, rows) = (verdicts.by_gate()?, verdicts.by_row()?.table);
    let adds = (gates.table.num_rows() + 1..=MOST_ROWS_JUDGED).contains(&rows.num_rows());
    let outcomes = [Outcome::Supported, Outcome::NearMiss, Outcome::NotSupported, Outcome::NotEvaluable];
    Ok(Gates {
        verdicts: Readable::new(&gates.table)?,
        rows: adds.then(|| Readable::new(&rows)).transpose()?,
        notes: gates.notes,
        counts: outcomes.map(|outcome| (outcome.word(), verdicts.count(outcome))),
    })
}

fn page(results: &Results, options: &ReportOptions) -> Result<Page> {
    let table = &results.table;
    let scope = Scope {
        conditions: options.conditions.clone(),
        by: options.by.clone(),
        unit: options.unit.clone(),
        ..Scope::default()
    };
    let mut selection = Selection::new(table, &scope)?;
    let varying = selection.by(&[], &options.metric.iter().map(String::as_str).collect::<Vec<_>>())?;
    let (axes, _) = selection.free_and_following(&varying, &[]);
    let metrics = if options.metric.is_empty() { choose::metrics(&selection)? } else { options.metric.clone() };
    let choosers: Vec<Chooser> =
        metrics.par_iter().map(|metric| Chooser::new(&selection, &axes, metric)).collect::<Result<_>>()?;

    let (leading, others) = choosers.split_at(choosers.len().min(1));
    let heat_maps =
        leading.iter().flat_map(Chooser::heat_maps).chain(others.iter().flat_map(|other| other.heat_maps().take(1)));
    let policy = varying.iter().filter(|key| key.name == POLICY);
    let policies = policy.flat_map(|policy| choosers.iter().take(2).flat_map(|chooser| chooser.policies(policy)));
    let own = results
        .recipe
        .figure
        .iter()
        .map(|figure| card(&figure.plot, figure.table(results), figure.title(), figure.labels(), "Not drawn"));
    let mut sections = vec![
        Section { heading: "The grid's own figures", guide: MEANS, cards: own.collect() },
        Section { heading: "Policies at equal budget", guide: POLICIES, cards: chosen(table, policies.collect()) },
        Section {
            heading: "Each metric against each axis",
            guide: MEANS,
            cards: chosen(table, choosers.par_iter().flat_map(Chooser::lines).collect()),
        },
        Section { heading: "Pairs of axes", guide: HEAT_MAPS, cards: chosen(table, heat_maps.collect()) },
        Section {
            heading: "Power laws",
            guide: FITS,
            cards: chosen(table, leading.iter().flat_map(Chooser::fits).collect()),
        },
        Section {
            heading: "Paired comparisons",
            guide: COMPARISONS,
            cards: chosen(table, leading.iter().flat_map(Chooser::comparisons).collect()),
        },
        Section {
            heading: "Within a cell",
            guide: BANDS,
            cards: within::plots(results).flat_map(|(table, plots)| chosen(&table, plots)).collect(),
        },
    ];
    sections.retain(|section| !section.cards.is_empty());

    let has_gates = !results.recipe.gate.is_empty() || !results.withdrawn.is_empty();
    let rows = count((0..table.rows()).filter(|&row| selection.keeps(row)).count(), "row");
    Ok(Page {
        name: results.name.clone(),
        study: table.about.study.clone(),
        version: table.about.version.clone(),
        size: if scope.conditions.is_empty() { rows } else { format!("{rows} where {}", list(&scope.conditions)) },
        settings: facts::settings(&selection, &varying)?,
        grid: Some(&table.about.grid)
            .filter(|grid| !grid.is_null())
            .map(|grid| format!("{grid:#}").chars().take(100_000).collect()),
        gates: has_gates.then(|| gates(results)).transpose()?,
        sections,
        troubles: facts::troubles(&selection, &varying)?,
        notes: selection.notes,
    })
}

impl Report {
    /// The report on one run or several.
    pub fn new(runs: &[Results], options: &ReportOptions) -> Result<Self> {
        let mut pages: Vec<Page> = runs.iter().map(|results| page(results, options)).collect::<Result<_>>()?;
        let mut figures = Vec::new();
        let cards = pages.iter_mut().flat_map(|page| &mut page.sections).flat_map(|section| &mut section.cards);
        for card in cards.filter(|card| !card.svg.is_empty()) {
            let words: Vec<&str> =
                card.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
            card.file = format!("{:02}-{:.60}.svg", figures.len() + 1, words.join("-").to_lowercase());
            figures.push((card.file.clone(), card.svg.clone()));
        }
        let title = list(pages.iter().map(|page| &page.name));
        Ok(Self { html: Self::render(&title, TEMPLATE, &pages), figures })
    }

    /// A page in the report's style. `body` is a Jinja template over `content`, with the macros `table` (of a
    /// [`Readable`]) and `notes`.
    pub fn render(title: &str, body: &str, content: &impl Serialize) -> String {
        let values = context! { title, content => Serde(content), version => env!("CARGO_PKG_VERSION") };
        let template = include_str!("page.html").replace("{# body #}", body);
        // The name's extension turns on HTML escaping.
        Environment::new().render_named_str("report.html", &template, values).expect("the template fits its values")
    }

    /// Writes the page. Only an earlier report is replaced.
    pub fn save(&self, path: &Path) -> Result<()> {
        let what = "a wmsweep report; name another file with --out";
        write_over_own(path, self.html.as_bytes(), what, || head(path).contains(SIGNATURE))
    }
}
