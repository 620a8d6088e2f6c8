//! Links this crate's tests against libtorch. The `wmsweep` program has a build script of its own.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let (Some(_), Ok(torch)) = (env::var_os("CARGO_FEATURE_TORCH"), env::var("LIBTORCH")) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{torch}/lib,--no-as-needed,-ltorch");
        // tch asks for the last error after every call into libtorch, so tests/operator_calls.rs can count them there.
        println!("cargo::rustc-link-arg-tests=-Wl,--wrap=get_and_reset_last_err");
    }
}
