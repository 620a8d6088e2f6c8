//! Starting a run: checking everything that can be checked, and only then writing to the output folder.

use std::path::{Path, absolute};
use std::sync::Arc;

use anyhow::Result;
use tracing::{debug, info};
use wmsweep_kernels::Engine;

use super::{Request, Share};
use crate::backend::{Backend, Device};
use crate::error::bad_input;
use crate::grid::{GridFile, WeightsSource};
use crate::logging::warn_once;
use crate::machine::{self, NodeShare};
use crate::options::Options;
use crate::plan::{Experiment, Sweep, cut_slices};
use crate::signals::abandonable;
use crate::store::{Array, ArrayPlan, Frozen, Manifest, Run, Store, Survey};
use crate::words::{counted, program_path, quoted};

/// A run that is ready for work.
pub struct Started {
    pub sweep: Sweep,
    pub store: Store,
    pub run: Run,
    pub means: Means,
    pub scope: Scope,
}

/// What this process computes with.
#[derive(Clone)]
pub struct Means {
    pub options: Options,
    #[cfg_attr(not(feature = "mpi"), expect(dead_code, reason = "only other ranks need to be told"))]
    pub backend: Backend,
    pub engine: Arc<Engine>,
    pub threads: usize,
}

/// What this process is to do.
pub enum Scope {
    /// Every cell; the store held these at the start.
    Whole(Survey),
    /// Every cell of one of a folder's grids. Only the folders of parts in this survey held any at the start.
    Member(Survey),
    /// One slice of an array's plan.
    Slice(Array, ArrayPlan, usize),
}

impl Means {
    /// Builds the engine, and sizes the pool that plans and collects.
    pub fn new(options: Options, backend: Backend, node_share: NodeShare) -> Result<Means> {
        let threads = options.threads_or(node_share.threads);
        machine::use_threads(threads);
        warn_of_idle_gpus(backend, node_share);
        Ok(Means { options, backend, engine: backend.open(node_share)?, threads })
    }
}

/// The first process on each node speaks for it.
fn warn_of_idle_gpus(backend: Backend, node_share: NodeShare) {
    let (used, advice) = match backend {
        Backend::Torch(Device::Cuda(None)) => {
            (node_share.neighbours, "a task uses one, so ask for as many tasks as GPUs")
        }
        Backend::Torch(Device::Cuda(Some(_))) => (1, "with --device cuda, each task takes its own"),
        _ => (0, "--device cuda uses one a task"),
    };
    let allocated = machine::allocated_gpus();
    if allocated > used && node_share.local_rank.unwrap_or(0).is_multiple_of(node_share.neighbours) {
        let (gpus, host) = (counted(allocated, "GPU"), machine::host());
        warn_once(format!("this job has {gpus} on {host} and leaves {} idle; {advice}", allocated - used));
    }
}

/// Starts the run that `request` asks for, or joins the one that its array has frozen.
pub fn start(request: &Request, mut node_share: NodeShare) -> Result<Started> {
    let file = GridFile::read(&request.grid);
    node_share.local_rank = node_share.local_rank.or(request.share.as_ref().map(|share| share.index));
    let Some(share) = request.share.as_ref().filter(|share| share.job.is_some()) else {
        return from_file(request, &file?, node_share, None);
    };
    let store = Store::look(&request.out)?;
    let [array, next] = share.arrays(&store, &(request.grid.to_string_lossy(), &request.settings))?;
    let Some(plan) = array.plan()? else { return from_file(request, &file?, node_share, Some(array)) };
    if share.came_after(&array)? {
        let file = file?;
        let unchanged = file.grid(&request.settings)?.0.freeze() == store.run_in(&plan.run)?.frozen.grid;
        return from_file(request, &file, node_share, Some(if unchanged { array } else { next }));
    }
    // The grid file may have been edited, broken or removed since: it no longer matters.
    let options = request.flags.layered(file.ok().as_ref()).or_else(|_| request.flags.layered(None))?;
    join(store.writable()?, options, node_share, share, &array, plan)
}

/// A run that nothing stands in the way of, and of which nothing is written yet.
pub(super) struct Checked {
    pub sweep: Sweep,
    pub store: Store,
    pub means: Means,
    pub record: Record,
}

/// What a start writes to the output folder.
pub(super) struct Record {
    frozen: Frozen,
    pub manifest: Manifest,
    weights: Vec<WeightsSource>,
}

impl Record {
    /// Stores the weights files, registers the gates and records the run. `survey` tells what was stored by then.
    pub fn write(self, sweep: &Sweep, store: &Store, survey: Option<&Survey>) -> Result<Run> {
        survey.iter().try_for_each(|survey| sweep.warn_of_changed_clock(store, survey))?;
        self.weights.iter().try_for_each(|source| store.import_weights(&source.bytes()?))?;
        store.register_gates(&self.frozen, &self.manifest.recipe, survey)?;
        store.start_run(self.frozen, self.manifest)
    }
}

