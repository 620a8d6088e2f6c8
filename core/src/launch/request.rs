//! What `wmsweep run` was asked to do.

use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::Result;

use super::share::Share;
use crate::catalog::Catalog;
use crate::error::refuse;
use crate::grid::{GridFile, Member, members};
use crate::identity::Numerics;
use crate::placement::Placement;

/// How a grid is to be run.
#[derive(Clone)]
pub struct RunOptions {
    /// What computes its numbers.
    pub numerics: Numerics,
    /// Where.
    pub placement: Placement,
    /// The flags with which a later command on the grid chooses the same, unless it does so with none.
    pub flags: Option<String>,
}

/// A grid or a folder of grids, and all that the command line says of it.
pub struct Request<'a> {
    /// The program's studies and back ends.
    pub catalog: &'a dyn Catalog,
    /// The grid file, or a folder of them.
    pub grid: PathBuf,
    /// The output folder.
    pub out: PathBuf,
    /// Each `--set`.
    pub settings: Vec<String>,
    /// The options that the flags and the environment give, with those of a grid file if there is one.
    pub options: &'a dyn Fn(Option<&GridFile>) -> Result<RunOptions>,
    /// `--threads`, which a rank keeps against its leader's.
    pub own_threads: Option<NonZeroU16>,
    /// This process's place in an array, if it is a task of one.
    pub share: Option<Share>,
    /// The command that builds the program with MPI, for a message.
    pub mpi_build_command: String,
}

impl Request<'_> {
    /// Its grids, which must all have one back end.
    pub fn members(&self) -> Result<Vec<Member>> {
        let members = members(&self.grid, &self.settings, self.catalog)?;
        let back_end =
            |member: &Member| (self.options)(Some(&member.file)).map(|it| (it.numerics, it.placement.device));
        for member in &members {
            if back_end(member)? != back_end(&members[0])? {
                let [a, b] = [&members[0], member].map(|member| member.file.path().display());
                refuse!(
                    "{a} and {b} choose different back ends, which share no work; choose one with --backend and --device"
                );
            }
        }
        Ok(members)
    }
}
