//! Watches the files that `wmsweep init` embeds. With the `torch` feature, tells the program where libtorch is,
//! so that it runs with no library path set.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=grids");
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if env::var_os("CARGO_FEATURE_TORCH").is_none() {
        return;
    }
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
