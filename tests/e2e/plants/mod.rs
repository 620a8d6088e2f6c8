//! Plant files in grids.

mod identity;
mod mistakes;
mod output;
mod schema;
mod studies;

use crate::common::{Rows, Sandbox};

/// x′ = a x + u + w under u = −`gain` x̂, where w has the deviation `sigma`.
pub const SCALAR: &str = r#"[parameters]
a = 1.2
gain = 0.8
sigma = { default = 1, min = 0, unit = "m", help = "Noise in a step." }
weight = 1
[states]
x = 0
[inputs]
u = [-50, 50]
[next]
x = "a*x + u + sigma*normal()"
[controller]
u = "-gain*x"
[task]
cost = "x^2 + weight*u^2"
[metrics]
power = "u^2"
"#;

/// The same with no input, and so with no controller and no cost.
pub const UNFORCED: &str = "[parameters]\na = 0.9\n[states]\nx = 0\n[next]\nx = 'a*x + normal()'\n";

/// Parameters with which a model trains in milliseconds.
pub const TINY_MODEL: &str = "hidden = 16\nlatent = 4\ntrain_episodes = 10\nepisode_steps = 100\nepochs = 2\n";

/// `count` copies of [`SCALAR`] that don't touch one another, with one input each.
pub fn decoupled(count: usize) -> String {
    let lines = |line: fn(usize) -> String| (0..count).map(line).collect::<Vec<_>>().join("\n");
    format!(
        "[states]\n{}\n[inputs]\n{}\n[next]\n{}\n[controller]\n{}\n[task]\ncost = '''{}\n0'''\n",
        lines(|i| format!("x{i} = 0")),
        lines(|i| format!("u{i} = [-50, 50]")),
        lines(|i| format!("x{i} = '1.2*x{i} + u{i} + normal()'")),
        lines(|i| format!("u{i} = '-0.8*x{i}'")),
        lines(|i| format!("x{i}^2 + u{i}^2 +")),
    )
}

/// A grid of `study` on plant.toml, with these further `lines`.
pub fn grid(study: &str, lines: &str) -> String {
    format!("study = '{study}'\n[grid]\nenv = 'plant.toml'\n{lines}")
}

pub fn with_plant(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plant.toml", text);
    sandbox
}

/// The stationary moments of [`SCALAR`] at `sigma` = 1, under the `physics` estimator and independent loss.
pub struct Moments {
    /// E e², from e′ = a e + w on a loss and 0 otherwise.
    pub error: f64,
    /// E u².
    pub power: f64,
    /// E x² + E u².
    pub cost: f64,
}

pub fn moments(a: f64, gain: f64, per: f64) -> Moments {
    let error = per / (1.0 - per * a * a);
    // x′ = (a − gain) x̂ + a e + w, and the estimate is orthogonal to its error.
    let closed = (a - gain).powi(2);
    let state = ((a * a - closed) * error + 1.0) / (1.0 - closed);
    let power = gain * gain * (state - error);
    Moments { error, power, cost: state + power }
}

/// `column` must lie within four of its standard errors of `expected` in `row`, and those must be small.
#[track_caller]
pub fn assert_estimates(rows: &Rows, row: usize, column: &str, expected: f64) {
    let [value, se] = [column, &format!("{column}_se")].map(|column| rows.optional(column)[row].unwrap());
    assert!((value - expected).abs() <= 4.0 * se && se <= 0.02 * expected, "{column}: {value} ± {se}, not {expected}");
}
