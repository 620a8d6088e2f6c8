//! The `wmsweep` program.

fn main() -> std::process::ExitCode {
    wmsweep::cli::main()
}
