//! `wmsweep check`: whether a back end or card computes what the CPU back end does, and how fast.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};
use tracing::info;
use wmsweep_analysis::output::{Format, Output};
use wmsweep_kernels::agreement::{Check, Pair};
use wmsweep_kernels::{Engine, InstructionSet};

use super::bench;
use crate::bench::JOBS;
use crate::options::Options;

#[derive(clap::Args)]
pub struct Args {
    /// Leave out the full training and the timings, which take minutes
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    options: Options,
    /// How to print
    #[arg(long, default_value_t, value_enum)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (backend, engine) = bench::open(&self.options)?;
        let pair = Pair { engine: &engine, reference: &Engine::cpu(InstructionSet::best()) };
        info!("holding {} against {}", engine.describe(), pair.reference.describe());
        let mut checks = [pair.updates()?, pair.cells_without_a_model()?, pair.cells_with_a_model()?].concat();
        if !self.quick {
            info!("training four default models on both");
            checks.extend(pair.final_loss()?);
        }
        let numbers =
            |read: fn(&Check) -> f64| Arc::new(Float64Array::from_iter_values(checks.iter().map(read))) as ArrayRef;
        let table = RecordBatch::try_from_iter([
            ("check", Arc::new(StringArray::from_iter_values(checks.iter().map(|check| &check.name))) as ArrayRef),
            ("difference", numbers(|check| check.difference)),
            ("limit", numbers(|check| check.limit)),
            ("passed", Arc::new(BooleanArray::from_iter(checks.iter().map(|check| Some(check.passed()))))),
        ])?;
        Output::new(table).print(self.format)?;
        ensure!(
            checks.iter().all(Check::passed),
            "{} does not agree with the CPU back end; do not use it",
            engine.describe()
        );
        if !self.quick {
            let jobs: Vec<_> = JOBS.iter().filter(|job| ["train", "loop"].contains(&job.name)).collect();
            bench::time(&jobs, backend, &engine, 3)?.print(self.format)?;
        }
        Ok(())
    }
}
