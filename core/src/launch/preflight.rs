//! All that can be checked of a grid before anything is written, for `run` and `plan` alike.

use anyhow::Result;
use tracing::debug;

use super::request::{Request, RunOptions};
use crate::collect::result_columns;
use crate::experiment::Experiment;
use crate::grid::{GridFile, Member};
use crate::machine;
use crate::placement::threads_or;
use crate::plan::Sweep;
use crate::signals::abandonable;
use crate::store::{Frozen, Store};

/// A grid that nothing stands in the way of.
pub struct Preflight {
    /// Its cells.
    pub sweep: Sweep,
    /// How it is to be run.
    pub options: RunOptions,
    pub(super) frozen: Frozen,
    pub(super) store: Store,
}

impl Preflight {
    /// Checks and expands a grid of `request`, in a process whose share of its machine is so many `threads`. Its recipe is
    /// checked too, so that a mistyped gate stops a run before any work.
    pub fn new(request: &Request, Member { file, settings }: &Member, threads: usize) -> Result<Preflight> {
        let options = (request.options)(Some(file))?;
        machine::use_threads(threads_or(options.placement.threads, threads));
        let grid = file.grid(settings, request.catalog, &options.numerics)?;
        let experiment = Experiment { grid, numerics: options.numerics.clone() };
        let checked = request.catalog.check_recipe(
            file.recipe(),
            &result_columns(&experiment),
            experiment.grid.study.conventions(),
        );
        checked.map_err(|error| file.at_fault(error))?;
        let frozen = experiment.freeze(GridFile::name_of(file.path()));
        let store = Store::look(&request.out)?;
        store.check_tables_replaceable(&frozen)?;
        debug!("expanding {}", file.path().display());
        let sweep = abandonable(|| Sweep::asked(file, experiment))?;
        sweep.check_memory()?;
        Ok(Preflight { sweep, options, frozen, store })
    }
}
