//! `wmsweep verify`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Field, Float64Type};
use rayon::prelude::*;
use serde_json::json;
use tracing::warn;
use wmsweep_analysis::output::Format;
use wmsweep_kernels::Control;

use super::{RunArgs, record};
use crate::agents;
use crate::backend::Backend;
use crate::execute::{Call, stored_model};
use crate::identity::Id;
use crate::machine::NodeShare;
use crate::plan::Sweep;
use crate::store::{RESULTS, Store, Survey};
use crate::studies::Heading;
use crate::words::counted;

/// Cells recomputed in one call.
const CALL_CELLS: usize = 1024;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// How many cells, drawn at random, to compute again from the stored models
    #[arg(long, value_name = "N", default_value_t = 8)]
    sample: usize,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (store, run) = self.run.open()?;
        // An archive that cannot be written can still be checked.
        let store = store.clone().writable().unwrap_or(store);
        let sweep = Sweep::of(&run)?;
        let survey = sweep.survey(&store)?;
        let mut damaged = survey.damaged.clone();
        let models = store.model_ids()?;
        let check = |&id| Ok(store.model(id)?.is_none().then_some(id));
        let unusable: BTreeSet<Id> =
            models.par_iter().map(check).filter_map(Result::transpose).collect::<Result<_>>()?;
        damaged.extend(unusable.iter().map(|&id| store.model_path(id)));
        damaged.extend(store.damaged_agents()?);
        for (path, intact) in store.runs()?.iter().flat_map(|run| run.check_tables()) {
            if intact == Some(false) {
                store.report_damage(&path);
                damaged.push(path);
            }
        }
        let pending = sweep.pending(&store, &survey, sweep.all())?;

        // A model that is not trained yet is only work to do; one that a stored row names has been lost.
        let stored = sweep.work.order.iter().copied().filter(|&cell| survey.is_done(cell));
        let named: BTreeSet<Id> = stored.clone().filter_map(|cell| sweep.work.model_id_of(cell)).collect();
        let absent: BTreeSet<Id> = named.into_iter().filter(|id| models.binary_search(id).is_err()).collect();
        let lost: Vec<_> = absent.iter().map(|&id| store.model_path(id)).collect();
        let is_usable = |id: Id| !absent.contains(&id) && !unusable.contains(&id);
        let stored = stored.filter(|&cell| sweep.work.model_id_of(cell).is_none_or(is_usable));
        let mut sample = fastrand::choose_multiple(stored.enumerate(), self.sample.min(sweep.cells.ids.len()));
        sample.sort_unstable();
        let sample: Vec<_> = sample.into_iter().map(|(_, cell)| cell).collect();
        let differing = if sample.is_empty() { Vec::new() } else { recompute(&sweep, &store, &survey, &sample)? };

        let is_sound = damaged.is_empty() && lost.is_empty() && differing.is_empty();
        let record = json!({
            "run": run.frozen.name,
            "parts": survey.parts_read,
            "models": models.len(),
            "damaged": damaged.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "lost": lost.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "missing": pending.cells.len(),
            "recomputed": sample.len(),
            "differing": differing,
            "sound": is_sound,
            "continue": (!pending.is_empty() || !lost.is_empty() || !run.is_collected()).then_some(&run.manifest.command),
        });
        record::print(&record, self.format)?;
        ensure!(
            differing.is_empty(),
            "{} came out differently: suspect the machine that computed them, or this one, and run the grid again in a \
             fresh folder",
            counted(differing.len(), "cell")
        );
        ensure!(
            damaged.is_empty(),
            "found {}; running its grid again mends what is lost:\n  {}",
            counted(damaged.len(), "damaged file"),
            run.manifest.command
        );
        ensure!(
            lost.is_empty(),
            "the folder lacks {} that its rows name; running its grid again restores what is lost:\n  {}",
            counted(lost.len(), "model"),
            run.manifest.command
        );
        Ok(())
    }
}

/// The identities of the `sample`'s cells whose stored outcome is not what they give now.
fn recompute(sweep: &Sweep, store: &Store, survey: &Survey, sample: &[u32]) -> Result<Vec<String>> {
    let experiment = &sweep.experiment;
    let backend = Backend::of(&experiment.numerics).context("--sample 0 checks the files alone")?;
    let engine = backend.open(NodeShare::alone())?;
    let fields: Vec<Field> = experiment.grid.study.outcome().iter().map(Heading::field).collect();
    let mut differing = Vec::new();
    for cells in sample.chunks(CALL_CELLS) {
        let mut call = Call::default();
        cells.iter().for_each(|&cell| call.push(experiment, experiment.grid.cell(sweep.cells.points[cell as usize])));
        let model =
            |id, _: &_| stored_model(store, id)?.with_context(|| format!("model {id} is missing; run the grid again"));
        let control = Control { agent: &agents::supplier(store, Control::none().stop), ..Control::none() };
        let fresh = call.compute(experiment, &*engine, &control, model)?;
        let stored = survey.gather(RESULTS, &fields, cells)?;
        for (row, &cell) in cells.iter().enumerate() {
            let agrees = |(field, stored): &(&Field, &ArrayRef)| match backend {
                Backend::Cpu => *stored.slice(row, 1) == *fresh[field.name().as_str()].slice(row, 1),
                Backend::Torch(_) => within_errors(&fresh, field.name(), stored, row),
            };
            if let Some((field, _)) = fields.iter().zip(&stored).find(|column| !agrees(column)) {
                let id = sweep.cells.ids[cell as usize];
                warn!(
                    "cell {id} ({}) differs in `{}`",
                    experiment.grid.describe(sweep.cells.points[cell as usize]),
                    field.name()
                );
                differing.push(id.to_string());
            }
        }
    }
    Ok(differing)
}

/// libtorch's sums depend on the batch, so only the metrics that have a standard error can be held to anything.
fn within_errors(fresh: &RecordBatch, name: &str, stored: &ArrayRef, row: usize) -> bool {
    let number = |array: &ArrayRef| array.is_valid(row).then(|| array.as_primitive::<Float64Type>().value(row));
    let Some(error) = fresh.column_by_name(&format!("{name}_se")).and_then(number) else { return true };
    match (number(stored), number(&fresh[name])) {
        (Some(stored), Some(fresh)) => (stored - fresh).abs() <= 4.0 * error + 1e-3 * fresh.abs(),
        (stored, fresh) => stored == fresh,
    }
}