/// Checks and expands a grid. One that follows an `earlier` grid of its folder shares that one's engine.
pub(super) fn check(
    request: &Request,
    file: &GridFile,
    node_share: NodeShare,
    earlier: Option<&Means>,
) -> Result<Checked> {
    let options = request.flags.layered(Some(file))?;
    let backend = options.backend()?;
    let (experiment, weights) = Experiment::asked(file, &request.settings, backend)?;
    let frozen = experiment.freeze(GridFile::name_of(&request.grid));
    let store = Store::look(&request.out)?;
    store.check_tables_replaceable(&frozen)?;
    let means = match earlier {
        Some(earlier) => Means { options, threads: options.threads_or(node_share.threads), ..earlier.clone() },
        None => Means::new(options, backend, node_share)?,
    };
    debug!("expanding {}", request.grid.display());
    let sweep = abandonable(|| Sweep::asked(file, experiment))?;
    sweep.check_memory()?;
    let (command, paths) =
        continuing_command(request.whole.unwrap_or(request), options.flags(file)?).map_err(bad_input)?;
    let record = Record { frozen, manifest: Manifest::new(command, paths, file.recipe()), weights };
    Ok(Checked { sweep, store, means, record })
}

fn from_file(request: &Request, file: &GridFile, node_share: NodeShare, array: Option<Array>) -> Result<Started> {
    let Checked { sweep, store, means, record } = check(request, file, node_share, None)?;
    let command = record.manifest.command.clone();
    let begin = |store: Store| {
        let store = store.writable()?;
        let array = request.share.as_ref().map(|share| match array {
            Some(array) => array.in_store(&store),
            None => store.array(&(record.frozen.folder_name(), share.count)),
        });
        let plan = array.as_ref().map(Array::plan).transpose()?.flatten();
        // A task whose array has a plan need not look at the whole store.
        let survey = plan.is_none().then(|| sweep.survey(&store)).transpose()?;
        let run = record.write(&sweep, &store, survey.as_ref())?;
        store.make_latest(&run)?;
        anyhow::Ok((store, run, array, plan, survey))
    };
    let (store, run, array, plan, survey) = begin(store).map_err(|error| super::drive::resumable(error, &command))?;

    let (share, array, plan) = match (&request.share, array, plan, survey) {
        (Some(share), Some(array), Some(plan), _) => (share, array, plan),
        (Some(share), Some(array), None, Some(survey)) => {
            let slices = cut_slices(&sweep, &survey, &sweep.pending(&store, &survey, sweep.all())?, share.count);
            let plan = array.freeze(ArrayPlan { run: run.frozen.folder_name(), folders: survey.folders, slices })?;
            (share, array, plan)
        }
        (.., survey) => {
            let scope = Scope::Whole(survey.expect("a run with no plan has surveyed the store"));
            return Ok(Started { sweep, store, run, means, scope });
        }
    };
    if plan.run != run.frozen.folder_name() {
        store.make_latest(&store.run_in(&plan.run)?)?;
        return join(store, means.options, node_share, share, &array, plan);
    }
    let slice = share.slice(&array)?;
    Ok(Started { sweep, store, run, means, scope: Scope::Slice(array, plan, slice) })
}

fn join(
    store: Store,
    options: Options,
    node_share: NodeShare,
    share: &Share,
    array: &Array,
    plan: ArrayPlan,
) -> Result<Started> {
    let run = store.run_in(&plan.run)?;
    info!("working from the grid that the array froze, {}", plan.run);
    let backend = match options.backend() {
        Ok(backend) if backend.numerics() == run.frozen.numerics => backend,
        _ => Backend::of(&run.frozen.numerics)?,
    };
    let means = Means::new(options, backend, node_share)?;
    let sweep = abandonable(|| Sweep::of(&run))?;
    sweep.check_memory()?;
    let array = array.in_store(&store);
    let slice = share.slice(&array)?;
    Ok(Started { sweep, store, run, means, scope: Scope::Slice(array, plan, slice) })
}

/// The command that does whatever is missing of this run from any working directory, and the paths in it.
fn continuing_command(request: &Request, flags: Option<String>) -> std::io::Result<(String, Vec<String>)> {
    let mut paths = Vec::new();
    let mut word = |path: &Path| {
        let path = absolute(path)?;
        paths.push(path.to_string_lossy().into_owned());
        std::io::Result::Ok(quoted(path))
    };
    let (out, grid) = (word(&request.out)?, word(&request.grid)?);
    let program = program_path()?;
    let program = if program.is_relative() { quoted(&program) } else { word(&program)? };
    let mut words = vec![format!("{program} run {grid} --out {out}")];
    words.extend(request.settings.iter().map(|setting| format!("--set {}", quoted(setting))));
    words.extend(flags);
    if request.settings.iter().any(|setting| setting.trim_start().starts_with("weights")) {
        words.insert(0, format!("cd {} &&", word(Path::new("."))?));
    }
    Ok((words.join(" "), paths))
}
