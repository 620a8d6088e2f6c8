//! Tests on paired differences, and Holm's correction for making several.

use super::describe::ranks;

/// The direction in which the second of two conditions is expected to differ from the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Alternative {
    /// Either direction
    #[default]
    TwoSided,
    /// V2 is lower than V1
    #[value(alias = "lower")]
    Less,
    /// V2 is higher than V1
    #[value(alias = "higher")]
    Greater,
}

impl Alternative {
    /// The p-value, from the chances of a statistic at most and at least as large as the one seen.
    fn p(self, at_most: f64, at_least: f64) -> f64 {
        match self {
            Self::TwoSided => (2.0 * at_most.min(at_least)).min(1.0),
            Self::Less => at_most,
            Self::Greater => at_least,
        }
    }

    /// The least p that the sign test can give with `n` untied pairs.
    pub(crate) fn least_p(self, n: usize) -> f64 {
        if self == Self::Less { sign_test(n, 0, self) } else { sign_test(0, n, self) }
    }
}

/// P(X ≤ k) for X ~ Binomial(n, ½).
pub fn binomial_tail(k: usize, n: usize) -> f64 {
    if k >= n {
        1.0
    } else if 2 * k >= n {
        1.0 - binomial_tail(n - k - 1, n)
    } else if n <= 1000 {
        // Whole numbers over a power of two, so five seeds give exactly 0.03125.
        let ways = (0..k).scan(1.0, |ways, i| {
            *ways = *ways * (n - i) as f64 / (i + 1) as f64;
            Some(*ways)
        });
        (1.0 + ways.sum::<f64>()) * 0.5f64.powi(n as i32)
    } else {
        let ln_factorial = |m: usize| libm::lgamma(m as f64 + 1.0);
        let last = (ln_factorial(n) - ln_factorial(k) - ln_factorial(n - k) - n as f64 * std::f64::consts::LN_2).exp();
        let terms =
            (0..=k).rev().scan(last, |term, i| Some(std::mem::replace(term, *term * i as f64 / (n - i + 1) as f64)));
        terms.take_while(|&term| term > last * 1e-18).sum()
    }
}

/// The exact sign test, from the numbers of pairs in which the second is lower and higher.
pub fn sign_test(lower: usize, higher: usize, alternative: Alternative) -> f64 {
    alternative.p(binomial_tail(higher, lower + higher), binomial_tail(lower, lower + higher))
}

/// Wilcoxon's signed-rank test without the zeros, as SciPy does it: exact up to 50 differences (13 if there are ties
/// or zeros), and beyond that normal with the correction for ties.
pub fn wilcoxon(differences: &[f64], alternative: Alternative) -> f64 {
    let signed: Vec<f64> = differences.iter().copied().filter(|&d| d != 0.0).collect();
    let ranks = ranks(&signed.iter().map(|d| d.abs()).collect::<Vec<_>>());
    let positive: f64 = ranks.iter().zip(&signed).filter(|(_, d)| **d > 0.0).map(|(rank, _)| rank).sum();
    let n = signed.len() as f64;
    let squares = ranks.iter().map(|rank| rank * rank).sum::<f64>();
    let untied = signed.len() == differences.len() && squares == n * (n + 1.0) * (2.0 * n + 1.0) / 6.0;
    if differences.len() > if untied { 50 } else { 13 } && !signed.is_empty() {
        let z = (positive - n * (n + 1.0) / 4.0) / (squares / 4.0).sqrt();
        let below = |z: f64| 0.5 * libm::erfc(-z / std::f64::consts::SQRT_2);
        return alternative.p(below(z), below(-z));
    }
    // The distribution of twice the statistic, which is a whole number, over all choices of signs.
    let mut chances = vec![0.0; signed.len() * (signed.len() + 1) + 1];
    chances[0] = 1.0;
    for step in ranks.iter().map(|rank| (2.0 * rank) as usize) {
        for total in (0..chances.len()).rev() {
            chances[total] = 0.5 * (chances[total] + total.checked_sub(step).map_or(0.0, |before| chances[before]));
        }
    }
    let seen = (2.0 * positive) as usize;
    alternative.p(chances[..=seen].iter().sum(), chances[seen..].iter().sum())
}

/// Holm's step-down adjustment. A NaN is no test: it stays NaN and is not counted.
pub fn holm(p: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p.len()).filter(|&index| !p[index].is_nan()).collect();
    order.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let mut adjusted = p.to_vec();
    let mut floor = 0.0f64;
    for (rank, &index) in order.iter().enumerate() {
        floor = floor.max(p[index] * (order.len() - rank) as f64).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}
