//! An axis: its range, its ticks, and where a value falls on it.

use crate::wording::rounded;

/// The share of a log axis that is set apart for zero, which sweeps are full of: no loss, no wind, no error.
const ZERO_SHARE: f64 = 0.14;

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    /// The two ends; their logarithms on a log axis.
    ends: [f64; 2],
    log: bool,
    /// A log axis that is broken to show zero.
    pub has_zero: bool,
    /// The ticks are names, so a reader cannot infer one from its neighbours.
    pub has_words: bool,
    pub ticks: Vec<(f64, String)>,
    pub minor_ticks: Vec<f64>,
}

fn extent(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    // The bound keeps a range from overflowing.
    values
        .filter(|x| x.is_finite())
        .map(|x| [x.clamp(-1e300, 1e300); 2])
        .reduce(|[low, high], [x, _]| [low.min(x), high.max(x)])
}

fn power_of_ten(exponent: i32) -> String {
    let raised = |c: char| c.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize)).unwrap_or('⁻');
    format!("10{}", exponent.to_string().chars().map(raised).collect::<String>())
}

/// About five multiples of 1, 2 or 5 times a power of ten.
fn round_ticks([low, high]: [f64; 2]) -> Vec<(f64, String)> {
    let rough = (high - low) / 6.5;
    let unit = 10f64.powf(rough.log10().floor());
    let step = unit * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * unit >= rough).unwrap_or(10.0);
    let ticks = (0..8).map(|index| ((low / step).ceil() + f64::from(index)) * step).filter(|&x| x <= high);
    ticks.map(|x| (x, rounded(x, 12).replace('-', "−"))).collect()
}

impl Axis {
    /// Whether values that span this much read better on a log axis.
    pub fn suits_log(values: &[f64]) -> bool {
        let positive = extent(values.iter().copied().filter(|&x| x > 0.0));
        let zeros = values.iter().filter(|&&x| x == 0.0).count();
        !values.iter().any(|&x| x < 0.0)
            && 3 * zeros <= values.len()
            && positive.is_some_and(|[low, high]| high >= 10.0 * low)
    }

    /// An axis over exactly this range.
    pub fn between(label: &str, ends: [f64; 2]) -> Self {
        Self {
            label: label.to_owned(),
            ends,
            log: false,
            has_zero: false,
            has_words: false,
            ticks: round_ticks(ends),
            minor_ticks: Vec::new(),
        }
    }

    /// An axis with a little room about `values`; a log axis only if none is negative and some are positive.
    pub fn over(label: &str, values: &[f64], log: bool) -> Self {
        let logs = extent(values.iter().map(|x| x.log10())).filter(|_| log && !values.iter().any(|&x| x < 0.0));
        let Some([low, high]) = logs else {
            let [low, high] = extent(values.iter().copied()).unwrap_or([0.0, 1.0]);
            let size = low.abs().max(high.abs());
            let room = if high - low > 1e-9 * size {
                0.06 * (high - low)
            } else if size > 0.0 {
                0.1 * size
            } else {
                1.0
            };
            return Self::between(label, [low - room, high + room]);
        };
        let room = (0.06 * (high - low)).max(0.01);
        let ends = [low - room, high + room];
        let mut axis = Self {
            ends,
            log: true,
            has_zero: values.contains(&0.0),
            ..Self::between(label, ends.map(|end| 10f64.powf(end)))
        };
        let decades = ends[0].floor() as i32..=ends[1].ceil() as i32;
        let multiples = |factors: &'static [f64]| {
            let all = decades
                .clone()
                .flat_map(move |exponent| factors.iter().map(move |factor| factor * 10f64.powi(exponent)));
            all.filter(move |x| (ends[0]..=ends[1]).contains(&x.log10()))
        };
        let plain = |x: f64| (x, rounded(x, 6));
        let whole: Vec<f64> = multiples(&[1.0]).collect();
        if whole.len() >= 3 || (whole.len() == 2 && high - low > 2.2) {
            let tick =
                |x: f64| if low > -2.0 && high < 5.0 { plain(x) } else { (x, power_of_ten(x.log10().round() as i32)) };
            let step = whole.len().div_ceil(8) as f64;
            axis.ticks = whole.iter().filter(|x| x.log10().round() % step == 0.0).map(|&x| tick(x)).collect();
        } else if multiples(&[1.0, 2.0, 5.0]).count() >= 3 {
            axis.ticks = multiples(&[1.0, 2.0, 5.0]).map(plain).collect();
        }
        if whole.len() <= 8 {
            axis.minor_ticks = multiples(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]).collect();
        }
        if axis.has_zero {
            axis.ticks.insert(0, (0.0, "0".to_owned()));
        }
        axis
    }

    /// An axis with a place for each name, at 0, 1, 2 and so on.
    pub fn of_names(label: &str, names: &[String]) -> Self {
        let ticks = names.iter().enumerate().map(|(index, name)| (index as f64, name.clone())).collect();
        let has_words = names.iter().any(|name| name.parse::<f64>().is_err());
        Self { ticks, has_words, ..Self::between(label, [-0.5, names.len().max(1) as f64 - 0.5]) }
    }

    /// Where `value` lies, from 0 to 1; what lies beyond an end is put at that end.
    pub fn share(&self, value: f64) -> f64 {
        let [low, high] = self.ends;
        let share = match self.log {
            true if value <= 0.0 => return if self.has_zero { 0.4 * ZERO_SHARE } else { 0.0 },
            true => (value.log10() - low) / (high - low),
            false => (value - low) / (high - low),
        };
        let start = if self.has_zero { ZERO_SHARE } else { 0.0 };
        start + (1.0 - start) * share.clamp(0.0, 1.0)
    }

    /// Whether `value` has a place of its own on the axis.
    pub fn shows(&self, value: f64) -> bool {
        (self.has_zero && value == 0.0)
            || (self.ends[0]..=self.ends[1]).contains(&if self.log { value.log10() } else { value })
    }

    /// Where a broken log axis is broken.
    pub fn break_share(&self) -> Option<f64> {
        self.has_zero.then_some(0.85 * ZERO_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn every_value_and_tick_is_on_the_axis(
            values in proptest::collection::vec((-1..10, -30..30).prop_map(|(m, e)| f64::from(m) * 10f64.powi(e)), 1..5),
            log: bool,
        ) {
            let axis = Axis::over("", &values, log);
            proptest::prop_assert!((2..=9).contains(&axis.ticks.len()), "{:?}", axis);
            for value in values.iter().chain(axis.ticks.iter().map(|tick| &tick.0)) {
                proptest::prop_assert!((0.0..=1.0).contains(&axis.share(*value)));
            }
            proptest::prop_assert!(values.iter().all(|&value| axis.shows(value)));
        }
    }
    use proptest::strategy::Strategy;
}
