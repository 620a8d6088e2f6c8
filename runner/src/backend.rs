//! The back end: which one the options choose, and the one place where its engine is built.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wmsweep_core::cost::BatchLimits;
use wmsweep_core::error::{bad_input, refuse};
use wmsweep_core::identity::Numerics;
use wmsweep_core::machine::NodeShare;
use wmsweep_core::placement::Device;
use wmsweep_kernels::{Engine, Hardware, InstructionSet, Memo, NUMERICS_VERSION, Precision};

/// What does the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    /// wmsweep's own SIMD kernels.
    Cpu,
    /// libtorch.
    Torch,
}

/// A back end on a device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// The SIMD kernels.
    Cpu,
    /// libtorch.
    Torch(Device),
}

impl Backend {
    /// Each back end on each kind of device.
    const ALL: [Backend; 3] = [Backend::Cpu, Backend::Torch(Device::Cpu), Backend::Torch(Device::Cuda(None))];

    /// The back end that `--backend` and `--device` choose. A GPU implies torch.
    pub fn choose(library: Option<Library>, device: Option<Device>) -> Result<Backend> {
        match (library, device.unwrap_or(Device::Cpu)) {
            (None | Some(Library::Cpu), Device::Cpu) => Ok(Backend::Cpu),
            (Some(Library::Cpu), Device::Cuda(_)) => refuse!("the cpu back end cannot use a GPU; leave out --backend"),
            (None | Some(Library::Torch), device) => Ok(Backend::Torch(device)),
        }
    }

    /// The back end that computes a stored run's numbers, if this program still does.
    pub fn of(numerics: &Numerics) -> Result<Backend> {
        Backend::ALL.into_iter().find(|backend| backend.numerics() == *numerics).with_context(|| {
            format!(
                "the run was computed with numerics version {}, and this wmsweep has version {NUMERICS_VERSION}; use \
                 the wmsweep that made it, or run its grid again",
                numerics.version
            )
        })
    }

    /// Its name and that of its kind of device, as identities hold them, and what its work is costed for.
    fn description(self) -> (&'static str, &'static str, Hardware) {
        match self {
            Backend::Cpu => ("cpu", "cpu", Hardware::Simd),
            Backend::Torch(Device::Cpu) => ("torch", "cpu", Hardware::TorchOnCpu),
            Backend::Torch(Device::Cuda(_)) => ("torch", "cuda", Hardware::TorchOnGpu),
        }
    }

    /// What it adds to the identity of work.
    pub fn numerics(self) -> Numerics {
        let (backend, device, _) = self.description();
        Numerics { backend: backend.to_owned(), device: device.to_owned(), version: NUMERICS_VERSION }
    }

    /// Where it runs.
    pub fn device(self) -> Device {
        match self {
            Backend::Cpu => Device::Cpu,
            Backend::Torch(device) => device,
        }
    }

    /// The same on another device of the same kind.
    #[must_use]
    pub fn on(self, device: Device) -> Backend {
        match self {
            Backend::Cpu => Backend::Cpu,
            Backend::Torch(_) => Backend::Torch(device),
        }
    }

    /// The flags that choose it, whatever the grid file says.
    pub fn flags(self) -> String {
        match self {
            Backend::Cpu => "--backend cpu --device cpu".to_owned(),
            Backend::Torch(device) => format!("--backend torch --device {}", String::from(device)),
        }
    }

    /// Whether a cell has the same bits on it as on the `cpu` back end, whatever it is computed with.
    pub fn is_reproducible(self) -> bool {
        match self {
            Backend::Cpu => true,
            Backend::Torch(_) => false,
        }
    }

    /// Whether it uses a GPU.
    pub fn is_gpu(self) -> bool {
        self.device().is_gpu()
    }

    /// The engine for a process with this share of its machine. The grids of a folder share one.
    pub fn open(self, node_share: NodeShare) -> Result<Arc<Engine>> {
        static OPEN: Memo<Backend, Engine> = Memo::new(1);
        OPEN.get(self, || match self {
            Backend::Cpu => Ok(Engine::cpu(instruction_set()?)),
            Backend::Torch(device) => torch(device, node_share),
        })
    }
}

/// What the work of `numerics` is costed for, whatever their version.
pub(crate) fn hardware(numerics: &Numerics) -> Hardware {
    let mut known = Backend::ALL.into_iter().map(Backend::description);
    let found = known.find(|&(backend, device, _)| backend == numerics.backend && device == numerics.device);
    found.map_or(Hardware::Simd, |(.., hardware)| hardware)
}

/// Whether `hardware` can predict in this arithmetic.
pub(crate) fn supports(hardware: Hardware, precision: Precision) -> bool {
    match (hardware, precision) {
        (_, Precision::F32) | (Hardware::Simd, Precision::Int16) => true,
        (Hardware::TorchOnCpu | Hardware::TorchOnGpu, Precision::Int16) => false,
    }
}

/// The limits of an engine on `hardware`, as the core takes them.
pub(crate) fn batch_limits(limits: wmsweep_kernels::BatchLimits, hardware: Hardware) -> BatchLimits {
    let wmsweep_kernels::BatchLimits { models, episodes, bytes, call_per_thread } = limits;
    BatchLimits { models, episodes, bytes, call_per_thread, library_bytes: hardware.library_bytes() }
}

/// The fastest instruction set, or the one that `WMSWEEP_SIMD` names.
pub fn instruction_set() -> Result<InstructionSet> {
    match std::env::var("WMSWEEP_SIMD") {
        Ok(name) if !name.is_empty() => name.parse::<InstructionSet>().context("WMSWEEP_SIMD").map_err(bad_input),
        _ => Ok(InstructionSet::best()),
    }
}

#[cfg(feature = "torch")]
fn torch(device: Device, node_share: NodeShare) -> Result<Engine> {
    use wmsweep_kernels::Gpu;
    let engine = match device {
        Device::Cpu => Engine::torch_on_cpu(instruction_set()?),
        Device::Cuda(index) => {
            let gpu = index.map_or(Gpu::ForRank(node_share.local_rank.unwrap_or(0)), Gpu::Exactly);
            Engine::torch_on_gpu(
                gpu,
                node_share.memory_beside(Hardware::TorchOnGpu.library_bytes()),
                instruction_set()?,
            )
        }
    };
    engine.map_err(|error| bad_input(anyhow::anyhow!("{error} (on {})", wmsweep_core::machine::host())))
}

#[cfg(not(feature = "torch"))]
fn torch(_: Device, _: NodeShare) -> Result<Engine> {
    let build = build_command(cfg!(feature = "mpi"), true);
    refuse!(
        "this wmsweep was built without the torch back end; in its source folder, `{build}` installs libtorch and builds it"
    )
}

/// The command that replaces this program by one with these features.
pub(crate) fn build_command(mpi: bool, torch: bool) -> String {
    let is_installed =
        std::env::current_exe().is_ok_and(|path| path.parent().is_some_and(|folder| folder.ends_with("bin")));
    let command = match (is_installed, torch) {
        (true, true) => "scripts/build-torch install --locked --path .",
        (true, false) => "cargo install --locked --path .",
        (false, true) => "scripts/build-torch",
        (false, false) => "cargo build --release",
    };
    format!("{command}{}", if mpi { " --features mpi" } else { "" })
}
