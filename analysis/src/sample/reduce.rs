//! How the rows of one seed and group become one value.

use std::fmt;
use std::str::FromStr;

use crate::math::describe::{mean, quantile, sd};

/// A statistic of the rows that one seed has in one group.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reduce {
    /// The arithmetic mean.
    #[default]
    Mean,
    /// A percentile, interpolated linearly: `median`, `min`, `max`, `q90` and the like.
    Percentile(f64),
    /// The sample standard deviation.
    Sd,
    /// The sample standard deviation over the mean.
    Cv,
}

const NAMED: [(&str, Reduce); 6] = [
    ("mean", Reduce::Mean),
    ("median", Reduce::Percentile(50.0)),
    ("min", Reduce::Percentile(0.0)),
    ("max", Reduce::Percentile(100.0)),
    ("sd", Reduce::Sd),
    ("cv", Reduce::Cv),
];

impl Reduce {
    pub(crate) fn apply(self, values: &mut [f64]) -> f64 {
        match self {
            Self::Mean => mean(values),
            Self::Percentile(percent) => quantile(values, percent / 100.0),
            Self::Sd => sd(values),
            Self::Cv => sd(values) / mean(values),
        }
    }

    /// Whether a single row is its own result, and a larger row never gives a smaller one.
    pub(crate) fn is_location(self) -> bool {
        matches!(self, Self::Mean | Self::Percentile(_))
    }
}

impl FromStr for Reduce {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.strip_prefix('q').and_then(|percent| percent.parse().ok());
        let percentile =
            percent.filter(|percent| *percent == 0.0 || (1.0..=100.0).contains(percent)).map(Self::Percentile);
        let named = NAMED.iter().find_map(|&(name, reduce)| (name == text).then_some(reduce));
        named.or(percentile).ok_or("use mean, median, min, max, sd, cv, or a percentile such as q90")
    }
}

impl fmt::Display for Reduce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (NAMED.iter().find(|(_, reduce)| reduce == self), self) {
            (None, Self::Percentile(percent)) => write!(f, "q{percent}"),
            (named, _) => f.write_str(named.map_or("", |(name, _)| name)),
        }
    }
}
