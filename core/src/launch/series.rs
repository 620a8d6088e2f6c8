//! Running a folder of grids: one after another, so that each finds the models of those before it.

use std::time::Instant;

use anyhow::Result;
use tracing::info;

use super::drive::{Finished, Launcher, drive};
use super::part_folders::PartFolders;
use super::request::Request;
use super::start::{Checked, Scope, Started, check, resumable, start};
use crate::error::refuse;
use crate::signals;

/// Does what `request` asks for a grid or a folder of grids, and returns the runs that this process finished.
pub(super) fn drive_all(request: &Request, launcher: &mut dyn Launcher) -> Result<Vec<Finished>> {
    if request.grid.is_dir() {
        return drive_folder(request, launcher);
    }
    let began = Instant::now();
    let started = start(request, launcher.node_share())?;
    let store = started.store.clone();
    let finished = drive(started, began, launcher)?;
    Ok(finished.inspect(|_| store.tidy()).into_iter().collect())
}

fn drive_folder(request: &Request, launcher: &mut dyn Launcher) -> Result<Vec<Finished>> {
    if request.share.is_some() {
        refuse!(
            "{} is a folder of grids. The tasks of an array never wait for one another, so each would train the models \
             that the grids share; run the folder as one job (with --ntasks for several nodes), or one array a grid",
            request.grid.display()
        );
    }
    let members = request.members()?;
    let grids: Vec<_> =
        members.iter().map(|member| check(request, member, launcher.node_share())).collect::<Result<_>>()?;
    let command = grids[0].record.manifest.command.clone();
    let with_command = |error| resumable(error, &command);
    let store = grids[0].store.clone().writable().map_err(with_command)?;
    let sweeps: Vec<_> = grids.iter().map(|grid| &grid.sweep).collect();
    let mut folders = PartFolders::find(&store, &sweeps).map_err(with_command)?;

    // All gates are then registered before there is any result, and a run that was never reached shows as unfinished.
    let register = |(index, Checked { sweep, resources, record, .. })| {
        signals::check()?;
        let run = record.write(&sweep, &store, Some(&folders.index(&store, index, &sweep)?))?;
        Ok((sweep, resources, run))
    };
    let runs: Vec<_> = grids.into_iter().enumerate().map(register).collect::<Result<_>>().map_err(with_command)?;

    let count = runs.len();
    let mut finished = Vec::new();
    for (index, (sweep, resources, run)) in runs.into_iter().enumerate() {
        info!("grid {} of {count}", index + 1);
        let began = Instant::now();
        let stored =
            store.make_latest(&run).and_then(|()| folders.index(&store, index, &sweep)).map_err(with_command)?;
        let missing = folders.missing(&sweep, &stored);
        let started = Started { sweep, store: store.clone(), run, resources, scope: Scope::Member(stored) };
        if let Some(run) = drive(started, began, launcher)? {
            folders.record(&missing, run.part_folders.clone());
            finished.push(run);
        }
    }
    store.tidy();
    Ok(finished)
}
