//! `wmsweep bench`: how fast training and the studies run here.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use clap::builder::PossibleValuesParser;
use tracing::info;
use wmsweep_analysis::output::{Format, Output};
use wmsweep_kernels::Engine;

use crate::backend::{self, Backend, instruction_set};
use crate::bench::{JOBS, Job};
use crate::options::Options;
use wmsweep_core::error::refuse;
use wmsweep_core::machine::{self, NodeShare};

#[derive(clap::Args)]
pub struct Args {
    /// The jobs to time [default: all]
    #[arg(value_parser = PossibleValuesParser::new(JOBS.iter().map(|job| job.name)))]
    jobs: Vec<String>,
    /// Time each job this often, and keep the median
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    options: Options,
    /// How to print
    #[arg(long, default_value_t, value_enum)]
    format: Format,
}

/// The engine that `options` choose. On the processor it has one thread unless they ask for more.
pub fn open(options: &Options) -> Result<(Backend, Arc<Engine>)> {
    let options = options.layered(None)?;
    let backend = options.backend()?;
    machine::use_threads(options.threads_or(if backend.is_gpu() { machine::cpus() } else { 1 }));
    Ok((backend, backend.open(NodeShare::alone())?))
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (backend, engine) = open(&self.options)?;
        let asked = |job: &&Job| self.jobs.is_empty() || self.jobs.iter().any(|name| name == job.name);
        let can_run = |job: &&Job| backend::supports(backend::hardware(&backend.numerics()), job.precision);
        let jobs: Vec<_> = JOBS.iter().filter(asked).filter(can_run).collect();
        if jobs.is_empty() {
            refuse!("int16 needs the cpu back end; leave out --backend and --device");
        }
        Ok(time(&jobs, backend, &engine, self.rounds.get())?.print(self.format)?)
    }
}

/// A row for each job.
pub fn time(jobs: &[&Job], backend: Backend, engine: &Engine, rounds: usize) -> Result<Output> {
    let set = instruction_set()?;
    let threads = rayon::current_num_threads();
    let mut rows = Vec::new();
    for job in jobs {
        info!("timing {}", job.name);
        // The limit is measured beside each job, since a processor's clock drifts.
        rows.push((job.time(engine, rounds)?, (!backend.is_gpu()).then(|| set.peak() * threads as f64)));
    }
    let texts =
        |read: fn(&Job) -> &str| Arc::new(StringArray::from_iter_values(jobs.iter().map(|job| read(job)))) as ArrayRef;
    let numbers = |values: Vec<Option<f64>>| Arc::new(Float64Array::from(values)) as ArrayRef;
    let table = RecordBatch::try_from_iter([
        ("job", texts(|job| job.name)),
        ("per_second", numbers(rows.iter().map(|(rate, _)| Some(rate.count.round())).collect())),
        ("unit", texts(|job| job.unit)),
        ("gflop_per_s", numbers(rows.iter().map(|(rate, _)| Some(2e-9 * rate.multiply_adds)).collect())),
        (
            "share_of_peak",
            numbers(rows.iter().map(|(rate, peak)| peak.map(|peak| rate.multiply_adds / peak)).collect()),
        ),
    ])?;
    Ok(Output {
        table,
        notes: vec![format!("{}, {}", engine.describe(), wmsweep_core::words::counted(threads, "thread"))],
    })
}
