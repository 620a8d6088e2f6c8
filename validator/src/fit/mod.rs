//! The model: weights that balance groups and labels, a weighted scaler, and a logistic regression.

mod folds;
mod newton;

use std::ops::Range;

pub use folds::{CrossFit, Scoring, THRESHOLDS};
use newton::{Design, Strip, TILE, sigmoid};
use serde::Serialize;

use crate::{Error, Result};

/// Labelled rows, ordered by group.
pub struct Rows {
    pub names: Vec<String>,
    /// Each feature's values.
    pub columns: Vec<Vec<f64>>,
    pub labels: Vec<bool>,
    /// Each group's name and rows, in sorted order.
    pub groups: Vec<(String, Range<usize>)>,
}

/// p = sigmoid(β·(x − μ)/σ + b).
#[derive(Clone, Debug, Serialize)]
pub struct Model {
    pub mean: Vec<f64>,
    pub scale: Vec<f64>,
    pub coefficients: Vec<f64>,
    pub intercept: f64,
}

impl Model {
    /// The probability for the row whose features `x` gives by their indices.
    pub fn probability(&self, x: impl Fn(usize) -> f64) -> f64 {
        let term = |(k, beta): (usize, &f64)| beta * ((x(k) - self.mean[k]) / self.scale[k]);
        sigmoid(self.coefficients.iter().enumerate().map(term).sum::<f64>() + self.intercept)
    }
}

/// Σ sᵢ·term(xᵢ) in eight lanes.
fn weighted_sum(weights: &[f64], values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let mut lanes = [0.0; 8];
    for (weights, values) in weights.as_chunks::<8>().0.iter().zip(values.as_chunks::<8>().0) {
        (0..8).for_each(|lane| lanes[lane] += weights[lane] * term(values[lane]));
    }
    lanes.iter().sum()
}

/// Buffers that one fit leaves to the next.
#[derive(Default)]
pub struct Scratch {
    design: Design,
    column: Vec<f64>,
}

impl Rows {
    fn ranges(&self, without: &[usize]) -> impl Iterator<Item = Range<usize>> + Clone {
        self.groups.iter().enumerate().filter(|(group, _)| !without.contains(group)).map(|(_, group)| group.1.clone())
    }

    /// The weight of each row outside the groups `without`: 1/(rows of its group × rows of its label), with mean 1.
    fn weights(&self, without: &[usize]) -> Vec<f64> {
        let mut of_label = [0usize; 2];
        self.ranges(without).flatten().for_each(|row| of_label[usize::from(self.labels[row])] += 1);
        let mut weights = Vec::with_capacity(of_label[0] + of_label[1]);
        for rows in self.ranges(without) {
            let weight = of_label.map(|count| 1.0 / (rows.len() as f64 * count as f64));
            weights.extend(self.labels[rows].iter().map(|&label| weight[usize::from(label)]));
        }
        let scale = weights.len() as f64 / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight *= scale);
        weights
    }

    /// The model of the rows outside the groups `without`, which must hold both labels. It reads no other row.
    fn fit(&self, without: &[usize], Scratch { design, column }: &mut Scratch) -> Result<Model> {
        let mut weights = self.weights(without);
        let rows = weights.len() as f64;
        let features = self.columns.len();
        weights.resize(weights.len().next_multiple_of(TILE), 0.0);
        design.width = features + 1;
        design.strips.resize(weights.len() / TILE * (features + 3), Strip([0.0; TILE]));
        let mut put = |index: usize, values: &[f64], shift: f64, factor: f64| {
            for (tile, values) in design.strips.chunks_exact_mut(features + 3).zip(values.as_chunks::<TILE>().0) {
                tile[index].0 = values.map(|x| (x - shift) * factor);
            }
        };
        let mut mean = Vec::new();
        let mut scale = Vec::new();
        for (index, values) in self.columns.iter().enumerate() {
            column.clear();
            self.ranges(without).for_each(|rows| column.extend(&values[rows]));
            // Summed about a value of the column, so that a constant one has exactly its own mean.
            let first = column[0];
            column.resize(weights.len(), first);
            let centre = first + weighted_sum(&weights, column, |x| x - first) / rows;
            let spread = (weighted_sum(&weights, column, |x| (x - centre) * (x - centre)) / rows).sqrt();
            if !spread.is_finite() {
                let name = &self.names[index];
                return Err(Error::NotEvaluable(format!("the variance of `{name}` is not finite; rescale it")));
            }
            mean.push(centre);
            // scikit-learn's test for a column that is constant up to rounding.
            scale.push(if spread <= rows * f64::EPSILON * centre.abs() { 1.0 } else { spread });
            put(index, column, centre, 1.0 / scale[index]);
        }
        column.fill(1.0);
        put(features, column, 0.0, 1.0);
        put(features + 1, &weights, 0.0, 1.0);
        column
            .iter_mut()
            .zip(self.ranges(without).flatten())
            .for_each(|(y, row)| *y = u8::from(self.labels[row]).into());
        put(features + 2, column, 0.0, 1.0);

        let Some(mut coefficients) = design.solve() else {
            let groups = self.named(without);
            return Err(Error::NotEvaluable(format!("the fit without {groups} does not converge; look for outliers")));
        };
        let intercept = coefficients.pop().unwrap_or_default();
        Ok(Model { mean, scale, coefficients, intercept })
    }

    /// The probabilities of one group's rows.
    fn predict<'a>(&'a self, model: &'a Model, group: usize) -> impl Iterator<Item = f64> + 'a {
        self.groups[group].1.clone().map(|row| model.probability(|k| self.columns[k][row]))
    }

    fn named(&self, groups: &[usize]) -> String {
        groups.iter().map(|&group| format!("group `{}`", self.groups[group].0)).collect::<Vec<_>>().join(" and ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_and_scaler_of_a_small_case() {
        let rows = Rows {
            names: vec!["x".into(), "constant".into()],
            columns: vec![vec![0.0, 2.0, 4.0, 6.0, 99.0], vec![0.1; 5]],
            labels: vec![true, false, false, false, true],
            groups: vec![("a".into(), 0..3), ("b".into(), 3..4), ("held out".into(), 4..5)],
        };
        // N/(G·n_group) × N/(2·n_label) is 4/3, 4/9, 4/9 and 4/3, whose mean is 8/9.
        let close = |found: &[f64], expected: &[f64]| found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-14);
        assert!(close(&rows.weights(&[2]), &[1.5, 0.5, 0.5, 1.5]));
        let model = rows.fit(&[2], &mut Scratch::default()).unwrap();
        assert!(close(&model.mean, &[3.0, 0.1]) && close(&model.scale, &[7f64.sqrt(), 1.0]), "{model:?}");
        // At the minimum the penalised intercept equals Σ s·(y − p).
        let residual = |row: usize| f64::from(u8::from(rows.labels[row])) - model.probability(|k| rows.columns[k][row]);
        let sum: f64 = [1.5, 0.5, 0.5, 1.5].iter().enumerate().map(|(row, weight)| weight * residual(row)).sum();
        assert!((model.intercept - sum).abs() < 1e-9 && model.intercept < -0.1, "{model:?}");
    }
}
