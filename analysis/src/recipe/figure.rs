//! A figure that a grid asks for.

use super::keys::{self, Keys, Parsed, from_keys};
use super::{Input, Results};
use crate::{Analysis, Compare, Fit, Result, Scope, Stats};

/// A metric against a parameter: a line for each value of `by`, with seed intervals and the single seeds.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Lines {
    #[arg(long, required = true)]
    pub metric: Vec<String>,
    #[arg(long)]
    pub x: String,
    /// The parameters that trace each line, if `x` is a metric
    #[arg(long, value_delimiter = ',')]
    pub along: Vec<String>,
    /// `x` is a metric even if nothing traces the lines
    #[arg(skip)]
    pub x_is_metric: bool,
    #[arg(long)]
    pub log_x: Option<bool>,
    #[arg(long)]
    pub log_y: Option<bool>,
    #[command(flatten)]
    pub scope: Scope,
}

/// A metric's mean over seeds, for each value of two parameters.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct HeatMap {
    #[arg(long)]
    pub metric: String,
    #[arg(long)]
    pub x: String,
    #[arg(long)]
    pub y: String,
    #[command(flatten)]
    pub scope: Scope,
}

/// What a figure shows.
#[derive(Clone, Debug)]
pub(crate) enum Plot {
    Lines(Lines),
    HeatMap(HeatMap),
    Fit(Fit),
    Compare(Compare),
}

impl Plot {
    pub fn title(&self) -> String {
        match self {
            Self::Lines(Lines { metric, x, .. }) => format!("{} against {x}", metric.join(" and ")),
            Self::HeatMap(HeatMap { metric, x, y, .. }) => format!("{metric} over {x} and {y}"),
            Self::Fit(Fit { y, x, .. }) => format!("{y} as a power of {x}"),
            Self::Compare(Compare { metric, sides: Some(sides), .. }) => format!("{metric}, paired on {sides}"),
            Self::Compare(Compare { metric, between, .. }) => format!("{metric}, paired on {between}"),
        }
    }

    /// The columns and expressions whose values it draws.
    pub fn metrics(&self) -> Vec<&str> {
        match self {
            Self::Lines(Lines { metric, .. }) => metric.iter().map(String::as_str).collect(),
            Self::HeatMap(HeatMap { metric, .. }) | Self::Fit(Fit { y: metric, .. }) => vec![metric],
            Self::Compare(Compare { metric, .. }) => vec![metric],
        }
    }

    /// The columns that it names for its axes, lines and rows.
    pub fn parameters(&self) -> Vec<&str> {
        let own: Vec<&String> = match self {
            Self::Lines(Lines { x, along, .. }) => [x].into_iter().chain(along).collect(),
            Self::HeatMap(HeatMap { x, y, .. }) => vec![x, y],
            Self::Fit(Fit { x, .. }) => vec![x],
            Self::Compare(Compare { sides, along, .. }) => sides.iter().map(|it| &it.column).chain(along).collect(),
        };
        own.into_iter().chain(self.scope().by.iter().flatten()).map(String::as_str).collect()
    }

    pub fn scope(&self) -> &Scope {
        match self {
            Self::Lines(Lines { scope, .. }) | Self::HeatMap(HeatMap { scope, .. }) => scope,
            Self::Fit(Fit { scope, .. }) | Self::Compare(Compare { scope, .. }) => scope,
        }
    }
}

/// Axis labels in the user's own words.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct FigureLabels {
    #[arg(long)]
    pub x_label: Option<String>,
    #[arg(long)]
    pub y_label: Option<String>,
}

#[derive(Clone, Debug, clap::Args)]
struct FigureKeys {
    #[command(flatten)]
    labels: FigureLabels,
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    input: Input,
}

/// A figure for the report, of the `kind` `lines` (the default), `heatmap`, `fit` or `compare`.
#[derive(Clone, Debug)]
pub struct Figure {
    keys: Keys,
    own: FigureKeys,
    pub(crate) plot: Plot,
}

impl Figure {
    fn parse(keys: Keys) -> Parsed<Self> {
        let (kind, rest) = keys::take_word(&keys, "kind", &["lines", "heatmap", "fit", "compare"], Some("lines"))?;
        let (own, plot) = match kind {
            "lines" => keys::parse(&rest).map(|(own, plot)| (own, Plot::Lines(plot))),
            "heatmap" => keys::parse(&rest).map(|(own, plot)| (own, Plot::HeatMap(plot))),
            "fit" => keys::parse(&rest).map(|(own, plot)| (own, Plot::Fit(plot))),
            _ => keys::parse(&rest).map(|(own, plot)| (own, Plot::Compare(plot))),
        }?;
        Ok(Self { keys, own, plot })
    }

    /// The title that the grid gave it, or one that says what it shows.
    pub fn title(&self) -> String {
        self.own.title.clone().unwrap_or_else(|| self.plot.title())
    }

    pub(crate) fn labels(&self) -> &FigureLabels {
        &self.own.labels
    }

    pub(crate) fn table(&self, results: &Results) -> Result<crate::Table> {
        results.read(&self.own.input, self.plot.scope().unit.as_deref())
    }

    pub(super) fn check(&self, results: &Results) -> Result<()> {
        let table = self.table(results)?;
        let stats = |metric: &str, axes: &[&str]| {
            table.factors(axes)?;
            Stats { metric: metric.to_owned(), scope: self.plot.scope().clone(), ..Stats::default() }.run(&table)
        };
        let output = match &self.plot {
            Plot::Lines(Lines { metric, x, along, .. }) => {
                table.factors(along)?;
                metric.iter().try_for_each(|metric| stats(metric, &[]).map(drop))?;
                if along.is_empty() { stats(&metric[0], &[x]) } else { stats(x, &[]) }
            }
            Plot::HeatMap(HeatMap { metric, x, y, .. }) => stats(metric, &[x, y]),
            Plot::Fit(fit) => fit.run(&table),
            Plot::Compare(compare) => compare.run(&table),
        };
        output.map(drop)
    }
}
from_keys!(Figure, "figure");
