//! Run options. They come from the top of the grid file, `WMSWEEP_*` variables and flags; the later one wins.

use std::num::NonZeroU16;

use anyhow::{Result, anyhow};
use figment::Figment;
use figment::providers::{Env, Serialized};
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Device, Library};
use crate::error::bad_input;
use crate::grid::GridFile;

/// The options' names.
pub const NAMES: [&str; 3] = ["threads", "backend", "device"];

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
    /// These flags, over the environment, over the grid file.
    pub fn layered(self, file: Option<&GridFile>) -> Result<Options> {
        let mut layers = Figment::new();
        if let Some(file) = file {
            layers = layers.merge(Serialized::defaults(file.options()));
            // On its own, so that a fault in it is reported even where a flag would hide it.
            layers.extract::<Options>().map_err(|error| {
                bad_input(anyhow!("{}: `{}`: {}", file.path().display(), error.path.join("."), error.kind))
            })?;
        }
        layers
            .merge(Env::prefixed("WMSWEEP_").only(&NAMES))
            .merge(Serialized::defaults(self))
            .extract()
            .map_err(|error| bad_input(anyhow!("WMSWEEP_{}: {}", error.path.join("_").to_uppercase(), error.kind)))
    }

    /// The back end that they choose.
    pub fn backend(&self) -> Result<Backend> {
        Backend::choose(self.backend, self.device)
    }

    /// The threads that they ask for, or else `share`.
    pub fn threads_or(&self, share: usize) -> usize {
        self.threads.map_or(share, |threads| threads.get().into())
    }
}
