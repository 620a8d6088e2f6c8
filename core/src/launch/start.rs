//! Starting a run: checking everything that can be checked, and only then writing to the output folder.

use std::path::{Path, absolute};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tracing::info;

use super::preflight::Preflight;
use super::request::{Request, RunOptions};
use super::share::Share;
use crate::document;
use crate::error::{BadInput, bad_input};
use crate::experiment::Experiment;
use crate::grid::{GridFile, Member};
use crate::logging::warn_once;
use crate::machine::{self, NodeShare};
use crate::placement::{Device, Placement, threads_or};
use crate::plan::{Sweep, cut_slices};
use crate::signals::abandonable;
use crate::store::{Array, ArrayPlan, Frozen, Manifest, Run, Store, StoreIndex, advice_on_denial};
use crate::study::Evaluator;
use crate::words::{counted, program_path, quoted};

/// A run that is ready for work.
pub struct Started {
    pub sweep: Sweep,
    pub store: Store,
    pub run: Run,
    pub resources: Resources,
    pub scope: Scope,
}

/// What this process computes with.
#[derive(Clone)]
pub struct Resources {
    #[cfg_attr(not(feature = "mpi"), expect(dead_code, reason = "only other ranks need to be told"))]
    pub placement: Placement,
    pub evaluator: Arc<dyn Evaluator>,
    pub threads: usize,
}

/// What this process is to do.
pub enum Scope {
    /// Every cell; the store held these at the start.
    Whole(StoreIndex),
    /// Every cell of one of a folder's grids. Only the folders of parts in this index held any at the start.
    Member(StoreIndex),
    /// One slice of an array's plan.
    Slice(Array, ArrayPlan, usize),
}

impl Resources {
    /// Opens the back end, and sizes the pool that plans and collects.
    pub fn new(experiment: &Experiment, placement: Placement, node_share: NodeShare) -> Result<Resources> {
        let threads = threads_or(placement.threads, node_share.threads);
        machine::use_threads(threads);
        warn_of_idle_gpus(placement.device, node_share);
        Ok(Resources { placement, evaluator: experiment.open(placement.device, node_share)?, threads })
    }
}

/// Adds the command that continues to an error that running again may get past.
pub(super) fn resumable(error: anyhow::Error, command: &str) -> anyhow::Error {
    if error.is::<BadInput>() {
        return error;
    }
    if let Some(advice) = advice_on_denial(&error) {
        return bad_input(anyhow!("{error:#}; {advice}"));
    }
    anyhow!("{error:#}\nAll finished work is stored. To continue:\n  {command}")
}

/// The first process on each node speaks for it.
fn warn_of_idle_gpus(device: Device, node_share: NodeShare) {
    let (used, advice) = match device {
        Device::Cuda(None) => (node_share.neighbours, "a task uses one, so ask for as many tasks as GPUs"),
        Device::Cuda(Some(_)) => (1, "with --device cuda, each task takes its own"),
        Device::Cpu => (0, "--device cuda uses one a task"),
    };
    let allocated = machine::allocated_gpus();
    if allocated > used && node_share.local_rank.unwrap_or(0).is_multiple_of(node_share.neighbours) {
        let gpus = counted(allocated, "GPU");
        let host = machine::host();
        warn_once(format!("this job has {gpus} on {host} and leaves {} idle; {advice}", allocated - used));
    }
}

/// Starts the run that `request` asks for, or joins the one that its array has frozen.
pub fn start(request: &Request, mut node_share: NodeShare) -> Result<Started> {
    let file = GridFile::read(&request.grid, request.catalog);
    node_share.local_rank = node_share.local_rank.or(request.share.as_ref().map(|share| share.index));
    let Some(share) = request.share.as_ref().filter(|share| share.job.is_some()) else {
        return from_file(request, file?, node_share, None);
    };
    let store = Store::look(&request.out)?;
    let [array, next] = share.arrays(&store, &(request.grid.to_string_lossy(), &request.settings))?;
    let Some(plan) = array.plan()? else { return from_file(request, file?, node_share, Some(array)) };
    if share.came_after(&array)? {
        let file = file?;
        let frozen = store.run_in(&plan.run)?.frozen;
        let numerics = (request.options)(Some(&file))?.numerics;
        let unchanged = file.grid(&request.settings, request.catalog, &numerics)?.freeze() == frozen.grid;
        return from_file(request, file, node_share, Some(if unchanged { array } else { next }));
    }
    // The grid file may have been edited, broken or removed since: it no longer matters.
    let options = (request.options)(file.ok().as_ref()).or_else(|_| (request.options)(None))?;
    join(request, store.writable()?, &options, node_share, share, &array, plan)
}

/// A run that nothing stands in the way of, and of which nothing is written yet.
pub(super) struct Checked {
    pub sweep: Sweep,
    pub store: Store,
    pub resources: Resources,
    pub record: Record,
}

/// What a start writes to the output folder.
pub(super) struct Record {
    frozen: Frozen,
    pub manifest: Manifest,
}

