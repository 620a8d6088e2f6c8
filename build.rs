//! Watches the files that `wmsweep init` embeds. With the `torch` or `mpi` feature, tells the program where that
//! library is, so that it runs with no library path set.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=grids");
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if env::var_os("CARGO_FEATURE_TORCH").is_some() {
        locate_torch();
    }
    #[cfg(feature = "mpi")]
    locate_mpi();
}

/// Spack's modules set no `LD_LIBRARY_PATH`, and the `mpi` crate drops the run path that `mpicc` would add.
#[cfg(feature = "mpi")]
fn locate_mpi() {
    for name in ["MPICC", "MPI_PKG_CONFIG", "CRAY_MPICH_DIR"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    // Where there is no MPI, the `mpi` crate says so and ends the build.
    let Ok(mpi) = build_probe_mpi::probe() else { return };
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default());
    // The loader searches these last. In a run path they could hide the libraries of a loaded module.
    let system = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", &multiarch].map(Path::new);
    for folder in mpi.lib_paths.iter().filter(|folder| !system.contains(&folder.as_path())) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
}

fn locate_torch() {
    let holds_libtorch = |torch: &Path| torch.is_absolute() && torch.join("lib/libtorch.so").exists();
    let Some(torch) = env::var("LIBTORCH").ok().filter(|torch| holds_libtorch(Path::new(torch))) else {
        println!(
            "cargo::error=the `torch` feature needs PyTorch 2.11.0: run scripts/build-torch, or set LIBTORCH to the \
             absolute path of that `torch` package"
        );
        return;
    };
    println!("cargo::rustc-link-arg=-Wl,-rpath,{torch}/lib");
    // A copy of the program finds the PyTorch of the Python environment whose bin/ it is put in, or the system's.
    for minor in 10..=14 {
        for packages in
            ["$ORIGIN/../lib/python3.#/site", "/usr/local/lib/python3.#/site", "/usr/local/lib/python3.#/dist"]
        {
            let packages = packages.replace('#', &minor.to_string());
            println!("cargo::rustc-link-arg=-Wl,-rpath,{packages}-packages/torch/lib");
        }
    }
    // No symbol of libtorch_cuda is named, so the linker would drop it, and every GPU would look absent.
    println!("cargo::rustc-link-arg=-Wl,--no-as-needed,-ltorch");
}
