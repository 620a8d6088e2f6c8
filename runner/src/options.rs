//! Run options. They come from the job script, the top of the grid file, `WMSWEEP_*` variables and flags; the later
//! one wins.

use std::num::NonZeroU16;

use anyhow::{Result, anyhow};
use figment::Figment;
use figment::providers::{Env, Serialized};
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Library};
use wmsweep_core::error::bad_input;
use wmsweep_core::grid::{GridFile, OPTION_KEYS};
use wmsweep_core::launch::RunOptions;
use wmsweep_core::placement::{self, Device, Placement};

/// How the variables start: those that override a grid file, and the one that any choice overrides.
const CHOSEN: &str = "WMSWEEP_";
const DEFAULT: &str = "WMSWEEP_DEFAULT_";

/// How to run, as opposed to what.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
pub struct Options {
    /// Threads in each process [default: the process's share of the machine]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<NonZeroU16>,
    /// What does the arithmetic [default: cpu]
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<Library>,
    /// Where: cpu, cuda or cuda:N. A GPU implies the torch back end [default: cpu]
    #[arg(long)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
}

impl Options {
    /// These flags, over the environment, over the grid file, over the job script's choice of device.
    pub fn layered(self, file: Option<&GridFile>) -> Result<Options> {
        let mut layers = Figment::new();
        if let Some(file) = file {
            layers = layers.merge(Serialized::defaults(file.options()));
            // On its own, so that a fault in it is reported even where a flag would hide it.
            layers.extract::<Options>().map_err(|error| {
                bad_input(anyhow!("{}: `{}`: {}", file.path().display(), error.path.join("."), error.kind))
            })?;
        }
        let extract = |layers: Figment, prefix: &str| {
            layers
                .extract::<Options>()
                .map_err(|error| bad_input(anyhow!("{prefix}{}: {}", error.path.join("_").to_uppercase(), error.kind)))
        };
        let mut options =
            extract(layers.merge(Env::prefixed(CHOSEN).only(&OPTION_KEYS)).merge(Serialized::defaults(self)), CHOSEN)?;
        if options.device.is_none() && options.backend != Some(Library::Cpu) {
            options.device = extract(Figment::from(Env::prefixed(DEFAULT).only(&["device"])), DEFAULT)?.device;
        }
        Ok(options)
    }

    /// What these flags come to, with the environment and `file`.
    pub fn resolve(self, file: Option<&GridFile>) -> Result<RunOptions> {
        let options = self.layered(file)?;
        let backend = options.backend()?;
        let in_file = file.map(GridFile::options).unwrap_or_default();
        let is_default = backend == Backend::Cpu && in_file["backend"].is_null() && in_file["device"].is_null();
        Ok(RunOptions {
            numerics: backend.numerics(),
            placement: Placement { device: backend.device(), threads: options.threads },
            flags: (!is_default).then(|| backend.flags()),
        })
    }

    /// The back end that they choose.
    pub fn backend(&self) -> Result<Backend> {
        Backend::choose(self.backend, self.device)
    }

    /// The threads that they ask for, or else `share`, as far as a limit on memory has room for them.
    pub fn threads_or(&self, share: usize) -> usize {
        placement::threads_or(self.threads, share)
    }
}
