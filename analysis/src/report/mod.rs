//! The report: one HTML file with no outside references, that says what was run and what came of it.

mod card;
mod choose;
mod facts;
mod figures;
mod files;
mod gates;
mod glossary;
mod page;
mod troubles;
mod within;

use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use crate::error::refuse;
use crate::files::{head, write_over_own};
use crate::wording::list;
use crate::{Result, Results};
pub use files::OldFigures;
use page::Page;

const TEMPLATE: &str = include_str!("report.html");

/// What a report's first lines hold, and by which it is known for one.
const SIGNATURE: &str = r#"<meta name="generator" content="wmsweep"#;

/// What the figures that the report chooses itself are about.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReportOptions {
    /// Draw this column or expression (repeat for more) [default: the study's main metrics]
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    pub metric: Vec<String>,
    /// Draw only the rows where A=V, A<V and so on; the grid's own gates and figures keep theirs
    #[arg(long = "where", value_name = "CONDITION")]
    pub conditions: Vec<String>,
    /// The parameters to draw the metrics against; means are taken over the others [default: all that vary but the seed]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub by: Option<Vec<String>>,
    /// The column that tells independent replicates apart [default: seed]
    #[arg(long, value_name = "COLUMN")]
    pub unit: Option<String>,
    /// Let a side win a comparison on a metric of the survivors alone, even if it lost more of its episodes
    #[arg(long)]
    pub survivors: bool,
}

/// A finished report.
pub struct Report {
    /// The page.
    pub html: String,
    /// Each figure's file name, such as `sweep-cost-against-period.svg`, and its SVG document.
    pub figures: Vec<(String, String)>,
    run_ids: Vec<String>,
}

impl Report {
    /// The report on one run or several.
    pub fn new(runs: &[Results], options: &ReportOptions) -> Result<Self> {
        let mut pages: Vec<Page> = runs.iter().map(|results| Page::new(results, options)).collect::<Result<_>>()?;
        let figures = files::name_figures(&mut pages);
        let run_ids = pages.iter().map(|page| files::run_id(&page.name)).collect();
        let title = list(pages.iter().map(|page| &page.name));
        Ok(Self { html: Self::render(&title, TEMPLATE, &pages), figures, run_ids })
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
        let is_html = |given: &std::ffi::OsStr| given.eq_ignore_ascii_case("html") || given.eq_ignore_ascii_case("htm");
        if !path.extension().is_none_or(is_html) {
            refuse!(
                "the report is an HTML file, so name it {}; a browser prints it as PDF, and --figures DIR saves its \
                 figures as SVG",
                path.with_extension("html").display()
            );
        }
        let what = "a wmsweep report; name another file with --out";
        write_over_own(path, self.html.as_bytes(), what, || head(path).contains(SIGNATURE))
    }

    /// Writes the figures into `folder`, and removes those of an earlier report on the same runs that this one lacks.
    /// No other file is replaced or removed.
    pub fn save_figures(&self, folder: &Path) -> Result<OldFigures> {
        files::save(&self.figures, &self.run_ids, folder)
    }
}
