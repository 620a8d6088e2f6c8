//! `benchmark`: what the filter costs a running system in time and memory, and with that the verdict.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use serde_json::json;
use wmsweep_analysis::output::Builder;
use wmsweep_analysis::{Table, quantile};

use super::{Evaluation, Prepared};
use crate::input::columns;
use crate::scene::History;
use crate::store::{Bundle, Content};
use crate::verdict::{Decision, Gate, Judged};
use crate::{Config, Error, Result};

pub const RECORD: &str = "benchmark/report.json";
const ROWS: &str = "benchmark/runtime_rows.parquet";
const STEPS: [&str; 3] = ["feature_ms", "classify_ms", "paint_ms"];
const WARM_UPS: usize = 3;
const PASSES: usize = 10;

/// The milliseconds of each step, for each frame of each measured pass.
pub struct Timings(Vec<[f64; 3]>);

impl Timings {
    /// Runs the filter as a system would: frame by frame, on one thread, with each frame's own fold.
    pub fn measure(prepared: &Prepared, Evaluation { fit, .. }: &Evaluation) -> Result<Self> {
        let data = &prepared.data;
        let mut timings = Vec::new();
        let mut painted = Vec::new();
        for (pass, frames) in
            (0..WARM_UPS + PASSES).flat_map(|pass| data.sequences.iter().map(move |frames| (pass, frames)))
        {
            let fold = &fit.folds[data.groups.partition_point(|group| group.end <= frames.start)];
            let mut history = History::default();
            let threshold = fold.choice().threshold;
            for at in frames.clone() {
                let seen = &data.frames[at].seen;
                let start = Instant::now();
                let features = black_box(history.advance(seen));
                let described = Instant::now();
                let p: Vec<f64> = features.iter().map(|x| fold.model.probability(|k| x[k])).collect();
                let keep: Vec<bool> = black_box(p.iter().map(|&p| p >= threshold).collect());
                let classified = Instant::now();
                painted.clear();
                painted.resize(seen.width * seen.height, 0u8);
                for (class, mask) in seen.raw.iter().enumerate() {
                    let kept = mask.runs().filter(|&(index, _)| keep[seen.place(class, index)]);
                    kept.for_each(|(_, run)| painted[run.span(seen.width)].fill(class as u8 + 1));
                }
                black_box(&mut painted);
                let steps = [described - start, classified - described, classified.elapsed()];
                timings.extend((pass >= WARM_UPS).then(|| steps.map(|step| step.as_nanos() as f64 / 1e6)));

                let rows = prepared.rows_of(at);
                let same = |(x, row): (&[f64; _], usize)| {
                    prepared.rows.columns.iter().zip(x).all(|(column, &x)| column[row] == x)
                };
                if pass == 0
                    && !(features.iter().zip(rows.clone()).all(same)
                        && p == fit.p[rows.clone()]
                        && keep == fit.keep[rows])
                {
                    let id = &data.entries[at].id;
                    return Err(Error::Invalid(format!(
                        "the running filter departs from the evaluation at frame `{id}`"
                    )));
                }
            }
        }
        Ok(Self(timings))
    }

    /// The stored timings: the one output that cannot be computed again.
    pub fn stored(out: &Path, frames: usize) -> Result<Self> {
        let path = out.join(ROWS);
        let read = || {
            let table = Table::open(&path).ok().filter(|table| table.rows() == PASSES * frames)?;
            let steps = STEPS.iter().map(|step| columns::finite(&table, step).ok()).collect::<Option<Vec<_>>>()?;
            let rows = (0..table.rows()).map(|row| [0, 1, 2].map(|step| steps[step][row]));
            steps.iter().flatten().all(|&ms| ms >= 0.0).then(|| Self(rows.collect()))
        };
        read().ok_or_else(|| Error::Invalid(format!("{} does not time each frame in each pass", path.display())))
    }
}

/// The protocol's bound on a running filter's memory: history, labels and output, then what each component takes.
fn state_bytes(pixels: u64, components: u64) -> u64 {
    (10 + 4 + 1) * pixels + (336 + 9) * components + 16 * (components + 1)
}

pub struct Benchmark {
    pub gates: Vec<Judged>,
    pub verdict: Decision,
    pub bundle: Bundle,
}

impl Benchmark {
    pub fn new(
        prepared: &Prepared,
        evaluation: &Evaluation,
        config: &Config,
        Timings(steps): &Timings,
    ) -> Result<Self> {
        let data = &prepared.data;
        let fit = &evaluation.fit;
        let limits = &config.engineering;
        let mut totals: Vec<f64> = steps.iter().map(|steps| steps.iter().sum()).collect();
        let (all, frames): (Vec<usize>, _) = ((0..steps.len()).collect(), data.frames.len());
        let mut table = Builder::new(&all);
        table.count("pass", |row| row / frames).text("id", |row| Some(data.entries[row % frames].id.clone()));
        table.count("components", |row| prepared.rows_of(row % frames).len());
        table.count("kept", |row| prepared.rows_of(row % frames).filter(|&row| fit.keep[row]).count());
        for (step, name) in STEPS.iter().enumerate() {
            table.float(name, |&row| steps[row][step]);
        }
        let table = table.float("total_ms", |&row| totals[row]).finish()?;

        let [p50, p95, p99, max] = [0.5, 0.95, 0.99, 1.0].map(|q| quantile(&mut totals, q));
        let model = (0..fit.folds.len()).map(|fold| fit.deployed(&prepared.rows, fold).to_string().len()).max();
        let pixels = data.frames.iter().map(|frame| frame.seen.pixels()).max().unwrap_or(0);
        let most = (0..frames).map(|at| prepared.rows_of(at).len() as u64).max().unwrap_or(0);
        // The published mebibyte is 16 bytes a pixel of its own grid, and no larger grid could keep to it.
        let state_limit = limits.state_bytes.unwrap_or(16 * pixels.max(256 * 256));
        let gates = vec![
            Gate::at_most("p95_ms", limits.p95_ms, &[]).judge_strictly(p95),
            Gate::at_most("model_bytes", limits.model_bytes as f64, &[]).judge(model.unwrap_or(0) as f64),
            Gate::at_most("state_bytes", state_limit as f64, &[]).judge(state_bytes(pixels, most) as f64),
        ];
        let verdict = Decision::of(evaluation.gates(), &gates, evaluation.tagged, config.near_miss);
        let summary = json!({
            "verdict": verdict.word(),
            "utility_gates": evaluation.gates(),
            "engineering_gates": gates,
            "latency_ms": { "p50": p50, "p95": p95, "p99": p99, "max": max },
            "most_components": most,
            "near_miss": { "found": evaluation.tagged, "needed": config.near_miss },
        });
        Ok(Self {
            gates,
            verdict,
            bundle: Bundle { record: RECORD, summary, files: vec![(ROWS, Content::Table(table))] },
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_state_of_the_published_run() {
        assert_eq!(super::state_bytes(256 * 256, 47), 1_000_023);
    }
}
