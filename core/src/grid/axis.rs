//! The values that one parameter takes in an arm: a single value, a list or a range.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value as Json};

use crate::schema::{Kind, Param, Value};
use crate::words::{count, did_you_mean};

/// The most cells that a grid may have, counted before exclusions.
pub const MAX_CELLS: u64 = 100_000_000;
/// Longer ranges compute their values on demand instead of keeping them.
const LISTED: usize = 1 << 16;

/// The axes of an arm or an exclusion.
pub(super) type Axes = BTreeMap<Param, Axis>;

/// One parameter's values, in the order given. There is at least one.
#[derive(Clone, Debug)]
pub struct Axis {
    kind: Kind,
    listed: Vec<Value>,
    /// The values of a list as a set, once one has been looked up.
    members: OnceLock<HashSet<Value>>,
    range: Option<(Range, Spacing)>,
    len: usize,
}

/// A range as it is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    from: Number,
    to: Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<Scale>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scale {
    Linear,
    Log,
}

#[derive(Clone, Copy, Debug)]
enum Spacing {
    /// Value i is (`first` + i `step`) / 10^`decimals`, in exact decimal arithmetic.
    Stepped { first: i128, step: i128, decimals: usize },
    /// `intervals` equal steps, or equal ratios, from one end to the other.
    Points { from: f64, to: f64, intervals: f64, scale: Scale },
}

impl Axis {
    /// Reads an axis. `file` gives the value that a path stands for.
    pub fn parse(kind: &Kind, json: &Json, file: &dyn Fn(&str) -> Result<Value>) -> Result<Axis> {
        let value = |json: &Json| match (kind, json) {
            (Kind::File(_), Json::String(path)) => file(path),
            _ => kind.scalar(json).ok_or_else(|| not_admitted(kind, json)),
        };
        let listed = match json {
            Json::Object(_) => return Axis::from_range(kind, json),
            Json::Array(items) => items.iter().map(value).collect::<Result<Vec<_>>>()?,
            single => vec![value(single)?],
        };
        ensure!(!listed.is_empty(), "the list is empty; give at least one value");
        Ok(Axis { kind: kind.clone(), len: listed.len(), listed, members: OnceLock::new(), range: None })
    }

    fn from_range(kind: &Kind, json: &Json) -> Result<Axis> {
        ensure!(matches!(kind, Kind::Int(..) | Kind::Real { .. }), "must be {kind} or a list of them, not a range");
        let range = Range::deserialize(json).map_err(|error| {
            anyhow!("{error}; a range has the numbers `from` and `to`, and perhaps `step`, or `points` and `scale`")
        })?;
        let (spacing, len) = range.spacing()?;
        ensure!(len > 0, "the range is empty; `to` must lie beyond `from` in the direction of `step`");
        ensure!(len <= MAX_CELLS.into(), "the range has {} values, and the limit is {}", count(len), count(MAX_CELLS));
        let len = len as usize;
        // Values are monotone, so a forbidden one shows at an end or, where 0 alone is allowed, next to it.
        for index in [0, 1, len.saturating_sub(2), len - 1].into_iter().filter(|&index| index < len) {
            spacing.value(kind, index).map_err(|number| anyhow!("must be {kind}, but the range holds {number}"))?;
        }
        let mut axis = Axis {
            kind: kind.clone(),
            listed: Vec::new(),
            members: OnceLock::new(),
            range: Some((range, spacing)),
            len,
        };
        if len <= LISTED {
            axis.listed = axis.values().collect();
        }
        Ok(axis)
    }

    /// How many values there are.
    pub fn size(&self) -> usize {
        self.len
    }

    /// The value at `index`.
    pub fn get(&self, index: usize) -> Value {
        match (self.listed.get(index), &self.range) {
            (Some(&value), _) => value,
            (None, Some((_, spacing))) => spacing.value(&self.kind, index).expect("checked when parsed"),
            (None, None) => panic!("no value {index} on an axis of {}", self.len),
        }
    }

    /// All values, in the order given.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        (0..self.len).map(|index| self.get(index))
    }

    /// Whether `value` is on the axis.
    pub fn contains(&self, value: Value) -> bool {
        if self.range.is_none() {
            return self.members.get_or_init(|| self.values().collect()).contains(&value);
        }
        let order = |a: Value, b: Value| match (a, b) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(&b)),
            (Value::Real(a), Value::Real(b)) => a.partial_cmp(&b),
            _ => None,
        };
        let direction = order(self.get(0), self.get(self.len - 1));
        let mut low = 0;
        let mut high = self.len - 1;
        while low < high {
            let middle = low + (high - low) / 2;
            if self.get(middle) != value && order(self.get(middle), value) == direction {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.get(low) == value
    }

    /// The axis as a grid file would give it. `label` names a file.
    pub fn to_json(&self, label: impl Fn(Value) -> Json) -> Json {
        let plain = |&value: &Value| match value {
            Value::Int(value) => value.into(),
            Value::Real(value) => value.into(),
            Value::Flag(flag) => flag.into(),
            Value::Word(word) => word.into(),
            Value::File(_) | Value::Null => label(value),
        };
        match (&self.range, self.listed.as_slice()) {
            (Some((range, _)), _) => serde_json::json!(range),
            (None, [single]) => plain(single),
            (None, values) => values.iter().map(plain).collect(),
        }
    }
}

