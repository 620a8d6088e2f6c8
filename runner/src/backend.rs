//! The back end: which one the options choose, and the one place where its engine is built.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wmsweep_kernels::{Engine, Hardware, InstructionSet, NUMERICS_VERSION};

use crate::error::{bad_input, refuse};
use crate::identity::Numerics;
use crate::machine::NodeShare;

/// What does the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    /// wmsweep's own SIMD kernels.
    Cpu,
    /// libtorch.
    Torch,
}

/// Where it is done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Device {
    /// On the processor.
    Cpu,
    /// On this visible GPU, or on the one that the local rank picks.
    Cuda(Option<usize>),
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Device, String> {
        match (text, text.strip_prefix("cuda:").and_then(|index| index.parse().ok())) {
            ("cpu", _) => Ok(Device::Cpu),
            ("cuda", _) => Ok(Device::Cuda(None)),
            (_, Some(index)) => Ok(Device::Cuda(Some(index))),
            _ => Err(format!("a device is `cpu`, `cuda` or `cuda:N`, not `{text}`")),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Device, String> {
        text.parse()
    }
}

impl From<Device> for String {
    fn from(device: Device) -> String {
        match device {
            Device::Cpu => "cpu".to_owned(),
            Device::Cuda(None) => "cuda".to_owned(),
            Device::Cuda(Some(index)) => format!("cuda:{index}"),
        }
    }
}

/// A back end on a device.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Backend {
    /// The SIMD kernels.
    Cpu,
    /// libtorch.
    Torch(Device),
}

impl Backend {
    /// The back end that `--backend` and `--device` choose. A GPU implies torch.
    pub fn choose(library: Option<Library>, device: Option<Device>) -> Result<Backend> {
        match (library, device.unwrap_or(Device::Cpu)) {
            (None | Some(Library::Cpu), Device::Cpu) => Ok(Backend::Cpu),
            (Some(Library::Cpu), Device::Cuda(_)) => refuse!("the cpu back end cannot use a GPU; leave out --backend"),
            (_, device) => Ok(Backend::Torch(device)),
        }
    }

    /// The back end that computes a stored run's numbers, if this program still does.
    pub fn of(numerics: &Numerics) -> Result<Backend> {
        let all = [Backend::Cpu, Backend::Torch(Device::Cpu), Backend::Torch(Device::Cuda(None))];
        all.into_iter().find(|backend| backend.numerics() == *numerics).with_context(|| {
            format!(
                "the run was computed with numerics version {}, and this wmsweep has version {NUMERICS_VERSION}; use \
                 the wmsweep that made it, or run its grid again",
                numerics.version
            )
        })
    }

    /// What it adds to the identity of work.
    pub fn numerics(self) -> Numerics {
        let (backend, device) = match self {
            Backend::Cpu => ("cpu", "cpu"),
            Backend::Torch(Device::Cpu) => ("torch", "cpu"),
            Backend::Torch(Device::Cuda(_)) => ("torch", "cuda"),
        };
        Numerics { backend: backend.to_owned(), device: device.to_owned(), version: NUMERICS_VERSION }
    }

    /// The flags that choose it, whatever the grid file says.
    pub fn flags(self) -> String {
        match self {
            Backend::Cpu => "--backend cpu --device cpu".to_owned(),
            Backend::Torch(device) => format!("--backend torch --device {}", String::from(device)),
        }
    }

    /// Whether it uses a GPU.
    pub fn is_gpu(self) -> bool {
        matches!(self, Backend::Torch(Device::Cuda(_)))
    }

    /// Builds the engine for a process with this share of its machine.
    pub fn open(self, node_share: NodeShare) -> Result<Arc<Engine>> {
        match self {
            Backend::Cpu => Ok(Arc::new(Engine::cpu(instruction_set()?))),
            Backend::Torch(device) => torch(device, node_share),
        }
    }
}

impl Numerics {
    /// What its work is costed for.
    pub fn hardware(&self) -> Hardware {
        match (self.backend.as_str(), self.device.as_str()) {
            ("torch", "cuda") => Hardware::TorchOnGpu,
            ("torch", _) => Hardware::TorchOnCpu,
            _ => Hardware::Simd,
        }
    }
}

/// The fastest instruction set, or the one that `WMSWEEP_SIMD` names.
pub fn instruction_set() -> Result<InstructionSet> {
    match std::env::var("WMSWEEP_SIMD") {
        Ok(name) if !name.is_empty() => name.parse::<InstructionSet>().context("WMSWEEP_SIMD").map_err(bad_input),
        _ => Ok(InstructionSet::best()),
    }
}

#[cfg(feature = "torch")]
fn torch(device: Device, node_share: NodeShare) -> Result<Arc<Engine>> {
    use wmsweep_kernels::Gpu;
    let engine = match device {
        Device::Cpu => Engine::torch_on_cpu(instruction_set()?),
        Device::Cuda(index) => {
            let gpu = index.map_or(Gpu::ForRank(node_share.local_rank.unwrap_or(0)), Gpu::Exactly);
            Engine::torch_on_gpu(gpu, node_share.memory_beside(Hardware::TorchOnGpu), instruction_set()?)
        }
    };
    Ok(Arc::new(engine.map_err(|error| bad_input(anyhow::anyhow!("{error} (on {})", crate::machine::host())))?))
}

#[cfg(not(feature = "torch"))]
fn torch(_: Device, _: NodeShare) -> Result<Arc<Engine>> {
    let build = crate::words::build_command(cfg!(feature = "mpi"), true);
    refuse!(
        "this wmsweep was built without the torch back end; in its source folder, `{build}` installs libtorch and builds it"
    )
}