impl Record {
    /// Stores the grid's files, registers the gates and records the run. `stored` tells what was stored by then.
    pub fn write(self, sweep: &Sweep, store: &Store, stored: Option<&StoreIndex>) -> Result<Run> {
        stored.iter().try_for_each(|stored| sweep.warn_of_revised_default(store, stored))?;
        sweep.experiment.grid.files.inputs.iter().try_for_each(|file| store.import_model(&file.bytes()?))?;
        store.register_gates(&self.frozen, &self.manifest.recipe, stored)?;
        store.start_run(self.frozen, self.manifest)
    }
}

/// Checks and expands one of the grids of `request`, and opens its back end.
pub(super) fn check(request: &Request, member: &Member, node_share: NodeShare) -> Result<Checked> {
    let Preflight { sweep, options, frozen, store } = Preflight::new(request, member, node_share.threads)?;
    let resources = Resources::new(&sweep.experiment, options.placement, node_share)?;
    let (command, paths) = continuing_command(request, options.flags).map_err(bad_input)?;
    let record = Record { frozen, manifest: Manifest::new(command, paths, member.file.recipe()) };
    Ok(Checked { sweep, store, resources, record })
}

fn from_file(request: &Request, file: GridFile, node_share: NodeShare, array: Option<Array>) -> Result<Started> {
    let member = Member { file, settings: request.settings.clone() };
    let Checked { sweep, store, resources, record } = check(request, &member, node_share)?;
    let command = record.manifest.command.clone();
    let begin = |store: Store| {
        let store = store.writable()?;
        let array = request.share.as_ref().map(|share| match array {
            Some(array) => array.in_store(&store),
            None => store.array(&(record.frozen.folder_name(), share.count)),
        });
        let plan = array.as_ref().map(Array::plan).transpose()?.flatten();
        // A task whose array has a plan need not look at the whole store.
        let stored = plan.is_none().then(|| sweep.index(&store)).transpose()?;
        let run = record.write(&sweep, &store, stored.as_ref())?;
        store.make_latest(&run)?;
        anyhow::Ok((store, run, array, plan, stored))
    };
    let (store, run, array, plan, stored) = begin(store).map_err(|error| resumable(error, &command))?;

    let (share, array, plan) = match (&request.share, array, plan, stored) {
        (Some(share), Some(array), Some(plan), _) => (share, array, plan),
        (Some(share), Some(array), None, Some(stored)) => {
            let slices = cut_slices(&sweep, &stored, &sweep.pending(&store, &stored, sweep.all())?, share.count);
            let plan = array.freeze(ArrayPlan { run: run.frozen.folder_name(), folders: stored.folders, slices })?;
            (share, array, plan)
        }
        (.., stored) => {
            let scope = Scope::Whole(stored.expect("a run with no plan has indexed the store"));
            return Ok(Started { sweep, store, run, resources, scope });
        }
    };
    if plan.run != run.frozen.folder_name() {
        store.make_latest(&store.run_in(&plan.run)?)?;
        return join(request, store, &(request.options)(Some(&member.file))?, node_share, share, &array, plan);
    }
    let slice = share.slice(&array)?;
    Ok(Started { sweep, store, run, resources, scope: Scope::Slice(array, plan, slice) })
}

fn join(
    request: &Request,
    store: Store,
    options: &RunOptions,
    node_share: NodeShare,
    share: &Share,
    array: &Array,
    plan: ArrayPlan,
) -> Result<Started> {
    let run = store.run_in(&plan.run)?;
    info!("working from the grid that the array froze, {}", plan.run);
    let numerics = &run.frozen.numerics;
    let device =
        if options.numerics == *numerics { options.placement.device } else { request.catalog.device_for(numerics)? };
    let experiment = Experiment::thaw(&run.frozen, request.catalog)?;
    let resources = Resources::new(&experiment, Placement { device, ..options.placement }, node_share)?;
    let sweep = abandonable(|| Sweep::new(experiment));
    sweep.check_memory()?;
    let array = array.in_store(&store);
    let slice = share.slice(&array)?;
    Ok(Started { sweep, store, run, resources, scope: Scope::Slice(array, plan, slice) })
}

/// Whether one of the values of a `--set` is the path of a file.
fn names_a_file(setting: &str) -> bool {
    let value = document::setting(setting.split_once('=').map_or("", |(_, text)| text), true);
    let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
    values.iter().filter_map(|value| value.as_str()).any(|path| Path::new(path).is_file())
}

/// The command that does whatever is missing of this run from any working directory, and the paths in it.
fn continuing_command(request: &Request, flags: Option<String>) -> std::io::Result<(String, Vec<String>)> {
    let mut paths = Vec::new();
    let mut word = |path: &Path| {
        let path = absolute(path)?;
        paths.push(path.to_string_lossy().into_owned());
        std::io::Result::Ok(quoted(path))
    };
    let out = word(&request.out)?;
    let grid = word(&request.grid)?;
    let program = program_path()?;
    let program = if program.is_relative() { quoted(&program) } else { word(&program)? };
    let mut words = vec![format!("{program} run {grid} --out {out}")];
    words.extend(request.settings.iter().map(|setting| format!("--set {}", quoted(setting))));
    words.extend(flags);
    if request.settings.iter().any(|setting| names_a_file(setting)) {
        words.insert(0, format!("cd {} &&", word(Path::new("."))?));
    }
    Ok((words.join(" "), paths))
}
