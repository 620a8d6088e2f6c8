//! Intervals cover, and tests keep their size, over 1,000 simulated experiments with a known answer.
//!
//! With `--nocapture` this prints the tables of docs/statistics.md.

use std::f64::consts::TAU;
use std::fmt::Write;

use serde_json::Value as Json;

use super::with_table;
use crate::common::Sandbox;

const EXPERIMENTS: usize = 1000;
const SEEDS: [usize; 3] = [5, 10, 30];
const POINTS: [f64; 6] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
const EXPONENT: f64 = 0.5;
const CORRELATION: f64 = 0.6;

/// How seeds differ: a positive factor with a mean of 1, from a standard normal draw.
#[derive(Clone, Copy)]
struct Spread(&'static str, fn(f64) -> f64);

const NORMAL: Spread = Spread("normal", |z| 1.0 + 0.15 * z);
const SKEWED: Spread = Spread("skewed", |z| (0.3 * z - 0.045).exp());
const HEAVY: Spread = Spread("heavy", |z| (z - 0.5).exp());

/// In each seed, y = √x times two independent factors, one of the seed and one of the row; `one` is the factor of the
/// row, and `u` and `v` are normal with a correlation of 0.6.
fn simulate(seeds: usize, Spread(_, factor): Spread) -> Sandbox {
    let mut rng = fastrand::Rng::with_seed(seeds as u64);
    let mut normal = || (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
    let mut csv = "experiment,seed,x,y,one,u,v\n".to_owned();
    for (experiment, seed) in (0..EXPERIMENTS).flat_map(|experiment| (0..seeds).map(move |seed| (experiment, seed))) {
        let quality = factor(normal());
        for x in POINTS {
            let one = factor(normal());
            let u = normal();
            let v = CORRELATION * u + (1.0 - CORRELATION * CORRELATION).sqrt() * normal();
            writeln!(csv, "{experiment},{seed},{x},{},{one},{u},{v}", x.powf(EXPONENT) * quality * one).unwrap();
        }
    }
    with_table(&csv)
}

fn share(rows: &Json, holds: impl Fn(&Json) -> bool) -> f64 {
    let rows = rows.as_array().unwrap();
    assert_eq!(rows.len(), EXPERIMENTS);
    rows.iter().filter(|row| holds(row)).count() as f64 / EXPERIMENTS as f64
}

fn coverage(rows: &Json, prefix: &str, truth: f64) -> f64 {
    let end = |row: &Json, end: &str| row[format!("{prefix}ci_{end}")].as_f64().unwrap();
    share(rows, |row| (end(row, "low")..=end(row, "high")).contains(&truth))
}

/// The median of a field over all experiments: the truth to within sampling error, where it has no closed form.
fn typical(rows: &Json, field: &str) -> f64 {
    let mut values: Vec<f64> = rows.as_array().unwrap().iter().map(|row| row[field].as_f64().unwrap()).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[test]
fn intervals_cover_and_tests_keep_their_size() {
    let mut failures = Vec::new();
    for (spread, seeds) in [NORMAL, SKEWED, HEAVY].into_iter().flat_map(|spread| SEEDS.map(|seeds| (spread, seeds))) {
        let sandbox = simulate(seeds, spread);
        let ask = |command: &str| sandbox.json(&format!("{command} --by experiment t.csv"));
        let stats = ask("stats --metric one --where x=1 --bootstrap");
        let same = ask("compare --metric one --between x=1,2");
        // Student's interval assumes that the mean is about normal, which a heavy tail defeats. The docs say so.
        let for_means = spread.0 != HEAVY.0;
        let mut rates = vec![
            ("mean", coverage(&stats, "", 1.0), for_means),
            ("iqm", coverage(&stats, "iqm_", if spread.0 == NORMAL.0 { 1.0 } else { typical(&stats, "iqm") }), true),
            ("exponent", coverage(&ask("fit --y y --x x"), "exponent_", EXPONENT), true),
            ("median_ratio", coverage(&ask("compare --metric y --between x=1,4"), "ratio_", 2.0), true),
        ];
        let mut sizes = vec![("p", &same), ("p_wilcoxon", &same)];
        let unrelated = ask("correlate --x u --y one --across-seeds --where x=1");
        if spread.0 == NORMAL.0 {
            let within = ask("correlate --x u --y v");
            rates.push(("pearson", coverage(&within, "pearson_", typical(&within, "pearson")), true));
            rates.push(("spearman", coverage(&within, "spearman_", typical(&within, "spearman")), true));
            let across = ask("correlate --x u --y v --across-seeds --where x=1");
            rates.push(("pearson across seeds", coverage(&across, "pearson_", CORRELATION), true));
        }
        sizes.push(("p", &unrelated));
        let sizes: Vec<f64> =
            sizes.iter().map(|(field, rows)| share(rows, |row| row[field].as_f64().unwrap() <= 0.05)).collect();
        let listed: Vec<String> = rates.iter().map(|(name, rate, _)| format!("{name} {:.1}", 100.0 * rate)).collect();
        println!("{} {seeds}: {}; size of sign, Wilcoxon, correlation {sizes:?}", spread.0, listed.join(", "));

        let short = rates.iter().filter(|&&(_, rate, promised)| promised && rate < 0.92);
        failures.extend(short.map(|(name, rate, _)| format!("{name} covers {rate} with {seeds} {} seeds", spread.0)));
        // 0.05 and three standard errors of a share of 1,000.
        failures.extend(
            sizes.iter().filter(|&&size| size > 0.071).map(|size| format!("a size of {size} with {seeds} seeds")),
        );
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