fn not_admitted(kind: &Kind, json: &Json) -> anyhow::Error {
    let hint = match (kind, json) {
        (Kind::Word(words), Json::String(text)) => did_you_mean(text, words.all()),
        (_, Json::String(text)) if text.trim().parse::<f64>().is_ok_and(f64::is_finite) => {
            "; write numbers without quotes".to_owned()
        }
        // TOML's and YAML's `nan` and `inf` arrive as null too.
        (_, Json::Null) => return anyhow!("must be {kind}, not nothing, NaN or infinity"),
        _ => String::new(),
    };
    anyhow!("must be {kind}, not {json}{hint}")
}

impl Range {
    fn spacing(&self) -> Result<(Spacing, u128)> {
        let real = |number: &Number| number.as_f64().unwrap_or(f64::NAN);
        match (&self.step, &self.points) {
            (Some(_), Some(_)) => bail!("a range takes `step` or `points`, not both"),
            (None, Some(points)) => {
                let from = real(&self.from);
                let to = real(&self.to);
                let points = real(points);
                let scale = self.scale.unwrap_or(Scale::Linear);
                ensure!(points.fract() == 0.0 && points >= 1.0, "`points` must be an integer from 1 up");
                ensure!(points > 1.0 || from == to, "one point cannot cover both ends; give at least 2 `points`");
                ensure!(scale == Scale::Linear || (from > 0.0 && to > 0.0), "a log range must lie above 0");
                Ok((Spacing::Points { from, to, intervals: (points - 1.0).max(1.0), scale }, points as u128))
            }
            (step, None) => {
                ensure!(self.scale != Some(Scale::Log), "a log range needs `points`");
                let texts =
                    [&self.from, &self.to, step.as_ref().unwrap_or(&1.into())].map(|number| match number.as_i64() {
                        Some(integer) => integer.to_string(),
                        None => real(number).to_string(),
                    });
                let decimals = texts.iter().map(|text| split_decimal(text).1.len()).max().unwrap_or(0);
                let [first, last, step] = texts.map(|text| {
                    let (whole, fraction) = split_decimal(&text);
                    let scaled = format!("{whole}{fraction:0<decimals$}").parse::<i128>().ok();
                    let scaled = scaled.filter(|scaled| scaled.unsigned_abs() < 1 << 120);
                    scaled.context("`from`, `to` and `step` differ too much in size; use `points`")
                });
                let first = first?;
                let last = last?;
                let step = step?;
                ensure!(step != 0, "`step` must not be 0");
                let span = (last - first) * step.signum();
                let len = if span < 0 { 0 } else { span / step.abs() + 1 };
                Ok((Spacing::Stepped { first, step, decimals }, len as u128))
            }
        }
    }
}

fn split_decimal(text: &str) -> (&str, &str) {
    text.split_once('.').unwrap_or((text, ""))
}

impl Spacing {
    /// The value at `index`, or the number that `kind` doesn't admit.
    fn value(&self, kind: &Kind, index: usize) -> Result<Value, f64> {
        let parse = |text: String| text.parse::<f64>().expect("a formatted number");
        let number = match *self {
            Spacing::Stepped { first, step, decimals } => {
                let scaled = first + index as i128 * step;
                match i64::try_from(scaled) {
                    Ok(integer) if decimals == 0 => return kind.integer(integer).ok_or(integer as f64),
                    _ => parse(format!("{scaled}e-{decimals}")),
                }
            }
            Spacing::Points { from, to, intervals, scale } => {
                let along = index as f64 / intervals;
                let exact = match scale {
                    Scale::Linear => from + (to - from) * along,
                    // Not the platform's `pow`: the same grid must give the same cells on every node.
                    Scale::Log => libm::pow(from, 1.0 - along) * libm::pow(to, along),
                };
                match (along, kind) {
                    (0.0, _) => from,
                    (1.0, _) => to,
                    (_, Kind::Int(..)) => exact.round(),
                    _ => parse(format!("{exact:.12e}")).clamp(from.min(to), from.max(to)),
                }
            }
        };
        kind.number(number).ok_or(number)
    }
}
