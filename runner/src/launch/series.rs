//! Running a folder of grids: one after another, so that each finds the models of those before it.

use anyhow::Result;
use tracing::info;

use super::drive::{drive, resumable};
use super::start::{check, start};
use super::{Finished, Launcher, Request};
use crate::error::refuse;
use crate::grid::{GridFile, Member, members};
use crate::signals;

/// Does what `request` asks for a grid or a folder of grids, and returns the runs that this process finished.
pub(super) fn drive_all(request: &Request, launcher: &mut dyn Launcher) -> Result<Vec<Finished>> {
    if !request.grid.is_dir() {
        return Ok(drive(request, launcher)?.into_iter().collect());
    } else if request.share.is_some() {
        refuse!(
            "{} is a folder of grids. The tasks of an array never wait for one another, so each would train the models \
             that the grids share; run the folder as one job (with --ntasks for several nodes), or one array a grid",
            request.grid.display()
        );
    }
    let part = |Member { path, settings }| Request {
        grid: path,
        out: request.out.clone(),
        settings,
        flags: request.flags,
        share: None,
        whole: Some(request),
    };
    let parts: Vec<Request> = members(&request.grid, &request.settings, request.flags)?.into_iter().map(part).collect();
    for part in &parts {
        check(part, &GridFile::read(&part.grid)?, launcher.node_share())?;
    }
    // All gates are then registered before there is any result, and a run that was never reached shows as unfinished.
    for part in &parts {
        let command = start(part, launcher.node_share())?.run.manifest.command;
        signals::check().map_err(|stop| resumable(stop.into(), &command))?;
    }
    let mut finished = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        info!("grid {} of {}", index + 1, parts.len());
        finished.extend(drive(part, launcher)?);
    }
    Ok(finished)
}
